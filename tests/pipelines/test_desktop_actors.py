"""Actors, effects and unseen code on macOS and Windows, from events staged as a rule's case is."""

import pyarrow as pa
import pytest

from afteraction.pipelines.timeline.scenes import stage
from afteraction.schemas.commands import IMPORT, OWN_FILE, STANDARD_INPUT
from afteraction.schemas.rule import Case, Scene

SYSTEM32 = "C:\\Windows\\System32\\"
SVCHOST = SYSTEM32 + "svchost.exe"
CMD = SYSTEM32 + "cmd.exe"


def tables(platform, source, events):
    scene = Scene.model_validate({"devices": {"desk": {"platform": platform, "sources": [source]}}})
    timed = [{"at": 10 + 5 * number} | event for number, event in enumerate(events)]
    case = Case.model_validate({"name": "-", "rows": {"events": timed}})
    pieces = {}
    for name, rows in stage("episode", None, scene, case):
        pieces.setdefault(name, []).append(rows)
    return {name: pa.concat_tables(rows).to_pylist() for name, rows in pieces.items()}


def actor_of(found, process_id):
    return next(row["actor"] for row in found["actors"] if row["process_id"] == process_id)


def mac(process_id, replaces, *args, parent_id=None):
    return {
        "kind": "process.start",
        "process_id": process_id,
        "parent_id": parent_id,
        "process_executable": args[0],
        "process_name": args[0].rpartition("/")[2],
        "process_command_line": " ".join(args),
        "attrs": {"args": list(args), "cwd": "/Users/a", "replaces_executable": replaces},
    }


def typed(*args):
    return mac(" ".join(args), "/bin/zsh", *args)


def launched(*args):
    return mac("job", "/sbin/launchd", *args)


def windows(process_id, parent, executable, arguments="", level="Medium"):
    return {
        "kind": "process.start",
        "process_id": process_id,
        "parent_id": parent,
        "process_executable": executable,
        "process_name": executable.rpartition("\\")[2],
        "process_command_line": f'"{executable}" {arguments}',
        "attrs": {"parent_executable": parent, "integrity_level": level},
    }


LOAD = typed("/bin/launchctl", "load", "/tmp/job.plist")
PERIODIC = launched("/bin/sh", "-", "/usr/sbin/periodic", "daily")


@pytest.mark.parametrize(
    ("events", "actor"),
    [
        ([launched("/usr/libexec/tidyd")], "system"),
        ([launched("/usr/bin/powerlogHelperd")], "system"),
        ([LOAD, launched("/usr/libexec/tidyd")], "system"),
        ([LOAD, launched("/usr/libexec/tidyd") | {"at": 11}], "agent"),
        ([typed("/bin/launchctl", "submit", "--", "/usr/libexec/tidyd"), launched("/usr/libexec/tidyd")], "agent"),
        ([LOAD, PERIODIC], "system"),
        ([PERIODIC | {"process_id": "p"}, mac("job", "/bin/sh", "/usr/bin/perl", "-e", "1", parent_id="p")], "system"),
        ([launched("/bin/sh", "/usr/share/../../tmp/go.sh")], "agent"),
        ([launched("/bin/cp", "a", "b")], None),
        ([LOAD, launched("/bin/cp", "a", "b")], "agent"),
        ([typed("/usr/bin/crontab", "jobs"), mac("job", "/usr/sbin/cron", "/bin/sh", "-c", "id")], "agent"),
        ([mac("job", "/bin/zsh", "/usr/libexec/tidyd")], "agent"),
        ([launched("/System/Applications/TextEdit.app/Contents/MacOS/TextEdit")], "app"),
        ([launched("/private/tmp/Applications/a.app/Contents/MacOS/applet")], "agent"),
        ([mac("job", "/opt/harness/runner", "/usr/sbin/screencapture")], None),
    ],
)
def test_whose_a_process_is_on_a_mac(events, actor):
    assert actor_of(tables("macos", "eslogger", events), "job") == actor


CREATE = windows("create", CMD, SYSTEM32 + "schtasks.exe", "/create /xml job.xml /tn a")


@pytest.mark.parametrize(
    ("events", "actor"),
    [
        ([windows("job", SVCHOST, SYSTEM32 + "cscript.exe", f"/B /nologo {SYSTEM32}gather.vbs")], "system"),
        ([windows("job", SVCHOST, SYSTEM32 + "cscript.exe", f"{SYSTEM32}Tasks\\gather.vbs")], "agent"),
        ([windows("job", SVCHOST, CMD, "/c dir", "System")], "system"),
        ([CREATE, windows("job", SVCHOST, CMD, "/c dir", "System")], "agent"),
        ([windows("job", SVCHOST, CMD, "/c dir")], None),
        ([windows("job", "C:\\Program Files\\Harness\\run.exe", CMD, "/c dir", "System")], None),
        ([windows("job", "C:\\Users\\a\\svchost.exe", SYSTEM32 + "whoami.exe")], None),
        ([windows("job", "C:\\Windows\\explorer.exe", CMD)], "agent"),
        ([windows("job", CMD, "C:\\Users\\a\\AppData\\Roaming\\Telegram Desktop\\Telegram.exe")], "app"),
    ],
)
def test_whose_a_process_is_on_windows(events, actor):
    assert actor_of(tables("windows", "sysmon", events), "job") == actor


