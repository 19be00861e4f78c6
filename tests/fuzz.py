"""Fuzzes one reader with atheris, outside CI. Usage: python -m tests.fuzz KIND CORPUS_FOLDER [-max_total_time=600]

KIND is a kind of source, `manifest`, `typedstream` or `wechat-xml`. Seed the folder with small files of that kind.
A reader may refuse a file; any other exception, or rows that depend on the block size, is a finding to keep as a test.
"""

import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["afteraction"]):
    from afteraction.collectors.chat.wechat import app_xml
    from afteraction.collectors.macos.imessage.text import archived_text
    from afteraction.collectors.registry import reader_of
    from afteraction.collectors.source import Notes, Source
    from afteraction.schemas.errors import BundleRejected, Unreadable
    from afteraction.schemas.manifest import parse_manifest
    from afteraction.schemas.sources import BUILT_IN

    NAME = sys.argv.pop(1)
    READER = reader_of(BUILT_IN[NAME]) if NAME in BUILT_IN else None


def read_manifest(data):
    with suppress(BundleRejected):
        parse_manifest(data)


def read_typedstream(data):
    with suppress(ValueError):
        archived_text(data)


def read_wechat_xml(data):
    with suppress(ValueError):
        app_xml.record_items(app_xml.app_message(data.decode(errors="replace")))


DECODERS = {"manifest": read_manifest, "typedstream": read_typedstream, "wechat-xml": read_wechat_xml}


def rows_of(path, block_bytes):
    try:
        found = list(READER.read(Source(path=path, name=path.name, block_bytes=block_bytes, year=2026), Notes()))
    except Unreadable:
        return None
    if not BUILT_IN[NAME].is_log:
        return found
    for batch in found:
        batch.validate(full=True)
    return [ref for batch in found for ref in batch["ref"].to_pylist()]


def read_source(path, data):
    path.write_bytes(data)
    READER.looks_like(Source(path=path, name=path.name))
    rows = rows_of(path, 1 << 16)
    if BUILT_IN[NAME].is_log:
        assert rows == rows_of(path, 509)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        atheris.Setup(sys.argv, (lambda data: read_source(Path(scratch, "file"), data)) if READER else DECODERS[NAME])
        atheris.Fuzz()
