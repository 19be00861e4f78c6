"""Reads the events that Winlogbeat ships, raw or mapped to the Elastic Common Schema (ECS).

The schema: https://www.elastic.co/guide/en/ecs/current/
"""

from typing import Any

import msgspec
from msgspec import Struct, field

from afteraction.collectors.windows.sysmon.events import (
    SYSMON_PROVIDERS,
    Event,
    Payload,
    Scalar,
    integer,
    required_id,
)
from afteraction.collectors.windows.sysmon.message import sysmon_fields

# Sysmon's fields, each with the place to which Winlogbeat's Sysmon module moves it.
_ECS_PLACES = {
    "ProcessGuid": ("process", "entity_id"),
    "ProcessId": ("process", "pid"),
    "Image": ("process", "executable"),
    "CommandLine": ("process", "command_line"),
    "CurrentDirectory": ("process", "working_directory"),
    "OriginalFileName": ("process", "pe", "original_file_name"),
    "ParentProcessGuid": ("process", "parent", "entity_id"),
    "ParentProcessId": ("process", "parent", "pid"),
    "ParentImage": ("process", "parent", "executable"),
    "ParentCommandLine": ("process", "parent", "command_line"),
    "TargetFilename": ("file", "path"),
    "TargetObject": ("registry", "path"),
    "QueryName": ("dns", "question", "name"),
    "Protocol": ("network", "transport"),
    "SourceIp": ("source", "ip"),
    "SourcePort": ("source", "port"),
    "DestinationIp": ("destination", "ip"),
    "DestinationPort": ("destination", "port"),
    "DestinationHostname": ("destination", "domain"),
    "ID": ("error", "code"),
}
_HASH_PLACES = (("process", "hash"), ("hash",))
_INITIATED = {"egress": True, "outbound": True, "ingress": False, "inbound": False}


class _Winlog(Struct, gc=False):
    provider_name: str | None = None
    event_id: Scalar = None
    record_id: Scalar = None
    channel: str | None = None
    computer_name: str | None = None
    time_created: str | None = None
    event_data: Payload | None = None
    user_data: Payload | None = None


class _Summary(Struct, gc=False):
    provider: str | None = None
    code: Scalar = None


class Document(Struct, gc=False):
    """One event as Winlogbeat writes it. The untyped parts are ECS's, and are there only after mapping."""

    winlog: _Winlog
    timestamp: str | None = field(default=None, name="@timestamp")
    event: _Summary | None = None
    message: Any = None
    process: Any = None
    hash: Any = None
    user: Any = None
    file: Any = None
    registry: Any = None
    dns: Any = None
    network: Any = None
    source: Any = None
    destination: Any = None
    error: Any = None


class _TimedPayload(Payload, kw_only=True, gc=False):
    utc_time: str


class _RawWinlog(Struct, gc=False):
    provider_name: str
    event_id: int | str
    event_data: _TimedPayload
    record_id: Scalar = None
    channel: str | None = None
    computer_name: str | None = None
    time_created: str | None = None


class RawDocument(Struct, gc=False):
    """The usual `Document`: an event that was not mapped, so that nothing outside `winlog` needs decoding."""

    winlog: _RawWinlog
    timestamp: str | None = field(default=None, name="@timestamp")


def raw_event(ref: str, document: RawDocument) -> Event:
    """The event in a document that was not mapped. Raises ValueError if it has no EventID."""
    winlog = document.winlog
    return _event(ref, winlog.provider_name, winlog.event_id, winlog, document.timestamp, winlog.event_data)


def event_of(ref: str, document: Document) -> Event:
    """The event in a document. Raises ValueError if it names no provider or no EventID."""
    winlog = document.winlog
    provider = winlog.provider_name
    written_id = winlog.event_id
    if document.event:
        provider = provider or document.event.provider
        written_id = document.event.code if written_id is None else written_id
    if not provider:
        raise ValueError("the event names no provider")
    payload = winlog.event_data or winlog.user_data or Payload()
    if payload.utc_time is None and provider in SYSMON_PROVIDERS:
        payload = _unmapped(document, payload)
    return _event(ref, provider, written_id, winlog, document.timestamp, payload)


def _event(
    ref: str, provider: str, event_id: Scalar, winlog: _Winlog | _RawWinlog, timestamp: str | None, payload: Payload
) -> Event:
    return Event(
        ref=ref,
        provider=provider,
        event_id=required_id(event_id),
        record_id=integer(winlog.record_id),
        channel=winlog.channel,
        computer=winlog.computer_name,
        # `@timestamp` can be as late as the time of collection.
        system_time=winlog.time_created or timestamp,
        payload=payload,
    )


def _unmapped(document: Document, left_behind: Payload) -> Payload:
    """The payload of an event that was mapped to ECS, put together again."""
    fields: dict[str, object] = {"UtcTime": document.timestamp}
    for name, place in _ECS_PLACES.items():
        value = _found_at(document, place)
        if value is not None:
            fields[name] = value
    for place in _HASH_PLACES:
        if hashes := _found_at(document, place):
            fields["Hashes"] = ",".join(f"{name}={digest}" for name, digest in hashes.items())
    fields["Initiated"] = _INITIATED.get(_found_at(document, ("network", "direction")))
    if user := _found_at(document, ("user", "name")):
        domain = _found_at(document, ("user", "domain"))
        fields["User"] = f"{domain}\\{user}" if domain else user
    if "Image" not in fields and document.message:
        fields |= sysmon_fields(document.message)
    return msgspec.convert(fields | msgspec.to_builtins(left_behind), Payload)


def _found_at(document: Document, place: tuple[str, ...]) -> Any:
    value = getattr(document, place[0])
    for key in place[1:]:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value
