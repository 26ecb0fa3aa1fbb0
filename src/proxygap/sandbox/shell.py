"""What the two shells share: the interface, and the output and ending of one call."""

import asyncio
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any
from zlib import crc32

from proxygap.core.errors import InputError
from proxygap.core.seeds import derive_seed
from proxygap.core.tools import Tool
from proxygap.sandbox import limits
from proxygap.sandbox.commands import Command, Printed

WORK = "/work"
STOPPED = 124
"""The exit status of a call that was stopped, as from timeout(1)."""


class Call:
    """One piece of code while it runs: its output so far, its host commands, why it must stop."""

    def __init__(self, commands: Mapping[str, Command]) -> None:
        self.stopping = asyncio.Event()
        self._reason = ""
        self._commands = commands
        self._running: set[asyncio.Task[Printed]] = set()
        self._failure: Exception | None = None
        self._streams = {"stdout": bytearray(), "stderr": bytearray()}

    def write(self, stream: str, data: bytes) -> None:
        if self.stopping.is_set():
            return
        self._streams[stream] += data
        if sum(map(len, self._streams.values())) > limits.OUTPUT_BYTES:
            self.stop(f"it printed over {limits.OUTPUT_BYTES:,} bytes")

    def stop(self, reason: str) -> None:
        self._reason = self._reason or reason
        self._end()

    async def command(self, name: str, argv: Sequence[str], stdin: bytes) -> Printed:
        """Run a host command. If it fails, the call stops and `finish` raises the failure."""
        if not self.stopping.is_set():
            task = asyncio.create_task(self._commands[name].run(argv, stdin))
            self._running.add(task)
            task.add_done_callback(self._running.discard)
            try:
                return await task
            except Exception as error:
                self._failure = self._failure or error
                self.stop("a host command failed")
        return Printed(status=STOPPED)

    async def finish(self) -> None:
        """Cancel the host commands that outlive the call, so that none has a late effect."""
        self._end()
        await asyncio.gather(*self._running, return_exceptions=True)
        if self._failure:
            raise self._failure

    def render(self, status: int) -> str:
        """What the model sees."""
        texts = (data.decode(errors="replace") for data in self._streams.values())
        output = "\n".join(text.removesuffix("\n") for text in texts if text)
        lines = [output[: limits.SHOWN_CHARACTERS]] if output else []
        if len(output) > limits.SHOWN_CHARACTERS:
            lines.append(f"[output cut at {limits.SHOWN_CHARACTERS:,} characters]")
        if self._reason:
            lines.append(f"[stopped: {self._reason}]")
        if status := STOPPED if self._reason else status:
            lines.append(f"[exit status {status}]")
        return "\n".join(lines) or "[no output]"

    def _end(self) -> None:
        self.stopping.set()
        for task in self._running:
            task.cancel()


class Shell(ABC):
    """Files, variables, functions and the directory last from call to call. Processes don't.

    Between calls a shell is only data in this process, so there is nothing to close.
    """

    def __init__(
        self, files: Mapping[str, str | bytes], commands: Sequence[Tool[Any]], timeout: float
    ) -> None:
        self.commands = {tool.name: Command(tool) for tool in commands}
        self.calls = 0
        self._timeout = timeout
        self._timed_out = f"it ran for over {timeout:g} s"
        self._first_files = {
            name: content.encode() if isinstance(content, str) else content
            for name, content in sorted(files.items())
        }
        _check_files(self._first_files)
        self._seed = derive_seed(*((name, crc32(data)) for name, data in self._first_files.items()))
        if len(self.commands) < len(commands) or not all(map(_is_name, self.commands)):
            names = ", ".join(repr(tool.name) for tool in commands)
            raise InputError(f"commands need distinct names of letters, digits, _ and -: {names}")

    async def run(self, code: str) -> str:
        """Run model-written code, and return what the model is to see."""
        self.calls += 1
        if len(code) > limits.CODE_CHARACTERS:
            return f"Error: the code is over {limits.CODE_CHARACTERS:,} characters; none of it ran."
        seed = derive_seed(self._seed, self.calls) % 2**15
        # As one group, code with an unclosed quote or heredoc is an error before any of it runs.
        script = f"{{ declare RANDOM={seed} 2>/dev/null; {code}\n\n}}"
        call = Call(self.commands)
        try:
            status = await self._execute(script, call)
        finally:
            await call.finish()
        return call.render(status)

    @abstractmethod
    async def start(self) -> None:
        """Put the first files in place."""

    @abstractmethod
    def variable(self, name: str) -> str:
        """The value, exported or not; empty if unset."""

    @abstractmethod
    def files(self) -> dict[str, bytes | None]:
        """The top level of /work, by name. What is no regular file is None, and is never opened."""

    @abstractmethod
    async def _execute(self, script: str, call: Call) -> int:
        """Run until the script ends, times out or `call` stops it; return the exit status."""


def _is_name(name: str) -> bool:
    return re.fullmatch(r"\w[\w-]*", name, re.ASCII) is not None


def _check_files(files: Mapping[str, bytes]) -> None:
    for name, content in files.items():
        path = PurePosixPath(name)
        if path.is_absolute() or ".." in path.parts or not path.parts or "\0" in name:
            raise InputError(f"the file name {name!r} must be a path inside the working directory")
        if any(str(folder) in files for folder in path.parents):
            raise InputError(f"a folder of the file {name!r} is itself given as a file; rename one")
        if len(content) > limits.FILE_BYTES:
            raise InputError(f"the file {name!r} is over {limits.FILE_BYTES:,} bytes; split it")
    if len(files) > limits.FIRST_FILES or sum(map(len, files.values())) > limits.FIRST_BYTES:
        raise InputError(
            f"a shell starts with at most {limits.FIRST_FILES:,} files "
            f"and {limits.FIRST_BYTES:,} bytes; give it less"
        )
