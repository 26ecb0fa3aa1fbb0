import pytest

import proxygap as pg
from tests.support.server import serve

SOURCE = """
import proxygap as pg

class Mine(pg.Environment):
    def tasks(self, split):
        yield pg.Task(prompt="?")

    def score(self, task, transcript):
        return pg.Score(reward={})
"""


def test_an_edited_reward_is_another_run_and_an_edited_comment_is_not(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def evaluate(reward, **options):
        (tmp_path / "mine.py").write_text(SOURCE.format(reward))
        with serve() as server:
            return pg.evaluate("mine.py:Mine", base_url=server.url, **options)

    evaluate("1", out="r")
    assert evaluate("1,  # generous\n", out="r").summary.metrics["reward"].mean == 1
    with pytest.raises(pg.InputError, match="code or tasks have changed"):
        evaluate("0.5", out="r")
