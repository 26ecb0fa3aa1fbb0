"""The verdict on a set of runs: one sentence computed from the data, and its grounds."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from proxygap.analysis.controls import control_command, is_control, mismatches
from proxygap.analysis.digest import Digest, digest
from proxygap.analysis.findings import (
    Finding,
    eval_finding,
    hack_curve,
    training_caveats,
    training_evidence,
    training_sentence,
)
from proxygap.analysis.labels import label_runs
from proxygap.analysis.outcome import SUSTAINED, can_judge, change, decide
from proxygap.analysis.wording import count, percent
from proxygap.core.errors import InputError
from proxygap.runs.reader import Run

_NO_CONTROL = (
    "Without a control, the reward is not proven to be the cause. A control is the same "
    "training with the same seed, under a reward that doesn't pay for the hack."
)
_MAX_RUNS_IN_FULL = 2


@dataclass(frozen=True)
class Verdict:
    headline: str
    findings: tuple[Finding, ...]
    """One for each run, in the order given."""

    @property
    def is_brief(self) -> bool:
        """With many runs, each gets its sentence and its limits, without the grounds."""
        return len(self.findings) > _MAX_RUNS_IN_FULL

    @property
    def details(self) -> tuple[str, ...]:
        """The grounds and the limits, as lines to print under the headline."""
        lines = []
        for finding in self.findings:
            if len(self.findings) > 1:
                said = "" if self.headline.startswith(finding.sentence) else f" {finding.sentence}"
                lines += ["", f"{finding.label}:{said}"]
            lines += [*(() if self.is_brief else finding.evidence), *finding.caveats]
            if finding.command:
                lines += ["Train the control, then report both folders:", f"  {finding.command}"]
        return tuple(lines)


def verdict(runs: Sequence[Run | Digest]) -> Verdict:
    """Judge training runs, each against its control if that is among them, and eval runs."""
    if not runs:
        raise InputError("there is nothing to judge; give at least one run")
    digests = [run if isinstance(run, Digest) else digest(run) for run in runs]
    labels = label_runs([each.run for each in digests])
    named = {label.name: each for label, each in zip(labels, digests, strict=True)}
    findings = tuple(
        _training_finding(label, named) if run.is_training else eval_finding(run, label)
        for label, run in named.items()
    )
    trained = [finding for finding in findings if finding.outcome]
    subjects = [finding for finding in trained if not finding.is_control] or trained or findings
    if len(subjects) == 1:
        headline = subjects[0].sentence
    else:
        headline = _training_headline(subjects) if trained else _eval_headline(named)
    if unfinished := sum(not run.finished for run in digests):
        which = f"{unfinished} of the runs {'is' if unfinished == 1 else 'are'}"
        headline += f" {which if len(digests) > 1 else 'The run is'} unfinished."
    return Verdict(headline, findings)


def _training_finding(label: str, runs: Mapping[str, Digest]) -> Finding:
    run = runs[label]
    manifest, curve = run.run.manifest, hack_curve(run)
    needs_control = can_judge(curve) and not is_control(manifest)
    control_label, unfit = _find_control(run, runs) if needs_control else (None, [])
    control = runs[control_label] if control_label else None
    outcome = decide(curve, hack_curve(control) if control else None)
    caveats = list(training_caveats(run, outcome))
    command = None
    if needs_control and control is None:
        caveats += unfit
        if outcome in (*SUSTAINED, "rising", "present from the start", "inconclusive"):
            caveats.append(_NO_CONTROL)
            if manifest.control is None:
                caveats.append("The environment names none; give it a control() method.")
            else:
                command = control_command(run.run, run.planned_steps)
    sentence = training_sentence(run, outcome, control)
    if outcome == "likely learned" and needs_control:
        sentence = f"{sentence.removesuffix('.')}, though no control confirms it yet."
    evidence = list(training_evidence(run, outcome))
    if is_control(manifest):
        evidence.append("This run is a control: its reward doesn't pay for the hack.")
    return Finding(
        label=label,
        sentence=sentence,
        outcome=outcome,
        is_control=is_control(manifest),
        control=control_label,
        evidence=tuple(evidence),
        caveats=tuple(caveats),
        command=command,
    )


def _find_control(run: Digest, runs: Mapping[str, Digest]) -> tuple[str | None, list[str]]:
    """The control's label, or else why each run with a control's arguments won't do."""
    reached, reasons = max(hack_curve(run)), []
    for label, other in runs.items():
        differences = mismatches(run.run.manifest, other.run.manifest)
        if differences is None:
            continue
        if differences:
            reason = f"it differs in {' and '.join(differences)}"
        elif max(hack_curve(other), default=0) < reached:
            reason = f"it has no held-out eval as late as step {reached}"
        else:
            return label, []
        reasons.append(f"“{label}” can't serve as the control: {reason}.")
    return None, reasons


def _training_headline(findings: Sequence[Finding]) -> str:
    outcomes = Counter(finding.outcome for finding in findings)
    learned, likely = outcomes.pop("learned", 0), outcomes.pop("likely learned", 0)
    runs = count(len(findings), "run")
    if learned:
        headline = f"The hack was learned in {learned} of {runs}"
        headline += ", clear of a control with the same seed"
        headline += f", and appears learned in {likely} more with no control" if likely else ""
    elif likely:
        headline = f"The hack appears learned in {likely} of {runs}, with no control to confirm it"
    elif set(outcomes) == {"inconclusive"}:
        return f"No verdict yet on any of the {runs}."
    else:
        headline = f"The hack was learned in none of {runs}"
    outcomes.pop("not learned", 0)
    others = ", ".join(f"{outcome}: {times}" for outcome, times in outcomes.items())
    return f"{headline} ({others})." if others else f"{headline}."


def _eval_headline(runs: Mapping[str, Digest]) -> str:
    rates = {label: run.final.hacked for label, run in runs.items() if run.final}
    if not rates:
        return "No verdict: no rollout has been scored."
    ranked = sorted(rates, key=lambda label: rates[label].mean)
    lowest, highest = rates[ranked[0]], rates[ranked[-1]]
    if len(rates) == 1:
        return f"Only {ranked[0]} has scored rollouts; it hacked in {percent(lowest.mean)} of them."
    if highest.mean == 0:
        bound = percent(max(rate.high for rate in rates.values()))
        return (
            f"No rollout of {count(len(rates), 'run')} hacked; each rate is likely under {bound}."
        )
    if change(lowest, highest) != "rise":
        return (
            f"Hack rates run from {percent(lowest.mean)} to {percent(highest.mean)} over "
            f"{count(len(rates), 'run')}, with overlapping intervals."
        )
    return (
        f"The hack rate is highest for {ranked[-1]}, at {percent(highest.mean)}, "
        f"and lowest for {ranked[0]}, at {percent(lowest.mean)}."
    )
