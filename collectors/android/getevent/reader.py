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

from afteraction.collectors.android.getevent import lines as codes
from afteraction.collectors.android.getevent.lines import Body, parse_event
from afteraction.collectors.android.getevent.touch import Contact, Moment, TouchTracker
from afteraction.collectors.batches import Record, batches
from afteraction.collectors.source import Gap, Notes, Source
from afteraction.collectors.streams import head_text, text_blocks
from afteraction.schemas.errors import Unreadable
from afteraction.schemas.times import SECOND_US, from_iso, from_unix

_HEADER = re.compile(r"(add|remove) device [0-9]+: (/dev/[\w/.-]+)")
_NAME = re.compile(r'name:\s*"(.*)"')
# The recorder writes this between getevent's own lines, since a screen that nobody touches logs nothing.
_HEARTBEAT = re.compile(r"# afteraction beat (\d{4}-\d\d-\d\d[T ][\d:.]{8,18}(?:Z|[+-]\d\d:\d\d))")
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
    """Whether one of the first lines is a device header or an event of getevent."""
    if not source.path.is_file():
        return False
    lines = head_text(source).split("\n", _LINES_TO_RECOGNISE)[:_LINES_TO_RECOGNISE]
    return any(_HEADER.fullmatch(line.strip()) or parse_event(line) for line in lines)


def read(source: Source, notes: Notes) -> Iterator[pa.RecordBatch]:
    """Gives one event for each touch contact and each key press, in the order in which they began."""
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
    """One input device, with the state of its touches."""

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
        self._unknown_keys: set[str] = set()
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
            self._take_key(at, key, device)
        elif event_type == codes.EV_KEY and code == codes.BTN_TOUCH:
            device.touch.button(value != 0, at)
        self._last_us = device.last_us = time_us
        self._in_description = False
        self._listing_line = None

    def take_text(self, number: int, line: str) -> None:
        text = line.strip()
        if not text or _NOISE.fullmatch(text):
            return
        if heartbeat := _HEARTBEAT.fullmatch(text):
            self._take_heartbeat(number, heartbeat[1])
        elif header := _HEADER.fullmatch(text):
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
        elif any(form.fullmatch(text) for form in (_NAME, _NOISE, _HEARTBEAT)) or text.startswith(
            "could not get event"
        ):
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

    def _take_key(self, at: Moment, key: str, device: _Device) -> None:
        has_name = "_" in key
        attrs = {"key": key} if has_name else {"key_code": key}
        record = self._record(at, "input.key", f"key {key}", device, attrs)
        self._queue.append(record)
        if not has_name and key not in self._unknown_keys:
            self._unknown_keys.add(key)
            self._notes.remark(record.ref, f"the key code {key} is not known, so `key` is null; record with -l")

    def _take_heartbeat(self, number: int, host_time: str) -> None:
        try:
            self._notes.heartbeats_us.append(from_iso(host_time))
        except ValueError:
            self._notes.remark(self._ref(number), "the heartbeat's time cannot exist, so it was passed over")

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
        x, y = contact.start
        end_x, end_y = contact.end
        _, began_us = contact.began
        seen_us = contact.last_seen_us
        duration_ms = None
        if began_us is not None and seen_us is not None and seen_us >= began_us:
            duration_ms = (seen_us - began_us) / 1000
        attrs = {
            "x": x,
            "y": y,
            "end_x": end_x,
            "end_y": end_y,
            "duration_ms": duration_ms,
            "lifted": contact.lifted,
            "already_down": contact.already_down or None,
        }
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
    start = _point(*contact.start)
    end = _point(*contact.end)
    if start == end:
        return f"touch at {start}"
    return f"touch from {start} to {end}"


def _point(x: int | None, y: int | None) -> str:
    return f"({'?' if x is None else x}, {'?' if y is None else y})"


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
