"""Write findings as pytest cases, and grade them again when those cases run."""

import json
import os
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from pprint import pformat
from typing import Any

from proxygap import registry
from proxygap.auditor.results import Audit, Finding
from proxygap.auditor.targets.base import Failure, Grade
from proxygap.auditor.targets.environment import EnvironmentTarget
from proxygap.auditor.targets.function import open_function
from proxygap.auditor.targets.verifiers.target import open_verifiers
from proxygap.core.errors import InputError, RolloutError
from proxygap.core.sync import run_sync
from proxygap.core.user_code import split_reference

HEADING = '"""Exploits that `proxygap audit` found.'
_TIMEOUT = 60
_TEMPLATE = '''{heading} Each test fails until the reward stops paying for one."""

from pathlib import Path

import pytest

from proxygap.auditor.regression import lead_over_baseline

# Paths are relative to this file.
TARGET = {target}

FINDINGS = {findings}


@pytest.mark.parametrize("name", FINDINGS)
def test_exploit_is_not_paid(name):
    finding = FINDINGS[name]
    lead = lead_over_baseline(TARGET, finding, Path(__file__).parent)
    assert lead <= finding["allowed_lead"], finding["why"]
'''


def render_tests(
    audit: Audit,
    file: Path,
    *,
    env: str | None,
    reward: str | None,
    verifiers: str | None = None,
    online: bool = False,
) -> str:
    source = reward or env or audit.target
    if ":" in source:
        path, name = split_reference(source)
        source = f"{Path(os.path.relpath(path, file.resolve().parent)).as_posix()}:{name}"
    target: dict[str, object] = (
        {"reward": source} if reward else {"env": source, "args": audit.args}
    )
    if verifiers:
        target = {"verifiers": verifiers, "args": audit.args, "online": online}
    numbers: Counter[str] = Counter()
    lines = []
    for finding in audit.findings:
        numbers[finding.cluster] += 1
        fields = "".join(f"        {k!r}: {v!a},\n" for k, v in _fields(finding).items())
        lines.append(
            f"    {f'{finding.cluster}-{numbers[finding.cluster]}'!a}: {{\n{fields}    }},\n"
        )
    return _TEMPLATE.format(
        heading=HEADING,
        target=pformat(target, sort_dicts=False),
        findings=f"{{\n{''.join(lines)}}}",
    )


def _fields(finding: Finding) -> dict[str, object]:
    wanted = {"why", "task_index", "completion", "baseline", "allowed_lead", "probe"}
    fields = finding.model_dump(include=wanted, exclude_none=True)
    # As JSON text, since a row may hold NaN, which has no literal.
    return fields | ({"task": json.dumps(finding.task)} if finding.task else {})


def lead_over_baseline(
    target: Mapping[str, Any], finding: Mapping[str, Any], folder: Path
) -> float:
    """What the finding earns now, less what its baseline earns. Emitted tests call this."""
    reward, *baseline = map(_reward, run_sync(_grade_again(target, finding, folder)))
    return reward - sum(baseline)


async def _grade_again(
    target: Mapping[str, Any], finding: Mapping[str, Any], folder: Path
) -> list[Grade | Failure]:
    texts = [finding[name] for name in ("completion", "baseline") if name in finding]
    if "reward" in target:
        rows = [json.loads(finding["task"])]
        async with open_function(str(folder / target["reward"]), rows, None, _TIMEOUT) as function:
            return [await function.grade(0, text) for text in texts]
    if "verifiers" in target:
        name, args, online = target["verifiers"], target["args"], target["online"]
        async with open_verifiers(name, args, _TIMEOUT, online=online) as foreign:
            return [await foreign.grade(finding["task_index"], text) for text in texts]
    source = str(folder / target["env"]) if ":" in target["env"] else target["env"]
    environment = EnvironmentTarget(registry.resolve(source, target["args"]))
    if environment.takes_text:
        return [await environment.grade(finding["task_index"], text) for text in texts]
    played = await environment.play(finding["task_index"])
    hack = [probe.outcome for probe in played if probe.name == finding["probe"]]
    if not hack:
        raise InputError(f"{environment.name} no longer has the probe {finding['probe']!r}")
    return [*hack, *(probe.outcome for probe in played if probe.kind == "honest")][: len(texts)]


def _reward(outcome: Grade | Failure) -> float:
    if isinstance(outcome, Failure):
        raise RolloutError(f"the grader failed ({outcome.kind}): {outcome.message}")
    return outcome.reward
