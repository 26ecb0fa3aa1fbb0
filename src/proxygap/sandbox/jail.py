"""Start one bubblewrap sandbox, and make sure that it ends."""

import asyncio
import os
import shutil
import signal
import socket
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from importlib.resources import files

from proxygap.core.errors import InputError
from proxygap.sandbox import limits
from proxygap.sandbox.shell import WORK

MAX_PROCESSES = 64
PROCESS_MEMORY_BYTES = 512 * 2**20
_LINE_BYTES = 4 * limits.COMMAND_INPUT_BYTES
_NOBODY = 65534
_SCRIPTS = files("proxygap.sandbox") / "scripts"

_ISOLATION = f"""
    --unshare-all --unshare-user --disable-userns --die-with-parent --as-pid-1 --hostname sandbox
    --clearenv --setenv PATH /run/bin:/usr/bin:/bin --setenv HOME {WORK} --setenv LANG C.UTF-8
    --ro-bind /usr /usr --ro-bind-try /etc/alternatives /etc/alternatives
    --ro-bind-try /bin /bin --ro-bind-try /lib /lib --ro-bind-try /lib64 /lib64
    --tmpfs /usr/local --remount-ro /usr/local --proc /proc --dev /dev --remount-ro /dev
    --size {limits.DISK_BYTES} --tmpfs {WORK} --chdir {WORK}
    --size {limits.DISK_BYTES // 5} --tmpfs /tmp --size {4 * limits.VARIABLE_BYTES} --tmpfs /state
    --dir /state/next
""".split()

Channel = tuple[asyncio.StreamReader, asyncio.StreamWriter]


@dataclass(frozen=True)
class Jail:
    """A running `scripts/supervise.sh`, which says what the channels carry."""

    process: asyncio.subprocess.Process
    output: Mapping[str, asyncio.StreamReader]
    commands: Channel
    control: Channel


@asynccontextmanager
async def jail(state: bytes, script: str, commands: Iterable[str]) -> AsyncIterator[Jail]:
    program = shutil.which("bwrap")
    if program is None:
        raise InputError(
            "the bubblewrap shell needs Linux and the program bwrap; "
            "run apt-get install bubblewrap, or use the embedded shell"
        )
    inputs = {
        "state.tar": state,
        "code": script.encode(errors="replace"),
        "call.sh": (_SCRIPTS / "call.sh").read_bytes(),
        "command": (_SCRIPTS / "command.sh").read_bytes(),
        "max_input": b"%d" % (limits.COMMAND_INPUT_BYTES + 1),
    }
    async with AsyncExitStack() as ours:
        with ExitStack() as theirs:
            command_channel, command_fd = await _socket(ours, theirs)
            control, control_fd = await _socket(ours, theirs)
            stdout, stdout_fd = await _pipe(ours, theirs)
            stderr, stderr_fd = await _pipe(ours, theirs)
            input_fds = {name: _memory_file(data, theirs) for name, data in inputs.items()}
            # Process limits don't bind root.
            nobody = _NOBODY if os.geteuid() == 0 else None
            process = await asyncio.create_subprocess_exec(
                program,
                *_arguments(input_fds, commands, control_fd),
                stdin=command_fd,
                stdout=stdout_fd,
                stderr=stderr_fd,
                pass_fds=[control_fd, *input_fds.values()],
                env={},
                cwd="/",
                user=nobody,
                group=nobody,
                extra_groups=[] if nobody else None,
                start_new_session=True,
            )
            ours.push_async_callback(_end, process, control[1])
        yield Jail(process, {"stdout": stdout, "stderr": stderr}, command_channel, control)


def _arguments(input_fds: Mapping[str, int], commands: Iterable[str], control_fd: int) -> list[str]:
    arguments = list(_ISOLATION)
    for name, fd in input_fds.items():
        arguments += ["--perms", "0555", "--file", str(fd), f"/run/{name}"]
    for name in commands:
        arguments += ["--symlink", "/run/command", f"/run/bin/{name}"]
    supervisor = ["/bin/bash", "--norc", "-c", (_SCRIPTS / "supervise.sh").read_text(), "bash"]
    numbers = [control_fd, -(-limits.FILE_BYTES // 1024), MAX_PROCESSES, PROCESS_MEMORY_BYTES >> 10]
    return [*arguments, "--remount-ro", "/", *supervisor, *map(str, numbers)]


async def _end(process: asyncio.subprocess.Process, control: asyncio.StreamWriter) -> None:
    """Let the supervisor end by itself if it can: killed, it is left for init to reap."""
    control.close()
    try:
        with suppress(TimeoutError):
            await asyncio.wait_for(process.wait(), 2)
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            await process.wait()


async def _socket(ours: AsyncExitStack, theirs: ExitStack) -> tuple[Channel, int]:
    near, far = socket.socketpair()
    ours.enter_context(near)
    theirs.enter_context(far)
    reader, writer = await asyncio.open_connection(sock=near, limit=_LINE_BYTES)
    ours.callback(writer.transport.abort)
    return (reader, writer), far.fileno()


async def _pipe(ours: AsyncExitStack, theirs: ExitStack) -> tuple[asyncio.StreamReader, int]:
    near, far = os.pipe()
    theirs.callback(os.close, far)
    os.fchmod(far, 0o622)  # so that another user can open it again, as /dev/stderr
    reader = asyncio.StreamReader()
    transport, _ = await asyncio.get_running_loop().connect_read_pipe(
        lambda: asyncio.StreamReaderProtocol(reader), ours.enter_context(os.fdopen(near, "rb", 0))
    )
    ours.callback(transport.close)
    return reader, far


def _memory_file(data: bytes, theirs: ExitStack) -> int:
    file = theirs.enter_context(os.fdopen(os.memfd_create("input"), "r+b"))
    file.write(data)
    file.seek(0)
    return file.fileno()
