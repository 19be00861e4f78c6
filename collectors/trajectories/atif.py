"""Reads Harbor's Agent Trajectory Interchange Format (ATIF).

The format: src/harbor/models/trajectories/ in https://github.com/harbor-framework/harbor
"""

from afteraction.collectors.trajectories import harbor_agents
from afteraction.collectors.trajectories.fields import Fields, Record
from afteraction.collectors.trajectories.screenshots import Screenshots
from afteraction.collectors.trajectories.turns import Call, Moment, Part, Turn, paragraphs, step_of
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
    agent = str(fields.record(ref, document, "agent").get("name"))
    ids_skipped = 0
    for index, entry in fields.records(ref, document, "steps"):
        step_ref = f"{ref}#/steps/{index}"
        step_id = entry.get("step_id")
        if isinstance(step_id, int) and step_id != index + 1 + ids_skipped:
            fields.damaged(step_ref, f"`step_id` is {step_id}, so a step before it is missing or repeated")
            ids_skipped = step_id - index - 1
        if entry.get("source") not in ("agent", "user", "system"):
            fields.damaged(step_ref, "`source` is not agent, user or system")
        elif _is_opening_navigation(entry, agent):
            fields.notes.remark(step_ref, "the harness opened the start page, so this is not a step")
        elif entry["source"] == "agent" and entry.get("is_copied_context") is not True:
            _add_turn(part, step_ref, entry, fields, screenshots, agent)
    if part.continued_in:
        part.closing = None
    if document.get("subagent_trajectories"):
        fields.notes.remark(ref, "a subagent's steps are not listed; they belong to the step that called it")
    return part


def _is_opening_navigation(entry: Record, agent: str) -> bool:
    """computer-1 writes its own visit to the start page as the agent's, ahead of the task's prompt."""
    match entry.get("tool_calls"):
        case [{"tool_call_id": "call_start_url_navigation"}]:
            return True
        case [{"arguments": {"type": "navigate"}}]:
            return agent == "computer-1" and entry.get("step_id") == 1 and not entry.get("message")
    return False


def _add_turn(part: Part, ref: str, entry: Record, fields: Fields, screenshots: Screenshots, agent: str) -> None:
    calls = _calls(ref, entry, fields)
    message = _message(ref, entry, fields)
    if agent.startswith("openhands") and not calls:
        calls = harbor_agents.openhands_calls(message or "")
    text = paragraphs(fields.text(ref, entry, "reasoning_content"), message)
    observation = fields.record(ref, entry, "observation")
    results = [result.get("content") for _, result in fields.records(ref, observation, "results")]
    screenshot = screenshots.digest(ref, _last_image([entry.get("message"), *results]))
    # Harbor stamps SWE-agent's steps with the time at which it converted them.
    moment = Moment() if agent == "swe-agent" else fields.moment(ref, entry.get("timestamp"))
    step = step_of(ref, moment, calls, text, screenshot)
    if fields.record(ref, entry, "extra").get("is_sidechain") is True:
        part.turns.append(Turn(step, is_subagents=True))
        return
    printed = "\n".join(result for result in results if isinstance(result, str))
    part.turns.append(Turn(step, harbor_agents.signals(agent, calls, message or "", printed)))
    has_calls = calls or entry.get("tool_calls")
    is_closing = message and not has_calls and not agent.startswith(harbor_agents.NEVER_CLOSING)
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


def _last_image(contents: list[object]) -> object:
    path = None
    for content in contents:
        if not isinstance(content, list):
            continue
        for item in content:
            if isinstance(item, dict) and item.get("type") == "image" and isinstance(item.get("source"), dict):
                path = item["source"].get("path")
    return path
