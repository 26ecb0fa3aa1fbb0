"""The norm and the activation, in fewer passes over memory than PyTorch takes on a CPU."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional


class Norm:
    """RMS normalisation of the last dimension, as x / hypot(|x|, √(Dε)) × scale √D."""

    def __init__(self, scale: Tensor, epsilon: float, dtype: torch.dtype) -> None:
        width = scale.shape[-1]
        self.scale, self._dtype = scale.float() * width**0.5, dtype
        self._floor = self.scale.new_tensor((width * epsilon) ** 0.5)

    def __call__(self, x: Tensor) -> Tensor:
        if x.requires_grad:
            return _Normalised.apply(x, self)  # type: ignore[no-untyped-call,no-any-return]
        return self.with_length(x)[0]

    def with_length(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """As in transformers, the arithmetic is in float32."""
        length = torch.linalg.vector_norm(x, dim=-1, keepdim=True, dtype=torch.float32)
        y = (x * self.scale).div_(length.hypot_(self._floor))
        return y.to(self._dtype), length


def swiglu(gate_up_NO: Tensor) -> Tensor:
    if gate_up_NO.requires_grad:
        return _SwiGLU.apply(gate_up_NO)  # type: ignore[no-untyped-call,no-any-return]
    gate_NI, up_NI = gate_up_NO.chunk(2, 1)
    return functional.silu(gate_NI).mul_(up_NI)


class _Normalised(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, norm: Norm) -> Tensor:
        y, length = norm.with_length(x)
        ctx.save_for_backward(x, norm.scale, length)
        return y

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, None]:
        x, scale, length = ctx.saved_tensors
        grad = grads[0] * scale
        along_x = (grad * x).sum(-1, keepdim=True) / length**2
        return grad.addcmul_(x, along_x, value=-1).div_(length).to(x.dtype), None


class _SwiGLU(torch.autograd.Function):
    """Writes both halves of the gradient in place, where autograd would join two copies."""

    @staticmethod
    def forward(ctx: Any, gate_up_NO: Tensor) -> Tensor:
        gate_NI, up_NI = gate_up_NO.chunk(2, 1)
        opened_NI = functional.silu(gate_NI)
        ctx.save_for_backward(gate_up_NO, opened_NI)
        return opened_NI * up_NI

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> Tensor:
        (gate_up_NO, opened_NI), (grad_NI,) = ctx.saved_tensors, grads
        grad_NO = torch.empty_like(gate_up_NO)
        (gate_NI, up_NI), (to_gate_NI, to_up_NI) = gate_up_NO.chunk(2, 1), grad_NO.chunk(2, 1)
        torch.mul(grad_NI, opened_NI, out=to_up_NI)
        torch.mul(grad_NI, up_NI, out=to_gate_NI)
        torch.ops.aten.silu_backward(to_gate_NI, gate_NI, grad_input=to_gate_NI)
        return grad_NO
