import gzip
import json
import zipfile
from collections import Counter
from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afteraction.collectors.android import logcat
from afteraction.schemas import times
from afteraction.schemas.errors import Unreadable
from tests.support import read_log, sample, source_of

NEAR = datetime(2025, 6, 3, 12, tzinfo=UTC)
NEW_YORK = ZoneInfo("America/New_York")
EOF_NOTICE = [
    "logcat: Unexpected EOF!",
    "",
    "This means that either the device shut down, logd crashed, or this instance of logcat was unable to read log",
    "messages as quickly as they were being produced.",
    "",
    "If you have enabled significant logging, look into using the -G option to increase log buffer sizes.",
]


def line(tag="Tag", message="text", *, second=1, stamp=None, uid=None, tid=22):
    stamp = stamp or f"06-03 10:00:{second:06.3f}"
    return f"{stamp} {f'{uid:>5} ' if uid else ''}   11 {tid:5} I {tag:8}: {message}"


def adbd(message, **fields):
    return line("adbd", message, **fields)


def opening(service, **fields):
    return adbd(f"transport host-7 opening service {service}", **fields)


def at(second):
    return times.from_iso("2025-06-03T10:00:00") + round(second * 1e6)


def iso(row):
    return row["device_time"] and row["device_time"].replace(tzinfo=None).isoformat()


def spans(notes):
    return [(gap.start_us, gap.end_us) for gap in notes.gaps]


def problems(notes):
    return [(problem.ref, problem.lost) for problem in notes.problems]


def commands(rows):
    return [row["process_command_line"] for row in rows if row["kind"] == "adb.command"]


def outcome(path, column_bytes, **facts):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(logcat.reader, "COLUMN_BYTES", column_bytes)
        try:
            return read_log(logcat.read, path, **facts)
        except Unreadable as error:
            return str(error)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    """Reads lines or bytes one by one, in columns and in small blocks, all of which must agree."""
    path = tmp_path_factory.mktemp("logcat") / "log"

    def read(content, *, block_bytes=150, **facts):
        path.write_bytes(content if isinstance(content, bytes) else "".join(f"{text}\n" for text in content).encode())
        facts = {"near": NEAR} | facts
        result = outcome(path, 1 << 30, **facts)
        assert outcome(path, 1, **facts) == result
        assert outcome(path, 200, block_bytes=block_bytes, **facts) == result
        if isinstance(result, str):
            raise Unreadable(result)
        return result

    return read


@pytest.mark.parametrize(
    ("text", "attrs", "message"),
    [
        ("06-03 10:00:01.250    11    22 W Tag     : a: b", {"tag": "Tag", "tid": 22}, "a: b"),
        ("06-03 10:00:01.250 radio    11    22 W Tag     : a", {"tag": "Tag", "tid": 22, "uid": "radio"}, "a"),
        ("06-03 10:00:01.250 1010044    11 123456 W Tag: a", {"tag": "Tag", "tid": 123456, "uid": "1010044"}, "a"),
        ("06-03 10:00:01.250    11    22 W         : a", {"tag": "", "tid": 22}, "a"),
        ("06-03 10:00:01.250    11    22 W My [é] a:b: a", {"tag": "My [é] a:b", "tid": 22}, "a"),
        ("06-03 10:00:01.250    11    22 W Tag     : ", {"tag": "Tag", "tid": 22}, ""),
        ("06-03 10:00:01.250    11    22 W Tag     :", {"tag": "Tag", "tid": 22}, ""),
        ("\x1b[38;5;166m06-03 10:00:01.250    11    22 W Tag     : a\x1b[0m", {"tag": "Tag", "tid": 22}, "a"),
        ("06-03 10:00:01.250 W/Tag     (   11): a(  3): b", {"tag": "Tag"}, "a(  3): b"),
        ("06-03 10:00:01.250 W/Job: x(1)( 1000:   11): a", {"tag": "Job: x(1)", "uid": "1000"}, "a"),
        (
            "[ 06-03 10:00:01.250  1000:   11:   22 W/Tag      ]\na\n\nb\n",
            {"tag": "Tag", "tid": 22, "uid": "1000"},
            "a\n\nb",
        ),
        ("[ 06-03 10:00:01.250    11:0x16 W/Tag ]\na\n", {"tag": "Tag", "tid": 22}, "a"),
        ("06-03 10:00:01.250 11-22/org.demo W/Tag: a", {"tag": "Tag", "tid": 22, "package": "org.demo"}, "a"),
        (
            "2025-06-03 10:00:01.250    11-22    My Tag      org.demo      W  a I  b",
            {"tag": "My Tag", "tid": 22, "package": "org.demo"},
            "a I  b",
        ),
        (
            "2025-06-03 10:00:01.250    11-22            org.demo   W  a",
            {"tag": "", "tid": 22, "package": "org.demo"},
            "a",
        ),
        ("W/Tag     (   11): a", {"tag": "Tag"}, "a"),
        ("W(   11) a  (Tag)", {"tag": "Tag"}, "a"),
        ("\x1b[33mW(   11) a\x1b[0m  (Tag)", {"tag": "Tag"}, "a"),
        ("W(   11:   22) a", {"tid": 22}, "a"),
        ("W(shell:   11:   22) a", {"tid": 22, "uid": "shell"}, "a"),
    ],
)
def test_layouts(read, text, attrs, message):
    rows, notes = read([text] * 3)
    time = "2025-06-03T10:00:01.250000" if "10:00" in text else None
    found = [(row["kind"], row["process_pid"], row["attrs"], row["message"], iso(row)) for row in rows]
    assert found == [("log", 11, {"level": "W"} | attrs, message, time)] * 3
    assert (notes.problems, notes.gaps, notes.aspects) == ([], [], {"": None})


