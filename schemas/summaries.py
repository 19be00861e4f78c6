"""One line that describes a stored row of a built-in table to a person."""

from collections.abc import Iterable, Mapping
from typing import Any

Columns = Mapping[str, Any]

_LONGEST = 200


def one_line(text: str) -> str:
    line = text.replace("\n", " ")
    return line if len(line) <= _LONGEST else f"{line[: _LONGEST - 1]}…"


def _listed(items: Iterable[object] | None) -> str:
    return ", ".join(str(item) for item in items or () if item)


def _with_marks(text: str, marks: Iterable[object]) -> str:
    listed = _listed(marks)
    return f"{text} ({listed})" if listed else text


def event(row: Columns) -> str:
    text = row["message"]
    if row["kind"] in ("process.start", "adb.command"):
        text = row["process_command_line"] or text
    return f"{row['kind']}: {text or ''}"


def process(row: Columns) -> str:
    return f"{row['command_line'] or row['executable'] or 'a process'} (pid {row['pid']})"


def device(row: Columns) -> str:
    return f"device {row['device']} ({row['platform']})"


def harness_command(row: Columns) -> str:
    return f"the harness ran {row['command']}"


def as_stored(row: Columns) -> str:
    return str(row["summary"])


def message(row: Columns) -> str:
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
    heading = _with_marks(f"{row['service'] or 'message'} {party}", marks)
    content = row["body"] or row["reaction"]
    return f'{heading}: "{content}"' if content else heading


def attachment(row: Columns) -> str:
    content = f"sha256 {row['sha256'][:12]}" if row["sha256"] else "not captured"
    return f"{row['usage']} {row['name'] or row['stored_path'] or row['mime_type']}, {content}"


def chat(row: Columns) -> str:
    marks = [name.replace("_", " ") for name in ("pinned", "muted", "spam", "only_admins_edit") if row[name]]
    if row["timer_s"]:
        marks.append(f"timer {row['timer_s']} s")
    name = row["name"] or _listed(row["members"]) or row["chat_id"]
    return _with_marks(f"{'group' if row['is_group'] else 'chat'} {name}", marks)


def contact(row: Columns) -> str:
    details = [row["alias"], row["remark"]]
    for name in ("numbers", "emails", "companies", "labels"):
        details += row[name] or ()
    return f"contact {row['name'] or row['id']}: {_listed(details)}".removesuffix(": ")


def call(row: Columns) -> str:
    return f"{row['type'] or 'unknown'} call, {row['number'] or 'number withheld'}, {row['duration_s'] or 0} s"


def blocked_number(row: Columns) -> str:
    return f"blocked {row['number']}"


def calendar_event(row: Columns) -> str:
    return f'event "{row["title"] or ""}" at {row["location"] or "no location"}'


def file(row: Columns) -> str:
    return f"file {row['path']}, sha256 {(row['sha256'] or '')[:12]}"


def folder(row: Columns) -> str:
    return f"folder {row['path']}"


def link(row: Columns) -> str:
    return f"{row['url']} led to {row['resolved_url']}"


def app_row(row: Columns) -> str:
    return f"{row['collection']} {row['data']}"


def actor(row: Columns) -> str:
    whose = f"the {row['actor']}'s" if row["actor"] else "of an unknown actor"
    return f"{row['name'] or 'a process'} is {whose}, because {row['reason']}"


def effect(row: Columns) -> str:
    who = f"by the {row['actor']}" if row["actor"] else "by an unknown actor"
    return f"{who}: {row['summary']}"
