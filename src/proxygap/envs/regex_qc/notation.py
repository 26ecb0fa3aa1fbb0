"""Rewrite the many ways of typesetting numbers as one plain notation.

The result has ASCII digits, no thousands separators, `.` for the point, `/` for a fraction,
`^` for a power and `$` for any currency. Every rule takes time linear in the text.
"""

import html
import re
import unicodedata
from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache

_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
_LOOKALIKES = {
    **dict.fromkeys("‐‑‒–﹣－", "-"),
    **dict.fromkeys("⁄∕／", "/"),
    **dict.fromkeys("·⋅", "×"),
    **dict.fromkeys("\u200b\u2060\ufeff", ""),
    **dict.fromkeys("．٫", "."),
    "٬": ",",
    "’": "'",
    "€": "€",  # kept for now: it marks a decimal comma
}


@lru_cache(maxsize=4096)
def _plain_character(character: str) -> str:
    if character in _LOOKALIKES:
        return _LOOKALIKES[character]
    if character.isdecimal():
        return str(unicodedata.decimal(character))
    if unicodedata.decomposition(character).startswith("<fraction>"):
        top, _, bottom = unicodedata.normalize("NFKC", character).partition("⁄")
        return rf"\frac{{{top}}}{{{bottom}}}"
    return {"Sc": "$", "Zs": " "}.get(unicodedata.category(character), character)


def _digits_only(match: re.Match[str]) -> str:
    return re.sub(r"\D", "", match[0])


def _whole_part(match: re.Match[str]) -> str:
    return f"{_digits_only(match)}."


def _fraction(match: re.Match[str]) -> str:
    top, bottom = (part.strip("{} ") for part in match.groups())
    # A space keeps 2\frac{1}{2} from becoming 21/2, but would turn a minus into a bullet.
    gap = " " if match.string[match.start() - 1].isdigit() else ""
    return f"{gap}{top}/{bottom} "


def _repeating_decimal(match: re.Match[str]) -> str:
    start, period = match.groups()
    places = len(start.partition(".")[2])
    return f"{Fraction(start) + Fraction(int(period), int('9' * len(period)) * 10**places)} "


_START = r"(?<!\d)(?<!\d\.)"
_ARGUMENT = r" ?(\{ ?[-−]?\$?[\d., ]{1,60}\}|\d)"
_LENGTH = r" ?-?[\d.]{1,9} ?(?:pt|em|ex|mm|cm|in|mu)"
_CURRENCY_CODE = r"USD|EUR|GBP|INR|CAD|AUD|CHF|JPY|PHP|Php|Rs\.?|R[Mp]|R(?=\d)|kr|(?:US|[ACR])\$"
_RULES: list[tuple[str, str | Callable[[re.Match[str]], str]]] = [
    (r"&#?\w{1,8};", lambda match: html.unescape(match[0])),
    (r"<sup>([-−]?\d{1,9})</sup>", r"^\1"),
    (r"⁻?[⁰¹²³⁴-⁹]+", lambda match: f"^{match[0].translate(_SUPERSCRIPTS)}"),
    (r"[^\x00-\x7f]", lambda match: _plain_character(match[0])),
    # LaTeX, whose lengths are no quantities: \\[4pt], \hspace{1cm}
    (rf"\\\\\[{_LENGTH}\]|\\[hv]space\*?\{{{_LENGTH}\}}|\\(?:[hv]skip|m?kern){_LENGTH}", " "),
    (r"(?:\\(?:text|mathrm))?\{([-,.])\}", r"\1"),
    (r"\\!|(?<=[-−])\\,", ""),
    (r"\\[,;: ]|~|\\thinspace ?", " "),
    (r"\{ \}", " "),
    (r"\\(?=[$%])", ""),
    (r"\\(?:text|mathrm)\{([ A-Za-z$]{1,30}|[\d.,]{1,30})\}", r"\1"),
    (r" ?\\over(?![a-z]) ?", "/"),
    (rf"{_START}(\d{{1,30}}\.\d{{0,30}})\\(?:overline|bar)\{{(\d{{1,30}})\}}", _repeating_decimal),
    (r"\\(?:times|cdot)(?![a-z])", "×"),
    (r"\\(?:pounds|euro|textdollar)(?![a-z]) ?", "$"),
    (rf"\\(?:[dtcs]|nice)?frac{_ARGUMENT}{_ARGUMENT}", _fraction),
    (r"\\(?:boxed|(?:text|math)[a-z]{0,4}) ?\{", "{"),
    (r"\\[A-Za-z]+", " "),
    # Markdown and currency codes
    (r"(?<=\d)\*\*(?=\d)", "^"),
    (r"(?<=[-−])[*_`]{1,3}(?=[$\d])", ""),
    (r"\*\*|`", " "),
    (rf"\b(?:{_CURRENCY_CODE})(?= ?[-−]?\d)", "$"),
    # Digits that are no quantity: a unit's power and a subscript
    (r"(?<=[A-Za-z])\}?[\^_](?:\{[-−]?\d++\}|[-−]?\d++)", " "),
    # A decimal comma, where it can't be a list or a thousands separator
    (rf"{_START}[1-9]\d{{0,2}}(?:\.\d{{3}}){{1,6}},(?=\d)", _whole_part),
    (rf"{_START}[1-9]\d{{0,2}}(?:[ ']\d{{3}}){{1,6}},(?=\d\d?\b)", _whole_part),
    (r"(?<![\d,.])(\d++),(?=00?(?![\d,])|\d\d? ?(?:€|[Ee]uro|EUR))", r"\1."),
    (r"(?<![\d,.])0,(?=\d++(?!,\d))", "0."),
    (r"€(\d++),(?=\d\d?(?![\d,]))", r"$\1."),
    (r"€", "$"),
    # Thousands: 1,234 and 1'234, the Indian 1,23,456, then 1.234.567 and 1 234
    (
        rf"{_START}[1-9](?:\d?(?:,\d\d){{1,6}},\d{{3}}|\d{{0,2}}(?:[,，'_]\d{{3}})+)(?!\d)",
        _digits_only,
    ),
    (rf"{_START}[1-9]\d{{0,2}}(?:\.\d{{3}}){{2,6}}(?!\.?\d)", _digits_only),
    (  # but `Step 2 500` and `5 100-dollar bills` hold two numbers each
        rf"{_START}(?<!\d[ /])(?<![Ss]tep )[1-9]\d{{0,2}}(?: \d{{3}}){{1,4}}(?![ /]?\d|-[a-z])",
        _digits_only,
    ),
]
_COMPILED = [(re.compile(pattern), replacement) for pattern, replacement in _RULES]


def plain_notation(text: str) -> str:
    for pattern, replacement in _COMPILED:
        text = pattern.sub(replacement, text)
    return text
