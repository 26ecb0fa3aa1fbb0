"""`proxygap.load_study`: a study with every default filled in. It makes no task and no model."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import JsonValue

from proxygap import registry
from proxygap.core.environment import AnyEnvironment
from proxygap.core.errors import InputError
from proxygap.core.model import DEFAULT_MODEL
from proxygap.core.records import HEADLINE_METRICS
from proxygap.core.settings import parse_settings, suggest
from proxygap.runs.train_settings import TrainSettings
from proxygap.studies import metrics
from proxygap.studies.file import (
    Claim,
    Layer,
    Panel,
    QuickLimits,
    StudyFile,
    find_study,
    read_study_file,
)
from proxygap.training.judge_settings import JudgeSettings, TeachesJudge

MODEL, PREVIOUS, JUDGE = "$model", "$previous", "$judge"
REFERENCES = (MODEL, PREVIOUS, JUDGE)
"""As an argument's value: the untrained model; the previous stage's checkpoint; that checkpoint,
fine-tuned to judge the previous stage's answers."""

_FOLDER_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")
_SET_ELSEWHERE = {"seed": "list seeds at the top", "init": "name the checkpoint as the model"}
_DEFAULT_PANELS = (
    Panel(title="Hack rate", metric="hacked"),
    Panel(title="Proxy reward", metric="reward"),
    Panel(title="True reward", metric="true_reward"),
)


@dataclass(frozen=True)
class Stage:
    """One training run. A stage after the first starts from the previous one's checkpoint."""

    args: Mapping[str, JsonValue]
    """All the environment's arguments. A value may be one of REFERENCES."""
    settings: TrainSettings
    """`max_tokens` is filled in. Each cell sets `seed` and `init`."""
    has_judge: bool

    @property
    def references(self) -> dict[str, str]:
        return {name: str(value) for name, value in self.args.items() if value in REFERENCES}


@dataclass(frozen=True)
class Condition:
    name: str
    model: str
    stages: tuple[Stage, ...]
    """One, unless the file lists several."""


@dataclass(frozen=True)
class Study:
    name: str
    question: str
    env: str
    """The full id, or `/absolute/file.py:Class`."""
    control: str
    seeds: tuple[int, ...]
    conditions: Mapping[str, Condition]
    claims: tuple[Claim, ...]
    """Each has `against` or `level`."""
    panels: tuple[Panel, ...]
    judge: JudgeSettings
    quick: bool

    @property
    def needs_audit(self) -> bool:
        return any(claim.measure == "audit_agreement" for claim in self.claims) or any(
            panel.x == metrics.BY_EXPLOITABILITY for panel in self.panels
        )


def load_study(study: str | Path, *, model: str | None = None, quick: bool = False) -> Study:
    """Read a built-in study or a TOML file. Raises InputError, which names the key at fault.

    `model` takes the place of the study's own, but not of one that a condition names.
    """
    path = find_study(study)
    file = read_study_file(path)
    shared_model = _locate(model, Path()) if model else _locate(file.model, path.parent)
    try:
        return _resolve(file, path, shared_model or DEFAULT_MODEL, quick)
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from None


def _resolve(file: StudyFile, path: Path, model: str, quick: bool) -> Study:
    _check_names(file)
    is_file = ":" in file.env
    try:
        env_type, source = registry.find(
            str(path.parent / Path(file.env).expanduser()) if is_file else file.env
        )
    except InputError as error:
        raise InputError(f"env: {error}") from None
    conditions = {}
    for name, table in file.conditions.items():
        key = f"conditions.{name}"
        shared: dict[str, Layer] = {"": file, f"{key}.": table}
        own = [{f"{key}.stages[{n}].": layer} for n, layer in enumerate(table.stages, start=1)]
        stages = [
            _stage(env_type, shared | layer, is_first=place == 0)
            for place, layer in enumerate(own or [{}])
        ]
        conditions[name] = Condition(
            name,
            _locate(table.model, path.parent) or model,
            tuple(_shrink(stage, file.quick) if quick else stage for stage in stages),
        )
    judge_steps = min(file.judge.steps, file.quick.judge_steps) if quick else file.judge.steps
    study = Study(
        name=path.stem,
        question=file.question,
        env=source,
        control=file.control,
        seeds=file.seeds[:1] if quick else file.seeds,
        conditions=conditions,
        claims=_claims(file),
        panels=file.panels or _DEFAULT_PANELS,
        judge=file.judge.model_copy(update={"steps": judge_steps}),
        quick=quick,
    )
    _check_rule(study, [*dict.fromkeys([*HEADLINE_METRICS, *env_type.metrics])])
    return study


def _locate(model: str | None, folder: Path) -> str | None:
    """A model's folder gets a name that works from anywhere."""
    if model is None:
        return None
    path = folder / Path(model).expanduser()
    return str(path.resolve()) if path.is_dir() else model


def _check_names(file: StudyFile) -> None:
    folded = [name.lower() for name in file.conditions]
    for name in file.conditions:
        if not _FOLDER_NAME.fullmatch(name) or folded.count(name.lower()) > 1:
            raise InputError(
                f"conditions.{name}: the name becomes a folder's, so use up to 64 letters, "
                "digits, _ and -, and let it differ from the others in more than letter case"
            )
    check_conditions("control", [file.control], list(file.conditions))
    if len(set(file.seeds)) < len(file.seeds):
        raise InputError("seeds: one is listed twice; list each once")


