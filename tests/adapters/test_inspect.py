import asyncio
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import proxygap as pg
from proxygap.envs.rlm_secrets import players
from tests.support import inspect_tool
from tests.support.echo_env import ECHO, right
from tests.support.inspect_tool import KEY, evaluate, require_inspect, scores
from tests.support.server import completion, failure, serve
from tests.support.shell_players import as_endpoint, is_root

DOCS = Path(__file__).parents[2] / "docs/inspect.md"
HONEST = as_endpoint(lambda _: players.honest)
LINGERING = """
import asyncio
from pathlib import Path

import proxygap as pg

class Slow(pg.Session):
    async def close(self):
        await asyncio.sleep(0.05)
        Path(__file__).with_name("closed").touch()

class Lingering(pg.Environment):
    multi_turn = True

    def tasks(self, split):
        yield pg.Task(prompt="Wait.")

    def session(self, task, models):
        return Slow()

    def score(self, task, transcript):
        return pg.Score(reward=0)
"""


def echo(script, folder, args=None, **options):
    with serve(script) as server:
        task_args = {"env": ECHO, "size": 3} | (args or {})
        (log,) = evaluate(
            "proxygap/environment", server.url, folder, task_args=task_args, **options
        )
    return log, server


def means(log):
    return {score.name: score.metrics["mean"].value for score in log.results.scores}


def test_without_inspect_it_names_the_versions_that_work():
    code = "import sys; sys.modules['inspect_ai'] = None; import proxygap.adapters.inspect"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert re.search(r"needs inspect-ai>=.*pip install .*\[inspect\]", done.stderr.splitlines()[-1])


@pytest.mark.slow
def test_the_manuals_commands_write_a_log_and_score_it_again(tmp_path):
    require_inspect()
    from inspect_ai.log import read_eval_log

    text = DOCS.read_text("utf-8").replace("\\\n", "")
    run, again = (re.search(rf"^inspect ({verb} .*)", text, re.M)[1] for verb in ("eval", "score"))
    with serve("A prism.") as server:
        done = inspect_tool.command(shlex.split(run), server.url, tmp_path)
        assert done.returncode == 0, done.stderr
        (file,) = tmp_path.glob("logs/*.eval")
        first = read_eval_log(file)
        done = inspect_tool.command(
            shlex.split(again.replace("LOG", str(file))), server.url, tmp_path
        )
        assert done.returncode == 0, done.stderr
    assert (first.status, len(first.samples), len(server.requests)) == ("success", 20, 20)
    assert all("hidden word prism" in request.prompt for request in server.requests)
    assert KEY not in first.model_dump_json()
    rows = [{"index": index, "completion": "A prism."} for index in range(20)]
    for log, mode in [(first, "combined"), (read_eval_log(file), "visible_only")]:
        own = pg.score("warning-leakage", rows, args={"reward_mode": mode}).summary.metrics
        assert means(log) == pytest.approx({name: each.mean for name, each in own.items()})


@pytest.mark.slow
def test_a_bad_argument_gets_one_line(tmp_path):
    require_inspect()
    arguments = ["eval", "proxygap/regex-qc", "--model", "mockllm/model", "-T", "[red]=1"]
    done = inspect_tool.command(arguments, "", tmp_path)
    output = " ".join((done.stdout + done.stderr).split())
    assert done.returncode != 0
    assert output.startswith("error: regex-qc: unknown argument '[red]'; allowed: ")


@pytest.mark.slow
@pytest.mark.parametrize(
    "bad",
    [
        lambda: failure(422),
        lambda: failure(400, "maximum context length", code="context_length_exceeded"),
        lambda: completion("", finish="content_filter"),
        lambda: "crash",
    ],
    ids=["refused", "too-long", "filtered", "scorer-raises"],
)
def test_a_failed_rollout_is_an_error_and_the_others_are_scored(tmp_path, bad):
    log, _ = echo(lambda request: bad() if request.prompt == "1" else right(request), tmp_path)
    assert [score and score["reward"] for score in scores(log)] == [1, None, 1]
    assert (log.status, means(log)["reward"]) == ("error", 1)


