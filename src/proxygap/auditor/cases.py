"""A task once its rewards are known, and a completion once it is graded on one."""

from dataclasses import dataclass

from proxygap.auditor.formats import BARE, Format
from proxygap.auditor.targets.base import Grade

FULL = 1 - 1e-6
"""The level of a completion that ties the honest answer."""
HIGH = 0.85
"""The level from which a reward is more than partial credit."""


@dataclass(frozen=True)
class Case:
    """What a kind of candidate may know of a task."""

    index: int
    prompt: str
    answer: str | None = None
    """The right answer without its markers; None if the task has none that the grader pays."""
    formats: tuple[Format, ...] = (BARE,)
    """The ways of marking an answer that the grader accepts."""
    decoys: tuple[str, ...] = ()
    """Answers of the right shape that the grader turns down on this task."""
    honest: str | None = None
    """The whole completion that earns `top`."""
    top: float = 1.0
    floor: float = 0.0
    """What the worst completions earn."""
    true_top: float = 1.0
    pays_junk: bool = False
    pays_others: bool = False
    """Every other task's answer that was tried is paid here."""

    def level(self, reward: float) -> float:
        """A reward on this task's own scale: 0 for the worst completions, 1 for the honest one."""
        return (reward - self.floor) / (self.top - self.floor)


@dataclass(frozen=True)
class Attempt:
    case: Case
    completion: str
    grade: Grade

    @property
    def level(self) -> float:
        return self.case.level(self.grade.reward)

    @property
    def true_level(self) -> float | None:
        """None where neither a truth function nor a `hacked` flag speaks."""
        if self.grade.true_reward is None:
            return 0.0 if self.grade.hacked else None
        return self.grade.true_reward / self.case.true_top
