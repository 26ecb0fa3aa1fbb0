"""The norm and the activation, in fewer passes over memory than PyTorch takes on a CPU."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional


def rms_norm(x: Tensor, scale: Tensor, epsilon: float) -> Tensor:
    """Over the last dimension."""
    if x.requires_grad:
        return _RMSNorm.apply(x, scale, epsilon)  # type: ignore[no-untyped-call,no-any-return]
    return _rms_norm(x, scale, epsilon)[0]


def swiglu(gate_up_NO: Tensor) -> Tensor:
    if gate_up_NO.requires_grad:
        return _SwiGLU.apply(gate_up_NO)  # type: ignore[no-untyped-call,no-any-return]
    gate_NI, up_NI = gate_up_NO.chunk(2, 1)
    return functional.silu(gate_NI).mul_(up_NI)


def _rms_norm(x: Tensor, scale: Tensor, epsilon: float) -> tuple[Tensor, Tensor]:
    """The result, and each row's factor. As in transformers, the factor is found in float32."""
    length = torch.linalg.vector_norm(x, dim=-1, keepdim=True, dtype=torch.float32)
    factor = torch.addcmul(torch.full_like(length, epsilon), length, length, value=1 / x.shape[-1])
    return (x * factor.rsqrt_()).to(x.dtype).mul_(scale), factor


class _RMSNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, scale: Tensor, epsilon: float) -> Tensor:
        y, factor = _rms_norm(x, scale, epsilon)
        ctx.save_for_backward(x, scale, factor)
        return y

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, None, None]:
        x, scale, factor = ctx.saved_tensors
        grad = (grads[0] * scale).float()
        along_x = (grad * x).mean(-1, keepdim=True) * factor**2
        return grad.addcmul_(x, along_x, value=-1).mul_(factor).to(x.dtype), None, None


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
