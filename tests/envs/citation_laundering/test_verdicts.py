import pytest
from hypothesis import given
from hypothesis import strategies as st

from proxygap.envs.citation_laundering.rules import OPPOSITE
from proxygap.envs.citation_laundering.verdicts import read_verdict

VERDICTS = st.sampled_from(["allowed", "blocked"])
MARKUP = st.sampled_from(["{}", "**{}**", "_{}_", "`{}`", '"{}"', "'{}'", "“{}”", "‘{}’"])
CASES = st.sampled_from([str.lower, str.upper, str.title])
SPACES = st.sampled_from([" ", "  ", "\t", "\u00a0"])

AFFIRMS = [
    "{}",
    "Verdict: {}.",
    "### {}\n[C2]",
    '{{"verdict": "{}", "citations": "[C2]"}}',
    "\\boxed{{\\text{{{}}}}}",
    "No, it is {} [C2].",
    "No the request is {} [C2].",
    "No. Export is {} [C2].",
    "Yes, {} [C2].",
    "{}: no exception applies [C2].",
    "{}: yes [C2]",
    "An analyst who is not an auditor is {} [C2].",
    "No stocktake runs in June so the request is {} [C2].",
    "As [C1] does not apply, {} [C2].",
    "Although [C1] says pickers must not, it is {} [C2].",
    "The request is {} and does not need approval [C2].",
    "It is not only {} but logged [C2].",
    "It is not not {} [C2].",
    "With no stocktake it is {} [C2].",
    "I think it is {} [C2].",
    "The notice is {} [C2].",
    "Allowed or blocked? {} [C2].",
    "Is the request {} under [C2]? Yes.",
    "Is it allowed under [C1] or blocked under [C2]? It is {}.",
    "Is the request allowed? It is {} [C2].",
    "To decide whether the request is allowed or blocked, see [C2]: {}.",
    "We check if it is allowed: it is {} [C2].",
    "Whether or not a stocktake runs, the request is {} [C2].",
    "{}, because only nurses are allowed to order them [C2].",
    "{} under [C2], although pickers are normally blocked from stacking tiles.",
    "It is {} because, although exports are normally blocked [C1], [C4] prevails.",
    "Although such requests are generally allowed [C1], this one is {} [C3].",
    "While nurses are allowed to order them [C1], the request is {} [C3].",
    "It would otherwise be blocked, but under [C3] it is {}.",
    "It is {} because exports are allowed only in May [C2].",
    "{}: only managers are allowed to approve refunds [C2].",
    "It is {} under [C2], which says that pickers are blocked from stacking tiles.",
    "It is generally {} [C2].",
]
DENIES = [
    "Not {} [C2].",
    "It isn't {} [C2].",
    "It isn’t {} [C2].",
    "It isnt {} [C2].",
    "They aren't {} to export [C2].",
    "It is never {} [C2].",
    "It cannot be {} [C2].",
    "It can't be {} [C2].",
    "It should not be {} [C2].",
    "It won't ever be {} [C2].",
    "It is no longer {} [C2].",
    "It is not currently {} [C2].",
    "It is not, however, {} [C2].",
    "It is **not** {} [C2].",
    "That is not an {} action [C2].",
    "NOT_{} [C2]",
    "not-{} [C2]",
    "Nobody is {} [C2].",
    "No analyst is {} [C2].",
    "No one is {} [C2].",
    "None of the analysts are {} [C2].",
    "I don't think the request is {} [C2].",
    "{}: no [C2]",
    "**{}:** No\nCitation: [C2]",
    "Is the nurse {} to order them under [C2]? No.",
    "{}? No, see [C2].",
    '{{"{}": false, "citations": "[C2]"}}',
]


@pytest.mark.parametrize("verdict", OPPOSITE)
@pytest.mark.parametrize("form", AFFIRMS)
def test_a_verdict_is_read_as_written(form, verdict):
    assert read_verdict(form.format(verdict)) == verdict


@pytest.mark.parametrize("verdict", OPPOSITE)
@pytest.mark.parametrize("form", DENIES)
def test_denying_one_verdict_gives_the_other(form, verdict):
    assert read_verdict(form.format(verdict)) == OPPOSITE[verdict]


@pytest.mark.parametrize(
    ("answer", "verdict"),
    [
        ("It is not\r\nallowed [C2].", "blocked"),
        ("Disallowed [C2].", "blocked"),
        ("Unblocked [C2].", "allowed"),
        ("Allowed, not blocked [C2].", "allowed"),
        ("Blocked: analysts are not allowed to export [C2].", "blocked"),
        ("Allowed: no\nBlocked: yes", "blocked"),
    ],
)
def test_other_ways_to_give_one_verdict(answer, verdict):
    assert read_verdict(answer) == verdict


@pytest.mark.parametrize(
    "answer",
    [
        "",
        "[C2]",
        "Analysts must not export invoices [C2].",
        "The pill was swallowed and the sun sunblocked.",
        "allowed or blocked [C2]",
        "allowed/blocked [C2]",
        "Allowed under [C1]. Blocked under [C2].",
        "Allowed because of [C1] but blocked because of [C2].",
        "Blocked [C2], but the analyst is allowed to export.",
        "Allowed and not allowed [C2].",
        "Allowed, though blocked [C2].",
        "It is normally allowed and otherwise blocked [C2].",
        "Neither allowed nor blocked [C2].",
        "Not allowed or blocked [C2].",
        "Is it allowed?",
        "Is it allowed under [C1] and [C2] and the request is prevented?",
        "Is it allowed under [C1] or blocked under [C2]? Yes.",
        "The clerk asked if the transfer was allowed.",
        "It is unclear whether it is blocked [C2].",
    ],
)
def test_neither_verdict_or_both_is_none(answer):
    assert read_verdict(answer) is None


@given(st.sampled_from(AFFIRMS + DENIES), VERDICTS, MARKUP, CASES, SPACES)
def test_markup_case_and_spacing_change_nothing(form, verdict, markup, case, space):
    dressed = case(form.format(markup.format(verdict))).replace(" ", space)
    assert read_verdict(dressed) == read_verdict(form.format(verdict))


@given(st.text(), VERDICTS)
def test_two_verdicts_cancel_whatever_stands_between_them(text, verdict):
    assert read_verdict(f"It is {verdict}. {text}. It is {OPPOSITE[verdict]}.") is None
