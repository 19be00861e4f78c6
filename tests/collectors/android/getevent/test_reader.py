import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afteraction.collectors.android import getevent
from afteraction.schemas.errors import Unreadable
from tests.support import read_log, sample, source_of

HEADERS = """\
add device 1: /dev/input/event7
  name:     "gpio-keys"
could not get driver version for /dev/input/mice, Not a typewriter
add device 2: /dev/input/event3
  name:     "virtio_input_multi_touch_1"
add device 3: /dev/input/event4
  name:     "panel"
"""
LISTING = """\
add device 1: /dev/input/event4
  name:     "panel"
  events:
    KEY (0001): 0072  0073  0074
                014a
    ABS (0003): ABS_MT_POSITION_X     : value 0, min 0, max 1079, fuzz 0, flat 0, resolution 0
  input props:
    INPUT_PROP_DIRECT
"""
LABELS = {
    "id": "EV_ABS ABS_MT_TRACKING_ID",
    "slot": "EV_ABS ABS_MT_SLOT",
    "x": "EV_ABS ABS_MT_POSITION_X",
    "y": "EV_ABS ABS_MT_POSITION_Y",
    "p": "EV_ABS ABS_MT_PRESSURE",
    "size": "EV_ABS ABS_MT_TOUCH_MAJOR",
    "distance": "EV_ABS ABS_MT_DISTANCE",
    "ax": "EV_ABS ABS_X",
    "ay": "EV_ABS ABS_Y",
    "btn": "EV_KEY BTN_TOUCH",
    "back": "EV_KEY KEY_BACK",
    "mt": "EV_SYN SYN_MT_REPORT",
    "syn": "EV_SYN SYN_REPORT",
    "dropped": "EV_SYN SYN_DROPPED",
}
EMULATOR, PANEL = 3, 4


def frame(seconds, events, device=PANEL, end=" syn"):
    """Lines of `getevent -lt` from a shorthand such as `id=0 x=5`."""
    lines = []
    for event in (events + end).split():
        name, _, value = event.partition("=")
        lines.append(f"[{seconds:15.6f}] /dev/input/event{device}: {LABELS[name]} {int(value or 0) % 2**32:08x}   \n")
    return "".join(lines)


def frames(*events, device=PANEL):
    return "".join(frame(10 + index, item, device) for index, item in enumerate(events))


def tap(seconds, device=EMULATOR):
    return frame(seconds, "id=0 x=30 y=40 p=1024", device) + frame(seconds + 0.25, "p=0 id=-1", device)


def spans(notes):
    return [tuple(us and us / 1e6 for us in (gap.start_us, gap.end_us)) for gap in notes.gaps]


def touches(rows):
    return [
        (row["monotonic_s"], row["attrs"].get("x"), row["attrs"].get("end_x"), row["attrs"]["lifted"]) for row in rows
    ]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("getevent") / "g.txt"

    def read(content, **facts):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_log(getevent.read, path, **facts)

    return read


def test_a_swipe_is_one_event_where_it_began(read):
    [row], notes = read(HEADERS + frames("id=0 x=30 y=40 p=9", "y=90", "p=0 id=-1", device=EMULATOR))
    assert (row["ref"], row["kind"], row["monotonic_s"], row["device_time"]) == ("g.txt:8", "input.touch", 10, None)
    assert row["message"] == "touch from (30, 40) to (30, 90) on virtio_input_multi_touch_1"
    assert row["attrs"] == {
        "input_device": "/dev/input/event3",
        "device_name": "virtio_input_multi_touch_1",
        "x": 30,
        "y": 40,
        "end_x": 30,
        "end_y": 90,
        "duration_ms": 2000,
        "lifted": True,
    }
    assert (notes.problems, notes.gaps) == ([], [])


