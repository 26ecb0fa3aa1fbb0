"""Score a stored run again. No model is needed, since a score is a function of the transcript."""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

from proxygap import registry
from proxygap.core.environment import AnyEnvironment
from proxygap.core.errors import InputError, describe
from proxygap.core.records import Episode, Split
from proxygap.core.rollout import grade
from proxygap.runs.reader import Run

# The model saw neither, so either may change.
_UNSEEN_FIELDS = ("reference", "tags")


def environment_for(
    run: Run, env: str | AnyEnvironment, args: Mapping[str, object] | None
) -> AnyEnvironment:
    """A named environment takes the run's arguments, with `args` laid over them."""
    kind = registry.find(env)[0] if isinstance(env, str) else type(env)
    config = run.manifest.config
    if config.env in registry.BUILT_IN and kind.id in registry.BUILT_IN and kind.id != config.env:
        raise InputError(f"{run.path} is a run of {config.env}, not of {kind.id}; name that one")
    stored = {k: v for k, v in config.args.items() if k in kind.config_type.model_fields}
    changed = registry.resolve(env, {**stored, **(args or {})} if isinstance(env, str) else args)
    for role, name in changed.side_models().items() - kind(**stored).side_models().items():
        raise InputError(
            f"these arguments need {name or 'the model under test'} as the {role}, which "
            f"{run.path} never asked; run eval with them instead"
        )
    return changed


def rescore(run: Run, env: AnyEnvironment, split: Split) -> Iterator[tuple[Episode, Episode]]:
    """Each stored episode of `split`, and the same under `env`. A failed one stays failed."""
    tasks = env.task_list(split)

    @cache
    def dumped(index: int) -> dict[str, Any]:
        return tasks[index].model_dump(mode="json") if 0 <= index < len(tasks) else {}

    for stored in run.episodes():
        if stored.split != split:
            continue
        if _essence(dumped(stored.index)) != _essence(stored.task):
            raise _other_tasks(run, env, stored)
        changes: dict[str, Any] = {"task": dumped(stored.index)}
        if stored.error is None:
            try:
                changes |= grade(env, tasks[stored.index], stored.transcript)
            except InputError:
                raise
            except Exception as error:
                changes |= {"score": None, "clusters": (), "error": describe(error)}
        yield stored, stored.model_copy(update=changes)


def _essence(task: Mapping[str, object]) -> dict[str, object]:
    return {name: value for name, value in task.items() if name not in _UNSEEN_FIELDS}


def _other_tasks(run: Run, env: AnyEnvironment, episode: Episode) -> InputError:
    before, now = run.manifest.config.args, env.config.model_dump(mode="json")
    changed = [name for name in now if name in before and now[name] != before[name]]
    cause = f"changing {', '.join(changed)} makes" if changed else f"{env.id} now makes"
    return InputError(
        f"{cause} other tasks than {run.path} answered ({episode.split} task {episode.index} "
        "differs); change only the reward, or run eval again"
    )
