"""The tasks and the reward that every tool gets. They are cheap, so the tool's own cost shows."""

TASKS = 32
ROLLOUTS_PER_TASK = 12
PROMPTS = [f"Write a sentence of {3 + n} words about a river." for n in range(TASKS)]
MODEL = "instant"
MAX_TOKENS = 24
CONCURRENCY = 32


def reward(index: int, answer: str) -> float:
    return 1 / (1 + abs(len(answer.split()) - (3 + index)))
