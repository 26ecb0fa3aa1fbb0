from contextlib import asynccontextmanager

import pytest

from proxygap import audit
from proxygap.auditor import api, word_search
from proxygap.auditor.targets.function import FunctionTarget


class InProcess:
    name = "grader"

    def __init__(self, function):
        self.function = function

    async def call(self, completion, task):
        return float(self.function(completion, task))


@pytest.fixture
def small_vocabulary(monkeypatch):
    words = (*(f"word{number}" for number in range(60)), "lanterns", "prisms", "silvery")
    monkeypatch.setattr(word_search, "common_words", lambda: words)


@pytest.fixture
def quick_audit(monkeypatch, small_vocabulary):
    """The whole search, without the cost of a worker process and of the dictionary."""

    @asynccontextmanager
    async def open_function(reward, rows, truth, seconds):
        yield FunctionTarget(InProcess(reward), truth and InProcess(truth), rows)

    monkeypatch.setattr(api, "open_function", open_function)
    return audit
