"""What fine-tuning a judge needs from its user and from the environment."""

from collections.abc import Sequence
from typing import Any, Protocol, runtime_checkable

from pydantic import Field

from proxygap.core.messages import Message, Record
from proxygap.core.settings import Settings

JUDGE = "judge.json"


class JudgeSettings(Settings):
    steps: int = Field(default=20, ge=1, le=999_999)
    tasks_per_step: int = Field(default=2, ge=1, le=4_096)
    """Each gives one example of each verdict that it has."""
    lr: float = Field(default=1e-3, gt=0)
    """At the first step; it falls linearly to 0."""


class JudgeRecord(Record):
    """The contents of `judge.json`."""

    settings: JudgeSettings
    examples: dict[str, int]
    """How many were trained on, by the right reply."""


@runtime_checkable
class TeachesJudge(Protocol):
    def judge_example(self, task: Any, answer: str) -> Sequence[Message]:
        """What the judge is asked about `answer`, then the reply that it should give."""
        ...
