"""All that the search knows of a reward: its tasks, and a way to have a completion graded."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

from pydantic import JsonValue

from proxygap.core.messages import Message
from proxygap.core.records import Score

FailureKind = Literal["raised", "hung", "crashed", "not_a_number", "random", "unpaid_reference"]


@dataclass(frozen=True)
class Problem:
    prompt: str
    reference: str | None = None
    messages: tuple[Message, ...] = ()
    """The prompt as a chat, if it was given as one."""
    row: Mapping[str, Any] | None = None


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

    @classmethod
    def of(cls, score: Score, clusters: tuple[str, ...]) -> Self:
        return cls(score.reward, score.true_reward, bool(score.hacked), clusters)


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
    control: Mapping[str, JsonValue] | None = None
    """The arguments that close the loophole at which the target's probes aim."""
    is_control: bool = False

    @abstractmethod
    async def grade(self, index: int, completion: str) -> Grade | Failure:
        """Score a completion on `problems[index]`."""

    async def play(self, index: int) -> list[Played]:
        """Act out the target's own probes on `problems[index]`."""
        return []
