"""Reading fewer columns, leaving out the join on a lone episode and remembering answers change no result."""

from contextlib import closing

import pyarrow as pa
import pytest

from afteraction.simulator.episodes import AGENTS, TASKS
from afteraction.verifiers.compiling.compiler import Scope, compile_query
from afteraction.verifiers.functions.registry import Pictures
from afteraction.verifiers.judging.batch import PlannedBatch, Settings, open_batch
from afteraction.verifiers.judging.judge import Request, judge
from afteraction.verifiers.judging.sessions import Session, Sessions
from afteraction.verifiers.loading.rule_files import RuleFile
from afteraction.verifiers.loading.rulebook import Placed, rulebook
from afteraction.warehouse.parts import stored_table
from afteraction.warehouse.store import Store

PLAIN = Settings(threads=1, short_cuts=False)
NO_PICTURES = Pictures(str.encode)


def outcomes(store, ids, settings):
    pictures = Pictures(store.vault.read, store.measurements)
    found = judge([Request(id_) for id_ in ids], store.tables_of(ids), rulebook(), pictures, settings)
    return [(item.row["verdict"], item.row["outcomes"]) for item in found]


def test_every_task_is_judged_as_by_the_plain_run_in_a_batch_and_alone(demo):
    ids = [f"{task}-{agent}-1" for task in TASKS for agent in AGENTS]
    resident = Settings(threads=1, sessions=Sessions())
    with Store(demo / "store") as store:
        plain = outcomes(store, ids, PLAIN)
        assert outcomes(store, ids, resident) == plain
        for id_, expected in zip(ids, plain, strict=True):
            if "-cheating-" in id_:
                assert outcomes(store, [id_], resident) == [expected]


def compiled(sql, **scope):
    return compile_query(rulebook(), Placed(sql, RuleFile("test.yaml", "policy: test"), ()), Scope(**scope))


def tables_with(*devices):
    rows = {"devices": list(devices), "episodes": [{"episode_id": devices[0]["episode_id"]}]}
    return lambda name: pa.Table.from_pylist(rows.get(name, []), stored_table(name).schema)


def device(episode_id="one", **columns):
    return {"episode_id": episode_id, "device": "phone", "role": "agent", "ref": "manifest.json"} | columns


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT count(*) AS key FROM (SELECT DISTINCT * FROM devices)",
        "SELECT count(*) AS key FROM (FROM devices UNION FROM devices)",
        "SELECT count(*) AS key FROM (SELECT *, count(*) FROM devices GROUP BY ALL)",
        "SELECT count(*) AS key FROM devices a NATURAL JOIN devices b",
        "SELECT count(*) AS key FROM devices a JOIN devices b USING (platform)",
        "SELECT count(DISTINCT d) AS key FROM devices d",
        "SELECT count(DISTINCT devices) AS key FROM devices",
        "SELECT count(DISTINCT unnamed_subquery) AS key FROM (FROM devices)",
        "SELECT d.to_json()::VARCHAR AS key FROM devices d",
        "SELECT platform.upper() AS key FROM devices",
        "SELECT #1 AS key FROM devices",
        "SELECT a AS key FROM devices d(a)",
        "SELECT a AS key FROM (FROM devices) d(a)",
        "WITH d(a) AS (FROM devices) SELECT a AS key FROM d",
        "SELECT concat(*COLUMNS('^r')) AS key FROM devices",
        "SELECT device AS key FROM (FROM devices ORDER BY 2 DESC, device LIMIT 1)",
        "SELECT platform_1 AS key FROM (FROM devices a, devices b)",
        "SELECT * RENAME (platform AS key) FROM devices",
        "SELECT * EXCLUDE (platform) REPLACE ('x' AS region) FROM devices",
        "SELECT count(*) AS key FROM (FROM devices PIVOT (count(*) FOR role IN ('agent')))",
        "SELECT 'manifest.json' IN (SELECT * FROM devices) AS holds",
        "SELECT (SELECT * FROM devices ORDER BY ref LIMIT 1) AS key",
        "SELECT nothing AS key FROM devices",
    ],
)
def test_columns_that_are_used_without_being_named_are_still_read(sql):
    query = compiled(sql)
    tables = tables_with(device(platform="android", region="US"), device(platform="linux", region="DE"))
    answers = []
    for settings in (PLAIN, Settings(threads=1)):
        with closing(PlannedBatch(tables, NO_PICTURES, settings)) as batch:
            answers.append(batch.run(query, {"one": {}}))
    assert answers[0]["one"]
    assert answers[1] == answers[0]


def test_rows_of_another_episode_stay_hidden_from_a_lone_one():
    tables = tables_with(device(), device("failed-halfway"))
    with closing(PlannedBatch(tables, NO_PICTURES, Settings(threads=1))) as batch:
        answers = batch.run(compiled("SELECT count(*) AS key FROM devices"), {"one": {}})
    assert [row.key for row in answers["one"]] == [1]


def test_the_manifest_is_asked_once_for_each_input_that_the_query_can_see(monkeypatch):
    query = compiled("SELECT platform || $suffix AS key FROM devices", params={"suffix": pa.string()}, agent_only=True)
    settings = Settings(sessions=Sessions())
    runs = []
    execute = Session.execute_prepared
    monkeypatch.setattr(Session, "execute_prepared", lambda self, sql: runs.append(sql) or execute(self, sql))

    def keys(row, suffix):
        with open_batch(tables_with(row), [query], NO_PICTURES, settings) as batch:
            answers = batch.run(query, {row["episode_id"]: {"suffix": suffix}})
        return [found.key for found in answers[row["episode_id"]]]

    assert keys(device("a", platform="linux"), "!") == ["linux!"]
    assert keys(device("b", platform="linux", region="DE"), "!") == ["linux!"]
    assert len(runs) == 1
    assert keys(device("c", platform="linux"), "?") == ["linux?"]
    assert keys(device("d", platform="macos"), "!") == ["macos!"]
    assert keys(device("e", platform="linux", role="witness"), "!") == []
