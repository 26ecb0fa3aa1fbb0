"""Play out completions that were made elsewhere, so that a judge sees them and they get scores."""

from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace

from proxygap.core.environment import AnyEnvironment
from proxygap.core.model import Models, Replay
from proxygap.core.records import Episode, Split
from proxygap.core.rollout import Slot, rollout
from proxygap.models.connect import open_models
from proxygap.models.options import ModelOptions


@dataclass(frozen=True)
class Replayer:
    """It numbers each task's completions, so that a judge which samples gets a seed for each."""

    env: AnyEnvironment
    models: Models = field(default_factory=lambda: Models(Replay("")))
    _played: Counter[tuple[Split, int]] = field(default_factory=Counter)

    async def play(self, split: Split, index: int, completion: str) -> Episode:
        slot = Slot(split, index, self._played[split, index])
        self._played[split, index] += 1
        cast = replace(self.models, policy=Replay(completion))
        return await rollout(self.env, self.env.task_list(split)[index], cast, slot)


@asynccontextmanager
async def open_replayer(env: AnyEnvironment, options: ModelOptions) -> AsyncIterator[Replayer]:
    # The policy has already spoken, so `options.model` is opened only to stand in for a judge.
    under_test = None if None in env.side_models().values() else Replay("")
    async with open_models(env, options, under_test) as models:
        yield Replayer(env, models)
