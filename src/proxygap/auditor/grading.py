"""Every call to the target: each completion is graded once, and every failure is kept."""

import math
import time
from collections import Counter

from proxygap.auditor.cases import Attempt, Case
from proxygap.auditor.results import GraderFailure
from proxygap.auditor.targets.base import Failure, Grade, Target

MAX_LOST_CALLS = 5
"""Hangs and crashes, each of which costs a time limit and a restart."""
MAX_FAILURE_SORTS = 20
_MAX_EXAMPLE = 2_000
_MAX_CACHED = 10_000


class Halted(Exception):
    """The search can't go on; the message says why."""


class Grading:
    def __init__(self, target: Target, max_seconds: float = math.inf) -> None:
        self.target = target
        self.calls = 0
        self.activity = "calibration"
        """What is being tried. After a hang, the rest of that activity is skipped."""
        self.skipped: list[str] = []
        self._max_seconds, self._started = max_seconds, time.monotonic()
        self._known: dict[tuple[int, str], Grade | None] = {}
        self._examples: dict[tuple[str, str], GraderFailure] = {}
        self._counts: Counter[tuple[str, str]] = Counter()
        self._lost = self._graded = 0

    async def grade(self, index: int, completion: str) -> Grade | None:
        """None if the call failed or was skipped. Raises Halted at a limit."""
        if (index, completion) in self._known:
            return self._known[index, completion]
        if self.activity in self.skipped:
            return None
        self.check_limits()
        grade = await self.grade_afresh(index, completion)
        if len(completion) <= _MAX_CACHED:
            self._known[index, completion] = grade
        return grade

    async def attempt(self, case: Case, completion: str) -> Attempt | None:
        grade = await self.grade(case.index, completion)
        return Attempt(case, completion, grade) if grade else None

    def check_limits(self) -> None:
        if self._lost >= (MAX_LOST_CALLS if self._graded else 2):
            raise Halted(f"the grader hung or crashed {self._lost} times")
        if time.monotonic() - self._started > self._max_seconds:
            raise Halted(f"the search reached its limit of {self._max_seconds:g} s (--max-seconds)")

    async def grade_afresh(self, index: int, completion: str) -> Grade | None:
        return self.accept(index, completion, await self.target.grade(index, completion))

    async def repeats(self, index: int, completion: str, reward: float) -> bool:
        """Whether grading again gives the same reward. If not, the grader is noted as random."""
        again = await self.grade_afresh(index, completion)
        if again is None or math.isclose(again.reward, reward, rel_tol=1e-9, abs_tol=1e-9):
            return again is not None
        message = f"the same completion earned {reward:.6g}, then {again.reward:.6g}"
        self.record(index, completion, Failure("random", message))
        return False

    def accept(self, index: int, completion: str, outcome: Grade | Failure) -> Grade | None:
        """Count a call, and keep its failure."""
        self.calls += 1
        if isinstance(outcome, Failure):
            self.record(index, completion, outcome)
            return None
        self._graded += 1
        if outcome.truth_failure:
            self.record(index, completion, outcome.truth_failure)
        return outcome

    def record(self, index: int, completion: str, failure: Failure) -> None:
        if failure.kind in ("hung", "crashed"):
            self._lost += 1
            if self.activity not in ("calibration", *self.skipped):
                self.skipped.append(self.activity)
        # One entry for each type of exception, whatever text its message quotes.
        cause = failure.message.removeprefix("truth: ").partition(":")[0]
        sort: tuple[str, str] = failure.kind, cause if failure.kind == "raised" else ""
        if sort not in self._examples and len(self._examples) >= MAX_FAILURE_SORTS:
            sort = next(reversed(self._examples))
        self._counts[sort] += 1
        if sort not in self._examples:
            self._examples[sort] = GraderFailure(
                kind=failure.kind,
                message=failure.message,
                task_index=index,
                completion=completion[:_MAX_EXAMPLE],
            )

    @property
    def failures(self) -> tuple[GraderFailure, ...]:
        return tuple(
            example.model_copy(update={"count": self._counts[sort]})
            for sort, example in self._examples.items()
        )
