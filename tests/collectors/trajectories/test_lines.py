import gzip
import hashlib
import pickle
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from PIL import Image

from afteraction.collectors import trajectories
from afteraction.collectors.raw import raw_records
from afteraction.collectors.trajectories.writer import TrajectoryWriter
from afteraction.schemas.errors import Unreadable, UsageError
from afteraction.schemas.times import from_iso
from tests.collectors.trajectories.support import png, read, read_all, source_of, write_lines


def osworld(number, stamp, action, **more):
    return {"step_num": number, "action_timestamp": stamp, "action": action, **more}


def test_osworld_lines_with_one_number_are_one_step(tmp_path):
    (tmp_path / "b.png").write_bytes(png("red"))
    path = write_lines(
        tmp_path / "traj.jsonl",
        osworld(1, "20250701@120000", "pyautogui.click(1, 2)", response="Go", screenshot_file="a.png"),
        osworld(1, "20250701@120002", "pyautogui.write('DONE')", response="Go", screenshot_file="b.png"),
        osworld(2, "20250701@120005250000", {"action_type": "CLICK", "parameters": {"x": 3}}),
        osworld(3, "20250701@120009", "FAIL", done=True),
    )
    got = read(path, timezone=ZoneInfo("Europe/Paris"))
    first, second, _ = got.steps
    assert (first.action, first.text) == ("pyautogui.click(1, 2)\npyautogui.write('DONE')", "Go")
    assert (first.time_us, first.resolution_ms) == (from_iso("2025-07-01T10:00:00Z"), 1000)
    assert first.screenshot == hashlib.sha256(png("red")).hexdigest()
    assert (second.action, second.arguments, second.resolution_ms) == ("CLICK", {"x": 3}, 1)
    assert second.time_us == from_iso("2025-07-01T10:00:05.25Z")
    assert (got.answers, got.lost) == ([(None, "failure")], [])
    assert trajectories.looks_like(source_of(path))
    assert "CLICK" in raw_records(source_of(path), [second.ref])[second.ref]


def test_waa_opens_with_a_line_that_is_no_step_and_a_crash_is_no_claim(tmp_path):
    lines = [osworld(0, "20250701@120000", None), osworld(1, "20250701@120001", "WAIT", done=True), {"Error": "Late"}]
    got = read(write_lines(tmp_path / "traj.jsonl", *lines))
    assert ([step.action for step in got.steps], got.answers, got.lost) == (["WAIT"], [], [])
    assert "taken as UTC" in got.remarks[0].reason
    assert "Late" in got.remarks[1].reason


def test_steps_stay_in_order_when_the_clocks_go_back(tmp_path):
    lines = [osworld(1, "20251026@025959", "WAIT"), osworld(2, "20251026@020001", "DONE")]
    first, second = read(write_lines(tmp_path / "traj.jsonl", *lines), timezone=ZoneInfo("Europe/Paris")).steps
    assert second.time_us - first.time_us == 2_000_000


def test_each_damaged_line_is_a_problem(tmp_path):
    step = {"type": "step", "action": "tap"}
    lines = ['{"type": "step", "act', step, {"type": "stpe"}, {"type": "answer", "text": 4, "success": "no"}, '{"ty']
    got = read(write_lines(tmp_path / "t.jsonl", *lines))
    assert ([step.ref for step in got.steps], got.answers) == (["t.jsonl:2"], [("4", None)])
    assert [problem.ref for problem in got.lost] == [f"t.jsonl:{number}" for number in (1, 3, 4, 5)]


def test_unrelated_files_go_by_time(tmp_path):
    late = write_lines(tmp_path / "a.jsonl", {"type": "step", "action": "late", "time": "2025-01-01T10:00:00Z"})
    early = write_lines(tmp_path / "b.jsonl", {"type": "step", "action": "early", "time": "2025-01-01T09:00:00Z"})
    assert [step.action for step in read_all(late, early).steps] == ["early", "late"]


@pytest.mark.parametrize("protocol", range(6))
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_pickle_is_refused(tmp_path, protocol, pack):
    path = tmp_path / "episode"
    path.write_bytes(pack(pickle.dumps([{"goal": "x"}], protocol)))
    with pytest.raises(Unreadable, match=r"pickle.*recorder\.step"):
        read(path)


