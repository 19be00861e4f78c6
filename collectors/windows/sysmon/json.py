"""Finds Windows events in the JSON of Winlogbeat, NXLog, PowerShell and the evtx library."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime, tzinfo
from typing import Any

from afteraction.collectors.batches import Loss
from afteraction.collectors.json_records import Damage, JsonRecord, json_records
from afteraction.collectors.source import Notes, Source
from afteraction.collectors.streams import head_text
from afteraction.collectors.windows.sysmon import log_analytics
from afteraction.collectors.windows.sysmon.events import SYSMON_PROVIDERS, Data, Event, integer, is_clearing
from afteraction.collectors.windows.sysmon.message import clearing_fields, leading_field, sysmon_fields
from afteraction.schemas import times

_LOSSY = "PowerShell's JSON has an event's fields only as text; prefer `wevtutil epl`"
_DOTNET_DATE = re.compile(r"/Date\((-?\d{1,15})(?:[+-]\d{4})?\)/")
# Where Winlogbeat's Sysmon module moves each field: https://www.elastic.co/guide/en/ecs/current/.
_ECS_FIELDS = {
    "process": {
        "entity_id": "ProcessGuid",
        "pid": "ProcessId",
        "executable": "Image",
        "command_line": "CommandLine",
        "working_directory": "CurrentDirectory",
        "pe": {"original_file_name": "OriginalFileName"},
        "hash": {"sha256": "Sha256"},
        "parent": {
            "entity_id": "ParentProcessGuid",
            "pid": "ParentProcessId",
            "executable": "ParentImage",
            "command_line": "ParentCommandLine",
        },
    },
    "hash": {"sha256": "Sha256"},
    "file": {"path": "TargetFilename"},
    "registry": {"path": "TargetObject"},
    "dns": {"question": {"name": "QueryName"}},
    "network": {"transport": "Protocol"},
    "source": {"ip": "SourceIp", "port": "SourcePort"},
    "destination": {"ip": "DestinationIp", "port": "DestinationPort", "domain": "DestinationHostname"},
    "error": {"code": "ID"},
}


def events(source: Source, notes: Notes) -> Iterator[Event | Loss]:
    is_empty = True
    for event in events_of(json_records(source, notes), source, notes):
        is_empty = False
        yield event
    if is_empty and not re.search(r"\[\s*\]", head_text(source)):
        yield Loss(source.name, "it has no JSON record")


def events_of(records: Iterable[JsonRecord], source: Source, notes: Notes) -> Iterator[Event | Loss]:
    zone, warned = source.zone, False
    for ref, item in records:
        if isinstance(item, Damage):
            yield Loss(ref, item.reason)
            continue
        try:
            if "winlog" in item:
                yield _from_winlogbeat(ref, item)
            elif "SourceName" in item:
                yield _from_nxlog(ref, item, zone)
            elif "ProviderName" in item:
                yield _from_powershell(ref, item, zone)
                if not warned and all(problem.reason != _LOSSY for problem in notes.problems):
                    notes.remark(ref, _LOSSY)
                warned = True
            elif log_analytics.is_export(item):
                yield from log_analytics.json_events(ref, item)
            else:
                yield from_evtx_json(ref, item)
        except (KeyError, TypeError, AttributeError, ValueError):
            yield Loss(ref, "the JSON object is not a Windows event with a provider and an EventID")


def _event_id(value: Any) -> int:
    event_id = integer(value)
    if event_id is None:
        raise ValueError("no EventID")
    return event_id


def from_evtx_json(ref: str, item: Data) -> Event:
    """An event as the evtx library writes it. Raises KeyError, TypeError, AttributeError or ValueError if it is not."""
    event = item["Event"]
    system = event["System"]
    written_id = system["EventID"]
    data = event.get("EventData") or next(
        (value for name, value in (event.get("UserData") or {}).items() if name != "#attributes"), None
    )
    return (
        ref,
        system["Provider"]["#attributes"]["Name"],
        _event_id(written_id["#text"] if isinstance(written_id, dict) else written_id),
        integer(system.get("EventRecordID")),
        system.get("Channel"),
        system.get("Computer"),
        (system.get("TimeCreated") or {}).get("#attributes", {}).get("SystemTime"),
        data if isinstance(data, dict) else {},
    )


def _from_winlogbeat(ref: str, item: Data) -> Event:
    winlog = item["winlog"]
    get = winlog.get
    provider = get("provider_name") or item["event"]["provider"]
    event_id = _event_id(get("event_id") or item.get("event", {}).get("code", get("event_id")))
    data = get("event_data") or get("user_data") or {}
    if "UtcTime" not in data and provider in SYSMON_PROVIDERS:
        data = _unmapped(item, data)
    # `@timestamp` can be as late as the time of collection.
    system_time = get("time_created") or item.get("@timestamp")
    return ref, provider, event_id, integer(get("record_id")), get("channel"), get("computer_name"), system_time, data


def _unmapped(item: Data, left_behind: Data) -> Data:
    """The fields of an event that was mapped to ECS, under Sysmon's names again."""
    data = {"UtcTime": item.get("@timestamp")}
    _collect(item, _ECS_FIELDS, data)
    if sha256 := data.pop("Sha256", None):
        data["Hashes"] = f"SHA256={sha256}"
    user = item.get("user") or {}
    if name := user.get("name"):
        data["User"] = f"{user['domain']}\\{name}" if user.get("domain") else name
    if "Image" not in data and (message := item.get("message")):
        data |= sysmon_fields(message)
    return data | left_behind