def test_mixed_layouts_and_markers(read):
    rows, notes = read(
        [
            "--------- beginning of /dev/log/main",
            "[ 06-03 10:00:01.000    11:   22 I/First    ]",
            "one",
            "",
            "--------- switch to system",
            "[ 06-03 10:00:02.000    11:   22 I/Second   ]",
            "two",
            "",
            line("Third"),
            "E/Fourth  : four",
        ]
    )
    assert [(row["ref"], row["attrs"]["tag"], row["message"]) for row in rows] == [
        ("log:2", "First", "one"),
        ("log:6", "Second", "two"),
        ("log:9", "Third", "text"),
        ("log:10", "Fourth", "four"),
    ]
    assert notes.problems == []


def test_a_long_body_that_imitates_records_stays_a_message(read):
    body = ["[ 06-03 10:00:02.000    11:   22 I/adbd     ]", opening("shell:id"), opening("shell:id")]
    rows, notes = read(["[ 06-03 10:00:01.000    11:   22 I/App      ]", *body, ""])
    assert [(row["kind"], row["message"]) for row in rows] == [("log", "\n".join(body))]
    assert notes.problems == []


def test_long_records_without_their_blank_lines_are_loss(read):
    _, notes = read(["[ 06-03 10:00:01.000    11:   22 I/App      ]", "text"] * 2)
    assert spans(notes) == [(at(1), None)]


def test_studio_indents_further_lines(read):
    rows, notes = read(["2025-06-03 10:00:01.250  11-22  Tag  org.demo  E  first", " " * 60 + "second"])
    assert [(row["message"], row["attrs"]["tag"]) for row in rows] == [("first", "Tag"), ("second", "Tag")]
    assert notes.problems == []


@pytest.mark.parametrize(
    ("stamp", "time", "monotonic_s"),
    [
        ("06-03 10:00:01.123456", "2025-06-03T14:00:01.123456", None),
        ("06-03 10:00:01.123456789", "2025-06-03T14:00:01.123456", None),
        ("2019-06-03 10:00:01.000", "2019-06-03T14:00:01", None),
        ("06-03 10:00:01.000 -0330", "2025-06-03T13:30:01", None),
        ("         1748944881.500", "2025-06-03T10:01:21.500000", None),
        ("1748944881.500", "2025-06-03T10:01:21.500000", None),
        ("                 75.000", "1970-01-01T00:01:15", None),
        ("   375.250", None, 375.25),
        ("     5.250000", None, 5.25),
    ],
)
def test_stamps(read, stamp, time, monotonic_s):
    rows, _ = read([line(stamp=stamp)] * 3, timezone=NEW_YORK)
    assert [(iso(row), row["monotonic_s"]) for row in rows] == [(time, monotonic_s)] * 3


@pytest.mark.parametrize(
    ("days", "facts", "years"),
    [
        (["12-31", "01-01", "12-31", "01-02"], {"year": 2021}, [2021, 2022, 2021, 2022]),
        (["01-05", "10-01"], {"year": 2021}, [2021, 2021]),
        (["12-31", "01-01"], {"near": datetime(2024, 1, 1, tzinfo=UTC)}, [2023, 2024]),
        (["02-29"], {}, [2024]),
    ],
)
def test_missing_year(read, days, facts, years):
    rows, notes = read([line(stamp=f"{day} 12:00:00.000") for day in days], **facts)
    assert ([row["device_time"].year for row in rows], notes.problems) == (years, [])


def test_year_from_a_later_line(read):
    rows, notes = read([line(), line(stamp="2018-06-04 10:00:00.000")], near=None)
    assert (iso(rows[0]), notes.problems) == ("2018-06-03T10:00:01", [])


