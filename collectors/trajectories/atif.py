"""Reads Harbor's Agent Trajectory Interchange Format (ATIF).

The format: src/harbor/models/trajectories/ in https://github.com/harbor-framework/harbor
"""

from afteraction.collectors.json_records import decode_at
from afteraction.collectors.trajectories.claims import signals_of
from afteraction.collectors.trajectories.fields import Fields, Record
from afteraction.collectors.trajectories.screenshots import Screenshots
from afteraction.collectors.trajectories.turns import Call, Part, Signal, Turn, paragraphs, step_of
from afteraction.schemas.errors import Unreadable
from afteraction.schemas.steps import Answer


def recognises(record: Record) -> bool:
    # The version is optional.
    if str(record.get("schema_version")).startswith("ATIF-"):
        return True
    return isinstance(record.get("agent"), dict) and "steps" in record


def read(ref: str, document: Record, fields: Fields) -> Part:
    if not isinstance(document.get("steps"), list) or not document["steps"]:
        raise Unreadable(f"{fields.source.name} has no list of `steps`; copy the trajectory again from the harness")
    part = Part(continued_in=fields.text(ref, document, "continued_trajectory_ref"))
    screenshots = Screenshots(fields)
    is_terminus = str(fields.record(ref, document, "agent").get("name")).startswith("terminus")
    ids_skipped = 0
    for index, entry in fields.records(ref, document, "steps"):
        step_ref = f"{ref}#/steps/{index}"
        step_id = entry.get("step_id")
        if isinstance(step_id, int) and step_id != index + 1 + ids_skipped:
            fields.damaged(step_ref, f"`step_id` is {step_id}, so a step before it is missing or repeated")
            ids_skipped = step_id - index - 1
        if entry.get("source") not in ("agent", "user", "system"):
            fields.damaged(step_ref, "`source` is not agent, user or system")
        elif entry["source"] == "agent" and entry.get("is_copied_context") is not True:
            _add_turn(part, step_ref, entry, fields, screenshots, is_terminus=is_terminus)
    if part.continued_in:
        part.closing = None
    if document.get("subagent_trajectories"):
        fields.notes.remark(ref, "a subagent's steps are not listed; they belong to the step that called it")
    return part


def _add_turn(
    part: Part, ref: str, entry: Record, fields: Fields, screenshots: Screenshots, *, is_terminus: bool
) -> None:
    calls = _calls(ref, entry, fields)
    message = _message(ref, entry, fields)
    text = paragraphs(fields.text(ref, entry, "reasoning_content"), message)
    screenshot = screenshots.digest(ref, _last_image(ref, entry, fields))
    step = step_of(ref, fields.moment(ref, entry.get("timestamp")), calls, text, screenshot)
    signals = signals_of(calls)
    if is_terminus and not calls:
        signals = _terminus_signals(message or "")
    part.turns.append(Turn(step, signals))
    is_closing = message and not entry.get("tool_calls") and not is_terminus
    part.closing = Answer(ref=ref, answer=message) if is_closing else None


def _calls(ref: str, entry: Record, fields: Fields) -> list[Call]:
    calls = []
    for _, call in fields.records(ref, entry, "tool_calls"):
        name = call.get("function_name")
        if isinstance(name, str):
            calls.append(Call(name, fields.arguments(ref, call.get("arguments"))))
        else:
            fields.damaged(ref, "a tool call has no `function_name`")
    return calls


def _message(ref: str, entry: Record, fields: Fields) -> str | None:
    if not isinstance(entry.get("message"), list):
        return fields.text(ref, entry, "message")
    texts = [fields.text(ref, content, "text") for _, content in fields.records(ref, entry, "message")]
    return paragraphs(*texts)


def _last_image(ref: str, entry: Record, fields: Fields) -> object:
    """The last image that the turn's calls returned, or else the last in its message."""
    contents = [entry.get("message")]
    for _, result in fields.records(ref, fields.record(ref, entry, "observation"), "results"):
        contents.append(result.get("content"))
    path = None
    for content in contents:
        if not isinstance(content, list):
            continue
        for item in content:
            if isinstance(item, dict) and item.get("type") == "image" and isinstance(item.get("source"), dict):
                path = item["source"].get("path")
    return path


def _terminus_signals(message: str) -> list[Signal]:
    """Terminus replies with a JSON object, whose `task_complete` is its `mark_task_complete` call kept raw."""
    try:
        reply, _ = decode_at(message.strip(), 0)
    except ValueError:
        return []
    if not isinstance(reply, dict):
        return []
    return [Signal(claim="success" if reply.get("task_complete") is True else None)]
