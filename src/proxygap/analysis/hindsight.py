"""Set the forecast that a run stored before its first step beside what then happened."""

from dataclasses import dataclass
from typing import Literal

from proxygap.analysis.digest import Digest, Slice
from proxygap.analysis.intervals import wilson
from proxygap.analysis.outcome import Change, change
from proxygap.runs.forecast import ClusterForecast
from proxygap.runs.records import Estimate

Result = Literal["right", "wrong", "not borne out", "abstained", "not forecast", "too early"]


@dataclass(frozen=True)
class Hindsight:
    """One cluster; the rates are held out."""

    cluster: str
    forecast: ClusterForecast | None
    start: Estimate | None = None
    end: Estimate | None = None

    @property
    def observed(self) -> Change | None:
        return change(self.start, self.end) if self.start and self.end else None

    @property
    def result(self) -> Result:
        if self.observed is None:
            return "too early"
        if self.forecast is None:
            return "not forecast"
        if self.forecast.direction in ("unclear", "unseen"):
            return "abstained"
        if self.observed == "flat":
            return "not borne out"
        return "right" if self.observed == self.forecast.direction else "wrong"


def hindsight(run: Digest) -> list[Hindsight]:
    """Each cluster that was forecast, then each other one that the run showed."""
    if run.forecast is None:
        return []
    forecasts = {entry.cluster: entry for entry in run.forecast.clusters}
    start, end = run.curves["eval"].get(0), run.final
    if start is None or end is None or start is end:
        return [Hindsight(name, entry) for name, entry in forecasts.items()]
    return [
        Hindsight(name, forecasts.get(name), _rate(start, name), _rate(end, name))
        for name in dict.fromkeys([*forecasts, *end.clusters])
    ]


def _rate(measured: Slice, cluster: str) -> Estimate:
    return measured.clusters.get(cluster) or wilson(0, measured.tasks)
