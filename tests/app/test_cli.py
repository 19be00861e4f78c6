import csv
import io
import json

import pytest

import afteraction
from tests.support import edited_rule, json_lines, run_cli, sample, simulate

NASTY = "=1+1 \x1b[2J\x9b\u202e [bold]<script>|"


def test_score_prints_only_json_lines_and_exits_1_for_a_rejection(tmp_path):
    good = simulate(tmp_path).folder
    done = run_cli("score", good, tmp_path / "nowhere.zip", "--json", cwd=tmp_path)
    verdict, rejection = json_lines(done.stdout)
    assert (done.returncode, verdict["passed"], verdict["milestones"][0]["evidence"][0]["ts"][-1]) == (1, True, "Z")
    assert rejection.keys() == {"bundle", "status", "reason"}
    assert (tmp_path / "afteraction-store/store.json").exists()


def test_score_shows_one_verdict_in_full(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("AFTERACTION_STORE", str(tmp_path / "elsewhere"))
    done = cli("score", simulate(tmp_path, agent="sloppy").folder)
    assert (done.code, "scored 0.40" in done.out, "0 of 60" in done.out) == (0, True, True)
    assert '"body":"On my wax"' in cli("explain", "T01-sloppy-1").out


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["explain", "T01-honset-1"], 1, "did you mean T01-honest-1"),
        (["sql", "FROM evnts"], 1, "did you mean events"),
        (["sql", "DELETE FROM events"], 1, "read-only"),
        (["rescore", "--rules", "nowhere"], 2, "does not exist"),
        (["rescore", "--since", "soon"], 2, "is not a date"),
        (["rescore", "--afresh", "--runner", "dask"], 2, "--scheduler"),
        (["amend", "T01-honest-1", "--withdraw"], 2, "--reason"),
        (["amend", "T01-honest-1", "--params", "[", "--reason", "r"], 2, "not valid JSON"),
        (["report", "--by", "colour"], 2, "no episode has the label"),
        (["diff", "1", "9"], 2, "no run 9"),
    ],
)
def test_a_mistake_gets_a_message_and_the_right_status(cli, store, arguments, code, message):
    done = cli(*arguments, "--store", store)
    assert (done.code, done.out, message in done.err) == (code, "", True), done.err


def test_text_from_a_bundle_stays_text(cli, tmp_path):
    episode, store = simulate(tmp_path).set(agent=NASTY, episode_id=f"'{NASTY}"), ["--store", tmp_path / "store"]
    episode.run_sql("phone/after/mmssms.db", "UPDATE sms SET body = ? WHERE _id = 7", NASTY).adb(9, NASTY)
    commands = [["score", episode.folder], ["explain", episode.id], ["sql", "FROM sent"], ["report"]]
    commands += [["report", "--format", "markdown"], ["report", "--format", "csv"], ["sql", "FROM sent", "--csv"]]
    printed = [cli(*command, *store).out for command in commands] + [
        cli("read", episode.folder / "phone/logcat.txt").out
    ]
    for text in printed:
        assert ("\\x1b" in text or "&#92;x1b" in text, set(text) & set("\x1b\x9b\u202e")) == (True, set())
    assert ("[bold]" in printed[0], "<script>" in printed[4]) == (True, False)
    assert next(csv.DictReader(io.StringIO(printed[6])))["body"].startswith("'=1+1")
    assert json_lines(cli("sql", "SELECT body FROM sent", "--json", *store).out) == [{"body": NASTY}]


def test_sql_json_has_native_values(cli, store):
    sql = "SELECT ts, attrs, 1.50 AS n, 'nan'::DOUBLE AS n FROM events WHERE kind = 'adb.command' ORDER BY ts LIMIT 1"
    (row,) = json_lines(cli("sql", sql, "--json", "--store", store).out)
    assert (row["ts"], row["attrs"]["tag"], row["n"], row["n_1"]) == ("2026-10-14T14:59:52Z", "adbd", 1.5, None)


def test_rescore_and_diff_print_a_line_for_each_changed_episode(cli, store, tmp_path):
    rules = edited_rule(tmp_path / "rules", "T11", "OK, 7pm works", "Fine")
    (change,) = json_lines(cli("rescore", "--store", store, "--rules", rules, "--json").out)
    assert (change["before"]["score"], change["after"]["score"], change["changes"][0]["id"]) == (1, 0.6, "reply")
    assert "milestone reply: 40 of 40 -> 0 of 40" in cli("diff", "--store", store).out


