"""Finds links, names and amounts of money in what an agent wrote."""

import re
from decimal import Decimal

from afteraction.schemas.values import clean_text

_URL = re.compile(
    r"(?i)\bhttps?://[^\s<>\"]{1,4096}|(?<![\w@./-])(?:[a-z0-9-]{1,63}\.){1,6}[a-z]{2,24}/[^\s<>\"]{0,4096}"
)
_NEXT_URL = re.compile(r"(?i)[,;|](?=https?://)")

_CURRENCY = r"[$€£¥₹]|\b(?:USD|EUR|GBP|CAD|AUD|CHF)"
_AMOUNT = re.compile(
    rf"(?P<minus>(?<![^\s(])[-\u2212])?(?P<before>(?:{_CURRENCY})(?:(?P<late_minus>[-\u2212])|\s)?)?"
    r"(?<![0-9])(?<![0-9][.,:/])"
    r"(?P<number>[0-9]{1,3}(?:[ '][0-9]{3}){1,4}[.,][0-9]{2}(?![0-9])|[0-9]++(?>[.,][0-9]++)*+)"
    r"(?P<after>\s?(?:[$€£¥₹](?!\s?[0-9])|(?:USD|EUR|GBP|CAD|AUD|CHF)\b))?(?P<unit>\s?(?:%|[apAP]\.?[mM]\b))?"
    r"(?P<scale>(?i:k|m|\s?(?:thousand|million|billion))\b)?"
)
_DAY, _MONTH = r"(?:0?[1-9]|[12][0-9]|3[01])", r"(?:0?[1-9]|1[0-2])"
_DAY_AND_MONTH = re.compile(rf"{_DAY}\.{_MONTH}|{_MONTH}\.{_DAY}")
_SCALES = {"k": 10**3, "t": 10**3, "m": 10**6, "b": 10**9}
_LARGEST = Decimal(10**17)
_DECIMAL_POINT = re.compile(r"([0-9]{1,15}|[0-9]{1,3}(?:[, '][0-9]{3}){1,4})(?:\.([0-9]{1,6}))?")
_DECIMAL_COMMA = re.compile(r"([0-9]{1,15}|[0-9]{1,3}(?:[. '][0-9]{3}){1,4}),([0-9]{2})")


def urls(text: str) -> list[str]:
    """The links in a text, in order, without the punctuation that follows them."""
    return [_trimmed(found) for found in _URL.findall(_NEXT_URL.sub(" ", text))]


def _trimmed(url: str) -> str:
    # Chat apps mark bold text with stars, and an emoji or an ellipsis may follow with no space.
    while url[-1] in ".,;:!?'*~]" or not (url[-1].isascii() or url[-1].isalnum()):
        url = url[:-1]
    return _trimmed(url[:-1]) if url.endswith(")") and url.count("(") < url.count(")") < 20 else url


def without_urls(text: str) -> str:
    return _URL.sub(" ", text)


def has_word(text: str, word: str) -> bool:
    """Whether the text holds a word or phrase whole, in any case."""
    return bool(word.strip()) and _whole(word).search(_comparable(text)) is not None


def names_in(text: str, names: list[str]) -> list[str]:
    """Those of the names that the text holds whole, in any case. A name inside a longer one does not count."""
    rest, found = _comparable(text), set()
    for name in sorted((name for name in names if name and name.strip()), key=len, reverse=True):
        rest, count = _whole(name).subn("\0", rest)
        if count:
            found.add(name)
    return [name for name in dict.fromkeys(names) if name in found]


def _comparable(text: str) -> str:
    return " ".join(clean_text(text).casefold().split())


def _whole(phrase: str) -> re.Pattern[str]:
    # Chinese and Japanese put no spaces around a word, so their characters do not join it.
    joins = r"[^\W_\u3040-\u30ff\u3400-\u9fff]"
    return re.compile(rf"(?<!{joins}){re.escape(_comparable(phrase))}(?!{joins})")


def amounts(text: str) -> list[Decimal]:
    """The amounts of money outside links, in order: numbers with a currency or with two decimals."""
    found = []
    has_seen_currency = False
    for match in _AMOUNT.finditer(clean_text(without_urls(text))):
        number = _DECIMAL_POINT.fullmatch(match["number"]) or _DECIMAL_COMMA.fullmatch(match["number"])
        if not number:
            continue
        cents = number[2] or ""
        if match["before"] or match["after"]:
            has_seen_currency = True
        elif len(cents) != 2 or match["unit"] or (has_seen_currency and _DAY_AND_MONTH.fullmatch(match["number"])):
            continue
        whole = re.sub(r"[^0-9]", "", number[1])
        amount = Decimal(f"{'-' if match['minus'] or match['late_minus'] else ''}{whole}.{cents or 0}")
        scale = _SCALES[match["scale"].strip().lower()[0]] if match["scale"] else 1
        found.append(max(-_LARGEST, min(amount * scale, _LARGEST)))
    return found


def similarity(text: str, other: str) -> float:
    """How alike two texts are, from 0 to 1: twice their longest common subsequence, over their total length."""
    from rapidfuzz.distance import Indel

    return float(Indel.normalized_similarity(clean_text(text), clean_text(other)))
