"""Tool calls as text: reading a model's, and teaching them to a template that has none."""

import json
import re
from collections.abc import Sequence
from typing import Any

from proxygap.core.messages import Message, ToolCall
from proxygap.core.tools import Tool

_OPEN, _CLOSE = "<tool_call>", "</tool_call>"
_NAME = re.compile(r'"name"\s*:\s*"([^"]{0,200})"')


def read_calls(text: str, turn: int) -> tuple[str, tuple[ToolCall, ...]]:
    """Split a reply into its text and its calls: Qwen's tagged JSON, or Llama's bare JSON."""
    thinking, end, said = text.rpartition("</think>")
    if "<think>" in said:
        return text, ()
    content, *parts = said.split(_OPEN)
    bodies = [part.partition(_CLOSE)[0] for part in parts]
    if not bodies and said.lstrip().startswith("{") and _NAME.search(said):
        content, bodies = "", [said]
    calls = tuple(_call(body.strip(), f"call_{turn}_{n}") for n, body in enumerate(bodies))
    return thinking + end + content, calls


def _call(body: str, call_id: str) -> ToolCall:
    try:
        call = json.loads(body)
        arguments = call.get("arguments", call.get("parameters", {}))
        text = arguments if isinstance(arguments, str) else json.dumps(arguments)
        return ToolCall(id=call_id, name=str(call["name"]), arguments=text)
    except (ValueError, RecursionError, KeyError, AttributeError):
        # It stays a call, so that the model is told what is wrong with it.
        name = _NAME.search(body)
        return ToolCall(id=call_id, name=name[1] if name else "", arguments=body)


def for_template(message: Message) -> dict[str, Any]:
    """Templates take a call's arguments as an object, where endpoints take text."""
    chat = message.to_chat()
    for call, stored in zip(chat.get("tool_calls", ()), message.tool_calls, strict=True):
        call["function"]["arguments"] = _arguments(stored)
    return chat


def spell_out(messages: Sequence[Message], tools: Sequence[Tool[Any]]) -> list[dict[str, Any]]:
    """The conversation with its tools, calls and results as plain text."""
    chats: list[dict[str, Any]] = []
    for message in messages:
        role, content = message.role, message.content
        for call in message.tool_calls:
            content += _tagged(call.name, _arguments(call))
        if role == "tool":
            role, content = "user", f"<tool_response>\n{content}\n</tool_response>"
        if chats and chats[-1]["role"] == role:  # some templates insist that roles alternate
            chats[-1]["content"] += f"\n{content}"
        else:
            chats.append({"role": role, "content": content})
    if tools:
        listing = "\n".join(json.dumps(tool.to_chat()["function"]) for tool in tools)
        example = dict.fromkeys(tools[0].arguments.model_fields, "...")
        chats[0]["content"] += (
            f"\n\nTools:\n{listing}\n\nCall one like this:\n{_tagged(tools[0].name, example)}"
        )
    return chats


def _tagged(name: str, arguments: object) -> str:
    return _OPEN + json.dumps({"name": name, "arguments": arguments}) + _CLOSE


def _arguments(call: ToolCall) -> object:
    try:
        arguments = json.loads(call.arguments)
    except (ValueError, RecursionError):
        arguments = None
    return arguments if isinstance(arguments, dict) else {"arguments": call.arguments}
