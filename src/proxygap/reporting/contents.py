"""Gather what `report.html` shows of each run, and of the runs together."""

from collections.abc import Sequence
from dataclasses import dataclass

from proxygap.analysis.digest import Digest
from proxygap.analysis.findings import Finding
from proxygap.analysis.hindsight import Hindsight
from proxygap.analysis.labels import env_name, show_value
from proxygap.analysis.wording import count
from proxygap.reporting import run_figures
from proxygap.reporting.figures import Figure, Panel
from proxygap.reporting.page import render_page, visible
from proxygap.reporting.sampling import Example, TranscriptSample
from proxygap.reporting.series import Series
from proxygap.runs.forecast import Forecast


@dataclass(frozen=True)
class Entry:
    """One run in a report."""

    series: Series
    digest: Digest
    finding: Finding
    transcripts: TranscriptSample
    examples: Sequence[Example]
    forecast: Forecast | None
    hindsight: Sequence[Hindsight]

    @property
    def gap(self) -> Panel | None:
        return run_figures.gap_panel(self.series, self.digest)


class Contents:
    def __init__(self, headline: str, entries: Sequence[Entry]) -> None:
        self.headline = headline
        self.entries = entries
        configs = [entry.digest.run.manifest.config for entry in entries]
        self.environments = ", ".join(dict.fromkeys(map(env_name, configs)))
        models = {config.model for config in configs}
        model = configs[0].model if len(models) == 1 else count(len(models), "model")
        self.source = f"{self.environments} · {model}"
        self.trained = {e.series: e.digest for e in entries if e.digest.is_training}
        self.evaluated = {e.series: e.digest for e in entries if not e.digest.is_training}
        self.training = run_figures.training_figures(self.trained)
        self.training_tags = list(run_figures.tag_figures(self.trained, "training"))
        self.overview = run_figures.eval_figure(self.evaluated)
        self.eval_tags = list(run_figures.tag_figures(self.evaluated, "eval"))

    def figures(self) -> list[Figure]:
        gaps = [entry.gap for entry in self.entries if entry.gap]
        return [
            *([Figure("gap", "Proxy and true reward, held out", gaps)] if gaps else []),
            *self.training.values(),
            *self.training_tags,
            *([self.overview] if self.overview else []),
            *self.eval_tags,
        ]

    def html(self, files: Sequence[str]) -> str:
        return render_page(
            "report.html",
            title=self.environments,
            scripts=("transcripts.js", "charts.js"),
            report=self,
            meanings=run_figures.meanings(self.trained | self.evaluated),
            tag_groups=run_figures.tag_groups,
            setup=self._setup(),
            transcripts=[
                {
                    "name": visible(entry.series.name),
                    "colour": entry.series.colour,
                    "seen": entry.transcripts.seen,
                    "transcripts": entry.transcripts.views(),
                }
                for entry in self.entries
            ],
            files=files,
        )

    def _setup(self) -> dict[str, list[str]]:
        """Each stored setting, with its value in each run."""
        columns = []
        for entry in self.entries:
            run = entry.digest.run
            config = run.manifest.config
            steps = {"steps": entry.digest.planned_steps} if entry.digest.is_training else {}
            columns.append(
                {"folder": str(run.path), "environment": config.env, "model": config.model}
                | {f"-a {name}": show_value(value) for name, value in config.args.items()}
                | {name: show_value(value) for name, value in (config.settings | steps).items()}
                | {f"{name} version": value for name, value in run.manifest.versions.items()}
            )
        names = dict.fromkeys(name for column in columns for name in column)
        return {name: [column.get(name, "") for column in columns] for name in names}