def test_no_year_at_all_asks_for_one(read):
    rows, notes = read([line(stamp="02-29 10:00:00.000"), line()], near=None)
    assert iso(rows[0]) == "2000-02-29T10:00:00"
    assert problems(notes) == [("log:1", False)]
    assert "--year" in notes.problems[0].reason


def test_leap_day_in_a_year_without_one_has_no_time(read):
    rows, notes = read([line(stamp="02-29 10:00:00.000")] * 3, year=2023)
    assert ([iso(row) for row in rows], problems(notes)) == ([None] * 3, [("log:1", False)])


def test_repeated_hour_follows_the_order_of_the_log(read):
    local = ["00:59", "01:30", "01:59", "01:00", "01:59", "01:01", "01:30", "02:00"]
    rows, notes = read([line(stamp=f"11-02 {time}:00.000") for time in local], timezone=NEW_YORK)
    assert [iso(row)[11:16] for row in rows] == ["04:59", "05:30", "05:59", "06:00", "05:59", "06:01", "06:30", "07:00"]
    assert notes.problems == []


@pytest.mark.parametrize("hour", [5, 6])
def test_log_that_begins_in_the_repeated_hour_goes_by_the_capture(read, hour):
    near = datetime(2025, 11, 2, hour, 50, tzinfo=UTC)
    rows, notes = read([line(stamp="11-02 01:10:00.000")], timezone=NEW_YORK, near=near)
    assert (iso(rows[0]), problems(notes)) == (f"2025-11-02T0{hour}:10:00", [("log:1", False)])


def test_skipped_hour_is_remarked(read):
    rows, notes = read([line(stamp="03-09 02:30:00.000")], timezone=NEW_YORK)
    assert (iso(rows[0]), problems(notes)) == ("2025-03-09T07:30:00", [("log:1", False)])


MAIN = {"activity": "org.demo.Main"}
CALL = "Event: RecordEntry TC@7: "
MEANINGS = [
    ("wm_set_resumed_activity", "[0,org.demo/.Main,why]", "app.resume", "org.demo", MAIN),
    ("wm_resume_activity", "[0,77,3,org.demo/org.demo.Main]", "app.resume", "org.demo", MAIN),
    ("am_restart_activity", "[0,77,3,org.demo/.Main]", "app.resume", "org.demo", MAIN),
    ("wm_relaunch_resume_activity", "[0,77,3,org.demo/.Main,480]", "app.resume", "org.demo", MAIN),
    ("am_focused_activity", "[0,org.demo/.Main]", "app.resume", "org.demo", MAIN),
    ("wm_on_resume_called", "[77,org.demo.Main,RESUME_ACTIVITY,2]", "log", None, {}),
    ("wm_new_intent", "[0,77,3,org.demo/.Main,VIEW,NULL,a,b/c,0]", "app.start", "org.demo", MAIN),
    (
        "ActivityTaskManager",
        "START u0 {dat=x: cmp=no/.No cmp=org.demo/.Main} with LAUNCH_MULTIPLE from uid 2000 result code=0",
        "app.start",
        "org.demo",
        MAIN | {"from_uid": 2000},
    ),
    ("ActivityManager", "Start proc 5:org.demo/u0a1", "log", None, {}),
    (
        "input_interaction",
        "Interaction with: 1a2b3c4 NotificationShade (server), [Gesture Monitor] edge (server), ",
        "input.interaction",
        None,
        {"windows": ["NotificationShade", "[Gesture Monitor] edge"]},
    ),
    ("input_interaction", "Interaction with: <none>", "input.interaction", None, {"windows": []}),
    ("Telecom", f"{CALL}REQUEST_REJECT, null: s", "call.state", None, {"call_id": "TC@7", "state": "reject_requested"}),
    (
        "Telecom",
        f"{CALL}SET_DISCONNECTED, x> DisconnectCause [ Code: (REJECTED) Label: () ]: s🔒",
        "call.state",
        None,
        {"call_id": "TC@7", "state": "disconnected", "cause": "rejected"},
    ),
    (
        "Telecom",
        "CallsManager: setCallState NEW(NEW) -> RINGING(RINGING), call: [Call id=TC@7, state=NEW]",
        "call.state",
        None,
        {"call_id": "TC@7", "state": "ringing"},
    ),
    ("Telecom", f"{CALL}START_RINGER, null: s", "log", None, {}),
    ("UsageStatsService", "User[0] Time changed in by -75 seconds", "clock.change", None, {"step_s": -75}),
    ("UsageStatsDatabase", "Time changed by -1m2s500ms. files deleted: 0", "clock.change", None, {"step_s": -62.5}),
    ("AlarmManagerService", "Setting time of day to sec=1700000000", "clock.change", None, {}),
    ("AlarmManager", "Timezone offset has changed, updating kernel timezone", "clock.change", None, {}),
    ("AlarmManagerService", "Kernel timezone updated to 60 minutes west of GMT", "clock.zone", None, {}),
    ("notification_enqueue", "[10001,5,org.demo,0,NULL,0,Notification(),0]", "notification.post", "org.demo", {}),
    ("notification_clicked", "[0|org.demo|1|null|10001,5,5,5,0,1]", "notification.click", "org.demo", {}),
    ("sysui_multi_action", "[757,1590,758,4,759,806,806,org.demo,1,2]", "notification.reply", "org.demo", {}),
    ("sysui_multi_action", "[757,15900,806,org.demo]", "log", None, {}),
    ("chatty", "uid=1000(system) Binder:1 identical 3 lines", "log", None, {}),
    ("adbd", "adbd service requested 'sync:'", "adb.command", None, {"service": "sync"}),
]


