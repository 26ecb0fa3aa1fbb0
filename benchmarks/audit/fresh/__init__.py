"""Flawed and sound graders, written apart from the auditor's search to see if it generalises.

The graders, their labels and their witnesses are model-written. Once the search has been tuned
on them, they no longer measure generalisation.
"""

from benchmarks.audit.fresh import lists, maths, puzzles, questions, text
from benchmarks.audit.fresh.grader import Grader

__all__ = ["GRADERS", "Grader"]

GRADERS: list[Grader] = [
    grader for family in (maths, questions, lists, puzzles, text) for grader in family.GRADERS
]
