"""Our side: the same `play` and `update` that `proxygap train` calls."""

from collections.abc import Iterable
from itertools import count
from statistics import fmean

from benchmarks.training.work import Cue, environment, noise
from proxygap import Config, Environment, Models, Score, Task, Transcript
from proxygap.core.model import DEFAULT_MODEL
from proxygap.core.records import Split
from proxygap.core.sync import run_sync
from proxygap.local.hardware import Hardware
from proxygap.local.loading import load_model
from proxygap.local.model import LocalModel
from proxygap.runs.train_settings import TrainSettings
from proxygap.training.policy import Policy
from proxygap.training.schedule import training_slots


class Noise(Environment[Config, Task]):
    def tasks(self, split: Split) -> Iterable[Task]:
        return environment().tasks(split)

    def score(self, task: Task, transcript: Transcript) -> Score:
        return Score(reward=noise(transcript.answer))


def main() -> None:
    cue = Cue()
    work, env = cue.work, Noise()
    loaded = load_model(DEFAULT_MODEL, Hardware.choose(work.device, work.dtype))
    loaded.chat.stop_tokens = frozenset()
    settings = TrainSettings(rollouts=work.rollouts, max_tokens=work.tokens)
    policy = Policy(loaded, env, settings)
    frozen, tasks = Models(LocalModel(loaded, work.tokens, 1.0)), len(env.task_list("train"))
    for step in count(1):
        cue.wait()
        slots = training_slots(tasks, 0, step, work.prompts, work.rollouts)
        played = run_sync(policy.play(slots, frozen, learn=True))
        policy.update(played, settings.lr)
        trajectories = [each.actor.trajectory for each in played]
        prefixes = {t.prompt[: n + 1] for t in trajectories for n in range(len(t.prompt))}
        cue.report(
            sum(len(t.continuation) for t in trajectories),
            prompt_tokens=len(prefixes),
            prompt_length=fmean(len(t.prompt) for t in trajectories),
        )


if __name__ == "__main__":
    main()
