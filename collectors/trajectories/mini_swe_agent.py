"""Reads the file that mini-swe-agent saves.

The writer: src/minisweagent/agents/default.py in https://github.com/SWE-agent/mini-swe-agent
"""

import re

from afteraction.collectors.trajectories import conversation
from afteraction.collectors.trajectories.fields import Fields, Record
from afteraction.collectors.trajectories.replies import Replies, Reply
from afteraction.collectors.trajectories.turns import Call, Part
from afteraction.schemas.steps import Answer

_FENCED_COMMAND = re.compile(r"```(?:bash|mswea_bash_command)\n((?:(?!```).)*)\n```", re.DOTALL)


def recognises(record: Record) -> bool:
    if str(record.get("trajectory_format")).startswith("mini-swe-agent"):
        return True
    info = record.get("info")
    return "messages" in record and isinstance(info, dict) and "exit_status" in info


def read(ref: str, document: Record, fields: Fields) -> Part:
    if "messages" not in document:
        fields.damaged(ref, "the file has no `messages`")
    replies = Replies(fields)
    for message_ref, message in conversation.items_in(ref, document, "messages", fields):
        if message.get("role") == "exit":
            continue
        conversation.add(message_ref, message, replies)
        if replies.all and replies.all[-1].ref == message_ref:
            _add_extra(replies.all[-1], fields.record(message_ref, message, "extra"), fields)

    # Only the status tells that the harness took a submission: the prompt and a failed command hold its marker too.
    part = Part(turns=replies.part().turns)
    info = fields.record(ref, document, "info")
    if info.get("exit_status") == "Submitted":
        submission = (fields.text(ref, info, "submission") or "").strip()
        is_answer = submission and not submission.startswith("diff --git")
        last_ref = part.turns[-1].step.ref if part.turns else f"{ref}#/info"
        part.stated.append(Answer(ref=last_ref, answer=submission if is_answer else None, claim="success"))
    return part


def _add_extra(reply: Reply, extra: Record, fields: Fields) -> None:
    """Adds the time, and the command of a model that writes it in its text."""
    if "timestamp" in extra:
        reply.moment = fields.unix_moment(reply.ref, extra["timestamp"])
    if reply.calls:
        return
    commands = [fields.text(reply.ref, action, "command") for _, action in fields.records(reply.ref, extra, "actions")]
    for command in commands or _FENCED_COMMAND.findall(reply.said or ""):
        reply.calls.append(Call("bash", {"command": command}))