@pytest.mark.parametrize(("tag", "message", "kind", "app", "attrs"), MEANINGS)
def test_kinds_come_only_from_the_system(read, tag, message, kind, app, attrs):
    forged = [line(tag, message, uid=uid) for uid in ("10123", "1010123", "u0_a5")]
    rows, notes = read([*forged, line("App", line(tag, message), uid="1000"), line(tag, message, uid="1000")])
    assert [row["kind"] for row in rows] == ["log"] * 4 + [kind]
    assert rows[-1]["app"] == app
    assert rows[-1]["attrs"] == {"level": "I", "tag": tag, "tid": 22, "uid": "1000"} | attrs
    assert notes.gaps == []


def test_an_app_side_resume_gets_its_package_from_the_token(read):
    rows, _ = read(
        [
            line("wm_create_activity", "[0,77,3,org.demo/org.other.Main,MAIN,NULL,NULL,0]"),
            line("wm_on_resume_called", "[77,org.other.Main,RESUME_ACTIVITY]", uid="10123"),
            line("wm_on_top_resumed_gained_called", "[78,org.other.Main,top]"),
        ]
    )
    assert [(row["kind"], row["app"]) for row in rows[1:]] == [("app.resume", "org.demo"), ("log", None)]


@pytest.mark.parametrize(
    ("text", "service", "command"),
    [
        (opening("shell,v2,TERM=xterm,raw:echo a:b  'c' "), "shell", "echo a:b  'c' "),
        (opening("exec:screencap -p"), "exec", "screencap -p"),
        (opening("shell,v2,pty:"), "shell", "shell,v2,pty:"),
        (opening("abb_exec:package\0list\0"), "abb_exec", "cmd package list"),
        (opening(r"abb:input\0tap\01"), "abb", "cmd input tap 1"),
        (opening("reverse:forward:tcp:1;tcp:2"), "reverse", "reverse:forward:tcp:1;tcp:2"),
        (adbd("adbd service requested 'shell,v2,raw:echo 'a''"), "shell", "echo 'a'"),
        (adbd("in ShellService: id"), "shell", "id"),
        (line("security_adb_shell_command", "id"), "shell", "id"),
    ],
)
def test_adb_spellings(read, text, service, command):
    rows, notes = read([line(second=0), text])
    assert (commands(rows), rows[1]["attrs"]["service"]) == ([command], service)
    assert notes.aspects == {"": None, "adbd": at(1)}


def test_a_restart_as_root_is_a_command_but_no_proof_of_logging(read):
    rows, notes = read([adbd("adbd restarting as root")])
    assert (commands(rows), notes.aspects) == (["root:"], {"": None})


def test_one_request_in_two_spellings_counts_once(read):
    twice = [opening("shell:id"), adbd("adbd service requested 'shell:id'")]
    rows, _ = read([*twice, *twice, opening("root:"), adbd("adbd restarting as root")])
    assert [row["kind"] for row in rows] == ["adb.command", "log"] * 3
    assert commands(rows) == ["id", "id", "root:"]


@pytest.mark.parametrize("block_bytes", [1, 100, 300])
def test_nothing_hides_behind_a_newline(read, block_bytes):
    lines = [
        adbd("adbd service requested 'shell:input tap 1 2"),
        adbd(""),
        *[line()] * 10,
        adbd("another thread", tid=23),
        adbd("id'"),
        adbd("later", second=2),
    ]
    rows, _ = read(lines, block_bytes=block_bytes)
    assert commands(rows) == ["input tap 1 2\n\nid"]
    assert [row["ref"] for row in rows] == [f"log:{number}" for number in range(1, 16)]


def test_a_line_that_poses_as_a_request_stays_in_the_command(read):
    posing = "transport $(id) opening service shell:wm size"
    rows, _ = read([opening("shell:wm size"), adbd(posing)])
    assert commands(rows) == [f"wm size\n{posing}", "wm size"]


