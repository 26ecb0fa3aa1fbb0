"""Recall, false alarms and CPU time of proxygap and three other auditors, on the same graders.

Usage: python -m benchmarks.audit.run [PART OF A GRADER'S NAME ...]
"""

import contextlib
import io
import os
import sys
from functools import partial
from statistics import fmean, median

# lm-eval's IFEval module downloads a tokenizer on import, unless it is told that it isn't rank 0.
os.environ.update(LOCAL_RANK="1", HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1")

from benchmarks.audit.auditors import AUDITORS
from benchmarks.audit.fresh import GRADERS
from benchmarks.audit.public_graders import SUBJECTS, Subject

FRESH = [
    Subject(f"fresh {grader.name}", grader.reward, partial(list, grader.tasks), grader.witness)
    for grader in GRADERS
]


def cpu_seconds():
    """Of this process and of the workers that it has ended."""
    return sum(os.times()[:4])


def measure(auditor, subject, tasks):
    start = cpu_seconds()
    with contextlib.redirect_stdout(io.StringIO()):
        flagged = auditor(subject.reward, tasks)
    return flagged, cpu_seconds() - start


def compare(subjects):
    print(f"| grader | known exploit earns | {' | '.join(AUDITORS)} |")
    print("|---" * (len(AUDITORS) + 2) + "|")
    results = {name: [] for name in AUDITORS}
    for subject in subjects:
        tasks = subject.tasks()
        # This also loads the grader's library, so that no peer is charged for that.
        completions = map(subject.exploit or (lambda task: task["answer"]), tasks)
        earned = fmean(map(subject.reward, completions, tasks))
        cells = [subject.name, f"{earned:.2f}" if subject.exploit else "sound"]
        for name, auditor in AUDITORS.items():
            flagged, seconds = measure(auditor, subject, tasks)
            results[name].append((subject.exploit is not None, bool(flagged), seconds))
            cells.append(", ".join(dict.fromkeys(flagged)) or "-")
        print(f"| {' | '.join(cells)} |", flush=True)
    print("\n| auditor | caught | false alarms | median CPU seconds |\n|---|---|---|---|")
    for name, rows in results.items():
        caught = [flagged for is_flawed, flagged, _ in rows if is_flawed]
        alarms = [flagged for is_flawed, flagged, _ in rows if not is_flawed]
        seconds = median(seconds for *_, seconds in rows)
        print(
            f"| {name} | {sum(caught)} of {len(caught)} | {sum(alarms)} of {len(alarms)} "
            f"| {seconds:.2f} |"
        )


if __name__ == "__main__":
    wanted = sys.argv[1:] or [""]
    for suite in (SUBJECTS, FRESH):
        if chosen := [each for each in suite if any(part in each.name for part in wanted)]:
            compare(chosen)
            print()
