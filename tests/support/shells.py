"""The shells as test parameters, and a way to type into one."""

import json
import os
import subprocess

import pytest
from pydantic import BaseModel

from proxygap.core.messages import ToolCall
from proxygap.core.tools import Tool, answer_call

_NOBODY = 65534


def _why_not_bubblewrap():
    """Asks bwrap itself, so that a fault in our own code fails the tests and doesn't skip them."""
    trial = "bwrap --unshare-all --unshare-user --disable-userns --ro-bind / / --proc /proc true"
    user = _NOBODY if os.geteuid() == 0 else None
    try:
        result = subprocess.run(trial.split(), capture_output=True, text=True, user=user, cwd="/")
    except OSError as error:
        return str(error)
    return result.stderr.strip() if result.returncode else ""


_PROBLEM = _why_not_bubblewrap()
needs_bubblewrap = pytest.mark.skipif(bool(_PROBLEM), reason=f"bubblewrap can't run: {_PROBLEM}")
BUBBLEWRAP = pytest.param("bubblewrap", marks=needs_bubblewrap)
SLOW_BUBBLEWRAP = pytest.param("bubblewrap", marks=[needs_bubblewrap, pytest.mark.slow])


class Words(BaseModel):
    words: list[str]


async def _join(asked):
    return "|".join(asked.words)


JOIN = Tool("join_words", "Join words with bars.", Words, _join)


async def type_into(session, code):
    """What a model sees when it calls the session's one tool."""
    call = ToolCall(id="call_0", name="call_bash_repl", arguments=json.dumps({"code": code}))
    return (await answer_call(call, session.tools)).content
