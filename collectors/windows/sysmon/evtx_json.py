"""Reads an event from the JSON in which the evtx library gives a record's XML."""

from msgspec import Raw, Struct, field
from msgspec.json import Decoder

from afteraction.collectors.windows.sysmon.events import (
    SYSMON_PROVIDERS,
    Event,
    Payload,
    Scalar,
    integer,
    is_clearing,
    payload_of,
    required_id,
)


class _Attributes(Struct, rename="pascal", gc=False):
    name: str | None = None
    system_time: str | None = None


class _Element(Struct, gc=False):
    """An XML element that has attributes. One without them is given as its text alone."""

    attributes: _Attributes = field(default_factory=_Attributes, name="#attributes")
    text: Scalar = field(default=None, name="#text")


class _System(Struct, rename="pascal", gc=False):
    provider: _Element
    event_id: int | str | _Element = field(name="EventID")
    record_id: Scalar = field(default=None, name="EventRecordID")
    time_created: _Element | None = None
    channel: str | None = None
    computer: str | None = None


class _Body(Struct, rename="pascal"):
    system: _System
    # What it holds depends on the provider, so it is decoded once that is known.
    event_data: Raw = Raw(b"null")
    user_data: object = None


class _Document(Struct, rename="pascal"):
    event: _Body


_DOCUMENT = Decoder(_Document)
_PAYLOAD: Decoder[Payload | None] = Decoder(Payload | None)


def event_of(ref: str, text: str | bytes) -> Event:
    """The event in a record's JSON. Raises ValueError if there is none."""
    body = _DOCUMENT.decode(text).event
    system = body.system
    provider = system.provider.attributes.name
    if not provider:
        raise ValueError("the event names no provider")
    event_id = required_id(system.event_id.text if isinstance(system.event_id, _Element) else system.event_id)
    return Event(
        ref=ref,
        provider=provider,
        event_id=event_id,
        record_id=integer(system.record_id),
        channel=system.channel,
        computer=system.computer,
        system_time=system.time_created.attributes.system_time if system.time_created else None,
        payload=_payload(body, provider, event_id),
    )


def _payload(body: _Body, provider: str, event_id: int) -> Payload:
    """The fields in EventData, or in the one element of UserData."""
    if provider not in SYSMON_PROVIDERS and not is_clearing(provider, event_id):
        return Payload()
    if payload := _PAYLOAD.decode(body.event_data):
        return payload
    if isinstance(body.user_data, dict):
        for name, element in body.user_data.items():
            if name != "#attributes" and isinstance(element, dict):
                return payload_of(provider, event_id, element)
    return Payload()
