"""A product of small matrices, for attention.

The compiler won't keep sums in vector registers by itself, so `_Lanes` names such a vector.
LLVM fits it to whatever registers the CPU has.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from proxygap.local.fast.compiled.runtime import Array, helper

LANES = 32


@helper
def add_product(sum_MN: Array, left_MK: Array, right_KN: Array) -> None:
    """M × K by K × N, where N is a multiple of `LANES`.

    M and N are the sum's, and K is the smaller of the two factors'. Only `right_KN` may be in
    bfloat16. Its rows and the sum's are contiguous.
    """
    last, depth = len(sum_MN) - 1, min(left_MK.shape[1], len(right_KN))
    for n in range(0, sum_MN.shape[1], LANES):
        for m0 in range(0, len(sum_MN), 3):
            m1, m2 = min(m0 + 1, last), min(m0 + 2, last)  # the last row may be done again
            sum0, sum1, sum2 = _load(sum_MN, m0, n), _load(sum_MN, m1, n), _load(sum_MN, m2, n)
            for k in range(depth):
                right = _load(right_KN, k, n)
                sum0 = _add_multiple(sum0, left_MK[m0, k], right)
                sum1 = _add_multiple(sum1, left_MK[m1, k], right)
                sum2 = _add_multiple(sum2, left_MK[m2, k], right)
            _store(sum_MN, m0, n, sum0)
            _store(sum_MN, m1, n, sum1)
            _store(sum_MN, m2, n, sum2)


class _Lanes(types.Type):
    pass


_LANES = _Lanes("lanes")
_FLOATS, _WORDS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(32), LANES)


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Lanes) -> None:
        super().__init__(manager, kind, _FLOATS)


@intrinsic
def _load(_: Any, array: Any, row: Any, column: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        loaded = builder.load(_address(context, builder, array, *arguments), align=1)
        if array.dtype == types.float32:
            return loaded
        return builder.bitcast(builder.shl(builder.zext(loaded, _WORDS), _WORDS(16)), _FLOATS)

    return _LANES(array, types.intp, types.intp), emit


@intrinsic
def _store(_: Any, array: Any, row: Any, column: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[3], _address(context, builder, array, *arguments[:3]), align=1)

    return types.void(array, types.intp, types.intp, lanes), emit


@intrinsic
def _add_multiple(_: Any, total: Any, factor: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return emit_add_multiple(builder, *arguments)

    return _LANES(total, types.float32, lanes), emit


def emit_add_multiple(builder: Any, total: Any, factor: Any, lanes: Any) -> Any:
    first = builder.insert_element(lanes.type(None), factor, ir.IntType(32)(0))
    zeros = ir.VectorType(ir.IntType(32), lanes.type.count)(None)
    factors = builder.shuffle_vector(first, first, zeros)
    return builder.fadd(total, builder.fmul(factors, lanes))


def _address(context: Any, builder: Any, kind: Any, array: Any, *indices: Any) -> Any:
    fields = context.make_array(kind)(context, builder, array)
    first = cgutils.get_item_pointer(context, builder, kind, fields, indices)
    lanes = ir.VectorType(context.get_data_type(kind.dtype), LANES)
    return builder.bitcast(first, lanes.as_pointer())
