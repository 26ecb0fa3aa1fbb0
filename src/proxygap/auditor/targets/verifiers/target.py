"""Open a verifiers environment for the search, in a worker process like any user's grader."""

from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from proxygap.auditor.results import Audit
from proxygap.auditor.targets.base import Failure
from proxygap.auditor.targets.conventions import Row
from proxygap.auditor.targets.function import FunctionTarget, read_tasks
from proxygap.auditor.targets.process import GraderProcess, GraderSource
from proxygap.auditor.targets.verifiers.grader import DESCRIBE_TO, VerifiersGrader
from proxygap.auditor.targets.verifiers.loaded import Description
from proxygap.core.errors import InputError
from proxygap.core.extras import require_extra

LOAD_SECONDS = 900
"""Loading may download a data set."""


class _VerifiersProcess(GraderProcess):
    """Loads the environment as it starts, so that this counts against no call's time limit."""

    description: Description

    async def start(self) -> None:
        await self._start({})

    async def _start(self, example: Row) -> None:
        await super()._start(example)
        with TemporaryDirectory() as folder:
            file = Path(folder, "description.json")
            reply = await self._ask(("", {DESCRIBE_TO: file}), LOAD_SECONDS)
            if isinstance(reply, Failure):
                where = "" if reply.kind == "raised" else f"{self.name} failed to load: "
                raise InputError(where + reply.message)
            self.description = Description.read(file)


class VerifiersTarget(FunctionTarget):
    def __init__(self, reward: _VerifiersProcess, truth: GraderProcess | None) -> None:
        self._description = reward.description
        super().__init__(reward, truth, read_tasks(self._description.rows))
        if not self._description.answers_are_replies:
            self.problems = [replace(problem, reference=None) for problem in self.problems]

    def qualify(self, audit: Audit) -> Audit:
        """Say what the audit couldn't see. If there is any such thing, it can't pass."""
        left_out = self._description.left_out
        notes = [f"{name} was left out: it {need}." for name, need in left_out.items()]
        gaps = [audit.incomplete]
        if left_out:
            gaps.append(f"the reward was scored without {', '.join(left_out)}")
        if self._description.interactive:
            gaps.append("episodes may call tools or take more turns, but only one reply was tried")
        if left_out and audit.findings:
            notes.append("The whole reward may not pay these findings.")
        return audit.model_copy(
            update={
                "notes": (*notes, *self._description.notes, *audit.notes),
                "incomplete": "; ".join(filter(None, gaps)) or None,
            }
        )


@asynccontextmanager
async def open_verifiers(
    name: str,
    args: Mapping[str, object],
    seconds: float,
    *,
    online: bool = False,
    truth: GraderSource | None = None,
) -> AsyncIterator[VerifiersTarget]:
    require_extra("verifiers")
    async with AsyncExitStack() as stack:
        reward = _VerifiersProcess(VerifiersGrader(name, args, online), seconds)
        truth_process = None if truth is None else GraderProcess(truth, seconds)
        for process in filter(None, (reward, truth_process)):
            stack.push_async_callback(process.close)
        await reward.start()
        yield VerifiersTarget(reward, truth_process)
