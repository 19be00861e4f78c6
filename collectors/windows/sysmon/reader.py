"""Reads Sysmon's log, and the System channel that records its clearing, from any container they are saved in.

The events are specified at https://learn.microsoft.com/sysinternals/downloads/sysmon.
"""

import re
from collections.abc import Iterator

import pyarrow as pa

from afteraction.collectors.batches import batches
from afteraction.collectors.source import Notes, Source
from afteraction.collectors.streams import head, head_text
from afteraction.collectors.windows.sysmon import evtx, json, log_analytics, syslog, xml
from afteraction.collectors.windows.sysmon.coverage import Ledger
from afteraction.schemas.errors import Unreadable

_FIRST_RECORD = re.compile(
    r'^(?:(?P<json>[ \t]*(?:\{\s*"|\[\s*[{\]]))'
    rf"|(?P<syslog>{syslog.PREFIX})"
    r"|(?P<xml>[ \t-]*<(?:\?xml|Events?[\s>/]))"
    rf"|(?P<csv>{log_analytics.CSV_HEADING}))",
    re.MULTILINE,
)
_SIGNS = {
    "csv": re.compile(r"Microsoft-Windows-|Linux-Sysmon"),
    "json": re.compile(
        r'"(?:winlog"\s*:\s*\{|(?:EventRecordID|RecordNumber|ProviderName|SourceModuleType)"\s*:)'
        r'|"EventData"|Linux-Sysmon|"SyslogMessage"\s*:\s*"<Event'
    ),
    "syslog": re.compile(r"sysmon(?:\[\d+\])?: <Event|Linux-Sysmon|sysmon\[\d+\]: Sysmon v"),
    "xml": re.compile(r"<Event(?:\s[^<>]*)?>[\s-]*<System>|<Events\s*(?:/>|>\s*</Events>)"),
}
_CONTAINERS = {
    "csv": log_analytics.csv_events,
    "evtx": evtx.events,
    "json": json.events,
    "syslog": syslog.events,
    "xml": xml.events,
}


def looks_like(source: Source) -> bool:
    """Whether the file begins as one of the containers of Windows events does."""
    if not source.path.is_file():
        return False
    container = _container(source)
    return container == "evtx" or _SIGNS[container].search(head_text(source)) is not None


def read(source: Source, notes: Notes) -> Iterator[pa.RecordBatch]:
    """Gives one event for each record, in the order of the file."""
    if source.path.is_dir():
        raise Unreadable(f"{source.name} is a folder; list each event log in it as a source of its own")
    container = _container(source)
    ledger = Ledger(source.name, oldest_first=container in ("evtx", "syslog"))
    yield from batches(ledger.records(_CONTAINERS[container](source, notes), notes), notes)
    if not ledger.count and (fault := next((problem for problem in notes.problems if problem.lost), None)):
        raise Unreadable(
            f"{source.name} holds no readable Windows event ({fault.reason}); export it again with `wevtutil epl`"
        )
    ledger.settle(notes)


def raw_record(source: Source, number: int) -> str | None:
    """The record that `name#number` names in an .evtx file, as JSON."""
    return evtx.raw_record(source, number) if _container(source) == "evtx" else None


def _container(source: Source) -> str:
    if head(source).startswith(evtx.FILE_MAGIC):
        return "evtx"
    first = _FIRST_RECORD.search(head_text(source))
    return first.lastgroup if first and first.lastgroup else "xml"
