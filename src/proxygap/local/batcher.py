"""Gather the calls of concurrent episodes into batches."""

import asyncio

from proxygap.local.sampling import Request, Sample, Sampler

_QUIET_ROUNDS = 8


class Batcher:
    """Samples once the event loop has gone a few rounds with no new request."""

    def __init__(self, sampler: Sampler) -> None:
        self._sampler = sampler
        self._waiting: list[tuple[Request, asyncio.Future[Sample]]] = []
        self._worker: asyncio.Task[None] | None = None
        self._quorum = 0

    def wait_for(self, requests: int) -> None:
        """Hold each batch until it has this many requests, so that timing can't decide its rows."""
        self._quorum = requests
        self._wake()

    async def sample(self, request: Request) -> Sample:
        future: asyncio.Future[Sample] = asyncio.get_running_loop().create_future()
        self._waiting.append((request, future))
        self._wake()
        return await future

    def _ready(self) -> bool:
        return len(self._waiting) >= max(self._quorum, 1)

    def _wake(self) -> None:
        if self._ready() and (self._worker is None or self._worker.done()):
            self._worker = asyncio.create_task(self._work())

    async def _work(self) -> None:
        while self._ready():
            await self._settle()
            batch = [pair for pair in self._waiting if not pair[1].cancelled()]
            self._waiting = []
            await self._answer(batch)

    async def _settle(self) -> None:
        seen = 0
        while seen < len(self._waiting):
            seen = len(self._waiting)
            for _ in range(_QUIET_ROUNDS):
                await asyncio.sleep(0)

    async def _answer(self, batch: list[tuple[Request, asyncio.Future[Sample]]]) -> None:
        try:
            samples = await self._sampler.sample([request for request, _ in batch])
        except Exception as error:
            for _, future in batch:
                if not future.done():
                    future.set_exception(error)
            return
        for (_, future), sample in zip(batch, samples, strict=True):
            if not future.done():
                future.set_result(sample)
