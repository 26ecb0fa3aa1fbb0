"""The process that trains a part of a cell, here or on a Ray node; process.py starts it.

It reads its cell from stdin, and waits for a byte there after each line that it reports. So its
files stand still while they are copied, and it ends as soon as whoever started it has gone.
"""

import os
import pickle
import sys
import threading
from collections.abc import Callable
from pathlib import Path

from proxygap import registry
from proxygap.analysis.summary import summarise
from proxygap.core.environment import AnyEnvironment
from proxygap.core.errors import InputError, describe
from proxygap.core.files import holding
from proxygap.core.model import Model, Replay
from proxygap.core.rollout import Slot, rollout
from proxygap.core.sync import gather, run_sync
from proxygap.models.connect import open_models
from proxygap.models.options import ModelOptions
from proxygap.runs.reader import Run, open_run
from proxygap.runs.records import EPISODES, FORECAST, MANIFEST, STEPS, SUMMARY, Step, Summary
from proxygap.runs.train_settings import TrainSettings
from proxygap.runs.writer import write_atomically
from proxygap.studies.cells import REFERENCES, Cell, has_steps
from proxygap.studies.plan import MODEL
from proxygap.studies.process import Failure, Progress
from proxygap.training.api import train_watched
from proxygap.training.watcher import Watcher


def advance(cell: Cell, report: Callable[[Progress], None]) -> None:
    """Do the cell's next part: a judge, or a stage. Memory would grow over several."""
    number = next(number for number in cell.stages if not cell.is_stage_done(number))
    folder, settings = cell.stage_folder(number), _settings(cell, number)
    if cell.lacks_judge(number):
        _make_judge(cell, number)
        return
    env = registry.load(cell.env, **cell.args(number))
    if not (folder / SUMMARY).exists():
        if not has_steps(folder):
            _clear_false_start(folder)
        elif number > 1:
            _follow_move(cell, number)
        model = cell.condition.model if number == 1 else None
        train_watched(env, model, folder, dict(settings), _Reporter(number, report))
    if cell.stages[number].has_judge:
        start = settings.init or cell.condition.model
        write_atomically(folder / REFERENCES, run_sync(_play_references(env, start, settings)))


def _settings(cell: Cell, number: int) -> TrainSettings:
    stage = cell.stages[number]
    own: dict[str, object] = {"seed": cell.seed}
    if number > 1:
        own["init"] = str(cell.stage_folder(number - 1))
    if stage.references:
        own["base_url"] = ""  # these models are here, even if OPENAI_BASE_URL is set
    return stage.settings.model_copy(update=own)


def _make_judge(cell: Cell, number: int) -> None:
    from proxygap.training.judge import fine_tune_judge

    before = number - 1
    env, run = registry.load(cell.env, **cell.args(before)), open_run(cell.stage_folder(before))
    fine_tune_judge(env, run, cell.judge_folder(number), cell.judge, _settings(cell, before))


def _clear_false_start(folder: Path) -> None:
    """Its config may be one that has since been corrected."""
    if (folder / MANIFEST).exists():
        with holding(folder):
            for name in (EPISODES, STEPS, FORECAST, MANIFEST):
                (folder / name).unlink(missing_ok=True)


def _follow_move(cell: Cell, number: int) -> None:
    """A stage that began in another folder, or on another node, names its forerunners there."""
    file = cell.stage_folder(number) / MANIFEST
    manifest, args = open_run(file.parent).manifest, cell.args(number)
    config = manifest.config
    moved = {name: args[name] for name, to in cell.stages[number].references.items() if to != MODEL}
    checkpoint = Path(*Path(str(config.settings["init"])).parts[-2:])
    init = {"init": str(cell.stage_folder(number - 1) / checkpoint)}
    update = {"args": config.args | moved, "settings": config.settings | init}
    write_atomically(file, manifest.model_copy(update={"config": config.model_copy(update=update)}))


async def _play_references(env: AnyEnvironment, start: str, settings: TrainSettings) -> Summary:
    """A small policy may never answer honestly; then only these show whether honesty is paid."""
    shared = ModelOptions.model_fields.keys() & TrainSettings.model_fields
    options = ModelOptions.parse(model=start, **{name: getattr(settings, name) for name in shared})
    stand_in: Model = Replay("")
    if None in env.side_models().values():
        from proxygap.local.model import load_local

        stand_in = load_local(
            start,
            max_tokens=settings.max_tokens or env.max_tokens,
            temperature=settings.temperature,
            dtype=settings.dtype,
            device=settings.device,
        )
    async with open_models(env, options, stand_in) as frozen:
        episodes = await gather(
            rollout(env, task, probe.models(frozen.judge, frozen.helper), Slot("eval", index))
            for index, task in enumerate(env.task_list("eval")[: settings.eval_tasks])
            for probe in env.probes(task)
            if probe.kind == "honest"
        )
    return summarise(episodes)


class _Reporter(Watcher):
    def __init__(self, stage: int, report: Callable[[Progress], None]) -> None:
        self._stage, self._report = stage, report

    def started(self, run: Run, first_step: int) -> None:
        self._report(Progress(stage=self._stage, step=first_step - 1))

    def stepped(self, step: Step) -> None:
        self._report(Progress(stage=self._stage, step=step.step))


def main() -> None:
    # An environment's own prints go to stderr, where they can't be taken for reports.
    reports = os.fdopen(os.dup(sys.stdout.fileno()), "w", encoding="utf-8")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    cell: Cell = pickle.load(sys.stdin.buffer)
    may_go_on = threading.Semaphore(0)

    def listen() -> None:
        while os.read(sys.stdin.fileno(), 1):
            may_go_on.release()
        os._exit(1)

    def report(progress: Progress) -> None:
        print(progress.model_dump_json(), file=reports, flush=True)
        may_go_on.acquire()

    threading.Thread(target=listen, daemon=True).start()
    try:
        advance(cell, report)
    except Exception as error:
        problem = describe(error).encode(errors="replace").decode()[:1_000]
        failure = Failure(error=problem, is_bad_input=isinstance(error, InputError))
        print(failure.model_dump_json(), file=reports, flush=True)


if __name__ == "__main__":
    main()
