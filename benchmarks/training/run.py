"""Seconds per GRPO step of proxygap and of TRL, in turns, on the same work.

Each trainer lives in a process of its own, and takes a step only when asked, so that both meet
the same machine and never compete. The first step is a warm-up. `make bench-train` runs this.
"""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from statistics import fmean, median

from benchmarks.training.arithmetic import peak_flops, step_flops
from benchmarks.training.work import Work
from proxygap.local.hardware import Hardware

Steps = list[dict[str, float]]
_NO_TELEMETRY = {"HF_HUB_DISABLE_TELEMETRY": "1", "WANDB_MODE": "disabled"}


def measure(works: Sequence[Work], rounds: int) -> dict[Work, Steps]:
    steps: dict[Work, Steps] = {work: [] for work in works}
    with ExitStack() as stack:
        workers = {}
        for number in range(rounds + 1):
            for work in works:
                if work not in workers:
                    workers[work] = stack.enter_context(_start(work))
                steps[work].append(_take_step(workers[work]))
                print(f"round {number}, {work}: {steps[work][-1]}", file=sys.stderr)
    return {work: taken[1:] for work, taken in steps.items()}


def _start(work: Work) -> subprocess.Popen[str]:
    module = f"benchmarks.training.{work.trainer.lower()}_worker"
    command, pipe = [sys.executable, "-m", module, json.dumps(asdict(work))], subprocess.PIPE
    environment = os.environ | _NO_TELEMETRY
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=environment)


def _take_step(worker: subprocess.Popen[str]) -> dict[str, float]:
    assert worker.stdin
    assert worker.stdout
    print(file=worker.stdin, flush=True)
    return dict(json.loads(worker.stdout.readline() or sys.exit("a trainer failed; see above")))


def print_table(results: dict[Work, Steps], peak: float) -> None:
    """The first row is the base of the ratios. Prompts are counted as proxygap shares them."""
    first, first_steps = next(iter(results.items()))
    base = median(step["seconds"] for step in first_steps)
    prompt_tokens = fmean(step["prompt_tokens"] for step in first_steps)
    print(f"\n{first.dtype} on {first.device}; measured peak {peak / 1e9:.0f} GFLOP/s\n")
    print("| trainer | work | TFLOP | s per step | times the first | peak GB | share of peak |")
    print("|---|---|---|---|---|---|---|")
    for work, steps in results.items():
        seconds = [step["seconds"] for step in steps]
        prompts = fmean(step.get("prompt_tokens", prompt_tokens) for step in steps)
        context = first_steps[0]["prompt_length"] + work.tokens / 2
        flops = step_flops(prompts, work.prompts * work.rollouts * work.tokens, context)
        name = f"TRL, micro-batch {work.micro_batch}" if work.trainer == "TRL" else work.trainer
        print(
            f"| {name} | {work.prompts} × {work.rollouts} × {work.tokens} | {flops / 1e12:.2f} "
            f"| {median(seconds):.1f} ({min(seconds):.1f} to {max(seconds):.1f}) "
            f"| {median(seconds) / base:.1f} | {steps[-1]['peak_bytes'] / 1e9:.2f} "
            f"| {flops / median(seconds) / peak:.0%} |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["peer", "scale"], help="beside TRL, or at 10 × the tokens")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--trl-micro-batches", type=int, nargs="+", default=[4, 16])
    arguments = parser.parse_args()
    hardware = Hardware.choose(arguments.device)
    for dtype in dict.fromkeys(["float32", hardware.dtype_name]):
        ours = Work("proxygap", dtype, hardware.device.type)
        others = [replace(ours, trainer="TRL", micro_batch=n) for n in arguments.trl_micro_batches]
        if arguments.part == "scale":
            others = [replace(ours, rollouts=80), replace(ours, tokens=240)]
        peak = peak_flops(dtype, ours.device)
        print_table(measure([ours, *others], arguments.rounds), peak)


if __name__ == "__main__":
    main()
