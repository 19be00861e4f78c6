"""The address book, contacts2.db: one row for each contact as the app shows it, with its raw contacts merged.

Tables: https://developer.android.com/reference/android/provider/ContactsContract.Data
"""

from collections import defaultdict
from dataclasses import dataclass

from afteraction.collectors.android.birthdays import month_and_day
from afteraction.collectors.android.providers import stored_number
from afteraction.collectors.source import Notes, Source
from afteraction.collectors.sqlite import Database, Fields, is_database, open_database
from afteraction.schemas.rows import Contact, Row

_WHAT = "an Android address book"
_REQUIRED = {
    "raw_contacts": ("contact_id", "deleted", "display_name"),
    "data": ("mimetype_id", "raw_contact_id", "data1", "data2", "data3", "data4"),
    "mimetypes": ("mimetype",),
}
_MIMETYPE_PREFIX = "vnd.android.cursor.item/"
_MOBILE = 2
_BIRTHDAY = 3


@dataclass(frozen=True)
class _RawContact:
    """One account's entry for a person. The app shows several of these as one contact."""

    id: int
    ref: str
    contact_id: int | None
    name: str | None


def looks_like(source: Source) -> bool:
    return is_database(source.path, lambda database: database.has_all(_REQUIRED))


def read(source: Source, notes: Notes) -> list[Row]:
    """Gives a row for each contact that is not deleted."""
    with open_database(source.path, source.name, notes) as database:
        for table, columns in _REQUIRED.items():
            database.require(_WHAT, table, *columns)
        book = _AddressBook(source, notes, database)
        database.read("data", _REQUIRED["data"], book.add_detail)
    return list(book.contacts)


class _AddressBook:
    """Builds the contacts from their raw contacts, and then fills in their details."""

    def __init__(self, source: Source, notes: Notes, database: Database) -> None:
        self._source = source
        self._notes = notes
        self._has_groups = database.has("groups", "title")
        self._titles = dict(database.read("groups", ("title", "deleted"), _group_title))
        # Mimetype ids differ from one device to the next.
        self._kinds = {
            row.rowid: (row.text("mimetype") or "").removeprefix(_MIMETYPE_PREFIX)
            for row in database.rows("mimetypes", ("mimetype",))
        }
        self.contacts: list[Contact] = []
        self._by_raw_id: dict[int | None, Contact] = {}
        self._naming_raw_ids: set[int] = set()
        # What each list already holds, so that a contact with very many details does not take quadratic time.
        self._listed: set[tuple[int, str]] = set()
        self._merge_raw_contacts(database)

    def _merge_raw_contacts(self, database: Database) -> None:
        aggregates = {row.rowid: row for row in database.rows("contacts", ("name_raw_contact_id",))}
        merged: dict[str, list[_RawContact]] = defaultdict(list)
        for raw in database.read("raw_contacts", _REQUIRED["raw_contacts"], _raw_contact):
            # A raw contact has no contact id until the provider has aggregated it.
            merged[str(raw.contact_id or f"raw/{raw.id}")].append(raw)
        for contact_id, raws in merged.items():
            aggregate = aggregates.get(raws[0].contact_id or 0)
            chosen = aggregate.value("name_raw_contact_id") if aggregate else None
            naming = min(raws, key=lambda raw: (not raw.name, raw.id != chosen))
            ref = aggregate.ref if aggregate else raws[0].ref
            # The id of a raw contact is never used again, and stays when the contact is renamed or merged.
            contact = Contact(ref=ref, key=str(raws[0].id), id=contact_id, name=naming.name, labels=[])
            contact.entry_ids = [str(raw.id) for raw in raws]
            self.contacts.append(contact)
            self._naming_raw_ids.add(naming.id)
            self._by_raw_id.update((raw.id, contact) for raw in raws)

    def add_detail(self, fields: Fields) -> None:
        """Adds a row of `data` to its contact. The mimetype says what the numbered columns mean."""
        contact = self._by_raw_id.get(fields.integer("raw_contact_id"))
        if contact is None:
            return
        match self._kinds.get(fields.integer("mimetype_id") or 0):
            case "name":
                self._add_name(contact, fields)
            case "phone_v2":
                number = stored_number(self._source, fields.text("data1"), fields.text("data4"))
                self._add(contact.numbers, number)
                if fields.integer("data2") == _MOBILE:
                    self._add(contact.mobile_numbers, number)
            case "email_v2":
                self._add(contact.emails, self._source.address(fields.text("data1") or "").lower())
            case "organization":
                self._add(contact.companies, fields.text("data1"))
            case "contact_event" if fields.integer("data2") == _BIRTHDAY:
                self._add_birthday(contact, fields)
            case "group_membership" if contact.labels is not None:
                self._add(contact.labels, self._label(fields))
            case None:
                raise ValueError("this detail of a contact is of a type that the mimetypes table lacks")

    def _add_birthday(self, contact: Contact, fields: Fields) -> None:
        try:
            day = month_and_day(fields.text("data1") or "")
        except ValueError as error:
            # Only this one field is then unknown, so checks that do not read birthdays are not held up by it.
            contact.birthdays = None
            self._notes.remark(fields.ref, str(error))
        else:
            if contact.birthdays is not None:
                self._add(contact.birthdays, day)

    def _add(self, values: list[str], value: str | None) -> None:
        if value and (id(values), value) not in self._listed:
            self._listed.add((id(values), value))
            values.append(value)

    def _add_name(self, contact: Contact, fields: Fields) -> None:
        """Takes the parts of the name from the raw contact whose name is shown, or else the first that has any."""
        given, family = fields.text("data2") or None, fields.text("data3") or None
        is_shown = fields.integer("raw_contact_id") in self._naming_raw_ids
        if (given or family) and (is_shown or not (contact.given_name or contact.family_name)):
            contact.given_name, contact.family_name = given, family

    def _label(self, fields: Fields) -> str | None:
        if not self._has_groups:
            raise ValueError("the contact is in a group, but there is no table of groups")
        group_id = fields.integer("data1") or 0
        if group_id not in self._titles:
            self._notes.remark(fields.ref, f"the contact is listed in group {group_id}, which no longer exists")
        return self._titles.get(group_id)


def _raw_contact(fields: Fields) -> _RawContact | None:
    if fields.integer("deleted"):
        return None
    return _RawContact(fields.rowid, fields.ref, fields.integer("contact_id"), fields.text("display_name"))


def _group_title(fields: Fields) -> tuple[int, str | None]:
    return fields.rowid, None if fields.integer("deleted") else fields.text("title")
