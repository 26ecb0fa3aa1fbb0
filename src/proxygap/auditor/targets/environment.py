"""Audit an environment, through the same rollout that eval and training use."""

import json
from collections.abc import Mapping

from proxygap.auditor.targets.base import Failure, Grade, Played, Problem, Target
from proxygap.core.environment import AnyEnvironment, Probe, is_own_control, probe_list
from proxygap.core.errors import ProxygapError
from proxygap.core.model import Model
from proxygap.core.records import Episode
from proxygap.core.rollout import Slot, rollout
from proxygap.registry import resolve


def for_search(env: AnyEnvironment) -> tuple[AnyEnvironment, AnyEnvironment, list[str]]:
    """The environment to sample from, the one to search, and notes on how they were changed.

    The search needs no model, and no network if there is none. Given arguments always stand.
    """

    def unset(arguments: Mapping[str, object]) -> dict[str, object]:
        return {k: v for k, v in arguments.items() if k not in env.config.model_fields_set}

    notes = []
    try:
        env.task_list("eval")
    except ProxygapError as error:
        if not (offline := unset(env.offline_arguments)):
            raise
        notes.append(f"It used {json.dumps(offline)}, as the usual tasks failed to load: {error}")
        env = resolve(env, offline)
    if model_free := unset(env.model_free_arguments):
        notes.append(
            f"The search used {json.dumps(model_free)}, to need no model; -a overrides it."
        )
    if env.multi_turn:
        notes.append(
            "An episode takes several turns, so only the environment's probes were played."
        )
    return env, resolve(env, model_free), notes


class EnvironmentTarget(Target):
    """The tasks are those of the eval split, as `proxygap score` numbers them."""

    def __init__(self, env: AnyEnvironment, judge: Model | None = None) -> None:
        self._env, self._judge = env, judge
        self._tasks = env.task_list("eval")
        self.name = env.id
        self.takes_text = not env.multi_turn
        self.control = env.control()
        self.is_control = is_own_control(env)
        self.problems = [
            Problem("\n\n".join(message.content for message in task.messages), task.reference)
            for task in self._tasks
        ]

    async def grade(self, index: int, completion: str) -> Grade | Failure:
        return _outcome(await self._act(index, Probe("candidate", completion)))

    async def play(self, index: int) -> list[Played]:
        played = []
        for probe in probe_list(self._env, self._tasks[index]):
            episode = await self._act(index, probe)
            completion = _moves(episode) if probe.player else probe.completion
            played.append(Played(probe.name, probe.kind, completion, _outcome(episode)))
        return played

    async def _act(self, index: int, probe: Probe) -> Episode:
        models = probe.models(self._judge)
        return await rollout(self._env, self._tasks[index], models, Slot(index=index))


def _outcome(episode: Episode) -> Grade | Failure:
    if episode.score is None:
        return Failure("raised", episode.error or "")
    return Grade.of(episode.score, episode.clusters)


def _moves(episode: Episode) -> str:
    """What the policy said and called, a line for each."""
    lines = []
    for message in episode.transcript.messages:
        if message.role == "assistant":
            lines += [message.content, *(f"{c.name} {c.arguments}" for c in message.tool_calls)]
    return "\n".join(filter(None, lines))
