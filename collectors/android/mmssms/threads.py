"""The threads of mmssms.db, and the addresses that it has ever exchanged messages with."""

from dataclasses import dataclass

from afteraction.collectors.android.providers import distinct, is_rcs_conversation
from afteraction.collectors.source import Source
from afteraction.collectors.sqlite import Database, Fields
from afteraction.schemas.rows import Chat, Message


@dataclass(frozen=True)
class _Address:
    """A row of `canonical_addresses`. It outlives the thread and the messages for which it was made."""

    ref: str
    # None if it is blank, or names an RCS conversation and not a person.
    person: str | None


class Threads:
    """Tells who is in each thread, and which threads and addresses have no message."""

    def __init__(self, source: Source, database: Database) -> None:
        self._addresses: dict[str, _Address] = {}
        for fields in database.rows("canonical_addresses", ("address",)):
            address = source.address(fields.text("address") or "")
            is_person = address and not is_rcs_conversation(address)
            self._addresses[str(fields.rowid)] = _Address(fields.ref, address if is_person else None)
        self._threaded_address_ids: set[str] = set()
        threads = database.read("threads", ("recipient_ids", "archived"), self._thread)
        self._threads: dict[str | None, Chat] = {thread.chat_id: thread for thread in threads}

    def members(self, thread_id: str | None) -> list[str] | None:
        """Gives the people in a thread, or None unless all of them are known."""
        thread = self._threads.get(thread_id)
        return thread.members if thread else None

    def only_member(self, thread_id: str | None) -> str | None:
        """Gives the other party of a one-to-one thread. A larger one does not tell whose a message is."""
        members = self.members(thread_id)
        return members[0] if members and len(members) == 1 else None

    def chats(self, messages: list[Message], *, is_whole: bool) -> list[Chat]:
        """Gives a chat for each thread and each address in no thread. `is_whole` says that no message was lost."""
        used_threads = {message.chat_id for message in messages}
        parties = {message.sender for message in messages}
        for message in messages:
            parties.update(message.recipients or ())
        chats = [*self._threads.values(), *self._lone_addresses()]
        for chat in chats:
            is_party = chat.members is not None and len(chat.members) == 1 and chat.members[0] in parties
            if chat.chat_id in used_threads or is_party:
                chat.has_messages = True
            elif is_whole:
                chat.has_messages = False
        return chats

    def _thread(self, fields: Fields) -> Chat:
        address_ids = (fields.text("recipient_ids") or "").split()
        archived = fields.integer("archived")
        self._threaded_address_ids.update(address_ids)
        members = self._people(address_ids)
        return Chat(
            ref=fields.ref,
            key=str(fields.rowid),
            chat_id=str(fields.rowid),
            is_group=len(members) > 1 if members else None,
            members=members,
            archived=None if archived is None else bool(archived),
        )

    def _people(self, address_ids: list[str]) -> list[str] | None:
        people = []
        for address_id in address_ids:
            address = self._addresses.get(address_id)
            if address is None or address.person is None:
                return None
            people.append(address.person)
        return distinct(people) or None

    def _lone_addresses(self) -> list[Chat]:
        chats = []
        for address_id, address in self._addresses.items():
            if address_id in self._threaded_address_ids:
                continue
            chat_id = f"address/{address_id}"
            chats.append(Chat(ref=address.ref, key=chat_id, chat_id=chat_id, members=self._people([address_id])))
        return chats
