"""Reads one sample of an Inspect log, in either of its forms.

The format: https://inspect.aisi.org.uk/eval-logs.html
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from afteraction.collectors.source import Source
from afteraction.collectors.trajectories import inspect_archive
from afteraction.collectors.trajectories.claims import signals_of
from afteraction.collectors.trajectories.fields import Fields, Record
from afteraction.collectors.trajectories.inspect_archive import SampleKey
from afteraction.collectors.trajectories.inspect_speakers import Speakers, calls_in
from afteraction.collectors.trajectories.screenshots import Screenshots
from afteraction.collectors.trajectories.turns import Call, Moment, Part, Turn, paragraphs, step_of
from afteraction.schemas.errors import Unreadable
from afteraction.schemas.steps import Answer

_ATTACHMENT = "attachment://"
_MOST_IDS_SHOWN = 5


@dataclass
class _Reply:
    """A message of the agent's, and the last image that its calls returned."""

    ref: str
    message: Record
    moment: Moment
    image: object = None
    is_subagents: bool = False
    # The ids of the calls that met an error.
    refused: set[str] = field(default_factory=set)


def recognises(record: Record) -> bool:
    return isinstance(record.get("eval"), dict) and ("status" in record or "samples" in record)


def read(ref: str, document: Record, fields: Fields) -> Part:
    """Reads a log in the JSON form."""
    keys = []
    for index, sample in fields.records(ref, document, "samples"):
        keys.append(SampleKey(str(sample.get("id")), str(sample.get("epoch", 1)), str(index)))
    place = _chosen(keys, fields.source).place
    return _read_sample(f"{ref}#/samples/{place}", document["samples"][int(place)], fields)


def read_archive(fields: Fields) -> Part:
    """Reads a log in the `.eval` form."""
    source = fields.source
    key = _chosen(inspect_archive.sample_keys(source), source)
    if key.place.endswith("/sample.json"):
        raise Unreadable(f"{source.name} keeps its sample in chunks; list the log that it was converted from")
    return _read_sample(f"{source.name}/{key.place}:1#", inspect_archive.load(source, key.place), fields)


def _chosen(keys: Sequence[SampleKey], source: Source) -> SampleKey:
    if not keys:
        raise Unreadable(f"{source.name} holds no sample; run Inspect without --no-log-samples, and let it finish")
    matching = [key for key in keys if source.episode_id in (key.id, key.label)] or keys
    if len(matching) == 1:
        return matching[0]
    labels = ", ".join(key.label[:100] for key in matching[:_MOST_IDS_SHOWN])
    raise Unreadable(
        f"{source.name} holds {len(matching)} samples that could be this episode's (such as {labels}); "
        "give the episode its sample's id, with _epoch_N if there are several epochs, or list a log of one sample"
    )


def _read_sample(ref: str, sample: Record, fields: Fields) -> Part:
    sample_ref = ref.removesuffix("#")
    if "events" not in sample and "messages" not in sample:
        fields.damaged(sample_ref, "the sample has neither `events` nor `messages`")
    for key, content in fields.record(sample_ref, sample, "attachments").items():
        if isinstance(content, str):
            fields.attachments[_ATTACHMENT + key] = content

    messages = list(fields.records(sample_ref, sample, "messages"))
    speakers = Speakers((message for _, message in messages), fields)
    replies = _replies_in_events(ref, sample, speakers, fields) or _replies_in_messages(ref, messages)
    _add_images_from_messages(replies, messages)
    screenshots = Screenshots(fields)
    part = Part(turns=[_turn(reply, fields, screenshots) for reply in replies])

    # After an error or a limit, the output is only whatever the agent said last.
    if not sample.get("error") and not sample.get("limit"):
        part.closing = _output(f"{ref}/output", fields.record(sample_ref, sample, "output"), fields)
    return part


