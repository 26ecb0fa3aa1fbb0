"""Keys and values while sampling, in C pages of as many tokens as a vector has lanes."""

import math

import numpy as np
import torch

from proxygap.local.fast.compiled.product import LANES
from proxygap.local.fast.compiled.runtime import Array, array
from proxygap.local.fast.tree import Tree
from proxygap.local.fast.weights import Weights


class Pages:
    """A prompt is padded at its start to fill whole pages, so that its rows can share them."""

    def __init__(self, weights: Weights, tree: Tree, max_tokens: int) -> None:
        self.starts_B = np.array([-len(path) % LANES for path in tree.paths])
        """Where the padding ends."""
        nodes: list[int] = []
        shared: dict[int, range] = {}
        for group, path in dict(zip(tree.groups, tree.paths, strict=True)).items():
            first = len(nodes) // LANES
            nodes += [0] * (-len(path) % LANES) + path
            shared[group] = range(first, len(nodes) // LANES)
        self._nodes_CS = np.reshape(nodes, (-1, LANES))

        count, own = len(self._nodes_CS), math.ceil(max_tokens / LANES)
        self.table_BC = np.zeros((len(tree.paths), max(map(len, shared.values())) + own), np.int64)
        """Each row's pages, in order."""
        for row, group in enumerate(tree.groups):
            self.table_BC[row, : len(shared[group]) + own] = [
                *shared[group],
                *range(count, count + own),
            ]
            count += own
        shape, width = (count, weights.kv_heads), weights.head_width
        kind = array(torch.empty(0, dtype=weights.dtype)).dtype
        # An array for each layer is small enough for the allocator to keep for the next batch.
        self.keys_CKES = [np.zeros((*shape, width, LANES), kind) for _ in weights.layers]
        self.values_CKSE = [np.zeros((*shape, LANES, width), kind) for _ in weights.layers]

    def fill(self, layer: int, k_NKE: Array, v_NKE: Array) -> None:
        """The prompts' pages, from the nodes of their tree."""
        nodes_CS = self._nodes_CS
        self.keys_CKES[layer][: len(nodes_CS)] = k_NKE[nodes_CS].transpose(0, 2, 3, 1)
        self.values_CKSE[layer][: len(nodes_CS)] = v_NKE[nodes_CS].transpose(0, 2, 1, 3)

    def keep(self, rows_B: Array) -> None:
        self.table_BC, self.starts_B = self.table_BC[rows_B], self.starts_B[rows_B]
