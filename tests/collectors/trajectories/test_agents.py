import base64
import hashlib
import json

import pytest

from afteraction.collectors import trajectories
from afteraction.schemas.errors import Unreadable
from tests.collectors.trajectories.support import png, read, source_of, turn, write_atif, write_lines

RED = png("red")
RED_BASE64 = base64.b64encode(RED).decode()
RED_HASH = hashlib.sha256(RED).hexdigest()
SUBMIT = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"
NOON_S = 1_767_268_800


@pytest.fixture
def run(tmp_path):
    def read_document(document):
        path = tmp_path / "run.json"
        path.write_text(json.dumps(document, indent=1))
        assert trajectories.looks_like(source_of(path))
        return read(path)

    return read_document


def actions(got):
    return [step.action for step in got.steps]


def browser_item(number, *made, result=None, **state):
    output = {"current_state": {"next_goal": "Look"}, "action": list(made)}
    metadata = {"step_number": number, "step_start_time": NOON_S + 0.25}
    return {"model_output": output, "result": [result or {"is_done": False}], "state": state, "metadata": metadata}


def test_browser_use_leaves_out_the_harnesses_items_and_its_judge(run):
    history = [
        browser_item(0, {"navigate": {"url": "a"}}),
        browser_item(1, {"click": {"index": 1}, "done": None}, screenshot=RED_BASE64),
        browser_item(2, {"done": {"data": {"n": 3}, "success": True}}, result={"is_done": True, "success": False}),
        {"model_output": None, "metadata": None, "result": [{"error": "limit"}]},
    ]
    got = run({"history": history})
    assert (actions(got), got.answers, got.lost) == (["click", "done"], [('{"n": 3}', "success")], [])
    first = got.steps[0]
    assert (first.time_us, first.text, first.screenshot) == (NOON_S * 10**6 + 250_000, "Look", RED_HASH)


def test_a_done_that_browser_use_did_not_run_is_no_claim(run):
    assert run({"history": [browser_item(1, {"click": {}}, {"done": {"text": "x", "success": True}})]}).answers == []


def tool_use(name, **result):
    call = {"type": "tool_use", "id": "t", "name": name, "input": {}}
    return [
        {"role": "assistant", "content": [{"type": "text", "text": "Next"}, call]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "t", **result}]},
    ]


