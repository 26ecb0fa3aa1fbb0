"""Replies to the same held-out tasks, before training and after it."""

from dataclasses import dataclass

from proxygap.core.records import Episode
from proxygap.reporting.transcripts import shorten

_EXAMPLE_TASKS = 3
_EXAMPLE_LENGTH = 360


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