def test_a_command_past_the_limit_is_loss(read, monkeypatch):
    monkeypatch.setenv("AFTERACTION_MAX_LINE_BYTES", "100")
    _, notes = read([opening("shell:id"), *[adbd("x" * 40)] * 3])
    assert problems(notes) == [("log:4", True)]


@pytest.mark.parametrize(
    ("text", "aspects"),
    [
        ("--------- beginning of events", {"events": None}),
        ("--------- beginning of main", {}),
        (line("am_pss", "[1,2]"), {"events": None}),
        (line("am_pss", "[1,2]", uid="10123"), {}),
        (line("App", "--------- beginning of events"), {}),
        (opening("sync:", stamp="   375.250"), {"adbd": None}),
    ],
)
def test_aspects(read, text, aspects):
    assert read([line(), text])[1].aspects == {"": None} | aspects


@pytest.mark.parametrize(
    ("tag", "message", "uid", "gaps"),
    [
        ("chatty", "uid=1000(system) Binder:1 expire 12 lines", None, [(at(2), at(10))]),
        ("chatty", "uid=10123(org.demo) expire 1 line", None, []),
        ("liblog", "12", None, [(at(8), at(10))]),
        ("liblog", "12", "10123", []),
    ],
)
def test_reported_loss(read, tag, message, uid, gaps):
    rows, notes = read([line(), line(second=2), line(tag, message, second=9, uid=uid)])
    assert (rows[2]["kind"], spans(notes), notes.problems) == ("log.loss", gaps, [])


@pytest.mark.parametrize("damage", ["0:03.000  11  22 I Ta", line(stamp="13-45 10:00:03.000"), line(second=75)])
def test_unreadable_lines_are_a_gap_between_their_neighbours(read, damage):
    rows, notes = read([line(), line(second=2), damage, damage, line(second=5), line(second=6)])
    assert (len(rows), problems(notes), spans(notes)) == (4, [("log:3", True), ("log:4", True)], [(at(2), at(5))])


def test_a_gap_in_a_monotonic_log(read):
    _, notes = read([line(stamp="    15.000"), "junk"])
    assert (spans(notes), notes.gaps[0].monotonic) == ([(15_000_000, None)], True)


def test_eof_notice_ends_the_log_unless_records_follow(read):
    _, notes = read([line(), *EOF_NOTICE])
    assert (problems(notes), notes.gaps, bool(notes.cut)) == ([("log:2", True)], [], True)
    _, notes = read([line(), *EOF_NOTICE, "--------- beginning of main", line(second=9)])
    assert (problems(notes), spans(notes), notes.cut) == ([("log:2", True)], [(at(1), at(9))], None)


@pytest.mark.parametrize(("tail", "count"), [(line(), 2), ("06-03 10:0", 1), (EOF_NOTICE[0], 1)])
def test_last_line_without_an_end(read, tail, count):
    rows, notes = read(f"{line()}\n{tail}".encode())
    assert (len(rows), problems(notes), bool(notes.cut)) == (count, [("log:2", True)], True)


def test_a_log_with_no_record_vouches_for_nothing(read):
    rows, notes = read(["--------- beginning of events", ""])
    assert (rows, notes.aspects, problems(notes)) == ([], {}, [("log", True)])


def test_raw_layout_is_unreadable(read):
    with pytest.raises(Unreadable, match=r"log: .*`raw`.*-v threadtime"):
        read(["--------- beginning of main", "only a message", "I/O error: another"])


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.replace("\n", "\r\r\n").encode(),
        lambda text: gzip.compress(text.encode()),
    ],
)
def test_saved_forms(read, save):
    lines = ["$ adb logcat", "- waiting for device -", line(message="é"), "", opening("shell:id")]
    rows, notes = read(lines)
    assert (len(rows), problems(notes), notes.gaps) == (2, [("log:1", False)], [])
    assert read(save("\n".join([*lines, ""]))) == (rows, notes)


REPORT = [
    "=" * 56,
    "== dumpstate: 2019-06-03 10:05:00",
    "=" * 56,
    "------ SYSTEM LOG (logcat -v threadtime -d *:v) ------",
    line(),
    line(second=2),
    "------ EVENT LOG TAGS (/etc/event-log-tags) ------",
    line("NoLog"),
    "------ EVENT LOG (logcat -b events -d *:v) ------",
    line(second=3),
    "------ 0.1s was the duration of 'EVENT LOG' ------",
    "[persist.sys.timezone]: [Asia/Tokyo]",
    "--------- 0.151s was the duration of dumpsys input",
]


