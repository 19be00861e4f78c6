"""Who is who in chat.db: handles, the people behind them, and the chats that they are in."""

from collections.abc import Iterable

from afteraction.collectors.source import Source
from afteraction.collectors.sqlite import Database, Fields
from afteraction.schemas.rows import Chat

_IS_GROUP_BY_STYLE: dict[int | None, bool] = {43: True, 45: False}


def linked_ids(database: Database, table: str, owner: str, member: str) -> dict[int | None, list[int | None]]:
    """A join table, as the members of each owner."""
    links: dict[int | None, list[int | None]] = {}
    for owner_id, member_id in database.read(table, (owner, member), lambda f: (f.integer(owner), f.integer(member))):
        links.setdefault(owner_id, []).append(member_id)
    return links


class People:
    """A person has a handle for each address and service. A shared address or `person_centric_id` ties them."""

    def __init__(self, database: Database, source: Source) -> None:
        self._addresses: dict[int | None, str] = {}
        ties: dict[str, list[str]] = {}
        for fields in database.rows("handle", ("id", "person_centric_id")):
            if address := source.address(fields.text("id") or ""):
                self._addresses[fields.rowid] = address
                if person_id := fields.text("person_centric_id"):
                    ties.setdefault(person_id, []).append(address)
        self._known = _merged(ties.values())

    def address(self, handle_id: int | None) -> str | None:
        return self._addresses.get(handle_id)

    def identity(self, address: str) -> str:
        """The same value for every address of one person."""
        return self._known.get(address, [address])[0]

    def one_address_each(self, addresses: Iterable[str]) -> list[str]:
        return sorted({self.identity(address): address for address in sorted(addresses, reverse=True)}.values())

    def every_address(self, addresses: Iterable[str]) -> list[str]:
        return sorted({known for address in addresses for known in self._known.get(address, [address])})


def _merged(groups: Iterable[list[str]]) -> dict[str, list[str]]:
    """For each address, all those that a chain of groups leads to."""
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
    """The chats by row id. `members` leaves out the device's own user, as chat.db does."""
    handles = linked_ids(database, "chat_handle_join", "chat_id", "handle_id")

    def chat_of(fields: Fields) -> tuple[int, Chat]:
        guid = fields.text("guid")
        if not guid:
            raise ValueError("the chat has no guid")
        is_group = _IS_GROUP_BY_STYLE.get(fields.integer("style"))
        addresses = [people.address(handle_id) for handle_id in handles.get(fields.rowid, ())]
        if not any(addresses) and is_group is False:
            addresses = [source.address(fields.text("chat_identifier") or "")]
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
