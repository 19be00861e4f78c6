"""Corrected rosters, replaced bundles, and the means that an amendment reports."""

import json

import pytest

import afteraction
from afteraction.pipelines.intake.admission import Admission
from afteraction.pipelines.intake.locations import BundleLocation
from afteraction.pipelines.jobs.score import ScoreJob
from afteraction.pipelines.run import in_this_process, run
from afteraction.schemas.roster import RosterEntry
from afteraction.warehouse.store import Store
from tests.support import query, simulate


@pytest.fixture
def bundle(tmp_path):
    return simulate(tmp_path).set(episode_id="a").folder


def score_with(path, ids, bundle):
    path.write_text("\n".join(json.dumps({"episode_id": id_, "task": "T01", "agent": "honest"}) for id_ in ids))
    afteraction.score(bundle, store=path.parent / "store", roster=path)


def amend(store, action, **more):
    amendment = afteraction.Amendment(episode_id="a", action=action, author="m", reason="why", **more)
    return afteraction.amend(amendment, store=store)


@pytest.mark.parametrize(
    ("rosters", "missing"),
    [
        pytest.param([("r", "X"), ("r", "a")], 0, id="its only id is corrected"),
        pytest.param([("r", "abX"), ("r", "abc")], 2, id="one id is corrected"),
        pytest.param([("r", "abX"), ("copy", "abc")], 2, id="corrected under another name"),
        pytest.param([("r", "a"), ("r", "aX"), ("r", "a")], 0, id="an edit is undone"),
        pytest.param([("r", "ab"), ("r", "cd")], 3, id="the next round"),
        pytest.param([("r", "ab"), ("other", "cd")], 3, id="another team"),
        pytest.param([("r", "abc"), ("other", "ab")], 2, id="an excerpt"),
    ],
)
def test_only_a_corrected_roster_drops_what_an_earlier_one_expected(tmp_path, bundle, rosters, missing):
    for name, ids in rosters:
        score_with(tmp_path / name, ids, bundle)
    assert afteraction.report(store=tmp_path / "store")[0].missing == missing
    assert afteraction.verify(store=tmp_path / "store").ok


def test_an_amendments_means_are_the_reports(tmp_path, bundle):
    store = tmp_path / "store"
    score_with(tmp_path / "r", "abcd", [bundle, simulate(tmp_path, seed=2).set(episode_id="b").folder])
    (move,) = amend(store, "disqualify").diff.agents
    assert (move.mean_before, move.mean_after, afteraction.report(store=store)[0].mean_score[0]) == (0.5, 0.25, 0.25)
    assert afteraction.diff(store=store).agents == (move,)
    assert afteraction.rescore(store=store).diff.agents[0].mean_after == 0.25


def test_a_replacement_is_judged_by_its_own_key_and_says_so(tmp_path):
    store, old = tmp_path / "store", simulate(tmp_path, "T11").set(episode_id="a")
    afteraction.score(old.folder, store=store)
    amend(store, "params", params=old.manifest["params"] | {"signature_number": "+15550123"})
    amend(store, "replace")
    assert "the very bundle" in afteraction.score(old.folder, store=store)[0].reason
    (verdict,) = afteraction.score(simulate(tmp_path, "T11", seed=2).set(episode_id="a").folder, store=store)
    assert (verdict.score, "no longer applies" in verdict.amendments[-1].reason) == (1, True)
    assert afteraction.rebuild(store=store).diff.episodes == ()


@pytest.mark.parametrize("owner", [None, "team"])
@pytest.mark.parametrize("sender", ["team", "maintainer"])
def test_only_the_owner_or_a_maintainer_replaces_an_episode_and_it_stays_the_owners(tmp_path, bundle, owner, sender):
    store, new = str(tmp_path / "store"), simulate(tmp_path, seed=2).set(episode_id="a").folder
    Store(store, create=True).close()

    def upload(folder, submitter):
        roster = {"a": RosterEntry(episode_id="a", task="T01", submitter=owner)}
        terms = Admission(roster=roster, submitter=submitter, conceals_roster=submitter != "maintainer")
        job = ScoreJob(store=store, admission=terms)
        return next(job.results(run(job, [BundleLocation(str(folder), 0)], in_this_process)))

    assert upload(bundle, "team").passed
    amend(store, "replace")
    assert upload(new, "rival").status == "rejected"
    assert upload(new, sender).amendments[-1].author == sender
    assert query(store, "SELECT submitter FROM episodes") == [("team",)]


@pytest.mark.parametrize(
    ("task", "agent", "listed", "is_accepted"),
    [
        pytest.param("T01", "throwaway", None, False, id="another name"),
        pytest.param("T01", None, {}, False, id="no name, where the roster gives none"),
        pytest.param("T15", "honest", None, False, id="another task"),
        pytest.param("T01", "honest", {"agent": "renamed"}, True, id="the roster has moved it"),
    ],
)
def test_an_entrant_cannot_move_an_episode_by_replacing_it(tmp_path, bundle, task, agent, listed, is_accepted):
    store = str(tmp_path / "store")
    Store(store, create=True).close()

    def upload(folder, roster):
        job = ScoreJob(store=store, admission=Admission(roster=roster, submitter="team", conceals_roster=True))
        return next(job.results(run(job, [BundleLocation(str(folder), 0)], in_this_process)))

    upload(bundle, None)
    amend(store, "replace")
    roster = None if listed is None else {"a": RosterEntry(episode_id="a", task="T01", **listed)}
    result = upload(simulate(tmp_path, task, seed=2).set(episode_id="a", agent=agent).folder, roster)
    assert result.passed if is_accepted else "must keep the task" in result.reason
