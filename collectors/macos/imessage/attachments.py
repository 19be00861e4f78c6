"""The files that Messages rows carry. chat.db has no hash of them, so their content is known only if captured."""

from dataclasses import replace
from typing import Literal

from afteraction.collectors.source import Notes, Source
from afteraction.collectors.sqlite import Database, Fields
from afteraction.schemas.rows import Attachment, Message

_COLUMNS = ("guid", "filename", "mime_type", "transfer_name", "total_bytes", "is_sticker", "hide_attachment")
_PLUGIN_PAYLOAD = ".pluginpayloadattachment"


class Attachments:
    """Hands each message its files, and remembers which files no message has."""

    def __init__(self, database: Database, source: Source, notes: Notes) -> None:
        self._notes = notes
        self._files: dict[int | None, Attachment] = dict(
            database.read("attachment", _COLUMNS, lambda fields: (fields.rowid, _attachment(fields, source)))
        )
        self._links: dict[int | None, dict[int | None, str]] = {}
        for message_id, file_id, ref in database.read(
            "message_attachment_join",
            ("message_id", "attachment_id"),
            lambda fields: (fields.integer("message_id"), fields.integer("attachment_id"), fields.ref),
        ):
            self._links.setdefault(message_id, {})[file_id] = ref
        self._carried: set[int | None] = set()

    def of(self, message_id: int, message: Message, *, expected: bool) -> list[Attachment]:
        """Gives a message's files. One that it is known to have, but that has no row, has nothing filled in."""
        links = self._links.get(message_id, {None: message.ref} if expected else {})
        return [
            replace(
                file,
                key=f"{file.key} {message.id}",
                message_ref=message.ref,
                device_time=message.device_time,
                ts_resolution_ms=message.ts_resolution_ms,
                attrs={},
            )
            for file in (self._file(file_id, link_ref) for file_id, link_ref in links.items())
        ]

    def _file(self, file_id: int | None, link_ref: str) -> Attachment:
        file = self._files.get(file_id)
        if file is None:
            self._notes.remark(link_ref, "the message has an attachment that the attachment table lacks")
            return Attachment(ref=link_ref, key="", message_ref="")
        # Several messages can carry one file, and each needs a ref of its own.
        if file_id in self._carried:
            return replace(file, ref=link_ref)
        self._carried.add(file_id)
        return file

    def remark_on_the_rest(self) -> None:
        """Notes each attachment that no message asked for."""
        for file_id, file in self._files.items():
            if file_id not in self._carried:
                self._notes.remark(file.ref, "the attachment belongs to no message, and was passed over")


def _attachment(fields: Fields, source: Source) -> Attachment:
    stored_path = fields.text("filename") or None
    # Names such as IMG_0001.jpeg recur, and only the folder above tells such files apart.
    captured = source.files.find(stored_path, min_parts=2) if source.files and stored_path else None
    return Attachment(
        ref=fields.ref,
        key=fields.text("guid") or "",
        message_ref="",
        usage=_usage(fields),
        name=fields.text("transfer_name") or None,
        stored_path=stored_path,
        mime_type=fields.text("mime_type") or None,
        size=fields.integer("total_bytes") or None,
        sha256=captured.sha256 if captured else None,
    )


def _usage(fields: Fields) -> Literal["attachment", "sticker", "preview"]:
    if fields.integer("is_sticker"):
        return "sticker"
    name = fields.text("filename") or fields.text("transfer_name") or ""
    return "preview" if fields.integer("hide_attachment") or name.lower().endswith(_PLUGIN_PAYLOAD) else "attachment"
