"""Who is who in chat.db: handles, the people behind them, and the chats that they are in."""

import re
from collections.abc import Iterable

from afteraction.collectors.source import Source
from afteraction.collectors.sqlite import Database, Fields
from afteraction.schemas.rows import Chat

_IS_GROUP_BY_STYLE: dict[int | None, bool] = {43: True, 45: False}
# Messages appends the category in which its filter put a sender, as in `(smsft)`, `(smsft_fi)` or `(filtered)`.
_FILTER_SUFFIX = re.compile(r"(?<=.)\((?:sms[a-z_]{1,16}|filtered)\)")
_SCHEME = re.compile(r"^(?:mailto|tel|e|p):", re.IGNORECASE)


def _address(handle: str | None, source: Source) -> str:
    """Normalises a handle, without what Messages adds to the address in it."""
    bare = _SCHEME.sub("", _FILTER_SUFFIX.sub("", handle or ""))
    return source.address(bare)


def linked_ids(database: Database, table: str, owner: str, member: str) -> dict[int | None, list[int | None]]:
    """Reads a join table as the members of each owner."""
    links: dict[int | None, list[int | None]] = {}
    for owner_id, member_id in database.read(table, (owner, member), lambda f: (f.integer(owner), f.integer(member))):
        links.setdefault(owner_id, []).append(member_id)
    return links


class People:
    """Ties a person's handles together, by a shared address or `person_centric_id`. There is one for each service."""

    def __init__(self, database: Database, source: Source) -> None:
        self._addresses: dict[int | None, str] = {}
        ties: dict[str, list[str]] = {}
        for fields in database.rows("handle", ("id", "person_centric_id")):
            if address := _address(fields.text("id"), source):
                self._addresses[fields.rowid] = address
                if person_id := fields.text("person_centric_id"):
                    ties.setdefault(person_id, []).append(address)
        self._known = _merged(ties.values())

    def address(self, handle_id: int | None) -> str | None:
        return self._addresses.get(handle_id)

    def identity(self, address: str) -> str:
        """Gives the same value for every address of one person."""
        return self._known.get(address, [address])[0]

    def one_address_each(self, addresses: Iterable[str]) -> list[str]:
        """Keeps the first of each person's addresses, in sorted order."""
        by_person: dict[str, str] = {}
        for address in sorted(addresses):
            by_person.setdefault(self.identity(address), address)
        return list(by_person.values())

    def every_address(self, addresses: Iterable[str]) -> list[str]:
        """Lists all the known addresses of the people who have these."""
        return sorted({known for address in addresses for known in self._known.get(address, [address])})


def _merged(groups: Iterable[list[str]]) -> dict[str, list[str]]:
    """Maps each address to all those that a chain of groups leads to."""
    merged: dict[str, list[str]] = {}
    for first, *others in groups:
        merged.setdefault(first, [first])
        for other in others:
            smaller, larger = sorted((merged[first], merged.setdefault(other, [other])), key=len)
            if smaller is not larger:
                larger += smaller
                merged.update(dict.fromkeys(smaller, larger))
    return merged


def read_chats(database: Database, source: Source, people: People) -> dict[int | None, Chat]:
    """Reads the chats by row id. `members` leaves out the device's own user, as chat.db does."""
    handles = linked_ids(database, "chat_handle_join", "chat_id", "handle_id")

    def chat_of(fields: Fields) -> tuple[int, Chat]:
        guid = fields.text("guid")
        if not guid:
            raise ValueError("the chat has no guid")
        is_group = _IS_GROUP_BY_STYLE.get(fields.integer("style"))
        addresses = [people.address(handle_id) for handle_id in handles.get(fields.rowid, ())]
        if not any(addresses) and is_group is False:
            addresses = [_address(fields.text("chat_identifier"), source)]
        archived = fields.integer("is_archived")
        return fields.rowid, Chat(
            ref=fields.ref,
            key=guid,
            chat_id=guid,
            name=fields.text("display_name") or None,
            is_group=is_group,
            # With a handle missing, the rest would pass for the whole chat.
            members=people.one_address_each(filter(None, addresses)) if addresses and all(addresses) else None,
            archived=None if archived is None else archived == 1,
        )

    return dict(database.read("chat", ("guid", "style", "chat_identifier", "display_name", "is_archived"), chat_of))
