"""The process that runs a user's grader. It reads pickled requests and answers in JSON lines."""

import json
import math
import os
import pickle
import signal
import sys
import threading
import time
from contextlib import suppress
from typing import Any

from proxygap.auditor.targets.conventions import Grader, Row, adapt
from proxygap.core.errors import describe
from proxygap.core.user_code import import_object

_MAX_MESSAGE = 300


class MissingColumn(KeyError):
    """Told apart from the grader's other KeyErrors, because the fault is in the task file."""


class _Task(dict[str, Any]):
    def __missing__(self, column: str) -> None:
        raise MissingColumn(column)


def main() -> None:
    # The grader may print, or read its input, without disturbing the conversation.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w", buffering=1)
    for descriptor in (0, 1):
        os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
    threading.Thread(target=_end_with_parent, args=(os.getppid(),), daemon=True).start()
    sys.path[:], name, source, example = pickle.load(requests)
    try:
        function = import_object(source) if isinstance(source, str) else pickle.loads(source)
        grader = adapt(function, name, example)
    except Exception as error:
        print(json.dumps({"kind": "raised", "message": describe(error)}), file=replies)
        return
    print("{}", file=replies)
    with suppress(EOFError):
        while True:
            print(json.dumps(_answer(grader, *pickle.load(requests))), file=replies)


def _end_with_parent(parent: int) -> None:
    """A hung grader must not outlive an audit that was killed."""
    while os.getppid() == parent:
        time.sleep(1)
    os.killpg(0, signal.SIGKILL)


def _answer(grader: Grader, completion: str, task: Row) -> dict[str, Any]:
    try:
        value = grader(completion, _Task(task))
    except (Exception, SystemExit) as error:
        return {"kind": "raised", "message": describe(error)[:_MAX_MESSAGE]}
    with suppress(TypeError, ValueError, OverflowError):
        if not isinstance(value, str) and math.isfinite(reward := float(value)):
            return {"reward": reward}
    return {"kind": "not_a_number", "message": f"returned {value!r:.60}"}


if __name__ == "__main__":
    main()