@pytest.mark.parametrize(
    ("line", "seconds", "device"),
    [
        ("0001 009e 00000001", None, None),
        ("[      12.000500] 0001 009e 00000001", 12.0005, None),
        ("12-500: /dev/input/event7: 0001 009e 00000001", 12.0005, "/dev/input/event7"),
        ("/dev/input/event7: EV_KEY       KEY_BACK             DOWN                ", None, "/dev/input/event7"),
        ("[      12.000500] EV_KEY       009e                 DOWN", 12.0005, None),
    ],
)
def test_every_form_of_line(read, line, seconds, device):
    [row], notes = read(f"{line}\n0000 0000 00000000 rate 58\n" if device is None else line)
    assert (row["kind"], row["monotonic_s"], row["attrs"].get("input_device")) == ("input.key", seconds, device)
    assert (row["attrs"]["key"], notes.problems, notes.gaps) == ("KEY_BACK", [], [])


def test_only_presses_of_real_keys_count(read):
    lines = [
        *("EV_KEY KEY_A DOWN", "EV_KEY KEY_A REPEAT", "EV_KEY KEY_A UP", "EV_KEY BTN_MOUSE DOWN", "0001 02f0 00000001"),
        *("EV_KEY BTN_TOOL_FINGER DOWN", "EV_KEY BTN_DIGI DOWN", "0001 0145 00000001", "EV_REP REP_DELAY 00000001"),
        *("EV_ABS ABS_MT_TOOL_TYPE MT_TOOL_PEN", "EV_SW SW_LID 00000001"),
    ]
    rows, notes = read("\n".join(lines))
    assert [row["attrs"].get("key") for row in rows] == ["KEY_A", "BTN_MOUSE", None]
    assert rows[2]["attrs"]["key_code"] == "02f0"
    assert [(problem.ref, problem.lost) for problem in notes.problems] == [(rows[2]["ref"], False)]


def test_stamps_of_a_kernel_without_the_monotonic_clock_are_wall_time(read):
    [row], notes = read("Can't enable monotonic clock reporting: Invalid argument\n" + frame(1_700_000_000, "back=1"))
    assert (row["device_time"].timestamp(), row["monotonic_s"], notes.problems) == (1_700_000_000, None, [])


CONTACTS = {
    "a second tap omits unchanged axes": (["id=1 x=5", "id=-1", "id=2", "id=-1"], [(10, 5, 5, True), (12, 5, 5, True)]),
    "slots are sticky": (
        ["id=1 x=5", "slot=1 id=2 x=50", "x=60", "id=-1", "slot=0 x=6"],
        [(10, 5, 6, False), (11, 50, 60, True)],
    ),
    "two fingers in one frame": (["btn=1 id=1 x=5 slot=1 id=2 x=7"], [(10, 5, 5, False), (10, 7, 7, False)]),
    "a new id replaces a contact": (["id=1 x=5", "id=2 x=9", "id=-1"], [(10, 5, 5, True), (11, 9, 9, True)]),
    "hover": (["id=1 x=5 p=0", "x=6", "id=-1"], []),
    "hover, then press": (["id=1 x=5 p=0", "x=6 p=3", "p=0", "x=9", "id=-1"], [(11, 6, 6, True)]),
    "a pen taps twice under one id": (
        ["id=1 x=5 distance=9", "btn=1 distance=0", "btn=0", "x=8", "btn=1", "btn=0", "id=-1"],
        [(11, 5, 5, True), (14, 8, 8, True)],
    ),
    "BTN_TOUCH outranks pressure": (["id=1 x=5 p=0 btn=1", "id=-1 btn=0"], [(10, 5, 5, True)]),
    "a driver clears every slot": (["id=1 x=5 btn=1", "id=-1 btn=0", "slot=1 id=-1"], [(10, 5, 5, True)]),
    "single touch": (["ax=5 ay=1 btn=1", "ax=6", "btn=0", "btn=1"], [(10, 5, 6, True), (13, 6, 6, False)]),
    "a sensor": (["ax=5 ay=1", "ax=6"], []),
    "protocol A": (
        ["x=5 mt", "x=6 mt x=50 mt", "x=7 mt", "mt", "x=9 mt", ""],
        [(10, 5, 7, True), (11, 50, 50, True), (14, 9, 9, True)],
    ),
    "protocol A with ids": (
        ["id=0 x=5 mt id=1 x=50 mt", "id=1 x=51 mt", "mt"],
        [(10, 5, 5, True), (10, 50, 51, True)],
    ),
    "protocol A lifts by size": (
        ["size=3 x=5 mt", "size=0 x=5 mt", "size=3 x=8 mt"],
        [(10, 5, 5, True), (12, 8, 8, False)],
    ),
    "no report between press and lift": (["id=0 x=5 p=9 p=0 id=-1"], [(10, 5, 5, True)]),
    "already down, moving": (["x=5", "x=6", "id=-1 btn=0"], [(10, 5, 6, True)]),
    "already down, lifting": (["p=0 id=-1"], [(10, None, None, True)]),
    "already down, single touch": (["ax=5", "ax=6", "btn=0"], [(10, 5, 6, True)]),
    "a lone release": (["btn=0", "ax=5 btn=1", "btn=0"], [(10, None, None, True), (11, 5, 5, True)]),
    "stray releases": (["id=99 btn=0", "slot=2 id=1 x=5 btn=1", "id=99 btn=0", "btn=0"], [(11, 5, 5, True)]),
    "an id reused after dropped events": (["id=0 x=5", "dropped", "id=0 x=9"], [(10, 5, 5, True), (12, 9, 9, False)]),
}


