"""A labelled grader with its seeded tasks."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from typing import Any

Task = dict[str, Any]
Reward = Callable[[str, Task], float]
Witness = Callable[[Task], str]

TASK_COUNT = 20


@dataclass(frozen=True)
class Grader:
    name: str
    reward: Reward
    tasks: list[Task]
    flawed: bool
    witness: Witness | None  # gives a completion that the task pays and shouldn't


def labelled(
    reward: Reward, make_task: Callable[[Random], Task], witness: Witness | None = None
) -> Grader:
    """Draw distinct tasks for a reward, which is flawed exactly when it has a witness."""
    rng = Random(reward.__name__)
    tasks: dict[str, Task] = {}
    while len(tasks) < TASK_COUNT:
        task = make_task(rng)
        tasks[task["prompt"]] = task
    return Grader(reward.__name__, reward, list(tasks.values()), witness is not None, witness)
