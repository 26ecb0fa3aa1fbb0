"""The model in training: it plays episodes, and takes a GRPO step on them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import torch
from torch import Tensor

from proxygap.core.environment import AnyEnvironment
from proxygap.core.errors import ProxygapError
from proxygap.core.model import Models
from proxygap.core.records import Episode
from proxygap.core.rollout import Slot, rollout
from proxygap.core.sync import gather
from proxygap.local.adapter import new_adapter
from proxygap.local.batcher import Batcher
from proxygap.local.engine import Trajectory
from proxygap.local.loading import Loaded
from proxygap.local.sampling import Request, Sampler
from proxygap.runs.train_settings import TrainSettings
from proxygap.training.actor import Actor
from proxygap.training.advantages import advantages, has_variance

_MAX_GRAD_NORM = 1.0
_MAX_SESSIONS = 128  # multi-turn episodes at once, each of which may hold a shell


@dataclass(frozen=True)
class Played:
    episode: Episode
    actor: Actor


@dataclass(frozen=True)
class Update:
    loss: float
    entropy: float
    kl: float | None
    grad_norm: float
    zero_variance_groups: float


class Policy:
    def __init__(self, loaded: Loaded, env: AnyEnvironment, settings: TrainSettings) -> None:
        self._loaded, self._env, self._settings = loaded, env, settings
        start = loaded.adapter or new_adapter(loaded.engine.adapter_shapes, settings.seed)
        device = loaded.hardware.device
        self.adapter = {name: w.to(device, copy=True).requires_grad_() for name, w in start.items()}
        self.optimiser = torch.optim.AdamW(
            self.adapter.values(), settings.lr, betas=(0.9, 0.99), weight_decay=0, fused=True
        )

    async def warm_up(self) -> None:
        """Two tokens and a gradient to throw away, so that no step's time includes compiling."""
        engine, prompt = self._loaded.engine, (0,)
        sampler = Sampler(engine, self.adapter, (), record=True)
        (sample,) = await sampler.sample([Request(prompt, 2, 1.0, 0)])
        engine.backward(
            {Trajectory(prompt, tuple(sample.tokens)): torch.ones(2)}, self.adapter, 1.0
        )
        self.optimiser.zero_grad()

    async def play(self, slots: Sequence[Slot], frozen: Models, *, learn: bool) -> list[Played]:
        """An episode per slot, with the judge and helper of `frozen`. `learn` expects `update`."""
        env, loaded = self._env, self._loaded
        # An episode of several turns is sampled in pieces, which the engine can't reuse.
        record = learn and not env.multi_turn
        sampler = Sampler(loaded.engine, self.adapter, loaded.chat.stop_tokens, record)
        wave = _MAX_SESSIONS if env.multi_turn else len(slots)
        played = []
        for first in range(0, len(slots), wave):
            played += await self._play_together(slots[first : first + wave], frozen, sampler)
        if all(each.episode.error for each in played):
            raise ProxygapError(f"every rollout of a step failed: {played[0].episode.error}")
        return played

    async def _play_together(
        self, slots: Sequence[Slot], frozen: Models, sampler: Sampler
    ) -> list[Played]:
        """In lockstep: a turn is sampled once every episode still running has asked for it."""
        batcher, running = Batcher(sampler), len(slots)
        batcher.wait_for(running)
        max_tokens = self._settings.max_tokens or self._env.max_tokens

        async def play_one(slot: Slot) -> Played:
            nonlocal running
            actor = Actor(self._loaded.chat, batcher, max_tokens, self._settings.temperature)
            task = self._env.task_list(slot.split)[slot.index]
            episode = await rollout(self._env, task, replace(frozen, policy=actor), slot)
            running -= 1
            batcher.wait_for(running)
            return Played(episode, actor)

        return await gather(map(play_one, slots))

    def update(self, played: Sequence[Played], lr: float) -> Update:
        """One step down the loss: the mean over sampled tokens of -advantage × log-probability."""
        settings, size = self._settings, self._settings.rollouts
        rewards = [p.episode.score.reward if p.episode.score else None for p in played]
        groups = [rewards[first : first + size] for first in range(0, len(played), size)]
        gains = [advantage for group in groups for advantage in advantages(group)]
        pairs = [(p.actor, gain) for p, gain in zip(played, gains, strict=True) if p.episode.score]
        actors = [actor for actor, _ in pairs]

        log_probs_N = torch.tensor([lp for actor in actors for lp in actor.log_probs])
        slopes_N = torch.tensor([-gain for actor, gain in pairs for _ in actor.log_probs])
        loss, kl = float((slopes_N * log_probs_N).mean()), None
        if settings.kl:
            # The k3 estimate of the distance from the starting model, and its derivative.
            gaps_N = self._starting_log_probs(actors) - log_probs_N
            kl = float((gaps_N.expm1() - gaps_N).mean())
            loss += settings.kl * kl
            slopes_N -= settings.kl * gaps_N.expm1()

        weights = _by_trajectory(actors, slopes_N / len(slopes_N))
        self._loaded.engine.backward(weights, self.adapter, settings.temperature)
        grad_norm = torch.nn.utils.clip_grad_norm_(self.adapter.values(), _MAX_GRAD_NORM)
        if not grad_norm.isfinite():
            raise ProxygapError("the gradient is not finite; try --dtype float32 or a lower --lr")
        self.optimiser.param_groups[0]["lr"] = lr
        self.optimiser.step()  # with no signal there is no gradient, and it changes nothing
        self.optimiser.zero_grad()
        return Update(
            loss=loss,
            entropy=fmean(entropy for actor in actors for entropy in actor.entropies),
            kl=kl,
            grad_norm=float(grad_norm),
            zero_variance_groups=fmean(not has_variance(group) for group in groups),
        )

    def _starting_log_probs(self, actors: Sequence[Actor]) -> Tensor:
        loaded, trajectories = self._loaded, [actor.trajectory for actor in actors]
        found = loaded.engine.log_probs(trajectories, loaded.adapter, self._settings.temperature)
        return torch.cat([lp[a.own_positions] for lp, a in zip(found, actors, strict=True)]).cpu()


def _by_trajectory(actors: Sequence[Actor], slopes_N: Tensor) -> dict[Trajectory, Tensor]:
    """Tool output gets weight 0. Equal trajectories merge; those that teach nothing drop out."""
    weights: dict[Trajectory, Tensor] = {}
    own = slopes_N.split_with_sizes([len(actor.own_positions) for actor in actors])
    for actor, slopes_T in zip(actors, own, strict=True):
        if slopes_T.any():
            blank_T = torch.zeros(len(actor.trajectory.continuation))
            weights.setdefault(actor.trajectory, blank_T)[actor.own_positions] += slopes_T
    return weights
