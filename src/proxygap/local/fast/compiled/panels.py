"""Float32 products with weights that stay in bfloat16.

A weight is widened in a register, which is exact, so a token reads half as much memory.
The libraries have no such product.
"""

import math
from functools import cached_property
from typing import Any

import numpy as np
import torch
from llvmlite import ir
from numba import prange, types
from numba.core import cgutils
from numba.extending import intrinsic
from torch import Tensor

from proxygap.local.fast.compiled.product import emit_add_multiple
from proxygap.local.fast.compiled.runtime import HAS_AVX512, Array, array, kernel, torch_threads
from proxygap.local.fast.matrix import Matrix, OneDnnMatrix

# A panel is two vector registers wide, and a tile's sums take half of the registers.
_WIDTH, _TILE_ROWS = (32, 8) if HAS_AVX512 else (16, 4)
_ROWS, _DEPTH = 128, 2048  # the most of the input that is used at once, so that it stays in cache
_FLOATS, _WORDS = ir.VectorType(ir.FloatType(), _WIDTH), ir.VectorType(ir.IntType(32), _WIDTH)
_PAIRS = ir.VectorType(ir.IntType(32), _WIDTH // 2)


class PanelMatrix(Matrix):
    """`backward` has many rows, and so can afford to widen the stored weights for torch."""

    @staticmethod
    def can_hold(weight_OI: Tensor) -> bool:
        return weight_OI.dtype == torch.bfloat16 and not any(n % _WIDTH for n in weight_OI.shape)

    def _lay_out(self, weight_OI: Tensor, dtype: torch.dtype) -> None:
        self._weight_OI, self._panels = weight_OI, _pack(weight_OI)

    def forward(self, x_NI: Tensor) -> Tensor:
        y_NO = _product(x_NI, self._panels)
        return y_NO if self._bias_O is None else y_NO.add_(self._bias_O)


class TwoWayPanelMatrix(PanelMatrix):
    def backward(self, grad_NO: Tensor) -> Tensor:
        return _product(grad_NO, self._transposed_panels)

    @cached_property
    def _transposed_panels(self) -> Array:
        return _pack(self._weight_OI.T)


class AmdPanelMatrix(TwoWayPanelMatrix):
    """Leaves no product to MKL, which is slow on AMD."""

    thin_product = staticmethod(OneDnnMatrix.thin_product)


def _pack(weight_OI: Tensor) -> Array:
    """As [block of inputs, panel of outputs, input, word], in the order that they are read.

    A word pairs a weight from each half of its panel, so a shift and a mask widen them all.
    """
    inputs = weight_OI.shape[1]
    depth = inputs if inputs <= _DEPTH else math.gcd(inputs, _DEPTH // 2)
    halves = weight_OI.reshape(-1, 2, _WIDTH // 2, inputs // depth, depth)
    return array(halves.permute(3, 0, 4, 2, 1).contiguous().flatten(3)).view(np.uint32)


def _product(x_NI: Tensor, panels: Array) -> Tensor:
    y_NO = np.empty((x_NI.shape[0], panels.shape[1] * _WIDTH), np.float32)
    with torch_threads():
        _fill_product(y_NO, x_NI.contiguous().numpy(), panels)
    return torch.from_numpy(y_NO)


@kernel
def _fill_product(y_NO: Array, x_NI: Array, panels: Array) -> None:
    blocks, count, depth, _ = panels.shape
    for first in range(0, len(x_NI), _ROWS):
        tiles = math.ceil(min(len(x_NI) - first, _ROWS) / _TILE_ROWS)
        for block in range(blocks):
            for number in prange(count):
                panel = panels[block, number]
                # Each tile fetches its share of the next panel, so memory is never idle.
                stride = math.ceil(panel.strides[0] / tiles)
                for tile in range(tiles):
                    corner = (first + tile * _TILE_ROWS, block * depth, np.int64(number) * _WIDTH)
                    ahead = (panel.nbytes + tile * depth * stride, stride)
                    _add_tile(y_NO, x_NI, panel, corner, ahead)


@intrinsic
def _add_tile(_: Any, y_NO: Any, x_NI: Any, panel: Any, corner: Any, ahead: Any) -> Any:
    """`corner` is the first row, input and output. Past the last row, that row is done again.

    A tile at input 0 replaces what `y_NO` held.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        y, x, weights = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args, arguments[:3], strict=False)
        )
        first_row, first_input, output = cgutils.unpack_tuple(builder, arguments[3])
        first_byte, stride = cgutils.unpack_tuple(builder, arguments[4])
        index = cgutils.intp_t

        def address(kind: Any, fields: Any, element: Any, *indices: Any) -> Any:
            item = cgutils.get_item_pointer(context, builder, kind, fields, indices)
            return builder.bitcast(item, element.as_pointer())

        rows = [builder.add(first_row, index(n)) for n in range(_TILE_ROWS)]
        last = builder.sub(builder.extract_value(x.shape, 0), index(1))
        rows = [builder.select(builder.icmp_signed("<", row, last), row, last) for row in rows]
        # From zero, since one running sum over a whole vocabulary would lose its small terms.
        sums = [cgutils.alloca_once_value(builder, _FLOATS(None)) for _ in rows]
        with cgutils.for_range(builder, builder.extract_value(weights.shape, 0)) as loop:
            byte = builder.add(first_byte, builder.mul(loop.index, stride))
            _prefetch(
                builder, builder.gep(builder.bitcast(weights.data, cgutils.voidptr_t), [byte])
            )
            pairs = builder.load(address(panel, weights, _PAIRS, loop.index, index(0)), align=1)
            lanes, column = _widen(builder, pairs), builder.add(first_input, loop.index)
            for row, total in zip(rows, sums, strict=True):
                factor = builder.load(address(x_NI, x, ir.FloatType(), row, column))
                builder.store(emit_add_multiple(builder, builder.load(total), factor, lanes), total)
        targets = [address(y_NO, y, _FLOATS, row, output) for row in rows]
        is_first = builder.icmp_signed("==", first_input, index(0))
        earlier = [
            builder.select(is_first, _FLOATS(None), builder.load(target, align=1))
            for target in targets
        ]
        for target, before, total in zip(targets, earlier, sums, strict=True):
            builder.store(builder.fadd(before, builder.load(total)), target, align=1)

    return types.void(y_NO, x_NI, panel, corner, ahead), emit


def _widen(builder: Any, pairs: Any) -> Any:
    low, high = builder.shl(pairs, _PAIRS(16)), builder.and_(pairs, _PAIRS(-1 << 16))
    return builder.bitcast(builder.shuffle_vector(low, high, _WORDS([*range(_WIDTH)])), _FLOATS)


def _prefetch(builder: Any, address: Any) -> None:
    """Data, for reading, into the second-level cache. An address past the end does no harm."""
    word = cgutils.int32_t
    kind = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [address, word(0), word(2), word(1)])
