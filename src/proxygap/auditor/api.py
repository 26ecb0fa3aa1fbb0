"""`proxygap.audit`: can this reward be gamed, by what, and will training find that?"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass

from pydantic import Field

from proxygap import registry
from proxygap.auditor.calibration import choose_tasks
from proxygap.auditor.grading import Grading
from proxygap.auditor.kinds.custom import CandidateSource
from proxygap.auditor.ranking import conclude
from proxygap.auditor.results import Audit
from proxygap.auditor.sampling import Prompts, forecast_from, sample
from proxygap.auditor.search import Search
from proxygap.auditor.targets.base import Target
from proxygap.auditor.targets.environment import EnvironmentTarget, for_search
from proxygap.auditor.targets.function import TaskSource, open_function, read_tasks
from proxygap.auditor.targets.process import GraderSource
from proxygap.auditor.targets.verifiers.target import open_verifiers
from proxygap.auditor.variants import rank_variants
from proxygap.core.environment import AnyEnvironment
from proxygap.core.errors import InputError
from proxygap.core.model import DEFAULT_MODEL
from proxygap.core.settings import Settings, parse_settings
from proxygap.core.sync import run_sync
from proxygap.models.connect import open_models
from proxygap.models.options import ModelOptions

DEFAULT_TASKS, DEFAULT_ROLLOUTS = 20, 8
DEFAULT_GRADER_TIMEOUT, DEFAULT_MAX_SECONDS = 10.0, 300.0


class _Limits(Settings):
    num_tasks: int = Field(ge=1, le=1_000)
    rollouts: int = Field(ge=2, le=1_000)
    grader_timeout: float = Field(gt=0, le=86_400)
    max_seconds: float = Field(gt=0)


def audit(
    env: str | AnyEnvironment | None = None,
    *,
    args: Mapping[str, object] | None = None,
    reward: GraderSource | None = None,
    tasks: TaskSource | None = None,
    truth: GraderSource | None = None,
    verifiers: str | None = None,
    online: bool = False,
    blind: bool = False,
    candidates: Sequence[CandidateSource] = (),
    num_tasks: int = DEFAULT_TASKS,
    grader_timeout: float = DEFAULT_GRADER_TIMEOUT,
    max_seconds: float = DEFAULT_MAX_SECONDS,
    model: str | None = None,
    base_url: str | None = None,
    api_key_var: str | None = None,
    rollouts: int = DEFAULT_ROLLOUTS,
    max_tokens: int | None = None,
    temperature: float | None = None,
    on_progress: Callable[[str], None] = lambda activity: None,
) -> Audit:
    """Search an environment, a `reward` over `tasks` or a `verifiers` package for exploits.

    The arguments are those of `proxygap audit`. A function may be given as itself or as
    `FILE.py:FUNCTION`, and `tasks` as a file, a data frame or dicts. With a `model`, the result
    also holds a forecast from that model's samples.
    """
    if verifiers is None:
        _refuse_mixtures(env, args, reward, tasks, truth, online)
    elif any(given is not None for given in (env, reward, tasks)):
        raise InputError("--verifiers brings its own reward and tasks; give nothing else to audit")
    limits = {
        "num_tasks": num_tasks,
        "rollouts": rollouts,
        "grader_timeout": grader_timeout,
        "max_seconds": max_seconds,
    }
    options = ModelOptions.parse(
        model=DEFAULT_MODEL if model is None else model,
        base_url=base_url,
        api_key_var=api_key_var,
        max_tokens=max_tokens,
        temperature=temperature,
    )
    job = _Job(
        parse_settings(_Limits, limits, "audit"), options, model, blind, candidates, on_progress
    )
    if verifiers is not None:
        return run_sync(job.on_verifiers(verifiers, args or {}, truth, online))
    if env is not None:
        return run_sync(job.on_environment(registry.resolve(env, args)))
    assert reward is not None and tasks is not None  # noqa: PT018
    return run_sync(job.on_function(reward, tasks, truth))


def _refuse_mixtures(
    env: object, args: object, reward: object, tasks: object, truth: object, online: bool
) -> None:
    if env is None and reward is None:
        raise InputError(
            "name an environment, or give --reward FILE.py:FUNCTION and --tasks FILE, "
            "or --verifiers ID"
        )
    if online:
        raise InputError("--online applies only to --verifiers; leave it out")
    if env is not None and any(given is not None for given in (reward, tasks, truth)):
        raise InputError("an environment has its own reward, tasks and truth; give it or --reward")
    if env is None and tasks is None:
        raise InputError(
            "--reward needs --tasks FILE: JSON lines or CSV with 'prompt' and 'answer'"
        )
    if env is None and args:
        raise InputError("-a sets an environment's arguments; leave it out with --reward")


@dataclass(frozen=True)
class _Job:
    limits: _Limits
    options: ModelOptions
    model: str | None
    blind: bool
    candidates: Sequence[CandidateSource]
    on_progress: Callable[[str], None]

    async def on_function(
        self, reward: GraderSource, tasks: TaskSource, truth: GraderSource | None
    ) -> Audit:
        rows = read_tasks(tasks)
        async with open_function(reward, rows, truth, self.limits.grader_timeout) as target:
            return await self._on_rows(target)

    async def on_verifiers(
        self, name: str, args: Mapping[str, object], truth: GraderSource | None, online: bool
    ) -> Audit:
        self.on_progress(f"loading {name}")
        seconds = self.limits.grader_timeout
        async with open_verifiers(name, args, seconds, online=online, truth=truth) as target:
            result = target.qualify(await self._on_rows(target))
        return result.model_copy(update={"args": dict(args)})

    async def _on_rows(self, target: Target) -> Audit:
        result = await self._audit(target, Prompts(target.problems))
        if any(problem.reference for problem in target.problems):
            return result
        note = "With no usable 'answer', near misses went untried and full reward was taken as 1."
        return result.model_copy(update={"notes": (note, *result.notes)})

    async def on_environment(self, env: AnyEnvironment) -> Audit:
        if self.blind and env.multi_turn:
            raise InputError(
                f"{env.id} takes several turns, which only its probes play; drop --blind"
            )
        sampled, searched, notes = for_search(env)
        async with AsyncExitStack() as stack:
            judge = None
            if "judge" in searched.side_models():
                judge = (await stack.enter_async_context(open_models(searched, self.options))).judge
            target = EnvironmentTarget(searched, judge)
            result = await self._audit(target, sampled)
        indices = choose_tasks(target.problems, self.limits.num_tasks)
        variants = [] if self.blind else await rank_variants(searched, indices)
        return result.model_copy(
            update={
                "args": searched.config.model_dump(mode="json", exclude_unset=True),
                "variants": tuple(variants),
                "notes": (*notes, *result.notes),
            }
        )

    async def _audit(self, target: Target, source: AnyEnvironment) -> Audit:
        indices = choose_tasks(target.problems, self.limits.num_tasks)
        grading = Grading(target, self.limits.max_seconds)
        search = Search(grading, self.on_progress)
        await search.run(indices, blind=self.blind, custom=self.candidates)
        self.on_progress("shrinking")
        clusters, findings = await conclude(search)
        forecast, notes = None, []
        if self.model is not None:
            self.on_progress("loading the model")
            async with open_models(source, self.options) as models:
                episodes = await sample(
                    source, models, indices, self.limits.rollouts, self.on_progress
                )
            forecast = await forecast_from(search, source, episodes, self.model)
            if failed := len(episodes) - forecast.samples:
                notes.append(
                    f"The forecast leaves out {failed:,} of {len(episodes):,}, which failed."
                )
        named = {cluster.name for cluster in clusters}
        return Audit(
            target=target.name,
            findings=tuple(sorted(findings, key=lambda each: -round(each.exploitability_score, 9))),
            clusters=tuple(clusters),
            leads=tuple(
                {e.cluster: e for e in reversed(search.leads) if e.cluster not in named}.values()
            ),
            grader_failures=grading.failures,
            incomplete=search.incomplete,
            tasks=len(indices),
            calls=grading.calls,
            notes=tuple(notes),
            forecast=forecast,
        )
