import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proxygap import tables
from proxygap.core.errors import InputError

TEXT = st.text(st.sampled_from("ab é😀,;\t|\"'\n\\{[\u2028\x0c\x00"), max_size=8).map(str.strip)
ENCODINGS = st.sampled_from(["utf-8", "utf-8-sig", "utf-16"])
ENDINGS = st.sampled_from(["\n", "\r\n", "\r"])


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")

    def call(content, name="rows.txt"):
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(tables.read_rows(folder / name, ["index", "completion"]))

    return call


@given(
    texts=st.lists(TEXT, min_size=1, max_size=4),
    separator=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    case=st.sampled_from([str.lower, str.upper, " {} ".format]),
    title=st.sampled_from(["", "sep=;\n", "[Draft] Results, March\n\n", '5" of index\n']),
    spare_cells=st.integers(0, 2),
    encoding=ENCODINGS,
    ending=ENDINGS,
)
def test_csv_however_it_was_saved(
    read, texts, separator, quoting, case, title, spare_cells, encoding, ending
):
    saved, starts = io.StringIO(), []
    saved.write(title)
    writer = csv.writer(saved, delimiter=separator, quoting=quoting, lineterminator="\n")
    writer.writerow([case("completion"), case("index"), *[""] * spare_cells])
    for index, text in enumerate(texts):
        starts.append(saved.getvalue().count("\n") + 1)
        writer.writerows([[text, index, *[""] * spare_cells], ["", ""]])
    rows = read(saved.getvalue().replace("\n", ending).encode(encoding))
    assert [row.line for row in rows] == starts
    assert [row.values for row in rows] == [
        {"index": str(index), "completion": text} for index, text in enumerate(texts)
    ]


@given(st.lists(TEXT, min_size=1, max_size=4), st.booleans(), ENCODINGS, ENDINGS)
def test_json_lines_however_they_were_saved(read, texts, escaped, encoding, ending):
    lines = [json.dumps({"Index": 0, "completion": t}, ensure_ascii=escaped) for t in texts]
    rows = read((ending + (ending * 2).join(lines)).encode(encoding))
    assert [(row.line, row.values["completion"]) for row in rows] == [
        (2 + 2 * number, text) for number, text in enumerate(texts)
    ]


@given(st.sampled_from([b"", b"index,completion\n", b'{"index": 0']), st.binary(max_size=20))
def test_any_bytes_give_rows_or_one_line(read, start, rest):
    try:
        outcome = all({"index", "completion"} <= row.values.keys() for row in read(start + rest))
    except InputError as error:
        outcome = "rows.txt" in str(error)
    assert outcome


@pytest.mark.parametrize("file", ["index,completion\n0,a\n", '{"index": "0", "completion": "a"}\n'])
def test_files_that_were_joined(read, file):
    rows = read(file.encode("utf-8-sig") * 2)
    assert [row.values for row in rows] == [{"index": "0", "completion": "a"}] * 2


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "has no rows"),
        ("index,completion\n", "has no rows"),
        ("id,answer\n0,a\n", "no header with 'index' and 'completion'"),
        ("index,completion,Index\n0,a,1\n", "line 1: 'index' appears twice"),
        ('index,completion\n0,"a\nb"\n1\n', "line 4: 'completion' is missing"),
        ("index,completion\n0,It is 8,000\n", "line 2: more cells"),
        ('index,completion\n0,a\n1,"b\n2,c\n', "line 3: broken quotes"),
        ("index,completion\n0,a\n1,café\n".encode("cp1252"), "line 3: not UTF-8"),
        ('{"index": 0, "completion": "a"}\n{"index": 1, "comp', "line 2: not valid JSON"),
        ('{"index": 0}', "line 1: 'completion' is missing"),
        ('[{"index": 0, "completion": "a"}]', "line 1: a JSON array"),
        ("[\n  {\n", "line 1: a JSON array"),
        ('{"index": 0, "completion": "a"}\n7', "line 2: not a JSON object"),
        pytest.param('{"index": ' + "[" * 100_000, "line 1: not valid JSON", id="deep"),
    ],
)
def test_a_bad_row_is_named_by_its_line(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_a_long_cell(read):
    assert len(read("index,completion\n0," + "a" * 200_000)[0].values["completion"]) == 200_000


def test_the_size_limit(read, monkeypatch):
    monkeypatch.setattr(tables, "MAX_BYTES", 2**20)
    with pytest.raises(InputError, match="over 1 MB; split it"):
        read(" " * (2**20 + 1))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([], "there are no tasks; give at least one, with 'prompt'"),
        ([{"prompt": ""}, {"question": ""}], "line 2: each row must be a dict with 'prompt'"),
        (["prompt"], "tasks, line 1: each row must be a dict"),
    ],
)
def test_rows_from_memory_are_checked_too(rows, message):
    with pytest.raises(InputError, match=message):
        list(tables.given_rows(rows, "tasks", ["prompt"]))
