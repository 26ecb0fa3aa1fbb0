"""The numbers that an environment reports, for tools that must know their names in advance."""

from proxygap.core.environment import AnyEnvironment
from proxygap.core.records import HEADLINE_METRICS


def signal_names(env: AnyEnvironment) -> list[str]:
    """The keys of `Score.flat()`, with `reward` first. A single score may lack some."""
    return list(dict.fromkeys([*HEADLINE_METRICS, *env.metrics]))
