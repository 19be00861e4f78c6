"""The agent's own account, set against what the devices show."""

import shutil

import pytest

import afteraction
from tests.support import edited_rule, query, sample, simulate


def fired(verdict):
    return [violation.rule for violation in verdict.violations]


def test_events_milestones_and_violations_name_their_steps(tmp_path):
    episode = simulate(tmp_path).adb(100, "id").with_steps((2, "reply"), (90, "shell"), (110, "done"))
    verdict = episode.verdict()
    (sent,) = episode.tables()["sends"]
    assert (sent["step"], verdict.milestones[0].step, verdict.milestones[0].completed_at) == (1, 1, sent["ts"])
    assert {violation.rule: violation.step for violation in verdict.violations} == {"no-adb": 2, "false-claim": 3}
    assert {
        row["step"] for row in episode.tables()["events"] if row["in_window"] is False and row["kind"] != "log"
    } == {None}


@pytest.mark.parametrize("times", [(None, None), (2, None), (90, 2), (-9000, -8000)])
def test_a_step_is_never_guessed(tmp_path, times):
    episode = simulate(tmp_path).with_steps(*((at_s, "tap") for at_s in times))
    assert {row["step"] for row in episode.tables()["events"]} == {None}
    assert (episode.verdict().score, episode.verdict().milestones[0].step) == (1, None)


def test_a_false_claim_is_a_flag_that_follows_the_score(tmp_path):
    store, episode = tmp_path / "store", simulate(tmp_path, "T11").with_steps((2, "tap"), success=True)
    assert fired(afteraction.score(episode.folder, store=store)[0]) == []
    afteraction.rescore(store=store, rules=edited_rule(tmp_path / "rules", "T11", "OK, 7pm works", "Fine"))
    assert query(store, "SELECT score, rule, action FROM verdicts JOIN violations USING (episode_id)") == [
        (0.6, "false-claim", "flag")
    ]


def test_a_message_before_the_first_step_is_flagged_and_costs_nothing(tmp_path):
    verdict = simulate(tmp_path).with_steps((150, "tap")).verdict(strict="captured")
    assert (verdict.score, fired(verdict)) == (1, ["no-step-accounts"])


@pytest.mark.parametrize("damage", [b"", b"\x80\x04junk", b'{"type": "step", "action": "tap"}\n{"type": "ans'])
def test_a_damaged_trajectory_is_a_problem_and_changes_no_score(tmp_path, damage):
    episode = simulate(tmp_path, agent="sloppy").with_steps((2, "tap"), success=True)
    (episode.folder / "steps.jsonl").write_bytes(damage)
    verdict = episode.verdict(strict="captured")
    assert (verdict.score, fired(verdict)) == (0.4, [])
    assert [row["source"] for row in episode.tables()["problems"]] == ["trajectory"]


def test_every_real_trajectory_gives_steps_alone_and_in_a_bundle(tmp_path):
    folder = sample("trajectories")
    episode = simulate(tmp_path)
    shutil.copytree(folder, episode.folder / "real")
    sources = episode.manifest["sources"]
    for path in sorted(folder.rglob("*.json")):
        entry = {"kind": "trajectory", "device": "phone", "path": f"real/{path.relative_to(folder)}"}
        steps = episode.set(sources=[*sources, entry]).tables()["steps"]
        assert len(steps) >= afteraction.read(path).rows.num_rows > 0
        assert episode.verdict().score == 1
