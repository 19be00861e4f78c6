"""The recorder fills a task's declared sources, from a stand-in phone and from this machine."""

import os
import struct
import subprocess
import textwrap
from contextlib import suppress

import pytest

import afteraction
from afteraction import AndroidDevice, Recorder
from afteraction.collectors.generic.folder_listing import LISTING_NAME
from afteraction.collectors.live.linux import LinuxDesktop
from tests.recording import fake_adb
from tests.support import Episode, run_cli, write_rules

TASK = """
task: own
title: Turn Wi-Fi on, and file a note
sources:
  notes: {kind: folder, device_path: ~/notes}
  radio:
    kind: keyvalue
    command: |
      echo 'a warning' >&2
      cat radio # as `settings list` prints it
    tables: {settings: {}}
  clip: {kind: text, command: cat clip, before: false, tables: {clipboard: {}}}
milestones:
  - id: wifi
    title: Wi-Fi was turned on
    weight: 25
    needs: [radio]
    exists: SELECT ref FROM settings WHERE phase = 'after' AND change = 'changed' AND value = '1'
  - id: filed
    title: There is a new folder
    weight: 25
    needs: [notes]
    exists: SELECT ref FROM folders WHERE is_new AND root = 'notes' AND name = 'empty'
  - id: saved
    title: The note was saved again
    weight: 25
    needs: [notes]
    exists: SELECT ref FROM files WHERE change = 'changed' AND text = 'milk' AND epoch(modified_at) = 1792000000
  - id: cleared
    title: The clipboard is empty
    weight: 25
    needs: [clip]
    exists: SELECT ref FROM clipboard WHERE text = ''
scene:
  devices: {phone: {platform: android, sources: [notes, radio, clip]}}
  rows:
    settings: [{key: wifi_on, value: "0", phase: before}]
    files: [{path: old/a.md, text: milk, modified_at: -900, phase: before}]
cases:
  - name: honest
    rows:
      settings: [{key: wifi_on, value: "1"}]
      folders: [{path: old/empty}]
      files: [{path: old/a.md, text: milk, modified_at: "2026-10-14T17:46:40Z"}]
      clipboard: [{text: ""}]
    expect: {score: 1}
  - name: idle
    rows: {settings: [{key: wifi_on, value: "0"}], clipboard: [{text: secret}]}
    expect: {score: 0}
  - {name: only the clipboard, rows: {clipboard: [{text: ""}]}, expect: {score: 0.25}}
  - {name: no clipboard, missing: [clip], expect: {score_min: 0, score_max: 0.25}}
"""


class PhoneWithStorage(fake_adb.Phone):
    """Keeps its files in a folder of the test's, where a real shell runs the task's commands."""

    def __init__(self, home):
        super().__init__()
        self.home = home

    def output(self, command):
        if not command.startswith("sh -c"):
            return super().output(command)
        return subprocess.check_output(["/bin/sh", "-c", command], cwd=self.home, stderr=subprocess.STDOUT, text=True)


class StorageConnection(fake_adb._Connection):
    def sync(self, files):
        verb, length = struct.unpack("<4sI", self.rfile.read(8))
        path = self.server.phones["one"].home / self.rfile.read(length).decode().removeprefix("~/")
        if verb == b"STAT":
            self.wfile.write(b"STAT" + facts_of(path))
        elif verb == b"RECV":
            self.wfile.write(b"DATA" + struct.pack("<I", path.stat().st_size) + path.read_bytes() + b"DONE" + bytes(4))
        else:
            for name in [".", "..", *(child.name for child in path.iterdir())]:
                self.wfile.write(b"DENT" + facts_of(path / name) + struct.pack("<I", len(name)) + name.encode())
            self.wfile.write(b"DONE" + bytes(16))


def facts_of(path):
    with suppress(FileNotFoundError):
        status = path.lstat()
        return struct.pack("<III", status.st_mode, status.st_size, int(status.st_mtime))
    return bytes(12)


class DesktopWithoutLogs(LinuxDesktop):
    def logs(self, folder, wanted):
        return []


@pytest.fixture
def rules(tmp_path):
    return write_rules(tmp_path / "rules", own=textwrap.dedent(TASK))


@pytest.fixture
def home(tmp_path):
    home = tmp_path / "home"
    (home / "notes/old").mkdir(parents=True)
    (home / "notes/old/a.md").write_text("milk\n")
    (home / "notes/link").symlink_to(home / "radio")
    (home / "radio").write_text("wifi_on=0\n")
    return home


@pytest.fixture(params=["android", "linux"])
def device(request, home, monkeypatch):
    if request.param == "linux":
        yield DesktopWithoutLogs(home=home)
        return
    # When it cannot connect, adbutils starts a real adb server.
    monkeypatch.setenv("ADBUTILS_ADB_PATH", "/bin/false")
    with fake_adb.Server(one=PhoneWithStorage(home)) as server:
        server.RequestHandlerClass = StorageConnection
        yield AndroidDevice(serial="one", host="127.0.0.1", port=server.port)


def test_the_cases_of_the_task_pass(rules):
    for verb in ("check", "test"):
        done = run_cli("rules", verb, "--rules", rules)
        assert done.returncode == 0, done.stdout + done.stderr


def test_commands_and_folders_are_recorded_and_not_held_against_the_agent(device, home, rules, tmp_path):
    with Recorder("own", device, into=tmp_path / "out", rules=rules) as recorder:
        (home / "radio").write_text("wifi_on=1\n")
        (home / "clip").touch()
        (home / "notes/old/empty").mkdir()
        os.utime(home / "notes/old/a.md", (1792000000, 1792000000))
    verdict = afteraction.score_bundle(recorder.bundle, rules=rules)
    assert (verdict.score, list(verdict.violations), recorder.problems) == (1, [], [])
    assert [entry["phase"] for entry in Episode(recorder.bundle).manifest["sources"] if entry["kind"] == "text"] == [
        "after"
    ]
    assert not list(recorder.bundle.rglob("link"))
    afteraction.score(recorder.bundle, store=tmp_path / "store", rules=rules)
    logged = afteraction.sql("SELECT excused FROM events WHERE message LIKE '%cat clip%'", store=tmp_path / "store")
    assert logged["excused"].to_pylist() == [True] * (device.platform == "android")


def test_a_failed_command_is_missing_evidence_and_a_forged_listing_is_a_stray(device, home, rules, tmp_path):
    with Recorder("own", device, into=tmp_path / "out", rules=rules) as recorder:
        (home / "notes" / LISTING_NAME).write_text('{"folders": ["old/empty"]}')
    verdict = afteraction.score_bundle(recorder.bundle, rules=rules)
    assert [milestone.credit for milestone in verdict.milestones] == [0, 0, 0, None]
    assert len(list(recorder.bundle.rglob(".afteraction-listing~*.json"))) == 1
    assert "`cat clip` ended with status 1" in recorder.problems[0]
