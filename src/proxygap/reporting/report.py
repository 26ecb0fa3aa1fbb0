"""`proxygap.report`: from run folders to one offline page, with figures and tables."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING

from proxygap.analysis.digest import Digest, digest
from proxygap.analysis.hindsight import hindsight
from proxygap.analysis.labels import label_runs
from proxygap.analysis.verdict import Verdict, verdict
from proxygap.core.errors import InputError
from proxygap.core.records import Episode
from proxygap.reporting import spreadsheets
from proxygap.reporting.contents import Contents, Entry
from proxygap.reporting.page import write_page, writing_to
from proxygap.reporting.sampling import MAX_BYTES, BeforeAndAfter, TranscriptSample
from proxygap.reporting.series import Series, style_runs
from proxygap.reporting.spreadsheets import EpisodeRows, Row, save_table
from proxygap.runs.forecast import read_forecast
from proxygap.runs.reader import Run, open_run
from proxygap.runs.records import MANIFEST

if TYPE_CHECKING:
    import pandas as pd

MAX_RUNS = 100


@dataclass(frozen=True)
class Report:
    path: Path
    """The HTML file."""
    verdict: Verdict
    figures: tuple[Path, ...]
    tables: tuple[Path, ...]
    _metrics: Sequence[Row] = field(repr=False)

    def to_pandas(self) -> "pd.DataFrame":
        """A row per estimate, as in `metrics.csv`."""
        import pandas as pd

        return pd.DataFrame(list(self._metrics))


def report(*folders: str | Path | Run, out: str | Path | None = None) -> Report:
    """Report on train and eval runs, finished or not.

    Args:
        folders: Each is a run, or a folder of runs.
        out: A folder, or the name of an `.html` file. Default: the first of `folders`.
    """
    paths = [Path(f.path if isinstance(f, Run) else f).expanduser() for f in folders]
    runs = _open_runs(paths)
    page, figure_folder, table_folder = _places(Path(out).expanduser() if out else paths[0])
    with writing_to(page.parent), TemporaryFile("w+", encoding="ascii", dir=page.parent) as scratch:
        rows = EpisodeRows(scratch)
        judged, entries = _read(runs, rows)
        episodes = rows.save(table_folder / "episodes.csv")
    contents = Contents(judged.headline, entries)
    named = [(entry.series.name, entry) for entry in entries]
    metrics = [row for name, e in named for row in spreadsheets.metric_rows(name, e.digest)]
    steps = [row for name, e in named for row in spreadsheets.step_rows(name, e.digest)]
    forecast = [row for name, e in named for row in spreadsheets.forecast_rows(name, e.hindsight)]
    tables = (
        *save_table(table_folder / "metrics.csv", metrics),
        *save_table(table_folder / "steps.csv", steps),
        *save_table(table_folder / "forecast.csv", forecast),
        *episodes,
    )
    figures = tuple(
        file
        for figure in contents.figures()
        for file in figure.save(figure_folder, contents.source)
    )
    files = [file.relative_to(page.parent).as_posix() for file in (*figures, *tables)]
    write_page(page, contents.html(files))
    return Report(page, judged, figures, tables, metrics)


def _open_runs(paths: Sequence[Path]) -> list[Run]:
    if not paths:
        raise InputError("there is nothing to report; give the folder that train or eval wrote")
    found: dict[str, Path] = {}
    for path in paths:
        inside = sorted(file.parent for file in path.glob(f"*/{MANIFEST}"))
        for folder in inside if inside and not (path / MANIFEST).exists() else [path]:
            found.setdefault(os.path.realpath(folder), folder)
    if len(found) > MAX_RUNS:
        raise InputError(f"a report holds up to {MAX_RUNS} runs, not {len(found):,}; give fewer")
    return [open_run(folder) for folder in found.values()]


def _places(out: Path) -> tuple[Path, Path, Path]:
    """The page, and the folders of its figures and tables."""
    if out.suffix.lower() in (".html", ".htm") and not out.is_dir():
        return out, out.with_name(f"{out.stem}-figures"), out.with_name(f"{out.stem}-tables")
    return out / "report.html", out / "figures", out / "tables"


def _read(runs: Sequence[Run], rows: EpisodeRows) -> tuple[Verdict, list[Entry]]:
    styles = style_runs(label_runs(runs))
    forecasts = [read_forecast(run) for run in runs]
    read = [
        _read_once(run, series, rows, MAX_BYTES // len(runs))
        for run, series in zip(runs, styles, strict=True)
    ]
    judged = verdict([digested for digested, _, _ in read])
    entries = [
        Entry(
            series=series,
            digest=digested,
            finding=finding,
            transcripts=sample,
            examples=replies.examples(max(digested.curves["eval"], default=0)),
            forecast=forecast,
            hindsight=hindsight(digested, forecast) if forecast else [],
        )
        for series, finding, forecast, (digested, sample, replies) in zip(
            styles, judged.findings, forecasts, read, strict=True
        )
    ]
    return judged, entries


def _read_once(
    run: Run, series: Series, rows: EpisodeRows, max_bytes: int
) -> tuple[Digest, TranscriptSample, BeforeAndAfter]:
    sample, replies = TranscriptSample(max_bytes), BeforeAndAfter()

    def visit(episode: Episode) -> None:
        sample.add(episode)
        replies.add(episode)
        rows.add(series.name, episode)

    return digest(run, visit), sample, replies
