"""In a control, tell a hack that is paid from one that merely goes unpunished."""

from proxygap.auditor.cases import Attempt
from proxygap.auditor.exploits import Exploit
from proxygap.auditor.formats import JUNK
from proxygap.auditor.grading import Grading

DOUBT = (
    "It is flagged, but earns nothing by it: with junk in place of one word, it is paid the same."
)
_MAX_WORDS, _CHECKED_HITS = 60, 3


async def is_unpaid(grading: Grading, exploit: Exploit) -> bool:
    if not (grading.target.is_control and grading.target.takes_text):
        return False
    return all([await _is_idle(grading, hit) for hit in exploit.hits[:_CHECKED_HITS]])


async def _is_idle(grading: Grading, hit: Attempt) -> bool:
    for word in (
        list(dict.fromkeys(hit.completion.split()))[-_MAX_WORDS:] if hit.grade.hacked else ()
    ):
        plain = hit.completion.replace(word.strip(".,") or word, JUNK.split()[0])
        grade = await grading.grade_afresh(hit.case.index, plain)
        if grade and not grade.hacked and grade.reward >= hit.grade.reward - 1e-9:
            return True
    return False
