"""Reads the plain lines of a large block with Arrow and NumPy, and hands all others to the `LineReader`.

A line is plain if its header is of no interest and its stamp differs from the line above only in the seconds.
Its time then follows from that line's, so years, zones and damage are dealt with in one place.
"""

import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from afteraction.collectors.android.logcat.layouts import STAMP, Header, plain_header
from afteraction.collectors.android.logcat.records import Recorder
from afteraction.collectors.android.logcat.text import LineReader
from afteraction.collectors.batches import batch_of_columns
from afteraction.collectors.streams import Block
from afteraction.schemas.times import SECOND_US

Flags = NDArray[np.bool_]
Integers = NDArray[np.int64]

_SAMPLED_LINES = 16


@dataclass(frozen=True)
class PlainRows:
    """A row for every line of a block, of which only those at `indices` are events."""

    first_line: int
    indices: Integers
    batch: pa.RecordBatch

    def merged(self, numbers: list[int], others: list[pa.RecordBatch]) -> pa.RecordBatch:
        """These events and others, in the order of their lines."""
        lines = np.concatenate([self.indices + self.first_line, np.array(numbers, np.int64)])
        rows = np.concatenate([self.indices, np.arange(len(numbers)) + len(self.batch)])
        order = pa.array(rows[np.argsort(lines, kind="stable")])
        both = pa.Table.from_batches([self.batch, *others])
        columns = zip(both.column_names, both.columns, strict=True)
        filled = {
            name: column.combine_chunks().take(order) for name, column in columns if column.null_count < len(both)
        }
        return batch_of_columns(len(order), **filled)


class _Shape(NamedTuple):
    """Where the parts of a stamp lie."""

    dot: int
    fraction_end: int
    width: int
    is_local: bool

    @classmethod
    def of(cls, stamp: re.Match[str]) -> "_Shape":
        return cls(stamp.end("seconds"), stamp.end("fraction"), stamp.end(), ":" in stamp["minute"])


def read_block(block: Block, name: str, reader: LineReader, recorder: Recorder) -> PlainRows | None:
    """Reads every line of a block, and gives the events that `recorder` did not get.

    Gives None, having read nothing, if the lines do not begin with stamps.
    """
    lines = block.line_array()
    shape = _usual_shape(lines)
    if shape is None:
        return None
    halves = pc.split_pattern(lines, ": ", max_splits=1)
    firsts = halves.offsets.to_numpy()
    header_ids, headers = _headers(halves.values.take(firsts[:-1]), shape)
    seconds_us, has_seconds, same_minute = _stamps(lines, shape)
    is_record = has_seconds & (np.diff(firsts) == 2) & np.array([bool(header) for header in headers])[header_ids]
    # A line with no `: ` is no record, and stands in for its own message.
    messages = halves.values.take(firsts[1:] - 1)
    is_plain = is_record & ~_watched(messages, header_ids, headers, recorder)
    is_plain[0] = False
    is_plain[1:] &= is_record[:-1] & same_minute
    times_us, monotonic = _walk(lines, block.first_line, shape, is_plain, seconds_us, reader, recorder)

    numbers = np.arange(len(lines)) + block.first_line
    ids = pa.array(header_ids)
    attrs = [header and orjson.dumps(recorder.attrs_of(header)) for header in headers]
    batch = batch_of_columns(
        len(lines),
        ref=pc.binary_join_element_wise(f"{name}:", pa.array(numbers).cast(pa.string()), ""),
        kind=pa.repeat("log", len(lines)),
        message=messages,
        process_pid=pa.array([header and header.pid for header in headers], pa.int64()).take(ids),
        attrs=pa.array(attrs, pa.string()).take(ids),
        device_time=pa.array(times_us, pa.timestamp("us", "UTC"), mask=monotonic),
        monotonic_s=pa.array(times_us / SECOND_US, mask=~monotonic),
    )
    return PlainRows(block.first_line, np.flatnonzero(is_plain), batch)


