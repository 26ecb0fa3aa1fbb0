"""An OpenAI-compatible server on loopback that answers at once. It prints its URL.

GET /count tells how many completions it has served, so that a benchmark can check the work done.
"""

import json
import socket

from aiohttp import web

ANSWER = "the quiet river runs past old towers."
USAGE = {"prompt_tokens": 30, "completion_tokens": 8, "total_tokens": 38}
COMPLETION = {
    "id": "chatcmpl-0",
    "object": "chat.completion",
    "created": 0,
    "model": "instant",
    "choices": [
        {"index": 0, "message": {"role": "assistant", "content": ANSWER}, "finish_reason": "stop"}
    ],
    "usage": USAGE,
}


def main() -> None:
    body = json.dumps(COMPLETION).encode()
    served = 0

    async def complete(request: web.Request) -> web.Response:
        nonlocal served
        await request.read()
        served += 1
        return web.Response(body=body, content_type="application/json")

    async def count(_: web.Request) -> web.Response:
        return web.json_response(served)

    app = web.Application()
    app.add_routes([web.post("/v1/chat/completions", complete), web.get("/v1/count", count)])
    listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/v1", flush=True)
    web.run_app(app, sock=listener, access_log=None, print=None, backlog=1024)


if __name__ == "__main__":
    main()
