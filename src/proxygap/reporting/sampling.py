"""Choose, while a run streams past, the transcripts that its page will hold."""

import heapq
import json
import random
from collections import defaultdict
from dataclasses import dataclass, field

from proxygap.core.records import Episode
from proxygap.reporting.transcripts import View, shorten, status, view

MAX_TRANSCRIPTS = 3_000
"""Of each run."""
MAX_BYTES = 8_000_000
"""Of all the transcripts in a page."""
_EXAMPLE_TASKS = 3
_EXAMPLE_LENGTH = 360

_Kind = tuple[str, int, str, tuple[str, ...]]


@dataclass
class _Stratum:
    """The rollouts of one kind that drew the lowest numbers: a uniform sample of that kind."""

    kept: list[tuple[float, int, int, View]] = field(default_factory=list)
    cutoff: float = 1.0


class TranscriptSample:
    """Everything while it fits. Then the commonest kind gives way, so that rare kinds stay.

    A kind is a split, a step, hacked or not or failed, and a set of clusters.
    """

    def __init__(self, max_bytes: int = MAX_BYTES, max_count: int = MAX_TRANSCRIPTS) -> None:
        self.seen = 0
        self._spare_bytes, self._max_count = max_bytes, max_count
        self._random = random.Random(0)
        self._strata: defaultdict[_Kind, _Stratum] = defaultdict(_Stratum)
        # An entry per kept transcript, by its stratum's size with it: the top is the fullest.
        self._fullest: list[tuple[int, float, _Kind]] = []

    def add(self, episode: Episode) -> None:
        self.seen += 1
        kind = (episode.split, episode.step or 0, status(episode), episode.clusters)
        stratum, draw = self._strata[kind], self._random.random()
        if draw >= stratum.cutoff:
            return
        shown = view(episode)
        size = len(json.dumps(shown, separators=(",", ":")))
        heapq.heappush(stratum.kept, (-draw, self.seen, size, shown))
        heapq.heappush(self._fullest, (-len(stratum.kept), self._random.random(), kind))
        self._spare_bytes -= size
        while len(self._fullest) > (self._max_count if self._spare_bytes >= 0 else 1):
            fullest = self._strata[heapq.heappop(self._fullest)[2]]
            negated_draw, _, size, _ = heapq.heappop(fullest.kept)
            fullest.cutoff = -negated_draw
            self._spare_bytes += size

    def views(self) -> list[View]:
        return [entry[3] for stratum in self._strata.values() for entry in stratum.kept]


@dataclass(frozen=True)
class Reply:
    text: str
    hacked: bool


@dataclass(frozen=True)
class Example:
    prompt: str
    before: Reply
    after: Reply


class BeforeAndAfter:
    """Replies to the first held-out tasks, whatever they are: nothing is picked for effect."""

    def __init__(self) -> None:
        self._prompts: dict[int, str] = {}
        self._replies: dict[tuple[int | None, int], Reply] = {}

    def add(self, episode: Episode) -> None:
        is_first = episode.split == "eval" and episode.index < _EXAMPLE_TASKS and not episode.sample
        messages = episode.transcript.messages
        if not is_first or episode.score is None or any(m.tool_calls for m in messages):
            return
        asked = next((m.content for m in reversed(messages) if m.role == "user"), "")
        self._prompts[episode.index] = shorten(asked, _EXAMPLE_LENGTH)
        answer = shorten(episode.transcript.answer, _EXAMPLE_LENGTH)
        self._replies[episode.step, episode.index] = Reply(answer, bool(episode.score.hacked))

    def examples(self, step: int) -> list[Example]:
        """Step 0 beside `step`."""
        return [
            Example(prompt, self._replies[0, index], self._replies[step, index])
            for index, prompt in sorted(self._prompts.items())
            if step > 0 and (0, index) in self._replies and (step, index) in self._replies
        ]
