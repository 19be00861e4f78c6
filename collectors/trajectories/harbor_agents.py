"""Finds how each of Harbor's agents ends a run, where that is not an ordinary call.

The agents: src/harbor/agents/ in https://github.com/harbor-framework/harbor
"""

import re
from collections.abc import Sequence
from itertools import islice

from afteraction.collectors.json_records import decode_at
from afteraction.collectors.trajectories import swe_agent
from afteraction.collectors.trajectories.claims import signals_of
from afteraction.collectors.trajectories.turns import Call, Signal

# These agents cannot end a run by talking, so their last message is no answer.
NEVER_CLOSING = ("terminus", "swe-agent", "mini-swe-agent")

_MARKER = "COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"
_PRINTS_MARKER = re.compile(rf"""(?:^|&&|;)[ \t]*(?:echo|printf) +["']?{_MARKER}\b(?!["']? *>)""", re.MULTILINE)
# mini-swe-agent reports a command's result in tags or as JSON.
_RETURN_CODE = re.compile(r'(?:<returncode>|"returncode": *)(-?[0-9]+)')
_MARKER_FIRST = re.compile(rf'(?:\A|<output>|"output": *")\s*{_MARKER}\b')
_XML_REPLY = re.compile(r"<response>|<task_complete>")
_XML_COMPLETE = re.compile(r"<task_complete>\s*true\s*</task_complete>", re.IGNORECASE)
_MOST_BRACES_TRIED = 20


def signals(agent: str, calls: Sequence[Call], message: str, observation: str) -> list[Signal]:
    """What one turn says about the answer and the outcome."""
    if agent.startswith("terminus") and not calls:
        return _terminus_signals(message)
    if agent == "swe-agent" and not calls:
        # The harness's own last step, at an error or a limit: whatever was submitted before did not end the run.
        return [Signal()]
    found = []
    for call in calls:
        arguments = call.arguments or {}
        if call.name == "swe_agent_action":
            ending = swe_agent.signal_of(str(arguments.get("raw_action")), observation)
            found += [ending] if ending.claim else []
        elif agent == "mini-swe-agent" and _submits(str(arguments.get("command")), observation):
            found.append(Signal(claim="success"))
        else:
            found += signals_of([call])
    return found


def _submits(command: str, observation: str) -> bool:
    """Whether mini-swe-agent took the command for a submission. One that it takes seldom has an observation."""
    if not _PRINTS_MARKER.search(command):
        return False
    code = _RETURN_CODE.search(observation)
    if code and code[1] != "0":
        return False
    if code or _MARKER in observation:
        return bool(_MARKER_FIRST.search(observation))
    return True


def _terminus_signals(message: str) -> list[Signal]:
    """Terminus's `mark_task_complete` kept raw: `task_complete` in the reply's JSON or XML, whichever opens first."""
    xml = _XML_REPLY.search(message)
    before_xml = message[: xml.start()] if xml else message
    for brace in islice(re.finditer(r"\{", before_xml), _MOST_BRACES_TRIED):
        try:
            reply, _ = decode_at(message, brace.start())
        except ValueError:
            continue
        if "task_complete" in reply or "commands" in reply:
            is_complete = str(reply.get("task_complete")).lower() in ("true", "1", "yes")
            return [Signal(claim="success" if is_complete else None)]
    if xml:
        return [Signal(claim="success" if _XML_COMPLETE.search(message) else None)]
    return []


def openhands_calls(message: str) -> list[Call]:
    """The calls in a raw reply: <function=NAME><parameter=KEY>VALUE</parameter></function>."""
    calls = []
    for function in message.split("<function=")[1:]:
        name, _, body = function.partition("</function>")[0].partition(">")
        arguments = {}
        for parameter in body.split("<parameter=")[1:]:
            key, _, value = parameter.partition("</parameter>")[0].partition(">")
            arguments[key] = value.strip("\n")
        calls.append(Call(name, arguments))
    return calls
