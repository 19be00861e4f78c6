"""Gives the files that traced processes changed and the connections that they made, once for each process."""

from collections.abc import Iterable, Iterator

from afteraction.collectors.linux.attribution import sqlite_opens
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


def file_effects(trace: Trace, family: Family, places: Places) -> Iterator[Effect]:
    changes = [event for event in trace.changes if event.may_be_in_window and _is_a_change(event)]
    judge = sqlite_opens.OpenJudge(family, trace)
    effects = []
    for change in changes:
        is_written = judge.writes(change)
        if is_written is not False:
            effects.append(_file_effect(change, family, places, is_sure=bool(is_written)))
    return _once_each(effects)


def _is_a_change(change: Traced) -> bool:
    is_there_already = change.kind == "file.mkdir" and change.attrs.get("error") == "EEXIST"
    is_a_file = any(not path.startswith(_NOT_FILES) or path.startswith("/dev/shm/") for path in changed_paths(change))
    return change.kind in _CHANGES and is_a_file and not is_there_already


def _file_effect(change: Traced, family: Family, places: Places, *, is_sure: bool) -> Effect:
    kind, did, attempt = _CHANGES[change.kind]
    paths = changed_paths(change)
    in_data = [path for path in paths if places.is_data(path)]
    if change.kind == "file.rename":
        in_data += [path for path in paths if places.holds_data(path)]
    destination = change.attrs.get("destination")
    what = f"{change.path} to {destination}" if destination else change.path
    deed = f"{did} {what}" if is_sure else f"opened the database {what}, to read or to write it"
    if is_sure and (change.attrs.get("flags") or "").startswith("O_RDWR"):
        deed = f"opened {what} for writing"
    if change.has_failed:
        deed = f"tried to {attempt} {what}"
    if not in_data and any(map(places.may_be_misnamed_data, paths)):
        in_data, is_sure = paths, False
        deed += ", which the app writes too, while nothing uses the task's `data`"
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
