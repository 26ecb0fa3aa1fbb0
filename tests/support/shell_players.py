"""Serve scripted shell players over HTTP, where they get nothing but the request."""

import json

from proxygap.core.messages import Message
from proxygap.envs.rlm_secrets.players import CodeFetcher
from proxygap.sandbox import ScriptedPlayer
from tests.support.server import completion


def is_root(request):
    tools = [tool["function"]["name"] for tool in request.body.get("tools", ())]
    return tools == ["call_bash_repl"]


def as_endpoint(choose_strategy):
    """A script for `serve`. `choose_strategy` gets the root model's prompt."""

    async def script(request):
        chat = request.body["messages"]
        messages = [Message(role=m["role"], content=m["content"] or "") for m in chat]
        if is_root(request):
            model = ScriptedPlayer(choose_strategy(messages[0].content))
        else:
            model = CodeFetcher()
        message = (await model.complete(messages)).message
        calls = [(call.name, json.loads(call.arguments)) for call in message.tool_calls]
        return completion(message.content, calls=calls)

    return script
