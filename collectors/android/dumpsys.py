"""Reads `dumpsys activity activities`, `dumpsys activity recents` and `dumpsys input`, alone or in one file.

Each shows a state at one instant. So its records have kinds of their own, and it vouches for no stretch of time.
https://developer.android.com/tools/dumpsys
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from afteraction.collectors.batches import Record, batches
from afteraction.collectors.source import Gap, Notes, Source
from afteraction.collectors.streams import head_text, numbered_lines
from afteraction.schemas.errors import Unreadable

_TITLES = ("ACTIVITY MANAGER ACTIVITIES", "ACTIVITY MANAGER RECENT TASKS", "INPUT MANAGER (dumpsys input)")
_ENTRY = re.compile(r"(?:\* )?(Hist|Recent) +#|(RecentQueue):")
# Some builds of Android 13 and 14 close the brace before the task number as well.
_ACTIVITY = re.compile(r"ActivityRecord\{([0-9a-f]+) u([0-9]{1,9}) ([\w.]+)/([^\s}]+)\}? t(-?[0-9]{1,9})[ }]")
_RESUMED = re.compile(r"(?:Resumed|(?:m|top)?ResumedActivity)[:=] ?ActivityRecord\{([0-9a-f]+) ")
_STATE = re.compile(r"^state=([A-Z_]+) ", re.MULTILINE)
_TASK = re.compile(r"Recent +#([0-9]{1,9}): Task(?:Record)?\{[0-9a-f]+ #([0-9]{1,9})[ }]")
_AFFINITY = re.compile(r" A=(?:[0-9]+:)?([^\s}]+)[ }]")
_TASK_USER = re.compile(r"(?: U|^userId)=([0-9]{1,9})[ }]", re.MULTILINE)
_TASK_COMPONENT = re.compile(r"(?: a?I| cmp|^mActivityComponent|^realActivity)=([\w.]+/[^\s}]+)", re.MULTILINE)
_LAST_ACTIVE = re.compile(r"\blastActiveTime=([0-9]{1,15}) ")
_QUEUE_LENGTH = re.compile(r"length=([0-9]{1,9})")
_QUEUED_EVENT = re.compile(r"[A-Z][A-Za-z]*(?=[(, ]|$)")
_AGE = re.compile(r"\bage=(-?[0-9]{1,15}(?:\.[0-9]+)?)ms$")
_DEVICE_ID = re.compile(r"\bdeviceId=(-?[0-9]{1,9})[,)]")
_EVENT_TIME = re.compile(r"\beventTime=([0-9]{1,19})(?:ns)?,")
_ACTION = re.compile(r"\baction=([\w()]+),")
_KEY = re.compile(r"\bkeyCode=([\w()]+),")
_POINTER = re.compile(r"pointers=\[[0-9]+: \((-?[0-9]{1,9}(?:\.[0-9]+)?), (-?[0-9]{1,9}(?:\.[0-9]+)?)\)")
_POLICY_FLAGS = re.compile(r"\bpolicyFlags=0x([0-9a-f]{8})")
_POLICY_FLAG_INJECTED = 0x01000000
_VIRTUAL_DEVICE_ID = -1
_LINES_TO_RECOGNISE = 20


@dataclass
class _Entry:
    """A line that opens a record, and the lines indented below it."""

    section: str
    number: int
    indent: int
    text: str
    details: list[tuple[int, str]] = field(default_factory=list)
    # A later line of its dump names it as the resumed activity.
    named_resumed: bool = False

    @property
    def whole_text(self) -> str:
        return "\n".join([self.text, *(text for _, text in self.details)])


def looks_like(source: Source) -> bool:
    """Whether one of the first lines is the title of one of the three dumps."""
    if not source.path.is_file():
        return False
    lines = head_text(source).split("\n", _LINES_TO_RECOGNISE)[:_LINES_TO_RECOGNISE]
    return any(line.strip().startswith(_TITLES) for line in lines)


def read(source: Source, notes: Notes) -> Iterator[pa.RecordBatch]:
    """Gives one event for each activity, recent task and recent input event."""
    entries = _entries(source, notes)
    notes.gaps.append(Gap(None, None, f"{source.name}: dumpsys shows one instant, not what happened before it"))
    yield from batches(_records(entries, source.name, notes), notes)


def _entries(source: Source, notes: Notes) -> list[_Entry]:
    entries: list[_Entry] = []
    activities: dict[str, _Entry] = {}
    current: _Entry | None = None
    has_title = False
    for number, line in numbered_lines(source, notes):
        text = line.strip()
        indent = len(line) - len(line.lstrip())
        if text.startswith(_TITLES):
            has_title = True
            current = None
            activities = {}
        elif opening := _ENTRY.match(text):
            current = _Entry(opening[1] or opening[2], number, indent, text)
            entries.append(current)
            if activity := _ACTIVITY.search(text):
                activities[activity[1]] = current
        elif (resumed := _RESUMED.match(text)) and resumed[1] in activities:
            activities[resumed[1]].named_resumed = True
        elif text and current and indent > current.indent:
            current.details.append((number, text))
        elif text:
            current = None
    if not has_title and not entries:
        raise Unreadable(
            f"{source.name} is not the output of `dumpsys activity activities`, `dumpsys activity recents` "
            "or `dumpsys input`; check its kind (`dumpsys usagestats` is of the kind usagestats)"
        )
    return entries


def _records(entries: list[_Entry], name: str, notes: Notes) -> Iterator[Record]:
    for entry in entries:
        if entry.section == "RecentQueue":
            yield from _queue_records(entry, name, notes)
            continue
        ref = f"{name}:{entry.number}"
        record = _activity(ref, entry) if entry.section == "Hist" else _recent_task(ref, entry)
        if record:
            yield record
        else:
            notes.lost(ref, f"the {entry.section} entry is cut short, or of an unknown form")


def _activity(ref: str, entry: _Entry) -> Record | None:
    activity = _ACTIVITY.search(entry.text)
    if not activity:
        return None
    _, user, package, class_name, task = activity.groups()
    component = f"{package}/{class_name}"
    state = _found(_STATE, entry.whole_text)
    resumed = state == "RESUMED" if state else entry.named_resumed or None
    attrs = _present(component=component, user=int(user), task=int(task), state=state, resumed=resumed)
    message = f"{component} in task {task}" + (", resumed" if resumed else "")
    return Record(ref, "activity.record", message, app=package, attrs=attrs)


def _recent_task(ref: str, entry: _Entry) -> Record | None:
    task = _TASK.search(entry.text)
    if not task:
        return None
    text = entry.whole_text
    # An affinity is any name that an app chooses, so only a component tells the package.
    component, affinity = _found(_TASK_COMPONENT, text), _found(_AFFINITY, entry.text)
    attrs = _present(
        position=int(task[1]),
        task=int(task[2]),
        component=component,
        affinity=affinity,
        user=_integer(_TASK_USER, text),
        # It counts time asleep and can date from an earlier boot, so it is not the monotonic clock.
        last_active_ms=_integer(_LAST_ACTIVE, text),
    )
    message = f"recent task {task[1]}: {component or affinity or 'unnamed'}"
    return Record(ref, "activity.recent", message, app=component and component.partition("/")[0], attrs=attrs)


def _queue_records(queue: _Entry, name: str, notes: Notes) -> Iterator[Record]:
    for number, text in queue.details:
        if event := _QUEUED_EVENT.match(text):
            yield _queued_event(f"{name}:{number}", event[0], text)
        else:
            notes.lost(f"{name}:{number}", "not an entry of the queue of recent input")
    if (_integer(_QUEUE_LENGTH, queue.text) or 0) > len(queue.details):
        notes.lost(f"{name}:{queue.number}", "the queue of recent input has fewer entries than it says")


def _queued_event(ref: str, event_type: str, text: str) -> Record:
    """The record of one entry of the queue. Builds that are not debuggable print only the type and the age."""
    device_id = _integer(_DEVICE_ID, text)
    action = _found(_ACTION, text)
    injected = None
    if flags := _found(_POLICY_FLAGS, text):
        injected = bool(int(flags, 16) & _POLICY_FLAG_INJECTED)
    elif device_id == _VIRTUAL_DEVICE_ID:
        injected = True
    pointer = _POINTER.search(text)
    age_ms = _found(_AGE, text)
    time_ns = _integer(_EVENT_TIME, text)
    attrs = _present(
        type=event_type,
        action=action,
        device_id=device_id,
        injected=injected,
        x=float(pointer[1]) if pointer else None,
        y=float(pointer[2]) if pointer else None,
        key=_found(_KEY, text),
        age_ms=float(age_ms) if age_ms else None,
    )
    words = ["injected" if injected else None, event_type, action, pointer and f"at ({pointer[1]}, {pointer[2]})"]
    message = " ".join(word for word in words if word)
    return Record(ref, "input.recent", message, attrs=attrs, monotonic_s=None if time_ns is None else time_ns / 1e9)


def _found(pattern: re.Pattern[str], text: str) -> str | None:
    match = pattern.search(text)
    return match[1] if match else None


def _integer(pattern: re.Pattern[str], text: str) -> int | None:
    digits = _found(pattern, text)
    return None if digits is None else int(digits)


def _present(**attrs: Any) -> dict[str, Any]:
    return {name: value for name, value in attrs.items() if value is not None}
