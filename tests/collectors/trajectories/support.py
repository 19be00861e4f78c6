import io
import json
from types import SimpleNamespace

from PIL import Image

from afteraction.collectors import trajectories
from afteraction.collectors.source import CapturedFolder, Notes, Source
from afteraction.schemas.steps import Answer, Step


def png(colour):
    packed = io.BytesIO()
    Image.new("RGB", (8, 8), colour).save(packed, "PNG")
    return packed.getvalue()


def source_of(path, **facts):
    return Source(path=path, name=path.name, **{"beside": CapturedFolder.of(path.parent), **facts})


def outcome(records, notes):
    records = list(records)
    answers = [record for record in records if isinstance(record, Answer)]
    return SimpleNamespace(
        records=records,
        steps=[record for record in records if isinstance(record, Step)],
        answers=[(answer.answer, answer.claim) for answer in answers],
        lost=[problem for problem in notes.problems if problem.lost],
        remarks=[problem for problem in notes.problems if not problem.lost],
        notes=notes,
    )


def read(path, **facts):
    notes = Notes()
    return outcome(trajectories.read(source_of(path, **facts), notes), notes)


def read_all(*paths, **facts):
    notes = Notes()
    return outcome(trajectories.read_all([source_of(path, **facts) for path in paths], notes), notes)


def write_lines(path, *lines):
    path.write_text("".join((line if isinstance(line, str) else json.dumps(line)) + "\n" for line in lines))
    return path


def turn(*calls, message="", **more):
    made = [{"tool_call_id": "c", "function_name": name, "arguments": arguments} for name, arguments in calls]
    return {"source": "agent", "message": message, "tool_calls": made, **more}


def write_atif(path, *entries, agent="own", **more):
    steps = [{"step_id": number, **entry} for number, entry in enumerate(entries, 1)]
    document = {"schema_version": "ATIF-v1.6", "agent": {"name": agent, "version": "1"}, "steps": steps, **more}
    path.write_text(json.dumps(document, indent=2))
    return path
