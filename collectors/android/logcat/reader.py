"""Reads Android's log: logcat output in any layout but `raw`, a bugreport, or an Android Studio export.

The format: https://developer.android.com/tools/logcat
"""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import takewhile

import pyarrow as pa
import pyarrow.compute as pc

from afteraction.collectors.android.logcat import bugreport, studio
from afteraction.collectors.android.logcat.columns import PlainRows, read_block
from afteraction.collectors.android.logcat.layouts import parse_line, parse_long_header
from afteraction.collectors.android.logcat.records import CAPTURE_ADVICE, Recorder
from afteraction.collectors.android.logcat.text import MARKER, LineReader
from afteraction.collectors.batches import batches
from afteraction.collectors.source import Notes, Source
from afteraction.collectors.streams import Block, head, head_text, text_blocks
from afteraction.schemas.errors import Unreadable

# Below this size, setting up Arrow's kernels takes longer than reading line by line.
COLUMN_BYTES = 48 << 10
_ZIP_MAGIC = b"PK\x03\x04"
_OPENING_LINES = 40
# `-v color` opens a line with a colour and resets it after the message, which `process` follows with the tag.
_COLOUR = re.compile(rb"^(?:\x1b\[[\d;]{0,16}m)+|\x1b\[0m(?=(?:  \([^\x1b\n]*\))?$)", re.MULTILINE)


def looks_like(source: Source) -> bool:
    """Whether the file begins as logcat output, a bugreport or an Android Studio export does."""
    if not source.path.is_file():
        return False
    if head(source).startswith(_ZIP_MAGIC):
        return bugreport.is_zipped_report(source)
    start = head_text(source)
    return studio.is_export(start) or _first_telling_line(start) is not None


def read(source: Source, notes: Notes) -> Iterator[pa.RecordBatch]:
    """Gives one event for each record, in the order of the file."""
    if source.path.is_dir():
        raise Unreadable(f"{source.name}: this is a folder; list the logcat file itself")
    if head(source).startswith(_ZIP_MAGIC):
        with bugreport.unzipped(source) as report:
            yield from _read_file(report, notes)
    else:
        yield from _read_file(source, notes)


def _read_file(source: Source, notes: Notes) -> Iterator[pa.RecordBatch]:
    recorder = Recorder(notes, source.opening_marker)
    is_before_marker = bool(source.opening_marker)
    for batch in _read_records(source, notes, recorder):
        if is_before_marker:
            place = pc.index(batch["ref"], recorder.marker_ref or "").as_py()
            is_before_marker = place < 0
            notes.before_marker_records += len(batch) if is_before_marker else place
        yield batch
    if not recorder.has_records:
        notes.aspects.clear()
        notes.problem(source.name, f"the log holds no record, so it vouches for nothing; {CAPTURE_ADVICE}")
    elif recorder.awaited_marker:
        notes.lost(
            source.name,
            "the log lacks the recorder's opening marker, so its records cannot be told from those of earlier "
            "episodes; record the episode again",
        )


def _read_records(source: Source, notes: Notes, recorder: Recorder) -> Iterator[pa.RecordBatch]:
    start = head_text(source)
    opening = _first_telling_line(start)
    if opening is None and studio.is_export(start):
        studio.read_export(source, notes, recorder)
        yield from batches(recorder.rows.values(), notes)
    elif opening and bugreport.opens_report(opening):
        blocks = bugreport.log_blocks(text_blocks(source, notes))
        yield from _read_text(blocks, bugreport.with_stated_facts(source, start), notes, recorder)
    else:
        yield from _read_text(text_blocks(source, notes), source, notes, recorder)


def _first_telling_line(start: str) -> str | None:
    """The first line that is a record, a buffer marker or the heading of a bugreport, if one comes early."""
    for line in start.split("\n", _OPENING_LINES)[:_OPENING_LINES]:
        text = _without_colour(line.rstrip("\r").encode()).decode()
        if parse_line(text) or parse_long_header(text) or MARKER.fullmatch(text) or bugreport.opens_report(text):
            return text
    return None


def _without_colour(data: bytes) -> bytes:
    return _COLOUR.sub(b"", data) if b"\x1b" in data else data


def _read_text(
    items: Iterable[Block | str], source: Source, notes: Notes, recorder: Recorder
) -> Iterator[pa.RecordBatch]:
    """Reads blocks of lines, among which a string begins a section of a bugreport."""
    reader = LineReader(source, notes, recorder)
    # Blocks wait here, each with the number of the line after it, while a command or a send in them may go on.
    waiting: deque[tuple[int, PlainRows | None]] = deque()
    for item in items:
        if isinstance(item, str):
            reader.end_sequence(is_last=False)
            recorder.section = item
            recorder.saw_buffer(bugreport.BUFFER_OF_SECTION.get(item))
            continue
        while waiting and waiting[0][0] <= reader.settled_before(item.first_line):
            yield from _packed(*waiting.popleft(), recorder, notes)
        waiting.append(_read_block(item, source.name, reader, recorder))
    reader.end_sequence(is_last=True)
    if reader.preamble:
        raise Unreadable(
            f"{source.name}: no line is a logcat record (the `raw` layout cannot be told from other text); "
            f"check the source's kind, or {CAPTURE_ADVICE}"
        )
    for end, plain in waiting:
        yield from _packed(end, plain, recorder, notes)


def _read_block(block: Block, name: str, reader: LineReader, recorder: Recorder) -> tuple[int, PlainRows | None]:
    """Reads a block. Gives the number of the line after it, and the events that were read in columns."""
    data = _without_colour(block.data)
    whole = data[: data.rfind(b"\n") + 1]
    plain = None
    if len(whole) >= COLUMN_BYTES:
        plain = read_block(Block(block.first_line, whole), name, reader, recorder)
    if plain:
        end = block.first_line + len(plain.batch)
    else:
        lines = whole.decode().split("\n")[:-1]
        end = block.first_line + len(lines)
        for number, text in enumerate(lines, block.first_line):
            reader.read(number, text)
    if len(whole) < len(data):
        reader.read_unfinished(end, data[len(whole) :].decode())
        end += 1
    return end, plain


def _packed(end: int, plain: PlainRows | None, recorder: Recorder, notes: Notes) -> Iterator[pa.RecordBatch]:
    """Takes the events of the lines before `end` from the recorder, and merges them with the plain ones."""
    numbers = list(takewhile(end.__gt__, recorder.rows))
    packed = batches(map(recorder.rows.pop, numbers), notes)
    if plain and len(plain.indices):
        yield plain.merged(numbers, list(packed))
    else:
        yield from packed
