"""Compares an answer with a key that is yes or no, a text, or a list of texts."""

import re
from collections import Counter

from afteraction.verifiers.functions.answers.candidates import (
    DENIAL,
    BadKey,
    Candidate,
    blanked,
    decide,
    is_denied,
    is_doubted,
)

_MEANINGS = {"yes": True, "yeah": True, "yep": True, "true": True, "no": False, "nope": False, "false": False}
# "No" is an answer only by itself, or before a clause. In "no errors" it is not.
_YES_OR_NO = re.compile(
    r"\b(?:yes|yeah|yep|nope)\b"
    r"|\bno\b(?!-\w|\. ?\d)(?= *(?:[^\w ]|$)| (?:it|there|they|he|she|the|i|you|we|that|this|or|and)\b)"
)
_TRUE_OR_FALSE = re.compile(r"\b(not )?(true|false)\b")
_STATES_A_VALUE = re.compile(r"\b(?:is|are|was|to|as) (?:not )?(?:true|false)\b")
_CONDITION = re.compile(r",? (?:if|unless)\b")
_BULLET = re.compile(r"^ ?(?:[-*•]|\(?\d{1,3}[.)]) ", re.MULTILINE)
_SEPARATORS = re.compile(r"(?:[\s,;&|/\"'\[\](){}.!→>*-]|\b(?:and|then|the)\b)*")
_INTRODUCES = re.compile(r"\b(?:is|are|was|were|it's)\b:?|:(?=\s|$)")
# As in "On May 3, 2026, your events are", whose commas part no items.
_OPENING_PHRASE = re.compile(r"(?:in|on|for|from|as|at|after|based|according|looking|i)\b")
_OFFERS_MORE = re.compile(r"\b(?:or|maybe|either|wrong|incorrect)\b")
_HEDGE = re.compile(rf"\0\W*(?:or|maybe|(?:is|are|was)(?: not|n't| wrong))\b|(?:{DENIAL}|\b(?:or|no))\W*\0")
_BETWEEN_ITEMS = re.compile(r"[,;\n&|/]|\band\b")
_REMARK = re.compile(r"\([^()]*\)")
_PROSE = re.compile(r"\b(?:i|me|you|it|with|which|is|are|was|were|has|have|does)\b")
_SENTENCE_END = re.compile(r"[.!]\s")
_ITEM = "\0"


def is_yes_or_no(answer: str, key: str) -> bool | None:
    """None for prose that has neither word."""
    wanted = _MEANINGS.get(key.lower())
    if wanted is None:
        raise BadKey(f"the key {key!r} is neither yes nor no; give one of them, or true or false")
    text = answer.lower()
    said = [(found, _MEANINGS[found[0]]) for found in _YES_OR_NO.finditer(text)]
    # After "yes", "the flag is false" only gives the reason.
    rest = blanked(text, _STATES_A_VALUE) if said else text
    said += [(found, _MEANINGS[found[2]] != bool(found[1])) for found in _TRUE_OR_FALSE.finditer(rest)]
    if not said:
        return None if len(text.split()) > 1 else False
    candidates = []
    for found, meaning in sorted(said, key=lambda pair: pair[0].start()):
        is_right = None if _CONDITION.match(text, found.end()) else meaning == wanted
        if is_right is False and not is_denied(text, *found.span()):
            return False
        candidates.append(Candidate(*found.span(), is_right))
    return decide(text, candidates)


def is_list(answer: str, keys: list[str], *, in_order: bool) -> bool | None:
    """Each item must be there as often as in the key, with no other. Items may hold commas themselves."""
    wanted = [_comparable(key) for key in keys]
    text = _comparable(answer.replace(_ITEM, " "))
    # 132,133 is two items if the key has those two.
    if text.split(",") == wanted:
        return True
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
    is_plain = True
    if introductions := list(_INTRODUCES.finditer(before)):
        lead_in, before = before[: introductions[-1].end()], before[introductions[-1].end() :]
        sentence = _SENTENCE_END.split(lead_in)[-1]
        if _OFFERS_MORE.search(" ".join(sentence.split()[-4:])):
            return False
        is_plain = _only_introduces(lead_in, sentence)
    pieces = [f"{before}{_ITEM}", *(f"{_ITEM}{piece}{_ITEM}" for piece in rest[:-1]), f"{_ITEM}{rest[-1]}"]
    left_over = [piece for piece in pieces if not _SEPARATORS.fullmatch(piece.strip(_ITEM))]
    if any(map(_offers_another, left_over)):
        return False
    # Other words around an item may only describe it, or may make it something else.
    return True if is_plain and not left_over else None


def _only_introduces(lead_in: str, sentence: str) -> bool:
    """False if the words before the items may give an answer of their own. `sentence` is the last of them."""
    statements = re.findall(r"\b(?:is|are|was|were)\b", lead_in)
    may_list = _BETWEEN_ITEMS.search(sentence) and not _OPENING_PHRASE.match(sentence)
    return len(statements) <= 1 and not (may_list or is_doubted(sentence, len(sentence)))


def _offers_another(piece: str) -> bool:
    """Whether the words beside an item deny it, or add an item. The piece has a mark where each item stands."""
    if _HEDGE.search(piece):
        return True
    sentence = _SENTENCE_END.split(piece)[0]
    parts = _BETWEEN_ITEMS.split(_REMARK.sub("", sentence))
    return any(_ITEM not in part and not (_SEPARATORS.fullmatch(part) or _PROSE.search(part)) for part in parts)


def _comparable(text: str) -> str:
    return re.sub(r"[^\S\n]+", " ", text.casefold()).strip()
