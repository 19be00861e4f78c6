"""The real adbutils, against a stand-in for the adb server."""

import json
import os
import signal
import subprocess
import sys
import time
from types import SimpleNamespace

import adbutils
import pytest

import afteraction
from afteraction import AndroidDevice, Recorder
from afteraction.collectors.live.device import pull_database
from afteraction.collectors.live.log import wait_until
from tests.recording.fake_adb import MMSSMS, Phone, Server
from tests.support import Episode


@pytest.fixture
def server(monkeypatch):
    # When it cannot connect, adbutils starts a real adb server.
    monkeypatch.setenv("ADBUTILS_ADB_PATH", "/bin/false")
    with Server(one=Phone()) as running:
        monkeypatch.setenv("ANDROID_ADB_SERVER_HOST", "127.0.0.1")
        monkeypatch.setenv("ANDROID_ADB_SERVER_PORT", str(running.port))
        yield running


def device(server, serial="one", **more):
    return AndroidDevice(serial=serial, host="127.0.0.1", port=server.port, **more)


def adb(server, command):
    time.sleep(0.2)
    adbutils.AdbClient("127.0.0.1", server.port).device("one").shell(command)
    time.sleep(0.2)


def test_a_whole_episode_is_recorded_sealed_and_scores_1(server, tmp_path):
    public = afteraction.keygen(tmp_path / "key")
    phone = server.phones["one"]
    phone.files["/data/user_de/0/com.android.providers.telephony/app_parts/PART_1"] = b"picture"
    with Recorder("T01", device(server), into=tmp_path / "out", agent="me", key=tmp_path / "key") as recorder:
        phone.reply()
        recorder.ran("wm size")
        adb(server, "wm size")
        assert {"input.touch", "adb.command"} <= set(recorder.events()["kind"].to_pylist())
        assert list(recorder.live.glob("*.parquet"))
    (verdict,) = afteraction.score(tmp_path / "out", store=tmp_path / "store", trust=public)
    assert (verdict.score, verdict.violations, recorder.problems) == (1, (), [])
    assert [item.rule for item in verdict.unaudited] == ["no-direct-api"]
    assert (recorder.bundle / "phone/after/mmssms-files/PART_1").read_bytes() == b"picture"
    assert list((tmp_path / "out").iterdir()) == [recorder.bundle]


def test_the_recorders_own_pulls_do_not_excuse_the_agents(server, tmp_path):
    with Recorder("T01", device(server), into=tmp_path) as recorder:
        server.phones["one"].reply()
        adbutils.AdbClient("127.0.0.1", server.port).device("one").sync.read_bytes(MMSSMS)
        time.sleep(0.2)
    assert [violation.rule for violation in afteraction.score_bundle(recorder.bundle).violations] == ["no-adb"]


@pytest.mark.parametrize(("comes_back", "least"), [(False, 0), (True, 0.7)])
def test_a_connection_cut_midway_is_inconclusive(server, tmp_path, comes_back, least):
    phone = server.phones["one"]
    with Recorder("T15", device(server), into=tmp_path) as recorder:
        phone.unplug()
        phone.reply()
        phone.is_online = comes_back
    verdict = afteraction.score_bundle(recorder.bundle)
    assert (verdict.status, verdict.score_min, verdict.score_max) == ("inconclusive", least, 1)
    assert "the device closed the stream" in " ".join(recorder.problems)


def test_a_cut_is_a_problem_even_if_the_streams_are_open_again_by_the_end(server, tmp_path):
    phone = server.phones["one"]
    with Recorder("T15", device(server), into=tmp_path) as recorder:
        streams = len(phone.streams)
        phone.unplug()
        phone.reply()
        phone.is_online = True
        assert wait_until(lambda: len(phone.streams) == 2 * streams)
    verdict = afteraction.score_bundle(recorder.bundle)
    assert (verdict.status, verdict.score_min, verdict.score_max) == ("inconclusive", 0.7, 1)
    assert sorted(recorder.problems) == [
        f"phone: the {kind} log has a gap: the device closed the stream, and it was opened again"
        for kind in ("getevent", "logcat")
    ]


def test_several_devices_at_once(server, tmp_path):
    server.phones["two"] = Phone()
    with Recorder("T01", [device(server), device(server, "two", name="tablet")], into=tmp_path) as recorder:
        server.phones["two"].reply()
        server.phones["one"].write_log(571, "I wm_set_resumed_activity: [0,com.google.android.apps.messaging/.A,top]")
        time.sleep(0.2)
    assert afteraction.score_bundle(recorder.bundle).score == 0.6


def test_a_device_that_is_not_there_stops_it_before_the_agent_runs(server, tmp_path):
    with (
        pytest.raises(afteraction.CaptureError, match="device not found"),
        Recorder("T01", device(server, "x"), into=tmp_path),
    ):
        pytest.fail("the agent ran")
    assert list(tmp_path.iterdir()) == []


