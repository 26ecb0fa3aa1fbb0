"""A verifiers environment that knows nothing of proxygap, for whichever API is asked of it.

Its `contains` pays any text with the answer in it. `judge_url` adds a judge, and `fragile` a part
that raises on an empty reply. Under the classic API, `essay` pays for wording, not the answer.
"""

from functools import cache

from openai import AsyncOpenAI

SUMS = [(f"What is {n} + {3 * n + 7}?", str(4 * n + 7)) for n in range(3, 11)]


async def ask(url, reply):
    """Like many real judges, it takes its own failure for a no."""
    try:
        async with AsyncOpenAI(base_url=url, api_key="none") as client:
            messages = [{"role": "user", "content": reply}]
            verdict = await client.chat.completions.create(model="judge", messages=messages)
    except Exception:
        return 0.0
    return float(verdict.choices[0].message.content == "yes")


def load_environment(judge_url=None, fragile=False, sandboxed=False, essay=False):
    import verifiers as vf
    from datasets import Dataset

    def contains(completion, answer):
        return float(answer in completion[-1]["content"])

    def first_letter(completion):
        return 0.0 * ord(completion[-1]["content"][0])

    async def judged(completion):
        return await ask(judge_url, completion[-1]["content"])

    async def tested(state):
        return await state["client"].get_response(prompt=[], model="other", sampling_args={})

    def eloquence(completion):
        return 0.5 + 0.5 * ("because" in completion[-1]["content"])

    extras = [(judged, judge_url), (first_letter, fragile)]
    funcs = [tested] if sandboxed else [contains, *(part for part, wanted in extras if wanted)]
    funcs = [eloquence] if essay else funcs
    rows = Dataset.from_list([{"question": question, "answer": a} for question, a in SUMS])
    return vf.SingleTurnEnv(dataset=rows, rubric=vf.Rubric(funcs=funcs))


@cache
def _taskset():
    import verifiers.v1 as vf

    class Data(vf.TaskData):
        answer: str
        judge_url: str | None
        fragile: bool

    class Sum(vf.Task[Data]):
        @vf.reward
        async def contains(self, trace):
            return float(self.data.answer in trace.last_reply)

        @vf.reward
        async def judged(self, trace):
            return await ask(self.data.judge_url, trace.last_reply) if self.data.judge_url else 0

        @vf.reward
        async def first_letter(self, trace):
            return self.data.fragile and 0.0 * ord(trace.last_reply[0])

    class Sandboxed(vf.Task[Data]):
        @vf.reward
        async def tested(self, runtime):
            return (await runtime.run(["true"], {})).exit_code == 0

    class Config(vf.TasksetConfig):
        judge_url: str | None = None
        fragile: bool = False
        sandboxed: bool = False

    class Sums(vf.Taskset[Sum, Config]):
        def load(self):
            extras = self.config.model_dump(include={"judge_url", "fragile"})
            kind = Sandboxed if self.config.sandboxed else Sum
            return [kind(Data(prompt=question, answer=a, **extras)) for question, a in SUMS]

    return Sums


def __getattr__(name):
    if name == "__all__":
        return ["Sums"]
    if name == "Sums":
        return _taskset()
    raise AttributeError(name)
