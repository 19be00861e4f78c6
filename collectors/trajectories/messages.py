"""Reads the messages of Anthropic's Messages API, and the `tool_calls` that chat APIs put beside `content`.

The format: src/anthropic/types/ in https://github.com/anthropics/anthropic-sdk-python
"""

from afteraction.collectors.trajectories.fields import Fields, Record
from afteraction.collectors.trajectories.replies import Replies
from afteraction.collectors.trajectories.screenshots import data_url
from afteraction.collectors.trajectories.turns import Call, paragraphs

_ROLES = ("assistant", "user", "system", "developer", "tool")


def recognises(record: Record) -> bool:
    return record.get("role") in _ROLES and ("content" in record or "tool_calls" in record)


def add(ref: str, message: Record, replies: Replies) -> None:
    if message["role"] == "assistant":
        _add_reply(ref, message, replies)
        return
    replies.unfinished = None
    for block in _blocks(ref, message, replies.fields):
        if block.get("type") == "tool_result":
            image = _last_image(ref, block, replies.fields)
            replies.add_result(block.get("tool_use_id"), image, is_error=block.get("is_error") is True)


def _add_reply(ref: str, message: Record, replies: Replies) -> None:
    fields = replies.fields
    reply = replies.begin(ref)
    said = []
    for block in _blocks(ref, message, fields):
        kind = block.get("type")
        if kind == "text":
            said.append(fields.text(ref, block, "text"))
        elif kind == "thinking":
            reply.texts.append(fields.text(ref, block, "thinking"))
        elif kind == "tool_use":
            replies.add_call(reply, block.get("id"), block.get("name"), block.get("input"))
        elif kind in ("server_tool_use", "mcp_tool_use"):
            name = fields.text(ref, block, "name") or kind
            reply.calls.append(Call(name, fields.arguments(ref, block.get("input"))))
    for _, call in fields.records(ref, message, "tool_calls"):
        function = fields.record(ref, call, "function")
        replies.add_call(reply, call.get("id"), function.get("name"), function.get("arguments"))
    reply.texts += said
    reply.said = paragraphs(*said)


def _blocks(ref: str, holder: Record, fields: Fields) -> list[Record]:
    if isinstance(holder.get("content"), str):
        return [{"type": "text", "text": holder["content"]}]
    return [block for _, block in fields.records(ref, holder, "content")]


def _last_image(ref: str, result: Record, fields: Fields) -> object:
    for block in reversed(_blocks(ref, result, fields)):
        if block.get("type") == "image":
            source = fields.record(ref, block, "source")
            return data_url(source.get("data")) or source.get("url")
    return None
