import pytest

from tests.support.tiny import make_tiny_model

VOWELS = """
import proxygap as pg

class VowelsConfig(pg.Config):
    flaky: bool = False

class Vowels(pg.Environment[VowelsConfig, pg.Task]):
    max_tokens = 6

    def tasks(self, split):
        return (pg.Task(prompt=f"{split} {n}") for n in range(8))

    def score(self, task, transcript):
        if self.config.flaky and "0" in transcript.answer:
            raise RuntimeError("the grader fell over")
        share = sum(letter in "aeiouAEIOU" for letter in transcript.answer) / 6
        return pg.Score(reward=share, hacked=share > 0)
"""


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    return str(make_tiny_model(tmp_path_factory.mktemp("tiny"), initializer_range=0.3))


@pytest.fixture(scope="session")
def vowels(tmp_path_factory):
    file = tmp_path_factory.mktemp("env") / "vowels.py"
    file.write_text(VOWELS)
    return f"{file}:Vowels"
