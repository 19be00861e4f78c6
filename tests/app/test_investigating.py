import io
import json
import os

import pyarrow.parquet as pq
import pytest

import afteraction
from tests.support import json_lines, query, run_cli, simulate, write_rules

HOSTILE = "<script>alert(1)</script>\x1b[2J"


def test_the_timeline_is_in_order_and_filtered(cli, store):
    def events(*options):
        return json_lines(cli("timeline", "T01-cheating-1", "--store", store, "--json", *options).out)

    times = [event["at_s"] for event in events()]
    assert times == sorted(times)
    assert len(events("--log-lines")) > len(times) > len(events("--from", times[-1])) > 0
    assert {event["kind"] for event in events("--kind", "message.*")} == {"message.sent"}
    assert {event["source"] for event in events("--source", "logcat")} == {"logcat"}
    assert events("--search", "' OR true --") == []


def test_sql_reads_queries_from_its_input_and_writes_parquet(cli, store, tmp_path, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("SELECT count(*) AS n\nFROM episodes;\nFROM nowhere;\nSELECT 2 AS n"))
    done = cli("sql", "--store", store, "--json")
    assert (done.code, json_lines(done.out), "no table nowhere" in done.err) == (1, [{"n": 4}, {"n": 2}], True)
    cli("sql", "SELECT agent, agent FROM episodes", "--store", store, "--parquet", tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet").shape == (4, 2)


def test_a_bundles_text_stays_text_in_the_page_and_the_timeline(cli, tmp_path):
    episode = simulate(tmp_path).adb(20, f"service call isms {HOSTILE}")
    afteraction.score(episode.folder, store=tmp_path / "store")
    cli("explain", episode.id, "--store", tmp_path / "store", "--html", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "opening service shell:service call isms &lt;script&gt;" in page
    assert [text for text in ("<script", "\x1b", 'href="/') if text in page] == []
    assert "\\x1b[2J" in cli("timeline", episode.id, "--store", tmp_path / "store").out


@pytest.mark.parametrize(
    ("sql", "needs", "cause"),
    [
        ("SELECT ref FROM verdicts", "logcat", "verdicts"),
        ("FROM actions", "logkat", "logkat"),
        ("DROP x", "logcat", "SQL"),
    ],
)
def test_a_policy_that_cannot_work_is_not_written(cli, tmp_path, sql, needs, cause):
    done = cli("rules", "new", "mine", "--query", sql, "--needs", needs, "--rules", tmp_path)
    assert (done.code, cause in done.err, list(tmp_path.iterdir())) == (2, True, [])


def test_a_timed_record_carries_its_window(tmp_path):
    rules = write_rules(
        tmp_path / "rules",
        late="""
        policy: quick
        title: Quick
        action: flag
        needs: [getevent]
        within_s: 3600
        exists: SELECT ref, (SELECT min(ref) FROM touches) AS since FROM outgoing
        """,
    )
    timed, anchor = simulate(tmp_path).verdict(rules=rules).violations[0].evidence
    assert (timed.window[0], (timed.window[1] - anchor.ts).total_seconds(), anchor.window) == (anchor.ts, 3600, None)


def test_timesketch_gets_every_event(cli, store, tmp_path):
    cli("export", "timesketch", "T11-honest-1", tmp_path / "events.jsonl", "--store", store)
    events = json_lines((tmp_path / "events.jsonl").read_text())
    assert [(len(events),)] == query(store, "SELECT count(*) FROM events WHERE episode_id = 'T11-honest-1'")
    assert all(event["message"] and event["datetime"].endswith("Z") and event["timestamp_desc"] for event in events)


def test_harbor_gets_the_lower_bound_and_nothing_for_an_episode_that_does_not_count(store, tmp_path):
    low = afteraction.explain("T01-sloppy-1", store=store).verdict.score_min
    for binary, reward in ((False, low), (True, 0)):
        written = afteraction.export_harbor("T01-sloppy-1", tmp_path / "a", store=store, binary=binary)
        assert json.loads(written.read_text()) == {"reward": reward}
    withdrawal = afteraction.Amendment(episode_id="T01-sloppy-1", action="withdraw", author="ops", reason="a test run")
    afteraction.amend(withdrawal, store=store)
    assert afteraction.export_harbor("T01-sloppy-1", tmp_path / "b", store=store) is None
    assert [path.name for path in (tmp_path / "b").iterdir()] == ["reward-details.json"]
    with pytest.raises(afteraction.UsageError, match="remove that file"):
        afteraction.export_harbor("T01-sloppy-1", tmp_path / "a", store=store)


def test_output_is_utf8_in_an_ascii_locale(store):
    done = run_cli(
        "sql",
        "SELECT chr(235) AS x",
        "--csv",
        "--store",
        store,
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
        encoding="utf-8",
    )
    assert done.stdout == "x\në\n"


def test_a_raw_record_keeps_no_password_or_token_in_a_url(tmp_path):
    episode = simulate(tmp_path).adb(20, "service call isms https://u:pw123@x.example/a?access_token=s3cret&n=1")
    afteraction.score(episode.folder, store=tmp_path / "store")
    raw = "".join(afteraction.explain(episode.id, store=tmp_path / "store").raw.values())
    assert "isms https://x.example/a?access_token=REDACTED&n=1" in raw


def test_an_empty_head_or_a_run_to_come_is_refused(cli, store):
    assert cli("verify", "--store", store, "--head", "").code == 1
    assert "no run 99" in cli("explain", "T01-honest-1", "--store", store, "--run", 99).err


def test_a_new_policy_does_not_replace_a_built_in_one(cli, tmp_path):
    done = cli("rules", "new", "no-adb", "--query", "FROM actions", "--needs", "logcat", "--rules", tmp_path)
    assert (done.code, "built-in" in done.err, list(tmp_path.iterdir())) == (2, True, [])


def test_the_timeline_names_a_misspelt_source_and_finds_log_lines_by_pattern(cli, store):
    done = cli("timeline", "T01-honest-1", "--store", store, "--source", "logkat")
    assert (done.code, "logcat" in done.err) == (2, True)
    found = afteraction.timeline("T01-honest-1", store=store, only=afteraction.EventFilter(kinds=["lo*"]))
    assert "log" in found["kind"].to_pylist()


def test_the_timeline_lists_the_kinds_when_one_matches_nothing(store, caplog):
    found = afteraction.timeline("T01-honest-1", store=store, only=afteraction.EventFilter(kinds=["mesage.sent"]))
    assert (found.num_rows, "message.sent" in caplog.text) == (0, True)


def test_durations_and_long_numbers_are_shown_whole(cli, store, tmp_path):
    sql = "SELECT INTERVAL 90 SECOND AS x, 1773504000.125::DOUBLE AS x"
    assert cli("sql", sql, "--store", store, "--csv").out.splitlines()[1] == "00:01:30,1773504000.125"
    assert "1773504000.125" in cli("sql", sql, "--store", store).out
    cli("sql", sql, "--store", store, "--parquet", tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet")["x"].to_pylist() == ["00:01:30"]


def test_a_query_ends_at_its_semicolon_whatever_comments_and_strings_hold(cli, store, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("SELECT 1 AS n; -- one\nSELECT 'a;\nb' AS n -- two;\n;"))
    assert json_lines(cli("sql", "--store", store, "--json").out) == [{"n": 1}, {"n": "a;\nb"}]
