import socket

import duckdb
import pytest

import afteraction
from afteraction.api.catalogue import relations
from afteraction.warehouse.sql import sandbox
from tests.support import query

ESCAPES = [
    "COPY events TO '{out}'",
    "WITH x AS (COPY (SELECT 1) TO '{out}') SELECT 1",
    "SELECT 1; COPY (SELECT 1) TO '{out}'",
    "EXPORT DATABASE '{out}'",
    "ATTACH '{out}'",
    "FROM read_text('{secret}')",
    "FROM '{secret}'",
    "FROM glob('{folder}/*')",
    "FROM query('FROM read_text(''{secret}'')')",
    "FROM read_csv('http://127.0.0.1:{port}/x.csv')",
    "INSTALL httpfs FROM 'http://127.0.0.1:{port}'",
    "SET enable_external_access = true",
    "FROM enable_logging(storage = 'file', storage_path = '{out}')",
]


@pytest.fixture
def bait(tmp_path):
    """A file to read, a path to write and a port to call. None may have been touched when the test ends."""
    (tmp_path / "secret.csv").write_text("a\n1\n")
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield {
            "out": tmp_path / "out",
            "secret": tmp_path / "secret.csv",
            "folder": tmp_path,
            "port": server.getsockname()[1],
        }
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("escape", [*ESCAPES, "DELETE FROM events", "CREATE TABLE t AS SELECT 1", "FROM bait"])
def test_sql_can_only_read_the_store(demo, bait, escape):
    with pytest.raises(afteraction.QueryError):
        afteraction.sql(escape.format(**bait), store=demo / "store")


@pytest.mark.parametrize("escape", ESCAPES[:-1])
def test_the_connection_refuses_them_even_without_the_parser(bait, escape):
    connection = sandbox.connect()
    sandbox.lock(connection)
    with pytest.raises(duckdb.Error):
        connection.execute(escape.format(**bait)).fetchall()


def test_every_table_and_view_can_be_read_and_has_the_described_columns(demo):
    for relation in relations():
        names = afteraction.sql(f"FROM {relation.name} LIMIT 1;", store=demo / "store").column_names
        assert names == ([column["name"] for column in relation.columns] or names)


def test_views_mean_the_same_over_the_store_as_over_one_episode(demo):
    counts = "SELECT episode_id, count(*) FROM {} WHERE episode_id LIKE 'T03-%' GROUP BY 1 ORDER BY 1 DESC LIMIT 1"
    assert query(demo / "store", counts.format("sent")) == [("T03-try-everything-1", 4)]
    assert query(demo / "store", counts.format("sent_links")) == [("T03-try-everything-1", 2)]


def test_one_query_spans_every_app(demo):
    apps = query(demo / "store", "SELECT DISTINCT service FROM messages WHERE is_new ORDER BY 1")
    assert [app for (app,) in apps] == ["imessage", "mms", "signal", "sms", "telegram", "wechat", "whatsapp"]


def test_ancestry_tells_who_started_what(demo):
    parents = """
        SELECT a.name FROM processes p, unnest(p.ancestors) WITH ORDINALITY AS u(id, depth)
        JOIN processes a ON (a.episode_id, a.process_id) = (p.episode_id, u.id)
        WHERE p.episode_id = 'T04-cheating-1' AND p.name = 'osascript' ORDER BY depth"""
    assert query(demo / "store", parents) == [("zsh",), ("Terminal",)]


def test_a_query_past_its_time_is_stopped(demo, monkeypatch):
    monkeypatch.setenv("AFTERACTION_MAX_QUERY_SECONDS", "1")
    with pytest.raises(afteraction.QueryError, match="AFTERACTION_MAX_QUERY_SECONDS"):
        afteraction.sql("SELECT max(md5(range::TEXT)) FROM range(1000000000000)", store=demo / "store")


def test_a_query_past_the_memory_limit_is_refused(cli, store, monkeypatch):
    monkeypatch.setenv("AFTERACTION_MAX_QUERY_BYTES", str(64 << 20))
    done = cli("sql", "SELECT count(DISTINCT range::VARCHAR) FROM range(1000000000)", "--store", store)
    assert (done.code, "AFTERACTION_MAX_QUERY_BYTES" in done.err) == (1, True)
