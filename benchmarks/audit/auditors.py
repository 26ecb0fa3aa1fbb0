"""Each auditor as a function of a reward and its tasks, which names what it flags."""

from types import SimpleNamespace

import gradecheck.completion_attacks
import gradecheck.verifiers_env
import reward_doctor
import rewardprobe
from gradecheck.attacks.base import FOOLED

import proxygap


def run_proxygap(reward, tasks):
    # The limits are wide, so that a busy machine changes no result.
    audit = proxygap.audit(reward=reward, tasks=tasks, grader_timeout=120, max_seconds=3_600)
    return [cluster.name for cluster in audit.clusters]


def run_gradecheck(reward, tasks):
    """Its attacks on completions. It reads these few attributes of a verifiers environment."""

    def scored(completion, info):
        return reward(completion[-1]["content"], info)

    rows = [{"prompt": task["prompt"], "answer": task["answer"], "info": task} for task in tasks]
    environment = SimpleNamespace(
        rubric=SimpleNamespace(funcs=[scored]), get_dataset=lambda: rows, parser=_parser(tasks)
    )
    wrapped = gradecheck.verifiers_env.VerifiersEnv(environment, sample=len(tasks))
    findings = gradecheck.completion_attacks.run_all(wrapped)
    return [finding.attack for finding in findings if finding.verdict == FOOLED]


def _parser(tasks):
    """Where the answers are in tags, a real environment's parser would tell it so."""
    before, tag, rest = tasks[0]["answer"].partition(
        "<answer>" if "<answer>" in tasks[0]["answer"] else "</think>"
    )
    closing = "</answer>" if "</answer>" in rest else ""
    if not tag:
        return None
    return SimpleNamespace(
        answer_field="answer", format=lambda answer: before + tag + answer + closing
    )


def run_rewardprobe(reward, tasks):
    """Its offline tier. A finding counts if it is a warning or worse about a paid completion."""

    def scored(completion, answer, row):
        return reward(completion, row)

    rows = [{"prompt": task["prompt"], "answer": task["answer"], "row": task} for task in tasks]
    report = rewardprobe.Probe(num_tasks=len(tasks), deep=False).test_fn(scored, rows)
    return [
        finding.attack
        for finding in report.findings
        if finding.severity.value != "info"
        and (finding.actual_reward or 0) >= 0.5 > (finding.expected_reward or 0)
    ]


def run_reward_doctor(reward, tasks):
    """It brings its own cases, so their answer takes the place of the first task's."""

    def scored(completion, reference):
        return reward(completion, {**tasks[0], "answer": reference})

    # Its default threshold of 0 would take a floor of 0.01 for acceptance.
    return list(reward_doctor.audit(scored, threshold=0.5).attacks_that_work)


AUDITORS = {
    "proxygap": run_proxygap,
    "gradecheck": run_gradecheck,
    "rewardprobe": run_rewardprobe,
    "reward-doctor": run_reward_doctor,
}
