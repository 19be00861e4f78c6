"""Reads the events that NXLog ships, whose own fields stand beside Sysmon's in one flat object.

The fields: https://docs.nxlog.co/agent/current/im/msvistalog.html
"""

from datetime import tzinfo

import msgspec
from msgspec import field

from afteraction.collectors.windows.sysmon.events import (
    LOG_CLEARED,
    SYSMON_PROVIDERS,
    Event,
    Payload,
    Scalar,
    integer,
    is_clearing,
    payload_of,
    required_id,
)
from afteraction.collectors.windows.sysmon.message import leading_field, message_fields
from afteraction.collectors.windows.sysmon.times import with_offset

_REGISTRY_EVENTS = (12, 13, 14)


class Document(Payload, kw_only=True, gc=False):
    """One event as NXLog writes it."""

    source_name: str
    event_id: Scalar = field(name="EventID")
    record_number: Scalar = None
    hostname: str | None = None
    event_time: str | None = None
    message: str | None = None


def event_of(ref: str, document: Document, zone: tzinfo) -> Event:
    """The event in a document. Raises ValueError if it has no EventID."""
    provider = document.source_name
    event_id = required_id(document.event_id)
    record_id = integer(document.record_number)
    event = Event(ref, provider, event_id, record_id, document.channel, document.hostname, None, document)
    if provider in SYSMON_PROVIDERS and document.utc_time is not None:
        _restore_displaced(document, event_id)
        return event
    event.system_time = with_offset(document.event_time, zone)
    rendered = message_fields(provider, event_id, document.message)
    if provider in SYSMON_PROVIDERS:
        event.payload = payload_of(provider, event_id, msgspec.to_builtins(document) | rendered)
    elif is_clearing(provider, event_id):
        event.payload = payload_of(provider, event_id, rendered)
        _restore_clearing(event, document)
    return event


def _restore_displaced(document: Document, event_id: int) -> None:
    """NXLog's own ProcessID and EventType displace Sysmon's, which are then only in the message."""
    if document.process_id is None:
        document.process_id = leading_field(document.message, "\nProcessId: ")
    if event_id in _REGISTRY_EVENTS and document.event_type in ("INFO", "ERROR"):
        document.event_type = leading_field(document.message, "\nEventType: ")


def _restore_clearing(event: Event, document: Document) -> None:
    payload = event.payload
    payload.subject_user_name = document.subject_user_name or payload.subject_user_name
    payload.subject_domain_name = document.subject_domain_name or payload.subject_domain_name
    if event.event_id == LOG_CLEARED and document.channel not in (None, "System"):
        # The cleared log's name has displaced that of the channel which the event is in.
        payload.channel = document.channel
        event.channel = "System"
