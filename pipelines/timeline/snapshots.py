"""Compares a source's `before` and `after`, decides what is new, and turns the differences into events."""

from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from afteraction.collectors import registry
from afteraction.collectors.source import Notes
from afteraction.pipelines.timeline.episode import Episode, Fields, Listing
from afteraction.pipelines.timeline.logs import LogFile
from afteraction.schemas.errors import Unreadable
from afteraction.schemas.rows import Row
from afteraction.schemas.sources import PHASES
from afteraction.schemas.summaries import summary
from afteraction.schemas.times import TOLERANCE_US, local_us

# A row of these tables with no date cannot be shown to belong to the episode: history is synced in later.
_DATED_TABLES = frozenset({"messages", "calls"})
_NOUNS = {
    "messages": "message",
    "calls": "call",
    "chats": "chat",
    "contacts": "contact",
    "blocked_numbers": "block",
    "calendar_events": "calendar",
    "files": "file",
    "app_rows": "row",
}
_CALL_VERBS = {"outgoing": "placed", "incoming": "received"}


@dataclass
class _Phase:
    tables: defaultdict[str, list[Fields]] = field(default_factory=lambda: defaultdict(list))
    # Why it cannot be used at all, and why some rows may be missing from it.
    missing: str | None = None
    partial: str | None = None

    def add(self, rows: Iterable[Row]) -> None:
        for row in rows:
            self.tables[row.table].append(vars(row))


def record_snapshots(episode: Episode, listings: Sequence[Listing]) -> None:
    """All the listings of one source on one device."""
    phases = {name: _read(episode, [item for item in listings if item.entry.phase == name]) for name in PHASES}
    before, after = phases["before"], phases["after"]
    for table in {*before.tables, *after.tables}:
        _compare(before, after, table)
    for name, phase in phases.items():
        _finish(episode, listings[0], name, phase)
        status = "missing" if phase.missing else "partial" if phase.partial else "complete"
        episode.vouch(listings[0], name, status, phase.missing or phase.partial)
        for table, noun in _NOUNS.items():
            changed = (row for row in phase.tables.get(table, ()) if row["is_new"] or row["change"] != "kept")
            episode.rows["events"] += filter(None, (_event(episode, table, noun, row) for row in changed))


def record_final_state(episode: Episode, logs: Sequence[LogFile]) -> None:
    """The messages that a chat log leaves standing. It has no `before`, so their dates decide what is new."""
    listing, sources = logs[0].listing, [log.source for log in logs if log.source and not log.failure]
    fold = getattr(registry.reader_of(listing.kind), "final_state", None)
    if not sources or fold is None:
        return
    state = _Phase()
    try:
        state.add(registry.guarded(listing.kind, sources[0], lambda: fold(sources, logs[0].notes)))
    except Unreadable as error:
        logs[0].notes.lost(sources[0].name, str(error))
    _finish(episode, listing, "after", state)
    if state.partial:
        logs[0].notes.lost(sources[0].name, state.partial)


def _read(episode: Episode, listings: Sequence[Listing]) -> _Phase:
    phase = _Phase(missing=None if listings else "it was not captured")
    for listing in listings:
        notes = Notes()
        try:
            phase.add(list(registry.read(listing.kind, episode.source(listing), notes)))
        except Unreadable as error:
            notes.problem(listing.entry.path, str(error))
            notes.unreliable = str(error)
        lost = next((problem for problem in notes.problems if problem.lost), None)
        phase.missing = phase.missing or notes.unreliable
        phase.partial = phase.partial or (f"{lost.ref}: {lost.reason}" if lost else None)
        episode.keep_notes(listing, notes)
    return phase


def _compare(before: _Phase, after: _Phase, table: str) -> None:
    """Sets `change` on the rows of both. Rows with one key pair off in order, so a repeat is one more row."""
    if before.missing or after.missing:
        return
    unpaired: defaultdict[str, deque[Fields]] = defaultdict(deque)
    for row in before.tables[table]:
        unpaired[row["key"]].append(row)
    for row in after.tables[table]:
        if candidates := unpaired.get(row["key"]):
            earlier = candidates.popleft()
            places = {name: row[name] for name in ("ref", "message_ref", "seq", "id") if name in row}
            row["change"] = earlier["change"] = "kept" if earlier | places == row else "changed"
        elif not before.partial:
            row["change"] = "added"
    for rows in () if after.partial else unpaired.values():
        for row in rows:
            row["change"] = "removed"


