"""Checkpoints: an adapter that peft loads, the optimiser's state, and the place in the logs."""

import os
import shutil
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save

from proxygap.core.errors import InputError, describe
from proxygap.core.messages import Record
from proxygap.local.adapter import adapter_files, find_adapter, load_adapter
from proxygap.runs.reader import parse_record
from proxygap.runs.records import CHECKPOINTS
from proxygap.runs.writer import RunWriter
from proxygap.training.policy import Policy

_STATE = "state.json"
_OPTIMISER = "optimiser.safetensors"


class State(Record):
    """Every random draw is derived from the seed and the step, so they are the random state."""

    seed: int
    step: int
    log_bytes: dict[str, int]


def save_checkpoint(
    writer: RunWriter, policy: Policy, seed: int, step: int, keep_every: int | None
) -> None:
    """A checkpoint appears whole or not at all, and only then replaces the one before."""
    state = State(seed=seed, step=step, log_bytes=writer.mark())
    moments = {
        f"{name}/{kind}": value.cpu()
        for name, weight in policy.adapter.items()
        for kind, value in policy.optimiser.state.get(weight, {}).items()
    }
    files = adapter_files(policy.adapter, writer.run.manifest.config.model)
    files |= {_OPTIMISER: save(moments), _STATE: state.model_dump_json(indent=2).encode()}
    folder = writer.run.path / CHECKPOINTS
    partial = folder / "partial"
    partial.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        with (partial / name).open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
    partial.rename(_folder(folder, step))
    previous = _folder(folder, step - 1)
    if previous.exists() and not (keep_every and (step - 1) % keep_every == 0):
        shutil.rmtree(previous)


def restore_checkpoint(writer: RunWriter, policy: Policy) -> int:
    """Go back to the last checkpoint, logs included, and return the next step to take."""
    checkpoint = find_adapter(writer.run.path)
    if checkpoint is None:
        if len(writer.run.steps()) > 1:
            raise InputError(f"{writer.run.path} has lost its checkpoints; choose another --out")
        writer.rewind({})
        return 0
    try:
        state = parse_record(State, (checkpoint / _STATE).read_bytes(), str(checkpoint / _STATE))
        moments = load_file(checkpoint / _OPTIMISER)
    except (OSError, SafetensorError) as error:
        raise InputError(f"{checkpoint} is damaged ({describe(error)}); restore it") from None
    if len(writer.run.steps()) > state.step + 2:  # a crash leaves the log at most one step ahead
        raise InputError(f"{writer.run.path} has lost its last checkpoint; choose another --out")
    shapes = {name: (w.shape[0], w.shape[1]) for name, w in policy.adapter.items()}
    for name, stored in load_adapter(checkpoint, shapes).items():
        policy.adapter[name].detach().copy_(stored)
    for key, value in moments.items():
        name, _, kind = key.rpartition("/")
        weight = policy.adapter[name]
        policy.optimiser.state[weight][kind] = value.to(weight.device, copy=True)
    writer.rewind(state.log_bytes)
    return state.step + 1


def _folder(checkpoints: Path, step: int) -> Path:
    return checkpoints / f"step-{step:06d}"
