"""Reads the items of OpenAI's Responses API, in a flat list or inside whole responses.

The format: src/openai/types/responses/ in https://github.com/openai/openai-python
"""

from afteraction.collectors.trajectories.fields import Fields, Record
from afteraction.collectors.trajectories.replies import Replies, Reply
from afteraction.collectors.trajectories.turns import Call, Moment, paragraphs

# The API runs these itself, and goes on in the same response.
_HOSTED_CALLS = ("web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call", "mcp_call")
_ITEM_KEYS = ("type", "id", "call_id", "status")


def recognises(record: Record) -> bool:
    kind = str(record.get("type"))
    if record.get("object") == "response" or kind in _HOSTED_CALLS:
        return True
    if kind.endswith(("_call", "_call_output")):
        return "call_id" in record or kind == "computer_call"
    if kind == "reasoning":
        return "summary" in record
    content = record.get("content")
    if not isinstance(content, list):
        return False
    return any(isinstance(block, dict) and block.get("type") in ("output_text", "refusal") for block in content)


def add(ref: str, item: Record, replies: Replies) -> None:
    if item.get("object") == "response":
        add_response(ref, item, replies.fields.unix_moment(ref, item.get("created_at")), replies)
    elif str(item.get("type")).endswith("_call_output"):
        replies.unfinished = None
        replies.add_result(item.get("call_id"), _last_image(item.get("output")))
    else:
        # A flat list marks no turns, so each call ends one.
        reply = replies.unfinished or replies.begin(ref)
        _add_output(reply, item, replies)
        replies.unfinished = None if reply.awaits_result else reply


def add_response(ref: str, response: Record, moment: Moment, replies: Replies) -> None:
    items = [item for _, item in replies.fields.records(ref, response, "output")]
    if not items:
        replies.fields.notes.remark(ref, "the model gave no reply to this request, so it is not a step")
        return
    reply = replies.begin(ref, moment)
    for item in items:
        _add_output(reply, item, replies)


def _add_output(reply: Reply, item: Record, replies: Replies) -> None:
    fields, ref = replies.fields, reply.ref
    kind = str(item.get("type", "message"))
    details = {key: value for key, value in item.items() if key not in _ITEM_KEYS}
    if kind == "reasoning":
        reply.texts += [_text(ref, item, "summary", fields), _text(ref, item, "content", fields)]
    elif kind == "message":
        reply.said = _text(ref, item, "content", fields)
        reply.texts.append(reply.said)
    elif kind == "computer_call":
        actions = [action for _, action in fields.records(ref, item, "actions")]
        for action in actions or [fields.record(ref, item, "action")]:
            arguments = {key: value for key, value in action.items() if key != "type"}
            replies.add_call(reply, item.get("call_id"), action.get("type"), arguments)
    elif kind == "function_call":
        replies.add_call(reply, item.get("call_id"), item.get("name"), item.get("arguments"))
    elif kind in _HOSTED_CALLS:
        reply.calls.append(Call(kind, fields.arguments(ref, details)))
    elif kind.endswith("_call"):
        replies.add_call(reply, item.get("call_id"), item.get("name", kind), details)
    else:
        fields.notes.remark(ref, f"an item of the type {kind[:40]!r} is not part of the step")


def _text(ref: str, item: Record, key: str, fields: Fields) -> str | None:
    if isinstance(item.get(key), str):
        return fields.text(ref, item, key)
    texts = []
    for _, block in fields.records(ref, item, key):
        texts.append(fields.text(ref, block, "refusal" if block.get("type") == "refusal" else "text"))
    return paragraphs(*texts)


def _last_image(output: object) -> object:
    for block in reversed(output if isinstance(output, list) else [output]):
        # cua writes "[omitted]" where it has taken an image out.
        if isinstance(block, dict) and block.get("image_url") not in (None, "[omitted]"):
            return block["image_url"]
    return None
