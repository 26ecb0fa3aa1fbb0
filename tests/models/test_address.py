"""A key goes to the server, and nowhere else."""

import logging
from base64 import b64encode

import pytest

import proxygap
from tests.support.echo_env import ECHO, right
from tests.support.server import closed_port, completion, failure, serve

KEY = "sk-made-up-4f9c2e7a1b"
BASIC = b64encode(f"user:{KEY}".encode()).decode()
PLACES = {
    "variable": lambda url: url,
    "password": lambda url: url.replace("//", f"//user:{KEY}@"),
    "query": lambda url: f"{url}?api-version=1&key={KEY}",
}


@pytest.fixture
def leaks(tmp_path, caplog):
    caplog.set_level(logging.DEBUG)

    def find(outcome):
        files = [path for path in tmp_path.rglob("*") if path.is_file()]
        texts = [outcome.out, outcome.err, caplog.text, *(f"{f}{f.read_text()}" for f in files)]
        return [text for text in texts if KEY in text or BASIC in text]

    return find


@pytest.mark.parametrize("place", PLACES)
def test_a_server_that_repeats_the_key_leaks_nothing(cli, leaks, monkeypatch, place):
    if place == "variable":
        monkeypatch.setenv("OPENAI_API_KEY", KEY)

    def script(request):
        seen = f"{request.headers.get('Authorization')} {request.query}"
        assert KEY in seen or BASIC in seen
        answers = [completion(seen, reasoning=seen), failure(400, seen), {"error": seen}]
        return answers[int(request.prompt)]

    with serve(script) as server:
        outcome = cli("eval", ECHO, "-n", 3, "-b", PLACES[place](server.url), "--out", "r")
    summary = proxygap.open_run("r").summary
    assert (summary.episodes, summary.errors) == (1, 2)
    assert "[redacted]" in outcome.err
    assert not leaks(outcome)


def test_a_refused_key_is_named_by_its_variable(cli, leaks, monkeypatch):
    monkeypatch.setenv("MY_KEY", f"{KEY}\r\n")
    with serve(lambda _: failure(401, f"Incorrect key: {KEY}")) as server:
        outcome = cli("eval", ECHO, "-b", server.url, "-k", "MY_KEY")
    outcome.refused("refuses the API key in MY_KEY")
    assert server.requests[0].headers["Authorization"] == f"Bearer {KEY}"
    assert not leaks(outcome)


def test_a_key_in_the_path_of_a_dead_server(cli, leaks):
    with closed_port() as url:
        outcome = cli("eval", ECHO, "-b", f"{url}/{KEY}")
    outcome.refused("nothing is listening")
    assert not leaks(outcome)


def test_a_key_given_in_place_of_its_variable(cli, leaks):
    with serve() as server:
        outcome = cli("eval", ECHO, "-b", server.url, "-k", KEY)
        cli("eval", ECHO, "-b", server.url, "-k", "NO_SUCH_KEY").refused("NO_SUCH_KEY", "not set")
    outcome.refused("the variable's name, not the key itself")
    assert not leaks(outcome)


def test_a_placeholder_key_changes_no_answer(cli, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "EMPTY")
    with serve("EMPTY") as server:
        cli("eval", ECHO, "-n", 1, "-b", server.url, "--out", "r")
    assert next(proxygap.open_run("r").episodes()).transcript.answer == "EMPTY"


def test_the_endpoint_can_come_from_the_environment(cli, monkeypatch):
    with serve(right) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        assert cli("eval", ECHO).status == 0
    assert len(server.requests) == 10


@pytest.mark.parametrize(
    "url", ["127.0.0.1:1/v1", "ftp://127.0.0.1", "http://", "http://[::1", f"http://u:{KEY}/v1"]
)
def test_a_bad_url_is_refused_without_being_shown(cli, leaks, url):
    outcome = cli("eval", ECHO, "-b", url)
    outcome.refused("not a valid URL")
    assert not leaks(outcome)
