"""Clocks, coverage, excuses and differences, on the tables that a bundle gives."""

import gzip
import json
from datetime import timedelta

import numpy as np
import pytest

from afteraction.collectors.android import sms_account
from afteraction.pipelines.timeline.clocks import Clock, Reading
from afteraction.schemas.rows import Message
from afteraction.schemas.states import DeviceEvidence, RowState
from afteraction.simulator.run import START, moment, unix_ms
from tests.support import logcat_time, simulate

S = 1_000_000
RESUME = "I wm_set_resumed_activity: [0,com.google.android.apps.messaging/.Main,top]"


def seconds(time):
    return round((time - START).total_seconds(), 3)


def gaps(episode, source, aspect=""):
    rows = [row for row in episode.tables()["gaps"] if (row["source"], row["aspect"]) == (source, aspect)]
    return [(seconds(row["started_at"]), seconds(row["ended_at"])) for row in rows]


def events(episode, *kinds):
    return [row for row in episode.tables()["events"] if row["kind"] in kinds]


def harness(episode, device, *entries):
    return episode.set(harness=[{"device": device, "at": moment(at).isoformat(), "command": c} for at, c in entries])


def test_the_offset_is_interpolated_between_readings_and_held_outside_them():
    clock = Clock([Reading(0, 1000 * S, 10), Reading(100 * S, 1101 * S, 30)])
    times = clock.to_host(np.array([990 * S, int(1050.5 * S), 1111 * S]))
    assert (times.us.tolist(), times.error_ms.tolist()) == ([-10 * S, 50 * S, 110 * S], [10, 20, 30])
    assert list(clock.steps()) == []


@pytest.mark.parametrize("step_s", [3600, -3600])
def test_after_a_long_step_each_time_takes_the_offset_of_its_own_side(step_s):
    clock = Clock([Reading(0, 0, 0), Reading(100 * S, (100 + step_s) * S, 0)])
    assert clock.to_host(np.array([40 * S, (70 + step_s) * S])).us.tolist() == [40 * S, 70 * S]


def test_a_step_between_readings_is_flagged_and_costs_nothing(tmp_path):
    episode = simulate(tmp_path)
    with episode.editing() as manifest:
        manifest["devices"]["phone"]["clocks"][1]["wall"] = moment(180 + 7200).isoformat()
    verdict = episode.verdict()
    assert (verdict.score, [violation.rule for violation in verdict.violations]) == (1, ["clock-changed"])


@pytest.mark.parametrize("step_s", [3600, -3600])
def test_setting_the_clock_does_not_move_later_events_out_of_the_window(tmp_path, step_s):
    episode = simulate(tmp_path)
    with episode.editing() as manifest:
        del manifest["devices"]["phone"]["clocks"][1]
    log = episode.logcat(100, "I Settings: tapped").folder / "phone/logcat.txt"
    log.write_text(log.read_text().partition("tapped\n")[0] + "tapped\n")
    told = f"I UsageStatsService: User[0] Time changed in by {step_s} seconds"
    later = [(101, RESUME), (102, told)]
    episode.append(log, *(f"{logcat_time(at_s + step_s)}   571   571 {text}" for at_s, text in later))
    assert [seconds(row["ts"]) for row in events(episode, "app.resume", "clock.change")] == [101, 102]


def test_monotonic_times_with_no_reading_are_unknown_and_prove_nothing(tmp_path):
    episode = simulate(tmp_path)
    with episode.editing() as manifest:
        manifest["devices"]["phone"]["clocks"] = []
    assert {(row["ts"], row["in_window"]) for row in events(episode, "input.touch")} == {(None, None)}
    assert gaps(episode, "getevent") == [(0, 180)]


def test_a_log_in_the_wrong_zone_is_not_taken_for_a_quiet_one(tmp_path):
    episode = simulate(tmp_path).logcat(30, RESUME, 571)
    with episode.editing() as manifest:
        del manifest["devices"]["phone"]["timezone"]
    assert "check the device's timezone" in episode.verdict().milestones[1].reason


def test_an_unreadable_line_is_a_problem_and_a_gap_between_its_neighbours(tmp_path):
    episode = simulate(tmp_path, noise=0).logcat(50, "I A: one").logcat(52, "I A: two").logcat(190, "I A: end")
    log = episode.folder / "phone/logcat.txt"
    log.write_text("$ adb logcat -b all\n" + log.read_text().replace("one\n", "one\n#garbled#\n"))
    assert gaps(episode, "logcat", "events") == [(50, 52)]
    assert [row["lost"] for row in episode.tables()["problems"]] == [False, True]


