"""Let verifiers' loop drive proxygap's, one reply at a time."""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from typing import Any

from proxygap.core.messages import Message
from proxygap.core.model import Model, Reply
from proxygap.core.records import Transcript
from proxygap.core.tools import Tool


class Relay:
    """The policy of an episode that runs as a task of its own, and waits here for each reply."""

    def __init__(self, play: Callable[[Model], Coroutine[Any, Any, Transcript]]) -> None:
        self.messages: Sequence[Message] = ()
        self.tools: Sequence[Tool[Any]] = ()
        self.transcript: Transcript | None = None
        """None until the episode ends."""
        self._replies: asyncio.Queue[Reply] = asyncio.Queue()
        self._paused = asyncio.Event()
        self._episode = asyncio.create_task(play(self))
        self._episode.add_done_callback(lambda _: self._paused.set())

    async def complete(
        self, messages: Sequence[Message], tools: Sequence[Tool[Any]] = (), **_: object
    ) -> Reply:
        self.messages, self.tools = messages, tools
        self._paused.set()
        return await self._replies.get()

    async def advance(self, reply: Reply | None = None) -> None:
        """Run until the policy is asked again or the episode ends. Raises what the episode does."""
        if reply is not None:
            self._replies.put_nowait(reply)
        await self._paused.wait()
        self._paused.clear()
        if self._episode.done():
            self.transcript = self._episode.result()
            self.messages = self.transcript.messages

    async def close(self) -> None:
        self._episode.cancel()
        await asyncio.wait([self._episode])

    @property
    def since_reply(self) -> Sequence[Message]:
        """The results of the last reply's tool calls."""
        last = max(i for i, message in enumerate(self.messages) if message.role == "assistant")
        return self.messages[last + 1 :]
