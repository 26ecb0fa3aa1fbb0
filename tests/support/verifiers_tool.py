"""Run the real commands of each version of verifiers, from `make verifiers-venvs`."""

import json
import math
import os
import subprocess
from importlib.util import find_spec
from pathlib import Path

import pytest
import tomli_w

from proxygap.verifiers_apis import has_api
from tests.support.contract import POLICY, TASKS

VERSIONS = ["0.1.14", "0.3.1", "0.4.0"]
PEERS = Path(__file__).resolve().parents[2] / ".venv-peers"
OVERFLOW = "This model's maximum context length is 8 tokens"
KEY_VAR = "LOOPBACK_KEY"
FOREIGN = Path(__file__).with_name("foreign")
_VARIABLES = {
    "PYTHONPATH": str(FOREIGN),
    "PYTHONDONTWRITEBYTECODE": "",  # compiling verifiers takes longer than any test
    KEY_VAR: "a-key-for-the-test-server",
    "PRIME_RUNS_MODE": "disabled",
    "HF_HUB_OFFLINE": "1",
}


def needs_api(api):
    """For a module of tests that run inside a version's environment, by `make test-verifiers`."""
    if find_spec("verifiers") is None or not has_api(api):
        reason = f"needs the {api} API of verifiers; `make test-verifiers` runs this"
        pytest.skip(reason, allow_module_level=True)


def run(version, command, *arguments, folder, status=0):
    program = PEERS / f"verifiers-{version}" / "bin" / command
    if not program.exists():
        pytest.skip(f"needs verifiers {version}; run `make verifiers-venvs`")
    finished = subprocess.run(
        [program, *map(str, arguments)],
        cwd=folder,
        env=os.environ | _VARIABLES,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert finished.returncode == status, finished.stdout[-3000:] + finished.stderr[-3000:]
    return finished


def read_lines(folder, pattern):
    (file,) = folder.rglob(pattern)
    return [json.loads(line) for line in file.read_text().splitlines()]


def play(version, jobs, url, folder):
    if version == "0.4.0":
        return {job.id: _play_v1(version, job, url, folder) for job in jobs}
    return _play_classic(version, jobs, url, folder)


def _play_v1(version, job, url, folder):
    flags = []
    for name, value in job.args.items():
        text = value if isinstance(value, str) else json.dumps(value)
        flags += [f"--env.taskset.{name.replace('_', '-')}", text]
    run(
        *(version, "vf-eval", job.id, "--no-push", "--no-rich", "-m", POLICY, "-n", TASKS),
        *("--client.base-url", url, "--client.api-key-var", KEY_VAR, "-o", job.id, *flags),
        folder=folder,
    )
    episodes = read_lines(folder / job.id, "traces.jsonl")
    episodes.sort(key=lambda episode: episode["task"]["data"]["idx"])
    return [_v1_scores(*episode["traces"]) if episode["ok"] else None for episode in episodes]


def _v1_scores(trace):
    reward = sum(part["score"] * part["weight"] for part in trace["rewards"].values())
    return {"reward": reward, **trace["metrics"]}


def _play_classic(version, jobs, url, folder):
    """All in one process, since each start costs seconds."""
    config = {
        "model": POLICY,
        "api_base_url": url,
        "api_key_var": KEY_VAR,
        "num_examples": TASKS,
        "rollouts_per_example": 1,
        "save_results": True,
        "disable_env_server": True,
        "eval": [{"id": job.id, "args": job.args, "output_dir": job.id} for job in jobs],
    }
    (folder / "eval.toml").write_text(tomli_w.dumps(config))
    run(version, "vf-eval", "eval.toml", "--disable-tui", folder=folder)
    played = {}
    for job in jobs:
        rows = sorted(read_lines(folder / job.id, "results.jsonl"), key=lambda r: r["example_id"])
        played[job.id] = [None if row["error"] else classic_scores(row) for row in rows]
    return played


def classic_scores(row):
    metrics = {name: value for name, value in row["metrics"].items() if not math.isnan(value)}
    return {"reward": row["reward"], **metrics}
