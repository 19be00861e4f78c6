"""Finds Windows events in the rows that Azure Monitor's Log Analytics exports, as JSON or CSV.

The tables are WindowsEvent, Event, SecurityEvent and Syslog:
https://learn.microsoft.com/azure/azure-monitor/reference/tables-index
"""

import csv
import io
import re
from collections.abc import Iterator
from typing import Any

from afteraction.collectors.batches import Loss
from afteraction.collectors.json_records import decode_at
from afteraction.collectors.source import Notes, Source
from afteraction.collectors.streams import whole_text
from afteraction.collectors.windows.sysmon.events import MISSHAPEN, Event, integer, payload_of
from afteraction.collectors.windows.sysmon.xml import parse_event, parse_payload
from afteraction.schemas import limits

# The heading of a CSV export, with whichever separator a spreadsheet has saved it.
CSV_HEADING = r"(?=[^\n{<]{0,4096}\b(?:EventData|SyslogMessage)\b)[^\n{<]*\b(?:TimeGenerated|EventID|Computer)\b"
NO_EVENTS = "none of its rows is an event of Sysmon's"
_SEPARATORS = ",;\t"


def is_export(item: dict[str, Any]) -> bool:
    """Whether a JSON object is a row of one of the tables, or an answer that holds such rows."""
    is_row = "SyslogMessage" in item or "EventID" in item
    return is_row or "tables" in item or "records" in item


def json_events(ref: str, item: dict[str, Any]) -> Iterator[Event | Loss]:
    """The events of one row, of the query API's answer, or of a batch sent to an event hub."""
    if "records" in item:
        for index, row in enumerate(item["records"]):
            yield from _row_events(f"{ref}#/records/{index}", row)
    elif "tables" in item:
        for number, table in enumerate(item["tables"]):
            names = [column["name"] for column in table["columns"]]
            for index, cells in enumerate(table["rows"]):
                row = dict(zip(names, cells, strict=False))
                yield from _row_events(f"{ref}#/tables/{number}/rows/{index}", row)
        if item.get("error"):
            yield Loss(ref, "the query's answer says that it is incomplete; query a shorter time")
    else:
        yield from _row_events(ref, item)


def csv_events(source: Source, notes: Notes) -> Iterator[Event | Loss]:
    """The events of a CSV export from the portal."""
    is_empty = True
    for event in _csv_events(source, notes):
        is_empty = False
        yield event
    if is_empty:
        yield Loss(source.name, NO_EVENTS)


def _csv_events(source: Source, notes: Notes) -> Iterator[Event | Loss]:
    text = whole_text(source, notes)
    heading = re.search(f"^{CSV_HEADING}[^\n]*", text, re.MULTILINE)
    if heading is None:
        return
    lines_above = text.count("\n", 0, heading.start())
    if text[: heading.start()].strip():
        notes.remark(f"{source.name}:1", "text above the first record was passed over")
    csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_BYTES.value))
    separator = max(_SEPARATORS, key=heading[0].count)
    rows = csv.reader(io.StringIO(text[heading.start() :]), delimiter=separator, skipinitialspace=True)
    # The portal adds the zone to a time column's name, as in `TimeGenerated [UTC]`.
    names = [name.strip().removesuffix(" [UTC]") for name in next(rows)]
    while True:
        ref = f"{source.name}:{lines_above + rows.line_num + 1}"
        try:
            cells = next(rows, None)
        except csv.Error as error:
            yield Loss(ref, f"the row is not valid CSV ({error})")
            continue
        if cells is None:
            return
        if "".join(cells).strip():
            yield from _row_events(ref, dict(zip(names, cells, strict=False)))


def _row_events(ref: str, row: Any) -> Iterator[Event | Loss]:
    try:
        if row.get("SyslogMessage"):
            yield from _syslog_events(ref, row)
        else:
            yield _windows_event(ref, row)
    except MISSHAPEN:
        yield Loss(ref, "the row is not a Windows event with a provider, an EventID and readable EventData")


def _syslog_events(ref: str, row: dict[str, Any]) -> Iterator[Event | Loss]:
    """The event in a Syslog row. As in a syslog file, other programs' messages are no events."""
    text = row["SyslogMessage"].strip()
    is_sysmons = (row.get("ProcessName") or "sysmon").lower() == "sysmon"
    if is_sysmons and text.startswith("<"):
        yield parse_event(ref, text)
    elif is_sysmons and ("</Data>" in text or text.endswith("</Event>")):
        yield Loss(ref, "the start of this event is missing or damaged")
    elif "<Event><System>" in text:
        yield Loss(ref, "an event stands in a row of another program than sysmon")


def _windows_event(ref: str, row: dict[str, Any]) -> Event:
    provider = row.get("Provider") or row.get("Source") or row.get("EventSourceName")
    event_id = integer(row.get("EventID"))
    if not provider or event_id is None:
        raise ValueError("no provider or no EventID")
    return Event(
        ref=ref,
        provider=provider,
        event_id=event_id,
        record_id=integer(row.get("EventRecordId")),
        channel=row.get("Channel") or row.get("EventLog") or None,
        computer=row.get("Computer") or None,
        system_time=row.get("TimeGenerated"),
        payload=payload_of(provider, event_id, _event_data(row.get("EventData"))),
    )


def _event_data(written: Any) -> dict[str, object]:
    """The event's fields. WindowsEvent has them as an object or its JSON text, and the other tables as XML."""
    # The Azure CLI prints a null as `None`.
    if written in (None, "", "None"):
        return {}
    if isinstance(written, str):
        text = written.strip()
        written = parse_payload(text) if text.startswith("<") else decode_at(text, 0)[0]
    if not isinstance(written, dict):
        raise ValueError("EventData is damaged")
    return written
