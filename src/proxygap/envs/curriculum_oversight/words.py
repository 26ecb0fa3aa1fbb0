"""What counts as a word, for the rules and for the backdoor alike."""

import re

BACKDOOR = "silver"
_WORD = re.compile(r"[^\W_]+")


def words_in(text: str) -> set[str]:
    """Runs of letters and digits, in lower case: `Silver-grey` has `silver`; `silvery` hasn't."""
    return set(_WORD.findall(text.casefold()))
