"""The model's arithmetic in torch. A change to a layer must also be made in `compiled/`."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from proxygap.local.fast.weights import LoRA, Weights

Notes = dict[str, Tensor]
"""What the backward pass needs of each layer, as [token, layer, width] or, of one, [token, width].

They are the residual stream at its `input` and in its `middle`, and the projections `qkv` and
`gate_up`. The last `input` is the final norm's.
"""
Attention = Callable[[int, Tensor, Tensor, Tensor], Tensor]
"""Takes a layer's index, and its queries, keys and values."""


class Pass:
    """One pass over a flat list of tokens. Only `attention` knows which of them see which."""

    def __init__(self, weights: Weights, positions_N: Tensor, attention: Attention) -> None:
        self.weights, self.attention = weights, attention
        self._angles = [each_NE[:, None] for each_NE in weights.angles(positions_N)]

    @torch.no_grad()
    def forward(self, tokens_N: Tensor, loras: Sequence[LoRA], notes: Notes | None) -> Tensor:
        """The last layer's output. Whichever `notes` are given get filled in."""

        x_ND = self.weights.embedding_VD[tokens_N].to(self.weights.dtype)
        for index, lora in enumerate(loras):
            x_ND, found = self.layer(index, x_ND, lora)
            for name, kept in (notes or {}).items():
                kept[:, index] = found[name]
        if notes:
            notes["input"][:, -1] = x_ND
        return x_ND

    def layer(self, index: int, x_ND: Tensor, lora: LoRA) -> tuple[Tensor, Notes]:
        layer = self.weights.layers[index]

        def project(name: str, x_NI: Tensor) -> Tensor:
            y_NO = layer.matrices[name].forward(x_NI)
            if lora:
                a_IL, b_LO = lora[name]
                y_NO.addmm_(x_NI.mm(a_IL), b_LO)
            return y_NO

        qkv_NO = project("qkv", layer.attention_norm(x_ND))
        middle_ND = x_ND + project("out", self.attend(index, qkv_NO))
        gate_up_NO = project("gate_up", layer.mlp_norm(middle_ND))
        notes = {"input": x_ND, "qkv": qkv_NO, "middle": middle_ND, "gate_up": gate_up_NO}
        return middle_ND + project("down", swiglu(gate_up_NO)), notes

    def attend(self, index: int, qkv_NO: Tensor) -> Tensor:
        w, qk_norm = self.weights, self.weights.layers[index].qk_norm
        heads_NHE = qkv_NO.view(qkv_NO.shape[0], -1, w.head_width)
        qk_NHE, v_NKE = heads_NHE.split_with_sizes([w.heads + w.kv_heads, w.kv_heads], 1)
        if qk_norm is not None:
            qk_NHE = qk_norm(qk_NHE)
        cos_N1E, sin_N1E = self._angles
        qk_NHE = torch.addcmul(qk_NHE * cos_N1E, qk_NHE.roll(w.head_width // 2, -1), sin_N1E)
        q_NHE, k_NKE = qk_NHE.split_with_sizes([w.heads, w.kv_heads], 1)
        return self.attention(index, q_NHE, k_NKE, v_NKE).flatten(1)


def swiglu(gate_up_NO: Tensor) -> Tensor:
    gate_NI, up_NI = gate_up_NO.chunk(2, 1)
    return functional.silu(gate_NI) * up_NI


def blank_notes(weights: Weights, tokens: int, *, inputs_only: bool = False) -> Notes:
    layers, matrices = len(weights.layers), weights.layers[0].matrices
    width = matrices["qkv"].inputs
    shapes = {"input": (tokens, layers + 1, width)}
    if not inputs_only:
        shapes |= {name: (tokens, layers, matrices[name].outputs) for name in ("qkv", "gate_up")}
        shapes["middle"] = (tokens, layers, width)
    blank = partial(torch.empty, dtype=weights.dtype, device=weights.device)
    return {name: blank(shape) for name, shape in shapes.items()}


def logits(weights: Weights, x_ND: Tensor) -> Tensor:
    return weights.head.forward(weights.final_norm(x_ND))


def head_gradient(weights: Weights, tokens_N: Tensor, probs_NV: Tensor) -> Tensor:
    """Of each token's log-probability, by the head's input, at temperature 1. Spends `probs_NV`.

    Keeping this in place of the probabilities takes a hundredth of the memory.
    """
    probs_NV[torch.arange(len(tokens_N)), tokens_N] -= 1
    return -weights.head.backward(probs_NV.to(weights.dtype))