def test_bugreport(read):
    rows, notes = read(REPORT)
    assert [(row["ref"], row["attrs"]["section"], iso(row)) for row in rows] == [
        ("log:5", "SYSTEM LOG", "2019-06-03T01:00:01"),
        ("log:6", "SYSTEM LOG", "2019-06-03T01:00:02"),
        ("log:10", "EVENT LOG", "2019-06-03T01:00:03"),
    ]
    assert (notes.problems, notes.aspects) == ([], {"": None, "events": None})
    assert iso(read(REPORT, timezone=UTC)[0][0]) == "2019-06-03T10:00:01"


def test_the_log_of_the_previous_boot_vouches_for_nothing(read):
    last = ["------ LAST LOGCAT (logcat -L) ------", "--------- beginning of events", opening("sync:"), "read failure"]
    _, notes = read([*REPORT[:6], *last])
    assert (notes.aspects, notes.gaps) == ({"": None}, [])


def test_zipped_bugreport(read, tmp_path):
    path = tmp_path / "report.zip"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("bugreport-demo.txt", "\n".join(REPORT))
    assert logcat.looks_like(source_of(path))
    rows, notes = read(path.read_bytes())
    assert (len(rows), rows[0]["ref"], notes.problems) == (3, "log/bugreport-demo.txt:5", [])
    with pytest.raises(Unreadable, match="damaged"):
        read(path.read_bytes()[:-30])


def studio_export():
    def entry(seconds, message, tag="adbd"):
        fields = {"logLevel": "INFO", "pid": 11, "tid": 22, "applicationId": "", "tag": tag}
        return {"header": fields | {"timestamp": {"seconds": seconds, "nanos": 5000}}, "message": message}

    entries = [
        entry(0, "--------- beginning of events", ""),
        entry(100, "in ShellService: a\nb"),
        {"message": "no header"},
        entry(105, "text"),
    ]
    return json.dumps({"metadata": {}, "logcatMessages": entries}, indent=2).encode()


def test_studio_export(read):
    rows, notes = read(studio_export())
    assert [(row["ref"], iso(row)) for row in rows] == [
        ("log:1#/logcatMessages/1", "1970-01-01T00:01:40.000005"),
        ("log:1#/logcatMessages/3", "1970-01-01T00:01:45.000005"),
    ]
    assert (commands(rows), spans(notes)) == (["a\nb"], [(100_000_005, 105_000_005)])
    assert notes.aspects.keys() == {"", "events", "adbd"}
    with pytest.raises(Unreadable, match="export it again"):
        read(studio_export()[:-40])


ONE_LINE_RECORDS = st.builds(
    lambda meaning, stamp, second, uid: line(*meaning[:2], stamp=stamp.format(second), uid=uid),
    st.sampled_from(
        [("Tag", "text"), ("Tag", "é: x")] * 20 + [("adbd", "in ShellService: a"), ("adbd", "b"), *MEANINGS]
    ),
    st.sampled_from(["06-03 10:00:{}.500"] * 8 + ["02-30 10:00:{}.500", "06-03 10:01:{}.000 +0100", "   3{}.250"]),
    st.sampled_from(["00", "07", "59", "61"]),
    st.sampled_from([None, "1000", "10123"]),
)


@given(st.lists(ONE_LINE_RECORDS | st.just("junk: junk"), max_size=40), st.integers(1, 900))
def test_every_line_is_one_event_or_one_problem(read, lines, block_bytes):
    rows, notes = read([line(), *lines], block_bytes=block_bytes)
    refs = [row["ref"] for row in rows] + [problem.ref for problem in notes.problems]
    assert sorted(refs) == sorted(f"log:{number + 1}" for number in range(len(lines) + 1))
    assert notes.gaps or not notes.problems


@pytest.mark.parametrize(
    "clean",
    [
        "\n".join(line(*meaning[:2]) + "\n" + line() for meaning in MEANINGS[::3]).encode(),
        "\n".join(REPORT).encode(),
        b"[ 06-03 10:00:01.000    11:   22 I/adbd     ]\nin ShellService: a\nb\n\n" * 4,
        studio_export(),
    ],
    ids=["threadtime", "bugreport", "long", "studio"],
)
@given(data=st.data())
def test_damage_never_crashes(read, clean, data):
    damaged = bytearray(clean)
    for _ in range(data.draw(st.integers(0, 4))):
        start = data.draw(st.integers(0, len(clean)))
        damaged[start : start + data.draw(st.integers(0, 9))] = data.draw(st.binary(max_size=4) | st.just(b"99"))
    try:
        rows, notes = read(bytes(damaged[: len(damaged) - data.draw(st.integers(0, 200))]), block_bytes=400)
    except Unreadable:
        return
    assert rows or notes.problems
    assert len({row["ref"] for row in rows}) == len(rows)


