import json
from contextlib import suppress
from random import Random
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afteraction.collectors import batches, json_records
from afteraction.collectors.macos import eslogger
from afteraction.collectors.source import Notes, Numbering
from afteraction.schemas.errors import Unreadable
from afteraction.schemas.times import from_iso
from tests.support import read_log, sample, source_of

START_US = from_iso("2026-03-01T10:00:00.123456Z")


def file(path):
    return {"path": path, "path_truncated": False, "stat": {"st_ino": 2**60 + 1}}


def token(pid, version, as_array=False):
    fields = {"auid": 2**32 - 1, "euid": 502, "egid": 20, "ruid": 7, "rgid": 20, "pid": pid, "asid": 9}
    return [*fields.values(), version] if as_array else fields | {"pidversion": version}


def process(path="/bin/zsh", pid=40, version=400, as_array=False, **fields):
    return {
        "audit_token": token(pid, version, as_array),
        "parent_audit_token": token(30, 300, as_array),
        "responsible_audit_token": token(20, 200, as_array),
        "executable": file(path),
        "signing_id": "com.apple.zsh",
        "team_id": None,
        "is_platform_binary": True,
    } | fields


def event(name="exit", body=None, *, second=0, numbers=(0, 0), actor=None):
    return {
        "version": 99,
        "time": f"2026-03-01T10:00:{second:02}.123456789Z",
        "global_seq_num": numbers[0],
        "seq_num": numbers[1],
        "event": {name: {"stat": 0} if body is None else body},
        "process": actor or process(),
    }


def exec_event(as_array=False, **facts):
    target = process("/opt/tool", 40, 401, as_array, signing_id="org.tool", team_id="T1", is_platform_binary=False)
    target["cdhash"] = "AB12"
    body = {"target": target, "args": ["tool", "a\nb"], "env": ["KEY=hunter2"], "cwd": file("/w"), "script": file("/s")}
    return event("exec", body, actor=process(as_array=as_array), **facts)


def opened(**facts):
    return event("open", {"file": file("/a"), "fflag": 1}, **facts)


def read(folder, *items, **facts):
    lines = [item if isinstance(item, str) else json.dumps(item) for item in items]
    (folder / "es").write_text("\n".join(lines), encoding="utf-8")
    return read_log(eslogger.read, folder / "es", **facts)


