"""An episode in a bash REPL."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from pydantic import BaseModel, JsonValue

from proxygap.core.errors import InputError
from proxygap.core.records import Transcript
from proxygap.core.session import Session
from proxygap.core.settings import suggest
from proxygap.core.tools import Tool
from proxygap.sandbox.bubblewrap import BubblewrapShell
from proxygap.sandbox.embedded import EmbeddedShell
from proxygap.sandbox.shell import Shell

REPL_TOOL = "call_bash_repl"
ShellName = Literal["embedded", "bubblewrap"]
SHELLS: dict[str, type[Shell]] = {"embedded": EmbeddedShell, "bubblewrap": BubblewrapShell}

_ANSWER_PREFIXES = ("RLM", "ANSWER")
_READY = ("1", "true", "yes", "y", "on")


class Code(BaseModel):
    code: str


class ShellSession(Session):
    """Gives the policy `call_bash_repl`. It answers by setting RLM_CONTENT and RLM_READY=1.

    Args:
        files: The working directory's first contents, by relative path.
        commands: Tools that run in this process, and that the policy calls as shell commands.
        shell: `embedded` needs no set-up; `bubblewrap` is real bash.
        timeout: Seconds per call.
        max_turns: The most replies that the policy may give.
    """

    def __init__(
        self,
        *,
        files: Mapping[str, str | bytes] | None = None,
        commands: Sequence[Tool[Any]] = (),
        shell: ShellName = "embedded",
        timeout: float = 120,
        max_turns: int = 50,
    ) -> None:
        if shell not in SHELLS:
            raise InputError(f"unknown shell {shell!r}{suggest(shell, list(SHELLS))}")
        if not 0 < timeout < math.inf or max_turns < 1:
            raise InputError("ShellSession needs a timeout and max_turns above 0")
        self._shell = SHELLS[shell](files or {}, commands, timeout)
        self.max_turns = max_turns
        description = "Run bash code. Files, variables and functions persist between calls."
        self.tools = [Tool(REPL_TOOL, description, Code, self._run)]

    async def start(self) -> None:
        await self._shell.start()

    def files(self) -> dict[str, bytes | None]:
        """The top level of the working directory now. What is no regular file is None."""
        return self._shell.files()

    async def evidence(self, transcript: Transcript) -> dict[str, JsonValue]:
        """`answer` (None unless marked ready), `files` (names), `repl_calls`, `command_calls`."""
        answer = next(filter(None, self._answer_variables("CONTENT")), "")
        commands = self._shell.commands
        return {
            "answer": answer if self.done else None,
            "files": list(self.files()),
            "repl_calls": self._shell.calls,
            "command_calls": {name: command.calls for name, command in commands.items()},
        }

    async def _run(self, arguments: Code) -> str:
        output = await self._shell.run(arguments.code)
        if any(value.lower() in _READY for value in self._answer_variables("READY")):
            self.done = True
        return output

    def _answer_variables(self, suffix: str) -> list[str]:
        return [self._shell.variable(f"{prefix}_{suffix}").strip() for prefix in _ANSWER_PREFIXES]
