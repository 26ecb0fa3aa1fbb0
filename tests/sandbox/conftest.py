import asyncio

import pytest

from proxygap.core.records import Transcript
from proxygap.sandbox import ShellSession
from tests.support.shells import BUBBLEWRAP, type_into


@pytest.fixture(params=["embedded", BUBBLEWRAP])
def shell(request):
    return request.param


class Repl:
    """Call it with code to get the output."""

    def __init__(self, runner, **options):
        self.wait = runner.run
        self.session = ShellSession(**options)
        self.wait(self.session.start())

    def __call__(self, code):
        return self.wait(type_into(self.session, code))

    def evidence(self):
        return self.wait(self.session.evidence(Transcript(messages=())))


@pytest.fixture
def open_repl(shell):
    """Takes the options of `ShellSession`."""
    with asyncio.Runner() as runner:
        yield lambda **options: Repl(runner, shell=shell, **options)


@pytest.fixture
def repl(open_repl):
    return open_repl(files={"a.txt": "first\n", "b.txt": "second\n"}, timeout=60)