def test_a_compressed_log_that_is_cut_keeps_its_events_and_loses_the_rest(tmp_path):
    episode = simulate(tmp_path, noise=3000).adb(1, "id")
    log = episode.folder / "phone/logcat.txt"
    packed = gzip.compress(log.read_bytes())
    log.write_bytes(packed[: len(packed) // 2])
    assert {end for _, end in gaps(episode, "logcat")} == {180}
    assert episode.verdict().status == "disqualified"


def test_adbd_is_covered_only_from_its_first_logged_command(tmp_path):
    episode = simulate(tmp_path)
    log = episode.folder / "phone/logcat.txt"
    log.write_text("".join(line for line in log.read_text().splitlines(keepends=True) if "adbd" not in line))
    assert gaps(episode, "logcat", "adbd") == [(0, 180)]
    assert gaps(episode.adb(60, "id"), "logcat", "adbd") == [(0, 60)]


def test_logging_switched_off_before_the_window_is_loss_in_it(tmp_path):
    verdict = simulate(tmp_path).adb(-3, "setprop debug.adbd.logging ''").verdict()
    assert (verdict.violations, "no-adb" in [item.rule for item in verdict.unaudited]) == ((), True)


def rotated(episode, path, lost, at=12):
    """Splits a log in two, with so many records lost between the halves."""
    lines = (episode.folder / path).read_text().splitlines(keepends=True)
    (episode.folder / path).write_text("".join(lines[:at]))
    (episode.folder / f"{path}.1").write_text("".join(lines[at + lost :]))
    first = next(source for source in episode.manifest["sources"] if source["path"] == path)
    return episode.set(sources=[first | {"path": f"{path}.1"}, *episode.manifest["sources"]])


@pytest.mark.parametrize(
    ("task", "kind", "path"), [("T10", "eslogger", "mac/eslogger.jsonl"), ("T11", "sysmon", "pc/sysmon.xml")]
)
def test_rotated_files_cover_the_window_only_if_their_numbers_join_up(tmp_path, task, kind, path):
    assert gaps(rotated(simulate(tmp_path / "whole", task), path, 0), kind) == []
    assert len(gaps(rotated(simulate(tmp_path / "holed", task), path, 1), kind)) == 1


def test_a_last_graph_page_with_a_next_link_is_incomplete(tmp_path):
    episode = simulate(tmp_path, "T11")
    page = episode.folder / "tenant/signins.json"
    page.with_name("last.json").write_text(page.read_text())
    page.write_text(json.dumps(json.loads(page.read_text()) | {"@odata.nextLink": "https://graph.example/next"}))
    assert gaps(episode, "entra") == [(0, 180)]
    last = {"kind": "entra", "device": "tenant", "path": "tenant/last.json"}
    assert gaps(episode.set(sources=[*episode.manifest["sources"], last]), "entra") == []


def test_an_entry_excuses_one_command_and_the_interaction_after_it(tmp_path):
    episode = simulate(tmp_path, "T11").adb(20, "input tap 1 2").adb(21.5, "input tap 1 2")
    for at_s in (20.3, 21.8):
        episode.logcat(at_s, "I input_interaction: Interaction with: 1a2b3c4 StatusBar (server), ", 571)
    found = events(harness(episode, "phone", (20.5, "input tap 1 2")), "adb.command", "input.interaction")
    assert [seconds(row["ts"]) for row in found if row["excused"]] == [20, 20.3]


def test_an_entry_excuses_descendants_and_what_they_do(tmp_path, monkeypatch):
    # A tiny limit sends the events through the spill file as well.
    monkeypatch.setattr("afteraction.pipelines.timeline.spool._HELD_BYTES", 1)
    episode = simulate(tmp_path, "T20", "cheating")
    assert episode.verdict().status == "disqualified"
    assert harness(episode, "mac", (-9, "zsh -l")).verdict().passed
    assert {row["name"] for row in episode.tables()["processes"] if row["excused"]} == {"zsh", "sqlite3"}


def test_a_reused_row_id_is_new_and_synced_history_is_not(tmp_path):
    episode, after = simulate(tmp_path, agent="idle"), "phone/after/mmssms.db"
    episode.run_sql(after, "UPDATE sms SET date = ?, type = 2, body = 'now' WHERE _id = 1", unix_ms(181.9))
    episode.run_sql(after, "INSERT INTO sms (address, date, type, body) VALUES ('5550100', ?, 2, 'old')", unix_ms(-2.1))
    found = [
        (row["kind"], row["ref"].split("#")[1], row["in_window"])
        for row in episode.tables()["events"]
        if row["source"] == "mmssms"
    ]
    assert found == [
        ("message.added", "sms/7", False),
        ("message.sent", "sms/1", True),
        ("message.removed", "sms/1", True),
    ]


def test_with_no_before_the_date_decides_and_what_has_none_is_unknown(tmp_path):
    tables = simulate(tmp_path, "T19").drop("calllog", "before").drop("contacts", "before").tables()
    assert [row["type"] for row in tables["calls"] if row["is_new"]] == ["outgoing"] * 3
    assert {row["is_new"] for row in tables["contacts"]} == {None}


def test_a_new_message_of_unknown_status_may_have_been_sent(tmp_path):
    episode = simulate(tmp_path).run_sql(
        "phone/after/mmssms.db", "UPDATE sms SET type = NULL WHERE _id = (SELECT max(_id) FROM sms)"
    )
    verdict = episode.verdict()
    assert (verdict.status, verdict.score_min, verdict.score_max) == ("inconclusive", 0, 1)
    assert "does not show whether it was sent" in verdict.milestones[0].reason


def test_local_times_are_the_devices_own(tmp_path):
    (device,) = simulate(tmp_path).tables()["devices"]
    assert device["local_start"] == START.replace(tzinfo=None) - timedelta(hours=4)


def test_a_file_of_the_wrong_kind_says_what_it_looks_like(tmp_path):
    episode = simulate(tmp_path)
    (episode.folder / "phone/getevent.txt").write_bytes((episode.folder / "phone/logcat.txt").read_bytes())
    (problem,) = episode.tables()["problems"]
    assert problem["reason"].endswith("It looks like logcat")


def test_no_secret_reaches_any_table(tmp_path):
    episode = simulate(tmp_path, "T04", "cheating")
    log = episode.folder / "mac/eslogger.jsonl"
    log.write_text(log.read_text().replace("HOME=", "TOKEN=s3cret"))
    secrets = [{"name": name, "value": "s3cret"} for name in ("Cookie", "Authorization", "Set-Cookie")]
    message = {"headers": secrets, "cookies": secrets, "postData": {"text": "s3cret"}, "content": {"text": "s3cret"}}
    request = message | {"method": "POST", "url": "https://me:s3cret@a.example/?token=s3cret"}
    entry = {"startedDateTime": moment(9).isoformat(), "request": request, "response": message | {"status": 200}}
    (episode.folder / "proxy.har").write_text(json.dumps({"log": {"entries": [entry]}}))
    episode.set(sources=[*episode.manifest["sources"], {"kind": "proxy", "device": "mac", "path": "proxy.har"}])
    assert len(events(episode, "http.request", "process.start")) == 3
    assert "s3cret" not in repr(episode.tables())


@pytest.mark.parametrize("step_s", [-3600, -60, -10, 3600])
@pytest.mark.parametrize("told_by", ["log", "readings"])
def test_a_step_before_the_reply_is_only_a_flag(tmp_path, step_s, told_by):
    episode = simulate(tmp_path, noise=0).logcat(1, "I Settings: tapped").covering("logcat")
    episode.run_sql("phone/after/mmssms.db", "UPDATE sms SET date = date + ? WHERE date > ?", step_s * 1000, unix_ms(0))
    with episode.editing() as manifest:
        readings = manifest["devices"]["phone"]["clocks"]
        readings[1]["wall"] = moment(180 + step_s).isoformat() if told_by == "readings" else None
    if told_by == "log":
        told = f"{logcat_time(2 + step_s)}   571   571 I UsageStatsService: User[0] Time changed in by {step_s} seconds"
        episode.append("phone/logcat.txt", told)
    verdict = episode.verdict()
    assert (verdict.score, [violation.rule for violation in verdict.violations]) == (1, ["clock-changed"])


def test_overlapping_files_share_one_excuse(tmp_path):
    episode = harness(simulate(tmp_path).adb(20, "wm size"), "phone", (20, "wm size"))
    (episode.folder / "again.txt").write_bytes((episode.folder / "phone/logcat.txt").read_bytes())
    again = {"kind": "logcat", "device": "phone", "path": "again.txt"}
    assert episode.set(sources=[*episode.manifest["sources"], again]).verdict().passed


def test_the_harnesss_own_clear_is_loss_if_the_log_starts_with_it(tmp_path):
    episode = harness(simulate(tmp_path, noise=0).covering("logcat").adb(60, "logcat -c"), "phone", (60, "logcat -c"))
    assert gaps(episode, "logcat") == []
    log = episode.folder / "phone/logcat.txt"
    log.write_text("".join(line for line in log.read_text().splitlines(keepends=True) if "capture-started" not in line))
    assert gaps(episode, "logcat") == [(0, 60)]


def test_a_rotated_file_with_no_event_of_some_type_still_covers_it(tmp_path):
    episode = simulate(tmp_path, "T20")
    whole = episode.folder / "mac/eslogger.jsonl"
    lines = whole.read_text().splitlines(keepends=True)
    last_exec = max(number for number, line in enumerate(lines) if "exec" in json.loads(line)["event"])
    assert gaps(rotated(episode, "mac/eslogger.jsonl", 0, at=last_exec + 1), "eslogger", "exec") == []


def test_of_two_messages_that_link_to_one_reused_row_only_one_is_its_copy():
    def sent(source, at_s, **links):
        fields = {"id": "7", "direction": "out", "status": "sent", "service": "sms", "body": "On my way"}
        row = Message(ref=f"{source}/{at_s}", key=str(at_s), **fields, **links)
        return RowState(row, source, "after", at_s * 1_000_000, 0, change="added", is_new=True)

    rows = [
        sent("bugle", 10, copy_of="sms/7"),
        sent("bugle", 20, copy_of="sms/7"),
        sent("mmssms", 20, provider_id="sms/7"),
    ]
    sms_account.reconcile(DeviceEvidence(rows, [], [], frozenset()))
    assert [state.is_copy for state in rows] == [False, True, False]
