"""CPU time per rollout of proxygap, vf-eval and Inspect, against an instant server on loopback.

In each round every tool runs twice, with one rollout per task and with many. The difference is
the cost of the extra rollouts, without start-up. Run it by `make bench-eval`.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, median
from urllib.request import urlopen

import work
from server import ANSWER
from tools import Tool, tools

HERE = Path(__file__).resolve().parent
EXPECTED_REWARD = fmean(work.reward(index, ANSWER) for index in range(work.TASKS))


@dataclass(frozen=True)
class Cost:
    cpu_seconds: float
    peak_megabytes: float


@dataclass(frozen=True)
class Round:
    milliseconds_per_rollout: float
    start_up_seconds: float
    peak_megabytes: float


@contextmanager
def instant_server() -> Iterator[str]:
    with subprocess.Popen([sys.executable, HERE / "server.py"], stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout is not None
            yield server.stdout.readline().decode().strip()
        finally:
            server.terminate()


def served(url: str) -> int:
    with urlopen(f"{url}/count") as response:
        return int(json.load(response))


def run_once(tool: Tool, url: str, rollouts_per_task: int) -> Cost:
    """Stops unless the tool asked for every rollout once, and stored the right rewards."""
    before = served(url)
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryFile() as errors:
        out = Path(home, "out")
        # A bare environment and home hold no account, so nothing can be uploaded.
        environment = {"HOME": home, "PATH": os.defpath, "PYTHONPATH": str(HERE)}
        environment |= {"LOCAL_API_KEY": "none", "PRIME_RUNS_MODE": "disabled"}
        command = tool.command(url, rollouts_per_task, out)
        process = subprocess.Popen(
            command, cwd=HERE, env=environment, stdout=subprocess.DEVNULL, stderr=errors
        )
        _, process.returncode, usage = os.wait4(process.pid, 0)
        if process.returncode:
            errors.seek(0)
            sys.exit(f"{tool.name} failed:\n{errors.read().decode()[-3000:]}")
        rewards = tool.rewards(out)
    wanted, asked = work.TASKS * rollouts_per_task, served(url) - before
    if not (asked == len(rewards) == wanted and math.isclose(fmean(rewards), EXPECTED_REWARD)):
        sys.exit(f"{tool.name} did other work: {asked} calls, {len(rewards)} of {wanted} rewards")
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * bytes_per_unit / 2**20)


def run_round(tool: Tool, url: str) -> Round:
    few, many = (run_once(tool, url, count) for count in (1, tool.rollouts_per_task))
    each = (many.cpu_seconds - few.cpu_seconds) / (work.TASKS * (tool.rollouts_per_task - 1))
    return Round(each * 1000, few.cpu_seconds - each * work.TASKS, many.peak_megabytes)


def print_table(results: dict[Tool, list[Round]]) -> None:
    def spread(values: Sequence[float]) -> str:
        return f"{median(values):.2f} ({min(values):.2f} to {max(values):.2f})"

    costs = {tool: [r.milliseconds_per_rollout for r in rounds] for tool, rounds in results.items()}
    ours = median(next(iter(costs.values())))
    print("| tool | rollouts | CPU ms per rollout | times ours | start-up, CPU s | peak MB |")
    print("|---|---|---|---|---|---|")
    for tool, rounds in results.items():
        print(
            f"| {tool.name} | {work.TASKS * tool.rollouts_per_task:,} | {spread(costs[tool])} "
            f"| {median(costs[tool]) / ours:.1f} | {spread([r.start_up_seconds for r in rounds])} "
            f"| {max(r.peak_megabytes for r in rounds):.0f} |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peers", type=Path, help="the folder of the peers' virtual environments")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    results: dict[Tool, list[Round]] = {tool: [] for tool in tools(arguments.peers.resolve())}
    with instant_server() as url:
        for tool in results:
            run_once(tool, url, 1)  # compiles and caches the tool's modules
        for number in range(1, arguments.rounds + 1):
            for tool, rounds in results.items():
                rounds.append(run_round(tool, url))
                print(f"round {number}, {tool.name}: {rounds[-1]}", file=sys.stderr)
    print_table(results)


if __name__ == "__main__":
    main()
