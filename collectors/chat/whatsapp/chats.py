"""WhatsApp's conversations, each with what the three databases say of it."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from afteraction.collectors.chat.whatsapp.icons import Icons
from afteraction.collectors.chat.whatsapp.jids import STATUS_FEED, Directory, is_group, is_person
from afteraction.collectors.chat.whatsapp.settings import Preferences, Profiles
from afteraction.collectors.chat.whatsapp.times import instant, latest, resolution_ms, setting_time
from afteraction.collectors.source import Notes, Source
from afteraction.collectors.sqlite import Database, Fields
from afteraction.schemas import times
from afteraction.schemas.rows import Chat, Message

_CREATOR = 2
# The notices of a change: subject 1, icon 6, created 11, description 27, permissions 29 to 32, timer 56;
# and a member who joined or was added (4, 12, 20, 79), left or was removed (5, 13, 14), promoted or demoted (15, 16).
_CHANGE_NOTICES = frozenset({1, 6, 11, 27, 29, 30, 31, 32, 56, 4, 12, 20, 79, 5, 13, 14, 15, 16})
_CHAT_COLUMNS = ("subject", "hidden", "archived", "ephemeral_expiration", "ephemeral_setting_timestamp")


@dataclass(frozen=True)
class _Member:
    jid: str | None
    rank: int | None
    is_pending: bool
    added_at: times.Micros | None


class Chats:
    """Holds one chat for each jid. A person's LID chat and phone chat become one."""

    def __init__(self, notes: Notes, database: Database, directory: Directory) -> None:
        self._notes = notes
        self._database = database
        self._directory = directory
        self.jids: dict[int | None, str] = {}
        self.by_jid: dict[str, Chat] = {}
        self._recency: dict[str, tuple[bool, int]] = {}
        self._members = self._read_members()
        database.read("chat", (*_CHAT_COLUMNS, "jid_row_id", "created_timestamp"), self._add_current)
        database.read("chat_list", (*_CHAT_COLUMNS, "key_remote_jid", "creation"), self._add_legacy)

    def apply_settings(self, source: Source, profiles: Profiles, preferences: Preferences) -> None:
        """Adds to each chat what wa.db, chatsettings.db and the captured pictures say of it."""
        icons = Icons(source, self._notes, self._database, self.jids)
        for jid, chat in self.by_jid.items():
            chat.pinned = preferences.pinned.of(jid)
            chat.muted = preferences.muted.of(jid)
            if chat.is_group:
                chat.icon_sha256 = icons.sha256(jid, may_have_one=profiles.has_picture.of(jid) is not False)
                self._apply_profile(chat, profiles)

    def _apply_profile(self, chat: Chat, profiles: Profiles) -> None:
        jid = chat.chat_id
        chat.name = chat.name or profiles.group_names.get(jid)
        chat.description = profiles.descriptions.get(jid, "" if profiles.has_all_descriptions else None)
        chat.changed_at = latest(chat.changed_at, profiles.described_at.get(jid))
        chat.only_admins_edit = profiles.only_admins_edit.of(jid)
        if chat.owner is None and jid in profiles.creators:
            chat.owner = self._directory.address(self._directory.canonical(profiles.creators[jid]))
        if chat.timer_s is None:
            chat.timer_s = profiles.timers_s.get(jid)

    def date_changes(self, messages: Iterable[Message]) -> None:
        """Moves each chat's `changed_at` up to its last notice of a change.

        Notices have the same time on every member's phone. When a member was added may be by this phone's
        own clock, so that counts only in a chat with no notices.
        """
        with_notices = set()
        for message in messages:
            chat = self.by_jid.get(message.chat_id or "")
            if chat and message.attrs.get("action_type") in _CHANGE_NOTICES:
                chat.changed_at = latest(chat.changed_at, message.device_time)
                with_notices.add(chat.chat_id)
        for jid, chat in self.by_jid.items():
            if jid not in with_notices:
                chat.changed_at = latest(chat.changed_at, *(member.added_at for member in self._members.get(jid, ())))

    def members_of(self, jid: str) -> list[str] | None:
        """Gives the other person, or everyone in a group. None unless all of them are known."""
        listed = [member.jid for member in self._members.get(jid, ()) if not member.is_pending]
        addresses = [self._directory.address(member) for member in ([jid] if is_person(jid) else listed)]
        known = [address for address in addresses if address]
        return list(dict.fromkeys(known)) if known and len(known) == len(addresses) else None

    def _read_members(self) -> dict[str | None, list[_Member]]:
        """Reads each group's members. The current table outranks the legacy one."""
        current: dict[str | None, list[_Member]] = defaultdict(list)
        legacy: dict[str | None, list[_Member]] = defaultdict(list)

        def add(fields: Fields) -> None:
            group = self._directory.jid(fields.integer("group_jid_row_id"))
            current[group].append(_member(fields, self._directory.jid(fields.integer("user_jid_row_id")), "rank"))

        def add_legacy(fields: Fields) -> None:
            jid = self._directory.canonical(fields.text("jid") or "")
            legacy[fields.text("gjid")].append(_member(fields, jid, "admin"))

        columns = ("group_jid_row_id", "user_jid_row_id", "rank", "pending", "add_timestamp")
        self._database.read("group_participant_user", columns, add)
        self._database.read("group_participants", ("gjid", "jid", "admin", "pending"), add_legacy)
        return {**legacy, **current}

    def _add_current(self, fields: Fields) -> None:
        jid = self._directory.jid(fields.integer("jid_row_id"))
        if jid:
            self.jids[fields.rowid] = jid
            self._add(jid, fields, "chat", "created_timestamp")
        elif fields.integer("hidden"):
            self._notes.remark(fields.ref, "a hidden chat is passed over, as the jid table lacks its row")
        else:
            raise ValueError("the jid table lacks the chat's row, so it is not known whom the chat is with")

    def _add_legacy(self, fields: Fields) -> None:
        jid = self._directory.canonical(fields.text("key_remote_jid") or "")
        if jid and jid not in self.by_jid:
            self._add(jid, fields, "chat_list", "creation")

    def _add(self, jid: str, fields: Fields, table: str, created_column: str) -> None:
        if jid == STATUS_FEED:
            return
        chat = self._chat(jid, fields, table, instant(fields, created_column))
        recency = (not fields.integer("hidden"), fields.integer("ephemeral_setting_timestamp") or 0)
        twin = self.by_jid.get(jid, chat)
        # Of a person's two chats, the one in use has the settings and the older one has the date.
        kept = twin if twin is not chat and recency < self._recency[jid] else chat
        kept.device_time = min(filter(None, (chat.device_time, twin.device_time)), default=None)
        kept.ts_resolution_ms = resolution_ms(kept.device_time)
        self.by_jid[jid] = kept
        self._recency[jid] = max(recency, self._recency.get(jid, recency))

    def _chat(self, jid: str, fields: Fields, table: str, created: times.Micros | None) -> Chat:
        listed = self._members.get(jid, ())
        creator = next((member.jid for member in listed if member.rank == _CREATOR), None)
        invited = [self._directory.address(member.jid) for member in listed if member.is_pending]
        has_timers = self._database.has(table, "ephemeral_expiration")
        return Chat(
            ref=fields.ref,
            key=jid,
            device_time=created,
            chat_id=jid,
            name=fields.text("subject") or None,
            is_group=is_group(jid),
            members=self.members_of(jid),
            owner=self._directory.address(creator),
            timer_s=(fields.integer("ephemeral_expiration") or 0) if has_timers else None,
            archived=bool(fields.integer("archived")) if self._database.has(table, "archived") else None,
            changed_at=latest(created, setting_time(fields, "ephemeral_setting_timestamp")),
            attrs={"pending_members": invited} if invited else {},
        )


def _member(fields: Fields, jid: str | None, rank_column: str) -> _Member:
    return _Member(
        jid, fields.integer(rank_column), bool(fields.integer("pending")), setting_time(fields, "add_timestamp")
    )
