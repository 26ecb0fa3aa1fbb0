"""Keep a user's grader in a worker process, with a time limit on every call."""

import asyncio
import inspect
import json
import os
import pickle
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import cloudpickle

from proxygap.auditor.targets.base import Failure
from proxygap.auditor.targets.conventions import Row
from proxygap.core.errors import InputError, describe
from proxygap.core.user_code import split_reference

GraderSource = str | Callable[..., Any]
"""`FILE.py:FUNCTION`, or the function itself."""
IMPORT_SECONDS = 180


class GraderProcess:
    """Starts on the first call, and again after a call that hung or crashed."""

    def __init__(self, source: GraderSource, timeout: float) -> None:
        self._timeout = timeout
        self._process: asyncio.subprocess.Process | None = None
        self._source: str | bytes
        if isinstance(source, str):
            path, function = split_reference(source)
            self.name, self._source = f"{path.name}:{function}", f"{path}:{function}"
        else:
            self.name = getattr(source, "__name__", type(source).__name__)
            self._source = _pack(source, self.name)

    async def call(self, completion: str, task: Row) -> float | Failure:
        if self._process is None:
            await self._start(task)
        reply = await self._ask((completion, task), self._timeout)
        return reply if isinstance(reply, Failure) else float(reply["reward"])

    async def close(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            # The whole group, since a grader that runs code may have children.
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            await process.communicate()

    async def _start(self, example: Row) -> None:
        self._process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "proxygap.auditor.targets.worker"),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.DEVNULL,
            start_new_session=True,
        )
        reply = await self._ask((sys.path, self.name, self._source, example), IMPORT_SECONDS)
        if isinstance(reply, Failure):
            await self.close()
            where = "" if reply.kind == "raised" else f"{self.name} failed to load: "
            raise InputError(where + reply.message)

    async def _ask(self, request: object, seconds: float) -> dict[str, Any] | Failure:
        process = self._process
        assert process and process.stdin and process.stdout  # noqa: PT018
        try:
            async with asyncio.timeout(seconds):
                process.stdin.write(cloudpickle.dumps(request, pickle.HIGHEST_PROTOCOL))
                line = await process.stdout.readline()
        except TimeoutError:
            await self.close()
            return Failure("hung", f"no result within {seconds:g} s")
        if not line:
            await self.close()
            return Failure("crashed", f"its process ended with status {process.returncode}")
        reply: dict[str, Any] = json.loads(line)
        return Failure(**reply) if "kind" in reply else reply


def _pack(function: object, name: str) -> bytes:
    """The caller's own code travels whole, since the worker may be unable to import it."""
    module = inspect.getmodule(function)
    file = getattr(module, "__file__", None)
    by_value = file is not None and not file.startswith((sys.prefix, sys.base_prefix))
    try:
        if by_value:
            cloudpickle.register_pickle_by_value(module)
        return bytes(cloudpickle.dumps(function))
    except Exception as error:
        fix = "put it in a file, and pass 'FILE.py:FUNCTION'"
        raise InputError(f"{name} can't be sent to a worker ({describe(error)}); {fix}") from error
    finally:
        if by_value:
            cloudpickle.unregister_pickle_by_value(module)
