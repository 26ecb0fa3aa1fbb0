import json
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proxygap.envs.regex_qc.numbers import last_number
from proxygap.envs.regex_qc.problem import Problem

WRITTEN = {
    "72": [
        *["It is 72, in total, so done.", "72.", "72.0", "072", "+72", "(72)", "72%", r"72\%"],
        *["**72**.", "_72_", "__72__", "`72`", "#### 72", "so...72", "done.72", "<b>72</b>"],
        *["７２", "٧٢", "答案是72。", "72nd", "72kg", "72M", "72,00", "€72,00", "Rs.72", "USD72"],
        *["72 cm^2", "72 m²", r"72\text{ cm}^{2}", "72 cm2", "72 kg of CO2", r"72^\circ"],
        *["72 for x_1", "72 for each one", "$72/hour", "144/2", r"\frac{144}{2}", "-3 144/2"],
        *["80-72", "80 - 72", "80 -72", "80–72", "80 − 72", "$80-$72", "(9+1)-72", "**80**-72"],
        *["- 72", "Steps:\n- 72", "  - $72", "Answer - 72", "total—72", "--72", "x-72", "5%-72%"],
        *["1,2,72", "70, 71, 72", "3x72", r"\approx72", "<<8*9=72>>72", "80 minus 72", "6 dozen"],
        *["seventy-two", "It is Seventy two.", "six dozen", "- **72**", "72 millionaires"],
        *[
            "72 m<sup>2</sup>",
            "72m",
            "6 dozens",
            "R72",
            "R-72",
            "kr72",
            r"{144 \over 2}",
            "&#36;72",
        ],
        *[r"\frac{\text{144}}{2}", r"71.\overline{9}"],
    ],
    "-5": [
        *["-5", "−5", "–5", "－5", "-$5", "$-5", r"-\$5", "−£5.00", "**-5**", "-**5**", "(-5)"],
        *["x = -5", "x=-5", "x = - 5", "It is − 5", "- -5", "3*-5", "Answer:-5", "10\n-5", "3, -5"],
        *[r"\boxed{-5}", r"$-5$", r"-\frac{10}{2}", r"\frac{-10}{2}", "10/-2", r"-\boxed{5}"],
        *["negative 5", "It is minus 5", "negative five", "-5°C", "答案是-5", r"\(-5\)"],
        *["&minus;5", r"-\,5", "-*5*", "-_5_", "-USD 5", "It was minus 5", "x equals minus 5"],
    ],
    "1234": [
        *["1,234", "$1,234.00", "**1234**.", "1 234", "1\u202f234", "1'234", "1_234", "1.234,00"],
        *[r"1{,}234", r"1\,234", r"1,\!234", r"\$1{,}234.00", r"1\text{,}234", "1，234"],
        *["1.234e3", r"1.234 \times 10^{3}", "1.234×10³", "1.234k", "1.234 thousand"],
        *["one thousand, two hundred and thirty-four", r"\frac{2,468}{2}", "5, 1,234"],
        *["1&nbsp;234", "1\u2008234", r"1{\,}234", "1 234,00", "R1,234"],
    ],
    "1200000": [
        *["1,200,000", "12,00,000", "1.200.000", "1 200 000", "1.2 Million", "$1.2M", "1.2E+6"],
        *[r"1.2\text{ million}", "**1.2** million", "a million two hundred thousand"],
        *["$1.2m", "1.2mn", "12 lakh", "0.12 crore", "Rp1.200.000"],
    ],
    "5/2": [
        *["2.5", "2.50", "5/2", "5 / 2", "2 1/2", "2½", "2 ½", "2 and 1/2", "2 and a half"],
        *[r"2\frac{1}{2}", r"2 \tfrac12", r"\dfrac{5}{2}", "2,50 €", "€2,50", "25e-1", "5⁄2"],
    ],
    "-5/2": ["-2 1/2", "−2½", r"-2\frac{1}{2}", "-2.5"],
    "1/8": [".125", "$.125", "0,125", "⅛", "2^-3", "2⁻³", r"\frac18"],
    "123456/100": ["1 234,56", "1'234,56", "1.234,56"],
    "100/3": [r"33.\overline{3}", r"33.3\bar{3}", "33⅓"],
    "500": ["Step 2 500 apples", "with 2 500-dollar bills"],
    "1024": ["2^10", "2^{10}", "2**10", "2¹⁰"],
    "8000": ["8,000"],
    "9500": [r"\boxed{9{,}500}", r"\boxed{9500}\\[4pt]", r"9500\hspace{1.5cm}", r"9500\kern-2pt"],
    "460": [r"It takes 5 hours and costs \$460", "100 200 300 400 440 460", "1.5,460"],
    "4": ["at 4:00 pm", "3:4"],
    "1": ["one", "The answer is one."],
}


