"""Sampling steps on a CPU: four products and four kernels a layer."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from proxygap.local.fast.compiled import step_kernels as kernels
from proxygap.local.fast.compiled.pages import Pages
from proxygap.local.fast.compiled.runtime import Array, angles, array, scaling, torch_threads
from proxygap.local.fast.compiled.step_kernels import Note, Projection, Sight
from proxygap.local.fast.transformer import Notes, blank_notes
from proxygap.local.fast.tree import Tree
from proxygap.local.fast.weights import FUSED, LoRA, Weights


class CompiledSteps:
    def __init__(
        self, weights: Weights, loras: Sequence[LoRA], tree: Tree, max_tokens: int
    ) -> None:
        self._weights, self._tree = weights, tree
        self._pages = Pages(weights, tree, max_tokens)
        self._adapters = [{name: self._adapter(lora, name) for name in FUSED} for lora in loras]
        layers = weights.layers
        next_norms = [layer.attention_norm for layer in layers[1:]] + [weights.final_norm]
        self._norms = [
            (scaling(layer.qk_norm), scaling(layer.mlp_norm), scaling(next_norm))
            for layer, next_norm in zip(layers, next_norms, strict=True)
        ]

    def prefill(self, layer: int, q_NHE: Tensor, k_NKE: Tensor, v_NKE: Tensor) -> Tensor:
        self._pages.fill(layer, array(k_NKE), array(v_NKE))
        return self._tree.attention(layer, q_NHE, k_NKE, v_NKE)

    @torch_threads()
    def forward(
        self, keep_B: Tensor, tokens_B: Tensor, positions_B: Tensor, notes: Notes | None
    ) -> Tensor:
        weights, pages, rows = self._weights, self._pages, len(tokens_B)
        pages.keep(keep_B.numpy())
        ends_B = pages.starts_B + positions_B.numpy() + 1
        sight = Sight(*angles(weights, positions_B), pages.table_BC, pages.starts_B, ends_B)
        is_recording = notes is not None
        if notes is None:  # then every layer writes over the same ones
            blank = blank_notes(weights, 0)
            notes = {name: each.new_empty(rows, 1, each.shape[2]) for name, each in blank.items()}
        notes["input"][:, 0] = stream_BD = weights.embedding_VD[tokens_B].to(weights.dtype)
        # What each projection reads, which the kernel before it writes.
        matrices = weights.layers[0].matrices
        inputs = {name: stream_BD.new_empty(rows, matrices[name].inputs) for name in FUSED}
        inputs["qkv"].copy_(weights.layers[0].attention_norm(stream_BD))
        x = {name: array(each) for name, each in inputs.items()}
        noted = {name: array(each) for name, each in notes.items()}

        def project(layer: int, name: str) -> Projection:
            y_BO = array(weights.layers[layer].matrices[name].forward(inputs[name]))
            return Projection(x[name], y_BO, *self._adapters[layer][name])

        def note(layer: int, name: str) -> Note:
            return Note(noted[name], layer if is_recording else 0)

        x_BD, mixed_BHE = array(stream_BD), x["out"].reshape(rows, weights.heads, -1)
        for n, (qk_norm, mlp_norm, next_norm) in enumerate(self._norms):
            cache = pages.keys_CKES[n], pages.values_CKSE[n]
            kernels.attend(project(n, "qkv"), note(n, "qkv"), qk_norm, sight, *cache, mixed_BHE)
            kernels.add(project(n, "out"), note(n, "middle"), x_BD, mlp_norm, x["gate_up"])
            kernels.activate(project(n, "gate_up"), note(n, "gate_up"), x["down"])
            kernels.add(project(n, "down"), note(n + 1, "input"), x_BD, next_norm, x["qkv"])
        return stream_BD

    def _adapter(self, lora: LoRA, name: str) -> tuple[Array, Array, Array]:
        a_IL, b_LO = lora.get(name, (torch.empty(0, 0),) * 2)
        # Unsigned, so that numba need not check for indices that count from the end.
        edges = np.cumsum([0, *self._weights.part_widths[name]] if lora else [], dtype=np.uint32)
        return array(a_IL.T.float().contiguous()), array(b_LO.float()), edges
