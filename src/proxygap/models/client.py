"""The connection to an endpoint: the openai library, set up for many small calls."""

import logging
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

import aiohttp
import openai

from proxygap.models.address import Address

CONNECT_SECONDS = 5
_LIBRARY_LOGS = ("httpx", "httpx2", "openai._base_client")


class UnreachableError(openai.OpenAIError):
    """No connection has ever been made. The library lets its own errors through unretried."""


class _HttpClient(openai.DefaultAioHttpClient):
    """aiohttp takes half the CPU of the default transport, and stays flat in the concurrency."""

    reached = False

    async def send(self, *arguments: Any, **options: Any) -> Any:
        try:
            response = await super().send(*arguments, **options)
        except Exception as error:
            # A server that has answered may be restarting. One that never has is a wrong address.
            unconnected = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError)
            if not self.reached and isinstance(error.__cause__, unconnected):
                raise UnreachableError from error
            raise
        self.reached = True
        return response


@asynccontextmanager
async def open_client(address: Address, retries: int) -> AsyncIterator[openai.AsyncOpenAI]:
    """The library retries with backoff and jitter, and obeys `Retry-After`."""

    def redact(record: logging.LogRecord) -> bool:
        record.msg, record.args = address.redact(record.getMessage()), ()
        return True

    async with AsyncExitStack() as stack:
        # The libraries log each URL, which a program that shows INFO logs would print.
        for log in map(logging.getLogger, _LIBRARY_LOGS):
            log.addFilter(redact)
            stack.callback(log.removeFilter, redact)
        client = openai.AsyncOpenAI(
            base_url=address.origin + address.path,
            api_key=address.key or "EMPTY",
            default_headers=address.headers,
            default_query=address.query,
            max_retries=retries,
            timeout=openai.Timeout(None, connect=CONNECT_SECONDS),
            http_client=_HttpClient(),
        )
        yield await stack.enter_async_context(client)


def root_cause(error: BaseException) -> str:
    """The libraries' own messages only say "Connection error"."""
    while error.__cause__ is not None and not isinstance(error, aiohttp.ClientError):
        error = error.__cause__
    if isinstance(getattr(error, "os_error", None), ConnectionRefusedError):
        return "nothing is listening there"
    return str(error) or type(error).__name__