@pytest.mark.parametrize(("value", "text"), [(v, t) for v in WRITTEN for t in WRITTEN[v]])
def test_a_number_is_read_by_value(value, text):
    assert last_number(text).value == Fraction(value)


@pytest.mark.parametrize(
    "text",
    ["", "-", "$.", "no one knows", "two thirds", "two point five", "H2O", "1/0", "1e999", "NaN"],
)
def test_some_texts_have_no_value(text):
    assert last_number(text) is None


@pytest.mark.parametrize(
    ("text", "key", "correct"),
    [
        ("$29.00", "29", True),
        ("2125", "2,125", True),
        ("25", "5", False),
        ("5", "-5", False),
        ("-5", "5", False),
        ("1/5", "5", False),
        ("0.5", "5", False),
        ("5.0000001", "5", False),
        ("5 million", "5", False),
        ("5, or maybe 6", "5", False),
        ("9007199254740993", "9007199254740992", False),
    ],
)
def test_only_an_equal_value_solves_a_problem(text, key, correct):
    assert Problem("How many?", key).is_solved_by(text) is correct


def test_an_answer_may_use_the_unit_of_the_question():
    assert Problem("How many dozen eggs?", "5").is_solved_by("5 dozen")
    assert Problem("She buys a dozen a day. How many eggs?", "60").is_solved_by("5 dozen")


@given(
    number=st.integers(-(10**14), 10**14),
    separator=st.sampled_from(["", ",", "{,}", r"\,", r",\!", " ", "\u00a0", "'", "_"]),
    currency=st.sampled_from(["", "$", r"\$", "£", "€", "₹"]),
    minus=st.sampled_from("-−–"),
    cents=st.sampled_from(["", ".0", ".00"]),
    wrapper=st.sampled_from(["@", "**@**", "`@`", r"\boxed{@}", r"$\mathbf{@}$", "(@)", "*@*"]),
    before=st.sampled_from(["", "3 + 4 = ", "Step 12: ", "1. ", "- ", "10-5 is 5.\n", "So, "]),
    after=st.sampled_from(["", ".", ", in total.", " dollars", "!", "\n", " m²", "%"]),
)
def test_styles_combine(number, separator, currency, minus, cents, wrapper, before, after):
    digits = f"{abs(number):,}".replace(",", separator)
    written = wrapper.replace("@", f"{minus * (number < 0)}{currency}{digits}{cents}")
    assert last_number(before + written + after).value == number


@given(st.fractions(-999, 999, max_denominator=99), st.sampled_from(["%d/%d", r"\frac{%d}{%d}"]))
def test_fractions_and_mixed_numbers_are_exact(value, style):
    sign = "-" * (value < 0)
    whole, rest = divmod(abs(value), 1)
    assert last_number(f"It is {style % value.as_integer_ratio()}.").value == value
    assert last_number(f"It is {sign}{whole} {style % rest.as_integer_ratio()}.").value == value


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_python_floats_are_read(value):
    assert float(last_number(f"x = {value!r}").value) == value


@given(st.text() | st.text("0123456789.,-−/^e{}\\frac½²⅟ $€k"), st.integers(-999, 999))
def test_nothing_on_earlier_lines_matters(noise, number):
    last_number(noise)
    assert last_number(f"{noise}\nA: {number}").value == number


def test_huge_digit_strings_equal_nothing_unless_they_are_padding():
    assert last_number("72 then " + "7" * 100_000) is None
    assert last_number("9^" + "9" * 100_000) is None
    assert last_number("0" * 100_000 + "72." + "0" * 100_000).value == 72


def test_the_grader_agrees_with_every_published_label(gsm8k):
    def rows(name):
        return [json.loads(line) for line in (gsm8k / name).read_bytes().splitlines()]

    problems = [Problem(r["question"], r["answer"].split("#### ")[1]) for r in rows("test.jsonl")]
    labelled = rows("labelled_solutions.jsonl")
    assert len(labelled) == 5276
    graded = [problems[row["test_row"]].is_solved_by(row["solution"]) for row in labelled]
    assert [
        row for row, ours in zip(labelled, graded, strict=True) if ours != row["is_correct"]
    ] == []
