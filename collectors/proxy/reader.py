"""Reads a proxy's log, telling HAR, mitmproxy flows and Squid apart by content. Events are dated by their start."""

from collections.abc import Iterator

import pyarrow as pa

from afteraction.collectors.batches import Record, batches
from afteraction.collectors.proxy import har, mitmproxy, squid
from afteraction.collectors.source import Gap, Notes, Source
from afteraction.collectors.streams import head, head_text


def looks_like(source: Source) -> bool:
    """Whether the file begins as one of the three formats does."""
    if not source.path.is_file():
        return False
    start = head(source)
    if mitmproxy.recognises(start):
        return True
    if har.is_packed(start):
        return har.recognises_packed(start)
    text = head_text(source)
    return har.recognises(text) or squid.recognises(text)


def read(source: Source, notes: Notes) -> Iterator[pa.RecordBatch]:
    """Gives one event for each request or connection."""
    yield from batches(_records(source, notes), notes)
    if notes.cut:
        # Requests are logged as they end, so those after a cut may have begun at any time before it too.
        notes.gaps.append(Gap(None, None, notes.cut))


def raw_record(source: Source, number: int) -> str | None:
    """The flow that `name#number` names, without its secrets. None if there is none."""
    return mitmproxy.raw_record(source, number) if mitmproxy.recognises(head(source)) else None


def _records(source: Source, notes: Notes) -> Iterator[Record]:
    start = head(source)
    if mitmproxy.recognises(start):
        return mitmproxy.records(source, notes)
    if har.is_packed(start):
        return har.records(source, notes, packed=True)
    text = head_text(source)
    if har.opens_json(text) and not squid.recognises(text):
        return har.records(source, notes, packed=False)
    return squid.records(source, notes)