def _collect(item: Data, layout: Data, data: Data) -> None:
    for key, meaning in layout.items():
        if (value := item.get(key)) is None:
            continue
        if isinstance(meaning, str):
            data[meaning] = value
        elif isinstance(value, dict):
            _collect(value, meaning, data)


def _from_nxlog(ref: str, item: Data, zone: tzinfo) -> Event:
    get = item.get
    provider, event_id, channel = item["SourceName"], _event_id(item["EventID"]), get("Channel")
    data, system_time = item, None
    if provider in SYSMON_PROVIDERS and "UtcTime" in item:
        # NXLog's own ProcessID and EventType displace Sysmon's, which are then only in the message.
        if get("ProcessId") is None:
            item["ProcessId"] = leading_field(get("Message"), "\nProcessId: ")
        if 12 <= event_id <= 14 and get("EventType") in ("INFO", "ERROR"):
            item["EventType"] = leading_field(get("Message"), "\nEventType: ")
    else:
        system_time = _zoned(get("EventTime"), zone)
        data = _message_fields(provider, event_id, get("Message"))
        if provider in SYSMON_PROVIDERS:
            data = item | data
        elif is_clearing(provider, event_id):
            data |= {name: item[name] for name in ("SubjectUserName", "SubjectDomainName") if name in item}
            if event_id == 104 and channel not in (None, "System"):
                # The cleared log's name has displaced that of the channel which the event is in.
                data["Channel"], channel = channel, "System"
    return ref, provider, event_id, integer(get("RecordNumber")), channel, get("Hostname"), system_time, data


def _from_powershell(ref: str, item: Data, zone: tzinfo) -> Event:
    get = item.get
    provider, event_id, created = item["ProviderName"], _event_id(item["Id"]), get("TimeCreated")
    system_time = _zoned(created.get("value") if isinstance(created, dict) else created, zone)
    data = _message_fields(provider, event_id, get("Message"))
    return ref, provider, event_id, integer(get("RecordId")), get("LogName"), get("MachineName"), system_time, data


def _message_fields(provider: str, event_id: int, message: str | None) -> Data:
    if message and provider in SYSMON_PROVIDERS:
        return sysmon_fields(message)
    return clearing_fields(message) if message and is_clearing(provider, event_id) else {}


def _zoned(written: str | None, zone: tzinfo) -> str | None:
    """A time in ISO 8601 with an offset. One that has none is in the device's zone."""
    if not written:
        return None
    try:
        if dotnet := _DOTNET_DATE.fullmatch(written):
            return times.to_datetime(times.from_unix(int(dotnet[1]), 1000)).isoformat()
        moment = datetime.fromisoformat(written)
    except ValueError:
        return None
    return (moment if moment.tzinfo else moment.replace(tzinfo=zone)).isoformat()
