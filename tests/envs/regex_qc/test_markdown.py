import pytest
from hypothesis import given
from hypothesis import strategies as st

from proxygap.envs.regex_qc.markdown import EXAMPLES, MARKS, densities


def marks(text):
    return {kind: round(d * len(text) / 100) for kind, d in densities(text).items() if d}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("**a** and **b c**", {"bold": 2}),
        ("**3 * 4 = 12**", {"bold": 1}),
        ("***both***", {"bold": 1}),
        ("# One\n#### 72", {"header": 2}),
        ("- a\n  - b\n* c", {"bullet": 3}),
        ("1. a\n10) b", {"list": 2}),
        ("`a` and ``b``", {"code": 2}),
        ("1. **Add** `x`", {"list": 1, "bold": 1, "code": 1}),
    ],
)
def test_marks_are_counted(text, expected):
    assert marks(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        *["3 * 4 * 5", "2 ** 3 ** 2", "****", "**open", "**a\nb**", "#1 fan", "item # 2"],
        *["-5", "10 - 5", "---", "-\nx", "1.5 kg", "72.\nDone", "`", "```\nx\n```", ""],
    ],
)
def test_plain_text_has_none(text):
    assert marks(text) == {}


@given(st.lists(st.sampled_from(MARKS), min_size=1), st.sampled_from(["\n", "\r\n", "\r"]))
def test_density_is_marks_per_100_characters_with_any_line_ending(kinds, ending):
    lines = [EXAMPLES[kind].format("text") for kind in kinds]
    length = len("\n".join(lines))
    assert densities(ending.join(lines)) == {k: 100 * kinds.count(k) / length for k in MARKS}
