"""Read a chat completion, in the dialects that OpenAI-compatible servers speak."""

import json
from collections.abc import Callable
from typing import Any

from pydantic import BaseModel, ValidationError

from proxygap.core.errors import RolloutError
from proxygap.core.messages import Message, ToolCall
from proxygap.core.model import Reply
from proxygap.core.records import Usage

# The server cut the reply off, so it says nothing about the model.
_CUT_OFF = ("abort", "content_filter", "error")


class UnusableReplyError(RolloutError):
    """Its message says what the endpoint sent instead of a completion."""


class _Function(BaseModel):
    name: str | None = None
    arguments: Any = None


class _ToolCall(BaseModel):
    id: str | None = None
    function: _Function


class _Part(BaseModel):
    type: str = "text"
    text: str = ""


class _Message(BaseModel):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    reasoning_content: Any = None
    reasoning: Any = None
    tool_calls: list[_ToolCall] | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


def parse_reply(content: bytes, clean: Callable[[str], str]) -> Reply:
    """`clean` is applied to all text that is kept. Raises UnusableReplyError."""
    try:
        body = json.loads(content)
    except (ValueError, RecursionError):
        raise UnusableReplyError("a reply that is not JSON") from None
    choices = body.get("choices") if isinstance(body, dict) else None
    if not (choices and isinstance(choices, list)):
        cause = f" ({error_text(body)})" if isinstance(body, dict) and body.get("error") else ""
        raise UnusableReplyError(f"a reply with no choices{cause}")
    try:
        choice = _Choice.model_validate(choices[0])
    except ValidationError as error:
        field = ".".join(map(str, ["choices", 0, *error.errors()[0]["loc"][:2]]))
        raise UnusableReplyError(f"a reply with no valid {field}") from None
    if choice.finish_reason in _CUT_OFF:
        raise UnusableReplyError(f"a reply that it cut off ({choice.finish_reason})")
    return Reply(
        message=_message(choice.message, clean),
        truncated=choice.finish_reason == "length",
        usage=_usage(body.get("usage")),
    )


def error_text(body: object) -> str:
    """The words in an error's body, wherever this server puts them."""
    if isinstance(body, dict):
        for field in ("error", "message", "detail"):
            if body.get(field):
                return error_text(body[field])
    return body if isinstance(body, str) else json.dumps(body) if body else ""


def _message(sent: _Message, clean: Callable[[str], str]) -> Message:
    text = sent.content or sent.refusal or ""
    if not isinstance(text, str):
        text = "".join(part.text for part in text if part.type == "text")
    reasoning = sent.reasoning_content or sent.reasoning
    calls = (
        ToolCall(
            id=clean(call.id or f"call_{number}"),
            name=clean(call.function.name or ""),
            arguments=clean(_json_text(call.function.arguments)),
        )
        for number, call in enumerate(sent.tool_calls or ())
    )
    return Message(
        role="assistant",
        content=clean(text),
        reasoning=clean(_json_text(reasoning)) if reasoning else None,
        tool_calls=tuple(calls),
    )


def _json_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value or {})


def _usage(sent: object) -> Usage:
    """Odd counts are no reason to lose an answer."""

    def count(name: str) -> int | None:
        value = sent.get(name) if isinstance(sent, dict) else None
        return value if isinstance(value, int) and value >= 0 else None

    return Usage(prompt_tokens=count("prompt_tokens"), completion_tokens=count("completion_tokens"))
