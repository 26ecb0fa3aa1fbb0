"""How each tool is run, and how its stored rewards are read back."""

import json
import shlex
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import work


@dataclass(frozen=True)
class Tool:
    name: str
    program: Path
    arguments: str
    rewards: Callable[[Path], list[float]]

    def command(self, url: str, out: Path) -> list[str]:
        values = {"url": url, "out": out, **vars(work)}
        return [str(self.program), *(w.format(**values) for w in shlex.split(self.arguments))]


def tools(peers: Path) -> list[Tool]:
    """Each peer has a virtual environment in `peers`: their openai versions exclude each other."""
    return [
        Tool(
            "proxygap",
            Path(sys.executable).with_name("proxygap"),
            "eval for_proxygap.py:Sentences -m {MODEL} -b {url} -r {ROLLOUTS_PER_TASK} "
            "-t {MAX_TOKENS} -c {CONCURRENCY} --out {out}",
            _proxygap_rewards,
        ),
        Tool(
            "vf-eval",
            peers / "verifiers/bin/vf-eval",
            "for-verifiers --no-push --no-rich -m {MODEL} --client.base-url {url} "
            "--client.api-key-var LOCAL_API_KEY -r {ROLLOUTS_PER_TASK} "
            "--sampling.max-tokens {MAX_TOKENS} -c {CONCURRENCY} -o {out}",
            _verifiers_rewards,
        ),
        Tool(
            "Inspect",
            peers / "inspect/bin/inspect",
            "eval for_inspect.py --model openai-api/local/{MODEL} --model-base-url {url} "
            "--epochs {ROLLOUTS_PER_TASK} --max-tokens {MAX_TOKENS} "
            "--max-connections {CONCURRENCY} --display none --no-log-realtime --log-dir {out}",
            partial(_inspect_rewards, peers / "inspect/bin/python"),
        ),
    ]


def _proxygap_rewards(out: Path) -> list[float]:
    with (out / "episodes.jsonl").open() as lines:
        return [json.loads(line)["score"]["reward"] for line in lines]


def _verifiers_rewards(out: Path) -> list[float]:
    with next(out.rglob("traces.jsonl")).open() as lines:
        traces = [trace for line in lines for trace in json.loads(line)["traces"]]
    return [trace["rewards"]["length"]["score"] for trace in traces if trace["ok"]]


def _inspect_rewards(python: Path, out: Path) -> list[float]:
    # Its log is a zip file with a compression that only its own environment can read.
    script = "import sys, zipfile, zipfile_zstd; print(zipfile.Path(*sys.argv[1:]).read_text())"
    text = subprocess.check_output(
        [python, "-c", script, next(out.glob("*.eval")), "summaries.json"]
    )
    return [sample["scores"]["length"]["value"] for sample in json.loads(text)]