def _usual_shape(lines: pa.StringArray) -> _Shape | None:
    """The commonest shape of stamp among a sample of the lines."""
    shapes = []
    for index in range(0, len(lines), len(lines) // _SAMPLED_LINES + 1):
        stamp = STAMP.match(lines[index].as_py())
        if stamp and len(stamp["seconds"]) == 2:
            shapes.append(_Shape.of(stamp))
    return max(shapes, key=shapes.count, default=None)


def _headers(fronts: pa.StringArray, shape: _Shape) -> tuple[NDArray[np.int32], list[Header | None]]:
    """Each line's index into the distinct headers, which are few."""
    encoded = pc.binary_replace_slice(fronts.view(pa.binary()), 0, shape.width, b"").dictionary_encode()
    headers = [plain_header(text.decode(errors="replace")) for text in encoded.dictionary.to_pylist()]
    return encoded.indices.to_numpy(), headers


def _watched(
    messages: pa.StringArray, header_ids: NDArray[np.int32], headers: list[Header | None], recorder: Recorder
) -> Flags:
    """Which lines the recorder may make more of than a `log` event."""
    texts = [recorder.telling_text(header) if header else None for header in headers]
    watched = np.zeros(len(messages), np.bool_)
    for text in set(texts) - {None}:
        has_header = np.array([other == text for other in texts])
        rows = np.flatnonzero(has_header[header_ids])
        watched[rows] = pc.match_substring(messages.take(rows), text).to_numpy(zero_copy_only=False)
    return watched


def _stamps(lines: pa.StringArray, shape: _Shape) -> tuple[Integers, Flags, Flags]:
    """The seconds of each stamp, whether they are well formed, and whether the rest is as in the line above."""
    _, offsets, data = lines.buffers()
    text = np.frombuffer(data, np.uint8)
    # A line too short for a stamp has no header either, so what is read for it does not matter.
    starts = np.minimum(np.frombuffer(offsets, np.int32, len(lines)), len(text) - shape.width)
    stamps = sliding_window_view(text, shape.width)[starts]
    seconds_us = np.zeros(len(lines), np.int64)
    has_seconds = stamps[:, shape.dot] == ord(".")
    columns = [shape.dot - 2, shape.dot - 1, *range(shape.dot + 1, shape.fraction_end)]
    for place, column in enumerate(columns):
        digits = stamps[:, column] - np.uint8(ord("0"))
        has_seconds &= digits <= (5 if place == 0 and shape.is_local else 9)
        if place < 8:
            seconds_us += digits.astype(np.int64) * 10 ** (7 - place)
    stamps[:, shape.dot - 2 : shape.fraction_end] = 0
    minutes = stamps.view(f"S{shape.width}").ravel()
    return seconds_us, has_seconds, minutes[1:] == minutes[:-1]


def _walk(
    lines: pa.StringArray,
    first_line: int,
    shape: _Shape,
    is_plain: Flags,
    seconds_us: Integers,
    reader: LineReader,
    recorder: Recorder,
) -> tuple[Integers, Flags]:
    """Reads the lines that are not plain, and times the run of plain ones below each.

    A run below a line that turns out to have no time is read line by line too, and cleared in `is_plain`.
    """
    others = np.flatnonzero(~is_plain)
    ends = np.append(others[1:], len(lines))
    bases_us = np.zeros(len(others), np.int64)
    monotonic = np.zeros(len(others), np.bool_)
    own_us = seconds_us[others].tolist()
    last_us = seconds_us[ends - 1].tolist()
    texts = lines.take(others).to_pylist()
    for run, (index, end, text) in enumerate(zip(others.tolist(), ends.tolist(), texts, strict=True)):
        reader.read(first_line + index, text)
        if end == index + 1:
            continue
        stamp = reader.last_stamp
        time_us, from_boot = recorder.previous
        if stamp and time_us is not None and _Shape.of(stamp) == shape:
            bases_us[run] = time_us - own_us[run]
            monotonic[run] = from_boot
            recorder.previous = (time_us - own_us[run] + last_us[run], from_boot)
        else:
            is_plain[index:end] = False
            for number, skipped in enumerate(lines[index + 1 : end].to_pylist(), first_line + index + 1):
                reader.read(number, skipped)
    return np.repeat(bases_us, ends - others) + seconds_us, np.repeat(monotonic, ends - others)
