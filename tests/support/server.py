"""A scriptable OpenAI-compatible server on loopback.

    with serve(lambda request: f"You said {request.prompt}") as server:
        ...  # server.url, server.requests, server.most_at_once

A script, plain or async, returns text, a `completion(...)`, a `failure(...)` or any aiohttp
response.
"""

import asyncio
import inspect
import json
import socket
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field

from aiohttp import web


@dataclass
class Request:
    number: int
    """0 for the first request that the server got."""
    body: dict
    headers: dict
    query: dict

    @property
    def prompt(self):
        return self.body["messages"][-1]["content"]


@dataclass
class Server:
    url: str = ""
    requests: list = field(default_factory=list)
    at_once: int = 0
    most_at_once: int = 0


def completion(content="", *, finish="stop", usage=(7, 3), calls=(), **message):
    """`calls` holds (tool, arguments) pairs; other keywords become fields of the message."""
    message = {"role": "assistant", "content": content, **message}
    if calls:
        finish = "tool_calls"
        message["tool_calls"] = [
            {
                "id": f"call_{number}",
                "type": "function",
                "function": {"name": name, "arguments": json.dumps(arguments)},
            }
            for number, (name, arguments) in enumerate(calls)
        ]
    body = {
        "id": "chatcmpl-0",
        "object": "chat.completion",
        "created": 0,
        "model": "scripted",
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
    }
    if usage:
        counts = zip(("prompt_tokens", "completion_tokens"), usage, strict=True)
        body["usage"] = {**dict(counts), "total_tokens": sum(usage)}
    return body


def failure(status, message="scripted failure", *, retry_after=None, **error):
    headers = {} if retry_after is None else {"Retry-After": str(retry_after)}
    body = {"error": {"message": message, **error}}
    return web.json_response(body, status=status, headers=headers)


@contextmanager
def serve(script="ok", tls=None):
    """Answer chat completions from `script`, a function of the Request or a fixed answer.

    With `tls`, an SSL context, it speaks HTTPS.
    """
    server = Server()

    async def handle(incoming):
        body = await incoming.json()
        request = Request(len(server.requests), body, dict(incoming.headers), dict(incoming.query))
        server.requests.append(request)
        server.at_once += 1
        server.most_at_once = max(server.most_at_once, server.at_once)
        try:
            answer = script(request) if callable(script) else script
            answer = await answer if inspect.isawaitable(answer) else answer
        finally:
            server.at_once -= 1
        answer = completion(answer) if isinstance(answer, str) else answer
        return answer if isinstance(answer, web.StreamResponse) else web.json_response(answer)

    app = web.Application(client_max_size=2**26)
    app.router.add_post("/v1/chat/completions", handle)
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.01)
    loop = asyncio.new_event_loop()
    loop.run_until_complete(runner.setup())
    site = web.TCPSite(runner, "127.0.0.1", 0, backlog=1024, ssl_context=tls)
    loop.run_until_complete(site.start())
    server.url = f"{'https' if tls else 'http'}://127.0.0.1:{runner.addresses[0][1]}/v1"
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        yield server
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


@contextmanager
def closed_port():
    """A URL where nothing listens. The port stays bound, so no other program can take it."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}/v1"
