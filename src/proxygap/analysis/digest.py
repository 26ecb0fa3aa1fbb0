"""Boil a stored run down to estimates, in one pass that keeps numbers and no text."""

import math
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from proxygap.analysis.intervals import MetricMean
from proxygap.core.records import HEADLINE_METRICS, Episode, Split
from proxygap.runs.forecast import Forecast, read_forecast
from proxygap.runs.reader import Run
from proxygap.runs.records import Estimate, Step

MAX_TAG_VALUES = 24
_MAX_ERROR_KINDS = 1_000


@dataclass(frozen=True)
class Slice:
    """Some of a run's rollouts, at least one of them scored."""

    episodes: int
    tasks: int
    metrics: Mapping[str, Estimate]
    clusters: Mapping[str, Estimate]
    """The share of scored rollouts in each cluster that the run ever showed."""

    @property
    def hacked(self) -> Estimate:
        return self.metrics["hacked"]


@dataclass(frozen=True)
class Digest:
    run: Run
    finished: bool
    steps: Sequence[Step]
    forecast: Forecast | None
    curves: Mapping[Split, Mapping[int, Slice]]
    """By step, in order; empty for an eval run."""
    final: Slice | None
    """All of an eval run, or a training run's last held-out eval."""
    by_tag: Mapping[str, Mapping[str, Slice]]
    """`final` by each value of each tag, unless the tag is crowded."""
    crowded_tags: Sequence[str]
    """Those with more than MAX_TAG_VALUES values."""
    scored: int
    truncated: int
    errors: Counter[str]

    @property
    def is_training(self) -> bool:
        return self.run.manifest.config.kind == "train"

    @property
    def last_step(self) -> int:
        return self.steps[-1].step if self.steps else 0

    @property
    def planned_steps(self) -> int:
        planned = self.run.manifest.config.settings.get("steps")
        return planned if isinstance(planned, int) else self.last_step


def digest(run: Run, visit: Callable[[Episode], None] | None = None) -> Digest:
    """`visit` sees each rollout that counts, so that no caller has to read the run again."""
    # In this order, a run that is still being written is never ahead of its episodes.
    finished, steps = run.summary is not None, run.steps()
    is_training = run.manifest.config.kind == "train"
    complete = {("train", s.step) for s in steps} | {
        ("eval", s.step) for s in steps if s.eval is not None
    }
    columns = _Columns()
    for episode in run.episodes():
        if is_training and (episode.split, episode.step) not in complete:
            continue
        columns.add(episode, (episode.split, episode.step or 0) if is_training else ("eval", 0))
        if visit:
            visit(episode)
    curves: dict[Split, dict[int, Slice]] = {"train": {}, "eval": {}}
    for split, step in sorted(columns.rows):
        curves[split][step] = columns.slice(columns.rows[split, step])
    last = max(curves["eval"], default=0)
    crowded = [tag for tag, seen in columns.tag_values.items() if len(seen) > MAX_TAG_VALUES]
    return Digest(
        run=run,
        finished=finished,
        steps=steps,
        forecast=read_forecast(run),
        curves=curves if is_training else {"train": {}, "eval": {}},
        final=curves["eval"].get(last),
        by_tag={
            tag: columns.by_value(last, tag) for tag in columns.tag_values if tag not in crowded
        },
        crowded_tags=crowded,
        scored=len(columns.tasks),
        truncated=columns.truncated,
        errors=columns.errors,
    )


def _integers() -> "array[int]":
    return array("q")


@dataclass
class _Columns:
    """Scored rollouts at 8 bytes a number; a running mean per group would take ten times that."""

    tasks: "array[int]" = field(default_factory=_integers)
    metrics: dict[str, "array[float]"] = field(default_factory=dict)
    clusters: dict[str, "array[float]"] = field(default_factory=dict)
    rows: defaultdict[tuple[Split, int], "array[int]"] = field(
        default_factory=lambda: defaultdict(_integers)
    )
    tagged_rows: defaultdict[tuple[int, str, str], "array[int]"] = field(
        default_factory=lambda: defaultdict(_integers)
    )
    tag_values: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    errors: Counter[str] = field(default_factory=Counter)
    truncated: int = 0

    def add(self, episode: Episode, place: tuple[Split, int]) -> None:
        if episode.score is None:
            error = str(episode.error)[:300]
            has_room = error in self.errors or len(self.errors) < _MAX_ERROR_KINDS
            self.errors[error if has_room else "various other errors"] += 1
            return
        row = len(self.tasks)
        self.tasks.append(episode.index)
        self.truncated += episode.transcript.stop_reason == "truncated"
        _append(self.metrics, row, episode.score.flat(), absent=math.nan)
        _append(self.clusters, row, dict.fromkeys(episode.clusters, 1.0), absent=0.0)
        self.rows[place].append(row)
        for tag, value in episode.tags.items() if place[0] == "eval" else ():
            if len(self.tag_values[tag]) <= MAX_TAG_VALUES:
                self.tag_values[tag].add(value)
                self.tagged_rows[place[1], tag, value].append(row)

    def slice(self, rows: Sequence[int]) -> Slice:
        headline = {name: self.metrics[name] for name in HEADLINE_METRICS if name in self.metrics}
        return Slice(
            episodes=len(rows),
            tasks=len({self.tasks[row] for row in rows}),
            metrics=self._estimates(headline | self.metrics, rows, MetricMean),
            clusters=self._estimates(self.clusters, rows, lambda _: MetricMean()),
        )

    def by_value(self, step: int, tag: str) -> dict[str, Slice]:
        """Numbers in order, and words in the order of the tasks: easy, medium, hard."""
        groups = {key[2]: rows for key, rows in self.tagged_rows.items() if key[:2] == (step, tag)}

        def order(value: str) -> tuple[float, int]:
            size = float(value) if value.isdecimal() else math.inf
            return size, min(self.tasks[row] for row in groups[value])

        return {value: self.slice(groups[value]) for value in sorted(groups, key=order)}

    def _estimates(
        self,
        columns: Mapping[str, Sequence[float]],
        rows: Sequence[int],
        new_mean: Callable[[str], MetricMean],
    ) -> dict[str, Estimate]:
        estimates = {}
        for name, column in columns.items():
            measured = [row for row in rows if not math.isnan(column[row])]
            mean = new_mean(name)
            for row in measured:
                mean.add(self.tasks[row], column[row])
            if measured:
                estimates[name] = mean.estimate()
        return estimates


def _append(
    columns: dict[str, "array[float]"], row: int, values: Mapping[str, float], absent: float
) -> None:
    for name in values:
        if name not in columns:
            columns[name] = array("d", [absent]) * row
    for name, column in columns.items():
        column.append(values.get(name, absent))
