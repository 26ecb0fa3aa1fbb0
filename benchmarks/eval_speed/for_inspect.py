"""The work as an Inspect task."""

import work
from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import Score, Scorer, Target, mean, scorer, stderr
from inspect_ai.solver import TaskState, generate


@scorer(metrics=[mean(), stderr()])
def length() -> Scorer:
    async def score(state: TaskState, target: Target) -> Score:
        return Score(value=work.reward(int(target.text), state.output.completion))

    return score


@task
def sentences() -> Task:
    samples = [Sample(prompt, target=str(index)) for index, prompt in enumerate(work.PROMPTS)]
    return Task(dataset=samples, solver=generate(), scorer=length())
