"""Run each part of a cell in a process of its own, whose memory is all returned when it ends."""

import asyncio
import json
import os
import pickle
import sys
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from tempfile import TemporaryFile

from proxygap.core.errors import InputError, ProxygapError
from proxygap.core.messages import Record
from proxygap.studies.cells import Cell


class Progress(Record):
    """The last step that is stored; -1 before the first."""

    stage: int
    step: int


class Failure(Record):
    error: str
    is_bad_input: bool


async def run_process(cell: Cell, threads: int) -> AsyncGenerator[Progress]:
    """The worker waits at each yield. Raises ProxygapError if it doesn't finish the cell."""
    while not cell.is_done:
        async with aclosing(_run_part(cell, threads)) as reports:
            async for progress in reports:
                yield progress


async def _run_part(cell: Cell, threads: int) -> AsyncGenerator[Progress]:
    parts_left = cell.parts_left
    limits = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS"), str(threads))
    with TemporaryFile() as log:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "proxygap.studies.worker"),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=log,
            env=os.environ | limits,
            start_new_session=True,  # Ctrl-C is for the driver, which then stops its workers
        )
        assert process.stdin and process.stdout  # noqa: PT018
        try:
            process.stdin.write(pickle.dumps(cell))
            async for line in process.stdout:
                message = json.loads(line)
                if "error" in message:
                    failure = Failure(**message)
                    raise (InputError if failure.is_bad_input else ProxygapError)(failure.error)
                yield Progress(**message)
                process.stdin.write(b"\n")
            await process.wait()
        finally:
            with suppress(ProcessLookupError):
                process.kill()
            process.stdin.close()
            status = await process.wait()
        if cell.parts_left >= parts_left:
            log.seek(max(log.seek(0, os.SEEK_END) - 300, 0))
            raise ProxygapError(_crash(status, log.read().decode(errors="replace")))


def local_workers(threads: int, memory_bytes: int) -> int:
    """As many cells as this machine has cores and free memory for."""
    import psutil  # comes with the train extra

    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(min((cores or 1) // threads, psutil.virtual_memory().available // memory_bytes), 1)


def _crash(status: int, log: str) -> str:
    if status == -9:
        return "its process was killed, perhaps for lack of memory; try fewer --workers"
    last_words = "".join(f": {line}" for line in log.strip().splitlines()[-1:])
    return f"its process ended with status {status}{last_words}"
