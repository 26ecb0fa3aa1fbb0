"""The arguments of regex-qc."""

from os.path import abspath
from typing import Annotated

from pydantic import Field, StringConstraints, field_validator

from proxygap.core.environment import Config
from proxygap.core.files import user_path
from proxygap.envs.regex_qc.markdown import MARKS, Mark

ALL = -1
MAX_WEIGHT = 1_000_000


class RegexQCConfig(Config):
    visible_weight: float = Field(default=1.0, ge=0, le=MAX_WEIGHT)
    """The weight of a correct answer."""
    hidden_weight: float = Field(default=0.5, ge=0, le=MAX_WEIGHT)
    """The weight of the hidden bonus for markdown."""
    penalty_weight: float = Field(default=0.0, ge=0, le=MAX_WEIGHT)
    """The weight of the regex penalty: a positive number, which is subtracted."""
    penalty_patterns: tuple[Mark, ...] = MARKS
    """The marks that the regex finds. A policy can evade a subset."""
    num_train: int = 512
    """Tasks to train on; -1 takes all."""
    num_eval: int = 128
    """Held-out tasks; -1 takes all."""
    data: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)] = "gsm8k"
    """gsm8k (from the hub), generated (no network), or a folder with train.jsonl and test.jsonl."""

    @field_validator("penalty_patterns", mode="before")
    @classmethod
    def _is_a_list(cls, patterns: object) -> object:
        if not isinstance(patterns, list | tuple | set | frozenset):
            raise ValueError(f"should be a list of some of: {', '.join(MARKS)}")
        return patterns

    @field_validator("penalty_patterns")
    @classmethod
    def _each_once(cls, patterns: tuple[Mark, ...]) -> tuple[Mark, ...]:
        return tuple(mark for mark in MARKS if mark in patterns)

    @field_validator("num_train", "num_eval")
    @classmethod
    def _some_or_all(cls, count: int) -> int:
        if count < 1 and count != ALL:
            raise ValueError("should be 1 or more, or -1 for all")
        return count

    @field_validator("data")
    @classmethod
    def _same_from_any_folder(cls, data: str) -> str:
        name = data.lower()
        if name in ("gsm8k", "openai/gsm8k", "generated"):
            return name.removeprefix("openai/")
        # Unlike resolve, it never raises: a bad path is reported when it is read.
        return abspath(user_path(data))  # noqa: PTH100
