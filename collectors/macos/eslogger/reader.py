"""Reads the JSON that macOS's eslogger prints for Endpoint Security events.

Apple promises no stable structure, so fields are told by their shape and `version` is never consulted.
Format: eslogger(1), https://manp.gs/mac/1/eslogger
"""

import json
from collections.abc import Iterator
from typing import Any

import msgspec
import pyarrow as pa

from afteraction.collectors.batches import Record, batches
from afteraction.collectors.instants import instant
from afteraction.collectors.json_records import Damage, typed_records
from afteraction.collectors.macos.eslogger.meanings import meaning_of, record_of
from afteraction.collectors.macos.eslogger.messages import Message
from afteraction.collectors.macos.eslogger.sequence import Counters
from afteraction.collectors.source import Notes, Source
from afteraction.collectors.streams import head_text
from afteraction.schemas.errors import Unreadable

_NOT_PERMITTED = "ES_NEW_CLIENT_RESULT_ERR_NOT_PERMITTED"
# The log does not list the events that were subscribed to, so only seeing one proves that it was.
_ASPECTS = ("exec", "open")


def looks_like(source: Source) -> bool:
    """Whether the file begins with an eslogger message, or with eslogger's refusal to start."""
    if not source.path.is_file():
        return False
    start = head_text(source)
    if "\0" in start[:256]:
        return False
    return ('"audit_token"' in start and '"seq_num"' in start) or _NOT_PERMITTED in start[:1024]


def read(source: Source, notes: Notes) -> Iterator[pa.RecordBatch]:
    """Gives one event for each message, in the order of the file."""
    counters = Counters(notes)
    yield from batches(_records(source, notes, counters), notes)
    if not counters.events_seen:
        raise Unreadable(_why_no_events(source, notes))
    counters.close_loss(None)
    notes.numbering = counters.numbering()
    for event in _ASPECTS:
        if event in counters.events_seen:
            notes.aspects[event] = None


def _records(source: Source, notes: Notes, counters: Counters) -> Iterator[Record]:
    for ref, item in typed_records(source, notes, Message):
        if isinstance(item, Damage):
            counters.unreadable(ref, item.reason)
            continue
        try:
            message = item if isinstance(item, Message) else _message_of(item)
            time_us = instant(message.time)
            if time_us is None:
                raise ValueError("its time is not valid")
            (event,) = message.event
            meaning = meaning_of(event, message.event[event], message.process)
        except (ValueError, RecursionError) as error:
            counters.unreadable(ref, f"not an eslogger event ({str(error)[:200]})")
            continue
        if meaning.doubt:
            notes.remark(ref, meaning.doubt)
        counters.advance(ref, time_us, event, message.global_seq_num, message.seq_num)
        yield record_of(ref, time_us, meaning, message.process)


def _message_of(item: dict[str, Any]) -> Message:
    """The message in an object that was parsed whole. A message keeps its body as JSON, so that is written again."""
    event = item.get("event")
    if isinstance(event, dict):
        bodies = {name: msgspec.Raw(json.dumps(body)) for name, body in event.items()}
        item = item | {"event": bodies}
    return msgspec.convert(item, Message)


def _why_no_events(source: Source, notes: Notes) -> str:
    if _NOT_PERMITTED in head_text(source):
        return (
            f"{source.name} holds only eslogger's refusal to start ({_NOT_PERMITTED}); give Full Disk Access to the "
            "app that starts it (System Settings > Privacy & Security), and capture again as root"
        )
    cause = f" ({notes.problems[0].ref}: {notes.problems[0].reason})" if notes.problems else ""
    return (
        f"{source.name} holds no eslogger event{cause}; check its kind, and save eslogger's standard output unchanged"
    )