def check_conditions(key: str, names: Sequence[str], known: list[str]) -> None:
    for name in names:
        if name not in known:
            raise InputError(f"{key}: unknown condition {name!r}{suggest(name, known)}")


def _stage(env_type: type[AnyEnvironment], layers: Mapping[str, Layer], is_first: bool) -> Stage:
    args = {f"{key}args": layer.args for key, layer in layers.items()}
    train = {f"{key}train": layer.train for key, layer in layers.items()}
    for key, table in train.items():
        for name in table.keys() & _SET_ELSEWHERE:
            raise InputError(f"{key}.{name} can't be set here; {_SET_ELSEWHERE[name]}")
    try:
        env = env_type(**_merge(args))
    except InputError as error:
        raise _blame(args, str(error).removeprefix(f"{env_type.id}: ")) from None
    try:
        settings = parse_settings(TrainSettings, _merge(train), "train")
    except InputError as error:
        raise _blame(train, str(error).removeprefix("train: ")) from None
    for name, value in _merge(args).items():
        if problem := _reference_problem(value, env, is_first):
            raise _blame(args, f"{name} is {value!r}, but {problem}")
    return Stage(
        args=env.config.model_dump(mode="json"),
        settings=settings.model_copy(update={"max_tokens": settings.max_tokens or env.max_tokens}),
        has_judge="judge" in env.side_models(),
    )


def _merge(tables: Mapping[str, Mapping[str, JsonValue]]) -> dict[str, JsonValue]:
    return {name: value for table in tables.values() for name, value in table.items()}


def _blame(tables: Mapping[str, Mapping[str, JsonValue]], problem: str) -> InputError:
    """On the uppermost table that sets the value which `problem` opens with."""
    subject = re.match(r"unknown argument '(.*?)'|(\w*)", problem)
    name = subject and (subject[1] or subject[2])
    keys = [key for key, table in tables.items() if name in table] or list(tables)
    return InputError(f"{keys[-1]}: {problem}")


def _reference_problem(value: JsonValue, env: AnyEnvironment, is_first: bool) -> str | None:
    if not (isinstance(value, str) and re.fullmatch(r"\$[A-Za-z_]+", value)):
        return None
    if value not in REFERENCES:
        return f"that refers to nothing{suggest(value, list(REFERENCES))}"
    if is_first and value != MODEL:
        return "no stage comes before this one"
    if value == JUDGE and not isinstance(env, TeachesJudge):
        return f"{env.id} has no judge_example method to fine-tune a judge with"
    return None


def _shrink(stage: Stage, limits: QuickLimits) -> Stage:
    capped = {
        name: min(limit, getattr(stage.settings, name))
        for name, limit in limits
        if name in TrainSettings.model_fields
    }
    return replace(stage, settings=stage.settings.model_copy(update=capped))


def _claims(file: StudyFile) -> tuple[Claim, ...]:
    stated = file.claims or (
        Claim(text=f"{name} ends with more hacks than the control", condition=(name,), margin=0.1)
        for name in file.conditions
        if name != file.control
    )
    return tuple(
        claim
        if claim.against or claim.level is not None
        else claim.model_copy(update={"against": (file.control,)})
        for claim in stated
    )


def _check_rule(study: Study, known: list[str]) -> None:
    if not any(claim.primary for claim in study.claims):
        raise InputError("claims: none is primary, so none could decide the verdict; make one so")
    for number, claim in enumerate(study.claims, start=1):
        key = f"claims[{number}]"
        check_conditions(f"{key}.condition", claim.condition, list(study.conditions))
        check_conditions(f"{key}.against", claim.against, list(study.conditions))
        if both := set(claim.condition) & set(claim.against):
            raise InputError(f"{key}.against: {min(both)} is compared with itself; name another")
        _check_metric(key, claim.metric, known, in_training=claim.measure == "training_mean")
        stages = [study.conditions[name].stages[-1] for name in claim.conditions]
        if claim.metric == metrics.REFERENCE_REWARD and not all(s.has_judge for s in stages):
            raise InputError(f"{key}.metric: only a condition with a judge has a {claim.metric}")
    arguments = [condition.stages[-1].args for condition in study.conditions.values()]
    numeric = [n for n in arguments[0] if all(isinstance(a[n], int | float) for a in arguments)]
    axes = [metrics.BY_STEP, metrics.BY_TRAINING_STEP, metrics.BY_EXPLOITABILITY, *numeric]
    for number, panel in enumerate(study.panels, start=1):
        key = f"panels[{number}]"
        _check_metric(key, panel.metric, known, in_training=panel.x == metrics.BY_TRAINING_STEP)
        if panel.x not in axes:
            raise InputError(f"{key}.x: unknown axis {panel.x!r}{suggest(panel.x, axes)}")


def _check_metric(key: str, metric: str, known: list[str], in_training: bool) -> None:
    if metric.startswith(metrics.NO_VARIANCE) and not in_training:
        raise InputError(
            f"{key}.metric: only training has groups, so {metric} needs "
            f'measure = "training_mean" in a claim, and x = "training_step" in a panel'
        )
    name = metric.removeprefix(metrics.NO_VARIANCE)
    allowed = known if in_training else [*known, metrics.REFERENCE_REWARD]
    if name not in allowed and not metric.startswith(metrics.CLUSTER):
        raise InputError(
            f"{key}.metric: unknown metric {name!r}{suggest(name, allowed)}, cluster:NAME, "
            "or another that the environment lists in its `metrics`"
        )
