"""Reads the traj.jsonl of OSWorld and of Windows Agent Arena (WAA).

The writers: lib_run_single.py in https://github.com/xlang-ai/OSWorld, and WAA's TrajectoryRecorder.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from afteraction.collectors.trajectories import ui_tars
from afteraction.collectors.trajectories.claims import signals_of
from afteraction.collectors.trajectories.fields import Fields, Record
from afteraction.collectors.trajectories.screenshots import Screenshots
from afteraction.collectors.trajectories.turns import Call, Moment, Part, Turn, paragraphs, step_of

_STAMP = re.compile(r"([0-9]{8})@([0-9]{6})[._]?([0-9]{1,6})?")
_WHOLE_NUMBER = re.compile(r"([0-9]{1,9})(?:\.0)?")
# Where the runners for different agents put the name of an action that is an object.
_NAME_KEYS = ("name", "action_type", "action", "type")
_TEXT_KEYS = ("response", "thought", "reasoning", "plan")


@dataclass
class _OpenTurn:
    """The lines so far with one `step_num`: a line for each action of the turn."""

    ref: str
    number: int
    moment: Moment
    calls: list[Call] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    screenshot: str | None = None

    def closed(self) -> Turn:
        step = step_of(self.ref, self.moment, self.calls, paragraphs(*self.texts), self.screenshot, separator="\n")
        return Turn(step, ui_tars.ending(signals_of(self.calls), step.text or ""))


def recognises(record: Record) -> bool:
    return {"step_num", "action_timestamp"} <= record.keys() or record.keys() == {"Error"}


def read(lines: Iterable[tuple[str, Record]], fields: Fields) -> Part:
    screenshots = Screenshots(fields)
    turns: list[_OpenTurn] = []
    has_crashed = False
    for ref, line in lines:
        if "Error" in line and "action" not in line:
            fields.notes.remark(
                ref, f"the harness stopped with an error: {(fields.text(ref, line, 'Error') or '')[:200]}"
            )
            has_crashed = True
            continue
        number = _step_number(line)
        if number is None or "action" not in line:
            fields.damaged(ref, "the line lacks a whole `step_num`, or an `action`")
            continue
        # WAA's first line is the screen before the agent has acted.
        if number == 0 and line["action"] is None:
            continue
        if has_crashed or not turns or turns[-1].number != number:
            turns.append(_OpenTurn(ref, number, _moment(ref, line, fields)))
        has_crashed = False
        turn = turns[-1]
        turn.calls += _calls(ref, line, fields)
        for key in _TEXT_KEYS:
            # Some runners keep the model's whole reply here as an object.
            if isinstance(line.get(key), str):
                turn.texts.append(fields.text(ref, line, key) or "")
        image = line.get("screenshot_file") or line.get("screenshot")
        turn.screenshot = screenshots.digest(ref, image) or turn.screenshot
    return Part(turns=[turn.closed() for turn in turns])


def _step_number(line: Record) -> int | None:
    # A file that has been through a data frame has 3.0 or "3".
    digits = _WHOLE_NUMBER.fullmatch(str(line.get("step_num")))
    return int(digits[1]) if digits else None


def _moment(ref: str, line: Record, fields: Fields) -> Moment:
    written = line.get("action_timestamp")
    if isinstance(written, str) and (stamp := _STAMP.fullmatch(written)):
        day, time_of_day, fraction = stamp.groups()
        written = f"{day}T{time_of_day}.{fraction}" if fraction else f"{day}T{time_of_day}"
    return fields.moment(ref, written)


def _calls(ref: str, line: Record, fields: Fields) -> list[Call]:
    """The line's action: pyautogui code, DONE, FAIL or WAIT, or an object."""
    action = line["action"]
    if not isinstance(action, dict):
        code = fields.text(ref, line, "action")
        return [Call(code, {})] if code else []
    for key in _NAME_KEYS:
        if isinstance(action.get(key), str):
            rest = {name: value for name, value in action.items() if name != key}
            nested = rest.get("input", rest.get("parameters"))
            arguments = nested if isinstance(nested, dict) else rest
            return [Call(fields.text(ref, action, key) or "", fields.arguments(ref, arguments))]
    return [Call("action", fields.arguments(ref, action))]
