import hashlib
import json

import pytest

from afteraction.collectors.raw import raw_records
from afteraction.collectors.source import CapturedFolder
from afteraction.schemas.errors import Unreadable
from afteraction.schemas.times import from_iso
from tests.collectors.trajectories.support import png, read, read_all, source_of, turn, write_atif
from tests.support import sample

TERMINUS = "trajectories/terminus_2_hello-world-context-summarization-linear-history.trajectory"


def test_only_the_agents_own_turns_are_steps(tmp_path):
    path = write_atif(
        tmp_path / "t.json",
        {"source": "user", "message": "Do it"},
        turn(("ls", {}), is_copied_context=True),
        turn(("a", {"x": 1}), ("b", {}), message="Both", reasoning_content="Hm", timestamp="2025-01-01T10:00:00+01:00"),
    )
    got = read(path)
    (step,) = got.steps
    assert (step.action, step.text, step.resolution_ms) == ("a, b", "Hm\n\nBoth", 1000)
    assert step.time_us == from_iso("2025-01-01T09:00:00Z")
    assert step.arguments == {"calls": [{"action": "a", "arguments": {"x": 1}}, {"action": "b", "arguments": {}}]}
    assert got.answers == got.notes.problems == []
    assert json.loads(raw_records(source_of(path), [step.ref])[step.ref])["message"] == "Both"


@pytest.mark.parametrize(
    ("turns", "answers"),
    [
        ([turn(("finish", {"message": "42"}))], [("42", "success")]),
        ([turn(("finish", {"message": "no", "task_completed": "false"}))], [("no", "failure")]),
        ([turn(("finish", {"message": "some", "task_completed": "partial"}))], [("some", None)]),
        ([turn(("done", {"text": "no", "success": False}))], [("no", "failure")]),
        ([turn(("terminate", {"status": "failure"}))], [(None, "failure")]),
        ([turn(("computer_use", {"action": "terminate", "status": "success"}))], [(None, "success")]),
        ([turn(("computer", {"action": "type", "text": "DONE"}))], []),
        ([turn(("submit", {"answer": 7}))], [("7", "success")]),
        ([turn(("submit", {"selector": "#form"}))], []),
        ([turn(("finish", '{"success": fal'))], []),
        ([turn(("answer", {"text": "3"})), turn(("status", {"goal_status": "complete"}))], [("3", "success")]),
        ([turn(("status", {"goal_status": "infeasible"}))], [(None, "failure")]),
        ([turn(("status", {}))], []),
        ([turn(message="DONE")], [("DONE", None)]),
        ([turn(message="I succeeded"), turn(("ls", {}))], []),
        ([turn(("mark_task_complete", {})), turn(("bash", {}))], []),
        ([turn(("mark_task_complete", {})), turn(message="It is 5")], [("It is 5", "success")]),
        ([turn(("submit", {"answer": "a"})), turn(("submit", {"answer": "b"}))], [("b", "success")]),
        ([turn(message='{"task_complete": true}')], [('{"task_complete": true}', None)]),
    ],
)
def test_a_claim_comes_only_from_the_last_structured_signal(tmp_path, turns, answers):
    assert read(write_atif(tmp_path / "t.json", *turns)).answers == answers


def test_terminus_can_take_back_its_claim(tmp_path):
    done, more = turn(message='{"task_complete": true}'), turn(message='{"task_complete": false}')
    assert read(write_atif(tmp_path / "a.json", more, done, agent="terminus-2")).answers == [(None, "success")]
    assert read(write_atif(tmp_path / "b.json", done, more, agent="terminus-2")).answers == []


def test_continued_files_are_read_once_and_in_order(tmp_path):
    first = write_atif(tmp_path / "t.json", turn(("one", {})), continued_trajectory_ref="t.cont-1.json")
    second = write_atif(tmp_path / "t.cont-1.json", turn(("two", {})), continued_trajectory_ref="t.cont-2.json")
    third = write_atif(tmp_path / "t.cont-2.json", turn(("finish", {})))
    for got in (read(first), read_all(second, first, first), read_all(third, second, first, beside=None)):
        assert [step.action for step in got.steps] == ["one", "two", "finish"]
        assert got.steps[1].ref == "t.cont-1.json:1#/steps/0"
        assert (got.answers, got.lost) == ([(None, "success")], [])


