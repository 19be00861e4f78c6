"""Reads afteraction's own JSON Lines form, which `writer` writes and docs/trajectory-formats.md describes."""

from collections.abc import Iterable

from afteraction.collectors.trajectories.claims import answer_text, signals_of
from afteraction.collectors.trajectories.fields import Fields, Record
from afteraction.collectors.trajectories.screenshots import Screenshots
from afteraction.collectors.trajectories.turns import Call, Part, Turn, step_of
from afteraction.schemas.steps import Answer, Claim


def recognises(record: Record) -> bool:
    if record.get("type") == "step":
        return "action" in record
    return record.get("type") == "answer" and ("text" in record or "success" in record)


def read(lines: Iterable[tuple[str, Record]], fields: Fields) -> Part:
    part = Part()
    screenshots = Screenshots(fields)
    for ref, line in lines:
        if not recognises(line):
            fields.notes.problem(ref, 'give the line "type": "step" and an `action`, or "type": "answer" and a `text`')
        elif line["type"] == "step":
            part.turns.append(_turn(ref, line, fields, screenshots))
        else:
            part.stated.append(_answer(ref, line, fields))
    return part


def _turn(ref: str, line: Record, fields: Fields, screenshots: Screenshots) -> Turn:
    action = fields.text(ref, line, "action")
    calls = [Call(action, fields.arguments(ref, line.get("arguments")))] if action else []
    moment = fields.moment(ref, line.get("time"))
    screenshot = screenshots.digest(ref, line.get("screenshot"))
    return Turn(step_of(ref, moment, calls, fields.text(ref, line, "text"), screenshot), signals_of(calls))


def _answer(ref: str, line: Record, fields: Fields) -> Answer:
    success = line.get("success")
    claim: Claim | None = None
    if isinstance(success, bool):
        claim = "success" if success else "failure"
    elif success is not None:
        fields.notes.problem(ref, "`success` cannot be read; write true, false or null, without quotes")
    written = line.get("text")
    text = answer_text(written) if isinstance(written, int | float) else fields.text(ref, line, "text")
    return Answer(ref=ref, answer=text, claim=claim)
