"""Reads `getevent` logs: one event for each touch contact and each key press.

Input that is injected above the kernel, as by `adb shell input`, never shows here.
https://source.android.com/docs/core/interaction/input/getevent
"""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from afteraction.collectors.android import getevent_lines as codes
from afteraction.collectors.android.getevent_lines import Body, parse_event
from afteraction.collectors.android.getevent_touch import Contact, Moment, TouchTracker
from afteraction.collectors.batches import Record, batches
from afteraction.collectors.source import Gap, Notes, Source
from afteraction.collectors.streams import head_text, text_blocks
from afteraction.schemas.errors import Unreadable
from afteraction.schemas.times import SECOND_US, from_unix

_HEADER = re.compile(r"(add|remove) device [0-9]+: (/dev/[\w/.-]+)")
_NAME = re.compile(r'name:\s*"(.*)"')
_NOISE = re.compile(r"could not get driver (?:version|id) for \S+, .*|Can't enable monotonic clock reporting: .*|\^C")
_DESCRIPTION = re.compile(r"(?:bus|vendor|product|version|location|id|events|input props|HID descriptor)\b")
_PIECE_OF_EVENT = re.compile(r"\[ *[0-9]+\.[0-9]{6}|/event[0-9]+: |\bEV_[A-Z]{2}|\b[0-9a-f]{4} [0-9a-f]{8}\b")
# The emulator's screens have no BTN_TOUCH: there, a contact that never reports pressure is a hover.
_EMULATOR_SCREEN = "virtio_input_multi_touch"
# The kernel drops events when its buffer overflows, which takes a burst just before the marker.
_LONGEST_OVERFLOW_US = 5 * SECOND_US
_SHORTEST_OVERFLOW_US = 1000
# A kernel that refuses the monotonic clock stamps events with wall time. No device stays up for 31 years.
_LONGEST_UPTIME_US = 10**9 * SECOND_US
_LINES_TO_RECOGNISE = 50


def looks_like(source: Source) -> bool:
    if not source.path.is_file():
        return False
    lines = head_text(source).split("\n", _LINES_TO_RECOGNISE)[:_LINES_TO_RECOGNISE]
    return any(_HEADER.fullmatch(line.strip()) or parse_event(line) for line in lines)


def read(source: Source, notes: Notes) -> Iterator[pa.RecordBatch]:
    return batches(_records(source, notes), notes)


def _records(source: Source, notes: Notes) -> Iterator[Record]:
    log = _Log(source.name, notes)
    for block in text_blocks(source, notes):
        *lines, unfinished = block.data.decode().split("\n")
        for number, line in enumerate(lines, block.first_line):
            if event := parse_event(line):
                log.take_event((number, event[0]), event[1])
            else:
                log.take_text(number, line)
        if unfinished.strip():
            log.take_last_line(block.first_line + len(lines), unfinished)
        yield from log.finished_records()
    log.close()
    yield from log.finished_records()


@dataclass
class _Device:
    path: str | None
    name: str | None
    queue: "deque[tuple[_Device, Contact] | Record]"
    last_us: int | None = None
    ends_frames: bool = False
    in_frame: bool = False
    touch: TouchTracker = field(init=False)

    def __post_init__(self) -> None:
        is_emulated = (self.name or "").startswith(_EMULATOR_SCREEN)
        self.touch = TouchTracker(lambda found: self.queue.append((self, found)), rests_at_zero_pressure=is_emulated)


