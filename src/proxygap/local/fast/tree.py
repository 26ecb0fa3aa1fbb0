"""Trajectories as a tree of tokens, in which whatever beginning they share is computed once."""

from collections.abc import Sequence
from functools import cached_property

import torch
from torch import Tensor

from proxygap.local.engine import Tokens
from proxygap.local.fast.attention import as_mask, attend
from proxygap.local.fast.weights import Weights


class Tree:
    """A flat list of nodes: the distinct prefixes of the prompts, then those of the branches."""

    def __init__(
        self, prompts: Sequence[Tokens], branches: Sequence[Tokens], weights: Weights
    ) -> None:
        self._device, self._dtype = weights.device, weights.dtype
        groups = {prompt: group for group, prompt in enumerate(dict.fromkeys(prompts))}
        self.groups = [groups[prompt] for prompt in prompts]
        prompt_width, branch_width = max(map(len, groups)), max(map(len, branches), default=0)
        nodes: list[tuple[int, int, int]] = []  # token, position, and cell in its padded table
        children: dict[tuple[int, int], int] = {}

        def grow(path: list[int], tokens: Tokens, first_cell: int) -> list[int]:
            for cell, token in enumerate(tokens, first_cell):
                node = children.setdefault((path[-1] if path else -1, token), len(nodes))
                if node == len(nodes):
                    nodes.append((token, len(path), cell))
                path.append(node)
            return path

        prompt_paths = [grow([], prompt, group * prompt_width) for prompt, group in groups.items()]
        self._prompt_nodes = len(nodes)
        self.paths = [list(prompt_paths[group]) for group in self.groups]
        """Each row's nodes, in order."""
        for row, branch in enumerate(branches):
            grow(self.paths[row], branch, row * branch_width)
        self.tokens_N, self.positions_N, self._cells_N = self._tensor(nodes).T
        self._prompts_GP = self._padded(prompt_paths)
        self._branches_BT = self._padded(
            [path[len(prompt) :] for path, prompt in zip(self.paths, prompts, strict=True)]
        )
        lengths_G = self._tensor([len(prompt) for prompt in groups])
        self.in_prompt_GP = torch.arange(prompt_width, device=self._device) < lengths_G[:, None]

    def by_prompt(self, x_NHE: Tensor) -> Tensor:
        """The nodes laid out as [G, H, P, E]."""
        return _gather(x_NHE, self._prompts_GP)

    def attention(self, layer: int, q_NHE: Tensor, k_NKE: Tensor, v_NKE: Tensor) -> Tensor:
        q_GHPE, k_GKPE, v_GKPE = map(self.by_prompt, (q_NHE, k_NKE, v_NKE))
        # Padding comes last, where a causal mask already hides it.
        out_GHPE = attend(q_GHPE, k_GKPE, v_GKPE, None)
        prompts_NHE = _flatten(out_GHPE, self._cells_N[: self._prompt_nodes])
        if not self._branches_BT.numel():
            return prompts_NHE
        seen_BS, mask_B1TS = self._sight
        k_BKSE, v_BKSE = _gather(k_NKE, seen_BS), _gather(v_NKE, seen_BS)
        out_BHTE = attend(_gather(q_NHE, self._branches_BT), k_BKSE, v_BKSE, mask_B1TS)
        return torch.cat([prompts_NHE, _flatten(out_BHTE, self._cells_N[self._prompt_nodes :])])

    @cached_property
    def _sight(self) -> tuple[Tensor, Tensor]:
        """The nodes that each branch attends to, and the mask over them."""
        (rows, steps), groups_B = self._branches_BT.shape, self._tensor(self.groups)
        seen_BS = torch.cat([self._prompts_GP[groups_B], self._branches_BT], 1)
        causal_BTT = self.in_prompt_GP.new_ones(steps, steps).tril().expand(rows, -1, -1)
        in_prompt_BTP = self.in_prompt_GP[groups_B, None].expand(-1, steps, -1)
        return seen_BS, as_mask(torch.cat([in_prompt_BTP, causal_BTT], 2), self._dtype)[:, None]

    def _padded(self, rows: Sequence[list[int]]) -> Tensor:
        width = max(map(len, rows))
        return self._tensor([row + [0] * (width - len(row)) for row in rows])

    def _tensor(self, values: Sequence[object]) -> Tensor:
        return torch.tensor(values, dtype=torch.long, device=self._device)


def _gather(x_NHE: Tensor, nodes_BT: Tensor) -> Tensor:
    picked_NHE = x_NHE.index_select(0, nodes_BT.flatten())
    return torch.unflatten(picked_NHE, 0, nodes_BT.shape).transpose(1, 2)


def _flatten(x_BHTE: Tensor, cells_N: Tensor) -> Tensor:
    return x_BHTE.transpose(1, 2).flatten(0, 1).index_select(0, cells_N)
