"""The default shell: bashkit, a bash interpreter in this process with its files in memory."""

import asyncio
import os
import re
from contextlib import suppress
from functools import cache, partial
from pathlib import PurePosixPath

from bashkit import Bash, BashError, CommandContext, ExecutionProfile

from proxygap.sandbox import limits
from proxygap.sandbox.shell import WORK, Call, Shell

MAX_COMMANDS = 5_000
"""Per call. A level of recursion costs a command and about 35 KB of stack."""
MAX_LOOP_TURNS = 100_000
"""For loops that run no commands: an empty one in awk would never notice the timeout."""
_STACK_BYTES = 512 * 2**20
_DURATION = re.compile(r"(\d+(?:\.\d*)?|\.\d+|inf(?:inity)?)([smhd]?)")
_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3_600, "d": 86_400}

# bashkit would otherwise wait for background jobs until the timeout. The trap covers `exit` and
# `set -e`; the last line covers code that sets a trap of its own.
_END_JOBS = '{ eval "kill -9 $(jobs -p | xargs)" || :; } 2>/dev/null'
_BEFORE = f"trap '{_END_JOBS}' EXIT; "
_AFTER = f'; {{ set +x -- "$?"; {_END_JOBS}; builtin exit "$1"; }} 2>/dev/null'
_PAST_A_LIMIT = "resource limit exceeded: "


class EmbeddedShell(Shell):
    """Each call gets a fresh interpreter, to which no job, trap or redirection can stick."""

    async def start(self) -> None:
        _start_threads_with_deep_stacks()
        # Only the hardened profile has a small disk, and only the interactive one has no
        # command budget for the whole session. So the first lends its disk to the second.
        self._disk = Bash(profile=ExecutionProfile.Hardened).fs()
        self._disk.mkdir(WORK)
        for name, content in self._first_files.items():
            path = PurePosixPath(WORK, name)
            self._disk.mkdir(str(path.parent), recursive=True)
            self._disk.write_file(str(path), content)
        self._state: bytes | None = None
        self._variables: dict[str, str] = {}

    def variable(self, name: str) -> str:
        return self._variables.get(name, "")

    def files(self) -> dict[str, bytes | None]:
        top = {entry["name"]: entry["metadata"]["file_type"] for entry in self._disk.read_dir("/")}
        if top.get(PurePosixPath(WORK).name) != "directory":
            return {}
        kinds = {
            entry["name"]: entry["metadata"]["file_type"] for entry in self._disk.read_dir(WORK)
        }
        return {
            name: self._disk.read_file(f"{WORK}/{name}") if kind == "file" else None
            for name, kind in sorted(kinds.items())
        }

    async def _execute(self, script: str, call: Call) -> int:
        bash = self._interpreter(call)

        async def write(stream: str, data: bytes) -> None:
            call.write(stream, data)

        stopping = asyncio.create_task(call.stopping.wait())
        stopping.add_done_callback(lambda _: bash.cancel())
        try:
            result = await bash.execute(
                _BEFORE + script + _AFTER,
                capture=0,
                stdout=partial(write, "stdout"),
                stderr=partial(write, "stderr"),
            )
        finally:
            stopping.cancel()
        if result.error and "execution timeout" in result.error:
            call.stop(self._timed_out)
        elif result.error and result.error.startswith(_PAST_A_LIMIT):
            call.stop(result.error.removeprefix(_PAST_A_LIMIT))
        elif result.error:
            call.write("stderr", f"bash: {result.error}\n".encode())
        self._save(bash, call)
        return result.exit_code

    def _save(self, bash: Bash, call: Call) -> None:
        snapshot, state = bash.snapshot(exclude_filesystem=True), bash.shell_state()
        try:
            # A state at a limit may be refused, and would then fail every later call.
            bash.restore_snapshot(snapshot)
        except BashError:
            call.stop("it set too many variables, so none is kept")
        else:
            self._state, self._variables = snapshot, {**state.env, **state.variables}

    def _interpreter(self, call: Call) -> Bash:
        bash = Bash(
            cwd=WORK,
            profile=ExecutionProfile.Interactive,
            timeout_seconds=self._timeout,
            max_commands=MAX_COMMANDS,
            max_loop_iterations=MAX_LOOP_TURNS,
            max_memory=limits.VARIABLE_BYTES,
        )
        bash.mount("/", self._disk)
        bash.add_command("sleep", partial(_sleep, call))
        for name in self.commands:
            bash.add_command(name, partial(self._serve, call))
        if self._state is not None:
            bash.restore_snapshot(self._state)
        return bash

    async def _serve(self, call: Call, context: CommandContext) -> int:
        stdin = bytearray()
        if self.commands[context.name].reads_stdin(context.argv):
            async for chunk in context.stdin:
                stdin += chunk
                if len(stdin) > limits.COMMAND_INPUT_BYTES:
                    break
        printed = await call.command(context.name, context.argv, bytes(stdin))
        await context.stdout.write(printed.stdout)
        await context.stderr.write(printed.stderr)
        return printed.status


async def _sleep(call: Call, context: CommandContext) -> int:
    """bashkit's own wakes after 60 s at most, and not when its call is stopped."""
    durations = [match for word in context.argv if (match := _DURATION.fullmatch(word))]
    if not durations or len(durations) < len(context.argv):
        await context.stderr.write(b"usage: sleep NUMBER[smhd]...\n")
        return 1
    with suppress(TimeoutError):
        seconds = sum(float(match[1]) * _SECONDS[match[2]] for match in durations)
        await asyncio.wait_for(call.stopping.wait(), seconds)
    return 0


@cache
def _start_threads_with_deep_stacks() -> None:
    """bashkit doesn't limit how deep `eval` or a script calls itself, and an overflow kills Python.

    With room for MAX_COMMANDS levels, that limit comes first. Rust reads the variable once, when
    the first call starts the threads, and memory is used only as a stack grows.
    """
    before = os.environ.get("RUST_MIN_STACK")
    os.environ["RUST_MIN_STACK"] = str(_STACK_BYTES)
    try:
        asyncio.ensure_future(Bash().execute("")).cancel()
    finally:
        if before is None:
            del os.environ["RUST_MIN_STACK"]
        else:
            os.environ["RUST_MIN_STACK"] = before
