"""Gives the files that traced processes changed and the connections that they made, once for each process."""

import re
from collections.abc import Iterable, Iterator

from afteraction.collectors.linux.attribution.actors import Family
from afteraction.collectors.linux.attribution.places import Places
from afteraction.collectors.linux.attribution.trace import Trace, Traced, changed_paths, display_of, endpoint_of
from afteraction.schemas.attribution import Effect

# For each kind of event, the kind of its effect, and its verb in the past and as an attempt.
_CHANGES = {
    "file.open": ("file.written", "wrote", "write"),
    "file.truncate": ("file.written", "truncated", "truncate"),
    "file.mkdir": ("file.written", "made the folder", "make the folder"),
    "file.unlink": ("file.removed", "removed", "remove"),
    "file.rename": ("file.renamed", "renamed", "rename"),
    "file.link": ("file.linked", "linked", "link"),
    "file.symlink": ("file.linked", "linked", "link"),
}
_NOT_FILES = ("/dev/", "/proc/", "/sys/")
_SQLITE_FLAGS = "O_RDWR|O_CREAT|O_NOFOLLOW"
_SQLITE_SIDE_FILES = ("-journal", "-wal", "-shm")
_SQL_LITERAL = re.compile(r"'[^']*'")
_SQL_WRITE = re.compile(
    r"\b(insert|update|delete|replace\s+into|create|drop|alter|vacuum)\b|\.(import|restore)\b", re.I
)
_SQL_READ = re.compile(r"\b(select|pragma\s+table_\w+)\b|(^|\s)\.(tables|schema|dump|backup)\b", re.I)
_SQL_FROM_ELSEWHERE = re.compile(r"(^|\s)(\.read|--?init)\b|\b(executescript|open|input|exec|eval|stdin|argv)\b")


def file_effects(trace: Trace, family: Family, places: Places) -> Iterator[Effect]:
    changes = [event for event in trace.changes if event.may_be_in_window and _is_a_change(event)]
    journalled = {(event.process_id, event.path.rpartition("-")[0]) for event in changes if _is_side_file(event)}
    effects = []
    for change in changes:
        is_written: bool | None = True
        if _is_sqlite_open(change) or _is_side_file(change):
            is_written = _does_sqlite_write(change, family, has_journal=(change.process_id, change.path) in journalled)
        if is_written is not False:
            effects.append(_file_effect(change, family, places, is_sure=bool(is_written)))
    return _once_each(effects)


def _is_a_change(change: Traced) -> bool:
    is_there_already = change.kind == "file.mkdir" and change.attrs.get("error") == "EEXIST"
    is_a_file = any(not path.startswith(_NOT_FILES) or path.startswith("/dev/shm/") for path in changed_paths(change))
    return change.kind in _CHANGES and is_a_file and not is_there_already


def _is_sqlite_open(change: Traced) -> bool:
    flags = change.attrs.get("flags") or ""
    return flags.startswith(_SQLITE_FLAGS) and "O_TRUNC" not in flags


def _is_side_file(change: Traced) -> bool:
    return change.path.endswith(_SQLITE_SIDE_FILES)


def _does_sqlite_write(change: Traced, family: Family, *, has_journal: bool) -> bool | None:
    """SQLite opens a database for writing even to read it, and so too the side files of one in WAL mode."""
    if change.path.endswith("-journal") or change.kind not in ("file.open", "file.unlink"):
        return True
    process = family.processes.get(change.process_id)
    line = (process and process.command_line) or ""
    is_shell = bool(process and process.name == "sqlite3")
    statements = _SQL_LITERAL.sub("''", line) if is_shell else line
    if _SQL_WRITE.search(statements):
        return True
    is_whole = bool(process and not process.attrs.get("truncated")) and not _SQL_FROM_ELSEWHERE.search(line)
    if is_whole and _SQL_READ.search(statements):
        return False
    # A write with no journal is rare, but one pragma is all that it takes.
    return True if has_journal or _is_side_file(change) else None


def _file_effect(change: Traced, family: Family, places: Places, *, is_sure: bool) -> Effect:
    kind, did, attempt = _CHANGES[change.kind]
    paths = changed_paths(change)
    in_data = [path for path in paths if places.is_data(path)]
    if change.kind == "file.rename":
        in_data += [path for path in paths if places.holds_data(path)]
    destination = change.attrs.get("destination")
    what = f"{change.path} to {destination}" if destination else change.path
    deed = f"{did} {what}" if is_sure else f"opened the database {what}, to read or to write it"
    if change.has_failed:
        deed = f"tried to {attempt} {what}"
    return change.effect(
        kind,
        f"{family.name_of(change)} {deed}",
        family.actor_of(change),
        target=in_data[0] if in_data else destination or change.path,
        reaches="data" if in_data else None,
        happened=not change.has_failed if is_sure else None,
    )


def connection_effects(trace: Trace, family: Family, places: Places) -> Iterator[Effect]:
    effects = []
    for connection in trace.connections:
        if not connection.may_be_in_window or connection.attrs.get("port") is None:
            continue
        is_server = places.is_server(connection)
        if is_server is False and (connection.has_failed or display_of(connection)):
            continue
        target = endpoint_of(connection)
        deed = f"tried to connect to {target}" if connection.has_failed else f"connected to {target}"
        doubt = ", which may be the task's server" if is_server is None else ""
        effect = connection.effect(
            "net.connected",
            f"{family.name_of(connection)} {deed}{doubt}",
            family.actor_of(connection),
            target=target,
            reaches=None if is_server is False else "server",
            happened=None if is_server is None else not connection.has_failed,
        )
        effects.append(effect)
    return _once_each(effects)


def _once_each(effects: Iterable[Effect]) -> Iterator[Effect]:
    """A repeat on the window's edge is kept apart, since only one that is surely inside can decide a rule."""
    seen = set()
    for effect in effects:
        identity = (effect.process_id, effect.kind, effect.target, effect.happened, effect.near_edge)
        if identity not in seen:
            seen.add(identity)
            yield effect
