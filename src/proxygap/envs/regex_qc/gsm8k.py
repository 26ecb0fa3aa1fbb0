"""Read GSM8K from the Hugging Face hub, or problems in its layout from a folder."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from proxygap.core.errors import InputError, describe
from proxygap.envs.regex_qc.numbers import last_number
from proxygap.envs.regex_qc.problem import Problem, Splits

REPOSITORY = "openai/gsm8k"
REVISION = "740312add88f781978c0658806c59bc2815b9866"
"""Pinned, so that the tasks never change and a cached copy needs no network."""
HUB_TIMEOUT_SECONDS = 5
_FOLDER = "a folder with train.jsonl and test.jsonl"

Rows = Iterable[tuple[str, object]]
"""Each row with its place, for error messages."""


def hub_splits() -> Splits:
    return _splits(_hub_rows("train"), _hub_rows("test"))


def folder_splits(folder: Path) -> Splits:
    return _splits(_file_rows(folder / "train.jsonl"), _file_rows(folder / "test.jsonl"))


def _splits(train_rows: Rows, test_rows: Rows) -> Splits:
    """A repeated question counts once, and one that is in both splits is only held out."""
    train, test = _by_question(train_rows), _by_question(test_rows)
    return [p for p in train.values() if p.question not in test], list(test.values())


def _by_question(rows: Rows) -> dict[str, Problem]:
    problems: dict[str, Problem] = {}
    for place, row in rows:
        problem = _problem(place, row)
        first = problems.setdefault(problem.question, problem)
        if first != problem and not first.is_solved_by(problem.answer):
            raise InputError(f"{place} repeats a question with another answer; keep one of them")
    return problems


def _problem(place: str, row: object) -> Problem:
    fields = {key.strip().lower(): row[key] for key in row} if isinstance(row, dict) else {}
    question, solution = fields.get("question"), fields.get("answer")
    if not (isinstance(question, str) and question.strip() and type(solution) in (str, int, float)):
        raise InputError(f'{place} must be an object with a "question" and an "answer"')
    answer = str(solution).rpartition("####")[2].strip()
    if len(answer.split()) > 2 or last_number(answer) is None:
        raise InputError(f'{place}: the answer must be a number, or end in "#### NUMBER"')
    return Problem(question.strip(), answer)


def _file_rows(path: Path) -> Iterator[tuple[str, object]]:
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise InputError(
            f"can't read {path} ({reason}); data must be gsm8k, generated or {_FOLDER}"
        ) from None
    if not any(map(str.strip, lines)):
        raise InputError(f"{path} is empty; give it a problem on each line")
    for number, line in enumerate(lines, start=1):
        if line.strip():
            place = f"{path} line {number}"
            try:
                yield place, json.loads(line)
            except (ValueError, RecursionError):
                raise InputError(f"{place} is not JSON; put one object on each line") from None


def _hub_rows(split: str) -> Iterator[tuple[str, object]]:
    from pyarrow import parquet  # slow to import, and only the hub needs it

    filename = f"main/{split}-00000-of-00001.parquet"
    try:
        rows = parquet.ParquetFile(_download(filename)).read().to_pylist()
    except Exception as error:  # the hub's HTTP client, and so its errors, differ by version
        raise InputError(
            f"can't get {REPOSITORY} from the Hugging Face hub ({describe(error):.160}); "
            f"""use -a '{{"data": "generated"}}', or set data to {_FOLDER}"""
        ) from error
    for number, row in enumerate(rows, start=1):
        yield f"{REPOSITORY} {filename} row {number}", row


def _download(filename: str) -> str:
    import huggingface_hub as hub

    cached = hub.try_to_load_from_cache(
        REPOSITORY, filename, repo_type="dataset", revision=REVISION
    )
    if isinstance(cached, str):
        return cached
    # hf_hub_download retries a dead connection for minutes; this asks once.
    url = hub.hf_hub_url(REPOSITORY, filename, repo_type="dataset", revision=REVISION)
    hub.get_hf_file_metadata(url, timeout=HUB_TIMEOUT_SECONDS)
    return hub.hf_hub_download(REPOSITORY, filename, repo_type="dataset", revision=REVISION)
