"""Tells the trajectory formats apart by content, and reads one file in whichever it has."""

import re
from collections.abc import Iterator
from itertools import chain

from afteraction.collectors.json_records import Damage, json_records
from afteraction.collectors.source import Source
from afteraction.collectors.streams import head, head_text
from afteraction.collectors.trajectories import (
    atif,
    browser_use,
    conversation,
    cua,
    inspect_archive,
    inspect_log,
    mini_swe_agent,
    osworld,
    plain,
    swe_agent,
)
from afteraction.collectors.trajectories.fields import Fields, Record
from afteraction.collectors.trajectories.turns import Part
from afteraction.schemas.errors import Unreadable

# From protocol 2 on, a pickle names its protocol. Before that, a list or dict opens with these opcodes.
_PICKLE = re.compile(rb"\x80[\x02-\x05]|\([ld]p[0-9]+\n|[\]}]q[\x00\x01]")
# A format shows in the head of a file if all the patterns of one row do. A whole document may not fit in it.
_SIGNS = (
    (r'"schema_version"\s*:\s*"ATIF-',),
    (r'"step_id"\s*:', r'"source"\s*:\s*"(?:agent|user|system)"'),
    (r'"eval"\s*:\s*\{', r'"(?:run_id|task_id)"\s*:'),
    (r'"step_num"\s*:', r'"action_timestamp"\s*:'),
    (r'"type"\s*:\s*"step"', r'"action"\s*:'),
    (r'"type"\s*:\s*"answer"', r'"(?:text|success)"\s*:'),
    (r'"history"\s*:\s*\[', r'"model_output"\s*:'),
    (r'"role"\s*:\s*"(?:assistant|user|system|developer)"', r'"content"\s*:'),
    (r'"type"\s*:\s*"(?:computer_call|function_call|output_text|summary_text)"',),
    (r'"object"\s*:\s*"response"', r'"created_at"\s*:'),
    (r'"trajectory_id"\s*:', r'"(?:kwargs|new_items)"\s*:'),
    (r'"trajectory"\s*:\s*\[', r'"action"\s*:', r'"observation"\s*:'),
    (r'"mini_version"\s*:',),
)
# The formats that are one document. A bare request comes last, because others have `messages` too.
_DOCUMENTS = (
    (atif.recognises, atif.read),
    (inspect_log.recognises, inspect_log.read),
    (browser_use.recognises, browser_use.read),
    (swe_agent.recognises, swe_agent.read),
    (mini_swe_agent.recognises, mini_swe_agent.read),
    (cua.recognises, cua.read),
    (conversation.recognises, conversation.read),
)
# JSON, perhaps below a title or a Markdown fence.
_OPENING = re.compile(r"(?:.*\n){0,5}\s*[{\[]")
_FORMATS = (
    "Harbor's ATIF, an Inspect log, OSWorld's traj.jsonl, a log of Browser Use, cua, SWE-agent or mini-swe-agent, "
    "a conversation with Anthropic's or OpenAI's API, or afteraction's JSON Lines"
)


def looks_like(source: Source) -> bool:
    if source.path.is_dir():
        return False
    if head(source).startswith(inspect_archive.MAGIC):
        return inspect_archive.is_log(source)
    text = head_text(source)
    if not _OPENING.match(text):
        return False
    return any(all(re.search(pattern, text) for pattern in signs) for signs in _SIGNS)


def read_file(fields: Fields) -> Part:
    """One file, without its continuations. Raises Unreadable."""
    source = fields.source
    if source.path.is_dir():
        raise Unreadable(f"{source.name} is a folder; list the trajectory file in it")
    opening = head(source)
    if _PICKLE.match(opening):
        raise Unreadable(
            f"{source.name} is a Python pickle, which is never loaded because loading one runs its code; "
            "write the steps with recorder.step(), or convert it to JSON Lines on the machine that made it"
        )
    try:
        if opening.startswith(inspect_archive.MAGIC):
            return inspect_log.read_archive(fields)
        return _read_json(fields)
    except RecursionError:
        raise Unreadable(f"{source.name} is nested too deeply to be a trajectory; copy it again") from None


def _read_json(fields: Fields) -> Part:
    problems_before = len(fields.notes.problems)
    records = _whole_records(fields)
    strangers: list[str] = []
    for ref, record in records:
        if part := _read_from(ref, record, records, fields):
            for stranger in strangers:
                fields.damaged(stranger, "the record is not in the format of the rest of the file")
            return part
        strangers.append(ref)

    name = fields.source.name
    faults = fields.notes.problems[problems_before:]
    if faults:
        # One message says it for the whole file.
        del fields.notes.problems[problems_before:]
        raise Unreadable(f"{name} cannot be read as {_FORMATS}: at {faults[0].ref}, {faults[0].reason}")
    if strangers:
        raise Unreadable(f"{name} is not {_FORMATS}; convert it to the last of these")
    # No harness makes the file before it has a line to write, so this is a failed copy and not an idle agent.
    raise Unreadable(f"{name} is empty; copy it again, or leave it out if the agent took no step")


def _read_from(ref: str, first: Record, rest: Iterator[tuple[str, Record]], fields: Fields) -> Part | None:
    """The file from this record on, or None if the record is in no known format."""
    if plain.recognises(first):
        return plain.read(chain([(ref, first)], rest), fields)
    if osworld.recognises(first):
        return osworld.read(chain([(ref, first)], rest), fields)
    if conversation.is_item(first):
        return conversation.read_items(chain([(ref, first)], rest), fields)
    for recognises, read in _DOCUMENTS:
        if recognises(first):
            part = read(ref, first, fields)
            for extra, _ in rest:
                fields.notes.problem(extra, "a second document follows the trajectory; put each in a file of its own")
            return part
    return None


def _whole_records(fields: Fields) -> Iterator[tuple[str, Record]]:
    for ref, record in json_records(fields.source, fields.notes):
        fields.budget.count_record()
        if isinstance(record, Damage):
            fields.damaged(ref, record.reason)
        else:
            yield ref, record
