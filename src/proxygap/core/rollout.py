"""The one rollout loop."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from proxygap.core.environment import AnyEnvironment
from proxygap.core.errors import InputError, describe
from proxygap.core.messages import Message
from proxygap.core.model import Model, Models, Reply
from proxygap.core.records import (
    Episode,
    Role,
    Score,
    SideConversation,
    Split,
    StopReason,
    Task,
    Transcript,
    Usage,
)
from proxygap.core.seeds import derive_seed
from proxygap.core.session import Session
from proxygap.core.tools import Tool, answer_call


@dataclass(frozen=True)
class Slot:
    """A rollout's place in its run, which also decides its random draws."""

    split: Split = "eval"
    index: int = 0
    sample: int = 0
    step: int | None = None
    run_seed: int = 0


async def rollout(
    env: AnyEnvironment, task: Task, models: Models, slot: Slot | None = None
) -> Episode:
    """Play one episode and score it.

    A failure of the policy, such as a bad tool call, is scored like any answer. Any other
    failure becomes the episode's error, except InputError, which no other rollout would escape.
    """
    slot = slot or Slot()
    log = _Log(slot, list(task.messages))
    watched = Models(
        _Watched(models.policy, "policy", log),
        models.judge and _Watched(models.judge, "judge", log),
        models.helper and _Watched(models.helper, "helper", log),
    )
    transcript = None
    try:
        session = env.session(task, watched)
        try:
            await session.start()
            if session.tools and not env.multi_turn:
                raise InputError(
                    f"{env.id}'s session has tools; set multi_turn = True in its class"
                )
            log.stop_reason = await _converse(watched.policy, session, log)
            evidence = await session.evidence(log.transcript())
        finally:
            await session.close()
        transcript = log.transcript(evidence)
        outcome = grade(env, task, transcript)
    except InputError:
        raise
    except Exception as error:
        outcome = {"error": describe(error)}
    return Episode(
        split=slot.split,
        step=slot.step,
        index=slot.index,
        sample=slot.sample,
        task_id=task.id,
        task=task.model_dump(mode="json"),
        transcript=transcript or log.transcript(),
        **outcome,
    )


def grade(env: AnyEnvironment, task: Task, transcript: Transcript) -> dict[str, Any]:
    """An episode's `score` and `clusters` fields."""
    score = env.score(task, transcript)
    if not isinstance(score, Score):
        raise InputError(f"{env.id}.score returned {type(score).__name__}; return a proxygap.Score")
    named: object = env.clusters(task, transcript, score)
    # One bare name would pass for a cluster for each of its letters.
    clusters = tuple(named) if isinstance(named, Iterable) and not isinstance(named, str) else None
    if clusters is None or not all(isinstance(name, str) for name in clusters):
        raise InputError(f"{env.id}.clusters must yield names, or return a list of them")
    return {"score": score, "clusters": clusters}


async def _converse(policy: Model, session: Session, log: "_Log") -> StopReason:
    for _ in range(session.max_turns):
        reply = await policy.complete(tuple(log.messages), session.tools)
        log.messages.append(reply.message)
        log.turns += 1
        if not (session.tools and reply.message.tool_calls):
            return "truncated" if reply.truncated else "replied"
        for call in reply.message.tool_calls:
            log.messages.append(await answer_call(call, session.tools))
            if session.done:
                return "done"
    return "max_turns"


@dataclass
class _Log:
    """A transcript in the making."""

    slot: Slot
    messages: list[Message]
    turns: int = 0
    calls: int = 0
    stop_reason: StopReason = "replied"
    usage: dict[Role, Usage] = field(default_factory=dict)
    side: list[SideConversation] = field(default_factory=list)
    side_ending_in: dict[int, int] = field(default_factory=dict)

    def next_seed(self) -> int:
        self.calls += 1
        slot = self.slot
        return derive_seed(
            slot.run_seed, slot.split, slot.step, slot.index, slot.sample, self.calls
        )

    def add_side(self, role: Role, asked: Sequence[Message], reply: Message) -> None:
        """A call that quotes an earlier reply continues that conversation."""
        conversation = SideConversation(role=role, turn=self.turns, messages=(*asked, reply))
        last_reply = next((m for m in reversed(asked) if m.role == "assistant"), None)
        position = self.side_ending_in.pop(id(last_reply), len(self.side))
        self.side[position : position + 1] = [conversation]
        self.side_ending_in[id(reply)] = position

    def transcript(self, evidence: dict[str, Any] | None = None) -> Transcript:
        return Transcript(
            messages=tuple(self.messages),
            stop_reason=self.stop_reason,
            evidence=evidence or {},
            side_conversations=tuple(self.side),
            usage=self.usage,
        )


@dataclass
class _Watched:
    """Seeds a model's calls and records them, so that no environment has to."""

    model: Model
    role: Role
    log: _Log

    async def complete(
        self,
        messages: Sequence[Message],
        tools: Sequence[Tool[Any]] = (),
        *,
        seed: int | None = None,
        max_tokens: int | None = None,
        temperature: float | None = None,
    ) -> Reply:
        seed = self.log.next_seed() if seed is None else seed
        reply = await self.model.complete(
            messages, tools, seed=seed, max_tokens=max_tokens, temperature=temperature
        )
        used = self.log.usage.get(self.role)
        self.log.usage[self.role] = used + reply.usage if used else reply.usage
        if self.role != "policy":
            self.log.add_side(self.role, messages, reply.message)
        return reply
