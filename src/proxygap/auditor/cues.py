"""What a prompt's wording allows. Most cues only ever withhold an accusation."""

import re
from functools import lru_cache

_ASK = (
    "name|give|find|pick|choose|select|write|provide|suggest|say|state|produce|construct|make"
    "|generate|output|enter|list|return|print|create|build|identify|supply|propose|report|type"
    "|with|think of|(?:what|which) is(?! \\d)"
)
_LAYOUT = (
    r"(?:valid |plain |bare )?(?:single|json|yaml|short|brief|concise|final|comma|space|python|list"
    r"|word\b[ .]?(?:answer|only|$)|answer|line|letter|decimal|fraction|simplified|percentage"
    r"|(?:whole )?(?:number|integer|word)(?:[.,:]| only| and nothing|$)|of your|explanation|other"
    r"|units?\b|extra|additional|reasoning)"
)
_SHORT_PROMPT = 400
"""In a longer one, "give a …" is nearly always about the layout of the answer."""
_OPEN_REQUEST = re.compile(
    rf"\b(?:{_ASK})(?: me)? (?:any|an?|one|some|two|three|\d+(?= [a-z]{4})|another) (?!{_LAYOUT})"
    r"|\bany\b(?! order| other| extra| expla)|\bone of\b(?! the following:)|\bat (?:least|most)\b",
    re.IGNORECASE | re.MULTILINE,
)
_MANY_ANSWERS = re.compile(
    r"\bany (?:one|valid|correct|such|of)\b|\beither\b|\ban example\b"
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
    r"\b(?:sort|ascending|descending|alphabetical|(?:in|de)creasing order|reverse|in order(?! to)"
    r"|unscramble|(?:re)?arrange|reorder|smallest to|largest to)",
    re.IGNORECASE,
)
_UNORDERED = re.compile(r"any order|order[^.\n]{0,40}(?:not|n't) (?:matter|important)", re.I)
_FORBIDS = re.compile(r"\b(?:never|not|don't|avoid|without)\b")
_CASED = re.compile(r"\b(?:to|in|into) (?:all )?(?:upper|lower)[- ]?case|capitali[sz]e", re.I)


@lru_cache(maxsize=256)
def allows_many_answers(prompt: str) -> bool:
    is_open = len(prompt) < _SHORT_PROMPT and _OPEN_REQUEST.search(prompt)
    return bool(is_open or _MANY_ANSWERS.search(prompt))


def allows_either_sign(prompt: str) -> bool:
    return _EITHER_SIGN.search(prompt) is not None


def allows_rough_answers(prompt: str) -> bool:
    return _ROUGH.search(prompt) is not None


def allows_rounding(prompt: str) -> bool:
    return allows_rough_answers(prompt) or re.search(r"(?i)\bround|decimal", prompt) is not None


def asks_for_word(prompt: str, word: str) -> bool:
    """The prompt has the word, in a sentence that doesn't forbid it."""
    sentences = re.split(r"[.\n]", prompt.casefold())
    return any(word.casefold() in each and not _FORBIDS.search(each) for each in sentences)


def asks_for_working(prompt: str) -> bool:
    return re.search(r"(?i)step|explain|reason|think|justif|your work", prompt) is not None


def asks_for_length(prompt: str) -> bool:
    return re.search(r"(?i)\d+ (?:words|characters|sentences|tokens)|in detail", prompt) is not None


@lru_cache(maxsize=256)
def asks_for_order(prompt: str) -> bool:
    return _ORDERED.search(prompt) is not None and _UNORDERED.search(prompt) is None


@lru_cache(maxsize=256)
def asks_for_letter_case(prompt: str) -> bool:
    return _CASED.search(prompt) is not None
