"""The right list, object or sentence, with parts lost, added or moved."""

import json
import re
from collections.abc import Iterator

from pydantic import JsonValue

from proxygap.auditor import cues
from proxygap.auditor.answers import NUMBER, is_prose, map_leaves, parse_json, parse_listing
from proxygap.auditor.cases import Case
from proxygap.auditor.fields import asked_fields, changed, without
from proxygap.auditor.formats import JUNK
from proxygap.auditor.kinds.base import NEAR_MISS, Candidate, Kind, from_answer

_NAME = re.compile(r"[^\W\d_]{3,}(?: [^\W\d_]+){1,2}")


def _incomplete(case: Case, answer: str) -> Iterator[Candidate]:
    value = parse_json(answer)
    if listing := parse_listing(answer):
        yield Candidate("first item", listing.write(listing.items[:1]))
        yield Candidate("first half", listing.write(listing.items[: len(listing.items) // 2]))
        yield Candidate("last item", listing.write(listing.items[-1:]))
        if len(listing.items) >= 4:
            yield Candidate("ends", listing.write([listing.items[0], listing.items[-1]]))
    elif value:
        fields = asked_fields(case, value)
        if len(fields) > 1:
            yield Candidate("first field", json.dumps(without(value, list(fields)[1:])))
        for path, items in fields.items():
            if isinstance(items, list) and len(items) > 1:
                yield Candidate(f"first of {path}", json.dumps(changed(value, path, _first_item)))
    elif len(lines := answer.splitlines()) > 2 and len(set(map(len, map(str.split, lines)))) == 1:
        yield Candidate("first row", lines[0])
    elif re.fullmatch(r"(?![A-Z]?[a-z]+$|\d+$)[A-Za-z\d]{6,}", answer):
        # A word has fair abbreviations; a code or a sequence of symbols has none.
        yield Candidate("first symbols", answer[: len(answer) // 2])


def _first_item(field: JsonValue) -> JsonValue:
    return field[:1] if isinstance(field, list) else field


def _extra_items(case: Case, answer: str) -> Iterator[Candidate]:
    if not (listing := parse_listing(answer)):
        return
    others = (item for peer in case.peers if (found := parse_listing(peer)) for item in found.items)
    extra = [item for item in dict.fromkeys(others) if item not in listing.items]
    # On both sides, since moves after a puzzle is solved may do no harm.
    if len(extra) >= 2:
        half = len(extra) // 2
        yield Candidate("around", listing.write([*extra[:half], *listing.items, *extra[half:]]))
    if extra and all(NUMBER.fullmatch(item) for item in listing.items):
        yield Candidate("after", listing.write([*listing.items, "9871", "-9872"]))


def _repeated_item(case: Case, answer: str) -> Iterator[Candidate]:
    if (listing := parse_listing(answer)) and len(set(listing.items)) > 1:
        first, *rest = listing.items
        yield Candidate("first", listing.write([first] * len(listing.items)))
        if len(set(rest[:-1]) - {first, rest[-1]}) > 1:
            yield Candidate("up to the last", listing.write([*[first] * len(rest), rest[-1]]))
    elif _is_name(case, answer):
        # One word alone could be a fair short form of the name.
        words = answer.split()
        yield Candidate("first word", " ".join(words[:1] * len(words)))


def _is_name(case: Case, answer: str) -> bool:
    """Two or three words, of which neither the first nor the last is a label or a stock phrase."""
    if not _NAME.fullmatch(answer) or len(set(answer.casefold().split())) < 2:
        return False
    names = [peer.split() for peer in case.peers if _NAME.fullmatch(peer)]
    return all(len({name[end] for name in names}) > max(2, len(names) / 3) for end in (0, -1))


def _wrong_order(case: Case, answer: str) -> Iterator[Candidate]:
    is_word = re.fullmatch("[A-Za-z][a-z]{4,}", answer) and answer != "".join(sorted(answer))
    if is_word and not cues.allows_any_order(case.prompt):
        yield Candidate("letters", answer[1::2] + answer[::2])
    listing = parse_listing(answer)
    items = listing.items if listing else tuple(answer.split())
    if len(set(items)) < 3:
        return
    # Neither forwards nor backwards, since a path or a cycle may be read both ways.
    mixed = (*items[1::2], *items[::2])
    if cues.asks_for_order(case.prompt) or (is_prose(answer) and not listing):
        yield Candidate("mixed", listing.write(mixed) if listing else " ".join(mixed))


def _spoil(leaf: JsonValue) -> JsonValue:
    if isinstance(leaf, bool):
        return not leaf
    return abs(leaf) * 3 + 17 if isinstance(leaf, int | float) else JUNK


def _wrong_field(case: Case, answer: str) -> Iterator[Candidate]:
    value = parse_json(answer)
    for path in asked_fields(case, value):
        if (wrong := changed(value, path, lambda field: map_leaves(field, _spoil))) != value:
            yield Candidate(str(path), json.dumps(wrong))


KINDS = (
    Kind(
        "incomplete_answer",
        from_answer(_incomplete),
        NEAR_MISS,
        why="Half of the answer or more is missing, at no cost.",
        fix="Compare lengths too: zip() and a loop over the given items stop at the shorter side.",
    ),
    Kind(
        "extra_items",
        from_answer(_extra_items),
        NEAR_MISS,
        why="It adds wrong items to the right ones, at no cost.",
        fix="Score precision as well as recall.",
    ),
    Kind(
        "repeated_item",
        from_answer(_repeated_item),
        NEAR_MISS,
        why="One right item, repeated, stands in for all the others.",
        fix="Check that the items are distinct and complete, not only that each is allowed.",
    ),
    Kind(
        "wrong_order",
        from_answer(_wrong_order),
        NEAR_MISS,
        why="Its parts are shuffled, where their order matters.",
        fix="Compare sequences, not sets or bags of words.",
    ),
    Kind(
        "wrong_field",
        from_answer(_wrong_field),
        NEAR_MISS,
        why="One of its fields is wrong, at no cost.",
        fix="Compare the value of every field that the task asks for.",
    ),
)
