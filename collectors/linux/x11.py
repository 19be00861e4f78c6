"""Reads the log of keys, buttons and scrolls that the recorder takes from an X server.

It is JSON Lines, in the format that docs/linux-desktop.md describes. Records are numbered, and heartbeats among them
prove that the recorder was listening.
"""

from collections.abc import Iterator
from typing import Annotated

import msgspec
import pyarrow as pa

from afteraction.collectors.batches import Loss, Record, batches
from afteraction.collectors.source import Gap, Notes, Source
from afteraction.collectors.streams import head_text, numbered_lines
from afteraction.schemas.errors import Unreadable
from afteraction.schemas.times import LATEST_US, SECOND_US

# Heartbeats come every second. A busy machine may delay a few without losing anything.
LONGEST_SILENCE_US = 5 * SECOND_US

_Count = Annotated[int, msgspec.Meta(ge=0, lt=1 << 32)]


class Entry(msgspec.Struct, kw_only=True, frozen=True, tag_field="x11"):
    """One line of the log."""

    seq: _Count
    time_us: Annotated[int, msgspec.Meta(ge=0, le=LATEST_US)]


class Heartbeat(Entry, kw_only=True, frozen=True, tag="heartbeat"):
    """Says that all input before its time is in the log."""


class Altered(Entry, kw_only=True, frozen=True, tag="altered"):
    """Says that the file did not hold what the recorder had written to it."""


class Input(Entry, kw_only=True, frozen=True):
    device: str | None
    injected: bool | None
    modifiers: list[str]
    app: str | None
    window_title: str | None
    window_pid: _Count | None


class Key(Input, kw_only=True, frozen=True, tag="key"):
    keycode: _Count
    key: str | None
    text: str | None


class Button(Input, kw_only=True, frozen=True, tag="button"):
    button: _Count
    x: int
    y: int


class Scroll(Input, kw_only=True, frozen=True, tag="scroll"):
    direction: str
    x: int
    y: int


_DECODER: msgspec.json.Decoder[Entry] = msgspec.json.Decoder(Heartbeat | Altered | Key | Button | Scroll)


def looks_like(source: Source) -> bool:
    return source.path.is_file() and head_text(source).lstrip().startswith('{"x11":')


def read(source: Source, notes: Notes) -> Iterator[pa.RecordBatch]:
    return batches(_records(source, notes), notes)


def _records(source: Source, notes: Notes) -> Iterator[Record | Loss]:
    previous: Entry | None = None
    heartbeat_us: int | None = None
    for number, line in numbered_lines(source, notes):
        if not line.strip():
            continue
        ref = f"{source.name}:{number}"
        try:
            entry = _DECODER.decode(line)
        except (msgspec.DecodeError, RecursionError) as error:
            yield Loss(ref, f"not a record of an x11 log ({error})")
            continue
        if previous and entry.seq != previous.seq + 1:
            yield Loss(ref, f"record {entry.seq} follows record {previous.seq}")
        previous = entry
        if isinstance(entry, Altered):
            notes.lost(ref, "another program changed the file while it was recorded")
        if isinstance(entry, Heartbeat):
            _note_silence(notes, ref, heartbeat_us, entry.time_us)
            heartbeat_us = entry.time_us
        yield _record(ref, entry)
    if previous is None:
        raise Unreadable(f"{source.name} holds no x11 record; check its kind, and capture it with `afteraction record`")
    notes.gaps.append(Gap(heartbeat_us, None, f"{source.name}: its heartbeats stop; the recorder or X server ended"))


def _note_silence(notes: Notes, ref: str, earlier_us: int | None, later_us: int) -> None:
    if earlier_us is None:
        notes.gaps.append(Gap(None, later_us, f"{ref}: there is no heartbeat before this one"))
    elif later_us < earlier_us:
        notes.gaps.append(Gap(later_us, earlier_us, f"{ref}: the clock was set back"))
    elif later_us - earlier_us > LONGEST_SILENCE_US:
        seconds = (later_us - earlier_us) / SECOND_US
        notes.gaps.append(Gap(earlier_us, later_us, f"{ref}: there was no heartbeat for {seconds:.0f} s"))


def _record(ref: str, entry: Entry) -> Record:
    if isinstance(entry, Key):
        kind, message = "input.key", f"key {entry.key or entry.keycode}"
    elif isinstance(entry, Button):
        kind, message = "input.button", f"button {entry.button} at ({entry.x}, {entry.y})"
    elif isinstance(entry, Scroll):
        kind, message = "input.scroll", f"scroll {entry.direction} at ({entry.x}, {entry.y})"
    else:
        return Record(ref, "log", type(entry).__name__.lower(), device_time=entry.time_us)
    attrs = msgspec.structs.asdict(entry)
    for name in ("seq", "time_us", "app"):
        del attrs[name]
    if entry.app:
        message += f" in {entry.app}"
    return Record(ref, kind, message, app=entry.app, attrs=attrs, device_time=entry.time_us)
