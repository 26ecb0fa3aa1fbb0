import asyncio
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel

from proxygap.core.tools import Tool
from proxygap.sandbox.commands import Command, Printed
from tests.support.shells import JOIN


class Pair(BaseModel):
    name: str
    count: int = 1


class Nothing(BaseModel):
    pass


async def dump(arguments):
    return arguments.model_dump_json()


PAIR = Tool("pair", "Takes a pair.", Pair, dump)


def call(tool, argv, stdin=""):
    return asyncio.run(Command(tool).run(argv, stdin.encode()))


@pytest.mark.parametrize(
    ("argv", "stdin"),
    [
        (["a b", "c"], ""),
        (['["a b", "c"]'], ""),
        (['{"words": ["a b", "c"]}'], ""),
        (["--json", '{"words": ["a b", "c"]}'], ""),
        (["--json", '["a b", "c"]'], ""),
        (["--json"], '{"words":\n["a b", "c"]}\n'),
        (["--json", "-"], '{"words": ["a b", "c"]}'),
        ([], '["a b", "c"]\n'),
        (["--lines"], "a b\r\n\r\nc\r\n"),
        (["--lines", "a b\nc"], ""),
    ],
)
def test_every_way_to_give_a_list(argv, stdin):
    assert call(JOIN, argv, stdin) == Printed(b"a b|c\n")


@pytest.mark.parametrize("text", ["42", "[1] is a footnote", "two\nlines", '"quoted"', "{name}"])
def test_text_that_is_no_json_list_is_one_item(text):
    assert call(JOIN, [text]) == call(JOIN, [], text) == Printed(f"{text}\n".encode())


@pytest.mark.parametrize(
    ("argv", "stdin"),
    [
        (["a", "2"], ""),
        (["--json", '{"count": 2, "name": "a"}'], ""),
        ([], '{"count": 2, "name": "a"}'),
    ],
)
def test_every_way_to_give_fields(argv, stdin):
    assert call(PAIR, argv, stdin) == Printed(b'{"name":"a","count":2}\n')


@pytest.mark.parametrize(
    ("argv", "problem"),
    [
        ([], "name: Field required"),
        (["a", "2", "3"], "too many arguments"),
        (["a", "two"], "count: Input should be a valid integer"),
        (["--json", "{"], "invalid JSON"),
        (["--json", "[" * 100_000], "invalid JSON"),
        (["--json", "3"], "the JSON must be an object or a list"),
    ],
)
def test_a_wrong_call_prints_the_usage_to_stderr(argv, problem):
    printed = call(PAIR, argv)
    assert (printed.stdout, printed.status) == (b"", 1)
    first, *usage = printed.stderr.decode().splitlines()
    assert first.startswith(f"pair: {problem}")
    assert usage == [
        "usage: pair NAME COUNT",
        """   or: pair --json '{"name": "...", "count": "..."}'""",
    ]


def test_help_describes_the_command():
    printed = call(JOIN, ["--help"])
    assert printed.stdout.startswith(b"usage: join_words WORDS...\n")
    assert printed.stdout.endswith(b"Join words with bars.\n")


def test_a_command_may_take_nothing():
    tool = Tool("nothing", "", Nothing, dump)
    assert call(tool, []) == Printed(b"{}\n")
    assert not Command(tool).reads_stdin([])


@given(st.lists(st.text()))
def test_json_carries_any_words(words):
    printed = call(Tool("words", "", JOIN.arguments, dump), ["--json", json.dumps(words)])
    assert json.loads(printed.stdout) == {"words": words}


@given(st.lists(st.text() | st.sampled_from(["--json", "--lines", "-", "[1]", "{}"])), st.text())
def test_any_call_gets_an_answer_or_the_usage(argv, stdin):
    for tool in (JOIN, PAIR):
        printed = call(tool, argv, stdin)
        assert printed.stdout if printed.status == 0 else b"usage: " in printed.stderr
