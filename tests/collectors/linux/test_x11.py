import json

import pytest

from afteraction.collectors import registry
from afteraction.collectors.linux import x11
from afteraction.schemas.errors import Unreadable
from tests.support import read_log, source_of

START_US = 1_800_000_000_000_000
WINDOW = {"device": "XTEST", "injected": True, "modifiers": [], "app": "dino", "window_title": "Dino", "window_pid": 7}
KEY = WINDOW | {"keycode": 38, "key": "a", "text": "a"}


def line(seq, second, what="heartbeat", **fields):
    return json.dumps({"x11": what, "seq": seq, "time_us": START_US + int(second * 1e6)} | fields)


def read(tmp_path, *lines):
    (tmp_path / "x11.jsonl").write_text("\n".join(lines))
    events, notes = read_log(x11.read, tmp_path / "x11.jsonl")
    gaps = [tuple(us and (us - START_US) / 1e6 for us in (gap.start_us, gap.end_us)) for gap in notes.gaps]
    return events, notes, gaps


def test_each_record_is_an_event_and_coverage_lies_between_heartbeats(tmp_path):
    button = line(2, 1.6, "button", **WINDOW, button=1, x=3, y=4)
    scroll = line(3, 1.7, "scroll", **WINDOW, direction="up", x=3, y=4)
    events, notes, gaps = read(tmp_path, line(0, 1), line(1, 1.5, "key", **KEY), button, scroll, line(4, 2))
    assert [event["kind"] for event in events] == ["log", "input.key", "input.button", "input.scroll", "log"]
    assert events[1]["attrs"] | {"app": events[1]["app"]} == KEY
    assert (gaps, notes.problems) == ([(None, 1), (2, None)], [])
    assert registry.detect(source_of(tmp_path / "x11.jsonl")).name == "x11"


@pytest.mark.parametrize(
    ("rest", "gap"),
    [
        ([line(1, 9)], (1, 9)),
        ([line(2, 2)], (1, 2)),
        ([line(1, 0.5)], (0.5, 1)),
        (['{"x11": "key", "se', line(1, 2)], (1, 2)),
        ([line(1, 1.5, "key", **KEY | {"injected": "yes"}), line(2, 2)], (1, 2)),
        ([line(1, 3, "key", **KEY)], (1, None)),
        ([line(1, 2, "altered")], (None, None)),
    ],
)
def test_silence_and_damage_are_gaps(tmp_path, rest, gap):
    assert gap in read(tmp_path, line(0, 1), *rest)[2]


@pytest.mark.parametrize("text", ["", "hello", '{"a":' * 5000])
def test_another_file_is_refused(tmp_path, text):
    with pytest.raises(Unreadable, match="holds no x11 record"):
        read(tmp_path, text)
