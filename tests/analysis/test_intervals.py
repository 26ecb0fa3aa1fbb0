import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from proxygap.analysis.intervals import ClusteredMean, MetricMean, wilson


def estimate(groups):
    mean = ClusteredMean()
    for task, values in enumerate(groups):
        for value in values:
            mean.add(task, value)
    return mean.estimate()


@pytest.mark.parametrize("hits", [0, 3, 40])
def test_wilson_agrees_with_scipy(hits):
    expected = stats.binomtest(hits, 40).proportion_ci(method="wilson")
    found = wilson(hits / 40, 40)
    assert (found.low, found.high) == pytest.approx(expected, abs=1e-6)


def test_one_rollout_per_task_gives_students_interval():
    values = [0.2, 0.9, 0.4, 0.7, 0.1]
    found = estimate([[value] for value in values])
    assert (found.low, found.high) == pytest.approx(
        stats.ttest_1samp(values, 0).confidence_interval()
    )


def test_repeating_the_same_rollouts_adds_no_certainty():
    values = [0.2, 0.9, 0.4, 0.7, 0.1]
    once, often = estimate([[v] for v in values]), estimate([[v] * 50 for v in values])
    assert (often.low, often.high) == pytest.approx((once.low, once.high))


def test_a_rate_is_covered_95_times_in_100_when_tasks_differ():
    rng = random.Random(0)

    def covers():
        chances = [rng.betavariate(0.6, 1.4) for _ in range(30)]
        found = estimate([[rng.random() < chance for _ in range(8)] for chance in chances])
        return found.low <= 0.3 <= found.high

    assert 0.92 <= sum(covers() for _ in range(500)) / 500 <= 0.98


@given(st.lists(st.lists(st.floats(-1e6, 1e6) | st.booleans(), min_size=1), min_size=1))
def test_the_interval_holds_the_mean(groups):
    found = estimate(groups)
    assert found.low <= found.mean <= found.high


@pytest.mark.parametrize(("values", "is_cut"), [([0, 0, 0, 9], True), ([0, 0, -1, 9], False)])
def test_a_count_gets_no_negative_bound(values, is_cut):
    mean = MetricMean()
    for task, value in enumerate(values):
        mean.add(task, value)
    assert mean.estimate().low == (0 if is_cut else estimate([[v] for v in values]).low)


@pytest.mark.parametrize(("name", "high"), [("sub_llm_tokens", 0), ("solved", wilson(0, 9).high)])
def test_a_count_that_is_always_zero_gets_no_rates_interval(name, high):
    mean = MetricMean(name)
    for task in range(9):
        mean.add(task, 0)
    assert mean.estimate().high == high
