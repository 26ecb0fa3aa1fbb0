"""The backward pass, one layer at a time, which repeats no large product of the forward pass."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Protocol

import torch
from torch import Tensor

from proxygap.local.fast.matrix import Matrix
from proxygap.local.fast.transformer import Notes, Pass, swiglu
from proxygap.local.fast.weights import LoRA, Norm, Weights

Part = Callable[[Tensor], tuple[Tensor, Tensor]]


class Parts(Protocol):
    """What lies between a layer's projections.

    Each takes its input and its output's gradient, and may overwrite both. It gives its output
    and its input's gradient.
    """

    def norm(self, norm: Norm, x_ND: Tensor, grad_ND: Tensor) -> tuple[Tensor, Tensor]: ...

    def swiglu(self, gate_up_NO: Tensor, grad_NI: Tensor) -> tuple[Tensor, Tensor]: ...

    def attention(self, index: int, qkv_NO: Tensor, grad_NI: Tensor) -> tuple[Tensor, Tensor]: ...


class AutogradParts:
    def __init__(self, forward: Pass) -> None:
        self._forward = forward

    def norm(self, norm: Norm, x_ND: Tensor, grad_ND: Tensor) -> tuple[Tensor, Tensor]:
        return _with_gradient(norm, x_ND, grad_ND)

    def swiglu(self, gate_up_NO: Tensor, grad_NI: Tensor) -> tuple[Tensor, Tensor]:
        return _with_gradient(swiglu, gate_up_NO, grad_NI)

    def attention(self, index: int, qkv_NO: Tensor, grad_NI: Tensor) -> tuple[Tensor, Tensor]:
        return _with_gradient(partial(self._forward.attend, index), qkv_NO, grad_NI)


@torch.enable_grad()
def _with_gradient(
    function: Callable[[Tensor], Tensor], x: Tensor, grad: Tensor
) -> tuple[Tensor, Tensor]:
    x = x.detach().requires_grad_()
    y = function(x)
    return y.detach(), torch.autograd.grad(y, x, grad)[0]


@torch.no_grad()
def backpropagate(
    weights: Weights,
    loras: Sequence[LoRA],
    parts: Parts,
    recall: Callable[[int], Notes],
    grad_ND: Tensor,
) -> None:
    """From the gradient at the head's input to the adapter that `loras` were made of."""
    factors: list[Tensor] = []
    gradients: list[Tensor] = []

    def through(index: int, name: str, grad_NO: Tensor, part: Part) -> Tensor:
        """A projection, and the part that feeds it."""
        matrix, lora = weights.layers[index].matrices[name], loras[index][name]
        grad_NI, to_lora = _projection(matrix, *lora, grad_NO, part)
        factors.extend(lora)
        gradients.extend(to_lora)
        return grad_NI

    _, grad_ND = parts.norm(weights.final_norm, recall(len(loras))["input"], grad_ND)
    for index, layer in reversed(list(enumerate(weights.layers))):
        notes = recall(index)
        mlp_norm = partial(parts.norm, layer.mlp_norm, notes["middle"])
        attention_norm = partial(parts.norm, layer.attention_norm, notes["input"])
        grad_NO = through(index, "down", grad_ND, partial(parts.swiglu, notes["gate_up"]))
        grad_ND += through(index, "gate_up", grad_NO, mlp_norm)
        grad_NO = through(index, "out", grad_ND, partial(parts.attention, index, notes["qkv"]))
        grad_ND += through(index, "qkv", grad_NO, attention_norm)
    torch.autograd.backward(factors, gradients, retain_graph=True)


def _projection(
    matrix: Matrix, a_IL: Tensor, b_LO: Tensor, grad_NO: Tensor, part: Part
) -> tuple[Tensor, tuple[Tensor, Tensor]]:
    """For y = x Wᵀ + x a b, where `part` gives x: the gradient below it, and those of a and b."""
    product = matrix.thin_product
    grad_NL = product(grad_NO, b_LO.T.contiguous())
    x_NI, grad_below = part(matrix.backward(grad_NO).addmm_(grad_NL, a_IL.T.contiguous()))
    return grad_below, (product(grad_NL.T, x_NI).T, product(product(x_NI, a_IL).T, grad_NO))
