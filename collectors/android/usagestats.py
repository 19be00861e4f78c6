"""Reads the event lists of `dumpsys usagestats`, in local time or, with `-c`, in epoch milliseconds.

https://developer.android.com/reference/android/app/usage/UsageEvents.Event
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import NamedTuple

import pyarrow as pa

from afteraction.collectors.batches import Loss, Record, batches
from afteraction.collectors.source import Gap, Notes, Source
from afteraction.collectors.streams import head_text, text_blocks
from afteraction.schemas import times
from afteraction.schemas.errors import Unreadable

_LIST_START = "Last 24 hour events"
_LIST_END = "In-memory daily stats"
_OPENING = re.compile(r"^[ \t]*Last 24 hour events \((?:timeRange|beginTime)=", re.MULTILINE)
_USER = re.compile(r"user=([0-9]{1,9})(?: |$)")
_RANGE = re.compile(r"beginTime=([0-9]{1,15}) endTime=([0-9]{1,15}) ")
_EVENT = re.compile(
    r'time=(?:"(?P<local>[^"]{1,40})"|(?P<ms>[0-9]{1,15})) +type=(?P<type>\w+) +package=(?P<package>[\w.]+)'
    r"(?: +class=(?P<activity>\S+))?(?: |$)"
)
_EVENT_START = re.compile(r'time=(?:"[^"]{1,40}"|[0-9]{1,15}) +type=')
_KINDS = {
    "ACTIVITY_RESUMED": "app.resume",
    "MOVE_TO_FOREGROUND": "app.resume",
    "ACTIVITY_PAUSED": "app.pause",
    "MOVE_TO_BACKGROUND": "app.pause",
    "ACTIVITY_STOPPED": "app.stop",
}


class _Line(NamedTuple):
    number: int
    text: str


@dataclass
class _EventList:
    """A run of events of one user, in time order."""

    user: int | None
    # The heading of a user's list of the last 24 hours; None for events that stand anywhere else.
    heading: _Line | None
    lines: list[_Line] = field(default_factory=list)
    ended: bool = False


def looks_like(source: Source) -> bool:
    """Whether the head of the file has the heading of a list of usage events."""
    return source.path.is_file() and bool(_OPENING.search(head_text(source)))


def read(source: Source, notes: Notes) -> Iterator[pa.RecordBatch]:
    """Gives one event for each usage event, list by list."""
    lists = _event_lists(source, notes)
    if not lists:
        raise Unreadable(
            f"{source.name} has no list of usage events; check its kind, or capture it with `dumpsys usagestats -c`"
        )
    if any(text.startswith('time="') for events in lists for _, text in events.lines):
        notes.resolution_ms = 1000
    _note_extent(lists, source.name, notes)
    for events in _without_repeats(lists):
        first_gap = len(notes.gaps)
        # Each list is in time order by itself.
        yield from batches(_records(events, source, notes), notes)
        notes.gaps[first_gap:] = [_to_end_of_step(gap, notes.resolution_ms) for gap in notes.gaps[first_gap:]]


def _lines(source: Source, notes: Notes) -> Iterator[_Line]:
    for block in text_blocks(source, notes):
        *lines, unfinished = block.data.decode().split("\n")
        # Half a package name would pass for another package.
        if unfinished.lstrip().startswith("time="):
            unfinished, _, _ = unfinished.rpartition(" ")
        for number, line in enumerate([*lines, unfinished], block.first_line):
            if text := line.strip():
                yield _Line(number, text)


def _event_lists(source: Source, notes: Notes) -> list[_EventList]:
    lists: list[_EventList] = []
    current: _EventList | None = None
    user: int | None = None
    for line in _lines(source, notes):
        text = line.text
        if text.startswith(_LIST_START):
            current = _EventList(user, line)
            lists.append(current)
        elif user_line := _USER.match(text):
            user = int(user_line[1])
            current = None
        elif current and text.startswith(_LIST_END):
            current.ended = True
            current = None
        elif current and (current.heading or _EVENT_START.match(text)):
            current.lines.append(line)
        elif _EVENT_START.match(text):
            current = _EventList(user, None, [line])
            lists.append(current)
        else:
            current = None
    return lists


def _without_repeats(lists: list[_EventList]) -> Iterator[_EventList]:
    """The `events` part of the daily totals lists events again. Equal lines within one list are separate events."""
    seen: Counter[tuple[int | None, str]] = Counter()
    for events in lists:
        in_this_list: Counter[str] = Counter()
        fresh = []
        for number, text in events.lines:
            in_this_list[text] += 1
            if events.heading or in_this_list[text] > seen[events.user, text]:
                fresh.append(_Line(number, text))
            seen[events.user, text] = max(seen[events.user, text], in_this_list[text])
        yield replace(events, lines=fresh)


def _note_extent(lists: list[_EventList], name: str, notes: Notes) -> None:
    """Notes the lists that lack a start or an end, and the time that the dump does not speak of."""
    ranges = []
    users = {events.user for events in lists if events.heading}
    for events in lists:
        if not events.heading:
            if events.user not in users:
                notes.lost(
                    f"{name}:{events.lines[0].number}", "the heading of this list is missing; keep the dump whole"
                )
            continue
        if not events.ended:
            ref = f"{name}:{(events.lines or [events.heading])[-1].number}"
            notes.cut_short(ref, "the list of events is cut short; capture the whole dump")
            if len(lists) > 1:
                # A cut is dated by the file's last record, which may be a later one of another list.
                notes.gaps.append(Gap(None, None, f"{ref}: the list of events is cut short"))
        if stated := _stated_range(events.heading.text):
            ranges.append(stated)
    notes.gaps += _outside(ranges, f"{name}: the dump does not cover this time")


def _stated_range(heading: str) -> tuple[int, int] | None:
    stated = _RANGE.search(heading)
    try:
        return (times.from_unix(int(stated[1]), 1000), times.from_unix(int(stated[2]), 1000)) if stated else None
    except ValueError:
        return None


def _outside(ranges: list[tuple[int, int]], reason: str) -> Iterator[Gap]:
    covered_to: int | None = None
    for start_us, end_us in sorted(ranges):
        if covered_to is None or start_us > covered_to:
            yield Gap(covered_to, start_us, reason)
        covered_to = max(end_us, covered_to or 0)
    if ranges:
        yield Gap(covered_to, None, reason)


def _to_end_of_step(gap: Gap, resolution_ms: int) -> Gap:
    # The record after a loss may have come at any point of the second that it names.
    return gap if gap.end_us is None else replace(gap, end_us=gap.end_us + (resolution_ms - 1) * 1000)


def _records(events: _EventList, source: Source, notes: Notes) -> Iterator[Record | Loss]:
    previous_us: int | None = None
    for number, text in events.lines:
        ref = f"{source.name}:{number}"
        event = _EVENT.match(text)
        if not event:
            yield Loss(ref, "not a usage event, or one that is cut short")
            continue
        try:
            readings = _readings(event, source)
        except ValueError:
            yield Loss(ref, "the event's time is not valid")
            continue
        readings = [time_us for time_us in readings if previous_us is None or time_us >= previous_us] or readings
        if len(readings) > 1:
            notes.remark(ref, "this local time occurs twice as the clocks change; capture with -c for exact times")
        previous_us = _nearest(readings, source.near)
        yield _record(ref, event, events.user, previous_us)
        if _EVENT_START.search(text, event.end()):
            yield Loss(ref, "another event runs into this line")


def _readings(event: re.Match[str], source: Source) -> list[int]:
    """The instants that an event's time can mean: two in the hour that repeats when summer time ends."""
    if event["ms"]:
        return [times.from_unix(int(event["ms"]), 1000)]
    local = datetime.fromisoformat(event["local"])
    return sorted({times.from_datetime(local.replace(tzinfo=source.zone, fold=fold)) for fold in (0, 1)})


def _nearest(readings: list[int], near: datetime | None) -> int:
    if near is None or len(readings) == 1:
        return readings[0]
    return min(readings, key=lambda time_us: abs(time_us / times.SECOND_US - near.timestamp()))


def _record(ref: str, event: re.Match[str], user: int | None, time_us: int) -> Record:
    event_type, package, activity = event["type"], event["package"], event["activity"]
    attrs = {"type": event_type, "user": user, "activity": activity}
    return Record(
        ref,
        _KINDS.get(event_type, "log"),
        f"{event_type} {package}/{activity}" if activity else f"{event_type} {package}",
        app=package,
        attrs={name: value for name, value in attrs.items() if value is not None},
        device_time=time_us,
    )
