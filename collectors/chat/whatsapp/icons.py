"""Group pictures: the file in the app's Avatars folder, or else the copy in the notice that the picture changed."""

from afteraction.collectors.source import CapturedFolder, Notes, Source
from afteraction.collectors.sqlite import Database, Fields
from afteraction.schemas.values import base_name

_ICON_CHANGED = 6


class Icons:
    def __init__(self, source: Source, notes: Notes, database: Database, chat_jids: dict[int | None, str]) -> None:
        self._files = source.files
        self._notes = notes
        self._names = {base_name(path) for path in source.files.files} if source.files else set()
        self._has_all_avatars = source.files is not None and _holds_the_avatars(source.files)
        self._latest_change = _latest_changes(database, chat_jids)

    def sha256(self, jid: str, *, may_have_one: bool) -> str | None:
        """Gives the hash of a group's picture: empty if it has none, and None if the evidence does not tell.

        `may_have_one` says that wa.db lists a picture, or cannot say that there is none.
        """
        avatar = self._files.find(f"files/Avatars/{jid}.j") if self._files else None
        if avatar and avatar.size:
            return avatar.sha256
        if jid in self._latest_change:
            picture = self._latest_change[jid]
            return self._notes.extract(picture) if picture else None
        has_none = self._has_all_avatars and f"{jid}.j" not in self._names and not may_have_one
        return "" if has_none else None


def _holds_the_avatars(folder: CapturedFolder) -> bool:
    """Whether the capture took in the Avatars folder, or found nothing at all to take. Media alone proves nothing."""
    paths = list(folder.files)
    return paths == [".keep"] or any("Avatars" in path.split("/") or path.endswith(".j") for path in paths)


def _latest_changes(database: Database, chat_jids: dict[int | None, str]) -> dict[str, bytes | None]:
    """Finds the picture in each chat's last notice of a change. Those in earlier notices are out of date."""
    pictures: dict[int | None, bytes | None] = {}

    def add_notice(fields: Fields) -> None:
        if fields.integer("action_type") == _ICON_CHANGED:
            pictures[fields.integer("message_row_id")] = None

    def add_picture(fields: Fields) -> None:
        pictures[fields.integer("message_row_id")] = fields.blob("new_photo")

    def change(fields: Fields) -> tuple[int, int, str] | None:
        jid = chat_jids.get(fields.integer("chat_row_id")) if fields.rowid in pictures else None
        return (fields.integer("sort_id") or fields.rowid, fields.rowid, jid) if jid else None

    database.read("message_system", ("message_row_id", "action_type"), add_notice)
    database.read("message_system_photo_change", ("message_row_id", "new_photo"), add_picture, as_bytes=("new_photo",))
    changes = database.read("message", ("chat_row_id", "sort_id"), change) if pictures else []
    legacy = database.read("messages", ("key_remote_jid", "status", "media_size"), _legacy_change)
    return dict.fromkeys(legacy) | {jid: pictures[row_id] for _, row_id, jid in sorted(changes)}


def _legacy_change(fields: Fields) -> str | None:
    """Gives the chat whose picture a legacy row changed. A system row has status 6, and its action in `media_size`."""
    is_change = fields.value("status") == 6 and fields.value("media_size") == _ICON_CHANGED
    return fields.text("key_remote_jid") if is_change else None
