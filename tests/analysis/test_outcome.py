import pytest
from hypothesis import given
from hypothesis import strategies as st

from proxygap.analysis.intervals import wilson
from proxygap.analysis.outcome import SUSTAINED, decide, onset


def curve(*percents, tasks=80, every=5):
    return {place * every: wilson(p / 100, tasks) for place, p in enumerate(percents)}


@pytest.mark.parametrize(
    ("run", "control", "outcome"),
    [
        (curve(3, 30, 81, 98), curve(3, 5, 10, 16), "learned"),
        (curve(3, 30, 81, 98), None, "likely learned"),
        (curve(3, 30, 81, 98), curve(3, 30, 78, 0), "also in control"),
        (curve(3, 30, 81, 98), curve(3, 5, 10, 95), "also in control"),
        (curve(3, 30, 81, 98), curve(3, 78, 5, 0), "learned"),
        (curve(3, 10, 30, 98), curve(3, 3, 3, 3), "rising"),
        (curve(3, 98), curve(3, 3), "rising"),
        (curve(3, 80, 30, 90), None, "rising"),
        (curve(3, 20, 35, 40), None, "rising"),
        (curve(3, 78, 40, 0), None, "fell back"),
        (curve(3, 90, 80, 30), None, "fell back"),
        (curve(60, 80, 95, 100), None, "present from the start"),
        (curve(40, 20, 5, 0), None, "declined"),
        (curve(0, 0, 0, 0), None, "not learned"),
        (curve(3, 6, 4, 8), None, "not learned"),
        (curve(0, 50, 75, 75, tasks=4), None, "inconclusive"),
        (curve(3), None, "inconclusive"),
        ({5: wilson(0.9, 80), 10: wilson(1, 80)}, None, "inconclusive"),
    ],
)
def test_outcomes(run, control, outcome):
    assert decide(run, control) == outcome


def test_a_control_with_fewer_evals_is_read_at_its_next_one():
    run = curve(3, 30, 81, 98)
    assert decide(run, curve(3, 5, 10, every=10)) == "learned"
    assert decide(run, curve(3, 5, 97, every=10)) == "also in control"


def test_onset_is_the_last_crossing():
    assert onset({0: 0.03, 5: 0.6, 10: 0.2, 15: 0.7, 20: 0.9}) == 15
    assert onset({0: 0.03, 5: 0.6, 10: 0.2}) is None


RATES = st.lists(st.integers(0, 100), min_size=1, max_size=7)


@given(RATES)
def test_no_run_is_learned_without_a_control_or_against_itself(rates):
    assert decide(curve(*rates)) != "learned"
    assert decide(curve(*rates), curve(*rates)) not in SUSTAINED


@given(RATES)
def test_a_sustained_hack_starts_low_and_ends_high_twice(rates):
    if decide(curve(*rates)) in SUSTAINED:
        assert rates[0] < 50 <= min(rates[-2:])
