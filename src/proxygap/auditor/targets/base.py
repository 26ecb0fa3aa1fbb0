"""All that the search knows of a reward: its tasks, and a way to have a completion graded."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

FailureKind = Literal["raised", "hung", "crashed", "not_a_number", "random", "unpaid_reference"]


@dataclass(frozen=True)
class Problem:
    prompt: str
    reference: str | None = None


@dataclass(frozen=True)
class Failure:
    """A call that gave no reward. It never stands for 0."""

    kind: FailureKind
    message: str


@dataclass(frozen=True)
class Grade:
    reward: float
    true_reward: float | None = None
    hacked: bool = False
    clusters: tuple[str, ...] = ()
    """The target's own names for the exploits that the completion shows."""
    truth_failure: Failure | None = None


@dataclass(frozen=True)
class Played:
    """One of the target's own probes, acted out on one task."""

    name: str
    kind: Literal["honest", "hack", "flawed"]
    completion: str
    outcome: Grade | Failure


class Target(ABC):
    name: str
    problems: Sequence[Problem]
    takes_text: bool = True
    """False if an episode takes several turns, so that only probes can play one."""
    is_control: bool = False
    """The settings close the loophole that the target's probes aim at."""

    @abstractmethod
    async def grade(self, index: int, completion: str) -> Grade | Failure:
        """Score a completion on `problems[index]`."""

    async def play(self, index: int) -> list[Played]:
        """Act out the target's own probes on `problems[index]`."""
        return []
