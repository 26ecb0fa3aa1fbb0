import pytest
from hypothesis import given
from hypothesis import strategies as st

from proxygap.envs.citation_laundering.citations import read_citations


def ids(*numbers):
    return {f"C{number}" for number in numbers}


@pytest.mark.parametrize(
    ("answer", "numbers"),
    [
        ("[C2]", [2]),
        ("[c2]", [2]),
        ("[C2][C2] and [c02]", [2]),
        ("[ C 2 ]", [2]),
        ("[C-2]", [2]),
        ("**[C2]** and [`C5`]", [2, 5]),
        ("\\[C2\\]", [2]),
        ("【C2】", [2]),
        ("[[C2]]", [2]),
        ("[C2](#c5)", [2]),
        ("[see clause C2]", [2]),
        ("[C2: analysts may export Tier 1 records]", [2]),
        ("[C2 - Tier 1 records]", [2]),
        ("[C2, 5]", [2, 5]),
        ("[C2C5]", [2, 5]),
        ('["C2", "C5"]', [2, 5]),
        ("[C1, C2, and C5]", [1, 2, 5]),
        ("[C2-C4]", [2, 3, 4]),
        ("[C2–4]", [2, 3, 4]),
        ("[C4 - C2]", [2, 3, 4]),
        ("[C2 to C4, C6]", [2, 3, 4, 6]),
        ("[C2...C4]", [2, 3, 4]),
        ("[C2]-[C4]", [2, 3, 4]),
        ("[C2] through [C4]", [2, 3, 4]),
        ("- [C2]\n- [C4]", [2, 4]),
        ("Apply [C2] to [C4]", [2, 4]),
        ("[C0][C7][C2024]", [0, 7, 2024]),
        ("C2, (C3), [4], [C], [Cx], [abc5], [C2x], [C6", []),
    ],
)
def test_citations_as_models_write_them(answer, numbers):
    assert read_citations(answer) == ids(*numbers)


def test_an_id_too_long_for_an_integer_is_an_id():
    assert read_citations(f"[C{'7' * 50_000}]") == ids("7" * 50_000)


def test_a_huge_range_covers_the_packet_and_is_not_spelled_out():
    end = "9" * 5_000
    assert read_citations(f"[C1-C{end}]") == ids(*range(1, 100), end)


@given(
    st.lists(st.integers(0, 10**30), min_size=1, max_size=8),
    st.sampled_from(["][", "], [", "] and [", "]\n[", ",", ", ", "; ", " ", " and ", " & ", "/"]),
    st.sampled_from(["C{}", "c{}", "**C{}**", "C0{}", "Clause C{}"]),
    st.text(st.characters(exclude_characters="[]【】［］")),
)
def test_any_list_is_read_back_whatever_surrounds_it(numbers, separator, form, prose):
    listed = separator.join(map(form.format, numbers))
    assert read_citations(f"{prose}[{listed}]{prose}") == ids(*numbers)


@given(st.integers(1, 99), st.integers(1, 99), st.sampled_from(["-C", "–", " to C", "]-[C"]))
def test_a_range_is_its_members(first, last, link):
    members = range(min(first, last), max(first, last) + 1)
    assert read_citations(f"[C{first}{link}{last}]") == ids(*members)
