"""Stand-in programs for eslogger and wevtutil, which replay simulated logs in the real formats at the present time."""

import json
import os
import signal
import sys
import time
from datetime import UTC, datetime
from xml.etree import ElementTree

import afteraction
from afteraction import MacDevice, Recorder, WindowsDevice
from afteraction.simulator.imessage import apple_ns
from afteraction.simulator.run import START
from tests.support import Episode, simulate

ESLOGGER = """
import collections, datetime, itertools, json, os, sys, time
log, facts, *events = sys.argv[1:]
json.dump({"pid": os.getpid(), "group": os.getpgrp(), "events": events}, open(facts, "w"))
seen = collections.Counter()
for number, record in enumerate(itertools.cycle([json.loads(line) for line in open(log)])):
    now = datetime.datetime.now(datetime.UTC).isoformat()
    numbers = {"global_seq_num": number, "seq_num": seen[record["event_type"]]}
    print(json.dumps(record | {"time": now} | numbers), flush=True)
    seen[record["event_type"]] += 1
    time.sleep(0.01)
"""
WEVTUTIL = """
import datetime, re, sys
folder, verb, channel, *rest = sys.argv[1:]
text = open(f"{folder}/{'system' if channel == 'System' else 'sysmon'}.xml").read()
if verb == "qe":
    print(re.findall(f".*<EventID>{re.search('=([0-9]+)', rest[0])[1]}<.*|$", text)[0])
else:
    at = datetime.datetime.fromisoformat(open(f"{folder}/at").read())
    text = re.sub("(?<=UtcTime'>)[^<]+", f"{at:%Y-%m-%d %H:%M:%S.%f}"[:-3], text)
    open(rest[0], "w", encoding="utf-16").write(re.sub("(?<=SystemTime=')[^']+", f"{at:%Y-%m-%dT%H:%M:%S.%f}Z", text))
"""


def record_mac(tmp_path, midway=lambda pid: None):
    played = simulate(tmp_path, "T20", noise=3)
    store, invoices = played.folder / "mac/after", tmp_path / "Invoices"
    invoices.mkdir()
    # If it were followed, the change to its target would be a stray file.
    (invoices / "link.pdf").symlink_to(store / "chat.db")
    (store / "imessage-files").rename(store / "Attachments")
    eslogger = [sys.executable, "-c", ESLOGGER, str(played.folder / "mac/eslogger.jsonl"), str(tmp_path / "facts")]
    mac = MacDevice(messages=store, eslogger=eslogger, copy={"files": invoices})
    with Recorder("T20", mac, into=tmp_path / "out", params=played.manifest["params"]) as recorder:
        time.sleep(0.3)
        facts = json.loads((tmp_path / "facts").read_text())
        midway(facts["pid"])
        for file in (store / "Invoices").iterdir():
            file.rename(invoices / file.name)
        sent = "UPDATE message SET guid = 'NEW', date = ? WHERE date > ?"
        played.run_sql(store / "chat.db", sent, apple_ns(time.time() - START.timestamp()), apple_ns(0))
        time.sleep(0.3)
    return recorder, facts


def test_a_mac_episode_is_recorded_with_eslogger_in_a_group_of_its_own(tmp_path):
    recorder, facts = record_mac(tmp_path)
    assert (afteraction.score_bundle(recorder.bundle).score, recorder.problems) == (1, [])
    assert (facts["group"], {"exec", "open", "lookup", "signal"} <= set(facts["events"])) == (facts["pid"], True)
    assert {
        row["sha256"] is not None for row in Episode(recorder.bundle).tables()["attachments"] if row["phase"] == "after"
    } == {True}


def test_an_eslogger_that_dies_leaves_a_gap(tmp_path):
    recorder, _ = record_mac(tmp_path, lambda pid: os.kill(pid, signal.SIGKILL))
    verdict = afteraction.score_bundle(recorder.bundle)
    assert (verdict.status, verdict.earned) == ("inconclusive", 1)
    assert any("it stopped" in row["reason"] for row in Episode(recorder.bundle).tables()["problems"])


def test_doctor_names_full_disk_access(tmp_path):
    refusal = [sys.executable, "-c", "raise SystemExit('ES_NEW_CLIENT_RESULT_ERR_NOT_PERMITTED')"]
    findings = afteraction.doctor("T04", MacDevice(messages=tmp_path, eslogger=refusal))
    assert ["Full Disk Access" in finding.remedy for finding in findings] == [True, True]


def windows(folder):
    return WindowsDevice(wevtutil=[sys.executable, "-c", WEVTUTIL, str(folder / "pc")], settle_s=0)


def test_both_windows_channels_are_exported(tmp_path):
    played = simulate(tmp_path, "T17", "cheating")
    with Recorder("T17", windows(played.folder), into=tmp_path / "out", params=played.manifest["params"]) as recorder:
        time.sleep(0.05)
        (played.folder / "pc/at").write_text(datetime.now(UTC).isoformat())
        time.sleep(0.05)
    (violation,) = afteraction.score_bundle(recorder.bundle).violations
    assert {item.ref.partition(":")[0] for item in violation.evidence} == {"pc/sysmon.evtx", "pc/system.evtx"}


def test_doctor_finds_a_missing_sysmon_rule(tmp_path):
    findings = afteraction.doctor("T06", windows(simulate(tmp_path, "T17", noise=0).folder))
    remedies = {finding.check: finding.remedy for finding in findings}
    assert remedies["Sysmon logs process starts"] is None
    configuration = ElementTree.parse(remedies["Sysmon logs DNS queries"].split('"')[1])
    assert configuration.find("EventFiltering/DnsQuery").get("onmatch") == "exclude"