def _finish(episode: Episode, listing: Listing, name: str, phase: _Phase) -> None:
    origin = episode.origin(listing.station, listing.entry.kind) | {"phase": name}
    for table, rows in phase.tables.items():
        _place_in_time(listing, rows)
        if offsets := listing.station.offsets_during(episode.window):
            _allow_for_steps(episode, offsets, [row for row in rows if row.get("change") == "added" and "ts" in row])
        for row in rows:
            row.update(origin)
            change = row.setdefault("change", None)
            row["is_new"] = name == "after" and change in (None, "added") and _is_new(episode, table, row)
            if row["is_new"] is None and table in _DATED_TABLES and row.get("status") != "scheduled":
                phase.partial = phase.partial or f"{row['ref']} has no date, so it may or may not be new"
            if table == "messages":
                row["text"] = row["body"]
                if row["is_new"] and _may_have_been_sent(row):
                    phase.partial = phase.partial or f"{row['ref']} does not show whether it was sent"
        episode.rows[table] += rows


def _may_have_been_sent(message: Fields) -> bool:
    """Rules ask for `status = 'sent'`, which passes over a status that the reader does not know."""
    return message["status"] is None and message["direction"] != "in" and message["kind"] not in ("reaction", "system")


def _place_in_time(listing: Listing, rows: list[Fields]) -> None:
    dated = [row for row in rows if row["device_time"] is not None]
    if dated:
        times = listing.wall.to_host(np.array([row["device_time"] for row in dated], np.int64))
        zone = listing.station.device.zone
        for row, host_us, error_ms in zip(dated, times.us.tolist(), times.error_ms.tolist(), strict=True):
            row["ts"], row["ts_error_ms"] = host_us, error_ms
            row["local_time"] = local_us(row["device_time"], zone)
    for row in rows:
        if row.get("edited_at") is not None:
            row["edited_at"] = listing.wall.host_us(row["edited_at"])


def _allow_for_steps(episode: Episode, offsets: set[int], added: list[Fields]) -> None:
    """A row made while the clock was being stepped is dated by any of its offsets that puts it in the window."""
    for row in added:
        possible = [us for offset in offsets if episode.window.holds(us := row["device_time"] + offset, TOLERANCE_US)]
        if possible:
            row["ts"] = min(max(row["ts"], min(possible)), max(possible))
            row["ts_error_ms"] = max(row["ts_error_ms"], (max(possible) - min(possible)) / 1000)


def _is_new(episode: Episode, table: str, row: Fields) -> bool | None:
    """For a row of `after` that `before` does not have, or that there is no `before` for."""
    if row["device_time"] is not None:
        return episode.window.holds(row["ts"], TOLERANCE_US)
    if table in _DATED_TABLES and row.get("status") != "scheduled":
        return None
    return True if row["change"] == "added" else None


def _event(episode: Episode, table: str, noun: str, row: Fields) -> Fields | None:
    if row.get("copy_of") or not (verb := _verb(table, row)):
        return None
    time_us = row.get("ts") if verb not in ("changed", "removed") else None
    if verb == "changed" and row.get("edited_at") and episode.window.holds(row["edited_at"], TOLERANCE_US):
        verb, time_us = "edited", row["edited_at"]
    return {
        **{name: row[name] for name in ("episode_id", "device", "role", "source", "ref", "ts_resolution_ms")},
        "kind": f"{noun}.{verb}",
        "message": summary(table, row),
        "ts": time_us,
        "ts_error_ms": row.get("ts_error_ms"),
        "device_time": row["device_time"] if time_us == row.get("ts") else None,
        # What has no date happened between the two snapshots.
        "in_window": verb != "added" or row["is_new"],
        "app": row.get("app") or row.get("creator"),
        "file_path": row.get("path"),
        "attrs": {"table": table},
        "near_edge": False,
        "excused": False,
    }


def _verb(table: str, row: Fields) -> str | None:
    if row["phase"] == "before":
        return "removed" if row["change"] == "removed" else None
    if row["is_new"] and table == "calls":
        return _CALL_VERBS.get(row["type"], str(row["type"]))
    if row["is_new"] and table == "messages":
        return str(row["kind"] if row["kind"] in ("reaction", "system") else row["status"] or "added")
    return "added" if row["is_new"] else row["change"]
