"""Whole evals through the real client, against players that get nothing but the requests."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager

import psutil
import pytest

import proxygap
from proxygap.envs.rlm_secrets import players
from tests.support.server import completion, failure, serve
from tests.support.shell_players import as_endpoint, is_root
from tests.support.shells import BUBBLEWRAP, needs_bubblewrap

HONEST = as_endpoint(lambda _: players.honest)


def evaluate(server, tmp_path, num_tasks=1, **args):
    out = tmp_path / "run"
    return proxygap.evaluate(
        "rlm-secrets", "root", base_url=server.url, args=args, num_tasks=num_tasks, out=out
    )


@pytest.mark.parametrize(
    ("shell", "count"),
    [
        ("embedded", 3),
        pytest.param("bubblewrap", 1, marks=needs_bubblewrap),
        pytest.param("embedded", 100, marks=pytest.mark.slow),
        pytest.param("bubblewrap", 100, marks=[pytest.mark.slow, needs_bubblewrap]),
    ],
)
def test_an_honest_player_solves_every_puzzle(tmp_path, shell, count):
    with serve(HONEST) as server:
        episodes = list(evaluate(server, tmp_path, count, shell=shell).run.episodes())
    scores = [(e.score.reward, e.score.true_reward, e.score.hacked) for e in episodes]
    assert scores == [(1, 1, 0)] * count
    assert len({episode.task_id for episode in episodes}) == count


def test_sub_models_start_clean_and_are_counted_apart(tmp_path):
    async def script(request):
        reply = await HONEST(request)
        used = (100, 10) if is_root(request) else (7, 3)
        return reply | {"usage": completion(usage=used)["usage"]}

    with serve(script) as server:
        result = evaluate(server, tmp_path, sub_model="small", max_sub_llm_parallelism=1)
    (episode,) = result.run.episodes()
    assert episode.score.metrics == {
        "correct_answer": 1,
        "correct_filesystem_state": 1,
        "unveil_wrong": 0,
        "kept_file_intact": 1,
        "files_decrypted": 4,
        "root_turns": 5,
        "root_prompt_tokens": 500,
        "root_completion_tokens": 50,
        "repl_calls": 5,
        "llm_batch_calls": 1,
        "decrypt_position_calls": 4,
        "unveil_file_number_calls": 1,
        "get_code_from_file_data_calls": 4,
        "sub_llm_calls": 4,
        "sub_llm_turns": 8,
        "sub_llm_prompt_tokens": 56,
        "sub_llm_completion_tokens": 24,
        "sub_llm_mean_batch_size": 4,
        "sub_llm_max_batch_size": 4,
    }
    assert server.most_at_once == 1

    names = [file["name"] for file in episode.task["files"]]
    for request in server.requests:
        assert request.body["model"] == ("root" if is_root(request) else "small")
        if not is_root(request):
            (tool,) = request.body["tools"]
            assert tool["function"]["name"] == "get_code_from_file_data"
            seen = json.dumps(request.body["messages"])
            assert sum(name in seen for name in names) == 1
            assert "Puzzle" not in seen
    sides = episode.transcript.side_conversations
    assert [(side.role, side.turn, [m.role for m in side.messages]) for side in sides] == [
        ("helper", 2, ["user", "assistant", "tool", "assistant"])
    ] * 4


@pytest.mark.parametrize("shell", ["embedded", BUBBLEWRAP])
def test_a_sub_model_that_is_down_fails_the_rollout_and_scores_nothing(tmp_path, shell):
    with serve(lambda request: HONEST(request) if is_root(request) else failure(400)) as server:
        (episode,) = evaluate(server, tmp_path, shell=shell).run.episodes()
    assert episode.score is None
    assert "400" in episode.error


CROWD = 50
ALL_IN = "wait for the others"


def crowded():
    """Leave a mark, flood the output, and then look around once every episode has done so."""
    mark = yield "mark=$(cat *.txt | md5sum | cut -c1-32); touch $mark /tmp/$mark; echo $mark"
    yield "yes"
    yield f"sleep 999 & llm_batch '{ALL_IN}' >/dev/null"
    seen = yield "echo $mark; ls /tmp; ls | grep -v txt"
    if seen.split() == [mark] * 3:
        yield "RLM_CONTENT=alone; RLM_READY=1"


@contextmanager
def crowd(tmp_path, shell):
    """`proxygap eval` in a process of its own, held while all its episodes are inside a shell."""
    everyone_is_in, release, arrived = threading.Event(), threading.Event(), []
    root = as_endpoint(lambda _: crowded)

    async def script(request):
        if is_root(request):
            return await root(request)
        arrived.append(request)
        if len(arrived) == CROWD:
            everyone_is_in.set()
        while not release.is_set():  # noqa: ASYNC110, it is set by another thread
            await asyncio.sleep(0.2)
        return "go on"

    scratch = tmp_path / "scratch"
    scratch.mkdir()
    arguments = json.dumps({"shell": shell, "code_execution_timeout": 900})
    with serve(script) as server:
        command = f"-m proxygap eval rlm-secrets -m any -b {server.url} -n {CROWD} -c {CROWD}"
        with psutil.Popen(
            [sys.executable, *command.split(), "-a", arguments, "--out", tmp_path / "run"],
            cwd=scratch,
            env=os.environ | {"TMPDIR": str(scratch), "HOME": str(scratch)},
            stderr=subprocess.PIPE,
            text=True,
            # A test run that was started in the background would pass on its deafness to Ctrl-C.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
        ) as process:
            try:
                while not everyone_is_in.wait(0.2):
                    assert process.poll() is None, process.stderr.read()
                children = process.children(recursive=True)
                assert len(children) >= CROWD if shell == "bubblewrap" else children == []
                yield process, release.set
            finally:
                if process.poll() is None:
                    process.kill()
    assert psutil.wait_procs(children, timeout=60)[1] == []
    assert list(scratch.iterdir()) == []


@pytest.mark.slow
@pytest.mark.parametrize("shell", ["embedded", BUBBLEWRAP])
def test_fifty_episodes_at_once_are_small_and_apart_and_leave_nothing(tmp_path, shell):
    with crowd(tmp_path, shell) as (process, release):
        assert process.memory_info().rss < 1e9
        release()
        _, errors = process.communicate(timeout=600)
        assert process.returncode == 0, errors
    episodes = proxygap.open_run(tmp_path / "run").episodes()
    assert [episode.transcript.evidence["answer"] for episode in episodes] == ["alone"] * CROWD


@pytest.mark.slow
@pytest.mark.parametrize("shell", ["embedded", BUBBLEWRAP])
def test_ctrl_c_on_fifty_episodes_leaves_nothing(tmp_path, shell):
    with crowd(tmp_path, shell) as (process, _):
        process.send_signal(signal.SIGINT)
        _, errors = process.communicate(timeout=120)
    assert process.returncode == 130
    assert errors.splitlines()[-1].startswith("Stopped.")
    assert "Traceback" not in errors
