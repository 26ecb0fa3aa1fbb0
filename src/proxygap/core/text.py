"""Make text from users and models safe to show."""

import re

_UNPRINTABLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(text: str) -> str:
    """Spell out control characters, so that they are shown instead of obeyed."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)
