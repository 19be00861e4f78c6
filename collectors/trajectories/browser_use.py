"""Reads the history that Browser Use saves.

The format: browser_use/agent/views.py in https://github.com/browser-use/browser-use
"""

from afteraction.collectors.trajectories.claims import answer_text, signals_of
from afteraction.collectors.trajectories.fields import Fields, Record
from afteraction.collectors.trajectories.screenshots import Screenshots, data_url
from afteraction.collectors.trajectories.turns import Call, Part, Signal, Turn, paragraphs, step_of

_THOUGHT_KEYS = ("thinking", "evaluation_previous_goal", "memory", "next_goal")


def recognises(record: Record) -> bool:
    history = record.get("history")
    if not isinstance(history, list):
        return False
    return record == {"history": []} or any(isinstance(item, dict) and "model_output" in item for item in history)


def read(ref: str, document: Record, fields: Fields) -> Part:
    part = Part()
    screenshots = Screenshots(fields)
    for index, item in fields.records(ref, document, "history"):
        item_ref = f"{ref}#/history/{index}"
        if "model_output" not in item:
            fields.damaged(item_ref, "the item has no `model_output`")
        elif item["model_output"] is None:
            fields.notes.remark(item_ref, "the harness wrote this item, at an error or a limit, so it is not a step")
        elif fields.record(item_ref, item, "metadata").get("step_number") == 0:
            fields.notes.remark(item_ref, "these are the harness's opening actions, so they are not a step")
        else:
            part.turns.append(_turn(item_ref, item, fields, screenshots))
    return part


def _turn(ref: str, item: Record, fields: Fields, screenshots: Screenshots) -> Turn:
    output = fields.record(ref, item, "model_output")
    calls = []
    for _, action in fields.records(ref, output, "action"):
        for name, arguments in action.items():
            # A dump that keeps nulls names every action that there is.
            if arguments is not None:
                calls.append(Call(name, fields.arguments(ref, arguments)))
    thoughts = fields.record(ref, output, "current_state") | output
    text = paragraphs(*(fields.text(ref, thoughts, key) for key in _THOUGHT_KEYS))
    state = fields.record(ref, item, "state")
    screenshot = screenshots.digest(ref, state.get("screenshot_path") or data_url(state.get("screenshot")))
    moment = fields.unix_moment(ref, fields.record(ref, item, "metadata").get("step_start_time"))

    # A `done` after another action is not run. A result's `success` may be a judge's, so it is never the claim.
    results = [result for _, result in fields.records(ref, item, "result")]
    is_refused = bool(results) and not any(result.get("is_done") for result in results)
    return Turn(step_of(ref, moment, calls, text, screenshot), [] if is_refused else _signals(calls))


def _signals(calls: list[Call]) -> list[Signal]:
    for call in calls:
        if call.name != "done":
            continue
        arguments = call.arguments
        # With an output schema, the answer is `data`.
        if arguments and "data" in arguments:
            arguments = {"text": answer_text(arguments["data"])} | arguments
        return signals_of([Call("done", arguments)])
    return []
