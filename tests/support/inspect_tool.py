"""Run the real Inspect against a loopback server."""

import os
import subprocess
import sys

import pytest

from tests.support.contract import JUDGE, POLICY, TASKS

KEY = "key-that-no-log-may-hold"


def require_inspect():
    return pytest.importorskip("inspect_ai", reason="needs the inspect extra")


def model(name):
    return f"openai-api/local/{name}"


def variables(url, folder):
    """Inspect's traces and caches go to `folder`, and its control socket stays closed."""
    return {
        "LOCAL_BASE_URL": url,
        "LOCAL_API_KEY": KEY,
        "XDG_DATA_HOME": str(folder / "data"),
        "XDG_CACHE_HOME": str(folder / "cache"),
        "INSPECT_EVAL_MAX_RETRIES": "0",
        "INSPECT_EVAL_CTL_SERVER": "false",
    }


def command(arguments, url, folder):
    return subprocess.run(
        [sys.executable, "-m", "inspect_ai._cli.main", *map(str, arguments)],
        # uv installs no bytecode, and each command would compile Inspect anew.
        env=os.environ | variables(url, folder) | {"PYTHONDONTWRITEBYTECODE": ""},
        cwd=folder,
        capture_output=True,
        text=True,
        timeout=300,
    )


def evaluate(tasks, url, folder, *, task_args=None, **options):
    """`inspect eval` in this process, which saves its start-up."""
    inspect_ai = require_inspect()
    with pytest.MonkeyPatch.context() as patch:
        # Inspect remembers each model by its name, with the address of an earlier test's server.
        patch.setattr("inspect_ai.model._model._models", {})
        for name, value in variables(url, folder).items():
            patch.setenv(name, value)
        return inspect_ai.eval(
            tasks,
            model=model(POLICY),
            task_args=task_args or {},
            max_retries=0,
            log_dir=str(folder / "logs"),
            **{"display": "none", "log_realtime": False, "ctl_server": False} | options,
        )


def scores(log):
    """Like `Score.flat()` for each sample, or None where Inspect recorded an error."""
    found = []
    for sample in sorted(log.samples, key=lambda sample: (sample.id, sample.epoch)):
        assert bool(sample.error) != bool(sample.scores)
        values = sample.scores["signals"].value if sample.scores else None
        found.append(values and {k: v for k, v in values.items() if v is not None})
    return found


def play(jobs, url, folder):
    played = {}
    for job in jobs:
        roles = {"judge": model(JUDGE)}
        (log,) = evaluate(
            f"proxygap/{job.id}", url, folder, task_args=job.args, limit=TASKS, model_roles=roles
        )
        played[job.id] = scores(log)
    return played
