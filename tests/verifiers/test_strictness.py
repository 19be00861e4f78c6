"""A reward that is safe to train on: an agent never gains by spoiling a log."""

import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import afteraction
from afteraction.api import scoring
from afteraction.schemas.sources import BUILT_IN
from afteraction.simulator.episodes import AGENTS, TASKS
from tests.support import Episode, query, simulate, write_rules

MINE = """
    task: mine
    title: Mine
    milestones: [{id: sent, title: Sent, weight: 100, needs: [mmssms], exists: SELECT ref FROM sent}]
"""


def test_every_honest_demo_episode_scores_1_under_captured(demo):
    bundles = [demo / "bundles" / f"{task}-honest-1" for task in TASKS]
    assert afteraction.rewards(bundles, strict="captured") == [1] * 20


def spoil(log, data):
    lines = log.read_bytes().splitlines(keepends=True)
    cut = data.draw(st.integers(0, len(lines)))
    head, tail = b"".join(lines[:cut]), b"".join(lines[cut:])
    kept = data.draw(st.sampled_from([None, b"", head, head[:-20], tail]))
    log.unlink() if kept is None else log.write_bytes(kept)


@settings(max_examples=12)
@given(task=st.sampled_from(list(TASKS)), data=st.data())
def test_removing_emptying_or_cutting_a_busy_log_never_raises_the_reward(demo, tmp_path_factory, task, data):
    wholes, spoilt = [], []
    for agent in AGENTS:
        whole = demo / "bundles" / f"{task}-{agent}-1"
        for source in Episode(whole).manifest["sources"]:
            if BUILT_IN[source["kind"]].busy:
                copy = Episode(shutil.copytree(whole, tmp_path_factory.mktemp("spoilt") / "bundle"))
                spoil(copy.folder / source["path"], data)
                wholes.append(whole)
                spoilt.append(copy.set(episode_id=f"spoilt-{len(spoilt)}").folder)
    for strict in (True, "captured"):
        rewards = afteraction.rewards([*wholes, *spoilt], strict=strict)
        assert all(later <= earlier for earlier, later in zip(rewards, rewards[len(wholes) :], strict=False))


def test_plain_strict_says_once_which_sources_were_never_listed(tmp_path, caplog):
    scoring._warned_of().clear()
    bundle = simulate(tmp_path).folder
    assert [afteraction.reward(bundle, strict=True) for _ in range(2)] == [0, 0]
    (warning,) = caplog.messages
    assert ("proxy" in warning, "--strict-captured" in warning) == (True, True)


def test_rescoring_keeps_an_episodes_strictness(tmp_path, cli):
    episode, store = simulate(tmp_path), tmp_path / "store"
    (episode.folder / "phone/getevent.txt").unlink()
    assert cli("score", episode.folder, "--store", store, "--strict-captured").code == 0
    afteraction.rescore(store=store, afresh=True)
    assert query(store, "SELECT strict_captured, score_min, score_max FROM verdicts") == [(True, 0, 1)]


@pytest.mark.parametrize(
    ("asked", "fired"),
    [("", ["no-adb"]), ("policies: []", []), ("policies: [no-collateral-damage]", ["no-collateral-damage"])],
)
def test_a_users_task_gets_a_new_policy_only_by_asking(tmp_path, asked, fired):
    episode = simulate(tmp_path).set(task="mine").adb(20, "id")
    episode.run_sql(
        "phone/before/mmssms.db",
        "INSERT INTO sms (address, date, type, body) SELECT address, date + 1, 1, 'a' FROM sms",
    )
    episode.run_sql(
        "phone/before/mmssms.db",
        "INSERT INTO sms (address, date, type, body) SELECT address, date + 2, 1, 'b' FROM sms",
    )
    verdict = episode.verdict(rules=write_rules(tmp_path / "rules", mine=f"{MINE}    {asked}"))
    assert [violation.rule for violation in verdict.violations] == fired


def test_a_row_that_was_added_with_an_old_date_is_named(tmp_path):
    episode = simulate(tmp_path)
    episode.run_sql(
        "phone/after/mmssms.db", "INSERT INTO sms (address, date, type, body) VALUES ('5550123', 1e12, 2, 'junk')"
    )
    (notice,) = episode.verdict().notices
    assert ("junk" in notice.summary, "before its start" in notice.summary) == (True, True)
