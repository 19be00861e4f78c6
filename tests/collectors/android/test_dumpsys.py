import pytest
from hypothesis import given
from hypothesis import strategies as st

from afteraction.collectors.android import dumpsys
from afteraction.schemas.errors import Unreadable
from tests.support import read_log, sample, source_of

ACTIVITIES = """\
ACTIVITY MANAGER ACTIVITIES (dumpsys activity activities)
  * Task{aa01 #12 type=standard A=10150:org.chat U=0 visible=true sz=2}
    mLastPausedActivity: ActivityRecord{ff09 u0 org.gone/.Old t-1 f}}
    * Hist  #1: ActivityRecord{bb02 u0 org.chat/.Thread$Reply t12}
      state=RESUMED delayedResume=false finishing=false
    * Hist  #0: ActivityRecord{cc03 u10 org.chat/org.lib.Inbox} t12}
      state=STOPPED delayedResume=false finishing=false
"""
RECENTS = """\
ACTIVITY MANAGER RECENT TASKS (dumpsys activity recents)
  * Recent #0: Task{aa01 #12 type=standard A=10150:some.affinity U=0 visible=true sz=2}
    mActivityComponent=org.chat/.Inbox
    lastActiveTime=5200 (inactive for 3s)
  * Recent #1: Task{aa02 #7 type=standard A=other.affinity}
  Visible recent tasks (most recent first):
  * RecentTaskInfo #0:
    baseIntent=Intent { cmp=org.chat/.Inbox }
"""
INPUT = """\
INPUT MANAGER (dumpsys input)
  RecentQueue: length=3
    MotionEvent(deviceId=-1, eventTime=61500000000, source=TOUCHSCREEN, action=DOWN, actionButton=0x00000000, \
pointers=[0: (12.5, 80.0)]), policyFlags=0x6b000000, age=40ms
    KeyEvent(deviceId=2, eventTime=62000000000ns, action=UP, keyCode=BACK(4), scanCode=158), policyFlags=0x62000000
    MotionEvent, age=7ms
  PendingEvent: <none>
  InboundQueue: length=1
    MotionEvent, age=1ms
"""
ALL = ACTIVITIES + RECENTS + INPUT


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("dumpsys") / "d.txt"

    def read(content, **facts):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_log(dumpsys.read, path, **facts)

    return read


def test_activities_with_either_placing_of_the_brace(read):
    rows, _ = read(ACTIVITIES)
    assert [(row["ref"], row["app"]) for row in rows] == [("d.txt:4", "org.chat"), ("d.txt:6", "org.chat")]
    assert [row["attrs"] for row in rows] == [
        {"component": "org.chat/.Thread$Reply", "user": 0, "task": 12, "state": "RESUMED", "resumed": True},
        {"component": "org.chat/org.lib.Inbox", "user": 10, "task": 12, "state": "STOPPED", "resumed": False},
    ]


def test_without_a_state_only_a_resumed_line_tells(read):
    text = "".join(line for line in ACTIVITIES.splitlines(keepends=True) if "state=" not in line)
    rows, _ = read(text + "  ResumedActivity: ActivityRecord{bb02 u0 org.chat/.Thread$Reply t12}\n")
    assert [row["attrs"].get("resumed") for row in rows] == [True, None]


def test_an_affinity_is_not_taken_for_a_package(read):
    rows, _ = read(RECENTS)
    assert [row["app"] for row in rows] == ["org.chat", None]
    assert rows[0]["attrs"] == {
        "position": 0,
        "task": 12,
        "user": 0,
        "last_active_ms": 5200,
        "component": "org.chat/.Inbox",
        "affinity": "some.affinity",
    }


def test_recent_input(read):
    rows, _ = read(INPUT)
    assert [row["monotonic_s"] for row in rows] == [61.5, 62, None]
    assert [row["attrs"] for row in rows] == [
        {"type": "MotionEvent", "action": "DOWN", "device_id": -1, "injected": True, "x": 12.5, "y": 80, "age_ms": 40},
        {"type": "KeyEvent", "action": "UP", "device_id": 2, "injected": False, "key": "BACK(4)"},
        {"type": "MotionEvent", "age_ms": 7},
    ]


def test_several_dumps_in_a_file_are_states_that_vouch_for_no_time(read):
    rows, notes = read(ALL.replace("\n", "\r\n").encode("utf-16"))
    assert [row["kind"] for row in rows] == ["activity.record"] * 2 + ["activity.recent"] * 2 + ["input.recent"] * 3
    assert ({row["device_time"] for row in rows}, notes.problems) == ({None}, [])
    assert [(gap.start_us, gap.end_us) for gap in notes.gaps] == [(None, None)]


@pytest.mark.parametrize(("text", "ref"), [(ACTIVITIES.partition("Inbox")[0], 6), (INPUT.partition("  KeyE")[0], 2)])
def test_an_entry_or_queue_cut_short_is_a_problem(read, text, ref):
    rows, notes = read(text)
    assert (len(rows), [problem.ref for problem in notes.problems]) == (1, [f"d.txt:{ref}"])


def test_another_service_is_unreadable(read):
    with pytest.raises(Unreadable, match=r"d\.txt is not the output of"):
        read("Current Battery Service state:\n  level: 100\n")


@given(st.integers(60, len(ALL)), st.binary(max_size=8), st.integers(0, 900), st.integers(1, 200))
def test_damage_never_crashes_and_block_size_does_not_matter(read, at, inserted, removed, block_bytes):
    damaged = ALL.encode()[:at] + inserted + ALL.encode()[at + removed :]
    assert read(damaged, block_bytes=block_bytes) == read(damaged)


def test_real_samples():
    names = ("activity_activities", "activity_recents", "input")
    paths = [sample(f"android/chkbugreport_android10_{name}.txt") for name in names]
    results = [read_log(dumpsys.read, path) for path in paths]
    [activity], recents, inputs = (rows for rows, _ in results)
    assert not any(notes.problems for _, notes in results)
    expected = {"component": "com.android.launcher3/.Launcher", "user": 0, "task": 33, "resumed": True}
    assert activity["attrs"].items() >= expected.items()
    assert (len(recents), recents[0]["app"], recents[9]["app"]) == (
        13,
        "com.android.launcher3",
        "com.android.messaging",
    )
    assert len(inputs) == 10
    assert inputs[0]["attrs"].items() >= {"device_id": 8, "x": 719, "y": 1270, "injected": False}.items()
    assert {path for path in sample("").rglob("*") if dumpsys.looks_like(source_of(path))} == set(paths)
