"""Puts the records of one log file on the episode's timeline."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from afteraction.collectors.source import Notes
from afteraction.pipelines.timeline.clocks import STEP_US, Clock, HostTimes, Numbers
from afteraction.pipelines.timeline.episode import NEAR_US, Episode, Listing
from afteraction.schemas.errors import Unreadable
from afteraction.schemas.tables import EVENTS, INSTANT, TEXT
from afteraction.schemas.times import SECOND_US

# How long a busy log may have been quiet just before its clock was stepped.
_QUIET_US = 30 * SECOND_US


@dataclass(eq=False)
class LogFile:
    """One listed log. Its other fields are filled in as `events` is read to its end."""

    episode: Episode
    listing: Listing
    notes: Notes = field(default_factory=Notes)
    # Why the file vouches for nothing.
    failure: str | None = None
    untimed: int = 0
    # The earliest and latest times in it, if it has any.
    extent_us: tuple[int, ...] = ()
    comes_near_window: bool = False
    # The steps of the clock that the log itself has reported, added up.
    _stepped_us: int = 0
    _previous_us: int | None = None
    _records_read: int = 0
    _has_wall_times: bool = False

    def events(self) -> Iterator[pa.Table]:
        try:
            for batch in self.episode.read(self.listing, self.notes):
                if batch.num_rows:
                    yield self.episode.revised_events(self._placed(batch))
            self._check_size()
        except Unreadable as error:
            self.failure = str(error)
            self.notes.problem(self.listing.entry.path, self.failure)
        if self._has_wall_times and not self.listing.kind.host_time:
            self.listing.device.has_near_record |= self.comes_near_window
            self.listing.device.has_far_log |= self.listing.kind.busy and not self.comes_near_window

    def _check_size(self) -> None:
        """A quiet log that was cut between two records would otherwise look whole."""
        entry, bundle = self.listing.entry, self.episode.bundle
        file = bundle.files.get(bundle.stored_name(entry.path) or "")
        if file and entry.recorded_bytes and file.size < entry.recorded_bytes:
            reason = f"it has {file.size:,} of the {entry.recorded_bytes:,} bytes that were recorded; copy it again"
            self.notes.cut_short(entry.path, reason)

    def _placed(self, batch: pa.RecordBatch) -> pa.Table:
        window, length = self.episode.window, batch.num_rows
        times, is_timed = self._host_times(batch)
        # What precedes the opening marker is of earlier episodes, and was dated by a clock that has been set since.
        is_earlier = np.arange(self._records_read, self._records_read + length) < self.notes.before_marker_records
        self._records_read += length
        is_timed = is_timed & ~is_earlier
        in_window = (times.us >= window.start_us) & (times.us <= window.end_us) & is_timed
        # A stamp is cut down to the log's step, so the true time can only be later than it.
        earliest = times.us - times.reading_error_ms * 1000
        latest = times.us + (times.reading_error_ms + self.notes.resolution_ms - 1) * 1000
        may_be_inside = (latest >= window.start_us) & (earliest <= window.end_us)
        may_be_outside = (earliest < window.start_us) | (latest > window.end_us)
        self._note_extent(batch, times.us, is_timed, is_earlier)
        untimed = None if is_timed.all() else ~is_timed
        origin = self.episode.origin(self.listing.device, self.listing.entry.kind)
        columns = {name: pa.repeat(pa.scalar(value, TEXT), length) for name, value in origin.items()} | {
            "ts": pa.array(times.us, mask=untimed).view(INSTANT),
            "in_window": pa.array(in_window, mask=None if untimed is None else untimed & ~is_earlier),
            "ts_error_ms": pa.array(times.error_ms, mask=untimed),
            "ts_resolution_ms": pa.array(np.full(length, self.notes.resolution_ms, np.int64)),
            "near_edge": pa.array(may_be_inside & may_be_outside & is_timed),
            "excused": pa.array(np.zeros(length, bool)),
            "step": pa.nulls(length, pa.int64()),
        }
        columns |= dict(zip(batch.schema.names, batch.columns, strict=True))
        return pa.Table.from_arrays([columns[name] for name in EVENTS.schema.names], schema=EVENTS.schema)

    def _host_times(self, batch: pa.RecordBatch) -> tuple[HostTimes, Numbers]:
        wall_us, has_wall = _numbers(batch["device_time"].view(pa.int64()))
        self._has_wall_times |= bool(has_wall.any())
        wall_us = self._unstepped(batch, wall_us, has_wall)
        times = (self._opening_clock if self._stepped_us else self.listing.wall).to_host(wall_us)
        monotonic = self.listing.device.monotonic
        if monotonic is None or has_wall.all():
            return times, has_wall
        seconds, has_monotonic = _numbers(batch["monotonic_s"])
        has_monotonic = has_monotonic & (np.abs(seconds) < 1e10)
        from_boot = monotonic.to_host(np.rint(np.where(has_monotonic, seconds, 0) * SECOND_US).astype(np.int64))
        merged = (np.where(has_wall, one, other) for one, other in zip(times, from_boot, strict=True))
        return HostTimes(*merged), has_wall | has_monotonic

    @cached_property
    def _opening_clock(self) -> Clock:
        """The clock as it stood when the window opened."""
        start_us = self.episode.window.start_us
        return Clock([min(self.listing.wall.readings, key=lambda reading: abs(reading.host_us - start_us))])

    def _unstepped(self, batch: pa.RecordBatch, wall_us: Numbers, has_wall: Numbers) -> Numbers:
        """Undoes the steps that the log reports, or setting the clock would hide what follows."""
        if "clock.change" not in _kinds(batch, self.listing) and not self._stepped_us:
            self._previous_us = int(wall_us[-1]) if has_wall[-1] else None
            return wall_us
        corrected = wall_us - self._stepped_us
        if has_wall.all():
            for place in np.flatnonzero(pc.equal(batch["kind"], "clock.change").to_numpy(zero_copy_only=False)):
                step_us = round(orjson.loads(batch["attrs"][place].as_py()).get("step_s", 0) * SECOND_US)
                if (start := self._jump(corrected[: place + 1], step_us)) is not None:
                    corrected[start:] -= step_us
                    self._stepped_us += step_us
                    offset_us = self._opening_clock.readings[0].offset_us - self._stepped_us
                    self.listing.device.logged_offsets.add(offset_us)
        self._previous_us = int(corrected[-1]) if has_wall[-1] else None
        return corrected

    def _jump(self, wall_us: Numbers, step_us: int) -> int | None:
        """The first record after a step. The log reports one only at the next usage event, which can be later."""
        before = np.concatenate(([wall_us[0] if self._previous_us is None else self._previous_us], wall_us[:-1]))
        surplus = wall_us - before - step_us
        fits = np.flatnonzero((surplus > -SECOND_US) & (surplus < _QUIET_US))
        if abs(step_us) <= STEP_US or not len(fits):
            return None
        start = int(fits[-1])
        # A step before the window is one that the clock readings have seen already.
        is_inside = self.episode.window.holds(self._opening_clock.host_us(int(wall_us[start]) - step_us))
        return start if is_inside else None

    def _note_extent(self, batch: pa.RecordBatch, host_us: Numbers, is_timed: Numbers, is_earlier: Numbers) -> None:
        if not is_timed.all():
            # Chat logs are full of bookkeeping with no time, which hides nothing that a rule looks for.
            matters = pc.not_equal(batch["kind"], "log").to_numpy(zero_copy_only=False) | self.listing.kind.busy
            self.untimed += int((matters & ~is_timed & ~is_earlier).sum())
            host_us = host_us[is_timed]
        if len(host_us):
            window = self.episode.window
            near = (host_us > window.start_us - NEAR_US) & (host_us < window.end_us + NEAR_US)
            self.comes_near_window |= bool(near.any())
            ends = (int(host_us.min()), int(host_us.max()), *self.extent_us)
            self.extent_us = min(ends), max(ends)

    @property
    def last_us(self) -> int | None:
        return self.extent_us[-1] if self.extent_us else None

    def host_us(self, device_us: int, *, monotonic: bool = False) -> int | None:
        """A time of this log in host time, or None if that cannot be told."""
        clock = self.listing.device.monotonic if monotonic else self.listing.wall
        return clock.host_us(device_us) if clock and (monotonic or not self._stepped_us) else None


def _kinds(batch: pa.RecordBatch, listing: Listing) -> list[str]:
    kinds: list[str] = pc.unique(batch["kind"]).to_pylist() if listing.kind.busy else []
    return kinds


def _numbers(column: pa.Array) -> tuple[Numbers, Numbers]:
    """A column's values, with 0 for null, and which of them are not null."""
    if not column.null_count:
        return column.to_numpy(), np.ones(len(column), bool)
    return column.fill_null(0).to_numpy(), column.is_valid().to_numpy(zero_copy_only=False)
