"""A model behind an OpenAI-compatible endpoint."""

import asyncio
import json
import logging
import re
from collections.abc import Sequence
from typing import Any

import openai

from proxygap.core.errors import InputError, ProxygapError, RolloutError
from proxygap.core.messages import Message
from proxygap.core.model import Reply
from proxygap.core.tools import Tool
from proxygap.models.address import SHORTEST_SECRET_IN_ANSWERS, Address
from proxygap.models.client import UnreachableError, root_cause
from proxygap.models.options import ModelOptions
from proxygap.models.replies import UnusableReplyError, error_text, parse_reply

_LONGEST_QUOTE = 300
_SEED_RANGE = 2**31  # what every server's integer type holds
_BAD_REQUEST = (400, 422)
_TOO_LONG = re.compile(r"context[ _](length|window|size)|too long|max_model_len", re.IGNORECASE)
_UNKNOWN_MODEL = re.compile(
    r"model.{0,200}?(not[ _]found|not exist|n't exist|not available|not served)"
    r"|(unknown|invalid|unsupported|no such|not a valid( \w+)?) model|pinned to",
    re.IGNORECASE,
)
_FIXES = {
    "max_tokens": "change or leave out -t",
    "max_completion_tokens": "change or leave out -t",
    "temperature": "change or leave out -T",
    "tools": "this environment needs a server with tool calls turned on",
}

_log = logging.getLogger(__name__)


class EndpointModel:
    """Tells a failure of one call (RolloutError) from one that every call would meet."""

    def __init__(
        self, name: str, client: openai.AsyncOpenAI, address: Address, options: ModelOptions
    ) -> None:
        self.versions = {"openai": openai.__version__}
        self._name, self._client, self._address, self._options = name, client, address, options
        self._has_worked = False
        # Servers that don't know max_completion_tokens ignore it silently, while those that
        # don't take max_tokens say so. Hence this order.
        self._renamed: dict[str, str | None] = {}

    async def complete(
        self,
        messages: Sequence[Message],
        tools: Sequence[Tool[Any]] = (),
        *,
        seed: int | None = None,
        max_tokens: int | None = None,
        temperature: float | None = None,
    ) -> Reply:
        request = {
            "model": self._name,
            "messages": [message.to_chat() for message in messages],
            "tools": [tool.to_chat() for tool in tools] or None,
            "max_tokens": max_tokens or self._options.max_tokens,
            "temperature": self._options.temperature if temperature is None else temperature,
            "seed": None if seed is None else seed % _SEED_RANGE,
        }
        origin = self._address.origin
        try:
            async with asyncio.timeout(self._options.timeout):
                content = await self._post({k: v for k, v in request.items() if v is not None})
            reply = parse_reply(content, self._clean)
        except TimeoutError:
            limit = f"{self._options.timeout:g} s"
            raise RolloutError(f"{origin} gave no reply in {limit}; raise --timeout") from None
        except UnreachableError as error:
            cause = self._quote(root_cause(error))
            raise InputError(
                f"can't reach {origin}: {cause}; start the server, or fix -b"
            ) from None
        except openai.APIStatusError as error:
            raise self._explain(error) from None
        except UnusableReplyError as error:
            raise RolloutError(f"{origin} sent {self._quote(str(error))}") from None
        except Exception as error:  # any layer's message may quote the URL
            cause = self._quote(root_cause(error))
            raise RolloutError(f"the connection to {origin} failed: {cause}") from None
        self._has_worked = True
        return reply

    async def _post(self, request: dict[str, Any]) -> bytes:
        """Send, and send again in the server's own dialect if it rejects a field that has one."""
        renamed = dict(self._renamed)
        while True:
            body = {sent: v for field, v in request.items() if (sent := renamed.get(field, field))}
            try:
                # The typed `create` would double the CPU time, to check what is already checked.
                content = await self._client.post(
                    "/chat/completions", content=json.dumps(body).encode(), cast_to=bytes
                )
            except openai.APIStatusError as error:
                dialect = self._dialect()
                untried = [field for field in dialect if field in body]
                if (field := _rejected_field(error, untried)) is None:
                    raise
                renamed[field] = dialect[field]
                continue
            if "temperature" in renamed and "temperature" not in self._renamed:
                _log.warning("%s takes no temperature, so it samples at its own.", self._name)
            self._renamed |= renamed
            return content

    def _dialect(self) -> dict[str, str | None]:
        """What may stand in for a rejected field. A temperature that the user chose must stay."""
        dialect = {"max_tokens": "max_completion_tokens", "seed": None}
        return dialect | ({"temperature": None} if self._options.temperature is None else {})

    def _explain(self, error: openai.APIStatusError) -> ProxygapError:
        status, text = error.status_code, error_text(error.body)
        said = f"{self._address.origin} answered {status}" + (
            f" ({self._quote(text)})" if text else ""
        )
        if status == 401 or (status == 403 and not self._has_worked):
            variable = self._address.key_var
            if self._address.key:
                return InputError(f"{said}: it refuses the API key in {variable}; fix it, or -k")
            return InputError(f"{said}: it needs an API key; set {variable}, or name another by -k")
        if status == 402 or error.code == "insufficient_quota":
            return ProxygapError(f"{said}: the account is out of credit; add some")
        if self._has_worked:
            return RolloutError(said)
        if status != 429 and (error.code == "model_not_found" or _UNKNOWN_MODEL.search(text)):
            return InputError(f"{said}: it has no model {self._name!r}; check the name")
        if status in (404, 405):
            ending = "" if self._address.path.endswith("/v1") else ", which usually ends in /v1"
            return InputError(f"{said}: check the model's name {self._name!r}, and -b{ending}")
        if field := _rejected_field(error, list(_FIXES)):
            return InputError(f"{said}: it rejects {field}; {_FIXES[field]}")
        return RolloutError(said)

    def _quote(self, text: str) -> str:
        line = " ".join(self._address.redact(text).split())
        return line if len(line) <= _LONGEST_QUOTE else f"{line[:_LONGEST_QUOTE]}…"

    def _clean(self, text: str) -> str:
        return self._address.redact(text, SHORTEST_SECRET_IN_ANSWERS)


def _rejected_field(error: openai.APIStatusError, fields: Sequence[str]) -> str | None:
    """Which of `fields` the error blames. A prompt that is too long is no field's fault."""
    text = error_text(error.body)
    if error.status_code not in _BAD_REQUEST or _TOO_LONG.search(text):
        return None
    if error.param in fields:
        return error.param
    words = {*re.findall(r"\w+", text)}
    if words & {"tool", "tool_choice"}:
        words.add("tools")
    return next((field for field in fields if field in words), None)
