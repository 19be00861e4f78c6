from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afteraction.collectors.android import usagestats
from afteraction.schemas.errors import Unreadable
from tests.support import read_log, sample, source_of

LOCAL = '  Last 24 hour events (timeRange="3/1/2025, 9:00 AM - 3/2/2025, 9:00 AM" )\n'
EPOCH = "  Last 24 hour events (beginTime=1000000 endTime=9000000 )\n"
END = '  In-memory daily stats\n    packages\n      package=org.chat totalTimeUsed="00:01" lastTimeUsed="2025-03-02" \n'
NEW_YORK = ZoneInfo("America/New_York")


def event(time, event_type="ACTIVITY_RESUMED", rest="class=org.chat.Inbox instanceId=4 "):
    stamp = f'"{time}"' if isinstance(time, str) else time
    return f"    time={stamp} type={event_type} package=org.chat {rest}flags=0x0 \n"


def dump(*events, heading=EPOCH, user=0):
    return f"user={user} \n{heading}{''.join(events)}{END}"


def spans(notes):
    return [tuple(us and us // 1000 for us in (gap.start_us, gap.end_us)) for gap in notes.gaps]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("usagestats") / "u.txt"

    def read(content, **facts):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_log(usagestats.read, path, **facts)

    return read


def test_local_times_are_whole_seconds_in_the_device_zone(read):
    [row], notes = read(dump(event("2025-03-02 08:15:00"), heading=LOCAL, user=10), timezone=NEW_YORK)
    assert (row["ref"], row["kind"], row["app"]) == ("u.txt:3", "app.resume", "org.chat")
    assert row["device_time"] == datetime(2025, 3, 2, 13, 15, tzinfo=UTC)
    assert row["attrs"] == {"type": "ACTIVITY_RESUMED", "user": 10, "activity": "org.chat.Inbox"}
    assert (notes.resolution_ms, notes.problems, notes.gaps) == (1000, [], [])


def test_epoch_times_are_exact_and_the_stated_range_bounds_coverage(read):
    [row], notes = read(dump(event(2_000_250)))
    assert (row["device_time"].timestamp(), notes.resolution_ms) == (2000.25, 1)
    assert spans(notes) == [(None, 1_000_000), (9_000_000, None)]


def test_kinds(read):
    types = ["MOVE_TO_FOREGROUND", "ACTIVITY_PAUSED", "ACTIVITY_STOPPED", "USER_INTERACTION", "UNKNOWN_TYPE_77"]
    disguised = event(9, "NOTIFICATION_INTERRUPTION", "channelId=a type=ACTIVITY_RESUMED package=org.other ")
    rows, _ = read(dump(*(event(5, name) for name in types), disguised))
    assert [row["kind"] for row in rows] == ["app.resume", "app.pause", "app.stop", "log", "log", "log"]
    assert {row["app"] for row in rows} == {"org.chat"}


def test_only_a_later_subsection_repeats_events(read):
    rows, notes = read(dump(event(5), event(5)) + "    events\n" + event(1) + event(5) * 2 + dump(event(5), user=10))
    assert ([row["ref"] for row in rows], notes.problems) == (["u.txt:3", "u.txt:4", "u.txt:9", "u.txt:14"], [])


def test_the_repeated_hour_is_settled_by_order_or_by_the_time_of_capture(read):
    text = dump(event("2025-11-02 01:50:00"), event("2025-11-02 01:10:00"), heading=LOCAL)
    rows, _ = read(text, timezone=NEW_YORK)
    assert [f"{row['device_time']:%H:%M}" for row in rows] == ["05:50", "06:10"]
    near = datetime(2025, 11, 2, 6, 11, tzinfo=UTC)
    [row], notes = read(dump(event("2025-11-02 01:10:00"), heading=LOCAL), timezone=NEW_YORK, near=near)
    assert (f"{row['device_time']:%H:%M}", [problem.lost for problem in notes.problems]) == ("06:10", [False])


def test_an_empty_list_is_valid(read):
    rows, notes = read("$ adb shell dumpsys usagestats\n" + dump(heading=LOCAL))
    assert (rows, notes.problems, notes.gaps, notes.cut) == ([], [], [], None)


@pytest.mark.parametrize("damaged", ["garbage\n", event("1970-13-01 00:00:00"), event(10**15 - 1)])
def test_an_unreadable_event_leaves_a_gap_to_the_end_of_the_next_second(read, damaged):
    rows, notes = read(dump(event("1970-01-01 00:00:10"), damaged, event("1970-01-01 00:00:20"), heading=LOCAL))
    assert (len(rows), [problem.ref for problem in notes.problems]) == (2, ["u.txt:4"])
    assert spans(notes) == [(10_000, 20_999)]


def test_events_without_their_heading_count_but_vouch_for_nothing(read):
    rows, notes = read(event(5))
    assert (len(rows), spans(notes)) == (1, [(None, None)])


def test_a_dump_with_no_list_is_unreadable(read):
    with pytest.raises(Unreadable, match=r"u\.txt has no list of usage events"):
        read("user=0 \n" + END)


DUMP = dump(event(2_000_000), event(3_000_000, "ACTIVITY_PAUSED"), event(4_000_000, "SCREEN_INTERACTIVE", ""))


@given(st.integers(DUMP.index("    time="), DUMP.index("daily stats")))
def test_a_dump_cut_in_its_list_says_so_and_invents_no_package(read, length):
    rows, notes = read(DUMP[:length])
    assert notes.cut
    assert {row["app"] for row in rows} <= {"org.chat"}
    assert len(rows) >= DUMP[:length].count("flags=0x0")


@given(st.integers(DUMP.index("    time="), len(DUMP)), st.binary(max_size=8), st.integers(0, 9), st.integers(1, 99))
def test_damage_is_accounted_for_whatever_the_block_size(read, at, inserted, removed, block_bytes):
    damaged = DUMP.encode()[:at] + inserted + DUMP.encode()[at + removed :]
    rows, notes = read(damaged)
    assert len(rows) == 3 or notes.problems
    assert read(damaged, block_bytes=block_bytes) == (rows, notes)


def test_real_samples():
    local, epoch = (sample(f"android/chkbugreport_android10_usagestats{form}.txt") for form in ("", "_c"))
    rows, notes = read_log(usagestats.read, local, timezone=ZoneInfo("Europe/Stockholm"))
    resumes = [row for row in rows if row["kind"] == "app.resume"]
    assert ([row["attrs"]["user"] for row in rows], len(resumes), notes.problems) == ([0] * 16 + [11], 3, [])
    assert resumes[0]["app"] == "com.android.settings"
    assert resumes[0]["device_time"] == datetime(2020, 1, 8, 14, 29, 44, tzinfo=UTC)
    rows, notes = read_log(usagestats.read, epoch)
    resumed_at = [row["device_time"].timestamp() for row in rows if row["kind"] == "app.resume"]
    assert (len(rows), resumed_at, notes.problems) == (16, [1578493784.893, 1578493788.931, 1578493802.027], [])
    assert {path for path in sample("").rglob("*") if usagestats.looks_like(source_of(path))} == {local, epoch}
