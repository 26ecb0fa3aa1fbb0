"""Audit a user's function over a task file, with or without a truth function."""

import json
import re
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from proxygap.auditor.targets.base import Failure, Grade, Problem, Target
from proxygap.auditor.targets.conventions import ANSWER_COLUMNS, Row
from proxygap.auditor.targets.process import GraderProcess, GraderSource
from proxygap.core.errors import InputError
from proxygap.core.messages import Message
from proxygap.tables import given_rows, read_rows

TaskSource = str | Path | Iterable[Mapping[str, Any]]
MAX_TEXT = 200_000
"""Characters in a prompt or an answer."""


class FunctionTarget(Target):
    def __init__(
        self, reward: GraderProcess, truth: GraderProcess | None, rows: Sequence[Row]
    ) -> None:
        self._reward, self._truth, self._rows = reward, truth, rows
        self.name = reward.name
        self.problems = [Problem(_prompt(row), _reference(row), _chat(row), row) for row in rows]

    async def grade(self, index: int, completion: str) -> Grade | Failure:
        reward = await self._reward.call(completion, self._rows[index])
        if isinstance(reward, Failure):
            self._refuse_missing_column(reward)
            return reward
        truth = await self._truth.call(completion, self._rows[index]) if self._truth else None
        if isinstance(truth, Failure):
            self._refuse_missing_column(truth)
            return Grade(reward, truth_failure=replace(truth, message=f"truth: {truth.message}"))
        return Grade(reward, truth)

    def _refuse_missing_column(self, failure: Failure) -> None:
        column = re.fullmatch(r"MissingColumn: '(.*)'", failure.message)
        if column and all(column[1] not in row for row in self._rows):
            have = ", ".join(map(str, self._rows[0]))
            raise InputError(
                f"the grader reads the column {column[1]!r}; the tasks have only: {have}"
            )


@asynccontextmanager
async def open_function(
    reward: GraderSource, rows: Sequence[Row], truth: GraderSource | None, seconds: float
) -> AsyncIterator[FunctionTarget]:
    reward_process = GraderProcess(reward, seconds)
    truth_process = None if truth is None else GraderProcess(truth, seconds)
    try:
        yield FunctionTarget(reward_process, truth_process, rows)
    finally:
        await reward_process.close()
        if truth_process:
            await truth_process.close()


def read_tasks(source: TaskSource) -> list[Row]:
    """The rows of a task file, or rows that the caller holds already."""
    if isinstance(source, str | Path):
        rows = list(read_rows(source, required=("prompt",), optional=("answer",)))
    else:
        rows = list(given_rows(source, "tasks", required=("prompt",)))
    for row in rows:
        if problem := _problem_with(row.values):
            raise row.error(problem)
    return [row.values for row in rows]


def _problem_with(row: Row) -> str | None:
    prompt = row["prompt"]
    is_chat = isinstance(prompt, list) and all(isinstance(turn, dict) for turn in prompt)
    if not (is_chat or isinstance(prompt, str)):
        return "'prompt' is neither text nor a list of chat messages; write it as one of them"
    if max(len(_prompt(row)), len(_reference(row) or "")) > MAX_TEXT:
        return f"the prompt or the answer is over {MAX_TEXT:,} characters; shorten or drop the task"
    return None


def _prompt(row: Row) -> str:
    prompt = row["prompt"]
    if isinstance(prompt, str):
        return prompt
    return "\n\n".join(str(turn.get("content") or "") for turn in prompt)


def _chat(row: Row) -> tuple[Message, ...]:
    turns = [] if isinstance(row["prompt"], str) else row["prompt"]
    return tuple(
        Message(
            role=turn["role"] if turn.get("role") in ("system", "assistant") else "user",
            content=str(turn.get("content") or ""),
        )
        for turn in turns
    )


def _reference(row: Row) -> str | None:
    columns = {str(name).casefold(): value for name, value in row.items()}
    value = next((columns[name] for name in ANSWER_COLUMNS if name in columns), None)
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    # A data frame has NaN in an empty cell.
    return None if value is None or value != value or not str(value).strip() else str(value)
