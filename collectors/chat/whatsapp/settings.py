"""What WhatsApp keeps beside its messages: contacts and group settings in wa.db, pins and mutes in chatsettings.db."""

from collections import defaultdict
from dataclasses import dataclass, field

from afteraction.collectors.chat.whatsapp.jids import Directory, is_group, is_person
from afteraction.collectors.chat.whatsapp.times import setting_time
from afteraction.collectors.source import Source
from afteraction.collectors.sqlite import Database, Fields
from afteraction.schemas import times
from afteraction.schemas.rows import Contact

_CONTACT_COLUMNS = ("jid", "number", "display_name", "wa_name", "given_name", "family_name", "company")
_PICTURE_COLUMNS = ("photo_ts", "thumb_ts")
_ADMIN_COLUMNS = ("jid", "restrict_mode", "creator_jid", "ephemeral_duration")
_ONLY_ADMINS_EDIT: dict[int | None, bool] = {0: False, 1: True}
_MUTED_FOREVER = -1


@dataclass(frozen=True)
class Setting:
    """One setting of every chat."""

    by_jid: dict[str, bool | None] = field(default_factory=dict)
    # What holds for a chat with no row: False where the table was read whole, else unknown.
    otherwise: bool | None = None

    def of(self, jid: str) -> bool | None:
        return self.by_jid.get(jid, self.otherwise)


@dataclass
class Profiles:
    """The contents of wa.db. As it is made, it stands for a file that was not captured."""

    contacts: list[Contact] = field(default_factory=list)
    descriptions: dict[str, str] = field(default_factory=dict)
    has_all_descriptions: bool = False
    only_admins_edit: Setting = field(default_factory=Setting)
    creators: dict[str, str] = field(default_factory=dict)
    timers_s: dict[str, int] = field(default_factory=dict)
    has_picture: Setting = field(default_factory=Setting)
    group_names: dict[str, str] = field(default_factory=dict)
    described_at: dict[str, times.Micros | None] = field(default_factory=dict)
    # The wa.db in a backup keeps its tables, but with contacts and group settings emptied.
    is_blanked: bool = False


@dataclass(frozen=True)
class Preferences:
    """The contents of chatsettings.db. As it is made, it stands for a file that was not captured."""

    pinned: Setting = field(default_factory=Setting)
    muted: Setting = field(default_factory=Setting)


def read_profiles(database: Database, directory: Directory, source: Source) -> Profiles:
    """Reads wa.db. Raises Unreadable if the database is another one."""
    database.require("WhatsApp's wa.db", "wa_contacts", "jid")
    profiles = Profiles(
        is_blanked=not (database.has_rows("wa_contacts") or database.has_rows("wa_group_admin_settings"))
    )
    where_no_row = None if profiles.is_blanked else False
    profiles.has_picture = Setting(otherwise=where_no_row)
    columns = (*_CONTACT_COLUMNS, *_PICTURE_COLUMNS)
    entries = database.read("wa_contacts", columns, lambda row: _contact(row, directory, source, profiles))
    profiles.contacts = _one_for_each_jid(entries)
    if database.has("wa_group_descriptions", "jid", "description"):
        for fields in database.rows("wa_group_descriptions", ("jid", "description", "description_time")):
            jid = fields.text("jid") or ""
            profiles.descriptions[jid] = fields.text("description") or ""
            profiles.described_at[jid] = setting_time(fields, "description_time")
        profiles.has_all_descriptions = not profiles.is_blanked
    if database.has("wa_group_admin_settings", "jid", "restrict_mode"):
        restricted = database.read("wa_group_admin_settings", _ADMIN_COLUMNS, lambda row: _admin(row, profiles))
        profiles.only_admins_edit = Setting(dict(restricted), where_no_row)
    return profiles


def _one_for_each_jid(entries: list[Contact]) -> list[Contact]:
    """Merges the rows of a jid, which has one for each entry of the address book. One with a name is preferred."""
    by_jid: dict[str, list[Contact]] = defaultdict(list)
    for entry in entries:
        by_jid[entry.id].append(entry)
    contacts = []
    for rows in by_jid.values():
        contact = next((row for row in rows if row.name), rows[-1])
        contact.numbers = list(dict.fromkeys(number for row in rows for number in row.numbers))
        contacts.append(contact)
    return contacts


def _contact(fields: Fields, directory: Directory, source: Source, profiles: Profiles) -> Contact | None:
    """Gives the person in a row of `wa_contacts`. Of a group's row, the name and the picture go to `profiles`."""
    jid = directory.canonical(fields.text("jid") or "")
    display_name = fields.text("display_name")
    if any((fields.integer(column) or 0) > 0 for column in _PICTURE_COLUMNS):
        profiles.has_picture.by_jid[jid] = True
    if is_group(jid) and display_name:
        profiles.group_names[jid] = display_name
    if not is_person(jid):
        return None
    address = directory.address(jid)
    # The saved number can differ from the jid's: WhatsApp keeps a 1 after Mexico's +52, and drops Brazil's extra 9.
    numbers = [address, source.address(fields.text("number") or "")]
    company = fields.text("company")
    return Contact(
        ref=fields.ref,
        key=jid,
        id=jid,
        address=address,
        name=display_name or fields.text("wa_name") or None,
        given_name=fields.text("given_name") or None,
        family_name=fields.text("family_name") or None,
        numbers=[number for number in numbers if number and number != jid],
        companies=[company] if company else [],
    )


def _admin(fields: Fields, profiles: Profiles) -> tuple[str, bool | None]:
    """Gives a group's jid, and whether only admins edit it. Its creator and timer go to `profiles`."""
    jid = fields.text("jid") or ""
    if creator := fields.text("creator_jid"):
        profiles.creators[jid] = creator
    if (timer_s := fields.integer("ephemeral_duration")) is not None:
        profiles.timers_s[jid] = timer_s
    return jid, _ONLY_ADMINS_EDIT.get(fields.integer("restrict_mode"))


def read_preferences(database: Database, directory: Directory, source: Source) -> Preferences:
    """Reads chatsettings.db. Raises Unreadable if the database is another one."""
    database.require("WhatsApp's chatsettings.db", "settings", "jid")
    pinned: dict[str, bool | None] = {}
    muted: dict[str, bool | None] = {}

    def add(fields: Fields) -> None:
        jid = directory.canonical(fields.text("jid") or "")
        # A person's LID and number each have a row, and only one of them need hold the setting.
        if fields.integer("pinned"):
            pinned[jid] = True
        if (is_muted := _is_muted(fields.integer("mute_end"), source)) is not False:
            muted[jid] = muted.get(jid) or is_muted

    database.read("settings", ("jid", "pinned", "mute_end"), add)
    return Preferences(
        pinned=Setting(pinned, False if database.has("settings", "pinned") else None),
        muted=Setting(muted, False if database.has("settings", "mute_end") else None),
    )


def _is_muted(end_ms: int | None, source: Source) -> bool | None:
    """Tells whether a mute still held at the capture, or gives None if the time of that is unknown."""
    if not end_ms or end_ms < 0:
        return end_ms == _MUTED_FOREVER
    return end_ms * 1000 > times.from_datetime(source.near) if source.near else None
