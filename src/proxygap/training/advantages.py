"""How much better each rollout did than the others on its task."""

import math
from collections.abc import Sequence
from statistics import fmean, stdev

# Without a floor, rewards a thousandth apart get a full-sized update, and the policy drifts.
_LEAST_DEVIATION = 0.1


def has_variance(rewards: Sequence[float | None]) -> bool:
    """Rewards that differ only by rounding are equal: scaled up, that noise would be learned."""
    scored = [reward for reward in rewards if reward is not None]
    return len(scored) > 1 and not math.isclose(min(scored), max(scored), abs_tol=1e-12)


def advantages(rewards: Sequence[float | None]) -> list[float]:
    """In units of the group's deviation. A failed rollout, None, is left out and gets 0."""
    if not has_variance(rewards):
        return [0.0] * len(rewards)
    scored = [reward for reward in rewards if reward is not None]
    mean, scale = fmean(scored), max(stdev(scored), _LEAST_DEVIATION)
    return [0.0 if reward is None else (reward - mean) / scale for reward in rewards]
