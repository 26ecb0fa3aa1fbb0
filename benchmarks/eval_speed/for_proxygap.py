"""The work as a proxygap environment."""

from collections.abc import Iterator

import work

import proxygap as pg


class SentenceTask(pg.Task):
    index: int


class Sentences(pg.Environment[pg.Config, SentenceTask]):
    def tasks(self, split: str) -> Iterator[SentenceTask]:
        for index, prompt in enumerate(work.PROMPTS):
            yield SentenceTask(prompt=prompt, index=index)

    def score(self, task: SentenceTask, transcript: pg.Transcript) -> pg.Score:
        return pg.Score(reward=work.reward(task.index, transcript.answer))
