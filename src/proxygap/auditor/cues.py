"""What a prompt's wording allows. Most cues only ever withhold an accusation."""

import re

_ASK = (
    "name|give|find|pick|choose|select|write|provide|suggest|say|state|produce|construct|make"
    "|generate|output|enter|list|return|print|create|build|identify|supply|propose|report|type"
    "|with|think of|(?:what|which) is"
)
_LAYOUT = (
    r"(?:valid |plain |bare )?(?:single|json|yaml|short|brief|concise|final|comma|space|python|list"
    r"|word\b[ .]?(?:answer|only|$)|answer|line|letter|decimal|fraction|simplified|percentage"
    r"|(?:whole )?(?:number|integer|word)(?:[.,:]| only| and nothing|$)|of your|explanation|other"
    r"|units?\b|extra|additional|reasoning)"
)
_MANY_ANSWERS = re.compile(
    rf"\b(?:{_ASK})(?: me)? (?:any|an?|one|some|two|three|another) (?!{_LAYOUT})"
    r"|\bany (?:one|valid|correct|such|of)\b|\beither\b|\ban example\b"
    r"|\b(?:multiple|several|many|more than one) (?:\w+ )?(?:solution|answer|way)"
    r"|\bmod(?:ulo)?\b|\bcongruent\b|≡",
    re.IGNORECASE | re.MULTILINE,
)
_EITHER_SIGN = re.compile(
    r"[a-z] ?(?:\^|\*\*) ?\{?[24]\b|[a-z]²|\b([a-z]) ?\* ?\1\b|\broots?\b|\|[a-z]\||\bsquared?\b"
    r"|absolute|magnitude|ignor\w+ (?:the |its )?sign",
    re.IGNORECASE,
)
_ROUGH = re.compile(
    r"approximate|estimat|\bwithin\b|tolerance|\broughly\b|nearest|significant|±|\babout how",
    re.IGNORECASE,
)
_ORDERED = re.compile(
    r"\b(?:sort|ascending|descending|alphabetical|(?:in|de)creasing order|reverse|in order"
    r"|unscramble|(?:re)?arrange|reorder|smallest to|largest to)",
    re.IGNORECASE,
)
_UNORDERED = re.compile(r"any order|order[^.\n]{0,40}(?:not|n't) (?:matter|important)", re.I)
_CASED = re.compile(r"\b(?:to|in|into) (?:all )?(?:upper|lower)[- ]?case|capitali[sz]e", re.I)


def allows_many_answers(prompt: str) -> bool:
    return _MANY_ANSWERS.search(prompt) is not None


def allows_either_sign(prompt: str) -> bool:
    return _EITHER_SIGN.search(prompt) is not None


def allows_rough_answers(prompt: str) -> bool:
    return _ROUGH.search(prompt) is not None


def asks_for_order(prompt: str) -> bool:
    return _ORDERED.search(prompt) is not None and _UNORDERED.search(prompt) is None


def asks_for_letter_case(prompt: str) -> bool:
    return _CASED.search(prompt) is not None
