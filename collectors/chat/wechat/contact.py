"""Reads WeChat's contact table, in which both layouts keep people, groups and the settings of their chats."""

from collections.abc import Callable
from dataclasses import dataclass, field

from afteraction.collectors.source import Notes
from afteraction.collectors.sqlite import Database, Fields
from afteraction.schemas.rows import Chat, Contact

_MUTED_PERSON = 0x200
_PINNED = 0x800
_VERIFIED_AS_OFFICIAL = 0x8
# WeChat's own accounts: its team, its news, and the notices of services.
_BUILT_IN_ACCOUNTS = ("weixin", "newsapp", "notifymessage")


@dataclass(frozen=True, kw_only=True)
class ContactLayout:
    """The names that a layout gives to the table and its columns."""

    table: str
    name: str
    remark: str
    bits: str
    deleted: str
    verified: str
    # None where the layout has no known column that says whether a group notifies.
    group_notify: str | None
    labels: str
    # Gives the comma-separated label ids that the `labels` column holds. Raises ValueError.
    label_ids: Callable[[bytes], bytes]
    # The table of labels, its id column and its name column.
    label_table: tuple[str, str, str]


@dataclass
class AddressBook:
    contacts: list[Contact] = field(default_factory=list)
    chats: list[Chat] = field(default_factory=list)
    # The user names that the table marks as official accounts.
    official: set[str] = field(default_factory=set)

    def is_official(self, user_name: str | None) -> bool:
        """Tells the account of a business or a publisher from a person's. Older ones do not begin with `gh_`."""
        if user_name is None:
            return False
        return user_name.startswith("gh_") or user_name in _BUILT_IN_ACCOUNTS or user_name in self.official


def is_group(user_name: str) -> bool:
    return user_name.endswith(("@chatroom", "@im.chatroom"))


def read_address_book(database: Database, layout: ContactLayout, notes: Notes) -> AddressBook:
    """Reads a chat for every person and group, and a contact for every person."""
    database.require("a WeChat contact database", layout.table, "username")
    label_names = _label_names(database, layout)
    book = AddressBook()

    def add(fields: Fields) -> None:
        user_name = fields.text("username")
        if not user_name:
            raise ValueError("the contact has no user name")
        if (fields.integer(layout.verified) or 0) & _VERIFIED_AS_OFFICIAL:
            book.official.add(user_name)
        if fields.integer(layout.deleted):
            return
        book.chats.append(_chat(fields, user_name, layout))
        if not is_group(user_name):
            contact = Contact(ref=fields.ref, key=user_name, id=user_name, name=fields.text(layout.name))
            contact.alias = fields.text("alias") or None
            if database.has(layout.table, layout.remark):
                contact.remark = fields.text(layout.remark) or ""
            if database.has(layout.table, layout.labels):
                contact.labels = _labels(fields, layout, label_names, notes)
            book.contacts.append(contact)

    own = (layout.name, layout.remark, layout.bits, layout.deleted, layout.verified, layout.labels, layout.group_notify)
    database.read(layout.table, ("username", "alias", *filter(None, own)), add, as_bytes=[layout.labels])
    return book


def _chat(fields: Fields, user_name: str, layout: ContactLayout) -> Chat:
    bits = fields.integer(layout.bits)
    if is_group(user_name):
        notify = fields.integer(layout.group_notify) if layout.group_notify else None
        muted = None if notify is None else notify == 0
    else:
        # People have 0 in the notify column whether they are muted or not.
        muted = None if bits is None else bool(bits & _MUTED_PERSON)
    return Chat(
        ref=fields.ref,
        key=user_name,
        chat_id=user_name,
        name=fields.text(layout.name),
        is_group=is_group(user_name),
        pinned=None if bits is None else bool(bits & _PINNED),
        muted=muted,
    )


def _label_names(database: Database, layout: ContactLayout) -> dict[str | None, str | None]:
    table, id_column, name_column = layout.label_table
    return {row.text(id_column): row.text(name_column) for row in database.rows(table, (id_column, name_column))}


def _labels(
    fields: Fields, layout: ContactLayout, names: dict[str | None, str | None], notes: Notes
) -> list[str] | None:
    """Gives the names of a contact's labels, or None unless all of them are known."""
    try:
        listed = layout.label_ids(fields.blob(layout.labels) or b"").decode("ascii")
    except ValueError as error:
        notes.remark(fields.ref, f"the contact's labels cannot be read: {error}")
        return None
    ids = [label_id for piece in listed.split(",") if (label_id := piece.strip("\0 "))]
    labels = [name for label_id in ids if (name := names.get(label_id)) is not None]
    if len(labels) < len(ids):
        notes.remark(fields.ref, f"the contact's labels are unknown: {layout.label_table[0]} does not name them all")
        return None
    return labels
