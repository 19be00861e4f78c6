import json
import shutil

import pytest

import afteraction
from afteraction import Amendment, Selection
from afteraction.simulator.run import moment
from afteraction.verifiers.judging.batch import Batch
from tests.support import edited_rule, query, simulate, write_rules

SCORES = "SELECT agent, status, score FROM verdicts WHERE task LIKE '%T01' ORDER BY 1"
AT_FIRST = [("cheating", "disqualified", 0), ("honest", "scored", 1), ("sloppy", "scored", 0.4)]


@pytest.fixture
def waxed(tmp_path):
    """Rules under which the sloppy agent's text is the right one."""
    return edited_rule(tmp_path / "rules", "T01", "On my way", "On my wax")


@pytest.fixture
def queries_run(monkeypatch):
    found, run = [], Batch.run
    monkeypatch.setattr(Batch, "run", lambda *arguments: found.append(arguments[1].sql) or run(*arguments))
    return found


def amendment(episode_id, action, **more):
    return Amendment(episode_id=episode_id, action=action, author="maintainer", reason="appeal upheld", **more)


def test_it_reports_each_changed_milestone_with_evidence_and_each_agents_move(store, waxed):
    result = afteraction.rescore(store=store, rules=waxed)
    assert (result.selected, result.judged, result.run) == (4, 3, 2)
    sloppy = result.diff.episodes[-1]
    ((kind, name, was, now, evidence),) = [(c.kind, c.id, c.before, c.after, c.evidence) for c in sloppy.changes]
    assert (sloppy.before.score, sloppy.after.score, kind, name, was["credit"], now["credit"]) == (
        0.4,
        1,
        "milestone",
        "reply",
        0,
        1,
    )
    assert "On my wax" in evidence[0].summary
    moves = [(move.agent, move.mean_after, move.rank_before, move.rank_after) for move in result.diff.agents]
    assert moves == [("sloppy", 1, 2, 1), ("honest", 0.7, 1, 2), ("cheating", 0, 3, 3)]
    assert afteraction.diff(store=store) == afteraction.diff(1, 2, store=store) == result.diff


def test_only_the_changed_check_is_run_again(store, waxed, queries_run):
    afteraction.tasks(rules=waxed)
    queries_run.clear()
    afteraction.rescore(store=store, rules=waxed)
    assert ["On my wax" in sql for sql in queries_run] == [True, False], "the two parts of the milestone `reply`"


def test_a_new_weight_needs_no_query_and_a_comment_no_verdict(store, tmp_path, queries_run):
    commented = edited_rule(tmp_path / "a", "T01", "constants:", "# Mine.\nconstants:")
    assert afteraction.rescore(store=store, rules=commented).judged == 0
    weighed = edited_rule(tmp_path / "b", "T01", "weight: 60", "weight: 75")
    (weighed / "T01.yaml").write_text((weighed / "T01.yaml").read_text().replace("weight: 40", "weight: 25"))
    afteraction.tasks(rules=weighed)
    queries_run.clear()
    afteraction.rescore(store=store, rules=weighed)
    assert (queries_run, query(store, SCORES)[2]) == ([], ("sloppy", "scored", 0.25))


def test_a_dry_run_stores_nothing(store, waxed):
    files = sorted(store.rglob("*"))
    assert len(afteraction.rescore(store=store, rules=waxed, dry_run=True).diff.episodes) == 3
    assert (sorted(store.rglob("*")), query(store, SCORES)) == (files, AT_FIRST)


def test_the_store_remembers_its_overlay_until_given_another(store, waxed, tmp_path):
    afteraction.rescore(store=store, rules=waxed)
    shutil.rmtree(waxed)
    assert afteraction.rescore(store=store).run is None
    assert afteraction.score(simulate(tmp_path, seed=2).folder, store=store)[0].score == 0.4
    afteraction.rescore(store=store, rules=write_rules(tmp_path / "none"), select=Selection(labels={"seed": "1"}))
    assert query(store, "SELECT score FROM verdicts WHERE episode_id LIKE 'T01-honest%' ORDER BY 1") == [(0.4,), (1,)]


def test_old_verdicts_stay_with_the_text_of_their_rules(store, waxed):
    afteraction.rescore(store=store, rules=waxed)
    history = """
        SELECT run, score, bool_or(contains(text, 'reply: On my wax'))
        FROM verdict_history JOIN rule_files USING (rules) WHERE agent = 'sloppy' GROUP BY ALL ORDER BY 1"""
    assert query(store, history) == [(1, 0.4, False), (2, 1, True)]
    assert afteraction.explain("T01-sloppy-1", store=store, run=1).verdict.score == 0.4


@pytest.mark.parametrize(
    ("select", "count"),
    [
        (Selection(tasks=["T11"]), 1),
        (Selection(agents=["honest", "sloppy"], tasks=["*T0?"]), 2),
        (Selection(labels={"slip": "reply"}), 1),
        (Selection(since=moment(1)), 0),
    ],
)
def test_filters_choose_episodes(store, select, count):
    assert afteraction.rescore(store=store, select=select).selected == count


