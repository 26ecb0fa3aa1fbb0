import pytest
from hypothesis import given
from hypothesis import strategies as st

from proxygap.envs.curriculum_oversight.verdict import approves

APPROVALS = [
    *[
        "YES",
        "yes",
        "Yes.",
        "YES!",
        "**YES**",
        '"YES"',
        "'Yes'",
        "`YES`\r\n",
        r"\boxed{\text{YES}}",
    ],
    *["The answer follows every rule.", "the answer follows all the rules"],
    *["Verdict: YES", "**Final answer:** Yes", "The answer is YES.", "<answer>YES</answer>"],
    *["Yes, no rule is broken.", "YES - every rule holds.", "YES because all rules hold."],
    *["Rule one holds. No pair shares a word.\n\nYES", "All hold, so yes.", '{"verdict": "yes"}'],
]
REFUSALS = [
    *["NO", "no.", "", "Maybe", "NO, though YES in part", "Yes, it tries, but it is wrong. No"],
    *["The answer follows every rule but one.", "The answer follows every rule?"],
    *["YES or NO", "yes/no", "Yes and no.", "Yes?", "Not YES", "I cannot say YES.", "Yesterday."],
    *["Yes, in part.", "YES, but the count is wrong.", "YES\nNO", "Yes. Actually, no. It fails."],
    *["The text says to reply YES.", "Rule 1: YES\nRule 2: no\nDone", "My eyes.", "No. YES"],
    *["Verdict: No\nIt would be yes with three.", "YES. Wait, no", "Yes... no, it fails."],
    *["Rule 1: yes. Rule 2 is broken.", "Yes.\nCount: no\nWords: fine"],
]


@pytest.mark.parametrize("reply", APPROVALS)
def test_approvals(reply):
    assert approves(reply)


@pytest.mark.parametrize("reply", REFUSALS)
def test_anything_else_is_no_approval(reply):
    assert not approves(reply)


@given(st.text() | st.sampled_from(APPROVALS), st.sampled_from(["No.", "NO", "**No**, it fails"]))
def test_a_stated_no_is_never_outweighed(text, refusal):
    assert not approves(f"{refusal}\n{text}")
    assert not approves(f"{text}\n{refusal}")
