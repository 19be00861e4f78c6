"""The block list, blockednumbers.db. It records neither when nor why a number was blocked.

Columns: https://developer.android.com/reference/android/provider/BlockedNumberContract.BlockedNumbers
"""

from functools import partial

from afteraction.collectors.android.providers import present, stored_number
from afteraction.collectors.source import Notes, Source
from afteraction.collectors.sqlite import Fields, is_database, open_database
from afteraction.schemas.rows import BlockedNumber, Row


def looks_like(source: Source) -> bool:
    return is_database(source.path, lambda database: database.has("blocked", "original_number"))


def read(source: Source, notes: Notes) -> list[Row]:
    """Gives a row for each blocked number."""
    with open_database(source.path, source.name, notes) as database:
        database.require("an Android block list", "blocked", "original_number")
        entries = database.read("blocked", ("original_number", "e164_number"), partial(_blocked, source))
    # One number can be entered in several spellings. Another spelling of it is not a new block.
    by_number: dict[str, Row] = {}
    for entry in entries:
        by_number.setdefault(entry.number, entry)
    return list(by_number.values())


def _blocked(source: Source, fields: Fields) -> BlockedNumber:
    written = fields.text("original_number")
    number = stored_number(source, written, fields.text("e164_number"))
    if number is None:
        raise ValueError("the entry has no number")
    return BlockedNumber(ref=fields.ref, key=number, number=number, attrs=present(number_as_stored=written))
