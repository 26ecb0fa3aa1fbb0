"""The model's arithmetic, written once for sampling, scoring and the backward pass."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor

from proxygap.local.fast.pointwise import swiglu
from proxygap.local.fast.weights import Layer, LoRA, Weights

Project = Callable[[str, Tensor], Tensor]
"""Applies the fused projection of that name."""
Notes = dict[str, Tensor]
"""A layer's `input`, and the outputs of its projections."""
Keep = Callable[[int, Notes], None]
Attention = Callable[[int, Tensor, Tensor, Tensor], Tensor]
"""Takes a layer's index, and its queries, keys and values."""


class Pass:
    """One pass over a flat list of tokens. Only `attention` knows which of them see which."""

    def __init__(self, weights: Weights, positions_N: Tensor, attention: Attention) -> None:
        self.weights, self.attention = weights, attention
        cos_1NE, sin_1NE = weights.rotary(
            positions_N.new_empty(0, dtype=weights.dtype), positions_N[None]
        )
        sin_1NE[..., : weights.head_width // 2] *= -1  # so that rotating is one roll
        self._angles = cos_1NE[0, :, None], sin_1NE[0, :, None]

    @torch.no_grad()
    def forward(
        self, tokens_N: Tensor, loras: Sequence[LoRA], keep: Keep = lambda layer, notes: None
    ) -> Tensor:
        """The last layer's output. `keep` is shown each layer's notes, then the final norm's."""
        x_ND = self.weights.embedding_VD[tokens_N].to(self.weights.dtype)
        for index, (layer, lora) in enumerate(zip(self.weights.layers, loras, strict=True)):
            notes = {"input": x_ND}
            x_ND = self.layer(index, x_ND, partial(_noted, notes, layer, lora))
            keep(index, notes)
        keep(len(loras), {"input": x_ND})
        return x_ND

    def layer(self, index: int, x_ND: Tensor, project: Project) -> Tensor:
        w, layer = self.weights, self.weights.layers[index]
        qkv_NO = project("qkv", layer.attention_norm(x_ND))
        heads_NHE = qkv_NO.view(x_ND.shape[0], -1, w.head_width)
        qk_NHE, v_NKE = heads_NHE.split_with_sizes([w.heads + w.kv_heads, w.kv_heads], 1)
        if layer.qk_norm is not None:
            qk_NHE = layer.qk_norm(qk_NHE)
        cos_N1E, sin_N1E = self._angles
        qk_NHE = torch.addcmul(qk_NHE * cos_N1E, qk_NHE.roll(w.head_width // 2, -1), sin_N1E)
        q_NHE, k_NKE = qk_NHE.split_with_sizes([w.heads, w.kv_heads], 1)
        x_ND = x_ND + project("out", self.attention(index, q_NHE, k_NKE, v_NKE).flatten(1))
        gate_up_NO = project("gate_up", layer.mlp_norm(x_ND))
        return x_ND + project("down", swiglu(gate_up_NO))


def project(layer: Layer, lora: LoRA, name: str, x_NI: Tensor) -> Tensor:
    y_NO = layer.matrices[name].forward(x_NI)
    if lora:
        a_IL, b_LO = lora[name]
        y_NO.addmm_(x_NI.mm(a_IL), b_LO)
    return y_NO


def logits(weights: Weights, x_ND: Tensor) -> Tensor:
    return weights.head.forward(weights.final_norm(x_ND))


def head_gradient(weights: Weights, tokens_N: Tensor, probs_NV: Tensor) -> Tensor:
    """Of each token's log-probability, by the head's input, at temperature 1. Spends `probs_NV`.

    Keeping this in place of the probabilities takes a hundredth of the memory.
    """
    probs_NV[torch.arange(len(tokens_N)), tokens_N] -= 1
    return -weights.head.backward(probs_NV.to(weights.dtype))


def _noted(notes: Notes, layer: Layer, lora: LoRA, name: str, x_NI: Tensor) -> Tensor:
    notes[name] = project(layer, lora, name, x_NI)
    return notes[name]
