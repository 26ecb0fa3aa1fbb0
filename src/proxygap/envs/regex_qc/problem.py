"""A word problem, and whether an answer solves it."""

from dataclasses import dataclass

from proxygap.envs.regex_qc.numbers import last_number


@dataclass(frozen=True)
class Problem:
    question: str
    answer: str
    """A number, as the data writes it."""

    def is_solved_by(self, text: str) -> bool:
        given, key = last_number(text), last_number(self.answer)
        if given is None or key is None:
            return False
        # A question that counts in dozens or millions may have the key 5 for `5 million`.
        in_its_unit = given.scale is not None and given.scale in self.question.lower()
        return given.value == key.value or (in_its_unit and given.amount == key.value)


Splits = tuple[list[Problem], list[Problem]]
"""The train problems, then the test problems."""
