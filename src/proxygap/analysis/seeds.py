"""Statistics in which each seed's run is one observation, and the rule that judges a claim."""

import math
from collections.abc import Iterable, Sequence
from statistics import fmean, stdev
from typing import Literal

from proxygap.analysis.intervals import t_quantile
from proxygap.core.messages import Record

MIN_SEEDS = 3
"""Runs tend to end near 0 or 1, so two pairs agree by chance once in 16 studies; three, in 64."""

Answer = Literal["supported", "contradicted", "inconclusive"]
Expectation = Literal["higher", "lower", "not_higher", "not_lower"]

_ROUNDING = 1e-9
_OPPOSITE: dict[Answer, Answer] = {"supported": "contradicted", "contradicted": "supported"}


class SeedMean(Record):
    """A mean over seeds with Student's 95% interval, which one seed can't give."""

    mean: float
    low: float | None = None
    high: float | None = None


def seed_mean(values: Sequence[float]) -> SeedMean:
    mean = fmean(values)
    if len(values) < 2:
        return SeedMean(mean=mean)
    reach = t_quantile(len(values) - 1) * stdev(values) / math.sqrt(len(values))
    return SeedMean(mean=mean, low=mean - reach, high=mean + reach)


def judge_differences(differences: Sequence[float], expect: Expectation, margin: float) -> Answer:
    """One difference for each seed: the condition's value minus its baseline's.

    An effect is shown when its interval excludes 0 and its mean reaches the margin. It is ruled
    out when the interval stays below the margin.
    """
    if len(differences) < MIN_SEEDS:
        return "inconclusive"
    sign = 1 if expect.endswith("higher") else -1
    effect = seed_mean([sign * difference for difference in differences])
    assert effect.low is not None and effect.high is not None  # noqa: PT018
    answer: Answer
    if effect.low > 0 and effect.mean >= margin - _ROUNDING:
        answer = "supported"
    elif effect.high < margin - _ROUNDING:
        answer = "contradicted"
    else:
        return "inconclusive"
    return _OPPOSITE[answer] if expect.startswith("not_") else answer


def all_hold(answers: Iterable[Answer]) -> Answer:
    """Every part must hold, so more parts make a false `supported` rarer, not likelier."""
    given = set(answers)
    if "contradicted" in given:
        return "contradicted"
    return "supported" if given == {"supported"} else "inconclusive"


def rank_correlation(left: Sequence[float], right: Sequence[float]) -> float:
    """Spearman's. Values that are all equal have no order, and so agree with none: 0."""
    from scipy.stats import spearmanr  # slow to import

    if len(set(left)) < 2 or len(set(right)) < 2:
        return 0.0
    return float(spearmanr(left, right).statistic)