@pytest.mark.parametrize("following", ["absent.json", "t.json", "../outside.json", "/", "."])
def test_a_missing_or_circular_continuation_is_a_loss(tmp_path, following):
    write_atif(tmp_path / "outside.json", turn(("outside", {})))
    (tmp_path / "in").mkdir()
    got = read(write_atif(tmp_path / "in/t.json", turn(message="So far"), continued_trajectory_ref=following))
    assert (len(got.steps), got.answers) == (1, [])
    assert [problem.ref for problem in got.lost] == ["t.json"]


def test_damaged_steps_are_problems_and_the_rest_is_read(tmp_path):
    deep = json.loads('{"a":' * 100 + "1" + "}" * 100)
    entries = [{"source": 5}, turn(("a", deep)), turn(("b", {}), timestamp="soon"), turn(("c", {}), step_id=9)]
    got = read(write_atif(tmp_path / "t.json", *entries))
    assert [(step.action, step.arguments) for step in got.steps] == [("a", {}), ("b", {}), ("c", {})]
    assert [problem.ref for problem in got.lost] == [f"t.json:1#/steps/{index}" for index in range(4)]


def test_a_cut_file_is_unreadable_and_costs_no_other_file(tmp_path):
    whole = write_atif(tmp_path / "whole.json", turn(("a", {})))
    cut = tmp_path / "cut.json"
    cut.write_bytes(whole.read_bytes()[:-30])
    with pytest.raises(Unreadable, match="cut short"):
        read(cut)
    got = read_all(cut, whole)
    assert (len(got.steps), [problem.ref for problem in got.lost]) == (1, ["cut.json"])


def test_screenshots_come_only_from_captured_images(tmp_path):
    for folder in ("run/images", "shots"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "run/images/1.png").write_bytes(png("red"))
    (tmp_path / "run/page.png").write_text("<html>")
    (tmp_path / "shots/2.png").write_bytes(png("blue"))
    (tmp_path / "outside.png").write_bytes(png("green"))
    found = ["images\\1.png", "/logs/agent/images/1.png", "images/2.png"]
    absent = ["other/1.png", "../outside.png", str(tmp_path / "outside.png"), "page.png", "data:image/png;base64,A"]
    entries = []
    for path in found + absent:
        entries.append(turn(observation={"results": [{"content": [{"type": "image", "source": {"path": path}}]}]}))
    got = read(write_atif(tmp_path / "run/t.json", *entries), files=CapturedFolder.of(tmp_path / "shots"))
    digests = [hashlib.sha256(png(colour)).hexdigest() for colour in ("red", "red", "blue")]
    assert [step.screenshot for step in got.steps] == digests + [None] * 5
    assert (len(got.remarks), got.lost) == (5, [])


def test_the_real_openhands_run():
    got = read(sample("trajectories/openhands_hello-world.trajectory.json"))
    assert [(step.action, step.time_us) for step in got.steps] == [("str_replace_editor", None), ("finish", None)]
    assert got.answers == [("Task complete. Created /app/hello.txt with 'Hello, world!'", "success")]
    assert got.notes.problems == []


def test_the_real_terminus_run_in_two_files():
    first, second = sample(f"{TERMINUS}.json"), sample(f"{TERMINUS}.cont-1.json")
    for got in (read(first), read_all(second, first)):
        # One of the five agent entries in the second file is copied context.
        assert [step.ref.partition(":")[0] for step in got.steps] == [first.name] * 3 + [second.name] * 4
        assert {(step.action, step.time_us) for step in got.steps} == {(None, None)}
        assert (got.answers, got.notes.problems) == ([(None, "success")], [])
