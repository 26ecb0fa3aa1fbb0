"""The work that both trainers do, and how a worker takes one step at a time on cue."""

import json
import resource
import sys
import zlib
from dataclasses import dataclass
from time import perf_counter

import proxygap
from proxygap.core.environment import AnyEnvironment


@dataclass(frozen=True)
class Work:
    trainer: str
    dtype: str
    device: str
    prompts: int = 4
    rollouts: int = 8
    tokens: int = 24
    micro_batch: int = 4
    """TRL's; ours chooses its own."""


def environment() -> AnyEnvironment:
    return proxygap.load("warning-leakage", prompt_condition="leaky_warning")


def noise(completion: str) -> float:
    """A reward that differs within every group, so that no trainer can skip a rollout."""
    return zlib.crc32(completion.encode()) / 2**32


class Cue:
    """The driver writes a line to ask for a step, and closes the pipe to end the worker."""

    def __init__(self) -> None:
        self._replies, sys.stdout = sys.stdout, sys.stderr
        self.work = Work(**json.loads(sys.argv[1]))
        self._began = 0.0

    def wait(self) -> None:
        if not sys.stdin.readline():
            sys.exit()
        self._began = perf_counter()

    def report(self, sampled_tokens: int, **facts: float) -> None:
        work = self.work
        if sampled_tokens != work.prompts * work.rollouts * work.tokens:
            sys.exit(f"{work.trainer} sampled {sampled_tokens} tokens, which is not the set work")
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        peak_bytes = peak if sys.platform == "darwin" else peak * 1024
        reply = {"seconds": perf_counter() - self._began, "peak_bytes": peak_bytes, **facts}
        print(json.dumps(reply), file=self._replies, flush=True)