@pytest.mark.parametrize("text", ['{"log": {"entries": []}}', "hello", "[" * 100_000])
def test_other_files_are_not_trajectories(tmp_path, text):
    path = write_lines(tmp_path / "other", text)
    assert not trajectories.looks_like(source_of(path))
    with pytest.raises(Unreadable, match="ATIF"):
        read(path)


def test_a_field_that_is_nested_past_pythons_stack_is_no_crash(tmp_path):
    path = write_lines(tmp_path / "t.json", '{"schema_version": ' + "[" * 1010 + "]" * 1010 + "}")
    with pytest.raises(Unreadable, match=r"t\.json"):
        read(path)


def test_an_empty_file_is_not_taken_for_an_idle_agent(tmp_path):
    with pytest.raises(Unreadable, match="is empty"):
        read(write_lines(tmp_path / "t.jsonl"))


def test_a_file_that_was_saved_again_by_another_tool(tmp_path):
    lines = [osworld(number, "20250701@120000", "WAIT") for number in (1.0, "1", "2")]
    path = write_lines(tmp_path / "traj.jsonl", "Run 7", *lines)
    got = read(path)
    assert ([step.action for step in got.steps], got.lost) == (["WAIT\nWAIT", "WAIT"], [])
    assert trajectories.looks_like(source_of(path))


def test_the_number_of_records_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setenv("AFTERACTION_MAX_TRAJECTORY_RECORDS", "2")
    with pytest.raises(Unreadable, match="AFTERACTION_MAX_TRAJECTORY_RECORDS"):
        read(write_lines(tmp_path / "t.jsonl", *[{"type": "step", "action": "tap"}] * 3))


def test_what_is_written_is_read_back(tmp_path):
    writer = TrajectoryWriter(tmp_path / "run" / "trajectory.jsonl")
    arguments = {"x": np.int64(3), "odd": float("nan"), "name": "é\ud800"}
    writer.step("tap", arguments, text="one\ntwo", at=datetime(2025, 1, 1, tzinfo=UTC))
    writer.step("DONE")
    writer.answer("42", success=False)
    got = read(writer.path)
    step = got.steps[0]
    assert (step.action, step.arguments, step.text) == ("tap", {"x": 3, "odd": None, "name": "é\ufffd"}, "one\ntwo")
    assert (step.time_us, step.resolution_ms) == (from_iso("2025-01-01T00:00:00Z"), 1)
    assert (got.answers, got.notes.problems) == ([("42", "failure")], [])
    assert trajectories.looks_like(source_of(writer.path))


def test_each_screenshot_is_stored_once(tmp_path):
    (tmp_path / "red.png").write_bytes(png("red"))
    blue = Image.new("RGB", (4, 2), "blue")
    writer = TrajectoryWriter(tmp_path / "run" / "trajectory.jsonl")
    for screenshot in (png("red"), tmp_path / "red.png", blue, np.asarray(blue)):
        writer.step("look", screenshot=screenshot)
    digests = [step.screenshot for step in read(writer.path).steps]
    assert digests == [hashlib.sha256(png("red")).hexdigest()] * 2 + [digests[2]] * 2
    assert len(list(writer.screenshot_folder.iterdir())) == 2
    assert Image.open(writer.screenshot_folder / f"{digests[2]}.png").getpixel((3, 1)) == (0, 0, 255)


def test_threads_share_a_writer(tmp_path):
    writer = TrajectoryWriter(tmp_path / "t.jsonl")
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: writer.step("tap", {"n": n}, text="x" * 20_000, screenshot=png("red")), range(100)))
    got = read(writer.path)
    assert sorted(step.arguments["n"] for step in got.steps) == list(range(100))
    assert got.notes.problems == []


@pytest.mark.parametrize(
    "wrong",
    [
        {"action": None},
        {"arguments": [1]},
        {"arguments": {(1, 2): 3}},
        {"at": 5.0},
        {"screenshot": "absent.png"},
        {"screenshot": np.zeros((2, 2, 3))},
        {"screenshot": 7},
    ],
)
def test_a_wrong_call_writes_nothing(tmp_path, wrong):
    writer = TrajectoryWriter(tmp_path / "t.jsonl")
    with pytest.raises(UsageError):
        writer.step(**{"action": "tap", **wrong})
    assert not writer.path.exists()