def _replies_in_events(ref: str, sample: Record, speakers: Speakers, fields: Fields) -> list[_Reply]:
    replies = []
    callers: dict[str, _Reply] = {}
    for index, event in fields.records(ref.removesuffix("#"), sample, "events"):
        event_ref = f"{ref}/events/{index}"
        kind = event.get("event")
        speakers.follow(event)
        if not isinstance(kind, str):
            fields.damaged(event_ref, "the event does not say its kind")
        elif kind == "tool" and (caller := callers.get(str(event.get("id")))):
            caller.image = _last_image(event.get("result")) or caller.image
            if event.get("error"):
                caller.refused.add(str(event.get("id")))
        elif kind == "model" and (speaker := speakers.by_place(event)) != "other":
            reply = _reply_in(event_ref, event, fields)
            if reply and (speaker == "subagent" or speakers.is_agents(event, reply.message)):
                reply.is_subagents = speaker == "subagent"
                replies.append(reply)
                callers |= dict.fromkeys(_call_ids(reply.message), reply)
    return replies


def _reply_in(ref: str, event: Record, fields: Fields) -> _Reply | None:
    if event.get("error") or event.get("pending"):
        fields.notes.remark(ref, "the model gave no reply to this request, so it is not a step")
        return None
    message = _first_message(ref, fields.record(ref, event, "output"), fields)
    if not message:
        fields.damaged(ref, "the model event has no message")
        return None
    # The rest of the event is the whole conversation so far.
    return _Reply(f"{ref}/output", message, fields.moment(ref, event.get("timestamp")))


def _first_message(ref: str, output: Record, fields: Fields) -> Record:
    for _, choice in fields.records(ref, output, "choices"):
        return fields.record(ref, choice, "message")
    return {}


def _replies_in_messages(ref: str, messages: Sequence[tuple[int, Record]]) -> list[_Reply]:
    """The agent's messages, for a solver that calls its model without Inspect seeing it. They have no times."""
    replies = []
    for index, message in messages:
        if message.get("role") == "assistant" and message.get("source") != "input":
            replies.append(_Reply(f"{ref}/messages/{index}", message, Moment()))
    return replies


def _add_images_from_messages(replies: Sequence[_Reply], messages: Sequence[tuple[int, Record]]) -> None:
    """An agent that runs its own tools leaves no tool events, and their results are only in the conversation."""
    images = {}
    for _, message in messages:
        if message.get("role") == "tool":
            call_id = str(message.get("tool_call_id"))
            # An id that is used twice does not say whose image it is.
            images[call_id] = None if call_id in images else _last_image(message.get("content"))
    for reply in replies:
        for call_id in reversed(_call_ids(reply.message)):
            reply.image = reply.image or images.get(call_id)


def _call_ids(message: Record) -> list[str]:
    return [str(call.get("id")) for call in calls_in(message)]


def _last_image(content: object) -> object:
    items = content if isinstance(content, list) else [content]
    for item in reversed(items):
        if isinstance(item, dict) and item.get("type") == "image":
            return item.get("image")
    return None


def _turn(reply: _Reply, fields: Fields, screenshots: Screenshots) -> Turn:
    ref = reply.ref
    calls = []
    for _, call in fields.records(ref, reply.message, "tool_calls"):
        name = call.get("function")
        if not isinstance(name, str):
            fields.damaged(ref, "a tool call has no `function`")
        elif call.get("parse_error"):
            calls.append(Call(name, None))
        else:
            is_refused = str(call.get("id")) in reply.refused
            calls.append(Call(name, fields.arguments(ref, call.get("arguments")), is_refused=is_refused))
    text = _text(ref, reply.message, fields, with_reasoning=True)
    step = step_of(ref, reply.moment, calls, text, screenshots.digest(ref, reply.image))
    return Turn(step, signals_of(calls), reply.is_subagents)


def _text(ref: str, message: Record, fields: Fields, *, with_reasoning: bool) -> str | None:
    if not isinstance(message.get("content"), list):
        return fields.text(ref, message, "content")
    texts = []
    for _, content in fields.records(ref, message, "content"):
        if content.get("type") == "text":
            texts.append(fields.text(ref, content, "text"))
        elif content.get("type") == "reasoning" and with_reasoning:
            # Redacted reasoning is ciphertext.
            texts.append(fields.text(ref, content, "summary" if content.get("redacted") else "reasoning"))
    return paragraphs(*texts)


def _output(ref: str, output: Record, fields: Fields) -> Answer | None:
    text = fields.text(ref, output, "completion")
    if text is None:
        text = _text(ref, _first_message(ref, output, fields), fields, with_reasoning=False)
    return Answer(ref=ref, answer=text) if text else None
