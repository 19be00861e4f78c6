"""The calls of one traced context, with their stacks and its clock."""

from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from afteraction.collectors.playwright import passwords
from afteraction.collectors.playwright.archive import Json, TraceArchive, json_object
from afteraction.collectors.proxy.requests import amount, mapping, text
from afteraction.collectors.source import Notes
from afteraction.schemas import limits
from afteraction.schemas.errors import Unreadable
from afteraction.schemas.times import Micros

# Playwright 1.32 writes the first of these formats, and 1.66 the last.
_OLDEST_FORMAT = 4
_NEWEST_FORMAT = 10
# Copies of the page make up most of a trace, and are only searched for password fields.
_PAGE_COPY = b'{"type":"frame-snapshot"'
# These last as long as their caller waits, which may be for ever.
_WAITS = ("waitForEventInfo", "__waitInfo__", "tracingGroup")


class StackFrame(NamedTuple):
    file: str
    # Without its class.
    function: str


class Screenshot(NamedTuple):
    monotonic_ms: float
    member: str


@dataclass(slots=True)
class Call:
    ref: str
    id: str
    monotonic_ms: float
    # The class, such as `Frame`.
    owner: str
    method: str
    title: str | None
    params: Json
    # The innermost frame first. It is empty if the trace does not keep it.
    stack: tuple[StackFrame, ...] = ()
    # None if the trace does not hold its end.
    failed: bool | None = None
    is_on_password_field: bool = False


@dataclass
class Trace:
    stem: str
    calls: list[Call] = field(default_factory=list)
    screenshots: list[Screenshot] = field(default_factory=list)
    # Without these, Playwright records no requests either.
    has_page_copies: bool = False
    # It had stacks, and they cannot be read. They may have shown any call to be the harness's.
    has_lost_stacks: bool = False
    # What turns a monotonic time into one since 1970.
    offset_ms: float | None = None

    def time_us(self, monotonic_ms: float | None) -> Micros | None:
        if self.offset_ms is None or monotonic_ms is None:
            return None
        return Micros(round((monotonic_ms + self.offset_ms) * 1000))


class _Stacks(msgspec.Struct):
    files: list[str]
    # Each call's id, and its frames: the file's place in `files`, a line, a column and a function.
    stacks: list[tuple[int | str, list[tuple[int, int, int, str | None]]]]


def read_trace(archive: TraceArchive, stem: str, notes: Notes) -> Trace:
    trace = Trace(stem)
    calls_by_id: dict[str, Call] = {}
    has_header = False
    for ref, line in archive.lines(f"{stem}.trace"):
        if line.startswith(_PAGE_COPY) and (line.endswith(b"}\n") or len(line) > limits.LINE_BYTES.value):
            trace.has_page_copies = True
            if copied_for := calls_by_id.get(passwords.call_of(line)):
                copied_for.is_on_password_field |= passwords.is_shown_in(line, copied_for.params)
            continue
        try:
            record = json_object(line)
            has_header |= record.get("type") == "context-options"
            _take(trace, calls_by_id, ref, record, notes)
        except ValueError as error:
            notes.lost(ref, str(error))
    if not has_header:
        notes.lost(f"{archive.name}/{stem}.trace", "it lacks its first line, so more may be missing")
    stacks = _read_stacks(archive, f"{stem}.stacks", notes)
    trace.has_lost_stacks = stacks is None
    stacks = stacks or {}
    for call in trace.calls:
        # Older versions key a stack by the number in the call's id.
        call.stack = stacks.get(call.id) or stacks.get(call.id.rpartition("@")[2], ())
    if trace.calls and _is_cut_in(trace.calls[-1], list(stacks)):
        notes.lost(trace.calls[-1].ref, "the trace ends inside this call, though its stacks name later ones")
    trace.screenshots.sort(key=lambda screenshot: screenshot.monotonic_ms)
    return trace


def _take(trace: Trace, calls_by_id: dict[str, Call], ref: str, record: Json, notes: Notes) -> None:
    """Adds what one line says. Raises ValueError."""
    begun = calls_by_id.get(str(record.get("callId")))
    if begun and passwords.is_logged_in(record):
        begun.is_on_password_field = True
    match record.get("type"):
        case "context-options":
            _check_format(ref, record.get("version"), notes)
            _set_clock(trace, record.get("wallTime"), record.get("monotonicTime"))
        case "before":
            call = _call(ref, record)
            calls_by_id[call.id] = call
            trace.calls.append(call)
            _set_clock(trace, record.get("wallTime"), call.monotonic_ms)
        case "after" if begun:
            begun.failed = bool(record.get("error"))
        case "screencast-frame":
            member = text(record.get("file")) or f"resources/{record.get('sha1')}"
            trace.screenshots.append(Screenshot(amount(record.get("timestamp")) or 0, member))
        case "frame-snapshot":
            trace.has_page_copies = True
        case None:
            raise ValueError("it has no type")


def _check_format(ref: str, version: object, notes: Notes) -> None:
    if not isinstance(version, int) or version < _OLDEST_FORMAT:
        raise Unreadable(f"{ref}: the trace's format is {str(version)[:20]}; record it with Playwright 1.32 or later")
    if version > _NEWEST_FORMAT:
        notes.lost(
            ref, f"its format, {version}, is new and may hide calls; upgrade afteraction, or use Playwright 1.66"
        )


def _set_clock(trace: Trace, wall: object, monotonic: object) -> None:
    wall_ms, monotonic_ms = amount(wall), amount(monotonic)
    if trace.offset_ms is None and wall_ms is not None and monotonic_ms is not None:
        trace.offset_ms = wall_ms - monotonic_ms


def _call(ref: str, record: Json) -> Call:
    call_id, owner, method = text(record.get("callId")), text(record.get("class")), text(record.get("method"))
    started_ms = amount(record.get("startTime"))
    if not (call_id and owner and method) or started_ms is None:
        raise ValueError("the call lacks its id, class, method or time")
    title = text(record.get("title"))
    params = mapping(record.get("params"))
    return Call(
        ref, call_id, started_ms, owner, method, title, params, is_on_password_field=passwords.is_named_by(params)
    )


def _read_stacks(archive: TraceArchive, member: str, notes: Notes) -> dict[str, tuple[StackFrame, ...]] | None:
    """By the id of each call. None if they cannot be read."""
    if member not in archive:
        return {}
    ref = f"{archive.name}/{member}"
    content = archive.content(member, limits.DOCUMENT_BYTES.value)
    if content is None:
        notes.remark(ref, limits.DOCUMENT_BYTES.exceeded("it"))
        return None
    stacks = {}
    try:
        document = msgspec.json.decode(content, type=_Stacks)
        files = [file.replace("\\", "/") for file in document.files]
        for call_id, frames in document.stacks:
            stack = []
            for place, _, _, name in frames:
                stack.append(StackFrame(files[place], (name or "").rpartition(".")[2]))
            stacks[str(call_id)] = tuple(stack)
    except (msgspec.DecodeError, UnicodeError, IndexError, RecursionError):
        notes.remark(ref, "the stacks cannot be read, so calls are told apart by their scripts alone")
        return None
    return stacks


def _is_cut_in(last: Call, stack_ids: list[str]) -> bool:
    """Calls that are never traced have stacks too, so a later stack alone shows no loss."""
    if last.failed is not None or last.method in _WAITS or not stack_ids:
        return False
    return stack_ids[-1].rpartition("@")[2] != last.id.rpartition("@")[2]
