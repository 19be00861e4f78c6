"""Finds Windows events in the JSON of Winlogbeat, NXLog, Log Analytics, PowerShell and the evtx library."""

import re
from collections.abc import Iterator
from datetime import tzinfo
from typing import Any

import msgspec

from afteraction.collectors.batches import Loss
from afteraction.collectors.json_records import Damage, typed_records
from afteraction.collectors.source import Notes, Source
from afteraction.collectors.streams import head_text
from afteraction.collectors.windows.sysmon import evtx_json, log_analytics, nxlog, winlogbeat
from afteraction.collectors.windows.sysmon.events import MISSHAPEN, Event, integer, payload_of, required_id
from afteraction.collectors.windows.sysmon.message import message_fields
from afteraction.collectors.windows.sysmon.times import with_offset

_LOSSY = "PowerShell's JSON has an event's fields only as text; prefer `wevtutil epl`"
_EMPTY_ARRAY = re.compile(r"\[\s*\]")


def events(source: Source, notes: Notes) -> Iterator[Event | Loss]:
    """The events of a JSON file. Its records may be of several shapes."""
    start = head_text(source)
    zone = source.zone
    is_empty = True
    has_rows = False
    has_warned = False
    for ref, item in typed_records(source, notes, _usual_shape(start)):
        try:
            if isinstance(item, winlogbeat.RawDocument):
                yield winlogbeat.raw_event(ref, item)
            elif isinstance(item, nxlog.Document):
                yield nxlog.event_of(ref, item, zone)
            elif isinstance(item, winlogbeat.Document):
                yield winlogbeat.event_of(ref, item)
            elif isinstance(item, Damage):
                yield Loss(ref, item.reason)
            elif isinstance(item, dict):
                if "ProviderName" in item and not has_warned:
                    notes.remark(ref, _LOSSY)
                    has_warned = True
                has_rows = True
                for event in _events_of_any_shape(ref, item, zone):
                    is_empty = False
                    yield event
                continue
        except MISSHAPEN:
            yield Loss(ref, "the JSON object is not a Windows event with a provider and an EventID")
        is_empty = False
    if is_empty and has_rows:
        yield Loss(source.name, log_analytics.NO_EVENTS)
    elif is_empty and not _EMPTY_ARRAY.search(start):
        yield Loss(source.name, "it has no JSON record")


def _usual_shape(start: str) -> type[object]:
    """The structure that most lines of a file will fit, going by its head. It decides only how fast they are read."""
    if '"SourceName"' in start:
        return nxlog.Document
    if '"UtcTime"' in start:
        return winlogbeat.RawDocument
    return winlogbeat.Document


def _events_of_any_shape(ref: str, item: dict[str, Any], zone: tzinfo) -> Iterator[Event | Loss]:
    if "winlog" in item:
        yield winlogbeat.event_of(ref, msgspec.convert(item, winlogbeat.Document))
    elif "SourceName" in item:
        yield nxlog.event_of(ref, msgspec.convert(item, nxlog.Document), zone)
    elif "ProviderName" in item:
        yield _powershell_event(ref, item, zone)
    elif log_analytics.is_export(item):
        yield from log_analytics.json_events(ref, item)
    else:
        yield evtx_json.event_of(ref, msgspec.json.encode(item))


def _powershell_event(ref: str, item: dict[str, Any], zone: tzinfo) -> Event:
    """The event in what `Get-WinEvent | ConvertTo-Json` writes."""
    provider = item["ProviderName"]
    event_id = required_id(item["Id"])
    created = item.get("TimeCreated")
    if isinstance(created, dict):
        created = created.get("value")
    return Event(
        ref=ref,
        provider=provider,
        event_id=event_id,
        record_id=integer(item.get("RecordId")),
        channel=item.get("LogName"),
        computer=item.get("MachineName"),
        system_time=with_offset(created, zone),
        payload=payload_of(provider, event_id, message_fields(provider, event_id, item.get("Message"))),
    )
