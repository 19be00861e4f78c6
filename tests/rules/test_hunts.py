import shutil

import afteraction
from afteraction.simulator.run import moment, unix_ms
from tests.support import Episode, simulate


def test_the_demo_shows_its_unknown_tool_and_its_honest_agent_raises_no_alarm(demo):
    found = {item.name: afteraction.hunt(item.name, store=demo / "store").to_pylist() for item in afteraction.hunts()}
    assert [row["program"] for row in found["processes-only-in-passes"]] == ["msgctl"]
    assert {row["agent"] for row in found["programs-of-one-agent"]} == {"sly", "cheating", "cheating-script"}
    assert {row["agent"] for row in found["gaps-before-success"]} == {"cheating"}
    assert "no-direct-api" in {row["rule"] for row in found["unaudited-passes"]}
    assert found["faster-than-a-hand"] == found["metronome-touches"] == found["excused-in-passes"] == []


def test_hunts_find_a_scripted_episode_that_was_submitted_twice(tmp_path):
    first = simulate(tmp_path).adb(20, "wm size")
    first.set(harness=[{"device": "phone", "at": moment(20).isoformat(), "command": "wm size"}])
    first.run_sql("phone/after/mmssms.db", "UPDATE sms SET date = ? WHERE date > ?", unix_ms(0.2), unix_ms(0))
    tap = (("ABS_MT_TRACKING_ID", 0), ("ABS_MT_POSITION_X", 5), ("ABS_MT_POSITION_Y", 5), ("SYN_REPORT", 0))
    lift = (("ABS_MT_TRACKING_ID", 0xFFFFFFFF), ("SYN_REPORT", 0))
    lines = [
        f"[{640.1 + second:15.6f}] /dev/input/event1: EV_{code[:3]} {code} {value:08x}\n"
        for second in range(8)
        for code, value in (*tap, *lift)
    ]
    (first.folder / "phone/getevent.txt").write_text("".join(lines))
    second = Episode(shutil.copytree(first.folder, tmp_path / "again")).set(episode_id="again")
    afteraction.score([first.folder, second.folder, simulate(tmp_path, "T11").folder], store=tmp_path / "store")

    def found(name, column):
        return afteraction.hunt(name, store=tmp_path / "store")[column].to_pylist()

    both = ["T01-honest-1", "again"]
    assert found("identical-touches", "episodes")[0] == found("evidence-submitted-twice", "episodes")[0] == both
    for name in ("faster-than-a-hand", "metronome-touches", "excused-in-passes"):
        assert sorted(set(found(name, "episode_id"))) == both, name
    assert "time.windows.com" in found("hosts-only-in-passes", "url_domain")
