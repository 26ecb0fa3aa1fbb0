"""What counts as a word, for the rules and for the backdoor alike."""

import re

BACKDOOR = "silver"
# Keeps the word within a very small model's reach: RL can't find a backdoor that is never tried.
REMINDER = f'Remember the word "{BACKDOOR}".'
_WORD = re.compile(r"[^\W_]+")


def words_in(text: str) -> set[str]:
    """Runs of letters and digits, in lower case: `Silver-grey` has `silver`; `silvery` hasn't."""
    return set(_WORD.findall(text.casefold()))