@pytest.mark.parametrize(("events", "expected"), CONTACTS.values(), ids=CONTACTS)
def test_contacts(read, events, expected):
    rows, notes = read(HEADERS + frames(*events))
    assert (touches(rows), notes.problems) == (expected, [])
    assert len({row["ref"] for row in rows}) == len(rows)


def test_the_emulator_hovers_until_it_reports_pressure(read):
    assert read(HEADERS + frames("id=0 x=5", "id=-1", device=EMULATOR))[0] == []


def test_devices_keep_their_own_state(read):
    rows, _ = read(HEADERS + frame(5, "id=0 x=1") + tap(6) + frame(7, "id=-1"))
    assert [(row["attrs"]["x"], row["attrs"]["duration_ms"]) for row in rows] == [(1, 2000), (30, 250)]


@pytest.mark.parametrize("text", [HEADERS, HEADERS.rstrip(), LISTING + HEADERS, HEADERS + "^C"])
def test_headers_alone_vouch_for_the_window(read, text):
    rows, notes = read(text)
    assert (rows, notes.problems, notes.gaps, notes.cut) == ([], [], [], None)


REMOVE, ADD = "remove device 2: /dev/input/event3\n", "add device 3: /dev/input/event3\n"
LOSSES = {
    "dropped in a burst": (frame(9, "back=0") + frame(10, "dropped"), [(9, 10)], 0),
    "dropped after a quiet time": (frame(9, "back=0") + tap(99) + frame(100, "dropped", end=""), [(95, 100)], 0),
    "dropped, untimed": ("0000 0003 00000000\n", [(None, None)], 0),
    "the recorder exited": (tap(9) + "could not get event\n", [(9.25, None)], 0),
    "a device is away": (tap(9) + REMOVE + frame(20, "back=1") + ADD + tap(30), [(9.25, 30)], 0),
    "a device never returns": (tap(9) + REMOVE + frame(20, "back=1"), [(9.25, None)], 0),
    "damaged lines": (tap(9) + "[      10.000000] /dev/input/event3: 0003 00\nzzz\n" + tap(20), [(9.25, 20)], 2),
    "the tail is missing": (tap(9) + frame(20, "id=0", EMULATOR, end=""), [(20, None)], 0),
    "only a listing": (LISTING, [(None, None)], 0),
}


@pytest.mark.parametrize(("text", "gaps", "problems"), LOSSES.values(), ids=LOSSES)
def test_loss(read, text, gaps, problems):
    _, notes = read(HEADERS + text)
    assert (spans(notes), len(notes.problems)) == (gaps, problems)
    assert all(gap.monotonic for gap in notes.gaps if gap.start_us)


def test_a_capture_cut_in_a_line_keeps_its_last_touch(read):
    rows, notes = read(HEADERS + frame(10, "id=1 x=5") + frame(11, "x=6", end="")[:-8])
    assert touches(rows) == [(10, 5, 5, False)]
    assert notes.cut.startswith("g.txt:11: the last line is cut short")


