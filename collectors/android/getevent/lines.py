"""The grammar of a `getevent` event line: `[time ][device: ]type code value[ rate N]`, numeric or labelled."""

import re
from functools import lru_cache
from typing import NamedTuple

from afteraction.schemas.times import SECOND_US

# From Linux's input-event-codes.h.
EV_SYN, EV_KEY, EV_ABS = 0x00, 0x01, 0x03
SYN_REPORT, SYN_MT_REPORT, SYN_DROPPED = 0x00, 0x02, 0x03
ABS_X, ABS_Y = 0x00, 0x01
MT_SLOT, MT_TOUCH_MAJOR, MT_X, MT_Y, MT_TRACKING_ID, MT_PRESSURE, MT_DISTANCE = 0x2F, 0x30, 0x35, 0x36, 0x39, 0x3A, 0x3B
BTN_TOUCH = 0x14A
KEY_DOWN = 1

_OF_NO_INTEREST = -1
_NUMBERS = {
    "EV_SYN": EV_SYN,
    "EV_KEY": EV_KEY,
    "EV_ABS": EV_ABS,
    "SYN_REPORT": SYN_REPORT,
    "SYN_MT_REPORT": SYN_MT_REPORT,
    "SYN_DROPPED": SYN_DROPPED,
    "ABS_X": ABS_X,
    "ABS_Y": ABS_Y,
    "ABS_MT_SLOT": MT_SLOT,
    "ABS_MT_TOUCH_MAJOR": MT_TOUCH_MAJOR,
    "ABS_MT_POSITION_X": MT_X,
    "ABS_MT_POSITION_Y": MT_Y,
    "ABS_MT_TRACKING_ID": MT_TRACKING_ID,
    "ABS_MT_PRESSURE": MT_PRESSURE,
    "ABS_MT_DISTANCE": MT_DISTANCE,
    "BTN_TOUCH": BTN_TOUCH,
    "UP": 0,
    "DOWN": KEY_DOWN,
    "REPEAT": 2,
}
# These say which tool is near the screen; nothing was pressed. BTN_DIGI is getevent's label for BTN_TOOL_PEN.
_TOOL_CODES = frozenset([*range(0x140, 0x149), BTN_TOUCH, *range(0x14D, 0x150)])
_TOOL_LABELS = ("BTN_TOOL_", "BTN_DIGI", "BTN_TOUCH")
# A phone's own keys, so that numeric and labelled logs name them alike.
_KEY_NAMES = {
    0x01: "KEY_ESC",
    0x0E: "KEY_BACKSPACE",
    0x1C: "KEY_ENTER",
    0x66: "KEY_HOME",
    0x71: "KEY_MUTE",
    0x72: "KEY_VOLUMEDOWN",
    0x73: "KEY_VOLUMEUP",
    0x74: "KEY_POWER",
    0x8B: "KEY_MENU",
    0x8E: "KEY_SLEEP",
    0x8F: "KEY_WAKEUP",
    0x9E: "KEY_BACK",
    0xAC: "KEY_HOMEPAGE",
    0xD4: "KEY_CAMERA",
    0xD9: "KEY_SEARCH",
    0x110: "BTN_MOUSE",
    0x111: "BTN_RIGHT",
    0x112: "BTN_MIDDLE",
    0x244: "KEY_APPSELECT",
    0x247: "KEY_ASSISTANT",
}

_TIME = re.compile(r"\s*\[ *([0-9]{1,10})\.([0-9]{6})")
_OLD_TIME = re.compile(r"\s*([0-9]{1,10})-([0-9]{1,6}): ")
_BODY = re.compile(
    r"(?:(/dev/[\w/.-]+):\s+)?([0-9a-f]{4}|EV_[A-Z_]+)\s+([0-9a-f]{4}|[A-Z]+_[A-Z0-9_]+)\s+"
    r"([0-9a-f]{8}|UP|DOWN|REPEAT|MT_TOOL_[A-Z]+)(?:\s+rate -?[0-9]+)?"
)
_LONGEST_BODY = 256


class Body(NamedTuple):
    """An event line without its time."""

    # The device's path, if printed.
    path: str | None
    event_type: int
    code: int
    value: int
    # The key that the event presses, if any: its name, or four hex digits if its name is not known.
    key: str | None


def parse_event(line: str) -> tuple[int | None, Body] | None:
    """An event's time in microseconds, if printed, and the rest of it. None for any other line."""
    stamp, bracket, rest = line.partition("] ")
    if len(line) > _LONGEST_BODY:
        return None
    if bracket:
        time_us = _time_us(stamp)
        if time_us is None:
            return None
    elif old := _OLD_TIME.match(line):
        time_us, rest = int(old[1]) * SECOND_US + int(old[2]), line[old.end() :]
    else:
        time_us, rest = None, line
    body = _body(rest)
    return (time_us, body) if body else None


# The lines of a frame share a stamp, and most bodies recur all through a log, so few lines reach a pattern.
@lru_cache(maxsize=16)
def _time_us(stamp: str) -> int | None:
    match = _TIME.fullmatch(stamp)
    return int(match[1] + match[2]) if match else None


@lru_cache(maxsize=1 << 16)
def _body(text: str) -> Body | None:
    match = _BODY.fullmatch(text.strip())
    if not match:
        return None
    event_type, code, value = _number(match[2]), _number(match[3]), _number(match[4])
    if value >= 1 << 31:
        value -= 1 << 32
    pressed = event_type == EV_KEY and value == KEY_DOWN
    is_tool = code in _TOOL_CODES or match[3].startswith(_TOOL_LABELS)
    key = None
    if pressed and not is_tool:
        key = _KEY_NAMES.get(code, match[3])
    return Body(match[1], event_type, code, value, key)


def _number(word: str) -> int:
    if word in _NUMBERS:
        return _NUMBERS[word]
    return _OF_NO_INTEREST if "_" in word else int(word, 16)
