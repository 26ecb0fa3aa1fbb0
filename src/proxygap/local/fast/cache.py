"""Keys and values while sampling: one copy per prompt, and each row's own after it."""

from collections import Counter

import torch
from torch import Tensor

from proxygap.local.fast.tree import Tree
from proxygap.local.fast.weights import Weights


class Cache:
    """Rows sit in a table of G prompts × R rows. A finished row leaves its cell empty."""

    def __init__(self, weights: Weights, tree: Tree, max_tokens: int) -> None:
        self._tree, self._weights = tree, weights
        sizes = Counter(tree.groups)
        self._groups, self._rows = len(sizes), max(sizes.values())
        taken: Counter[int] = Counter()
        cells = []
        for group in tree.groups:
            cells.append(group * self._rows + taken[group])
            taken[group] += 1
        self._cells_B = torch.tensor(cells, device=weights.device)
        # X runs over prompts and key-value heads. These products are small, and float32 is as fast.
        in_prompt_X1P = tree.in_prompt_GP.repeat_interleave(weights.kv_heads, 0)[:, None]
        self._padding_X1P = torch.where(in_prompt_X1P, 0.0, -torch.inf)
        self._prompts: list[tuple[Tensor, Tensor]] = []
        shape = (2, self._groups, weights.kv_heads, self._rows, max_tokens, weights.head_width)
        self._own = [torch.empty(shape, device=weights.device) for _ in weights.layers]
        self._length = 0

    def prefill(self, layer: int, q_NHE: Tensor, k_NKE: Tensor, v_NKE: Tensor) -> Tensor:
        """Attention over the prompts, which keeps their keys and values."""
        k_XPE, v_XPE = (self._tree.by_prompt(x).flatten(0, 1).float() for x in (k_NKE, v_NKE))
        self._prompts.append((k_XPE.mT.contiguous(), v_XPE))
        return self._tree.attention(layer, q_NHE, k_NKE, v_NKE)

    def advance(self, keep_B: Tensor) -> None:
        """Make room for one more token in the rows that go on."""
        self._cells_B = self._cells_B[keep_B]
        self._length += 1

    def attention(self, layer: int, q_BHE: Tensor, k_BKE: Tensor, v_BKE: Tensor) -> Tensor:
        """One token per row. All rows of a prompt meet its keys in one matrix product."""
        w, groups, rows, length = self._weights, self._groups, self._rows, self._length
        width, shared = w.head_width, w.heads // w.kv_heads
        table = q_BHE.new_zeros(groups * rows, w.heads + 2 * w.kv_heads, width)
        table.index_copy_(0, self._cells_B, torch.cat([q_BHE, k_BKE, v_BKE], 1))
        q, kv = table.float().view(groups, rows, -1, width).tensor_split([w.heads], 2)
        own = self._own[layer]
        own[..., length - 1, :] = kv.view(groups, rows, 2, -1, width).permute(2, 0, 3, 1, 4)

        # Y runs over X and rows; S over the query heads that share a key-value head.
        k_XEP, v_XPE = self._prompts[layer]
        k_YTE, v_YTE = own.flatten(1, 3)[:, :, :length]
        q = q.view(groups, rows, -1, shared, width).transpose(1, 2)
        q_XQE = q.reshape(-1, rows * shared, width) * width**-0.5
        to_prompt_XQP = torch.baddbmm(self._padding_X1P, q_XQE, k_XEP)
        to_own_YST = torch.bmm(q_XQE.view(-1, shared, width), k_YTE.mT)
        scores = torch.cat([to_prompt_XQP, to_own_YST.view(-1, rows * shared, length)], 2)
        on_prompt_XQP, on_own_XQT = scores.softmax(-1).tensor_split([-length], 2)
        out_XQE = torch.bmm(on_own_XQT.reshape(-1, shared, length), v_YTE).view_as(q_XQE)
        out_XQE.baddbmm_(on_prompt_XQP, v_XPE)

        out = out_XQE.view(groups, w.kv_heads, rows, -1).transpose(1, 2).reshape(groups * rows, -1)
        return out.index_select(0, self._cells_B).to(w.dtype)
