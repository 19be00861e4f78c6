"""Reads the JSON that `signal-cli receive` prints, plain or wrapped in JSON-RPC.

Format: https://github.com/AsamK/signal-cli/blob/master/man/signal-cli-jsonrpc.5.adoc
"""

import re
from collections.abc import Iterator, Sequence

import pyarrow as pa

from afteraction.collectors.batches import Loss, Record, batches
from afteraction.collectors.chat.entries import DatedLoss, Entry, Item, present, summary
from afteraction.collectors.chat.message_log import LogFormat, json_head, or_loss
from afteraction.collectors.chat.node import Node
from afteraction.collectors.chat.signal.message import MILLISECOND_US, Person, Version, person, read_version
from afteraction.collectors.chat.signal.state import APP, Fact, fold
from afteraction.collectors.source import Notes, Source
from afteraction.schemas.rows import Row

_HEAD = re.compile(r'"envelope"\s*:\s*\{\s*"(?:source\w*|timestamp|\w+Message|server\w+Timestamp)"')
_WITHOUT_MESSAGE = {
    "receiptMessage": "receipt",
    "typingMessage": "typing",
    "callMessage": "call",
    "syncMessage": "sync",
}


def looks_like(source: Source) -> bool:
    return bool(_HEAD.search(json_head(source)))


def read(source: Source, notes: Notes) -> Iterator[pa.RecordBatch]:
    """Yields one event for each envelope, dated by the server, or by its sender in old versions."""
    return batches(_FORMAT.events(source, notes), notes)


def final_state(sources: Sequence[Source], notes: Notes) -> list[Row]:
    """Gives the messages, attachments and chats that one device's logs leave standing."""
    return fold(_FORMAT.facts(sources), notes)


def _is_delivery(node: Node) -> bool:
    return node.has("envelope") or (node.has("exception") and node.has("account"))


def _owns(node: Node) -> bool:
    is_answer = "result" in node.fields or "error" in node.fields
    return _is_delivery(node) or (node.has("jsonrpc") and (is_answer or node.fields.get("method") == "receive"))


def _parse(node: Node, source: Source) -> Iterator[Item[Fact]]:
    if _is_delivery(node):
        yield _delivery(node, node.ref, source)
    elif node.has("method"):
        params = node.child("params")
        yield _delivery(params.child("result") or params, node.ref, source)
    else:
        yield from _answer(node, source)


def _answer(node: Node, source: Source) -> Iterator[Item[Fact]]:
    """Parses the answer to a request. That to `receive` lists deliveries, and others say nothing of messages."""
    results = node.children("result") if isinstance(node.fields.get("result"), list) else []
    if any(map(_is_delivery, results)):
        for result in results:
            yield from or_loss(result, lambda one: [_delivery(one, one.ref, source)])
    else:
        outcome = "error" if node.has("error") else "result"
        yield Entry(Record(node.ref, "log", f"JSON-RPC {outcome}", app=APP, attrs={"type": f"rpc_{outcome}"}))


def _delivery(node: Node, ref: str, source: Source) -> Item[Fact]:
    envelope = node.child("envelope")
    if node.has("exception"):
        return _undecrypted(node.child("exception"), envelope, ref)
    if not envelope:
        raise ValueError("it has no envelope")
    written_account = node.text("account") or source.account
    account = source.address(written_account) if written_account else None
    author = person(envelope, "source", source)
    version = read_version(envelope, ref, account, source)
    if version is None:
        return Entry(_plain_event(envelope, ref, author, account), [author], live=True)
    target = version.content.target
    facts: list[Fact | None] = [version, author, version.destination, target.author if target else None]
    return Entry(_message_event(version), [fact for fact in facts if fact], live=True)


def _undecrypted(exception: Node, envelope: Node, ref: str) -> Loss | DatedLoss:
    loss = Loss(ref, summary("signal-cli could not decrypt a message", exception.text("type")))
    time_us = _time(envelope)
    return DatedLoss(loss, time_us, time_us + MILLISECOND_US) if time_us else loss


def _time(envelope: Node) -> int | None:
    return envelope.time("serverReceivedTimestamp", MILLISECOND_US) or envelope.time("timestamp", MILLISECOND_US)


def _plain_event(envelope: Node, ref: str, author: Person, account: str | None) -> Record:
    record_type = next((name for field, name in _WITHOUT_MESSAGE.items() if envelope.has(field)), "envelope")
    return Record(
        ref,
        "log",
        f"{record_type} from {author.number or author.uuid or 'an unknown sender'}",
        app=APP,
        attrs=present(type=record_type, account=account, sender=author.number, sender_uuid=author.uuid),
        device_time=_time(envelope),
    )


def _action(version: Version) -> str:
    if version.deletes:
        return "deleted"
    if version.edits:
        return "edited"
    return "sent" if version.destination else "received"


def _message_event(version: Version) -> Record:
    content, destination = version.content, version.destination
    party = destination or version.author
    address = party.number or party.uuid
    action = _action(version)
    is_message = content.kind not in ("reaction", "system")
    heading = f"{action} {'to' if destination else 'from'} {address or version.group_id or 'an unknown party'}"
    original_at = version.edits or version.deletes or version.sent_at
    return Record(
        version.ref,
        f"message.{action}" if is_message else "log",
        summary(heading, None if version.deletes else content.body or content.emoji or f"[{content.kind}]"),
        app=APP,
        attrs=present(
            type="deletion" if version.deletes else content.kind,
            account=version.account,
            message_id=str(original_at // MILLISECOND_US),
            sender=version.author.number,
            sender_uuid=version.author.uuid,
            recipient=address if destination else None,
            group_id=version.group_id,
            server_received_ms=version.received_at and version.received_at // MILLISECOND_US,
        ),
        device_time=version.dated_at,
    )


_FORMAT = LogFormat("signal-cli JSON output", looks_like, _owns, _parse)
