"""Sample a batch token by token, dropping finished rows and recording the rest on the tape."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from proxygap.local.engine import Tokens, Trajectory
from proxygap.local.fast.cache import Cache
from proxygap.local.fast.tape import Recording, Tape
from proxygap.local.fast.transformer import Pass, head_gradient, logits
from proxygap.local.fast.tree import Tree
from proxygap.local.fast.weights import LoRA, Weights


class FastDecoder:
    def __init__(
        self,
        weights: Weights,
        loras: Sequence[LoRA],
        prompts: Sequence[Tokens],
        max_tokens: int,
        tape: Tape | None,
    ) -> None:
        self._weights, self._loras, self._tape = weights, loras, tape
        self._tree = Tree(prompts, (), weights)
        self._cache = Cache(weights, self._tree, max_tokens)
        self._positions_B = torch.tensor([len(p) - 1 for p in prompts], device=weights.device)
        self._rows: list[tuple[Tokens, list[int], Recording]] = [
            (prompt, [], Recording([])) for prompt in prompts
        ]

    def start(self) -> Tensor:
        tree = self._tree
        prefill = Pass(self._weights, tree.positions_N, self._cache.prefill)
        x_ND = self._forward(prefill, tree.tokens_N, tree.paths)
        return logits(self._weights, x_ND[[path[-1] for path in tree.paths]])

    @torch.inference_mode()
    def advance(self, tokens_B: Tensor, probs_BV: Tensor, keep: Sequence[int]) -> Tensor | None:
        if self._tape is not None:
            self._record(self._tape, tokens_B, probs_BV, set(keep))
        if not keep:
            return None
        keep_B = tokens_B.new_tensor(keep)
        self._rows = [self._rows[place] for place in keep]
        self._positions_B = self._positions_B[keep_B] + 1
        self._cache.advance(keep_B)
        step = Pass(self._weights, self._positions_B, self._cache.attention)
        x_BD = self._forward(step, tokens_B[keep_B], [[place] for place in range(len(keep))])
        return logits(self._weights, x_BD)

    def _forward(self, step: Pass, tokens_N: Tensor, paths: Sequence[Sequence[int]]) -> Tensor:
        if self._tape is None or (first := self._tape.reserve(len(tokens_N))) is None:
            self._tape = None  # the rows still going will be computed again for their gradient
            return step.forward(tokens_N, self._loras)
        for (_, _, recording), path in zip(self._rows, paths, strict=True):
            recording.slots.extend(first + node for node in path)
        return step.forward(tokens_N, self._loras, partial(self._tape.write, first))

    def _record(self, tape: Tape, tokens_B: Tensor, probs_BV: Tensor, going_on: set[int]) -> None:
        gradients_BD = head_gradient(self._weights, tokens_B, probs_BV)
        for place, token in enumerate(tokens_B.tolist()):
            prompt, drawn, recording = self._rows[place]
            drawn.append(token)
            recording.head_gradients.append(gradients_BD[place])
            if place not in going_on:
                tape.recordings[Trajectory(prompt, tuple(drawn))] = recording
