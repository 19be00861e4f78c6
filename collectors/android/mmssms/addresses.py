"""Splits the `address` of a text, in which apps join the numbers of everyone whom it was sent to."""

import re

from afteraction.collectors.android.providers import distinct
from afteraction.collectors.source import Source

# A plus sign after a space can only begin another number.
_SEPARATOR = re.compile(r"[;,|]|\s(?=\+)")
_NUMBER = re.compile(r"(?:tel:)?[+0-9()./\s-]+")
_FEWEST_DIGITS_OF_A_NUMBER = 7
_FEWEST_DIGITS_OF_A_SHORT_CODE = 3
_MOST_DIGITS_OF_A_NUMBER = 15


def split_addresses(written: str, thread_members: list[str] | None, source: Source) -> list[str] | None:
    """Gives each address in the field, normalised. None if it holds several that cannot be told apart.

    Spaces join numbers, but also occur inside one, as in `1 555-521-5554`.
    """
    pieces = [piece.strip() for piece in _SEPARATOR.split(written) if piece.strip()]
    if not all(_is_address(piece, _FEWEST_DIGITS_OF_A_SHORT_CODE) for piece in pieces):
        return distinct([source.address(written)])
    words = distinct(source.address(word) for piece in pieces for word in piece.split())
    if thread_members and set(words) == set(thread_members):
        return words
    addresses: list[str] = []
    for piece in pieces:
        if all(_is_address(word, _FEWEST_DIGITS_OF_A_NUMBER) for word in piece.split()):
            addresses += piece.split()
        elif "@" in piece or len(_digits(piece)) <= _MOST_DIGITS_OF_A_NUMBER:
            addresses.append(piece)
        else:
            return _members_if_all_named(written, thread_members)
    return distinct(map(source.address, addresses))


def _is_address(written: str, fewest_digits: int) -> bool:
    if "@" in written:
        return True
    return bool(_NUMBER.fullmatch(written)) and len(_digits(written)) >= fewest_digits


def _digits(written: str) -> str:
    return re.sub(r"[^0-9]", "", written)


def _members_if_all_named(written: str, members: list[str] | None) -> list[str] | None:
    """Gives a thread's members if there are several, and the last digits of each occur in the field."""
    if not members or len(members) == 1:
        return None
    digits = _digits(written)
    if all(member[-_FEWEST_DIGITS_OF_A_NUMBER:] in digits for member in members):
        return members
    return None
