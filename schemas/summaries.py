"""One line that describes a row to a person, for evidence lists and the timeline."""

from collections.abc import Callable, Mapping
from typing import Any

Fields = Mapping[str, Any]

_LONGEST = 200


def summary(table: str, row: Fields) -> str:
    text = " ".join(_DESCRIBERS[table](row).split("\n"))
    return text if len(text) <= _LONGEST else f"{text[: _LONGEST - 1]}…"


def _listed(items: Any) -> str:
    return ", ".join(map(str, items or ()))


def _message(row: Fields) -> str:
    if row["direction"] == "out":
        party = f"to {row['chat_name'] or _listed(row['recipients']) or row['chat_id'] or 'an unknown recipient'}"
    else:
        party = f"from {row['sender'] or row['chat_name'] or row['chat_id'] or 'an unknown sender'}"
    marks = [
        row["status"] not in ("sent", "received") and row["status"],
        row["kind"] != "text" and row["kind"],
        row["items"] and f"{len(row['items'])} items",
        row["deleted"] and "deleted",
        row["edited_at"] and "edited",
        row["forwarded"] and "forwarded",
        row["starred"] and "starred",
    ]
    noted = _listed(mark for mark in marks if mark)
    content = row["body"] or row["reaction"]
    return f"{row['service']} {party}{f' ({noted})' if noted else ''}" + (f': "{content}"' if content else "")


def _chat(row: Fields) -> str:
    marks = [name.replace("_", " ") for name in ("pinned", "muted", "spam", "only_admins_edit") if row[name]]
    if row["timer_s"]:
        marks.append(f"timer {row['timer_s']} s")
    name = row["name"] or _listed(row["members"]) or row["chat_id"]
    return f"{'group' if row['is_group'] else 'chat'} {name}" + (f" ({_listed(marks)})" if marks else "")


def _contact(row: Fields) -> str:
    details = [row["alias"], row["remark"], *(item for key in _CONTACT_LISTS for item in row[key] or ())]
    return f"contact {row['name'] or row['id']}: {_listed(filter(None, details))}".removesuffix(": ")


_CONTACT_LISTS = ("numbers", "emails", "companies", "labels")

_DESCRIBERS: dict[str, Callable[[Fields], str]] = {
    "events": lambda row: (
        f"{row['kind']}: {row['process_command_line'] or row['message'] or ''}"
        if row["kind"] in ("process.start", "adb.command")
        else f"{row['kind']}: {row['message'] or ''}"
    ),
    "processes": lambda row: f"{row['command_line'] or row['executable'] or 'a process'} (pid {row['pid']})",
    "devices": lambda row: f"device {row['device']} ({row['platform']})",
    "harness": lambda row: f"the harness ran {row['command']}",
    "messages": _message,
    "attachments": lambda row: (
        f"{row['usage']} {row['name'] or row['stored_path'] or row['mime_type']}"
        + (f", sha256 {row['sha256'][:12]}" if row["sha256"] else ", not captured")
    ),
    "chats": _chat,
    "contacts": _contact,
    "calls": lambda row: f"{row['type']} call, {row['number'] or 'number withheld'}, {row['duration_s'] or 0} s",
    "blocked_numbers": lambda row: f"blocked {row['number']}",
    "calendar_events": lambda row: f'event "{row["title"] or ""}" at {row["location"] or "no location"}',
    "files": lambda row: f"file {row['path']}, sha256 {(row['sha256'] or '')[:12]}",
    "links": lambda row: f"{row['url']} led to {row['resolved_url']}",
    "app_rows": lambda row: f"{row['collection']} {row['data']}",
}
