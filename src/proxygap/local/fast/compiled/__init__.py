"""On a CPU, loops that numba compiles take the place of many small calls to torch."""

from proxygap.local.fast.compiled.product import LANES
from proxygap.local.fast.weights import Weights


def can_compile(weights: Weights) -> bool:
    return weights.device.type == "cpu" and weights.head_width % LANES == 0
