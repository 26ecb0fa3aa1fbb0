"""The backward pass's parts on a CPU."""

import numpy as np
import torch
from torch import Tensor

from proxygap.local.fast.compiled import gradient_kernels as kernels
from proxygap.local.fast.compiled.runtime import angles, array, scaling, torch_threads
from proxygap.local.fast.tree import Tree
from proxygap.local.fast.weights import Norm, Weights

_SPAN = 256  # positions; a longer path is shared among threads
_MAX_CREWS = 8  # each needs memory for every key's gradient


class CompiledParts:
    def __init__(self, weights: Weights, tree: Tree) -> None:
        self._weights, self._spans = weights, _spans(tree.paths)
        self._angles = angles(weights, tree.positions_N)

    @torch_threads()
    def norm(self, norm: Norm, x_ND: Tensor, grad_ND: Tensor) -> tuple[Tensor, Tensor]:
        normed_ND = torch.empty_like(x_ND)
        kernels.norm(array(x_ND), scaling(norm), array(normed_ND), array(grad_ND))
        return normed_ND, grad_ND

    @torch_threads()
    def swiglu(self, gate_up_NO: Tensor, grad_NI: Tensor) -> tuple[Tensor, Tensor]:
        kernels.swiglu(array(gate_up_NO.view(len(grad_NI), 2, -1)), array(grad_NI))
        return grad_NI, gate_up_NO

    @torch_threads()
    def attention(self, index: int, qkv_NO: Tensor, grad_NI: Tensor) -> tuple[Tensor, Tensor]:
        by_head = (len(qkv_NO), -1, self._weights.head_width)
        kernels.attention(
            array(qkv_NO.view(by_head)),
            scaling(self._weights.layers[index].qk_norm),
            self._angles,
            self._spans,
            min(torch.get_num_threads(), _MAX_CREWS),
            array(grad_NI.view(by_head)),
        )
        return grad_NI, qkv_NO


def _spans(paths: list[list[int]]) -> kernels.Spans:
    """Each node is in one span, on the first path that reaches it."""
    nodes: list[int] = []
    done: set[int] = set()
    spans = []
    for path in paths:
        root, shared = len(nodes), len(done.intersection(path))
        nodes += path
        done.update(path)
        firsts = range(root + shared, len(nodes), _SPAN)
        spans += [(root, first, min(first + _SPAN, len(nodes))) for first in firsts]
    spans.sort(key=lambda span: (span[2] - span[1]) * (span[2] - span[0]))  # to even out the crews
    return kernels.Spans(np.array(nodes), *np.array(spans).T.copy())