class _Log:
    """What the lines so far have told: the devices, the input that is still going on, and the loss."""

    def __init__(self, name: str, notes: Notes) -> None:
        self._name, self._notes = name, notes
        self._devices: dict[str | None, _Device] = {}
        self._device_names: dict[str | None, str] = {}
        # Input in the order in which it began.
        self._queue: deque[tuple[_Device, Contact] | Record] = deque()
        self._last_us: int | None = None
        self._recognised = False
        self._preamble: list[int] = []
        self._last_added: str | None = None
        self._in_description = False
        self._listing_line: int | None = None
        # The start and the reason of each gap that the next event will end, and of those that wait for a device.
        self._open_gaps: list[tuple[int | None, str]] = []
        self._removed: dict[str, tuple[int | None, str]] = {}

    def take_event(self, at: Moment, body: Body) -> None:
        path, event_type, code, value, key = body
        time_us = at[1]
        device = self._devices.get(path) or self._start_device(path)
        if self._open_gaps:
            self._end_gaps(time_us)
            device.touch.doubt()
        device.in_frame = event_type != codes.EV_SYN or code == codes.SYN_MT_REPORT
        if event_type == codes.EV_ABS:
            device.touch.axis(code, value, at)
        elif event_type == codes.EV_SYN:
            self._take_marker(device, code, at)
        elif key:
            self._queue.append(self._record(at, "input.key", f"key {key}", device, {"key": key}))
        elif event_type == codes.EV_KEY and code == codes.BTN_TOUCH:
            device.touch.button(value != 0, at)
        self._last_us = device.last_us = time_us
        self._in_description = False
        self._listing_line = None

    def take_text(self, number: int, line: str) -> None:
        text = line.strip()
        if not text or _NOISE.fullmatch(text):
            return
        if header := _HEADER.fullmatch(text):
            self._take_header(number, header[1], header[2])
        elif name := _NAME.fullmatch(text):
            self._device_names[self._last_added] = name[1]
        elif text.startswith("could not open "):
            self._notes.remark(self._ref(number), "getevent could not open a device, and shows nothing from it")
        elif text.startswith(("could not get event", "could not get evdev event")):
            self._open_gap(number, "getevent failed to read an event, and exited")
        elif _PIECE_OF_EVENT.search(text):
            self._unreadable(number)
        elif self._in_description and (line[0].isspace() or _DESCRIPTION.match(text)):
            self._listing_line = number if text == "events:" else self._listing_line
        elif self._recognised:
            self._unreadable(number)
        else:
            self._preamble.append(number)

    def take_last_line(self, number: int, line: str) -> None:
        """Takes a line with no line end, which is whole only if its form shows so."""
        text = line.strip()
        if event := parse_event(line):
            self.take_event((number, event[0]), event[1])
        elif _NAME.fullmatch(text) or _NOISE.fullmatch(text) or text.startswith("could not get event"):
            self.take_text(number, line)
        else:
            self._notes.cut_short(self._ref(number), "the last line is cut short; the capture stopped early")

    def close(self) -> None:
        if not self._recognised:
            raise Unreadable(
                f"{self._name} has neither the device headers nor the events of getevent; "
                "check its kind, or capture it with `adb shell getevent -lt`"
            )
        for number in self._preamble:
            self._notes.remark(self._ref(number), "text above the first record was passed over")
        if any(device.in_frame and device.ends_frames for device in self._devices.values()):
            self._open_gaps.append((self._last_us, f"{self._name}: the log stops in the middle of a frame"))
        if self._listing_line:
            self._open_gap(self._listing_line, "getevent exits after listing devices with -p; record with -lt")
        for device in self._devices.values():
            device.touch.close(device.last_us)
        self._open_gaps += self._removed.values()
        self._end_gaps(None)

    def finished_records(self) -> Iterator[Record]:
        while self._queue:
            item = self._queue[0]
            if isinstance(item, Record):
                yield item
            elif not item[1].final:
                return
            elif not item[1].withdrawn:
                yield self._touch_record(*item)
            self._queue.popleft()

    def _start_device(self, path: str | None) -> _Device:
        self._recognised = True
        device = self._devices[path] = _Device(path, self._device_names.get(path), self._queue)
        return device

    def _take_header(self, number: int, action: str, path: str) -> None:
        if device := self._devices.pop(path, None):
            device.touch.close(device.last_us)
        self._device_names.pop(path, None)
        if action == "remove":
            self._removed.setdefault(path, (self._last_us, f"{self._ref(number)}: {path} was removed"))
            return
        if path in self._removed:
            self._open_gaps.append(self._removed.pop(path))
        self._recognised = self._in_description = True
        self._last_added, self._listing_line = path, None

    def _take_marker(self, device: _Device, code: int, at: Moment) -> None:
        number, time_us = at
        if code == codes.SYN_REPORT:
            device.ends_frames = True
            device.touch.end_frame(time_us)
        elif code == codes.SYN_MT_REPORT:
            device.touch.end_tool()
        elif code == codes.SYN_DROPPED:
            reason = f"{self._ref(number)}: the kernel dropped input events (SYN_DROPPED)"
            self._notes.gaps.append(_gap(_overflow_start_us(device.last_us, time_us), time_us, reason))
            device.touch.doubt()

    def _unreadable(self, number: int) -> None:
        reason = "not a getevent line, or one that is cut short"
        self._notes.problem(self._ref(number), reason)
        if not self._open_gaps:
            self._open_gap(number, reason)

    def _open_gap(self, number: int, reason: str) -> None:
        self._open_gaps.append((self._last_us, f"{self._ref(number)}: {reason}"))

    def _end_gaps(self, end_us: int | None) -> None:
        self._notes.gaps += [_gap(start_us, end_us, reason) for start_us, reason in self._open_gaps]
        self._open_gaps.clear()

    def _touch_record(self, device: _Device, contact: Contact) -> Record:
        (x, y), (end_x, end_y) = contact.start, contact.end
        began_us, seen_us = contact.began[1], contact.last_seen_us
        duration_ms = None if began_us is None or seen_us is None or seen_us < began_us else (seen_us - began_us) / 1000
        attrs = {"x": x, "y": y, "end_x": end_x, "end_y": end_y, "duration_ms": duration_ms, "lifted": contact.lifted}
        attrs["already_down"] = contact.already_down or None
        return self._record(contact.began, "input.touch", _describe(contact), device, attrs)

    def _record(self, at: Moment, kind: str, message: str, device: _Device, attrs: dict[str, Any]) -> Record:
        number, time_us = at
        attrs = {"input_device": device.path, "device_name": device.name, **attrs}
        where = device.name or device.path
        return Record(
            self._ref(number),
            kind,
            f"{message} on {where}" if where else message,
            attrs={name: value for name, value in attrs.items() if value is not None},
            device_time=from_unix(time_us, 1) if time_us is not None and time_us >= _LONGEST_UPTIME_US else None,
            monotonic_s=time_us / SECOND_US if time_us is not None and time_us < _LONGEST_UPTIME_US else None,
        )

    def _ref(self, number: int) -> str:
        return f"{self._name}:{number}"


def _describe(contact: Contact) -> str:
    start, end = ("({}, {})".format(*("?" if n is None else n for n in at)) for at in (contact.start, contact.end))
    return f"touch at {start}" if start == end else f"touch from {start} to {end}"


def _overflow_start_us(previous_us: int | None, marker_us: int | None) -> int | None:
    if marker_us is None:
        return None
    earliest_us = marker_us - _LONGEST_OVERFLOW_US
    if previous_us is None or not earliest_us <= previous_us <= marker_us:
        return earliest_us
    return min(previous_us, marker_us - _SHORTEST_OVERFLOW_US)


def _gap(start_us: int | None, end_us: int | None, reason: str) -> Gap:
    on_wall_clock = {time_us >= _LONGEST_UPTIME_US for time_us in (start_us, end_us) if time_us is not None}
    if len(on_wall_clock) != 1:
        return Gap(None, None, reason)
    if start_us is not None and end_us is not None and end_us < start_us:
        start_us, end_us = end_us, start_us
    return Gap(start_us, end_us, reason, monotonic=on_wall_clock == {False})