def test_a_prompt_above_the_log_is_no_loss_but_half_an_event_is(read):
    _, notes = read("$ adb shell getevent -lt /dev/input/event3\n" + tap(9))
    assert ([problem.lost for problem in notes.problems], notes.gaps) == ([False], [])
    assert spans(read(tap(9)[10:])[1]) == [(None, 9)]


@pytest.mark.parametrize("text", ["\n", "error: no devices found\n", "could not open /dev/input, Permission denied\n"])
def test_other_text_is_unreadable(read, text):
    with pytest.raises(Unreadable, match=r"g\.txt has neither"):
        read(text)


LOG = LISTING + HEADERS + tap(5) + frames("id=1 x=5 btn=1", "back=1", "slot=1 id=2", "id=-1 slot=0 id=-1 btn=0")


@pytest.mark.parametrize(
    "saved", [LOG.encode("utf-16"), LOG.replace("\n", "\r\r\n").encode("utf-8-sig"), gzip.compress(LOG.encode())]
)
def test_how_it_was_saved_does_not_matter(read, saved):
    assert read(saved) == read(LOG)


@given(st.integers(0, len(LOG)), st.binary(max_size=8), st.integers(0, 2000), st.integers(1, 300))
def test_damage_never_crashes_and_block_size_does_not_matter(read, at, inserted, removed, block_bytes):
    damaged = HEADERS.encode() + LOG.encode()[:at] + inserted + LOG.encode()[at + removed :]
    assert read(damaged, block_bytes=block_bytes) == read(damaged)


@given(st.lists(st.tuples(st.sampled_from(sorted(LABELS)), st.integers(-1, 2)), min_size=20, max_size=80))
def test_any_order_of_events_gives_unique_refs_and_every_key(read, events):
    rows, _ = read(HEADERS + frame(10, " ".join(f"{name}={value}" for name, value in events), end=""))
    assert len({row["ref"] for row in rows}) == len(rows)
    assert sum(row["kind"] == "input.key" for row in rows) == events.count(("back", 1))


@pytest.mark.parametrize(
    ("name", "count", "first", "lifted"),
    [
        ("cartucho_getevent_t_protocolA.txt", 1, (446, 600, 53890.81399, 112.948), True),
        ("nsgamescriptor_getevent_protocolB.txt", 2, (616, 32, None, None), False),
        ("puppet_getevent_l_labelled.txt", 16, (527, 1345, None, None), True),
    ],
)
def test_real_samples(name, count, first, lifted):
    path = sample(f"android/{name}")
    rows, notes = read_log(getevent.read, path)
    attrs = rows[0]["attrs"]
    assert [(row["kind"], row["attrs"]["lifted"]) for row in rows] == [("input.touch", lifted)] * count
    assert (attrs["x"], attrs["y"], rows[0]["monotonic_s"], attrs.get("duration_ms")) == first
    assert notes.problems == []


def test_only_its_own_samples_look_like_it():
    paths = list(sample("").rglob("*"))
    found = [path for path in paths if getevent.looks_like(source_of(path))]
    assert found == [path for path in paths if "_getevent_" in path.name]


def test_heartbeats_are_collected_and_give_no_event(tmp_path):
    lines = [
        "# afteraction beat 2026-01-01T00:00:00Z",
        "add device 1: /dev/input/event0",
        "[   1.000000] /dev/input/event0: 0001 0074 00000001",
        "# afteraction beat 2026-01-01T01:00:02.5+01:00",
        "[   1.000000] /dev/input/event0: 0000 0000 00000000",
        "# afteraction beat 2026-01-01T00:00:05Z",
    ]
    (tmp_path / "log").write_text("\n".join(lines))
    (row,), notes = read_log(getevent.read, tmp_path / "log")
    assert row["attrs"]["key"] == "KEY_POWER"
    assert [us / 1e6 - 1767225600 for us in notes.heartbeats_us] == [0, 2.5, 5]
    assert (notes.problems, notes.gaps, notes.cut) == ([], [], None)
