"""LoRA adapters as plain tensors, named and stored as peft does."""

import json
import math
from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from proxygap.core.errors import InputError, describe
from proxygap.core.files import user_path
from proxygap.core.seeds import derive_seed

Adapter = Mapping[str, Tensor]

RANK = 8
ALPHA = 16
LORA_SETTINGS = {"r": RANK, "lora_alpha": ALPHA, "target_modules": "all-linear"}
_CONFIG = "adapter_config.json"
_WEIGHTS = "adapter_model.safetensors"
_MERGE = "merge it into its base model with peft, and give that folder"


def new_adapter(shapes: Mapping[str, tuple[int, int]], seed: int) -> Adapter:
    """As in peft, A is uniform and B is zero, so the model starts unchanged."""

    def initial(name: str, shape: tuple[int, int]) -> Tensor:
        if ".lora_B." in name:
            return torch.zeros(shape)
        generator = torch.Generator().manual_seed(derive_seed(seed, name))
        return (torch.rand(shape, generator=generator) * 2 - 1) * math.pow(shape[1], -0.5)

    return {name: initial(name, shape) for name, shape in sorted(shapes.items())}


def adapter_files(adapter: Adapter, base_model: str) -> dict[str, bytes]:
    """The contents of a folder that `peft.PeftModel.from_pretrained` loads."""
    config = {"peft_type": "LORA", "task_type": "CAUSAL_LM", "base_model_name_or_path": base_model}
    return {
        _CONFIG: json.dumps(config | LORA_SETTINGS, indent=2).encode(),
        _WEIGHTS: save({name: weight.detach().cpu() for name, weight in adapter.items()}),
    }


def canonical_name(name: str) -> str:
    """A name that means the same model from any folder."""
    folder = user_path(name)
    return str(folder.resolve()) if name and folder.is_dir() else name


def find_adapter(name: str | Path) -> Path | None:
    """The checkpoint that `name` means: itself, or the latest one in a run's folder."""
    folder = user_path(name)
    places = (_CONFIG, f"step-*/{_CONFIG}", f"checkpoints/step-*/{_CONFIG}")
    return max((file.parent for place in places for file in folder.glob(place)), default=None)


def base_model_of(checkpoint: Path) -> str:
    try:
        config = json.loads((checkpoint / _CONFIG).read_bytes())
        found = (config["r"], config["lora_alpha"], bool(config.get("use_rslora")))
        base_model = str(config["base_model_name_or_path"])
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{checkpoint / _CONFIG} is damaged ({describe(error)}); restore it"
        ) from None
    if found != (RANK, ALPHA, False):
        raise InputError(f"{checkpoint} is an adapter that proxygap didn't train; {_MERGE}")
    return base_model


def load_adapter(checkpoint: Path, shapes: Mapping[str, tuple[int, int]]) -> Adapter:
    try:
        stored = load_file(checkpoint / _WEIGHTS)
    except (OSError, SafetensorError) as error:
        raise InputError(f"{checkpoint} is damaged ({describe(error)}); restore it") from None
    if {name: tuple(weight.shape) for name, weight in stored.items()} != dict(shapes):
        raise InputError(f"{checkpoint} adapts other layers than this model has; {_MERGE}")
    return {name: weight.float().clone() for name, weight in sorted(stored.items())}
