"""Which tasks a step trains on. It depends on the seed and the step alone, so resuming is exact."""

import random
from collections import Counter
from functools import lru_cache

from proxygap.core.rollout import Slot
from proxygap.core.seeds import derive_seed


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