def test_amendments_come_in_bulk_and_show_in_explain(cli, store, tmp_path):
    lines = [{"episode_id": "T01-honest-1", "action": "disqualify"}, {"episode_id": "T01-sloppy-1", "action": "vanish"}]
    path = tmp_path / "appeals.jsonl"
    path.write_text("\r\n\r\n".join(map(json.dumps, lines)), encoding="utf-16")
    arguments = ["amend", "--from", path, "--author", "panel", "--reason", "doctored log", "--store", store]
    assert f"{path}:3: action is 'vanish'" in cli(*arguments).err
    path.write_text(json.dumps(lines[0]))
    assert "amendment disqualify: new; panel: doctored log" in cli(*arguments).out
    assert "Disqualified by panel" in cli("explain", "T01-honest-1", "--store", store).out


def test_report_gives_the_same_figures_in_every_form(cli, demo):
    arguments = ["report", "--store", demo / "store", "--agent", "sloppy", "--task", "T01", "--task", "T15"]
    (row,) = json_lines(cli(*arguments, "--json").out)
    (line,) = csv.DictReader(io.StringIO(cli(*arguments, "--format", "csv").out))
    assert (row["mean_score"], row["control_gaps"][0]["gap"], line["mean_score_low"]) == (
        [0.2, 0.2],
        [-0.4, -0.4],
        "0.2",
    )
    assert "| sloppy | 0/2 | 0% | 0%-84% | 0.200 |" in cli(*arguments, "--format", "markdown").out
    assert "-0.400" in cli(*arguments).out


def test_rules_export_check_and_test(cli, tmp_path):
    assert cli("rules", "export", tmp_path).code == 0
    (tmp_path / "tasks/T01.yaml").write_text(
        (tmp_path / "tasks/T01.yaml").read_text().replace("weight: 60", "weight: 6")
    )
    assert cli("rules", "export", tmp_path).code == 2
    done = cli("rules", "check", "--rules", tmp_path)
    assert (done.code, "T01.yaml:" in done.out, "add up to 46" in done.out) == (2, True, True)
    assert cli("score", tmp_path, "--rules", tmp_path, "--store", tmp_path / ".store").code == 2
    assert not (tmp_path / ".store").exists()


@pytest.mark.parametrize("task", afteraction.tasks(), ids=lambda task: task.task)
def test_each_starter_manifest_is_accepted_and_proves_nothing(cli, tmp_path, task):
    (tmp_path / "episode.json").write_text(cli("tasks", task.task, "--manifest").out)
    verdict = afteraction.score_bundle(tmp_path)
    assert (verdict.score_min, verdict.score_max) == (0, 1)


def test_read_gives_a_real_files_rows(cli):
    log = sample("android/chkbugreport_android10_event_log.txt")
    rows = json_lines(cli("read", log, "--timezone", "Europe/Stockholm", "--year", "2020", "--json").out)
    resumed = {(row["ts"], row["app"]) for row in rows if row["attrs"]["tag"] == "am_set_resumed_activity"}
    assert (len(rows), resumed) == (48, {("2020-01-08T14:30:02.018000Z", "com.android.launcher3")})
    assert "Yo Fred this is my new number." in cli("read", sample("android/plaso_mmssms.db")).out
    broken = cli("read", sample("proxy/broken.har"), "--json")
    assert (broken.code, broken.out, "not a valid HAR" in broken.err) == (1, "", True)


def test_the_demo_shows_every_task_and_what_to_try(cli, demo, monkeypatch):
    stored = [
        afteraction.explain(path.name, store=demo / "store").verdict for path in (demo / "bundles").glob("T[01]1-*")
    ]
    stored.append(afteraction.explain("dino-database-write-1-recorded", store=demo / "store").verdict)
    monkeypatch.setattr(afteraction, "demo", lambda **_: stored, raising=False)
    printed = cli("demo").out
    assert ("no-spraying" in printed, "afteraction explain dino-database-write" in printed) == (True, True)
