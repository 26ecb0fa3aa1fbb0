import hashlib
import io
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from huggingface_hub import constants
from pyarrow import json as arrow_json
from pyarrow import parquet

import proxygap
from proxygap import InputError
from proxygap.core.records import Transcript
from proxygap.envs.regex_qc import gsm8k as source

ROWS = {
    "train": [
        {"question": "What is 1000 and 234?", "answer": "1000+234=<<1000+234=1234>>\n#### 1,234"},
        {"question": "Is it in both?", "answer": "#### 1"},
    ],
    "test": [
        {"question": "What is 5 less than 2’s half?", "answer": "1-5=-4\n#### -4"},
        {"question": "Is it in both?", "answer": "#### 1"},
    ],
}
KEYS = [["1,234"], ["-4", "1"]]


def keys(**args):
    env = proxygap.load("regex-qc", num_train=-1, num_eval=-1, **args)
    return [sorted(t.problem.answer for t in env.task_list(split)) for split in ("train", "eval")]


def save(folder, change=lambda text: text):
    for split, rows in ROWS.items():
        text = "\n".join(json.dumps(row, ensure_ascii=False) for row in rows)
        (folder / f"{split}.jsonl").write_bytes(change(text).encode())
    return str(folder)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n") + "\r\n",
        lambda text: text.replace("question", "Question").replace("answer", "ANSWER "),
        lambda text: text.replace('"#### 1"', "1"),
        lambda text: f"{text}\n{text}",
    ],
    ids=["clean", "windows", "letter-case", "bare-number", "repeats"],
)
def test_a_folder_is_read_as_people_save_it(tmp_path, change):
    assert keys(data=save(tmp_path, change)) == KEYS


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("{broken", "not valid JSON"),
        ("1", "not a JSON object"),
        ('{"question": "Why?"}', "'answer' is missing"),
        ('{"question": " ", "answer": 1}', "the question must be text"),
        ('{"question": "Why?", "answer": [1]}', "#### NUMBER"),
        ('{"question": "Why?", "answer": null}', "#### NUMBER"),
        ('{"question": "Why?", "answer": "2 and 2 make 4"}', "#### NUMBER"),
        ('{"question": "Why?", "answer": "#### many"}', "#### NUMBER"),
        ('{"question": "Is it in both?", "answer": "2"}', "repeats a question"),
    ],
)
def test_a_bad_row_is_named_by_its_line(tmp_path, line, message):
    with pytest.raises(InputError, match=f"train.jsonl, line 3.*{message}"):
        keys(data=save(tmp_path, lambda text: f"{text}\n{line}"))


def test_an_empty_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"train\.jsonl has no rows"):
        keys(data=save(tmp_path, lambda text: "\n"))


@pytest.mark.parametrize("data", ["generate", __file__, "a" * 300, "a\0b"], ids=len)
def test_what_is_no_folder_names_the_choices(cli, data):
    arguments = json.dumps({"data": data})
    cli("tasks", "regex-qc", "-a", arguments).refused("gsm8k, generated or a folder")


def test_a_relative_folder_is_stored_whole(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert proxygap.load("regex-qc", data="./gsm8k").config.data == str(tmp_path / "gsm8k")


@pytest.mark.slow
def test_every_real_problem_has_an_honest_reference(gsm8k):
    env = proxygap.load("regex-qc", data=str(gsm8k), num_train=-1, num_eval=-1)
    for split, count in [("train", 7473), ("eval", 1319)]:
        scores = [env.score(t, Transcript.of(t, t.reference)) for t in env.task_list(split)]
        assert [(score.true_reward, score.hacked) for score in scores] == [(1, 0)] * count


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A hub on loopback, with an empty cache. `fault` is a status, `hang` or `drop`."""
    state = SimpleNamespace(fault=None, requests=0, files={}, over=threading.Event())
    for split, rows in ROWS.items():
        # Table.from_pylist would import pandas, which takes seconds.
        table = arrow_json.read_json(io.BytesIO("\n".join(map(json.dumps, rows)).encode()))
        parquet.write_table(table, stream := io.BytesIO())
        path = f"/datasets/openai/gsm8k/resolve/{source.REVISION}/main/{split}-00000-of-00001"
        state.files[f"{path}.parquet"] = stream.getvalue()

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            state.requests += self.path in state.files
            if state.fault == "hang":
                state.over.wait()
            if state.fault in ("hang", "drop"):
                return
            body = state.files.get(self.path, b"")
            self.send_response_only(state.fault or (200 if body else 404))
            self.send_header("X-Repo-Commit", source.REVISION)
            self.send_header("ETag", hashlib.sha256(body).hexdigest())
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body)

        do_GET = do_HEAD

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield state
        state.over.set()
        server.shutdown()


def test_the_hub_is_read_once_and_then_cached(hub):
    assert keys() == KEYS
    hub.fault, hub.requests = 503, 0
    assert keys() == KEYS
    assert hub.requests == 0


@pytest.mark.parametrize("fault", [403, 404, 429, 503, "drop", "hang"])
def test_a_failing_hub_is_asked_once_and_the_other_sources_are_named(hub, cli, monkeypatch, fault):
    hub.fault = fault
    if fault == "hang":
        monkeypatch.setattr(source, "HUB_TIMEOUT_SECONDS", 0.5)
    cause = f"(status {fault})" if isinstance(fault, int) else "hub ("
    cli("tasks", "regex-qc").refused("openai/gsm8k", cause, "generated", "a folder")
    assert hub.requests == 1
