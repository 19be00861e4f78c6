"""Maps a device's wall and monotonic clocks onto host time, and says how far off the result may be."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from afteraction.schemas.manifest import Device
from afteraction.schemas.times import SECOND_US, from_datetime

Numbers = np.ndarray[Any, Any]

# An offset that moves by more than this, beyond the readings' error, was stepped and did not drift.
STEP_US = 2 * SECOND_US


class Reading(NamedTuple):
    host_us: int
    device_us: int
    error_ms: float
    # Its place in the manifest's list.
    place: int = 0

    @property
    def offset_us(self) -> int:
        return self.host_us - self.device_us


class HostTimes(NamedTuple):
    us: Numbers
    # The error of the readings themselves.
    reading_error_ms: Numbers
    # The largest error of a converted time: the readings' own, plus any step of the clock between them.
    error_ms: Numbers


def step_us(earlier: Reading, later: Reading) -> int:
    """How far the device's clock was set forward between two readings; 0 if drift and error account for it."""
    step = earlier.offset_us - later.offset_us
    return step if abs(step) > STEP_US + 1000 * (earlier.error_ms + later.error_ms) else 0


@dataclass(frozen=True)
class Clock:
    """The offset is interpolated between readings, and held before the first and after the last."""

    readings: Sequence[Reading]

    def to_host(self, device_us: Numbers) -> HostTimes:
        eras = list(self._eras())
        if len(eras) == 1:
            return _interpolated(eras[0], device_us)
        # After a jump longer than the time between readings, a time's own value tells which side it is on.
        distances = [np.maximum(era[0].device_us - device_us, device_us - era[-1].device_us) for era in eras]
        nearest, places = np.argmin(distances, axis=0), np.arange(len(device_us))
        choices = zip(*(_interpolated(era, device_us) for era in eras), strict=True)
        return HostTimes(*(np.stack(choice)[nearest, places] for choice in choices))

    def host_us(self, device_us: int) -> int:
        if len(self.readings) == 1:
            return device_us + self.readings[0].offset_us
        return int(self.to_host(np.array([device_us])).us[0])

    def device_us(self, host_us: int) -> int:
        return host_us - min(self.readings, key=lambda reading: abs(reading.host_us - host_us)).offset_us

    def steps(self) -> Iterator[tuple[Reading, Reading, int]]:
        return ((one, other, step) for one, other in pairwise(self.readings) if (step := step_us(one, other)))

    def _eras(self) -> Iterator[list[Reading]]:
        era = [self.readings[0]]
        for earlier, later in pairwise(self.readings):
            if abs(step_us(earlier, later)) >= max(1, later.host_us - earlier.host_us):
                yield era
                era = [later]
            elif later.device_us > era[-1].device_us:
                era.append(later)
        yield era


def _interpolated(readings: Sequence[Reading], device_us: Numbers) -> HostTimes:
    if len(readings) == 1:
        error = np.full(len(device_us), readings[0].error_ms, float)
        return HostTimes(device_us + readings[0].offset_us, error, error)
    at = [reading.device_us for reading in readings]
    offsets = np.rint(np.interp(device_us, at, [reading.offset_us for reading in readings])).astype(np.int64)
    error = np.interp(device_us, at, [reading.error_ms for reading in readings])
    doubt = np.array([0, *(abs(step_us(*pair)) / 1000 for pair in pairwise(readings)), 0])
    return HostTimes(device_us + offsets, error, error + doubt[np.searchsorted(at, device_us)])


HOST_CLOCK = Clock([Reading(0, 0, 0.0)])


def wall_clock(device: Device) -> Clock:
    """With no reading, the device's wall time is taken as host time."""
    readings = [
        Reading(from_datetime(reading.host), from_datetime(reading.wall), reading.error_ms, index)
        for index, reading in enumerate(device.clocks)
        if reading.wall
    ]
    return Clock(sorted(readings)) if readings else HOST_CLOCK


def monotonic_clock(device: Device) -> Clock | None:
    readings = [
        Reading(from_datetime(reading.host), round(reading.monotonic_s * SECOND_US), reading.error_ms)
        for reading in device.clocks
        if reading.monotonic_s is not None
    ]
    return Clock(sorted(readings)) if readings else None
