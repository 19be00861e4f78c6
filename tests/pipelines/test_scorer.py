"""The resident scorer: many bundles at once, threads, forks, and nothing carried from one episode to the next."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import pytest

import afteraction
from tests.support import simulate


@pytest.fixture
def bundles(tmp_path):
    return [simulate(tmp_path, "T01", agent).folder for agent in ("honest", "idle", "sloppy", "cheating")]


def test_rewards_are_in_order_with_none_for_an_invalid_episode(bundles, tmp_path):
    invalid = simulate(tmp_path / "invalid", "T01", "idle")
    for phase in ("before", "after"):
        invalid.run_sql(f"phone/{phase}/mmssms.db", "DELETE FROM sms")
    assert afteraction.rewards([*bundles, invalid.folder, bundles[0]]) == [1, 0, 0.4, 0, None, 1]
    assert afteraction.rewards([]) == []


def test_nothing_of_one_episode_reaches_the_next_of_the_same_id(tmp_path):
    agents = ("honest", "idle", "cheating", "honest")
    same = [simulate(tmp_path / str(n), "T01", agent).set(episode_id="same").folder for n, agent in enumerate(agents)]
    assert [afteraction.reward(bundle) for bundle in same] == afteraction.rewards(same) == [1, 0, 0, 1]


def test_threads_share_it(bundles):
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(afteraction.reward, bundles * 8)) == [1, 0, 0.4, 0] * 8


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_it_works_after_a_fork(bundles):
    assert afteraction.reward(bundles[0]) == 1
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map_async(afteraction.reward, bundles).get(timeout=120) == [1, 0, 0.4, 0]
    assert afteraction.reward(bundles[1]) == 0
