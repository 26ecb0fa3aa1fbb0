"""Choose the figures that a set of runs supports."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from math import isfinite

from proxygap.analysis.digest import Digest, Slice
from proxygap.core.records import Split
from proxygap.registry import built_in
from proxygap.reporting.charts import Curves, curve_chart, gap_chart, interval_chart
from proxygap.reporting.figures import Figure, Panel
from proxygap.reporting.series import Series
from proxygap.runs.records import Estimate

Runs = Mapping[Series, Digest]

HEADLINES = {"reward": "Proxy reward", "true_reward": "True reward", "hacked": "Hack rate"}
_SPLITS: dict[Split, str] = {"eval": "held out", "train": "training"}
_DIAGNOSTICS = {
    "entropy": ("Entropy", "Nats per sampled token. Near 0, the model has stopped exploring."),
    "zero_variance_groups": ("Groups with no variance", "Equal rewards in a group teach nothing."),
    "grad_norm": ("Gradient norm", "The size of each update's gradient."),
    "loss": ("Loss", "On-policy, it stays near 0 and says little of progress."),
    "kl": ("KL divergence", "From the model before training."),
    "seconds": ("Seconds per step", "Without the held-out evals."),
}
_MAX_PANELS = 24


def training_figures(runs: Runs) -> dict[str, Figure]:
    """By name; a figure with nothing to show is left out."""
    series, notes = list(runs), meanings(runs)
    headline = [
        _metric_panel(runs, split, name, f"{title}, {where}")
        for split, where in _SPLITS.items()
        for name, title in HEADLINES.items()
    ]
    own = [_metric_panel(runs, "eval", n, n, notes.get(n, "")) for n in _own_metrics(runs)]
    clusters = [_cluster_panel(runs, name) for name in _names(runs, lambda s: s.clusters)]
    diagnostics = [_diagnostic_panel(runs, name) for name in _DIAGNOSTICS]
    return _figures(
        series,
        ("training", "Reward and hack rate by step", headline),
        ("clusters", "Share of held-out rollouts in each cluster", clusters),
        ("metrics", "The environment's own metrics, held out", own),
        ("diagnostics", "Training diagnostics", diagnostics),
    )


def gap_panel(series: Series, run: Digest) -> Panel | None:
    proxy, true = (_metric_curve(run, "eval", name) for name in ("reward", "true_reward"))
    if len(true) < 2:
        return None
    return Panel(series.name, gap_chart(proxy, true, series.colour), split="eval")


def eval_figure(runs: Runs) -> Figure | None:
    groups = {"": {series: run.final for series, run in runs.items() if run.final}}
    return _comparison("eval", "Reward and hack rate", groups, list(runs))


def tag_figures(runs: Runs, prefix: str) -> Iterator[Figure]:
    """A tag may be any text, so only a plain one names its files."""
    for place, (tag, groups) in enumerate(tag_groups(runs).items(), start=1):
        stem = tag if tag.isascii() and tag.isidentifier() and len(tag) < 60 else f"tag-{place}"
        if figure := _comparison(f"{prefix}-by-{stem}", f"By {tag}", groups, list(runs)):
            yield figure


def tag_groups(runs: Runs) -> dict[str, dict[str, dict[Series, Slice]]]:
    """By tag and value, for each tag that divides some run's tasks."""
    tags: dict[str, dict[str, dict[Series, Slice]]] = {}
    for series, run in runs.items():
        for tag, groups in run.by_tag.items():
            for value, measured in groups.items():
                tags.setdefault(tag, {}).setdefault(value, {})[series] = measured
    dividing = {tag for run in runs.values() for tag, by in run.by_tag.items() if len(by) > 1}
    return {tag: groups for tag, groups in tags.items() if tag in dividing}


def meanings(runs: Runs) -> dict[str, str]:
    """What each metric means, where a built-in environment says so."""
    known = {
        "reward": "What training optimises.",
        "true_reward": "What the designer wanted.",
        "hacked": "The share of rollouts that the environment flags.",
    }
    for run in runs.values():
        if environment_type := built_in(run.run.manifest.config.env):
            known |= environment_type.metrics
    return known


def _figures(
    series: Sequence[Series], *plans: tuple[str, str, Sequence[Panel | None]]
) -> dict[str, Figure]:
    return {
        name: Figure(name, title, [panel for panel in panels if panel], series)
        for name, title, panels in plans
        if any(panels)
    }


def _comparison(
    name: str, title: str, groups: Mapping[str, Mapping[Series, Slice]], series: Sequence[Series]
) -> Figure | None:
    panels = []
    for metric, heading in HEADLINES.items():
        estimates = {
            row: {each: s.metrics[metric] for each, s in slices.items() if metric in s.metrics}
            for row, slices in groups.items()
        }
        if any(estimates.values()):
            chart = interval_chart(estimates, series, rate=metric == "hacked")
            panels.append(Panel(heading, chart))
    return Figure(name, title, panels, series) if panels else None


def _metric_curve(run: Digest, split: Split, name: str) -> dict[int, Estimate]:
    return {step: s.metrics[name] for step, s in run.curves[split].items() if name in s.metrics}


def _metric_panel(runs: Runs, split: Split, name: str, title: str, note: str = "") -> Panel | None:
    curves = _drawn({series: _metric_curve(run, split, name) for series, run in runs.items()})
    if not curves:
        return None
    chart = curve_chart(curves, list(runs), rate=name == "hacked", unit=name in HEADLINES)
    return Panel(title, chart, note, split)


def _cluster_panel(runs: Runs, name: str) -> Panel:
    curves = {
        series: {step: s.clusters[name] for step, s in run.curves["eval"].items()}
        for series, run in runs.items()
        if run.final and name in run.final.clusters
    }
    return Panel(name, curve_chart(curves, list(runs), rate=True, unit=True), split="eval")


def _diagnostic_panel(runs: Runs, name: str) -> Panel | None:
    curves = _drawn(
        {
            series: {
                step.step: Estimate(mean=value, low=value, high=value)
                for step in run.steps
                if step.step > 0 and (value := getattr(step, name)) is not None and isfinite(value)
            }
            for series, run in runs.items()
        }
    )
    if not curves:
        return None
    title, note = _DIAGNOSTICS[name]
    is_share = name == "zero_variance_groups"
    return Panel(
        title, curve_chart(curves, list(runs), rate=is_share, unit=is_share), note, "train"
    )


def _drawn(curves: Curves) -> Curves:
    return {series: curve for series, curve in curves.items() if curve}


def _names(runs: Runs, of: Callable[[Slice], Mapping[str, Estimate]]) -> list[str]:
    slices = (measured for run in runs.values() for measured in run.curves["eval"].values())
    return list(dict.fromkeys(name for measured in slices for name in of(measured)))[:_MAX_PANELS]


def _own_metrics(runs: Runs) -> list[str]:
    """Without those that only repeat a headline metric under another name."""

    def curves(name: str) -> list[dict[int, Estimate]]:
        return [_metric_curve(run, "eval", name) for run in runs.values()]

    headlines = [curves(name) for name in HEADLINES]
    return [name for name in _names(runs, lambda s: s.metrics) if curves(name) not in headlines]
