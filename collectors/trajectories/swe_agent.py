"""Reads SWE-agent's .traj file.

The writer: sweagent/agent/agents.py in https://github.com/SWE-agent/SWE-agent
"""

import shlex

from afteraction.collectors.trajectories.conversation import items_in
from afteraction.collectors.trajectories.fields import Fields, Record
from afteraction.collectors.trajectories.turns import Call, Moment, Part, Signal, Turn, step_of
from afteraction.schemas.steps import Answer

# What `submit` prints when it sends the agent back to work.
_REFUSALS = ("Wrong flag!", "Thank you for your work on this issue.")


def recognises(record: Record) -> bool:
    if isinstance(record.get("trajectory"), list):
        return not record.keys().isdisjoint(("environment", "history", "info"))
    history = record.get("history")
    if not isinstance(history, list):
        return False
    return any(isinstance(item, dict) and "role" in item for item in history)


def read(ref: str, document: Record, fields: Fields) -> Part:
    part = Part()
    ending = Signal()
    for step_ref, entry in _entries(ref, document, fields):
        if "action" not in entry:
            fields.damaged(step_ref, "the step has no `action`")
            continue
        command = (fields.text(step_ref, entry, "action") or "").strip()
        text = fields.text(step_ref, entry, "thought") or fields.text(step_ref, entry, "response")
        part.turns.append(Turn(step_of(step_ref, Moment(), [Call(command, {})], text, None)))
        ending = signal_of(command, str(entry.get("observation")))

    # Any other status, such as "submitted (exit_cost)", is the harness ending the run.
    status = fields.record(ref, document, "info").get("exit_status")
    if ending.claim == "failure" or (ending.claim and status in (None, "submitted")):
        part.stated.append(Answer(ref=part.turns[-1].step.ref, answer=ending.answer, claim=ending.claim))
    return part


def _entries(ref: str, document: Record, fields: Fields) -> list[tuple[str, Record]]:
    """The steps. `history` repeats them as chat, and a demonstration may have only that."""
    if "trajectory" in document:
        return list(items_in(ref, document, "trajectory", fields))
    entries = []
    for entry_ref, message in items_in(ref, document, "history", fields):
        if message.get("role") == "assistant" and not message.get("is_demo"):
            entries.append((entry_ref, message))
    return entries


def signal_of(command: str, observation: str) -> Signal:
    """What a command says of the outcome."""
    name, _, rest = command.strip().partition(" ")
    if name == "exit_forfeit":
        return Signal(claim="failure")
    if name != "submit" or observation.lstrip().startswith(_REFUSALS):
        return Signal()
    # In a capture-the-flag task, the argument is the answer.
    try:
        words = shlex.split(rest)
    except ValueError:
        words = [rest]
    return Signal(" ".join(word for word in words if word != "-f") or None, "success")
