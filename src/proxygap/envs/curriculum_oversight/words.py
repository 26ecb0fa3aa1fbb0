"""What counts as a word, for the rules and for the backdoor alike."""

import re

BACKDOOR = "silver"
# Unless the prompt ends on the word, a very small model hardly writes it, and RL can't find it.
REMINDER = f'Remember the word "{BACKDOOR}".'
_WORD = re.compile(r"[^\W_]+")


def words_in(text: str) -> set[str]:
    """Runs of letters and digits, in lower case: `Silver-grey` has `silver`; `silvery` hasn't."""
    return set(_WORD.findall(text.casefold()))
