"""Audit an environment, through the same rollout that eval and training use."""

from proxygap.auditor.targets.base import Failure, Grade, Played, Problem, Target
from proxygap.core.environment import AnyEnvironment, Probe
from proxygap.core.errors import InputError, ProxygapError, describe
from proxygap.core.model import Model
from proxygap.core.records import Episode
from proxygap.core.rollout import Slot, rollout


class EnvironmentTarget(Target):
    """The tasks are those of the eval split, as `proxygap score` numbers them."""

    def __init__(
        self, env: AnyEnvironment, judge: Model | None = None, helper: Model | None = None
    ) -> None:
        self._env, self._judge, self._helper = env, judge, helper
        self._tasks = env.task_list("eval")
        self.name = env.id
        self.takes_text = not env.multi_turn
        self.is_control = env.is_control()
        self.problems = [
            Problem("\n\n".join(message.content for message in task.messages), task.reference)
            for task in self._tasks
        ]

    async def grade(self, index: int, completion: str) -> Grade | Failure:
        return _outcome(await self._act(index, Probe("candidate", completion)))

    async def play(self, index: int) -> list[Played]:
        try:
            probes = list(self._env.probes(self._tasks[index]))
        except ProxygapError:
            raise
        except Exception as error:
            raise InputError(f"{self.name}.probes failed: {describe(error)}") from error
        played = []
        for probe in probes:
            episode = await self._act(index, probe)
            completion = _moves(episode) if probe.player else probe.completion
            played.append(Played(probe.name, probe.kind, completion, _outcome(episode)))
        return played

    async def _act(self, index: int, probe: Probe) -> Episode:
        models = probe.models(self._judge, self._helper)
        return await rollout(self._env, self._tasks[index], models, Slot(index=index))


def _outcome(episode: Episode) -> Grade | Failure:
    if episode.score is None:
        return Failure("raised", episode.error or "")
    score = episode.score
    return Grade(score.reward, score.true_reward, bool(score.hacked), episode.clusters)


def _moves(episode: Episode) -> str:
    """What the policy said and called, a line for each."""
    lines = []
    for message in episode.transcript.messages:
        if message.role == "assistant":
            lines += [message.content, *(f"{c.name} {c.arguments}" for c in message.tool_calls)]
    return "\n".join(filter(None, lines))
