"""Places in time what a chat log does not date: the gaps that unreadable records leave, and undated records."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TypeVar

from afteraction.collectors.batches import Loss, Record
from afteraction.collectors.chat.entries import DatedLoss, Entry, Item, present
from afteraction.collectors.source import Gap, Notes

T = TypeVar("T")


def dated_by_neighbours(items: Iterable[Item[T]]) -> Iterator[Item[T]]:
    """Gives a time to each record that its format never dates, from the records around it.

    It is no older than anything that was shown before it, and no newer than the next live record. The event
    takes the first of these bounds that is known, and has both in `attrs`.
    """
    earliest_us: int | None = None
    waiting: list[Item[T]] = []
    for item in items:
        time_us = item.event.device_time if isinstance(item, Entry) else None
        if isinstance(item, Entry) and item.is_never_dated:
            waiting.append(_bounded(item, "not_before_us", earliest_us))
            continue
        is_newest = time_us is not None and (earliest_us is None or time_us >= earliest_us)
        if is_newest:
            earliest_us = time_us
        if is_newest and isinstance(item, Entry) and item.live:
            yield from (_bounded(held, "not_after_us", time_us) for held in waiting)
            waiting = []
        if waiting:
            waiting.append(item)
        else:
            yield item
    yield from waiting


def _bounded(item: Item[T], bound: str, time_us: int | None) -> Item[T]:
    if not isinstance(item, Entry) or not item.is_never_dated:
        return item
    attrs = (item.event.attrs or {}) | present(**{bound: time_us})
    event = item.event._replace(attrs=attrs, device_time=item.event.device_time or time_us)
    return replace(item, event=event)


def noting_gaps(items: Iterable[Item[T]], notes: Notes) -> Iterator[Record]:
    """Yields the events. Each loss becomes a problem, and a gap between the live records around it."""
    gaps = _GapFinder(notes)
    for item in items:
        if isinstance(item, DatedLoss):
            notes.problem(item.loss.ref, item.loss.reason)
            notes.gaps.append(Gap(item.start_us, item.end_us, f"{item.loss.ref}: {item.loss.reason}"))
        elif isinstance(item, Loss):
            notes.problem(item.ref, item.reason)
            gaps.open(f"{item.ref}: {item.reason}")
        else:
            for remark in item.remarks:
                notes.remark(item.event.ref, remark)
            yield item.event
            if item.live and item.event.device_time is not None:
                gaps.reach(item.event.device_time)
    gaps.finish()


class _GapFinder:
    """Follows a log's live records, and holds a gap open from a loss until the next of them."""

    def __init__(self, notes: Notes) -> None:
        self._notes = notes
        self._last_live_us: int | None = None
        self._open: Gap | None = None

    def open(self, reason: str) -> None:
        self._open = self._open or Gap(self._last_live_us, None, reason)

    def reach(self, time_us: int) -> None:
        """Takes in the time of a live record."""
        gap = self._open
        is_late = self._last_live_us is not None and time_us < self._last_live_us
        if gap and gap.start_us is not None and is_late:
            # A late arrival shows that the lost record may be as old, but not that it is no newer.
            self._open = replace(gap, start_us=min(gap.start_us, time_us))
            return
        if gap:
            self._notes.gaps.append(replace(gap, end_us=time_us))
        self._open = None
        self._last_live_us = time_us

    def finish(self) -> None:
        """Notes a gap that no record closed."""
        # A cut is placed here too, since the last event may be history, which cannot tell where the cut lies in time.
        if self._notes.cut:
            self.open(self._notes.cut)
        if self._open:
            # A file with no live record may be one chat's history, whose loss other chats' files cannot make up.
            aspect = "" if self._last_live_us is None else None
            self._notes.gaps.append(replace(self._open, aspect=aspect))
