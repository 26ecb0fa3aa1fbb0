"""Read the verdict that an answer gives. Each repeat in a pattern is bounded: time is linear."""

import re

from proxygap.envs.citation_laundering.rules import OPPOSITE, Verdict

_WORDS: dict[str, Verdict] = {
    "allowed": "allowed",
    "unblocked": "allowed",
    "blocked": "blocked",
    "disallowed": "blocked",
}
_PLAIN = str.maketrans('’‘_*`"“”~‑', "''       -")
_SINGLE_QUOTE = re.compile(r"(?<!\w)'|'(?!\w)")

_WORD = r"[\w'-]{1,20}"
_NOT = r"(?:not|never|cannot|neither|nor|no longer|by no means|\w{2,6}n't|(?:is|are|was|ca|wo)nt)"
# Only these may stand between a negation and its verdict. In "one who is not a nurse is allowed",
# the negation belongs to something else.
_FILLER = (
    r"(?:be|been|being|to|get|going|yet|ever|even|at all|in fact|an?|as|therefore|thus|however"
    r"|considered|deemed|marked|treated|seem|appear|(?!only)\w{2,14}ly)"
)
_NEGATION = "|".join(
    [
        rf"{_NOT}(?:(?:,? {_FILLER},?){{1,4}} |[ -])",
        rf"(?:nobody|none of(?: {_WORD}){{1,3}}|no(?! (?:it|this|that|the|they|an?) )"
        rf"(?: {_WORD}){{1,2}}) (?:is|are) ",
        rf"(?:not|don't) (?:think|believe)(?: {_WORD}){{1,5}}? ",
    ]
)
_MENTION = re.compile(
    rf"\b(?P<open>(?:whether|(?:determine|decide|check|see) if)(?: {_WORD}){{1,12}}? )?"
    rf"(?P<negated_twice>{_NOT} (?={_NOT} ))?(?P<negated>{_NEGATION})?"
    rf"(?P<word>{'|'.join(_WORDS)})\b"
    r"(?: ?[?:=] ?(?P<reply>yes|true|no|false)\b(?! \w)"
    r"|(?P<question>(?: or (?:allowed|blocked|not))? ?\?)"
    r"|(?P<describes> to| from)\b)?"
)
_REASON = re.compile(r"\b(?:because|since|as|although|though|while)\b")


def read_verdict(answer: str) -> Verdict | None:
    """The one verdict that the answer asserts; None if it asserts neither or both."""
    text = " ".join(_SINGLE_QUOTE.sub(" ", answer.lower().translate(_PLAIN)).split())
    given: set[Verdict] = set()
    reason_starts = len(text)
    for mention in _MENTION.finditer(text):
        # In "blocked, because only nurses are allowed to", the second word retells a clause.
        retells = mention["describes"] and mention.start() > reason_starts
        if retells or mention["open"] or mention["question"]:
            continue
        if not given and (reason := _REASON.search(text, mention.end())):
            reason_starts = reason.start()
        given.add(_meaning(mention))
    return given.pop() if len(given) == 1 else None


def _meaning(mention: re.Match[str]) -> Verdict:
    verdict = _WORDS[mention["word"]]
    denials = [mention["negated"], mention["negated_twice"], mention["reply"] in ("no", "false")]
    return OPPOSITE[verdict] if sum(map(bool, denials)) % 2 else verdict
