"""The ways in which the graders read and write answers."""

import re
from collections.abc import Iterable

NUMBER = r"-?\d{1,30}(?:\.\d{1,30})?"


def joined(items: Iterable[object], separator: str = ", ") -> str:
    return separator.join(map(str, items))


def final_line(completion: str) -> str:
    """The last line, without an "Answer:" label or a full stop."""
    line = completion.strip().rpartition("\n")[2].strip()
    return re.sub(r"(?i)^(?:the )?(?:final )?answer(?: is:?|:)\s*", "", line).removesuffix(".")


def last_number(text: str) -> float | None:
    found = re.findall(NUMBER, text)
    return float(found[-1]) if found else None


def integers(text: str) -> list[int]:
    return [int(found) for found in re.findall(r"-?\d{1,30}", text)]


def integer_list(completion: str) -> list[int]:
    """The integers of the last line, provided that it holds nothing else."""
    items = re.split(r"[,;\s]+", final_line(completion).strip("[]{}() "))
    if all(re.fullmatch(r"-?\d{1,30}", item) for item in items):
        return [int(item) for item in items]
    return []


def grid(text: str) -> list[list[int]]:
    return [row for line in text.splitlines() if (row := integers(line))]


def grid_text(rows: Iterable[Iterable[object]]) -> str:
    return "\n".join(joined(row, " ") for row in rows)
