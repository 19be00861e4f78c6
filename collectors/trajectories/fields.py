"""Reads the fields of untrusted JSON records, and notes each one that is not what its format says."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from afteraction.collectors.source import Notes, Source
from afteraction.collectors.trajectories.turns import Moment
from afteraction.schemas import limits, times
from afteraction.schemas.errors import Unreadable

Record = dict[str, Any]

_ATTACHMENT = re.compile(r"attachment://[0-9a-f]{32}")
_YEAR_10000_S = 253_402_300_800
_TIME_OF_DAY = re.compile(r"[0-9][Tt ][0-9]{2}:?[0-9]{2}(?P<seconds>:?[0-9]{2})?(?:[.,](?P<fraction>[0-9]+))?")


@dataclass
class Budget:
    """What is left of the limits on one episode's trajectory, all of which is held in memory."""

    records: int = field(default_factory=lambda: limits.TRAJECTORY_RECORDS.value)
    size: int = field(default_factory=lambda: limits.DOCUMENT_BYTES.value)

    def count_record(self) -> None:
        self.records -= 1
        if self.records < 0:
            raise Unreadable(limits.TRAJECTORY_RECORDS.exceeded("the trajectory"))

    def count_bytes(self, size: int) -> None:
        self.size -= size
        if self.size < 0:
            raise Unreadable(limits.DOCUMENT_BYTES.exceeded("the trajectory's text and images"))


class _TooDeep(Exception):
    """A value is nested past the limit."""


class Fields:
    """Gives one file's fields with the types that they should have. A damaged one is noted, and comes out empty."""

    def __init__(self, source: Source, notes: Notes, budget: Budget) -> None:
        self.source = source
        self.notes = notes
        self.budget = budget
        # Texts that the file keeps once, by the string that stands for each.
        self.attachments: dict[str, str] = {}
        self._deepest = limits.NESTING.value
        self._last_time_us = times.from_datetime(source.near) if source.near and source.near.tzinfo else None
        self._has_remarked_on_zone = False

    def damaged(self, ref: str, fault: str) -> None:
        self.notes.problem(ref, f"{fault}; copy the trajectory again from the harness")

    def resolved(self, text: str) -> str:
        return self.attachments.get(text, text)

    def text(self, ref: str, record: Record, key: str) -> str | None:
        value = record.get(key)
        if isinstance(value, str):
            return self._kept(ref, value)
        if value is not None:
            self.damaged(ref, f"`{key}` is not text")
        return None

    def record(self, ref: str, record: Record, key: str) -> Record:
        value = record.get(key)
        if isinstance(value, dict):
            return value
        if value is not None:
            self.damaged(ref, f"`{key}` is not an object")
        return {}

    def records(self, ref: str, record: Record, key: str) -> Iterator[tuple[int, Record]]:
        """The objects in a list, each with its index."""
        value = record.get(key)
        if not isinstance(value, list):
            if value is not None:
                self.damaged(ref, f"`{key}` is not a list")
            return
        for index, item in enumerate(value):
            self.budget.count_record()
            if isinstance(item, dict):
                yield index, item
            else:
                self.damaged(ref, f"item {index} of `{key}` is not an object")

    def arguments(self, ref: str, value: object) -> Record | None:
        """A call's arguments, fit to be written as strict JSON. None if they cannot be read."""
        if value is None:
            return {}
        if not isinstance(value, dict):
            self.damaged(ref, "the arguments are not an object")
            return None
        try:
            cleaned: Record = self._strict(ref, value, 1)
        except (_TooDeep, RecursionError):
            self.notes.problem(ref, limits.NESTING.exceeded("an argument"))
            return None
        return cleaned

    def _strict(self, ref: str, value: Any, depth: int) -> Any:
        if isinstance(value, str):
            return self._kept(ref, value)
        self.budget.count_bytes(8)
        if isinstance(value, float) and not math.isfinite(value):
            return None
        if isinstance(value, list | dict) and depth > self._deepest:
            raise _TooDeep
        if isinstance(value, list):
            return [self._strict(ref, item, depth + 1) for item in value]
        if isinstance(value, dict):
            self.budget.count_bytes(sum(map(len, value)))
            return {key: self._strict(ref, item, depth + 1) for key, item in value.items()}
        return value

    def _kept(self, ref: str, text: str) -> str:
        if _ATTACHMENT.fullmatch(text) and text not in self.attachments:
            self.damaged(ref, f"the file lacks the text that {text} stands for")
        # Counted at each use, because a small file can name one large attachment many times.
        text = self.resolved(text)
        self.budget.count_bytes(len(text))
        return text

    def moment(self, ref: str, written: object) -> Moment:
        """An ISO 8601 time. One without an offset is in the source's zone."""
        if written is None:
            return Moment()
        if isinstance(written, str) and (time_of_day := _TIME_OF_DAY.search(written)):
            try:
                time_us = self._instant(ref, datetime.fromisoformat(written.strip()))
            except (ValueError, OverflowError):
                pass
            else:
                self._last_time_us = time_us
                return Moment(time_us, _resolution_ms(time_of_day))
        shown = repr(written[:40]) if isinstance(written, str) else "given"
        self.notes.problem(ref, f"the time {shown} cannot be read; write it as in 2025-01-31T09:30:00.250Z")
        return Moment()

    def unix_moment(self, ref: str, seconds: object) -> Moment:
        """A time in seconds since 1970."""
        if seconds is None:
            return Moment()
        if isinstance(seconds, bool) or not isinstance(seconds, int | float) or not 0 <= seconds < _YEAR_10000_S:
            self.damaged(ref, "the time is not in seconds since 1970")
            return Moment()
        return Moment(times.Micros(round(seconds * 1_000_000)), 1 if seconds % 1 else 1000)

    def _instant(self, ref: str, moment: datetime) -> times.Micros:
        if moment.tzinfo:
            return times.from_datetime(moment)
        if self.source.timezone is None and not self._has_remarked_on_zone:
            self._has_remarked_on_zone = True
            self.notes.remark(ref, "the times name no zone and were taken as UTC; state the harness's time zone")
        # When clocks go back, an hour is shown twice. The reading nearer to the step before is the right one.
        readings = [times.from_datetime(moment.replace(tzinfo=self.source.zone, fold=fold)) for fold in (0, 1)]
        reference_us = self._last_time_us or readings[0]
        return min(readings, key=lambda reading: abs(reading - reference_us))


def _resolution_ms(time_of_day: re.Match[str]) -> int:
    if not time_of_day["seconds"]:
        return 60_000
    return {0: 1000, 1: 100, 2: 10}.get(len(time_of_day["fraction"] or ""), 1)
