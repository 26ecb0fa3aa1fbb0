"""The backward pass, one layer at a time, which repeats no large product of the forward pass."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from proxygap.local.adapter import Adapter
from proxygap.local.fast.matrix import Matrix
from proxygap.local.fast.transformer import Notes, Pass, project
from proxygap.local.fast.weights import Layer, LoRA


def backpropagate(
    forward: Pass, recall: Callable[[int], Notes], adapter: Adapter, grad_ND: Tensor
) -> None:
    """From the gradient at the head's input to the adapter's.

    Autograd sees each layer run again, but only its cheap parts: `recall` supplies the rest.
    """
    weights = forward.weights
    x_ND = recall(len(weights.layers))["input"].requires_grad_()
    torch.autograd.backward(weights.final_norm(x_ND), grad_ND)
    for index in reversed(range(len(weights.layers))):
        grad_above_ND, notes = x_ND.grad, recall(index)
        x_ND = notes["input"].requires_grad_(index > 0)
        replay = partial(_replay, weights.layers[index], weights.lora(adapter, index), notes)
        torch.autograd.backward(forward.layer(index, x_ND, replay), grad_above_ND)


def _replay(layer: Layer, lora: LoRA, notes: Notes, name: str, x_NI: Tensor) -> Tensor:
    if name == "down":  # no gradient depends on its value
        y_NO = torch.zeros_like(notes["input"])
    elif name in notes:
        y_NO = notes[name]
    else:
        with torch.no_grad():
            y_NO = project(layer, lora, name, x_NI)
    replayed: Tensor = _Replayed.apply(x_NI, *lora[name], layer.matrices[name], y_NO)  # type: ignore[no-untyped-call]
    return replayed


class _Replayed(torch.autograd.Function):
    """y = x Wᵀ + x a b, where y is known already and W is frozen."""

    @staticmethod
    def forward(
        ctx: Any, x_NI: Tensor, a_IL: Tensor, b_LO: Tensor, matrix: Matrix, y_NO: Tensor
    ) -> Tensor:
        ctx.save_for_backward(x_NI, a_IL, b_LO)
        ctx.matrix = matrix
        return y_NO

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        (x_NI, a_IL, b_LO), (grad_NO,) = ctx.saved_tensors, grads
        product = ctx.matrix.thin_product
        grad_NL, low_NL = product(grad_NO, b_LO.T.contiguous()), product(x_NI, a_IL)
        grad_NI = None
        if ctx.needs_input_grad[0]:
            grad_NI = ctx.matrix.backward(grad_NO).addmm_(grad_NL, a_IL.T.contiguous())
        return grad_NI, product(grad_NL.T, x_NI).T, product(low_NL.T, grad_NO), None, None
