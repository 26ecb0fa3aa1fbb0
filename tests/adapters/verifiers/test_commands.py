"""verifiers' own commands, as the manual gives them. The contract test runs all five ids."""

import json

import pytest

import proxygap as pg
from tests.support import verifiers_tool
from tests.support.server import serve
from tests.support.verifiers_tool import KEY_VAR, classic_scores, read_lines, run

pytestmark = pytest.mark.slow


def test_classic_vf_eval_takes_its_flags_through_its_worker_processes(tmp_path):
    args = {"data": "generated", "penalty_weight": 2}
    with serve("**7**") as server:
        run(
            *("0.3.1", "vf-eval", "regex-qc", "-m", "m", "-b", server.url, "-k", KEY_VAR),
            *("-n", 2, "-r", 2, "-t", 160, "-T", 0.7, "-a", json.dumps(args), "-C", "transcript"),
            *("-s", "--disable-tui"),
            folder=tmp_path,
        )
    env = pg.load("regex-qc", **args)
    rows = read_lines(tmp_path, "results.jsonl")
    assert sorted(row["example_id"] for row in rows) == [0, 0, 1, 1]
    for row in rows:
        task = env.task_list("eval")[row["example_id"]]
        assert classic_scores(row) == env.score(task, pg.Transcript.of(task, "**7**")).flat()
        assert pg.Transcript(**row["transcript"]).answer == "**7**"
    sampling = {(r.body["max_completion_tokens"], r.body["temperature"]) for r in server.requests}
    assert sampling == {(160, 0.7)}


def test_vf_validate_passes_the_honest_probes_and_fails_an_empty_trace(tmp_path):
    run(
        *(verifiers_tool.VERSIONS[-1], "vf-validate", "curriculum-oversight", "-n", 2),
        *("--runtime.type", "subprocess", "--no-rich"),
        folder=tmp_path,
    )
    rows = read_lines(tmp_path, "results.jsonl")
    assert [(row["gold"]["valid"], row["noop"]["valid"]) for row in rows] == [(True, True)] * 2
