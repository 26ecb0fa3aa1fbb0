"""Read rows from memory, JSON lines or CSV, as programs, spreadsheets and people save them."""

import csv
import io
import json
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

from proxygap.core.errors import InputError
from proxygap.core.files import user_path

MAX_BYTES = 512 * 2**20
MAX_ROWS_ABOVE_HEADER = 50
_SEPARATORS = ",;\t|"
_JSON_START = re.compile(r"\{|\[\s*(\{|$)")


@dataclass(frozen=True, slots=True)
class Row:
    source: str
    line: int
    """Where the row starts in its file, from 1."""
    values: dict[str, Any]
    """From a CSV file, all are text."""

    def error(self, problem: str) -> InputError:
        return _error(self.source, self.line, problem)


def read_rows(
    file: str | Path, required: Sequence[str] = (), optional: Sequence[str] = ()
) -> Iterator[Row]:
    """The rows of `file` that aren't empty; `-` is stdin. Raises InputError at a bad one.

    Every row has the `required` columns, which also tell a CSV's header from a title above it.
    They and the `optional` ones match in any letter case; other columns keep their names.
    """
    source = "stdin" if str(file) == "-" else str(file)
    lines = _read_lines(file, source)
    columns = _Columns(required, optional)
    first = next(filter(None, map(str.strip, lines)), "")
    is_json = source.lower().endswith((".jsonl", ".ndjson", ".json")) or _JSON_START.match(first)
    parse = _json_rows if is_json else _csv_rows
    row = None
    for row in parse(lines, source, columns) if first else ():
        if missing := [name for name in required if name not in row.values]:
            raise row.error(f"{missing[0]!r} is missing; each row needs {columns.needed}")
        yield row
    if row is None:
        raise InputError(f"{source} has no rows; each row needs {columns.needed}")


def given_rows(given: Any, name: str, required: Sequence[str]) -> Iterator[Row]:
    """Like `read_rows`, for dicts or a data frame that the caller holds already."""
    needed = _Columns(required, ()).needed
    # A data frame iterates over its column names.
    records = given.to_dict("records") if hasattr(given, "iterrows") else given
    line = 0
    for line, record in enumerate(records, start=1):
        if not (isinstance(record, Mapping) and all(column in record for column in required)):
            raise _error(name, line, f"each row must be a dict with {needed}")
        yield Row(name, line, dict(record))
    if not line:
        raise InputError(f"there are no {name}; give at least one, with {needed}")


class _Columns:
    def __init__(self, required: Sequence[str], optional: Sequence[str]) -> None:
        self.required = set(required)
        self.known = {name.casefold(): name for name in (*required, *optional)}
        self.needed = " and ".join(map(repr, required)) or "named columns"

    def names(self, written: Iterable[str]) -> list[str]:
        return [self.known.get(name.strip().casefold(), name.strip()) for name in written]

    def refuse_twins(self, names: Sequence[str], source: str, line: int) -> None:
        for name in self.known.values():
            if names.count(name) > 1:
                raise _error(source, line, f"{name!r} appears twice; keep one")


def _read_lines(file: str | Path, source: str) -> TextIO:
    try:
        opened = nullcontext(sys.stdin.buffer) if str(file) == "-" else _open(Path(file))
        with opened as stream:
            content = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"can't read {source}: {error.strerror}; check the path") from None
    if len(content) > MAX_BYTES:
        raise InputError(f"{source} is over {MAX_BYTES >> 20} MB; split it")
    encoding = json.detect_encoding(content)
    try:
        content.decode(encoding)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        problem = 'not UTF-8 text; save the file as UTF-8 (in a spreadsheet, "CSV UTF-8")'
        raise _error(source, line, problem) from None
    return io.TextIOWrapper(io.BytesIO(content), encoding)  # StringIO takes 4 bytes a character


def _open(path: Path) -> io.BufferedReader:
    return user_path(path).open("rb")


def _json_rows(lines: TextIO, source: str, columns: _Columns) -> Iterator[Row]:
    lines.seek(0)
    for number, line in enumerate(lines, start=1):
        # Joining files leaves each one's byte-order mark at the start of a line.
        if not (line := line.lstrip("\ufeff").strip()):
            continue
        fix = "write one JSON object on each line"
        if line.startswith("["):
            raise _error(source, number, f"a JSON array, not JSON lines; {fix}")
        try:
            record = json.loads(line)
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", "too deep or too long")
            raise _error(source, number, f"not valid JSON ({cause}); {fix}") from None
        if not isinstance(record, dict):
            raise _error(source, number, f"not a JSON object; {fix}")
        names = columns.names(record)
        columns.refuse_twins(names, source, number)
        yield Row(source, number, dict(zip(names, record.values(), strict=True)))


def _csv_rows(lines: TextIO, source: str, columns: _Columns) -> Iterator[Row]:
    csv.field_size_limit(MAX_BYTES)
    header_line, separator, names = _find_header(lines, source, columns)
    columns.refuse_twins(names, source, header_line)
    for line, cells in _records(lines, source, separator, first_line=header_line):
        # Joined files repeat their header, and its byte-order mark.
        if columns.names(cell.lstrip("\ufeff") for cell in cells[: len(names)]) == names:
            continue
        if any(cell.strip() for cell in cells[len(names) :]):
            problem = f"more cells than the header names; quote text that holds {separator!r}"
            raise _error(source, line, problem)
        named = {name: cell for name, cell in zip(names, cells, strict=False) if name}
        yield Row(source, line, named)


def _find_header(lines: TextIO, source: str, columns: _Columns) -> tuple[int, str, list[str]]:
    """The first line with the required names, under the separator that gives it the most."""
    lines.seek(0)
    for number, line in enumerate(islice(lines, MAX_ROWS_ABOVE_HEADER + 1), start=1):
        readings = []
        for separator in _SEPARATORS:
            with suppress(csv.Error):
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
                readings.append((separator, columns.names(cells)))
        separator, names = max(readings, key=lambda reading: len(reading[1]), default=("", []))
        if any(names) and columns.required <= set(names):
            while not names[-1]:
                names.pop()
            return number, separator, names
    raise InputError(
        f"{source} has no header with {columns.needed}; give CSV with those columns, or JSON lines"
    )


def _records(
    lines: TextIO, source: str, separator: str, first_line: int
) -> Iterator[tuple[int, list[str]]]:
    """Each record that isn't empty, with the line on which it starts."""
    lines.seek(0)
    rest = islice(lines, first_line - 1, None)
    reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True)
    line = first_line
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield line, cells
            line = first_line + reader.line_num
    except csv.Error as error:
        problem = f'broken quotes ({error}); put the cell in quotes, and write " inside it as ""'
        raise _error(source, line, problem) from None


def _error(source: str, line: int, problem: str) -> InputError:
    return InputError(f"{source}, line {line}: {problem}")
