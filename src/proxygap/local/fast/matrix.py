"""A frozen weight matrix, laid out for the fastest product that the device has.

A library reorders the weights for each product, which costs more than the arithmetic when there
are few rows, as in sampling. On x86 they are therefore packed once.
"""

from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional

_TYPICAL_ROWS = 32


class Matrix:
    """The plain layout, for any device."""

    def __init__(self, weight_OI: Tensor, bias_O: Tensor | None, dtype: torch.dtype) -> None:
        self.outputs, self.inputs = weight_OI.shape
        self._bias_O = None if bias_O is None else bias_O.to(dtype)
        self._lay_out(weight_OI, dtype)

    def _lay_out(self, weight_OI: Tensor, dtype: torch.dtype) -> None:
        self._weight_OI = weight_OI.to(dtype)

    def forward(self, x_NI: Tensor) -> Tensor:
        return functional.linear(x_NI, self._weight_OI, self._bias_O)

    def backward(self, grad_NO: Tensor) -> Tensor:
        """The gradient of the input."""
        return grad_NO @ self._weight_OI.to(grad_NO.dtype)

    @staticmethod
    def thin_product(left: Tensor, right: Tensor) -> Tensor:
        """Of two unpacked factors, with a result that is only as wide or tall as LoRA's rank."""
        return left @ right


class MklMatrix(Matrix):
    """MKL can't unpack, so `backward` uses the weights as stored, which is often in 16 bits."""

    def _lay_out(self, weight_OI: Tensor, dtype: torch.dtype) -> None:
        self._weight_OI = weight_OI
        self._packed = torch.ops.mkl._mkl_reorder_linear_weight(weight_OI.to(dtype), _TYPICAL_ROWS)
        self._shape_OI = torch.empty(1, dtype=dtype).expand(weight_OI.shape)

    def forward(self, x_NI: Tensor) -> Tensor:
        # Told the true number of rows, the operator uses the packed weights for any number.
        y_NO: Tensor = torch.ops.mkl._mkl_linear.default(
            x_NI, self._packed, self._shape_OI, self._bias_O, x_NI.shape[0]
        )
        return y_NO


class OneDnnMatrix(Matrix):
    def _lay_out(self, weight_OI: Tensor, dtype: torch.dtype) -> None:
        self._weight_OI = _pack(weight_OI.to(dtype))

    def forward(self, x_NI: Tensor) -> Tensor:
        return _product(x_NI, self._weight_OI, self._bias_O)

    def backward(self, grad_NO: Tensor) -> Tensor:
        return _product(grad_NO, self._weight_OI.to_dense().T, None)

    @staticmethod
    def thin_product(left: Tensor, right: Tensor) -> Tensor:
        # In float32 `@` goes to MKL, which takes up to four times as long on AMD.
        return _product(left, right.T, None) if left.dtype == torch.float32 else left @ right


class TwoWayOneDnnMatrix(OneDnnMatrix):
    """Spends memory on a packed transpose, from the first `backward` on."""

    def backward(self, grad_NO: Tensor) -> Tensor:
        return _product(grad_NO, self._packed_IO, None)

    @cached_property
    def _packed_IO(self) -> Tensor:
        return _pack(self._weight_OI.to_dense().T.contiguous())


def _pack(weight: Tensor) -> Tensor:
    packed: Tensor = torch.ops.mkldnn._reorder_linear_weight(weight, _TYPICAL_ROWS)
    return packed


def _product(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    product: Tensor = torch.ops.mkldnn._linear_pointwise.default(x, weight, bias, "none", [], "")
    return product
