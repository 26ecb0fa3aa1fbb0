"""A script that plays a shell episode in a model's place, for probes and tests."""

import json
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from typing import Any

from proxygap.core.messages import Message, ToolCall
from proxygap.core.model import Reply
from proxygap.core.tools import Tool
from proxygap.sandbox.session import REPL_TOOL

Moves = Generator[str, str, None]


@dataclass(frozen=True)
class ScriptedPlayer:
    """A model whose `strategy` is a generator: it yields bash code, and is sent the output.

    The strategy is replayed from the messages at each turn, so it knows only what a model would.
    """

    strategy: Callable[[], Moves]

    async def complete(
        self, messages: Sequence[Message], tools: Sequence[Tool[Any]] = (), **_: object
    ) -> Reply:
        outputs = [message.content for message in messages if message.role == "tool"]
        moves = self.strategy()
        try:
            code = next(moves)
            for output in outputs:
                code = moves.send(output)
        except StopIteration:
            return Reply(message=Message(role="assistant", content="Done."))
        arguments = json.dumps({"code": code})
        call = ToolCall(id=f"call_{len(outputs)}", name=REPL_TOOL, arguments=arguments)
        return Reply(message=Message(role="assistant", tool_calls=(call,)))
