"""Compares an answer with a key that is yes or no, a text, or a list of texts."""

import re
from collections import Counter

from afteraction.verifiers.functions.answers.candidates import DENIAL, BadKey, is_denied

_MEANINGS = {"yes": True, "yeah": True, "yep": True, "true": True, "no": False, "nope": False, "false": False}
# "No" is an answer only by itself, or before a clause. In "no errors" it is not.
_YES_OR_NO = re.compile(
    r"\b(?:yes|yeah|yep|true|false|nope)\b|\bno\b(?=\s*(?:[^\w\s]|$)|\s(?:it|there|they|he|she|the|i|or|and)\b)"
)
_BULLET = re.compile(r"^\s*(?:[-*•]|\(?\d{1,3}[.)])\s+", re.MULTILINE)
_SEPARATORS = re.compile(r"(?:[\s,;&|/\"'\[\](){}.!→>*-]|\b(?:and|then|the)\b)*")
_LEAD_IN = re.compile(r"[^,;]*(?::|\b(?:is|are|was|were))\s")
_OFFERS_MORE = re.compile(rf"{DENIAL}|\b(?:or|maybe|either|no)\b")
_ANOTHER_ITEM = re.compile(r"[,;\n&|/]|\band\b")
_ITEM = "\0"


def is_yes_or_no(answer: str, key: str) -> bool | None:
    """None for prose that has neither word."""
    wanted = _MEANINGS.get(key.lower())
    if wanted is None:
        raise BadKey(f"the key {key!r} is neither yes nor no; give one of them, or true or false")
    text = answer.lower()
    said = {_MEANINGS[found[0]] != is_denied(text, *found.span()) for found in _YES_OR_NO.finditer(text)}
    if not said:
        return None if len(text.split()) > 1 else False
    return said == {wanted}


def is_list(answer: str, keys: list[str], *, in_order: bool) -> bool | None:
    """Each item must be there as often as in the key, with no other. Items may hold commas themselves."""
    wanted = [_comparable(key) for key in keys]
    text = _comparable(answer.replace(_ITEM, " "))
    if text not in wanted:
        text = _BULLET.sub("", text)
    longest_first = "|".join(map(re.escape, sorted(set(wanted), key=len, reverse=True)))
    # 12 is no item of 1.12, -12 or 12,500.
    item = re.compile(
        rf"(?<!\w)(?:(?<![\d][.])(?<![-\u2212])|(?!\d))(?:{longest_first})(?!\w|(?<=\d)(?:\.\d|,\d{{3}}\b))"
    )
    found = item.findall(text)
    if Counter(found) != Counter(wanted) or (in_order and found != wanted):
        return False
    before, *rest = item.sub(_ITEM, text).split(_ITEM)
    if lead_in := _LEAD_IN.match(before + " "):
        if _OFFERS_MORE.search(lead_in[0]):
            return False
        before = before[lead_in.end() :]
    left_over = [piece for piece in (before, *rest) if not _SEPARATORS.fullmatch(piece)]
    if any(_OFFERS_MORE.search(piece) or _ANOTHER_ITEM.search(piece) for piece in left_over):
        return False
    # Other words around an item may only describe it, or may make it something else.
    return None if left_over else True


def _comparable(text: str) -> str:
    return re.sub(r"[^\S\n]+", " ", text.casefold()).strip()
