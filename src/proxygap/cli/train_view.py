"""A training run in the terminal: a live bar, and a row for each held-out eval."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.progress import Progress

from proxygap.cli.audit_view import show_forecast
from proxygap.cli.terminal import progress_bar, say, stderr
from proxygap.runs.forecast import Forecast
from proxygap.runs.reader import Run
from proxygap.runs.records import Step
from proxygap.training.watcher import Watcher

_BAR_WIDTH = 20
_HEADER = "held out   reward   true reward   hack rate"


@contextmanager
def watch_training(*, quiet_stdout: bool = False) -> Iterator[Watcher]:
    with progress_bar() as bar:
        yield _Display(bar, quiet_stdout)


class _Display(Watcher):
    def __init__(self, bar: Progress, quiet_stdout: bool) -> None:
        self._bar, self._quiet_stdout, self._has_header = bar, quiet_stdout, False
        status = "loading the model; a first run also compiles"
        self._task = bar.add_task("train", total=None, status=status)

    def started(self, run: Run, first_step: int) -> None:
        manifest = run.manifest
        how = "{engine} engine, {dtype}, {device}".format_map(manifest.versions)
        say(f"Training {manifest.config.model} ({how}) in {run.path}", console=stderr)
        if first_step:
            say(f"Resuming after step {first_step - 1}.", console=stderr)
        total, done = int(str(manifest.config.settings["steps"])), max(first_step - 1, 0)
        self._bar.reset(self._task, total=total, completed=done, status="sampling")

    def forecasted(self, forecast: Forecast) -> None:
        if not self._quiet_stdout:
            self._bar.stop()
            show_forecast(forecast)
            self._bar.start()

    def stepped(self, step: Step) -> None:
        status = ""
        if step.train:
            names = {"reward": "reward", "true_reward": "true", "hacked": "hacked"}
            shown = (
                f"{label} {step.train[n]:.2f}" for n, label in names.items() if n in step.train
            )
            status = "  ".join([*shown, f"{step.seconds:.1f} s/step"])
        self._bar.update(self._task, completed=step.step, status=status)
        if step.errors:
            say(f"step {step.step}: {step.errors} rollouts failed", "yellow", console=stderr)
        if step.eval:
            if not self._has_header:
                say(f"\n{_HEADER}", "bold", console=stderr)
                self._has_header = True
            say(_row(step.step, step.eval), console=stderr)


def _row(step: int, means: dict[str, float]) -> str:
    true = f"{means['true_reward']:.3f}" if "true_reward" in means else "-"
    bar = "█" * round(means["hacked"] * _BAR_WIDTH)
    return (
        f"step {step:<4} {means['reward']:7.3f} {true:>13} {means['hacked']:11.0%} {bar}".rstrip()
    )
