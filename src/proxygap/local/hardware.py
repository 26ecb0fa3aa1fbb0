"""Choose the device and the number type from what the machine has."""

from dataclasses import dataclass
from typing import Self

import psutil
import torch

from proxygap.core.errors import InputError
from proxygap.core.settings import suggest

_DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16}


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    dtype: torch.dtype

    @classmethod
    def choose(cls, device: str = "auto", dtype: str = "auto") -> Self:
        chosen = _device(device)
        if dtype == "auto":
            dtype = "bfloat16" if has_native_bfloat16(chosen) else "float32"
        if dtype not in _DTYPES:
            raise InputError(f"unknown dtype {dtype!r}{suggest(dtype, ['auto', *_DTYPES])}")
        return cls(chosen, _DTYPES[dtype])

    @property
    def dtype_name(self) -> str:
        return str(self.dtype).removeprefix("torch.")

    @property
    def memory_bytes(self) -> int:
        if self.device.type == "cuda":
            return int(torch.cuda.get_device_properties(self.device).total_memory)
        return int(psutil.virtual_memory().total)


def has_native_bfloat16(device: torch.device) -> bool:
    """Emulated bfloat16 is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return bool(torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported())


def _device(name: str) -> torch.device:
    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    present = ["auto", "cpu", *["cuda"][:gpus], *(f"cuda:{n}" for n in range(gpus))]
    if name.lower() not in present:
        raise InputError(f"this machine has no device {name!r}; use one of: {', '.join(present)}")
    return torch.device(("cuda" if gpus else "cpu") if name.lower() == "auto" else name.lower())
