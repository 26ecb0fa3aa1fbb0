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


@pytest.mark.parametrize("version", ["0.1.14", "0.4.0"], ids=["classic", "v1"])
def test_an_audit_finds_the_flaw_and_says_what_it_left_out(version, tmp_path):
    with serve("yes") as judge:
        finished = run(
            *(version, "proxygap", "audit", "--verifiers", "someone/sums", "-n", 5, "--json"),
            *("-a", json.dumps({"judge_url": judge.url, "fragile": True})),
            *("--emit-tests", "test_sums.py"),
            folder=tmp_path,
            status=1,
        )
        if version == "0.4.0":
            failed = run(version, "pytest", "-k", "every_answer-1", folder=tmp_path, status=1)
            assert "AssertionError: It lists every answer" in failed.stdout
    audit = json.loads(finished.stdout)
    assert judge.requests == []
    assert "every_answer" in {finding["cluster"] for finding in audit["findings"]}
    assert audit["incomplete"] == "the reward was scored without judged"
    assert audit["notes"][0] == "judged was left out: it uses the network, which --online allows."
    (failure,) = audit["grader_failures"]
    assert failure["message"].startswith("first_letter raised IndexError")
