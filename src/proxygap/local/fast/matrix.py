"""A frozen weight matrix, laid out for the fastest product that the device has."""

from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional

_TYPICAL_ROWS = 32


class Matrix:
    """On x86, oneDNN's packed layout saves reordering the weights for each token sampled."""

    def __init__(
        self, weight_OI: Tensor, bias_O: Tensor | None = None, *, two_copies: bool
    ) -> None:
        """`two_copies` spends memory on a packed transpose, which is otherwise unpacked on use."""
        self.outputs, self.inputs = weight_OI.shape
        self._bias_O, self._two_copies = bias_O, two_copies
        self._weight_OI = _pack(weight_OI) if _can_pack(weight_OI) else weight_OI

    def forward(self, x_NI: Tensor) -> Tensor:
        if self._weight_OI.is_mkldnn:
            return _product(x_NI, self._weight_OI, self._bias_O)
        return functional.linear(x_NI, self._weight_OI, self._bias_O)

    def backward(self, grad_NO: Tensor) -> Tensor:
        """The gradient of the input."""
        if not self._weight_OI.is_mkldnn:
            return grad_NO @ self._weight_OI
        weight_IO = self._packed_IO if self._two_copies else self._weight_OI.to_dense().T
        return _product(grad_NO, weight_IO, None)

    @cached_property
    def _packed_IO(self) -> Tensor:
        return _pack(self._weight_OI.to_dense().T.contiguous())


def _can_pack(weight: Tensor) -> bool:
    if not (weight.is_cpu and torch.backends.cpu.get_cpu_capability().startswith("AVX")):
        return False
    if not hasattr(torch.ops.mkldnn, "_reorder_linear_weight"):
        return False
    return weight.dtype == torch.float32 or bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())


def _pack(weight: Tensor) -> Tensor:
    packed: Tensor = torch.ops.mkldnn._reorder_linear_weight(weight, _TYPICAL_ROWS)
    return packed


def _product(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    product: Tensor = torch.ops.mkldnn._linear_pointwise.default(x, weight, bias, "none", [], "")
    return product