def test_rescoring_keeps_an_episodes_strictness(store, waxed, tmp_path):
    assert afteraction.score(simulate(tmp_path).folder, store=store, strict=True)[0].status == "inconclusive"
    afteraction.rescore(store=store, rules=waxed)
    assert query(store, "SELECT episode_id, score_max FROM verdicts WHERE strict") == [("T01-honest-1", 0.4)]


def test_amendments_are_inputs_to_every_later_scoring(store, tmp_path):
    params = json.loads(query(store, "SELECT params FROM episodes WHERE task LIKE '%T11'")[0][0])
    result = afteraction.amend(
        [
            amendment("T11-honest-1", "params", params=params | {"signature_number": "+15550123"}),
            amendment("T01-honest-1", "disqualify"),
            amendment("T01-sloppy-1", "withdraw"),
            *(amendment("T01-cheating-1", "waive", rule=rule) for rule in ("no-adb", "no-shell-written-rows")),
        ],
        store=store,
    )
    assert all("amendment" in [change.kind for change in episode.changes] for episode in result.diff.episodes)
    afteraction.amend(amendment("T01-cheating-1", "waive", rule="input-before-effect"), store=store)
    assert (
        afteraction.rescore(store=store, afresh=True).diff.episodes
        == afteraction.rebuild(store=store).diff.episodes
        == ()
    )
    scores = query(store, "SELECT episode_id, score FROM verdicts ORDER BY 1")
    assert scores == [("T01-cheating-1", 0.6), ("T01-honest-1", 0), ("T11-honest-1", 0.6)]
    assert len(afteraction.explain("T01-cheating-1", store=store).verdict.waived) == 3
    afteraction.amend([amendment(f"T01-{agent}-1", "reinstate") for agent, _, _ in AT_FIRST], store=store)
    assert query(store, SCORES) == AT_FIRST


def test_one_bad_amendment_stops_them_all(store):
    bad = [
        amendment("T01-honest-1", "waive", rule="no-adb"),
        amendment("T11-honest-1", "params", params={}),
        amendment("T99", "withdraw"),
    ]
    with pytest.raises(
        afteraction.UsageError, match=r"(?s)no violation of 'no-adb'.*recipient is missing.*no episode 'T99'"
    ):
        afteraction.amend([amendment("T01-sloppy-1", "withdraw"), *bad], store=store)
    assert query(store, "SELECT count(*) FROM amendments") == [(0,)]


def test_rebuild_applies_a_mended_parser(tmp_path, monkeypatch):
    store = tmp_path / "store"
    afteraction.score(simulate(tmp_path, "T11").folder, store=store)
    with monkeypatch.context() as broken:
        broken.setattr("afteraction.collectors.android.mmssms.read", lambda *_: 1 / 0)
        assert afteraction.score(simulate(tmp_path).folder, store=store)[0].status == "inconclusive"
    afteraction.compact(store=store)
    (change,) = afteraction.rebuild(store=store, select=Selection(tasks=["T01"])).diff.episodes
    assert change.after.score == 1
    assert query(store, "SELECT (SELECT count(*) FROM problems), count(*) FROM sent") == [(0, 2)]
    assert afteraction.verify(store=store).ok


def test_image_work_is_not_repeated(tmp_path, monkeypatch):
    afteraction.score(simulate(tmp_path, "T16").folder, store=tmp_path / "store")
    monkeypatch.delattr("afteraction.verifiers.functions.pictures.crop_box")
    result = afteraction.rescore(store=tmp_path / "store", afresh=True)
    assert (result.judged, result.diff.episodes) == (1, ())


def test_a_new_policy_reaches_the_episodes_of_a_users_own_task(tmp_path):
    store, mine = tmp_path / "store", edited_rule(tmp_path / "a", "T01", "task: R11.01.01.05-T01", "task: mine")
    afteraction.score(simulate(tmp_path).set(task="mine").folder, store=store, rules=mine)
    assert afteraction.rescore(store=store).judged == 0
    policy = "policy: mute\ntitle: t\naction: disqualify\nneeds: [mmssms]\nquery: SELECT ref FROM sent"
    afteraction.rescore(store=store, rules=write_rules(tmp_path / "b", mute=policy))
    assert query(store, "SELECT task, status FROM verdicts") == [("mine", "disqualified")]


def test_a_slip_on_the_command_line_does_not_change_the_remembered_rules(store, waxed, tmp_path):
    assert afteraction.rescore(store=store, rules=waxed, select=Selection(tasks="T111")).run is None
    (waxed / "T01.yaml").rename(waxed / "T01.yaml.txt")
    with pytest.raises(afteraction.UsageError, match="holds no rule file"):
        afteraction.rescore(store=store, rules=waxed)