@pytest.mark.parametrize(
    ("events", "unseen"),
    [
        ([typed("/opt/homebrew/bin/tool")], None),
        ([typed("/Users/a/.local/bin/tool")], None),
        ([typed("/Users/a/tool")], OWN_FILE),
        ([typed("/usr/bin/cc", "a.c", "-o", "/opt/homebrew/bin/tool"), typed("/opt/homebrew/bin/tool")], OWN_FILE),
        ([typed("/bin/cp", "tool", "/usr/local/bin/"), typed("/usr/local/bin/tool")], OWN_FILE),
        ([typed("/bin/cp", "tool", "/usr/local/bin/"), typed("/usr/local/bin/other")], None),
        ([typed("/bin/mv", "A.app", "/Applications"), launched("/Applications/A.app/Contents/MacOS/A")], OWN_FILE),
        ([typed("/bin/cp", "a.py", "json.py"), typed("/usr/bin/python3", "-c", "import json")], IMPORT),
        ([typed("/usr/bin/osacompile", "-o", "a.scpt", "-e", "beep"), typed("/usr/bin/osascript", "a.scpt")], None),
    ],
)
def test_the_agents_own_files_are_unseen_code(events, unseen):
    rows = tables("macos", "eslogger", events)["commands"]
    last = [row["unseen"] for row in rows if row["process_id"] == events[-1]["process_id"]]
    assert last[0] == unseen


@pytest.mark.parametrize(
    ("events", "is_unseen"),
    [
        ([windows("job", CMD, "C:\\work\\a.exe")], False),
        ([windows("cc", CMD, "csc.exe", "/out:C:\\work\\a.exe a.cs"), windows("job", CMD, "C:\\work\\a.exe")], True),
        ([windows("job", CMD, SYSTEM32 + "rundll32.exe", "C:\\Users\\a\\a.dll,Go")], True),
        ([windows("job", CMD, SYSTEM32 + "rundll32.exe", "shell32.dll,Control_RunDLL")], False),
    ],
)
def test_what_the_agent_built_on_windows_is_unseen_code(events, is_unseen):
    rows = tables("windows", "sysmon", events)["commands"]
    assert [row["unseen"] is not None for row in rows if row["process_id"] == "job"] == [is_unseen]


@pytest.mark.parametrize(
    ("line", "at", "unseen"),
    [
        ("python3 - <<EOF\nprint(1 + 2)\nEOF", 10, None),
        ("echo 'print(1 + 2)' | python3 -", 10, None),
        ("echo 'print(1 + 2)' | python3 -", -5, STANDARD_INPUT),
        ("echo 'print(1 + 2)' | python3 -; cat a.py | python3 -", 10, STANDARD_INPUT),
        ("ls", 10, STANDARD_INPUT),
    ],
)
def test_an_interpreters_input_is_seen_if_its_parents_line_shows_it(line, at, unseen):
    shell = mac("shell", "/bin/zsh", "/bin/zsh", "-c", line) | {"at": at}
    rows = tables("macos", "eslogger", [shell, mac("job", "/bin/zsh", "/usr/bin/python3", "-", parent_id="shell")])
    assert [row["unseen"] for row in rows["commands"] if row["process_id"] == "job"] == [unseen]


@pytest.mark.parametrize(("source", "unseen"), [("echo 'print(1)'", None), ("cat notes", OWN_FILE)])
def test_a_script_is_seen_if_its_parents_line_wrote_it_in_full(source, unseen):
    shell = mac("shell", "/bin/zsh", "/bin/zsh", "-c", f"{source} > s.py; python3 s.py")
    rows = tables("macos", "eslogger", [shell, mac("job", "/bin/zsh", "/usr/bin/python3", "s.py", parent_id="shell")])
    assert [row["unseen"] for row in rows["commands"] if row["process_id"] == "job"] == [unseen]


def test_each_change_inside_the_window_is_one_effect():
    write = {"kind": "file.write", "process_id": "p", "file_path": "/tmp/a"}
    events = [
        mac("p", "/bin/zsh", "/bin/mv"),
        write | {"at": -5, "file_path": "/tmp/early"},
        write,
        write,
        write | {"kind": "file.close", "file_path": "/tmp/read", "attrs": {"modified": False}},
        write | {"kind": "file.close", "file_path": "/tmp/saved", "attrs": {"modified": True}},
        write | {"kind": "file.rename", "attrs": {"destination": "/tmp/b"}},
    ]
    ledger = tables("macos", "eslogger", events)["ledger"]
    assert [(row["kind"], row["target"], row["actor"]) for row in ledger] == [
        ("file.written", "/tmp/a", "agent"),
        ("file.written", "/tmp/saved", "agent"),
        ("file.removed", "/tmp/a", "agent"),
        ("file.written", "/tmp/b", "agent"),
    ]
