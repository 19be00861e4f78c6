r"""Mends the JSON of Telegram Desktop's exports, which write a control character as `\x0C`. JSON has no such escape."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from afteraction.collectors.json_records import JsonRecord, json_records
from afteraction.collectors.source import Notes, Source
from afteraction.collectors.streams import text_blocks
from afteraction.schemas import limits
from afteraction.system.scratch import scratch_folder

# An escaped backslash is matched too, so that an x after it is left alone.
_ESCAPE = re.compile(rb"\\(?:\\|x([0-9A-Fa-f]{2}))")


def mended_records(source: Source, notes: Notes) -> Iterator[JsonRecord]:
    """Yields the file's JSON records from a mended copy, in which every line keeps its number."""
    with scratch_folder() as scratch:
        copy = Path(scratch, "result.json")
        with copy.open("wb") as file:
            for block in text_blocks(source, notes, line_limit=limits.DOCUMENT_BYTES):
                file.write(_ESCAPE.sub(_as_json, block.data))
        yield from json_records(replace(source, path=copy), notes)


def _as_json(escape: re.Match[bytes]) -> bytes:
    return rb"\u00" + escape[1] if escape[1] else escape[0]
