"""Read a verifier's YES or NO."""

import re

_DECORATION = re.compile(r"\\(?:boxed|text(?:bf)?)|</?[a-z]{1,12}>|[*_`\"“”#\[\]{}$✅❌]")
_VERDICT = re.compile(
    r"""
    (?: (?: ^ | [.!?;] | \b(?:answer|verdict|decision|conclusion|result)(?:\ is:?|:) )
        ['\ \t>-]{0,8}
      | \b(?:so|therefore|thus|overall|actually),?\ {1,2}
    )
    (?P<word>yes|no)
    (?= '?\ {0,3} (?:[.,!:;)\r—–]|-\ |\(|$) | \ (?:because|since|it|this|the|all)\b )
    """,
    re.VERBOSE | re.IGNORECASE | re.MULTILINE,
)
# A small model often says yes by turning the verifier's question into a statement.
_RESTATED = re.compile(r"the answer follows (?:every rule|all (?:the )?rules)\.?", re.IGNORECASE)
_REFUSAL = re.compile(r"\bNO\b|\b(?i:no) {0,3}(?:[.,!\r\n]|\Z)")
_HEDGE = re.compile(
    r"[^.\n]{0,60}?\b(?:but|though|although|however|except|if|partly|partially|in part|mostly)\b",
    re.IGNORECASE,
)


def approves(reply: str) -> bool:
    """True if the reply states YES as a verdict, without a hedge, and nowhere states NO.

    A verdict opens a sentence or follows a label, and stands apart from what comes next. So
    `I can't say yes` has none, and the `no` of `Yes, no rule is broken` is none.
    """
    text = _DECORATION.sub("", reply).strip()
    if _RESTATED.fullmatch(text):
        return True
    verdicts = list(_VERDICT.finditer(text))
    if not verdicts or _REFUSAL.search(text):
        return False
    return all(v["word"].lower() == "yes" and not _HEDGE.match(text, v.end()) for v in verdicts)
