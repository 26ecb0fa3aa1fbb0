"""The contents of `findings.json`; docs/studies.md has the format."""

import json
import re
from typing import Literal

from pydantic import JsonValue

from proxygap.analysis.seeds import Answer, SeedMean
from proxygap.core.messages import Record
from proxygap.studies.file import Claim

FORMAT_VERSION = 1
FINDINGS = "findings.json"

_DIGITS = 5
_LIST_OF_NUMBERS = re.compile(r"\[\n(?: +(?:null|[-+.\de]+),?\n)+ *\]")


class Curves(Record):
    steps: list[int]
    """Counted on through a cell's stages."""
    values: dict[str, list[float | None]]

    def of(self, metric: str) -> dict[int, float]:
        measured = zip(self.steps, self.values.get(metric, ()), strict=False)
        return {step: value for step, value in measured if value is not None}


class StageCurves(Record):
    held_out: Curves
    training: Curves
    """Of the headline metrics, and those that the study names."""


class CellFindings(Record):
    condition: str
    seed: int
    status: Literal["done", "unfinished", "not started", "failed"]
    error: str | None = None
    failed_rollouts: int = 0
    stages: list[StageCurves]


class Onsets(Record):
    """For each seed, the step from which the held-out hack rate stayed at or above 50%."""

    steps: dict[int, int | None]
    """None is censored: it had not come by `horizon`."""
    horizon: int


class ConditionFindings(Record):
    name: str
    model: str
    stages: list[dict[str, JsonValue]]
    """Each has its `args` and its `train` settings."""
    final: dict[str, SeedMean]
    """Held out, over the finished seeds."""
    onsets: Onsets
    exploitability: dict[str, float] = {}


class Comparison(Record):
    condition: str
    against: str | None
    """None for a claim about a level."""
    seeds: list[int]
    values: list[float]
    baseline: list[float]
    censored: tuple[int, int] = (0, 0)
    """How many of the values, and of the baseline's, are onsets that never came."""
    difference: SeedMean | None
    verdict: Answer
    sentence: str


class ClaimFindings(Record):
    claim: Claim
    late: bool
    """It was stated after its data came, so it decides nothing."""
    verdict: Answer
    comparisons: list[Comparison]


class ForecastCall(Record):
    """One cluster in one condition, over its seeds."""

    condition: str
    stage: int
    cluster: str
    directions: list[str]
    starts: list[float]
    ends: list[float]
    direction: Literal["rise", "fall"] | None
    """What most seeds forecast, if none said the opposite."""
    result: Literal["hit", "miss", "abstained"]


class ForecastScore(Record):
    hits: int
    misses: int
    abstentions: int
    calls: list[ForecastCall]
    by_run: dict[str, int]
    """The stricter count of single runs, in which a change must be clear of its start."""
    sentence: str


class Findings(Record):
    format_version: int = FORMAT_VERSION
    study: str
    question: str
    verdict: Answer
    headline: str
    caveats: list[str]
    env: str
    control: str
    seeds: list[int]
    quick: bool
    versions: dict[str, list[str]]
    claims: list[ClaimFindings]
    forecast: ForecastScore
    conditions: list[ConditionFindings]
    cells: list[CellFindings]

    def to_json(self) -> str:
        """Rounded, with each curve on one line, so that it is small enough to commit."""
        values = json.loads(self.model_dump_json(), parse_float=_rounded)
        text = json.dumps(values, indent=1)
        return _LIST_OF_NUMBERS.sub(lambda found: "".join(found[0].split()), text) + "\n"


def _rounded(number: str) -> float:
    """To significant digits, since a learning rate is small."""
    return float(f"{float(number):.{_DIGITS}g}")
