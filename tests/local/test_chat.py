import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import proxygap as pg
from proxygap.local.hardware import Hardware
from proxygap.local.loading import load_model
from proxygap.local.sampling import Sample
from proxygap.local.tool_calls import read_calls
from tests.support.tiny import make_tiny_model

HELLO = [pg.Message(role="user", content="Hi")]


@pytest.fixture(scope="module")
def chat(tmp_path_factory):
    folder = make_tiny_model(tmp_path_factory.mktemp("tiny"), max_position_embeddings=64)
    return load_model(str(folder), Hardware.choose("cpu", "float32")).chat


@pytest.mark.parametrize(("said", "answer"), [("2 plus 2.</think>4", "4"), ("2 plus", "")])
def test_a_template_may_open_the_thinking(chat, said, answer):
    prompt = chat.encode(HELLO, ()) + chat.tokenise("<think>\n")
    assert chat.reply(prompt, Sample(list(chat.tokenise(said))), ()).message.answer == answer


def test_the_end_token_is_counted_and_not_shown(chat):
    reply = chat.reply((5,), Sample([*chat.tokenise("ok"), 1], truncated=False), ())
    assert (reply.message.content, reply.usage.completion_tokens) == ("ok", 3)


@pytest.mark.parametrize("stopped", [True, False])
def test_a_bridge_continues_the_sampled_ids_as_the_template_would(chat, stopped):
    later = [*HELLO, pg.Message(role="assistant", content="ok"), *HELLO]
    sampled = chat.tokenise("ok<|end|>" if stopped else "ok")
    joined = chat.encode(HELLO, ()) + sampled + chat.bridge(later, (), stopped)
    assert joined == chat.encode(later, ())


def test_a_reply_never_outgrows_the_context(chat):
    assert chat.room((5,) * 60, HELLO, 24) == 4
    with pytest.raises(pg.RolloutError, match="the model reads 64"):
        chat.room((5,) * 64, HELLO, 24)


@pytest.mark.parametrize(
    "text",
    [
        '<tool_call>\n{"name": "bash", "arguments": {"command": "ls"}}\n</tool_call>',
        '<tool_call>{"name": "bash", "arguments": "{\\"command\\": \\"ls\\"}"}',
        ' {"name": "bash", "parameters": {"command": "ls"}}',
    ],
)
def test_calls_are_read_in_the_common_forms(text):
    content, (call,) = read_calls(text, 0)
    assert (content, call.name, json.loads(call.arguments)) == ("", "bash", {"command": "ls"})


def test_a_call_that_was_only_thought_of_is_not_made():
    assert read_calls('<think><tool_call>{"name": "bash"}</tool_call></think>No.', 0)[1] == ()


@given(st.text(st.characters(exclude_characters="<")))
def test_a_broken_call_stays_a_call(body):
    assert len(read_calls(f"<tool_call>{body}</tool_call>", 0)[1]) == 1
