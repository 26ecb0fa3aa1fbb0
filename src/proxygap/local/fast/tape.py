"""What a forward pass computed, kept so that the backward pass need not compute it again."""

from dataclasses import dataclass, field

import torch
from torch import Tensor

from proxygap.local.engine import Trajectory
from proxygap.local.fast.transformer import Notes
from proxygap.local.fast.weights import Weights


@dataclass
class Recording:
    """Where a trajectory's tokens lie on the tape, and the head's gradient for each one drawn."""

    slots: list[int]
    head_gradients: list[Tensor] = field(default_factory=list)


class Tape:
    """A slot per token. The memory is reused at every step, since fresh pages are slow to touch."""

    def __init__(self, weights: Weights, budget_bytes: int) -> None:
        layers, matrices = len(weights.layers), weights.layers[0].matrices
        # `down` feeds only the next layer's input, so its own output isn't needed.
        widths = {name: matrices[name].outputs for name in ("qkv", "out", "gate_up")}
        widths["input"] = width = matrices["qkv"].inputs
        slot_bytes = (layers * sum(widths.values()) + width) * weights.dtype.itemsize
        self.capacity = min(budget_bytes // slot_bytes, 2**18)

        def blank(width: int) -> Tensor:
            return torch.empty(self.capacity, width, dtype=weights.dtype, device=weights.device)

        self._layers = [{name: blank(w) for name, w in widths.items()} for _ in range(layers)]
        self._layers.append({"input": blank(width)})  # the final norm's
        self.recordings: dict[Trajectory, Recording] = {}
        self._used = 0

    def reserve(self, count: int) -> int | None:
        """The first of `count` slots, or None if the tape is too full."""
        if self._used + count > self.capacity:
            return None
        self._used += count
        return self._used - count

    def write(self, first: int, layer: int, notes: Notes) -> None:
        for name, store in self._layers[layer].items():
            store[first : first + len(notes[name])] = notes[name]

    def read(self, slots_N: Tensor, layer: int) -> Notes:
        return {name: store.index_select(0, slots_N) for name, store in self._layers[layer].items()}

    def clear(self) -> None:
        self.recordings.clear()
        self._used = 0
