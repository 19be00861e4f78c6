"""Works out what an event log can vouch for, from its record ids and from what Sysmon says of itself."""

import re
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from afteraction.collectors.batches import Loss, Record
from afteraction.collectors.source import Gap, Notes, Numbering
from afteraction.collectors.windows.sysmon.events import SYSMON_PROVIDERS, Event
from afteraction.collectors.windows.sysmon.meanings import record_of
from afteraction.schemas.times import SECOND_US

Numbers = NDArray[np.int64]
Order = Literal["oldest first", "newest first", "unknown"]

_UNKNOWN = -(2**62)
_NUMBERS_PER_ENTRY = 3
_AUDIT_KINDS = frozenset({"audit.start", "audit.stop", "audit.config", "audit.error", "audit.clear"})
_CONNECTION_ATTRS = frozenset({"address", "port", "initiated"})
_DROPPED = re.compile(r"queue|driver|drop|lost", re.IGNORECASE)
# Sysmon writes some events seconds after they happened, so even a log in order steps back a little.
_DISORDER_US = 5 * SECOND_US


@dataclass(frozen=True)
class _Stream:
    """What one run of record ids belongs to."""

    computer: str
    channel: str
    is_sysmon: bool


class _Timeline:
    """The records of one stream, to be looked up by id and by time."""

    def __init__(self, ids: Numbers, times: Numbers) -> None:
        by_id = np.lexsort((times, ids))
        by_id = by_id[ids[by_id] != _UNKNOWN]
        self._ids, self._times_by_id, self._times = ids[by_id], times[by_id], times

    @cached_property
    def _sorted_times(self) -> Numbers:
        return np.sort(self._times)

    @cached_property
    def _ids_are_unique(self) -> bool:
        return bool(np.diff(self._ids).all())

    def numbering(self) -> Numbering | None:
        if not len(self._ids):
            return None
        ends = (self._ids[0], self._ids[-1], self._times_by_id[0], self._times_by_id[-1])
        first, last, first_us, last_us = map(int, ends)
        return None if _UNKNOWN in (first_us, last_us) else Numbering(first, last, first_us, last_us)

    def holes(self, channel: str, aspect: str | None) -> list[Gap]:
        gaps = []
        for index in np.flatnonzero(np.diff(self._ids) > 1):
            reason = f"{channel} has no record between {self._ids[index]} and {self._ids[index + 1]}"
            gaps.append(_between(self._times_by_id[index], self._times_by_id[index + 1], reason, aspect))
        return gaps

    def time_before(self, record_id: int | None, time: int) -> int:
        """The time of the previous record: by id, or by time where ids are absent or began again."""
        place = 0 if record_id is None else np.searchsorted(self._ids, record_id)
        if place and self._ids_are_unique and self._times_by_id[place - 1] <= time:
            return int(self._times_by_id[place - 1])
        place = np.searchsorted(self._sorted_times, time)
        return int(self._sorted_times[place - 1]) if place else _UNKNOWN


