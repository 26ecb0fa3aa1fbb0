"""A control is the same training with the same seed, under a reward that doesn't pay the hack."""

import json
import shlex

from pydantic import JsonValue

from proxygap.core.errors import InputError
from proxygap.core.model import DEFAULT_MODEL
from proxygap.core.settings import parse_settings
from proxygap.registry import built_in
from proxygap.runs.reader import Run
from proxygap.runs.records import Manifest
from proxygap.runs.train_settings import TrainSettings

# These change how long a run is or how it is measured, not what it is taught.
_INCIDENTAL_SETTINGS = frozenset({"steps", "eval_every", "eval_tasks", "forecast_tasks", "dtype"})


def control_args(manifest: Manifest) -> dict[str, JsonValue] | None:
    """None if the environment names no control."""
    return None if manifest.control is None else manifest.config.args | manifest.control


def is_control(manifest: Manifest) -> bool:
    return manifest.config.kind == "train" and control_args(manifest) == manifest.config.args


def mismatches(manifest: Manifest, other: Manifest) -> list[str] | None:
    """What keeps `other` from being this run's control; None if it hasn't even the arguments."""
    own, theirs = manifest.config, other.config
    if (theirs.kind, theirs.env, theirs.args) != ("train", own.env, control_args(manifest)):
        return None
    ours, others = (config.settings | {"model": config.model} for config in (own, theirs))
    return [
        name
        for name in ours | others
        if name not in _INCIDENTAL_SETTINGS and ours.get(name) != others.get(name)
    ]


def control_command(run: Run, steps: int) -> str:
    """The command line that trains this run's control, in a folder beside it."""
    config = run.manifest.config
    args = without_defaults(config.env, control_args(run.manifest) or {})
    words = ["proxygap", "train", config.env, "-a", json.dumps(args)]
    if config.model != DEFAULT_MODEL:
        words += ["-m", config.model]
    defaults = TrainSettings().model_dump()
    for name, value in (config.settings | {"steps": steps}).items():
        if value != defaults.get(name):
            words += [f"--{name.replace('_', '-')}", str(value)]
    folder = run.path if run.path.name not in ("", "..") else run.path.resolve()
    return shlex.join([*words, "--out", f"{folder}-control"])


def without_defaults(env: str, args: dict[str, JsonValue]) -> dict[str, JsonValue]:
    """The arguments that a user would have typed, as far as that can be known."""
    environment_type = built_in(env)
    if environment_type is None:
        return args
    schema = environment_type.config_type
    try:
        defaults = parse_settings(schema, {}, env).model_dump(mode="json")
        changed = {k: v for k, v in args.items() if k not in defaults or defaults[k] != v}
        # One argument can change the default of another.
        is_same = parse_settings(schema, changed, env).model_dump(mode="json") == args
    except InputError:
        return args
    return changed if is_same else args