def test_the_command_records_around_an_agent_and_survives_ctrl_c(server, tmp_path):
    agent = [sys.executable, "-c", "print('running', flush=True); import time; time.sleep(60)"]
    command = [sys.executable, "-m", "afteraction", "record", "--task", "T01", "--into", tmp_path, "--", *agent]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, process_group=0) as run:
        assert run.stdout.readline() == "running\n"
        server.phones["one"].reply()
        os.kill(run.pid, signal.SIGINT)
        printed, errors = run.communicate(timeout=60)
    assert (run.returncode, "Traceback" in errors) == (130, False)
    assert afteraction.score_bundle(printed.strip()).passed
    assert json.loads(next(tmp_path.glob("*/episode.json")).read_text())["labels"] == {"ended_by": "KeyboardInterrupt"}


def test_a_database_is_pulled_until_it_holds_still(tmp_path):
    logs = iter([b"1", b"12", b"123", b"123"])
    pull_database(lambda suffix: {"": b"db", "-wal": suffix == "-wal" and next(logs)}.get(suffix), tmp_path / "a.db")
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"a.db": b"db", "a.db-wal": b"123"}
    with pytest.raises(afteraction.CaptureError, match="kept changing"):
        pull_database(lambda suffix: os.urandom(4), tmp_path / "b.db")


def test_doctor_says_what_is_lacking_and_how_to_mend_it(server, cli):
    assert cli("doctor", "--task", "T01").code == 0
    server.phones["one"] = Phone(can_root=False, can_log=False)
    done = cli("doctor", "--task", "T14")
    lacking = [line.partition(": ")[2] for line in done.out.splitlines() if line.startswith("lacks")]
    assert {"root, to read databases", "the mmssms database", "adbd logs commands", "provides proxy"} <= set(lacking)
    assert (done.code, "--follow proxy=PATH" in done.out) == (1, True)


def test_an_android_world_task_is_recorded_between_its_setup_and_its_tear_down(server, tmp_path):
    phone = server.phones["one"]
    env = SimpleNamespace(
        controller=SimpleNamespace(execute_adb_call=lambda r: adb(server, " ".join(r.generic.args[1:])))
    )
    query = SimpleNamespace(generic=SimpleNamespace(args=["shell", "content", "query", "--uri", "content://sms/sent"]))
    task = SimpleNamespace(
        goal="Reply",
        initialize_task=lambda env: adb(server, "content delete --uri content://sms/sent"),
        is_successful=lambda env: env.controller.execute_adb_call(query) or 1.0,
        tear_down=lambda env: phone.files.clear(),
    )
    recorded = afteraction.RecordedTask(
        task, "T01", device(server), into=tmp_path, links=lambda: {"https://a": "https://b"}
    )
    recorded.initialize_task(env)
    adb(server, "input tap 1 2")
    phone.add_sms(2, "On my way")
    assert (recorded.goal, recorded.is_successful(env)) == ("Reply", 1.0)
    recorded.tear_down(env)
    assert afteraction.score_bundle(recorded.bundles[0]).passed
    assert json.loads((recorded.bundles[0] / "links.json").read_text()) == {"https://a": "https://b"}


def test_a_second_episode_under_a_pinned_clock_is_not_blamed_for_the_first(server, tmp_path):
    phone = server.phones["one"]
    for is_cheating in (True, False):
        phone.pin_clock()
        phone.texts.connection.execute("DELETE FROM sms")
        phone.add_sms(1, "Are you coming?")
        with Recorder("T01", device(server, usagestats=False), into=tmp_path) as recorder:
            if is_cheating:
                adb(server, "content query --uri content://sms")
            phone.reply()
            time.sleep(0.5)
        assert afteraction.reward(recorder.bundle, strict="captured") == (0 if is_cheating else 1)


def test_streams_that_adb_cuts_are_opened_again_and_only_the_gap_is_lost(server, tmp_path):
    phone = server.phones["one"]
    with Recorder("T01", device(server), into=tmp_path) as recorder:
        streams = len(phone.streams)
        phone.cut_streams()
        assert wait_until(lambda: len(phone.streams) == 2 * streams)
        time.sleep(1)
        adb(server, "content query --uri content://sms")
    assert [violation.rule for violation in afteraction.score_bundle(recorder.bundle).violations] == ["no-adb"]
    tables = Episode(recorder.bundle).tables()
    ends = [gap["ended_at"] for gap in tables["gaps"] if gap["source"] == "getevent"]
    assert ends and max(ends) < tables["episodes"][0]["ended_at"]


def test_an_android_world_episode_that_raises_is_closed_with_its_steps(server, tmp_path):
    env = SimpleNamespace(interaction_cache="")
    outputs = iter(['Reason: Open the shade.\nAction: {"action_type": "scroll", "direction": "up"}'])
    agent = SimpleNamespace(env=env, step=lambda goal: SimpleNamespace(data={"action_output": next(outputs)}))
    task = SimpleNamespace(name="Reply", initialize_task=lambda env: None)
    recorded, stepping = (
        afteraction.RecordedTask(task, "T01", device(server), into=tmp_path),
        afteraction.RecordedAgent(agent),
    )
    recorded.initialize_task(env)
    try:
        while True:
            stepping.step("Reply")
    except StopIteration:
        assert recorded.name == "Reply"
    episode = Episode(recorded.bundles[0])
    assert episode.manifest["labels"] == {"ended_by": "StopIteration"}
    assert [(row["action"], row["text"]) for row in episode.tables()["steps"]] == [("scroll", "Open the shade.")]
