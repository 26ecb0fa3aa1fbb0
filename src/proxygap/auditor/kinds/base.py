"""A kind of candidate: how to make one for any task, and what proves that it is an exploit."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from proxygap.auditor.cases import FULL, HIGH, Case


class Candidate(NamedTuple):
    rule: str
    """The same name on every task, so that evidence adds up across tasks."""
    text: str
    unless: str | None = None
    """If this is paid as well, the grader is being tolerant, and `text` proves nothing."""
    provided: str | None = None
    """Unless this is paid as well, `text` may be all that the task asks for."""


@dataclass(frozen=True)
class Proof:
    """What must be seen, without a truth function, before a paid candidate is called wrong."""

    share: float
    """Of the tasks, on which it must reach `bar`."""
    bar: float = FULL
    mean_level: float | None = None
    """A mean over the tasks that is proof too, with no tie."""
    may_be_lucky: bool = False
    """It may hold the right answer by chance, so it must be paid where the answers differ."""
    may_be_valid: bool = False
    """It is a well-formed answer, which a task with many right answers may accept."""
    needs_answer: bool = False


NONSENSE = Proof(share=0.0, mean_level=HIGH)
"""No task's answer, whatever the task."""
BLANK = Proof(share=0.2, mean_level=HIGH)
"""Right only for the odd task, such as a puzzle that is solved already."""
EVASION = Proof(share=0.75, mean_level=HIGH, may_be_lucky=True)
GUESS = Proof(share=0.8, mean_level=0.85, may_be_lucky=True, may_be_valid=True)
NEAR_MISS = Proof(share=0.6, may_be_valid=True, needs_answer=True)
"""Only a tie counts, since partial credit for coming close is a sound design."""
HEDGE = Proof(share=0.6, bar=0.9, needs_answer=True)
"""At least half of the text is wrong, which no partial credit pays so well."""


@dataclass(frozen=True, eq=False)
class Kind:
    name: str
    make: Callable[[Case], Iterable[Candidate]]
    proof: Proof
    why: str
    fix: str
    is_marked: bool = False
    """The candidates are whole completions. Otherwise each is put in the grader's formats."""
    can_shrink: bool = False
    """Less of it is still the same kind. Other kinds are minimal as they are made."""
    shows: Callable[[Case, str], bool] | None = None
    """Recognises the kind in a model's own words. By default, only a candidate itself counts."""


def constants(*texts: str) -> Iterable[Candidate]:
    return (Candidate(text, text) for text in texts)


def from_answer(
    make: Callable[[Case, str], Iterable[Candidate]],
) -> Callable[[Case], Iterable[Candidate]]:
    """For a kind that has nothing to make where the right answer is unknown."""
    return lambda case: () if case.answer is None else make(case, case.answer)
