"""Puts a check's rows in order and times them, allowing for how exact each source's clock is."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from operator import itemgetter
from typing import Any

from afteraction.schemas.checks import Check
from afteraction.schemas.verdict import Window
from afteraction.verifiers.judging.answers import Row
from afteraction.verifiers.judging.findings import Lookup


def resolution_ms(record: Mapping[str, Any]) -> int:
    """Gives the step to which a record's source cuts its times."""
    return record.get("ts_resolution_ms") or 1


def in_order(rows: Sequence[Row], lookup: Lookup) -> list[Row] | None:
    """Sorts rows by their record's time, the app's own order, then `position`. Gives None if that cannot be told."""
    keyed = []
    for row in rows:
        record = lookup(row.ref) or {}
        if record.get("ts") is not None:
            when = record["ts"].timestamp()
        elif row.position is None or record.get("phase"):
            return None
        else:
            when = 0.0
        place = (when, record.get("seq") or 0, row.position or 0)
        keyed.append((place, row))
    keyed.sort(key=itemgetter(0))
    return [row for _, row in keyed]


def may_swap(row: Row, other: Row, lookup: Lookup) -> bool:
    """Tells whether two rows' times are too coarse to give their order.

    An SMS is dated to the millisecond and an MMS to the second. Rows dated alike follow the app's own order.
    """
    first = lookup(row.ref) or {}
    second = lookup(other.ref) or {}
    if not (first.get("ts") and second.get("ts")):
        return False
    fine, coarse = sorted((first, second), key=resolution_ms)
    apart_ms = (fine["ts"] - coarse["ts"]).total_seconds() * 1000
    return resolution_ms(fine) < resolution_ms(coarse) and 0 <= apart_ms < resolution_ms(coarse)


def timed(row: Row, check: Check, lookup: Lookup) -> Row:
    """Gives the row, holding only if the time from its `since` record to its `until`, or own, record is as required."""
    if row.holds is False:
        return row
    start = lookup(row.since)
    end = lookup(row.until or row.ref)
    if not (start and end and start.get("ts") and end.get("ts")):
        return replace(row, holds=None, note="one of the two times is not known")
    elapsed_s = (end["ts"] - start["ts"]).total_seconds()
    error_s = _error_ms(start, end) / 1000
    least_s = 0.0 if check.later_than_s is None else math.nextafter(check.later_than_s, math.inf)
    most_s = math.inf if check.within_s is None else check.within_s
    row = replace(row, window=_window(start["ts"], least_s, most_s))
    note = f"{elapsed_s:g} s after {start['summary']}"
    if elapsed_s + error_s < least_s or elapsed_s - error_s > most_s:
        return replace(row, holds=False, note=note)
    if elapsed_s - error_s < least_s or elapsed_s + error_s > most_s:
        return replace(row, holds=None, note=f"{elapsed_s:g} s passed, give or take {error_s:g} s of clock error")
    return replace(row, note=note)


def _window(anchor: datetime, least_s: float, most_s: float) -> Window | None:
    try:
        opens = anchor + timedelta(seconds=least_s)
        if most_s == math.inf:
            return opens, None
        return opens, anchor + timedelta(seconds=most_s)
    except OverflowError:
        return None


def _error_ms(start: Mapping[str, Any], end: Mapping[str, Any]) -> float:
    """Gives how far the time between two records may be wrong."""
    # Times are cut to the source's step. Limits are not finer than a millisecond, so a step of one costs nothing.
    rounding_ms = max(resolution_ms(start), resolution_ms(end)) - 1
    start_error_ms = start.get("ts_error_ms") or 0.0
    end_error_ms = end.get("ts_error_ms") or 0.0
    if _clock_of(start) == _clock_of(end):
        # An error in reading one clock moves both times alike.
        return float(rounding_ms + abs(start_error_ms - end_error_ms))
    return float(rounding_ms + (start_error_ms + end_error_ms))


def _clock_of(record: Mapping[str, Any]) -> tuple[str, bool]:
    is_wall_clock = record.get("monotonic_s") is None
    return record["device"], is_wall_clock