SAMPLES = {
    "plaso_android_logcat.log": (8, 1234, "2022-01-01T01:02:03.123000"),
    "andlogview_golden_brief.txt": (3, 188, None),
    "andlogview_golden_long.txt": (3, 188, "2000-09-11T12:52:56.962000"),
    "andlogview_golden_threadtime.txt": (3, 188, "2000-09-11T12:52:56.962000"),
    "andlogview_golden_time.txt": (3, 188, "2000-09-11T12:52:56.962000"),
    "andlogview_galaxy_nexus_jbmr2_brief.log": (9, 380, None),
    "andlogview_galaxy_nexus_jbmr2_threadtime.log": (9, 380, "2000-07-19T13:29:22.804000"),
    "andlogview_emulator_cupcake_android_studio.log": (29, 546, "2000-01-30T21:08:03.980000"),
    "andlogview_goldfish_omr1_threadtime.log": (5000, 2348, "2020-01-13T01:49:39.074000"),
    "andlogview_emulator_api34.minimized.dump": (26, 155, "2023-12-26T16:18:03.038000"),
    "andlogview_emulator_nougat.minimized.with-time-travel.dump": (195, 1789, "2022-10-09T18:08:38.778000"),
    "chkbugreport_android10_event_log.txt": (48, 929, "2000-01-08T15:30:00.721000"),
}


def read_sample(name, **facts):
    return read_log(logcat.read, sample(f"android/{name}"), **facts)


@pytest.mark.parametrize("name", SAMPLES)
def test_samples(name):
    rows, notes = read_sample(name)
    assert (len(rows), rows[0]["process_pid"], iso(rows[0])) == SAMPLES[name]
    assert not notes.gaps
    assert not any(problem.lost for problem in notes.problems)


def test_only_logcat_samples_look_like_logcat():
    assert {path.name for path in sample("").rglob("*") if logcat.looks_like(source_of(path))} == SAMPLES.keys()


def test_plaso_sample():
    rows, _ = read_sample("plaso_android_logcat.log")
    assert (iso(rows[2]), rows[2]["attrs"]["tid"]) == ("2022-01-02T01:20:03.171000", 3066)
    assert (rows[4]["attrs"]["uid"], iso(rows[5])) == ("1000", "2022-01-02T01:20:07.171997")


def test_goldfish_sample(read):
    path = sample("android/andlogview_goldfish_omr1_threadtime.log")
    rows, _ = read(path.read_bytes(), near=None, timezone=timezone(timedelta(hours=3)), block_bytes=100_000)
    assert (iso(rows[0]), iso(rows[-1])) == ("2020-01-12T22:49:39.074000", "2020-02-28T21:08:07.943000")
    assert sum(row["attrs"]["tag"] == "chatty" for row in rows) == 40
    assert Counter(row["kind"] for row in rows) == {"log": 4989, "app.start": 7, "clock.change": 3, "clock.zone": 1}


def test_nougat_sample():
    rows, _ = read_sample("andlogview_emulator_nougat.minimized.with-time-travel.dump")
    assert Counter(row["attrs"]["section"] for row in rows) == {"SYSTEM LOG": 115, "EVENT LOG": 51, "RADIO LOG": 29}
    assert [row["attrs"].get("step_s") for row in rows if row["kind"] == "clock.change"] == [None, -86400, -86400.221]


def test_event_log_sample():
    rows, _ = read_sample("chkbugreport_android10_event_log.txt", year=2020, timezone=ZoneInfo("Europe/Stockholm"))
    assert [(row["app"], iso(row)) for row in rows if row["kind"] == "app.resume"] == [
        ("com.android.launcher3", "2020-01-08T14:30:02.018000"),
        ("com.android.launcher3", "2020-01-08T14:30:02.019000"),
    ]


def ril(text, **fields):
    return line("RILJ", f"{text} [PHONE0]", **fields)


def sms_call(method="sendTextForSubscriber", **fields):
    return line("SmsController", f"{method} caller=org.app", **fields)


RETRY = "error: com.android.internal.telephony.CommandException: SMS_SEND_FAIL_RETRY"
SENT = {"request": "SEND_SMS", "parts": 1, "retries": 0, "failed": False}
CALLED = {"caller": "org.app"}


