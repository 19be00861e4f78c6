"""Reads the folder that cua's agent saves, from its metadata.json.

The writer: cua_agent/callbacks/trajectory_saver.py in https://github.com/trycua/cua
"""

import posixpath
import re
from dataclasses import replace

from afteraction.collectors.json_records import Damage, json_records
from afteraction.collectors.trajectories import conversation, responses
from afteraction.collectors.trajectories.fields import Fields, Record
from afteraction.collectors.trajectories.replies import Replies
from afteraction.collectors.trajectories.turns import Moment, Part
from afteraction.schemas.errors import Unreadable
from afteraction.schemas.times import Micros

_TURN_FILE = re.compile(r"turn_[0-9]+/([0-9]{1,9})_(agent_response\.json|screenshot_after\.png)")
# cua's times are those of UUIDs, which count 100 ns from 1582-10-15.
_UUID_TIME = re.compile(r"[0-9]{18}")
_TICKS_BEFORE_1970 = 122_192_928_000_000_000


def recognises(record: Record) -> bool:
    return _is_response_file(record) or ("trajectory_id" in record and ("kwargs" in record or "new_items" in record))


def _is_response_file(record: Record) -> bool:
    response = record.get("response")
    return "timestamp" in record and isinstance(response, dict) and "output" in response


def read(ref: str, document: Record, fields: Fields) -> Part:
    if _is_response_file(document):
        replies = Replies(fields)
        _add_response(ref, document, replies)
        return replies.part()

    in_turn_files = _read_turn_files(fields)
    name = fields.source.name
    if "new_items" not in document:
        if not in_turn_files.all:
            raise Unreadable(f"{name} is of a cua run that has not ended; put its turn_NNN folders beside it")
        fields.notes.cut_short(name, "cua had not ended the run, so steps may be missing; copy it when it has")
        return replace(in_turn_files.part(), closing=None)

    replies = Replies(fields)
    for item_ref, item in conversation.items_in(ref, document, "new_items", fields):
        conversation.add(item_ref, item, replies)
    # Only the turn files have times.
    for call_id, reply in replies.by_call_id.items():
        if timed := in_turn_files.by_call_id.get(call_id):
            reply.moment = timed.moment
            reply.image = reply.image or timed.image
    return replies.part()


def _read_turn_files(fields: Fields) -> Replies:
    source = fields.source
    files = source.beside.files if source.beside else {}
    numbered = []
    for path in files:
        if match := _TURN_FILE.fullmatch(path):
            numbered.append((int(match[1]), path))

    replies = Replies(fields)
    for _, path in sorted(numbered):
        if path.endswith(".png"):
            if replies.all:
                replies.all[-1].image = path
            continue
        name = posixpath.join(posixpath.dirname(source.name), path)
        for ref, record in json_records(replace(source, path=files[path].path, name=name), fields.notes):
            if isinstance(record, Damage):
                fields.damaged(ref, record.reason)
            else:
                _add_response(ref, record, replies)
    return replies


def _add_response(ref: str, record: Record, replies: Replies) -> None:
    fields = replies.fields
    moment = Moment()
    if ticks := _UUID_TIME.fullmatch(str(record.get("timestamp"))):
        moment = Moment(Micros((int(ticks[0]) - _TICKS_BEFORE_1970) // 10))
    else:
        fields.damaged(ref, "`timestamp` is not a UUID's time")
    responses.add_response(f"{ref}#/response", fields.record(ref, record, "response"), moment, replies)