class Ledger:
    """Keeps three numbers for each record, since holes show only once the whole file is read."""

    def __init__(self, name: str, *, oldest_first: bool) -> None:
        self._name = name
        self._oldest_first = oldest_first
        self._streams: dict[_Stream, int] = {}
        self._last_origin: tuple[str, str | None, str | None] | None = None
        self._last_stream = 0
        # For each record in turn: the number of its stream, its id and its time.
        self._entries = array("q")
        self._audits: list[tuple[int, Record]] = []
        # The first loss at each place, by the number of records before it.
        self._losses: dict[int, Loss] = {}
        self._doubts: dict[str, str] = {}
        self.has_dns = False

    @property
    def count(self) -> int:
        return len(self._entries) // _NUMBERS_PER_ENTRY

    def records(self, events: Iterable[Event | Loss], notes: Notes) -> Iterator[Record]:
        """Makes records of the events, and enters them. A loss is kept until the file's order shows what it hides."""
        for event in events:
            if not isinstance(event, Loss):
                try:
                    record = record_of(event)
                    self._add(event, record)
                except ValueError as error:
                    event = Loss(event.ref, str(error))
                except (TypeError, AttributeError, OverflowError):
                    event = Loss(event.ref, "a field of the event has a value of the wrong type")
                else:
                    yield record
                    continue
            notes.problem(event.ref, event.reason)
            self._losses.setdefault(self.count, event)

    def _add(self, event: Event, record: Record) -> None:
        origin = (event.provider, event.channel, event.computer)
        # Comparing with the last origin is faster than hashing this one.
        if origin != self._last_origin:
            self._last_stream = self._stream_of(*origin)
            self._last_origin = origin
        stream = self._last_stream
        time = record.device_time
        kind = record.kind
        record_id = event.record_id
        self._entries.fromlist(
            [stream, _UNKNOWN if record_id is None else record_id, _UNKNOWN if time is None else time]
        )
        if kind == "dns.query":
            self.has_dns = True
        elif kind == "net.connect" and record.attrs and not record.attrs.keys() >= _CONNECTION_ATTRS:
            self._doubts.setdefault("a connection's address, port or direction is not readable, so is null", event.ref)
        elif kind in _AUDIT_KINDS:
            self._audits.append((stream, record))
        if time is None:
            self._doubts.setdefault("this event, and perhaps later ones, has no usable time", event.ref)
        elif record.attrs and "lag_s" in record.attrs:
            self._doubts.setdefault(
                "UtcTime is over a minute from when the event was written; see attrs.lag_s", event.ref
            )

    def _stream_of(self, provider: str, channel: str | None, computer: str | None) -> int:
        stream = _Stream((computer or "").lower(), (channel or "").lower(), provider in SYSMON_PROVIDERS)
        return self._streams.setdefault(stream, len(self._streams))

    def settle(self, notes: Notes) -> None:
        """Notes the aspects that the file shows, and its gaps."""
        if not self.count:
            return
        for reason, ref in self._doubts.items():
            notes.remark(ref, reason)
        self._note_aspects(notes)
        numbers, ids, times = np.frombuffer(self._entries, np.int64).reshape(-1, _NUMBERS_PER_ENTRY).T
        members = np.split(np.argsort(numbers, kind="stable"), np.cumsum(np.bincount(numbers))[:-1])
        audits: dict[int, list[Record]] = {}
        for number, record in self._audits:
            audits.setdefault(number, []).append(record)
        for stream, number in self._streams.items():
            timeline = _Timeline(ids[members[number]], times[members[number]])
            if stream.is_sysmon:
                notes.gaps += timeline.holes(f"{self._name}: Sysmon's log", None)
                notes.numbering = timeline.numbering()
            elif stream.channel == "system":
                notes.gaps += timeline.holes(f"{self._name}: the System log", "system")
            notes.gaps += _reported_gaps(audits.get(number, []), timeline)
        losses = dict(self._losses)
        if notes.cut:
            losses[self.count] = Loss(self._name, "the file is cut short")
        if losses:
            order = self._order(ids, times)
            notes.gaps += [_loss_gap(loss, place, times, order) for place, loss in losses.items()]

    def _note_aspects(self, notes: Notes) -> None:
        if not any(stream.is_sysmon for stream in self._streams):
            notes.aspects.pop("", None)
        if any(stream.channel == "system" for stream in self._streams):
            notes.aspects["system"] = None
        if self.has_dns:
            notes.aspects["dns"] = None

    def _order(self, ids: Numbers, times: Numbers) -> Order:
        if self.count == 1:
            return "oldest first" if self._oldest_first else "unknown"
        if (self._oldest_first or len(self._streams) == 1) and ids.min() != _UNKNOWN:
            rising = (np.diff(ids) >= 0).all()
            falling = (np.diff(ids) <= 0).all()
            if rising != falling:
                return "oldest first" if rising else "newest first"
        rising = (np.maximum.accumulate(times) - times).max() <= _DISORDER_US
        falling = (times - np.minimum.accumulate(times)).max() <= _DISORDER_US
        if rising == falling:
            return "unknown"
        return "oldest first" if rising else "newest first"


def _between(start: int, end: int, reason: str, aspect: str | None) -> Gap:
    if _UNKNOWN not in (start, end) and end < start:
        start, end = end, start
    return Gap(None if start == _UNKNOWN else int(start), None if end == _UNKNOWN else int(end), reason, aspect=aspect)


def _loss_gap(loss: Loss, place: int, times: Numbers, order: Order) -> Gap:
    above = times[place - 1] if place and order != "unknown" else _UNKNOWN
    below = times[place] if place < len(times) and order != "unknown" else _UNKNOWN
    start, end = (below, above) if order == "newest first" else (above, below)
    return _between(start, end, f"{loss.ref}: {loss.reason}", None)


def _time(record: Record) -> int:
    return _UNKNOWN if record.device_time is None else record.device_time


def _reported_gaps(audits: list[Record], timeline: _Timeline) -> list[Gap]:
    """The stretches in which, by the log's own account, Sysmon was blind or its records were wiped."""
    gaps: list[Gap] = []
    stop: Record | None = None
    for record in sorted(audits, key=lambda record: (_time(record), (record.attrs or {})["record_id"] or 0)):
        attrs = record.attrs or {}
        time = _time(record)
        reason = f"{record.ref}: {record.message}"
        if record.kind == "audit.stop":
            stop = stop or record
        elif record.kind == "audit.start" and stop:
            gaps.append(_between(_time(stop), time, f"{stop.ref}: Sysmon was stopped", ""))
            stop = None
        elif record.kind == "audit.start":
            # A killed service, or a machine that lost power, logs no stop.
            since = timeline.time_before(attrs["record_id"], time)
            gaps.append(_between(since, time, f"{record.ref}: Sysmon started, so it had not been running", None))
        elif record.kind == "audit.config":
            gaps.append(_between(time, time, reason, ""))
        elif record.kind == "audit.error" and _may_have_dropped_events(record):
            gaps.append(_between(timeline.time_before(attrs["record_id"], time), time, reason, ""))
        elif record.kind == "audit.clear":
            # A clearing that does not name its log may have been of either.
            wiped = {"sysmon": [""], "system": ["system"], "other": [], None: ["", "system"]}[attrs.get("cleared")]
            gaps += [_between(_UNKNOWN, time, reason, aspect) for aspect in wiped]
    if stop:
        gaps.append(_between(_time(stop), _UNKNOWN, f"{stop.ref}: Sysmon was stopped", ""))
    return gaps


def _may_have_dropped_events(error: Record) -> bool:
    # The description may be translated; the ID is not.
    attrs = error.attrs or {}
    return "error_id" not in attrs or _DROPPED.search(f"{attrs['error_id']} {attrs.get('description')}") is not None