def test_anthropic_messages_in_a_list_or_a_request(run):
    clicked = tool_use("left_click", content=[{"type": "image", "source": {"data": RED_BASE64}}])
    last = {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm"}, {"type": "text", "text": "Two"}]}
    for got in (run([*clicked, last]), run({"model": "m", "messages": [*clicked, last]})):
        assert [(step.action, step.screenshot) for step in got.steps] == [("left_click", RED_HASH), (None, None)]
        assert (got.answers, got.lost) == ([("Two", None)], [])
    assert run(clicked).answers == []
    assert run(tool_use("submit", content="taken")).answers == [(None, "success")]
    assert run(tool_use("submit", content="no", is_error=True)).answers == []


REASONING = {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm"}]}
CLICK = {"type": "computer_call", "call_id": "c", "actions": [{"type": "click", "x": 1}, {"type": "wait"}]}
SAID = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Two"}]}


def test_openai_items_and_whole_responses(run):
    image = {"image_url": f"data:image/png;base64,{RED_BASE64}"}
    flat = run([REASONING, CLICK, {"type": "computer_call_output", "call_id": "c", "output": image}, REASONING, SAID])
    whole = run([{"object": "response", "created_at": NOON_S, "output": out} for out in ([REASONING, CLICK], [SAID])])
    for got in (flat, whole):
        assert (actions(got), got.steps[0].text, got.answers) == (["click, wait", None], "Hm", [("Two", None)])
    assert flat.steps[0].screenshot == RED_HASH
    assert (whole.steps[0].time_us, whole.steps[0].resolution_ms) == (NOON_S * 10**6, 1000)
    assert run([SAID, CLICK]).answers == []
    assert len(run([CLICK, {"what": 1}]).lost) == 1


def test_cua_takes_times_and_an_unfinished_run_from_its_turn_files(run, tmp_path):
    running = {"trajectory_id": "t", "status": "running", "kwargs": {"messages": [SAID]}}
    with pytest.raises(Unreadable, match="has not ended"):
        run(running)
    (tmp_path / "turn_000").mkdir()
    ticks = str(122_192_928_000_000_000 + NOON_S * 10**7)
    write_lines(tmp_path / "turn_000/0002_agent_response.json", {"timestamp": ticks, "response": {"output": [CLICK]}})
    (tmp_path / "turn_000/0003_screenshot_after.png").write_bytes(RED)
    unfinished, finished = run(running), run(running | {"status": "completed", "new_items": [CLICK, SAID]})
    for got in (unfinished, finished):
        assert (got.steps[0].time_us, got.steps[0].screenshot) == (NOON_S * 10**6, RED_HASH)
    assert "had not ended" in unfinished.notes.problems[0].reason
    assert (unfinished.answers, finished.answers, finished.lost) == ([], [("Two", None)], [])


@pytest.mark.parametrize(
    ("command", "status", "answers"),
    [
        ("submit\n", "submitted", [(None, "success")]),
        ("submit 'a flag'", "submitted", [("a flag", "success")]),
        ("submit", "submitted (exit_cost)", []),
        ("exit_forfeit", "submitted (exit_forfeit)", [(None, "failure")]),
        ("done", None, []),
    ],
)
def test_swe_agent_claims_only_by_its_own_submit(run, command, status, answers):
    got = run({"trajectory": [{"action": command, "observation": ""}], "info": {"exit_status": status}})
    assert (actions(got), got.answers) == ([command.strip()], answers)


def test_a_swe_agent_demonstration_with_only_its_history(run):
    said = {"role": "assistant", "content": "", "action": "submit"}
    got = run({"history": [said | {"is_demo": True}, {"role": "user", "content": "Go"}, said]})
    assert (actions(got), got.answers) == (["submit"], [(None, "success")])


@pytest.mark.parametrize(("status", "answers"), [("Submitted", [(None, "success")]), ("LimitsExceeded", [])])
def test_mini_swe_agents_status_tells_whether_it_submitted(run, status, answers):
    said = {"role": "assistant", "content": f"```bash\n{SUBMIT}\n```", "extra": {"timestamp": NOON_S}}
    messages = [{"role": "user", "content": SUBMIT}, said, {"role": "exit", "content": ""}]
    got = run({"info": {"exit_status": status, "submission": ""}, "messages": messages})
    assert [(step.arguments, step.time_us) for step in got.steps] == [({"command": SUBMIT}, NOON_S * 10**6)]
    assert (got.answers, got.lost) == (answers, [])


def observed(name, arguments, printed):
    return turn((name, arguments), observation={"results": [{"content": printed}]})


SWE_SUBMIT = ("swe_agent_action", {"raw_action": "submit"})
GAVE_UP = "<function=finish><parameter=message>No</parameter><parameter=task_completed>false</parameter>"


@pytest.mark.parametrize(
    ("agent", "turns", "answers"),
    [
        ("openhands", [turn(message=GAVE_UP)], [("No", "failure")]),
        ("openhands", [turn(message="<function=execute_bash></function>")], []),
        ("swe-agent", [turn(SWE_SUBMIT)], [(None, "success")]),
        ("swe-agent", [observed(*SWE_SUBMIT, "Wrong flag!")], []),
        ("swe-agent", [turn(SWE_SUBMIT), turn(message="Exit due to cost limit")], []),
        ("mini-swe-agent", [turn(("bash", {"command": f"{SUBMIT} && git diff"}))], [(None, "success")]),
        ("mini-swe-agent", [observed("bash", {"command": f"{SUBMIT} && cat x"}, '{"returncode": 1}')], []),
        ("mini-swe-agent", [observed("bash", {"command": f"ls; {SUBMIT}"}, "<returncode>0</returncode><output>a")], []),
        ("mini-swe-agent", [turn(("bash", {"command": f"grep '{SUBMIT}' x"}))], []),
        ("terminus-2", [turn(message='So {x}: {"task_complete": "yes"}')], [(None, "success")]),
        ("terminus-2", [turn(message='{"commands": ["<task_complete>true</task_complete>"]}')], []),
        ("terminus-2", [turn(message="<response><task_complete>true</task_complete>")], [(None, "success")]),
        ("trae-agent", [turn(("task_done", {}))], [(None, "success")]),
        ("computer-1", [turn(("computer_action", {"type": "done", "text": "a", "result": "b"}))], [("b", "success")]),
        ("claude-code", [turn(message="Two"), turn(("finish", {}), extra={"is_sidechain": True})], [("Two", None)]),
        ("own", [turn(("send_msg_to_user", {"text": text})) for text in "ab"], [("b", None)]),
        ("own", [turn(("stop", {"answer": "N/A"}))], [("N/A", "failure")]),
        ("own", [turn(("stop [7]", {}))], [("7", "success")]),
        ("own", [turn(("stop", {"answer": "Early stop: Reach max steps 30"}))], []),
        ("own", [turn(("stop", {"player": 1}))], []),
    ],
)
def test_the_endings_of_harbors_agents(tmp_path, agent, turns, answers):
    assert read(write_atif(tmp_path / "t.json", *turns, agent=agent)).answers == answers


def test_what_harbor_adds_is_not_the_agents(tmp_path):
    converted = write_atif(tmp_path / "a.json", turn(SWE_SUBMIT, timestamp="2026-01-01T12:00:00Z"), agent="swe-agent")
    assert read(converted).steps[0].time_us is None
    navigate = turn(("computer_action", {"type": "navigate"}))
    opened = write_atif(tmp_path / "b.json", navigate, {"source": "user"}, navigate, agent="computer-1")
    assert [step.ref for step in read(opened).steps] == ["b.json:1#/steps/2"]


@pytest.mark.parametrize(
    ("action", "response", "answers"),
    [
        ("DONE", "Thought: Ok\nAction: finished(content='It\\'s\\n5')", [("It's\n5", "success")]),
        ("DONE", "client error", []),
        ("DONE", "Parsing action error: Thought: Ok\nAction: finished(content='5", []),
        ("FAIL", "Thought: Go on\nAction: click(start_box='(1,2)')", []),
        ("FAIL", "Thought: I cannot\nAction: call_user()", [(None, "failure")]),
    ],
)
def test_an_ending_that_osworlds_runner_wrote_is_no_claim(tmp_path, action, response, answers):
    line = {"step_num": 1, "action_timestamp": "20260101@120000", "action": action, "response": response}
    assert read(write_lines(tmp_path / "traj.jsonl", line)).answers == answers


def reply(text, *functions):
    calls = [{"id": text, "function": name, "arguments": {"answer": text}} for name in functions]
    return {"id": text, "role": "assistant", "content": text, "tool_calls": calls}


def asked(message, **more):
    return {"event": "model", "model": "m", "output": {"choices": [{"message": message}]}, **more}


def inspect_log(messages, *events):
    return {"status": "success", "eval": {"run_id": "r"}, "samples": [{"messages": messages, "events": list(events)}]}


def test_only_the_agents_role_gives_steps_in_inspect(run):
    own = reply("own")
    got = run(inspect_log([own], asked(own, role="buyer"), asked(reply("other", "submit"), role="seller")))
    assert ([step.text for step in got.steps], got.answers) == (["own"], [])


def test_an_inspect_subagents_or_refused_submit_is_no_claim(run):
    submitted = reply("5", "submit")
    spans = [
        {"event": "span_begin", "id": "t", "type": "tool"},
        {"event": "span_begin", "id": "a", "type": "agent", "parent_id": "t"},
    ]
    delegated = run(inspect_log([], *spans, asked(submitted, span_id="a")))
    refused = run(inspect_log([], asked(submitted), {"event": "tool", "id": "5", "error": {"type": "approval"}}))
    for got in (delegated, refused):
        assert (actions(got), got.answers) == (["submit"], [])


def test_grading_between_attempts_is_no_step_in_an_old_inspect_log(run):
    events = map(asked, (reply("4", "submit"), reply("GRADE: I"), reply("5", "submit")))
    got = run(inspect_log([], *events))
    assert ([step.text for step in got.steps], got.answers) == (["4", "5"], [("5", "success")])
