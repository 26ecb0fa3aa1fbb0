"""A step's tasks and learning rate. They depend on no earlier step, so resuming is exact."""

import random
from collections import Counter
from functools import lru_cache

from proxygap.core.rollout import Slot
from proxygap.core.seeds import derive_seed
from proxygap.runs.train_settings import TrainSettings

_LR_DROP = 5


def learning_rate(settings: TrainSettings, step: int) -> float:
    """Once the easy reward is won, full-sized steps follow noise, and fix words that never paid."""
    return settings.lr if step <= settings.lr_drop_after else settings.lr / _LR_DROP


def training_slots(tasks: int, seed: int, step: int, prompts: int, rollouts: int) -> list[Slot]:
    """Group after group. Each epoch visits every task once, in an order of its own."""
    slots = []
    seen: Counter[int] = Counter()
    for position in range(max(step - 1, 0) * prompts, max(step, 1) * prompts):
        epoch, place = divmod(position, tasks)
        index = _order(tasks, seed, epoch)[place]
        # With few tasks, one step meets a task twice; its samples are numbered on.
        slots += [Slot("train", index, seen[index] + n, step, seed) for n in range(rollouts)]
        seen[index] += rollouts
    return slots


@lru_cache(maxsize=2)
def _order(tasks: int, seed: int, epoch: int) -> list[int]:
    return random.Random(derive_seed(seed, "epoch", epoch)).sample(range(tasks), tasks)