def gap_seconds(notes):
    return [tuple(us and (us - START_US) // 10**6 for us in (gap.start_us, gap.end_us)) for gap in notes.gaps]


@pytest.mark.parametrize("as_array", [False, True])
def test_exec_describes_the_program_that_started(tmp_path, as_array):
    (row,), notes = read(tmp_path, exec_event(as_array))
    assert row.pop("device_time").isoformat() == "2026-03-01T10:00:00.123456+00:00"
    assert {name: value for name, value in row.items() if value is not None} == {
        "ref": "es:1",
        "kind": "process.start",
        "message": "tool started: tool a b",
        "process_pid": 40,
        "process_name": "tool",
        "process_executable": "/opt/tool",
        "process_command_line": "tool a\nb",
        "process_id": "40:401",
        "parent_id": "30:300",
        "user_name": "502",
        "app": "org.tool",
        "attrs": {
            "args": ["tool", "a\nb"],
            "cwd": "/w",
            "script": "/s",
            "team_id": "T1",
            "replaces_id": "40:400",
            "replaces_executable": "/bin/zsh",
            "responsible_id": "20:200",
            "platform_binary": False,
            "parent_pid": 30,
            "cdhash": "ab12",
        },
    }
    assert notes == Notes(aspects={"": None, "exec": None}, numbering=Numbering(0, 0, START_US, START_US))


def test_fork_describes_the_child(tmp_path):
    (row,), _ = read(tmp_path, event("fork", {"child": process(pid=41, version=410)}))
    assert (row["kind"], row["process_id"], row["parent_id"]) == ("process.fork", "41:410", "40:400")
    assert row["attrs"] == {"grandparent_id": "30:300", "platform_binary": True, "parent_pid": 40}


ON_A = {"target": file("/a")}
COPY = {"source": file("/a"), "target_dir": file("/d")}
TO_DB = {"destination": "/d/b"}
NEW_PATH = {"destination": {"new_path": {"dir": file("/"), "filename": "b"}}}
EXISTING = {"destination": {"existing_file": file("/d/b")}}
SIGNALLED = {"signal": 9, "target_pid": 5, "target_executable": "/bin/x", "target_signing_id": "com.apple.zsh"}


@pytest.mark.parametrize(
    ("name", "body", "kind", "path", "attrs"),
    [
        ("exit", {"stat": 256}, "process.exit", None, {"status": 256, "exit_code": 1}),
        ("exit", {"stat": 9}, "process.exit", None, {"status": 9, "signal": 9}),
        ("signal", {"sig": 9, "target": process("/bin/x", 5)}, "process.signal", None, SIGNALLED),
        ("open", {"file": file("/a"), "fflag": 1}, "file.open", "/a", {"writable": False}),
        ("open", {"file": file("/a"), "fflag": 3}, "file.open", "/a", {"writable": True}),
        ("open", {"file": {"path": "/a", "path_truncated": True}}, "file.open", "/a", {"path_truncated": True}),
        ("close", ON_A | {"modified": True}, "file.close", "/a", {"modified": True}),
        ("create", EXISTING, "file.create", "/d/b", {}),
        ("create", NEW_PATH, "file.create", "/b", {}),
        ("write", ON_A, "file.write", "/a", {}),
        ("unlink", ON_A, "file.delete", "/a", {}),
        ("stat", ON_A, "file.stat", "/a", {}),
        ("access", ON_A, "file.access", "/a", {}),
        ("readdir", ON_A, "file.list", "/a", {}),
        ("truncate", ON_A, "file.truncate", "/a", {}),
        ("rename", {"source": file("/a")} | EXISTING, "file.rename", "/a", TO_DB),
        ("rename", {"source": file("/a")} | NEW_PATH, "file.rename", "/a", {"destination": "/b"}),
        ("link", COPY | {"target_filename": "b"}, "file.link", "/a", TO_DB),
        ("clone", COPY | {"target_name": "b"}, "file.clone", "/a", TO_DB),
        ("copyfile", COPY | {"target_name": "b", "target_file": None}, "file.copy", "/a", TO_DB),
        ("lookup", {"source_dir": file("/"), "relative_target": "a//b/./c/"}, "file.lookup", "/a/b/c", {}),
        ("lookup", {"source_dir": file("/u/v"), "relative_target": "../../../w"}, "file.lookup", "/w", {}),
        ("lookup", {"source_dir": file("/"), "relative_target": "//w"}, "file.lookup", "/w", {}),
        ("xpc_connect", {"service_name": "s"}, "ipc.connect", None, {"service": "s"}),
        ("tcc_modify", {"service": "s", "right": 2}, "permission.change", None, {"service": "s", "right": "allowed"}),
        ("from_the_future", [1], "log", None, {"event": "from_the_future"}),
    ],
)
def test_each_event_type(tmp_path, name, body, kind, path, attrs):
    (row,), notes = read(tmp_path, event(name, body))
    assert (row["kind"], row["file_path"], row["attrs"]) == (
        kind,
        path,
        attrs | {"platform_binary": True, "parent_pid": 30},
    )
    assert (row["process_id"], row["parent_id"], row["app"]) == ("40:400", "30:300", "com.apple.zsh")
    assert not notes.problems


@pytest.mark.parametrize(
    ("events", "gaps"),
    [
        pytest.param([("exit", 0, 0), ("other", 1, 0), ("exit", 2, 1)], [], id="complete"),
        pytest.param([("exit", 0, 0), ("other", 3, 0), ("other", 4, 1), ("exit", 5, 3)], [(0, 1)], id="dropped"),
        pytest.param([("exit", 0, 0), ("other", 1, 0), ("exit", 2, 4)], [(0, 2)], id="renumbered"),
        pytest.param([("exit", None, 0), ("other", None, 0), ("exit", None, 2)], [(0, 2)], id="no global counter"),
        pytest.param([("exit", 0, 0), ("other", 1, 0), ("exit", 0, 0), ("other", 1, 0)], [(1, 2)], id="restarted"),
        pytest.param([("exit", 9, 4), ("other", 10, 5)], [(None, 0)], id="head missing"),
    ],
)
def test_sequence_numbers_show_loss(tmp_path, events, gaps):
    rows, notes = read(tmp_path, *(event(name, second=at, numbers=rest) for at, (name, *rest) in enumerate(events)))
    assert (len(rows), gap_seconds(notes), len(notes.problems)) == (len(events), gaps, len(gaps))


def test_an_unreadable_line_is_one_problem_and_one_gap(tmp_path):
    rows, notes = read(tmp_path, opened(), '{"time":', opened(second=5, numbers=(2, 2)), '{"time":"20')
    assert [row["ref"] for row in rows] == ["es:1", "es:3"]
    assert [problem.ref for problem in notes.problems] == ["es:2", "es:4"]
    assert gap_seconds(notes) == [(0, 5), (5, None)]
    assert notes.aspects == {"": None, "open": None}


def test_an_exec_without_its_arguments_is_lost_without_quoting_the_environment(tmp_path):
    damaged = exec_event(second=1, numbers=(1, 0))
    del damaged["event"]["exec"]["args"]
    rows, notes = read(tmp_path, opened(), damaged)
    assert (len(rows), gap_seconds(notes)) == (1, [(0, None)])
    assert notes.problems[0].reason == "not an eslogger event (Object missing required field `args`)"


@pytest.mark.parametrize(
    ("text", "remedy"),
    [
        ("Failed to create ES client (ES_NEW_CLIENT_RESULT_ERR_NOT_PERMITTED)", "Full Disk Access"),
        ('{"other": "log"}', "check its kind"),
        ("\n", "check its kind"),
    ],
)
def test_a_file_without_events_is_unreadable(tmp_path, text, remedy):
    with pytest.raises(Unreadable, match=remedy):
        read(tmp_path, text)


def test_a_pretty_printed_capture_below_a_prompt_reads_like_the_plain_one(tmp_path):
    events = [exec_event(), opened(numbers=(1, 0))]
    rows, notes = read(tmp_path, "% sudo eslogger exec open", *(json.dumps(one, indent=2) for one in events))
    assert [row | {"ref": ""} for row in rows] == [row | {"ref": ""} for row in read(tmp_path, *events)[0]]
    assert not notes.gaps


def test_an_unknown_code_is_null_with_a_remark(tmp_path):
    (row,), notes = read(tmp_path, event("tcc_modify", {"service": "s", "right": 77}))
    assert "right" not in row["attrs"]
    assert [(problem.lost, "77" in problem.reason) for problem in notes.problems] == [(False, True)]


def test_batches_end_early_when_their_text_is_long(tmp_path, monkeypatch):
    events = [opened(numbers=(n, n), actor=process(pid=n % 3)) for n in range(9)]
    whole = read(tmp_path, *events)
    monkeypatch.setattr(batches, "_LOT_ROWS", 2)
    monkeypatch.setattr(batches, "_BATCH_BYTES", 60)
    assert read(tmp_path, *events) == whole
    assert len(list(eslogger.read(source_of(tmp_path / "es"), Notes()))) == 5


def slots(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(item, dict | list):
            yield from slots(item)


def test_any_field_of_any_type_gives_an_event_or_a_problem(tmp_path):
    lines = []
    for whole in (exec_event(), exec_event(as_array=True), opened(), event("fork", {"child": process()})):
        del whole["global_seq_num"], whole["seq_num"]
        for owner, key in list(slots(whole)):
            kept = owner[key]
            for owner[key] in (None, "x", 2**63, 1.5, [], {}, kept):
                lines.append(json.dumps(whole))
    rows, notes = read(tmp_path, *lines)
    assert len({row["ref"] for row in rows} | {problem.ref for problem in notes.problems}) == len(lines)
    assert len(rows) + len(notes.problems) == len(lines)
    assert "hunter2" not in repr((rows, notes))


def read_both_ways(folder, lines):
    quickly = read(folder, opened(), opened(numbers=(1, 1)), *lines)
    with patch.object(
        eslogger.reader, "typed_records", lambda source, notes, _: json_records.json_records(source, notes)
    ):
        return quickly, read(folder, opened(), opened(numbers=(1, 1)), *lines)


def common_events(as_array):
    actor = process(as_array=as_array, is_platform_binary=False)
    return [
        exec_event(as_array),
        opened(actor=actor),
        event("fork", {"child": process("/bin/y", 41, 410, as_array)}, actor=actor),
        event("lookup", {"source_dir": file("/u"), "relative_target": "v"}, actor=process(as_array=as_array)),
    ]


# JSON as text, since some of these are values that only a lenient parser takes.
ODD_VALUES = [
    *("null", "true", "false", "0", "3", "-1", "40.0", "1e999", "NaN", str(2**32), str(2**63), str(2**64)),
    *("[]", "{}", '""', '"é\\n\\/"', '"\\ud800"', '"\x01"', '["a",1]', '{"path":"/p"}', "[1,2,3,4,5,6,7,8,9]"),
    *('"2026-03-01T10:00:00.5+01:00"', '"2026-02-30T10:00:00.000000000Z"', '"3000-01-01T00:00:00.000001000Z"'),
]


def test_well_formed_lines_are_never_parsed_whole(tmp_path):
    with patch.object(eslogger.reader, "_message_of", side_effect=AssertionError):
        rows, _ = read(tmp_path, *common_events(as_array=False), *common_events(as_array=True))
    assert len(rows) == 8


@given(seed=st.integers(0, 2**32))
def test_reading_only_the_used_fields_agrees_with_parsing_whole_lines(tmp_path, seed):
    random, lines = Random(seed), []
    for whole in common_events(as_array=False) + common_events(as_array=True):
        values = random.choices(ODD_VALUES, k=random.randrange(3))
        for at in range(len(values)):
            owner, key = random.choice(list(slots(whole)))
            owner[key] = f"@{at}"
            if random.random() < 0.2:
                del owner[key]
        line = json.dumps(whole)
        for at, value in enumerate(values):
            line = line.replace(f'"@{at}"', value)
        lines.append(line)
    quickly, wholly = read_both_ways(tmp_path, lines)
    assert quickly == wholly


@given(data=st.data(), indent=st.sampled_from([None, 1]), block_bytes=st.integers(50, 3000))
def test_corruption_never_crashes_and_block_size_never_matters(tmp_path, data, indent, block_bytes):
    events = [exec_event(), opened(numbers=(1, 0)), opened(numbers=(2, 1))]
    whole = "\n".join(json.dumps(one, indent=indent) for one in events).encode()
    start = data.draw(st.integers(0, len(whole)))
    end = data.draw(st.integers(start, len(whole)))
    (tmp_path / "es").write_bytes(whole[:start] + data.draw(st.binary(max_size=4)) + whole[end:])
    with suppress(Unreadable):
        result = read_log(eslogger.read, tmp_path / "es")
        assert result == read_log(eslogger.read, tmp_path / "es", block_bytes=block_bytes)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("esl_exec.json", [("process.start", "2023-05-07T14:25:44.366219", "14522:42967", "date", "date +%c")]),
        (
            "esl_opens.json",
            [
                ("file.open", "2023-05-07T13:10:13.705540", "547:1273", "cfprefsd", "/Preferences"),
                ("file.open", "2023-05-07T13:10:13.705753", "547:1273", "cfprefsd", "/com.apple.Terminal.plist"),
            ],
        ),
        (
            "mullvad_v9_macos15_exit.jsonl",
            [("process.exit", "2025-08-07T15:13:09.811587", "11221:170692", "ipconfig", "code 0")],
        ),
        (
            "mullvad_v9_macos15_exec.jsonl",
            [("process.start", "2025-08-07T13:21:35.880814", "97391:149092", "connection-checker", "-checker")],
        ),
        (
            "mullvad_v10_macos26_fork.jsonl",
            [("process.fork", "2025-07-22T15:09:01.084030", "21497:38282", "Mullvad VPN", "pid 19745")],
        ),
        (
            "mullvad_v11_macos27beta_exec.jsonl",
            [("process.start", "2026-08-04T11:38:25.825904", "11085:25189", "localizationswitcherd", "switcherd")],
        ),
    ],
)
def test_real_captures(name, expected):
    path = sample(f"eslogger/{name}")
    rows, notes = read_log(eslogger.read, path)
    for row, (kind, time, process_id, process_name, ending) in zip(rows, expected, strict=True):
        assert (row["kind"], row["process_id"], row["process_name"]) == (kind, process_id, process_name)
        assert row["device_time"].isoformat() == f"{time}+00:00"
        assert row["message"].endswith(ending)
    # Each is an excerpt, whose counters start above 0.
    assert [(gap.start_us, gap.end_us) for gap in notes.gaps] == [(None, from_iso(expected[0][1]))]


def test_only_eslogger_samples_look_like_it():
    for path in sample("eslogger").parent.rglob("*"):
        if path.name != "MANIFEST.tsv":
            assert eslogger.looks_like(source_of(path)) == (path.parent.name == "eslogger"), path
