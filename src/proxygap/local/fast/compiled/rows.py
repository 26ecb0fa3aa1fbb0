"""Arithmetic on one row, for kernels to call. A row to be changed in place is in float32."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from proxygap.local.fast.compiled.runtime import Array, Scaling, helper

_LN2 = np.float32(np.log(2))
_MAX_EXPONENT = np.float32(40)  # far past float32's precision, and well short of slow subnormals


@helper
def widened(x: Array) -> Array:
    """A float32 copy."""
    copy = np.empty(len(x), np.float32)
    for i in range(len(x)):
        copy[i] = wide(x[i])
    return copy


@helper
def store(target: Array, x: Array) -> None:
    for i in range(len(x)):
        target[i] = narrow(wide(x[i]), target)


@helper
def dot(x: Array, y: Array) -> Any:
    total = np.float32(0)
    for i in range(len(x)):
        total += wide(x[i]) * wide(y[i])
    return total


@helper
def add(total: Array, x: Array) -> None:
    for i in range(len(total)):
        total[i] += wide(x[i])


@helper
def zeros(rows: int, columns: int) -> Array:
    return np.zeros((rows, columns), np.float32)


@helper
def normalise(x: Array, norm: Scaling, head: int) -> None:
    inverse = np.float32(1 / np.sqrt(dot(x, x) / len(x) + norm.epsilon))
    for i in range(len(x)):
        x[i] *= norm.scales_HE[head, i] * inverse


@helper
def normalise_gradient(grad: Array, x: Array, norm: Scaling, head: int) -> None:
    inverse = np.float32(1 / np.sqrt(dot(x, x) / len(x) + norm.epsilon))
    for i in range(len(x)):
        grad[i] *= norm.scales_HE[head, i] * inverse
    along_x = np.float32(dot(grad, x) * inverse**2 / len(x))
    for i in range(len(x)):
        grad[i] -= along_x * wide(x[i])


@helper
def _rotate(x: Array, cos: Array, sin: Array, direction: Any) -> None:
    """By the angles of `Weights.angles`, or back with a direction of -1."""
    low, high = x[: len(x) // 2], x[len(x) // 2 :]
    for i in range(len(low)):
        c, s = cos[i], sin[i] * direction
        low[i], high[i] = low[i] * c + high[i] * s, high[i] * c - low[i] * s


@helper
def turn(qk_HE: Array, norm: Scaling, cos: Array, sin: Array) -> None:
    """Make a token's queries and keys ready to meet."""
    for head in range(len(norm.scales_HE)):
        normalise(qk_HE[head], norm, head)
    for head in range(len(qk_HE)):
        _rotate(qk_HE[head], cos, sin, np.float32(1))


@helper
def turn_gradient(grad_HE: Array, qk_HE: Array, norm: Scaling, cos: Array, sin: Array) -> None:
    for head in range(len(grad_HE)):
        _rotate(grad_HE[head], cos, sin, np.float32(-1))
    for head in range(len(norm.scales_HE)):
        normalise_gradient(grad_HE[head], qk_HE[head], norm, head)


@helper
def softmax(x: Array, start: int, end: int, scale: Any) -> None:
    """Of the scaled scores from `start` to `end`. The others get no share."""
    seen = x[start:end]
    highest, total = seen[0], np.float32(0)
    for i in range(len(seen)):
        highest = max(highest, seen[i])
    for i in range(len(x)):
        share = exp((x[i] - highest) * scale)
        x[i] = share if (start <= i) & (i < end) else np.float32(0)
        total += x[i]
    for i in range(len(x)):
        x[i] /= total


@helper
def softmax_gradient(grad: Array, shares: Array, scale: Any) -> None:
    mean = dot(grad, shares)
    for i in range(len(grad)):
        grad[i] = (grad[i] - mean) * shares[i] * scale


@helper
def sigmoid(x: Any) -> Any:
    return np.float32(1) / (np.float32(1) + exp(-x))


@helper
def exp(x: Any) -> Any:
    """As 2ⁿ times a short series, since a loop that calls the C library can't be vectorised."""
    x = min(max(x, -_MAX_EXPONENT), _MAX_EXPONENT)
    n = np.rint(x / _LN2)
    rest, series = x - n * _LN2, np.float32(1)
    for k in range(7, 0, -1):
        series = np.float32(1) + series * rest * np.float32(1 / k)
    return series * np.int32((np.int32(n) + 127) << 23).view(np.float32)


def wide(number: Any) -> Any:
    """A float32, from one or from the bits of a bfloat16. Numba chooses below, by type."""


def narrow(number: Any, target: Array) -> Any:
    """The nearest number that `target` can hold. Numba chooses below, by type."""


@overload(wide, strict=False)
def _wide(number: Any) -> Any:
    if number == types.float32:
        return lambda number: number
    return lambda number: np.uint32(number << 16).view(np.float32)


@overload(narrow, strict=False)
def _narrow(number: Any, target: Any) -> Any:
    def nearest_even(number: Any, target: Array) -> Any:
        bits = np.float32(number).view(np.uint32)
        return np.uint32(bits + 0x7FFF + (bits >> 16 & 1)) >> 16

    return (lambda number, target: number) if target.dtype == types.float32 else nearest_even