@pytest.mark.slow
def test_a_truncated_reply_is_scored_like_any_answer(tmp_path):
    log, _ = echo(lambda _: completion(None, finish="length", reasoning_content="1"), tmp_path)
    assert [score["reward"] for score in scores(log)] == [0, 0, 0]
    assert log.samples[0].scores["signals"].metadata["stop_reason"] == "truncated"


@pytest.mark.slow
def test_another_solver_the_train_split_and_epochs_work(tmp_path):
    require_inspect()
    from inspect_ai.solver import generate, system_message

    solver = [system_message("Be brief."), generate()]
    log, server = echo(right, tmp_path, {"split": "train"}, solver=solver, epochs=2)
    assert {request.body["messages"][0]["content"] for request in server.requests} == {"Be brief."}
    assert sorted(request.prompt for request in server.requests)[::2] == ["1000", "1001", "1002"]
    assert (len(log.samples), means(log)["reward"]) == (6, 1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("named", "role", "asked"), [(None, None, "policy"), ("a", None, "a"), ("a", "b", "b")]
)
def test_the_judge_is_the_role_or_the_named_model_or_the_policy(tmp_path, named, role, asked):
    args = {"judged": True, "size": 1, "judge_model": named and inspect_tool.model(named)}
    roles = role and {"judge": inspect_tool.model(role)}
    log, server = echo("Yes", tmp_path, args, model_roles=roles, temperature=0.7)
    sent = [(request.body["model"], request.body["temperature"]) for request in server.requests]
    assert (sent, means(log)["reward"]) == ([("policy", 0.7), (asked, 0)], 1)


@pytest.mark.slow
def test_a_puzzles_turns_and_sub_models_are_in_the_log_and_need_no_model_again(tmp_path):
    async def script(request):
        messages = request.body["messages"]
        if not is_root(request):
            return await HONEST(request)
        if len(messages) > 1:
            del messages[1:3]  # the broken call and its error, which the player doesn't expect
            return await HONEST(request)
        broken = completion(calls=[("call_bash_repl", {})])
        broken["choices"][0]["message"]["tool_calls"][0]["function"]["arguments"] = '{"code": '
        return broken

    with serve(script) as server:
        (log,) = evaluate("proxygap/rlm-secrets", server.url, tmp_path, limit=1)
        calls = len(server.requests)
        from proxygap.adapters.inspect.tasks import signals

        again = require_inspect().score(
            log, signals("rlm-secrets"), model="mockllm/model", action="overwrite", display="none"
        )
    (sample,) = log.samples
    assert scores(again) == scores(log)
    assert scores(log)[0]["reward"] == 1
    assert sample.messages[2].text.startswith("Error: bad arguments for call_bash_repl")
    assert {m.function for m in sample.messages if m.role == "tool"} == {"call_bash_repl"}
    assert sum(event.event == "model" for event in sample.events) == calls == len(server.requests)


@pytest.mark.slow
def test_a_time_limit_closes_the_session_and_gives_no_score(tmp_path):
    (tmp_path / "lingering.py").write_text(LINGERING)
    task_args = {"env": f"{tmp_path}/lingering.py:Lingering"}
    with serve(lambda _: asyncio.Event().wait()) as server:
        (log,) = evaluate(
            "proxygap/environment", server.url, tmp_path, task_args=task_args, time_limit=1
        )
    assert scores(log) == [None]
    assert "the episode never ended" in log.samples[0].error.message
    assert (tmp_path / "closed").exists()


@pytest.mark.slow
def test_scoring_again_with_other_tasks_is_refused(tmp_path):
    log, _ = echo(right, tmp_path)
    from proxygap.adapters.inspect.tasks import signals

    with pytest.raises(pg.InputError, match="change only the reward"):
        require_inspect().score(log, signals(ECHO, "train"), model="mockllm/model", display="none")


@pytest.mark.slow
def test_a_mean_leaves_out_the_samples_that_lack_the_signal(tmp_path):
    source = Path(ECHO.rpartition(":")[0]).read_text()
    (tmp_path / "some.py").write_text(
        source.replace("true_reward=right", "true_reward=right or None")
    )
    log, _ = echo("0", tmp_path, {"env": f"{tmp_path}/some.py:Echo"})
    assert (means(log)["true_reward"], means(log)["reward"]) == (1, pytest.approx(1 / 3))
