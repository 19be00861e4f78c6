"""What WhatsApp keeps beside its messages: contacts and group settings in wa.db, pins and mutes in chatsettings.db."""

from dataclasses import dataclass, field

from afteraction.collectors.chat.whatsapp.jids import Directory, is_person
from afteraction.collectors.source import Source
from afteraction.collectors.sqlite import Database, Fields
from afteraction.schemas import times
from afteraction.schemas.rows import Contact

_CONTACT_COLUMNS = ("jid", "display_name", "wa_name", "given_name", "family_name", "company", "photo_ts", "thumb_ts")
_ADMIN_COLUMNS = ("jid", "restrict_mode", "creator_jid", "ephemeral_duration")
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
    with_picture: set[str] = field(default_factory=set)
    # The wa.db in a backup keeps its tables, but with contacts and group settings emptied.
    is_blanked: bool = False


@dataclass(frozen=True)
class Preferences:
    """The contents of chatsettings.db. As it is made, it stands for a file that was not captured."""

    pinned: Setting = field(default_factory=Setting)
    muted: Setting = field(default_factory=Setting)


def read_profiles(database: Database, directory: Directory) -> Profiles:
    database.require("WhatsApp's wa.db", "wa_contacts", "jid")
    profiles = Profiles()
    people = database.read("wa_contacts", _CONTACT_COLUMNS, lambda row: _contact(row, directory, profiles))
    # A number has a row for each entry of the address book that holds it. One with a name is preferred.
    by_jid: dict[str, Contact] = {}
    for person in people:
        if person.id not in by_jid or not by_jid[person.id].name:
            by_jid[person.id] = person
    profiles.contacts = list(by_jid.values())
    profiles.is_blanked = not any(database.rows("wa_contacts", ())) and not any(
        database.rows("wa_group_admin_settings", ())
    )
    if database.has("wa_group_descriptions", "jid", "description"):
        described = database.rows("wa_group_descriptions", ("jid", "description"))
        profiles.descriptions = {row.text("jid") or "": row.text("description") or "" for row in described}
        profiles.has_all_descriptions = not profiles.is_blanked
    if database.has("wa_group_admin_settings", "jid", "restrict_mode"):
        restricted = database.read("wa_group_admin_settings", _ADMIN_COLUMNS, lambda row: _admin(row, profiles))
        profiles.only_admins_edit = Setting(dict(restricted), None if profiles.is_blanked else False)
    return profiles


def _contact(fields: Fields, directory: Directory, profiles: Profiles) -> Contact | None:
    jid = directory.canonical(fields.text("jid") or "")
    if (fields.integer("photo_ts") or 0) > 0 or (fields.integer("thumb_ts") or 0) > 0:
        profiles.with_picture.add(jid)
    if not is_person(jid):
        return None
    address, company = directory.address(jid), fields.text("company")
    return Contact(
        ref=fields.ref,
        key=jid,
        id=jid,
        name=fields.text("display_name") or fields.text("wa_name") or None,
        given_name=fields.text("given_name") or None,
        family_name=fields.text("family_name") or None,
        numbers=[address] if address and address != jid else [],
        companies=[company] if company else [],
    )


def _admin(fields: Fields, profiles: Profiles) -> tuple[str, bool | None]:
    jid = fields.text("jid") or ""
    if creator := fields.text("creator_jid"):
        profiles.creators[jid] = creator
    if (timer_s := fields.integer("ephemeral_duration")) is not None:
        profiles.timers_s[jid] = timer_s
    restricted = fields.integer("restrict_mode")
    return jid, None if restricted is None else bool(restricted)


def read_preferences(database: Database, directory: Directory, source: Source) -> Preferences:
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
    if not end_ms or end_ms < 0:
        return end_ms == _MUTED_FOREVER
    return end_ms * 1000 > times.from_datetime(source.near) if source.near else None