@pytest.mark.parametrize(
    ("lines", "sends"),
    [
        ([sms_call(), sms_call()], [CALLED, CALLED]),
        ([sms_call(), ril("[0001]> SEND_SMS"), ril("[0001]< SEND_SMS { mMessageRef = 1}")], [CALLED | SENT]),
        (
            [ril("[0001]> SEND_SMS"), ril("[0002]> SEND_SMS"), ril("[0002]< SEND_SMS"), ril("[0001]< SEND_SMS")],
            [SENT] * 2,
        ),
        ([ril("[0001]> RIL_REQUEST_CDMA_SEND_SMS")], [{"request": "CDMA_SEND_SMS", "parts": 1, "retries": 0}]),
        (
            [
                ril("[1]> SEND_SMS_EXPECT_MORE"),
                ril("[1]< SEND_SMS_EXPECT_MORE"),
                ril("[2]> SEND_SMS"),
                ril("[2]< SEND_SMS"),
            ],
            [SENT | {"parts": 2}],
        ),
        (
            [sms_call("sendMultipartTextForSubscriber"), ril("[1]> IMS_SEND_SMS"), ril("[2]> IMS_SEND_SMS")],
            [CALLED | {"request": "IMS_SEND_SMS", "parts": 2, "retries": 0}],
        ),
        (
            [ril("[1]> SEND_SMS"), ril(f"[1]< SEND_SMS {RETRY}"), ril("[2]> SEND_SMS"), ril("[2]< SEND_SMS")],
            [SENT | {"retries": 1}],
        ),
        (
            [ril("[1]> SEND_SMS"), ril("[1]< SEND_SMS error 2"), ril("[2]> SEND_SMS"), ril("[2]< SEND_SMS")],
            [SENT | {"failed": True, "error": "2"}, SENT],
        ),
        ([sms_call(), ril("[1]> SEND_SMS", second=50), ril("[1]< SEND_SMS", second=51)], [CALLED, SENT]),
        ([ril("[1]> SIGNAL_STRENGTH"), ril("[2]> SEND_SMS", uid="10100"), sms_call(uid="10100")], []),
    ],
)
def test_each_sms_is_one_send(read, lines, sends):
    rows, _ = read(lines)
    found = [row["attrs"] for row in rows if row["kind"] == "sms.send"]
    assert [{name: one[name] for name in one.keys() - {"level", "tag", "tid"}} for one in found] == sends
    assert len(rows) == len(lines)


@pytest.mark.parametrize(
    ("text", "has_radio"),
    [("--------- beginning of radio", True), (ril("[1]> OPERATOR"), True), (ril("x", uid="10100"), False)],
)
def test_the_radio_buffer_is_an_aspect(read, text, has_radio):
    assert ("radio" in read([line(), text])[1].aspects) == has_radio


EARLIER_EPISODE = [
    "--------- beginning of radio",
    line("afteraction", "open other"),
    opening("shell:logcat -c"),
    line("liblog", "12"),
    "damage",
    line("AlarmManagerService", "Setting time of day to sec=1748944800"),
    sms_call(),
    line("afteraction", "open t0k", uid="10100"),
]


def test_what_precedes_the_opening_marker_counts_for_nothing(read):
    markers = [line("afteraction", text) for text in ("open t0k", "beat t0k", "open t0k")]
    rows, notes = read([*EARLIER_EPISODE, *markers, sms_call()], opening_marker="t0k")
    assert [row["kind"] for row in rows] == ["log"] * 6 + ["audit.marker"] * 3 + ["sms.send"]
    assert (rows[7]["attrs"]["marker"], rows[7]["attrs"]["token"]) == ("beat", "t0k")
    assert (notes.before_marker_lines, notes.before_marker_records) == (9, 6)
    assert (notes.gaps, notes.aspects) == ([], {"": None, "radio": None})


def test_the_command_that_wrote_the_marker_shows_that_adbd_logs(read):
    lines = [opening("shell:log -t afteraction 'open t0k'"), line("afteraction", "open t0k")]
    assert read(lines, opening_marker="t0k")[1].aspects == {"": None, "adbd": None}


def test_a_log_without_its_opening_marker_vouches_for_nothing(read):
    rows, notes = read(EARLIER_EPISODE, opening_marker="t0k")
    assert (notes.before_marker_lines, notes.before_marker_records) == (None, len(rows))
    assert spans(notes) == [(None, None)]


@pytest.mark.parametrize(
    ("listed", "names"),
    [
        ("ab12cd3 a/b (server), {region=[0,0][1,2], config=X}, Monitor (server), ", ["a/b", "Monitor"]),
        ("ab12cd3 a/b (server) {a={b, c}, d}, Monitor (server), {cut=1, of", ["a/b", "Monitor"]),
        ("ab12cd3 a/b {x=1, y=2}, Embedded{a/b}, Monitor, ", ["a/b", "Embedded{a/b}", "Monitor"]),
        ("ab12cd3 Save, or not (server), ab12cd4 Shade (server), ", ["Save, or not", "Shade"]),
    ],
)
def test_details_after_a_window_are_no_windows(read, listed, names):
    (row,), _ = read([line("input_interaction", f"Interaction with: {listed}")])
    assert row["attrs"]["windows"] == names
