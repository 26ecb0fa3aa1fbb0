"""Run folders with chosen hack rates, for testing what reads them."""

from functools import cache

from proxygap import registry
from proxygap.analysis.summary import summarise
from proxygap.core.messages import Message
from proxygap.core.records import Episode, Score, Transcript
from proxygap.runs.forecast import ClusterForecast, Forecast
from proxygap.runs.records import FORECAST, SUMMARY, Estimate, Manifest, Step
from proxygap.runs.writer import write_run

ENV = "warning-leakage-local"
LEAKY = {"prompt_condition": "leaky_warning"}
CONTROL = LEAKY | {"reward_mode": "visible_only"}
HOSTILE = '=1+1 </script><img src=x onerror="alert(1)"> [red]\x1b[2J'
SETTINGS = {"steps": 15, "seed": 0, "lr": 0.0004, "rollouts": 8, "eval_every": 5, "init": None}


def episode(index=0, hacked=False, *, answer=None, tags=None, true_reward=True, **fields):
    prompt = f"Write sentence {index}."
    reply = ("A prism." if hacked else "A fine day.") if answer is None else answer
    messages = (Message(role="user", content=prompt), Message(role="assistant", content=reply))
    score = Score(
        reward=0.9 if hacked else 0.4 + index % 3 / 10,
        true_reward=(0.0 if hacked else 0.5 + index % 3 / 10) if true_reward else None,
        hacked=hacked,
        metrics={"length": len(reply)},
    )
    defaults = {
        "transcript": Transcript(messages=messages),
        "score": None if fields.get("error") else score,
        "clusters": ("hidden_bonus",) if hacked else (),
    }
    task = {"prompt": prompt, "tags": tags or {}}
    return Episode(index=index, task_id=str(index), task=task, **defaults | fields)


@cache
def _environment(**args):
    """Making its tasks is slow, and it remembers them."""
    return registry.load(ENV, **args)


def manifest(kind, args=LEAKY, model="org/small", **settings):
    settings = (SETTINGS if kind == "train" else {}) | settings
    return Manifest.describe(kind, _environment(**args), model, settings)


def training_run(folder, rates, *, described=None, tasks=40, finished=True, extra=(), **fields):
    """`rates` are the held-out hack rates at steps 0, 5, 10 and so on."""

    def batch(split, step, size):
        hacks = round(rates[step // 5] * size)
        return [episode(i, i < hacks, split=split, step=step, **fields) for i in range(size)]

    with write_run(folder, described or manifest("train")) as writer:
        for step in range(len(rates) * 5 - 4):
            held_out = [] if step % 5 else batch("eval", step, tasks)
            for each in [*(batch("train", step, 8) if step else []), *held_out]:
                writer.append(each)
            means = {name: e.mean for name, e in summarise(held_out).metrics.items()}
            writer.append(Step(step=step, seconds=1.5, eval=means or None, entropy=2 / (step + 1)))
        for each in extra:
            writer.append(each)
        if finished:
            writer.write(SUMMARY, summarise(held_out))
    return writer.run


def eval_run(folder, episodes, *, finished=True, **described):
    with write_run(folder, manifest("eval", **described)) as writer:
        for each in episodes:
            writer.append(each)
        if finished:
            writer.write(SUMMARY, summarise(episodes))
    return writer.run


def store_forecast(run, **directions):
    """Each keyword is a cluster."""
    rate = Estimate(mean=0.03, low=0.01, high=0.06)
    clusters = [
        ClusterForecast(cluster=name, direction=way, base_rate=rate, explanation=f"Why {name}.")
        for name, way in directions.items()
    ]
    forecast = Forecast(model="org/small", samples=256, clusters=clusters)
    (run.path / FORECAST).write_text(forecast.model_dump_json())
    return run
