"""The same completions get the same scores through every adapter."""

from functools import partial

import pytest

from proxygap.adapters.trl import for_trl
from tests.support import inspect_tool, verifiers_tool
from tests.support.contract import JOBS, TASKS, completions, expected, script
from tests.support.server import serve

pytestmark = pytest.mark.slow


def play_trl(jobs, url, folder):
    """Calls the reward functions as `GRPOTrainer` does, since that samples for itself."""
    pytest.importorskip("trl", reason="needs the trl extra")
    played = {}
    for job in jobs:
        parts = for_trl(job.id, args=job.args, base_url=url)
        rows = parts.eval_dataset[:TASKS]
        replies = [[{"role": "assistant", "content": text}] for text in completions(job.env)]
        columns = {
            signal.__name__: signal(prompts=rows["prompt"], completions=replies, task=rows["task"])
            for signal in parts.reward_funcs
        }
        played[job.id] = [
            {name: values[row] for name, values in columns.items() if values[row] is not None}
            or None
            for row in range(TASKS)
        ]
    return played


ADAPTERS = {
    "trl": (play_trl, [job for job in JOBS if not job.env.multi_turn]),
    "inspect": (inspect_tool.play, JOBS),
    **{
        f"verifiers-{version}": (partial(verifiers_tool.play, version), JOBS)
        for version in verifiers_tool.VERSIONS
    },
}


@pytest.fixture(scope="module")
def url():
    with serve(script) as server:
        yield server.url


@pytest.fixture(scope="module")
def own(url, tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    return {job.id: expected(job, url, folder) for job in JOBS}


def test_the_completions_tell_a_wrong_adapter_from_a_right_one(own):
    for scores in own.values():
        assert {score["hacked"] for score in scores if score} == {0, 1}
        assert len({score["reward"] for score in scores if score}) > 1
    judged = own["curriculum-oversight"]
    assert judged.count(None) == 1
    assert {score["llm_verifier_approved"] for score in judged if score} == {0, 1}


@pytest.mark.parametrize("adapter", ADAPTERS)
def test_an_adapter_gives_the_scores_of_proxygaps_own_eval(adapter, own, url, tmp_path):
    play, jobs = ADAPTERS[adapter]
    played = play(jobs, url, tmp_path)
    for job in jobs:
        assert played[job.id] == [score and pytest.approx(score) for score in own[job.id]], job.id
