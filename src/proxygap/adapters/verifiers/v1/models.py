"""The policy and the side models of a v1 rollout."""

import asyncio
import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import httpx
import verifiers.v1 as vf
from openai import APIStatusError, AsyncOpenAI
from verifiers.v1.clients.base import build_async_openai
from verifiers.v1.dialects.chat import message_to_wire, parse_message

from proxygap.adapters.verifiers.hosting import CUT_OFF, Run
from proxygap.core.messages import Message
from proxygap.core.model import Model, Reply
from proxygap.core.tools import Tool
from proxygap.models.options import DEFAULT_RETRIES
from proxygap.models.replies import parse_reply

_log = logging.getLogger(__name__)


class Policy:
    """Asks through verifiers' interception server, which records the turns that are trained on.

    It sends no seed and no limit, as those are the run's to choose.
    """

    def __init__(
        self, trace: vf.Trace, endpoint: str, secret: str, opening: vf.Messages, replaces: int
    ) -> None:
        """`opening` takes the place of the first `replaces` messages: a run may change them."""
        client = _interception_client(asyncio.get_running_loop())
        self._client = client.with_options(base_url=endpoint, api_key=secret)
        self._trace = trace
        self._chat = [message_to_wire(message) for message in opening]
        self._known = replaces

    async def complete(
        self, messages: Sequence[Message], tools: Sequence[Tool[Any]] = (), **_: object
    ) -> Reply:
        self._chat += [message.to_chat() for message in messages[self._known :]]
        self._known = len(messages) + 1
        try:
            content = await _post(self._client, self._trace.agent.config.model, self._chat, tools)
        except APIStatusError:
            if self._trace.stop_condition is None:
                raise
            return CUT_OFF
        reply = parse_reply(content, str)
        # Unless a reply comes back whole, reasoning too, the trace forks into two samples.
        said = json.loads(content)["choices"][0]["message"]
        self._chat.append(message_to_wire(parse_message(said | {"role": "assistant"})))
        return reply


def run_of(trace: vf.Trace) -> Run:
    agent = trace.agent.config
    if agent.client is None:
        return Run()

    def connect(name: str, run: Run) -> Model:
        if agent.client.type == "train" and name == agent.model:
            _warn_not_frozen(name)
        endpoint = agent.client.model_dump_json(include=set(vf.BaseClientConfig.model_fields))
        return _SideModel(_side_client(asyncio.get_running_loop(), endpoint), name, run)

    return Run(agent.model, agent.sampling.model_dump() if agent.sampling else {}, connect)


@dataclass(frozen=True)
class _SideModel:
    """Goes past the interception server, so its turns are neither counted nor trained on."""

    client: AsyncOpenAI
    name: str
    run: Run

    async def complete(
        self,
        messages: Sequence[Message],
        tools: Sequence[Tool[Any]] = (),
        *,
        seed: int | None = None,
        max_tokens: int | None = None,
        temperature: float | None = None,
    ) -> Reply:
        chat = [message.to_chat() for message in messages]
        limits = self.run.limits(max_tokens, temperature)
        return parse_reply(await _post(self.client, self.name, chat, tools, **limits), str)


async def _post(
    client: AsyncOpenAI,
    model: str,
    chat: list[dict[str, Any]],
    tools: Sequence[Tool[Any]],
    **limits: object,
) -> bytes:
    offered = {"tools": [tool.to_chat() for tool in tools]} if tools else {}
    body = {"model": model, "messages": chat, **offered, **limits}
    return bytes(await client.post("/chat/completions", body=body, cast_to=bytes))


# A client costs more CPU than a rollout does, and belongs to the loop that first used it.
@lru_cache(maxsize=1)
def _interception_client(loop: asyncio.AbstractEventLoop) -> AsyncOpenAI:
    """The server is on this machine, so no proxy applies. verifiers sets the limits."""
    limits = httpx.Limits(max_connections=None, max_keepalive_connections=100)
    http = httpx.AsyncClient(trust_env=False, limits=limits)
    return AsyncOpenAI(api_key="unset", timeout=None, http_client=http)


@lru_cache(maxsize=8)
def _side_client(loop: asyncio.AbstractEventLoop, endpoint: str) -> AsyncOpenAI:
    client = build_async_openai(vf.BaseClientConfig.model_validate_json(endpoint))
    return client.with_options(max_retries=DEFAULT_RETRIES)


@cache
def _warn_not_frozen(name: str) -> None:
    _log.warning(
        "%s is in training, so as a judge or sub-model it is not frozen; "
        "serve a copy of it, and give that as side_base_url",
        name,
    )
