"""Finds dropped eslogger events. No line announces them: they show only as jumps in the two sequence counters."""

from msgspec import Struct

from afteraction.collectors.source import Gap, Notes, Numbering, Problem


class _TypeState(Struct, gc=False):
    """Where the counter of one event type stands."""

    next_number: int
    last_us: int | None
    # How many events, of any type, were missing by its last record.
    missing: int


class Counters:
    """Follows `global_seq_num`, which counts all events from 0, and `seq_num`, which counts those of one type."""

    def __init__(self, notes: Notes) -> None:
        self.events_seen: set[str] = set()
        self._notes = notes
        self._expected = 0
        self._last_us: int | None = None
        self._unreadable = 0
        self._open_loss: str | None = None
        self._missing = 0
        self._types: dict[str, _TypeState] = {}
        self._unseen_type = _TypeState(0, None, 0)
        self._first_number: int | None = None
        self._first_us = 0
        self._late_start: tuple[Problem, Gap] | None = None

    def numbering(self) -> Numbering | None:
        """The first and last global numbers, by which rotated files are joined up."""
        if self._first_number is None or self._last_us is None:
            return None
        return Numbering(self._first_number, self._expected - 1, self._first_us, self._last_us, self._late_start)

    def unreadable(self, ref: str, reason: str) -> None:
        """Notes a record that cannot be read. It leaves a gap between its neighbours, and accounts for one number."""
        self._notes.problem(ref, reason)
        self._unreadable += 1
        self._open_loss = self._open_loss or f"{ref}: {reason}"

    def close_loss(self, time_us: int | None) -> None:
        """Ends the gap that unreadable records have left, if any. None leaves it open."""
        if self._open_loss:
            self._add_gap(self._last_us, time_us, self._open_loss)
        self._open_loss = None
        self._unreadable = 0

    def advance(self, ref: str, time_us: int, event: str, global_number: object, type_number: object) -> None:
        """Takes the counters of the next record, and notes any jump in them."""
        self.events_seen.add(event)
        if type(global_number) is int:
            if self._first_number is None:
                self._first_number = global_number - self._unreadable
                self._first_us = time_us
            if global_number != self._expected:
                self._global_jump(ref, time_us, global_number)
            self._expected = global_number + 1
        else:
            self._expected += 1
            self._missing += self._unreadable
        if type(type_number) is int:
            state = self._types.get(event, self._unseen_type)
            if type_number != state.next_number:
                self._type_jump(ref, time_us, event, type_number, state)
            self._types[event] = _TypeState(type_number + 1, time_us, self._missing)
        if self._open_loss:
            self.close_loss(time_us)
        self._last_us = time_us

    def _global_jump(self, ref: str, time_us: int, number: int) -> None:
        skipped = number - self._expected
        if skipped < 0:
            reason = f"global_seq_num goes back from {self._expected - 1} to {number}: eslogger was restarted"
            self._report(ref, self._last_us, time_us, reason)
            self._types.clear()
            self._unseen_type = _TypeState(0, time_us, 0)
            self._missing = number
            return
        self._missing += skipped
        if skipped <= self._unreadable:
            return
        if self._last_us is None:
            reason = f"global_seq_num starts at {number}, so the events before this one are not in the file"
        else:
            reason = f"global_seq_num jumps from {self._expected - 1} to {number}: events were dropped or filtered out"
        self._report(ref, self._last_us, time_us, reason)
        if self._last_us is None:
            self._late_start = self._notes.problems[-1], self._notes.gaps[-1]

    def _type_jump(self, ref: str, time_us: int, event: str, number: int, state: _TypeState) -> None:
        expected = state.next_number
        # A type's counter shows a loss only at its next event, long after the global one has placed it exactly.
        if not 0 < number - expected <= self._missing - state.missing:
            reason = f"seq_num of {event[:40]} is {number} where {expected} was due: events are missing"
            self._report(ref, state.last_us, time_us, reason)

    def _report(self, ref: str, start_us: int | None, end_us: int, reason: str) -> None:
        self._notes.problem(ref, reason)
        self._add_gap(start_us, end_us, f"{ref}: {reason}")

    def _add_gap(self, start_us: int | None, end_us: int | None, reason: str) -> None:
        if start_us is not None and end_us is not None and end_us < start_us:
            start_us, end_us = end_us, start_us
        self._notes.gaps.append(Gap(start_us, end_us, reason))
