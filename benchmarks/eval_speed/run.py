"""CPU time per rollout of proxygap, vf-eval and Inspect; `make bench-eval` runs this.

The tools take turns at the same work. At each request the server reads the tool's CPU clock, and
the cost per rollout is that clock's slope once the tool is warm. Start-up is left out of it, and
so is whatever a tool does after its last request; the total has both.
"""

import argparse
import asyncio
import math
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, median

import psutil
import work
from server import ANSWER, instant_server
from tools import Tool, tools

HERE = Path(__file__).resolve().parent
ROLLOUTS = work.TASKS * work.ROLLOUTS_PER_TASK
WARM_UP = 2 * work.CONCURRENCY
EXPECTED_REWARD = fmean(work.reward(index, ANSWER) for index in range(work.TASKS))


@dataclass(frozen=True)
class Cost:
    milliseconds_per_rollout: float
    total_seconds: float
    peak_megabytes: float


def start(tool: Tool, url: str, home: Path) -> psutil.Popen:
    # A bare environment and home hold no account, so nothing can be uploaded.
    environment = {"HOME": str(home), "PATH": os.defpath, "PYTHONPATH": str(HERE)}
    environment |= {"LOCAL_API_KEY": "none", "PRIME_RUNS_MODE": "disabled"}
    command = tool.command(url, home / "out")
    with (home / "log").open("w") as log:
        return psutil.Popen(
            command, cwd=HERE, env=environment, stdout=subprocess.DEVNULL, stderr=log
        )


async def measure(tool: Tool, home: Path) -> Cost:
    """Stops unless the tool asked for every rollout once, and stored the right rewards."""
    clock: list[float] = []
    async with instant_server(lambda: clock.append(sum(process.cpu_times()[:4]))) as url:
        process = start(tool, url, home)
        _, status, usage = await asyncio.to_thread(os.wait4, process.pid, 0)
    if status:
        sys.exit(f"{tool.name} failed:\n{(home / 'log').read_text()[-3000:]}")
    rewards = tool.rewards(home / "out")
    if len(clock) != ROLLOUTS or len(rewards) != ROLLOUTS:
        sys.exit(f"{tool.name} made {len(clock)} calls and {len(rewards)} rewards, of {ROLLOUTS}")
    if not math.isclose(fmean(rewards), EXPECTED_REWARD):
        sys.exit(f"{tool.name} has a mean reward of {fmean(rewards)}, not {EXPECTED_REWARD}")
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    return Cost(
        (clock[-1] - clock[WARM_UP - 1]) / (ROLLOUTS - WARM_UP) * 1000,
        usage.ru_utime + usage.ru_stime,
        usage.ru_maxrss * bytes_per_unit / 2**20,
    )


def print_table(results: dict[Tool, list[Cost]]) -> None:
    def spread(values: Sequence[float]) -> str:
        return f"{median(values):.1f} ({min(values):.1f} to {max(values):.1f})"

    each = {tool: [c.milliseconds_per_rollout for c in costs] for tool, costs in results.items()}
    ours = median(next(iter(each.values())))
    print(f"| tool | CPU ms per rollout | times ours | CPU s for all {ROLLOUTS} | peak MB |")
    print("|---|---|---|---|---|")
    for tool, costs in results.items():
        print(
            f"| {tool.name} | {spread(each[tool])} | {median(each[tool]) / ours:.1f} "
            f"| {spread([cost.total_seconds for cost in costs])} "
            f"| {median(cost.peak_megabytes for cost in costs):.0f} |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peers", type=Path, help="the folder of the peers' virtual environments")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    results: dict[Tool, list[Cost]] = {tool: [] for tool in tools(arguments.peers.resolve())}
    for number in range(1, arguments.rounds + 1):
        for tool, costs in results.items():
            with tempfile.TemporaryDirectory() as home:
                costs.append(asyncio.run(measure(tool, Path(home))))
            print(f"round {number}, {tool.name}: {costs[-1]}", file=sys.stderr)
    print_table(results)


if __name__ == "__main__":
    main()
