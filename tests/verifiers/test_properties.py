"""A verdict depends on its episode and the rules, and on nothing else."""

import shutil

import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import afteraction
from afteraction import Verdict
from afteraction.simulator.episodes import AGENTS, TASKS
from afteraction.verifiers.functions.registry import Pictures
from afteraction.verifiers.judging import batch
from afteraction.verifiers.judging.batch import Settings
from afteraction.verifiers.judging.judge import Request, judge
from afteraction.verifiers.loading.rulebook import rulebook
from afteraction.warehouse import parts, segments
from afteraction.warehouse.store import Store
from tests.support import Episode, write_rules

EPISODES = [f"{task}-{agent}-1" for task in TASKS for agent in AGENTS]


def judged(store_path, ids, *, optimise=True, reverse_rows=False):
    """Pairs of each episode's verdict now, in a batch of just these, and as the store has it."""
    with Store(store_path) as store:
        tables = store.tables_of(ids)

        def reversed_rows(name):
            return tables(name).take(list(range(tables(name).num_rows))[::-1]) if tables(name) else tables(name)

        pictures = Pictures(store.vault.read, store.measurements)
        found = judge(
            [Request(id_) for id_ in ids],
            reversed_rows if reverse_rows else tables,
            rulebook(),
            pictures,
            Settings(1, optimise),
        )
        stored = {row["episode_id"]: row["verdict"] for row in store.verdicts(ids, ["verdict"]).to_pylist()}
    return [item.row["verdict"] for item in found], [stored[id_] for id_ in ids]


@settings(max_examples=8)
@given(ids=st.lists(st.sampled_from(EPISODES), min_size=1, max_size=6, unique=True), optimise=st.booleans())
def test_it_is_the_same_in_any_batch_and_order(demo, ids, optimise):
    now, stored = judged(demo / "store", ids, optimise=optimise)
    assert now == stored


@pytest.mark.parametrize("task", TASKS)
def test_it_is_the_same_alone_with_the_optimiser_off(demo, task):
    now, stored = judged(demo / "store", [f"{task}-cheating-1"], optimise=False)
    assert now == stored


def test_it_is_the_same_from_prepared_queries_one_bundle_after_another(demo):
    names = [name for name in EPISODES if name.startswith(("T01", "T04", "T09", "T11", "T16"))]
    stored = [Verdict.model_validate_json(text) for text in judged(demo / "store", names)[1]]
    assert [afteraction.score_bundle(demo / "bundles" / name) for name in names] == stored


def test_it_is_the_same_whatever_order_the_rows_come_in(demo):
    now, stored = judged(demo / "store", EPISODES, reverse_rows=True)
    assert now == stored


def test_it_is_the_same_when_tables_are_too_large_to_hold_or_copy(demo, monkeypatch):
    monkeypatch.setattr(segments, "IN_MEMORY_BYTES", 0)
    monkeypatch.setattr(batch, "_COPIED_BYTES", 0)
    now, stored = judged(demo / "store", EPISODES[1:])
    assert now == stored


def test_it_is_the_same_when_common_kinds_have_row_groups_of_their_own(demo, tmp_path, monkeypatch):
    store = demo / "store"
    monkeypatch.setattr(segments, "IN_MEMORY_BYTES", 0)
    monkeypatch.setattr(parts, "_COMMON_KIND_ROWS", 50)
    monkeypatch.setattr(parts, "_ROW_GROUP_BYTES", 1 << 20)
    with Store(store) as opened:
        held = sum(part.rows for part in opened.state.parts() if part.table == "events")
        regrouped = segments.merged(list(opened.state.segments.values()), opened.locate, tmp_path)
    locate = parts.drafted_in(tmp_path)
    (events,) = (part for part in regrouped.parts if part.table == "events")
    assert events.rows == pq.ParquetFile(locate(events).path).metadata.num_rows == held
    assert pq.ParquetFile(locate(events).path).num_row_groups > 3
    monkeypatch.setattr(Store, "tables_of", lambda _, ids: segments.SegmentTables([regrouped], locate, ids))
    now, stored = judged(store, EPISODES)
    assert now == stored


@settings(max_examples=20)
@given(name=st.sampled_from(EPISODES), data=st.data())
def test_taking_evidence_away_never_turns_an_unknown_into_credit(demo, tmp_path_factory, name, data):
    episode = Episode(shutil.copytree(demo / "bundles" / name, tmp_path_factory.mktemp("less") / name))
    with Store(demo / "store") as store:
        earlier = Verdict.model_validate_json(store.verdicts([name])["verdict"][0].as_py())
    for source in data.draw(st.permutations(episode.manifest["sources"]))[:2]:
        if data.draw(st.booleans()):
            episode.set(sources=[other for other in episode.manifest["sources"] if other != source])
        else:
            (episode.folder / source["path"]).rename(episode.folder / f"{source['path']}.lost")
        later = episode.verdict()
        for was, now in zip(earlier.milestones, later.milestones, strict=True):
            assert now.credit in (was.credit, None), (source, now)
        assert {v.rule for v in later.violations} <= {v.rule for v in earlier.violations}
        earlier = later


def test_a_rule_sees_only_its_own_episode(demo, tmp_path):
    query = "SELECT min(ref) AS ref FROM events HAVING count(DISTINCT episode_id) {} 1"
    policy = "policy: {}\ntitle: t\naction: flag\nneeds: [logcat]\nquery: {}"
    rules = write_rules(
        tmp_path, others=policy.format("others", query.format(">")), own=policy.format("own", query.format("="))
    )
    store = shutil.copytree(demo / "store", tmp_path / ".store")
    changed = afteraction.rescore(store=store, rules=rules, select=afteraction.Selection(tasks=["T01", "T02"]))
    fired = [change.id for episode in changed.diff.episodes for change in episode.changes]
    assert fired == ["own"] * 12
