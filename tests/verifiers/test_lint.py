import pytest

import afteraction
from afteraction.pipelines.timeline.scenes import stage
from afteraction.verifiers.authoring import lint
from afteraction.verifiers.compiling import safety
from afteraction.verifiers.loading.rule_files import read_folder
from afteraction.verifiers.loading.rulebook import rulebook
from afteraction.warehouse.sql import sandbox
from tests.support import edited_rule, simulate, write_rules

TASK = """
    task: mine
    title: Mine
    milestones:
      - id: one
        title: One
        weight: 100
        needs: [mmssms]
        exists: |
          SELECT ref FROM sent
          WHERE text = 'Hi'
"""
POLICY = "policy: mine\ntitle: Mine\naction: flag\nneeds: [logcat]\nquery: |\n  {}\n"


def errors(tmp_path, text):
    overlay = read_folder(write_rules(tmp_path, mine=text))
    faults = [fault for fault in lint.lint(rulebook(overlay), stage, set(overlay)) if fault.severity == "error"]
    assert {fault.file for fault in faults} <= {str(tmp_path / "mine.yaml")}
    return [(fault.line, fault.message) for fault in faults]


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("text =", "txet =", 10, 'column "txet" not found'),
        ("FROM sent", "FROM snet", 9, "did you mean sent"),
        ("'Hi'", "$greeting", 10, "$greeting is not a constant, param or list"),
        ("weight: 100", "weight: 90", 3, "add up to 90"),
        ("SELECT ref FROM sent\n          WHERE text = 'Hi'", "", 4, "the check is empty"),
        ("exists:", "absent:", 4, "pays an idle agent"),
        ("SELECT ref", "SELECT body", 8, "must select a column named ref"),
        ("SELECT ref", "SELECT ref, text AS holds", 9, 'column "holds" must be a condition'),
        ("SELECT ref", "SELECT ref, text = 'x' AS hold", 9, 'nothing reads the condition "hold"'),
        ("SELECT ref", "SELECT min(ref) AS ref", 8, "even when there is no evidence"),
        ("SELECT ref", "SELECT *, text AS key", 8, "two columns are called key"),
        ("task: mine", "task: T11", 1, "is the tail of"),
        ("title: Mine", "title: Mine\n    constants: {a: &a [*a]}", 1, "not valid YAML"),
        ("[mmssms]", "[]", 8, "under `needs`"),
        ("[mmssms]", "[mmsms]", 7, "did you mean mmssms"),
        ("[mmssms]", "[logcat.kernel]", 7, 'no aspect "kernel"'),
        ("title: Mine", "title: Mine\n    requires: [no-abd]", 3, "did you mean no-adb"),
        ("title: Mine", "title: Mine\n    params: {who: phone}", 3, "'phone' is not a type"),
        ("title: Mine", "title: Mine\n    title: Yours", 3, "title is given twice"),
        ("title: Mine", "title: Mine\n    views: {sent: FROM sent}", 3, "defined through itself"),
        ("title: One", "title: [One", 6, "not valid YAML"),
        ("title: One", "title: One\n        wieght: 5", 6, "wieght is not a known field"),
    ],
)
def test_a_fault_is_reported_on_its_line(tmp_path, old, new, line, cause):
    ((found_line, message),) = errors(tmp_path, TASK.replace(old, new))
    assert (found_line, cause in message) == (line, True), message


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("'Hi'", "'Hi' AND EXISTS (FROM placed_calls)", "reads calls, which no source under `needs` fills"),
        ("FROM sent", "FROM received", "put `witness.` before the source"),
        ("'Hi'", "'Hi' ", "text is null where the evidence does not tell"),
        ("FROM sent\n          WHERE", "FROM messages WHERE phase = 'before' AND", "add mmssms.before"),
        ("'Hi'", "'Hi' AND direction = 'outgoing'", "direction is never 'outgoing'"),
        ("'Hi'", "'Can\u2019t'", 'so write "Can\'t"'),
        ("'Hi'", "'Hi' AND sender = '555-0100'", "as in '+15550100'"),
    ],
)
def test_evidence_whose_loss_would_go_unnoticed_is_warned_of(tmp_path, old, new, cause):
    overlay = read_folder(write_rules(tmp_path, mine=TASK.replace(old, new)))
    assert [
        fault.severity for fault in lint.lint(rulebook(overlay), stage, set(overlay)) if cause in fault.message
    ] == ["warning"]


@pytest.mark.parametrize(
    ("condition", "cause"),
    [("kind = 'adb.command'", "need logcat.adbd"), ("kind = 'adb.comand'", "did you mean adb.command")],
)
def test_a_policy_that_could_never_fire_is_warned_of(tmp_path, condition, cause):
    overlay = read_folder(write_rules(tmp_path, mine=POLICY.format(f"SELECT ref FROM actions WHERE {condition}")))
    assert any(cause in fault.message for fault in lint.lint(rulebook(overlay), stage, set(overlay)))


def test_only_a_flag_may_read_the_agents_account_or_the_milestones(tmp_path):
    policy = POLICY.format("SELECT ref FROM steps").replace("logcat", "trajectory")
    assert errors(tmp_path, policy) == []
    ((_, message),) = errors(tmp_path, policy.replace("flag", "disqualify"))
    assert "only a flag may read it" in message


def test_a_policy_that_needs_a_witness_must_see_it(tmp_path):
    policy = POLICY.format("SELECT ref FROM received").replace("logcat", "witness.signal")
    ((_, message),) = errors(tmp_path, policy)
    assert "sees: everything" in message


def test_keys_that_are_equal_numbers_match(tmp_path):
    task = (
        TASK.split("exists:")[0]
        + """same:
          found: SELECT ref, amounts(text)[1] AS key FROM sent
          expected: SELECT unnest([12.5::DOUBLE, 30]) AS key
    scene: {devices: {phone: {platform: android, sources: [mmssms]}}}
    cases:
      - {name: paid, rows: {messages: [{at: 9, body: $12.50}, {at: 10, body: $30.00}]}, expect: {score: 1}}
"""
    )
    results = afteraction.run_rule_cases(write_rules(tmp_path, mine=task))
    assert [result.failure for result in results if result.case == "paid"] == [None]


def test_every_fault_is_reported_at_once(tmp_path):
    assert len(errors(tmp_path, TASK.replace("text =", "txet =").replace("100", "90"))) == 2


@pytest.mark.parametrize(
    "query",
    [
        "SELECT ref FROM main.events",
        "SELECT ref FROM __events",
        "WITH a AS (FROM __events), __events AS (SELECT 1) SELECT ref FROM a",
        "WITH a AS (FROM duckdb_tables), duckdb_tables AS (SELECT 1) SELECT table_name AS ref FROM a",
        "SELECT ref FROM read_parquet('segments/*.parquet')",
        "SELECT ref FROM 'segments/x.parquet'",
        "SELECT ref FROM query_table('__events')",
        "SELECT episode_id AS ref FROM verdicts",
        "WITH x AS (COPY events TO 'stolen.csv') SELECT ref FROM events",
        "SELECT ref FROM events; DROP TABLE __events",
        "SELECT ref FROM events) UNION ALL (SELECT ref FROM __events",
        "SELECT ref FROM events WHERE ts < now()",
        "SELECT ref FROM events WHERE ts < current_timestamp",
        "SELECT ref FROM events WHERE random() < 0.5",
        "SELECT stats(ref) AS ref FROM events",
        "SELECT getenv('HOME') AS ref",
        "SELECT ref FROM events USING SAMPLE 1",
        "SELECT ref FROM events LIMIT 1",
        "SELECT first(ref) AS ref FROM events",
        "SELECT ref FROM events QUALIFY row_number() OVER () = 1",
    ],
)
def test_a_rule_cannot_reach_out_or_depend_on_chance(tmp_path, monkeypatch, query):
    monkeypatch.chdir(tmp_path)
    assert len(errors(tmp_path, POLICY.format(query))) == 1
    assert [path.name for path in tmp_path.iterdir()] == ["mine.yaml"]


def test_a_macro_cannot_smuggle_a_table_in(tmp_path):
    macros = "macros:\n  program: {args: [name], sql: (SELECT min(ref) FROM events)}"
    with pytest.raises(afteraction.BadRules, match="a macro may not read a table"):
        afteraction.tasks(rules=write_rules(tmp_path, mine=macros))


def test_no_allowed_function_is_volatile():
    volatile = sandbox.connect().execute("SELECT function_name FROM duckdb_functions() WHERE stability = 'VOLATILE'")
    names = {name for (name,) in volatile.fetchall()}
    assert "random" in names
    assert names.isdisjoint(safety.ALLOWED_FUNCTIONS)


def test_yaml_does_not_turn_numbers_and_times_into_integers(tmp_path):
    text = TASK.replace("title: Mine", "title: Mine\n    constants: {a: +15550100, b: 14:35, c: NO, d: 007, e: 7}")
    (file,) = read_folder(write_rules(tmp_path, mine=text))
    assert file.parse().constants == {"a": "+15550100", "b": "14:35", "c": "NO", "d": "007", "e": 7}


def test_a_rule_file_reads_the_same_from_windows(tmp_path):
    path = edited_rule(tmp_path / "rules", "T01", "reply: On my way", "reply: On my way!") / "T01.yaml"
    path.write_bytes(path.read_text().replace("\n", "\r\n").encode("utf-16"))
    assert simulate(tmp_path).verdict(rules=path.parent).score == 0.4


def test_a_list_is_overridden_by_itself(tmp_path):
    episode = simulate(tmp_path).adb(20, "dumpsys battery")
    with episode.editing() as manifest:
        manifest["devices"]["phone"]["input"] = "adb"
    rules = write_rules(tmp_path / "rules", lists="lists: {allowed_adb_commands: [dumpsys battery]}")
    assert (episode.verdict().status, episode.verdict(rules=rules).status) == ("disqualified", "scored")


def test_a_failing_case_names_its_line_and_what_differs(tmp_path):
    rules = edited_rule(tmp_path, "T01", "expect: {score: 0.6}", "expect: {score: 0.5}")
    failed = next(result for result in afteraction.run_rule_cases(rules) if result.failure)
    assert (failed.case, failed.failure.split("\n")[0]) == ("opened the app", "score is 0.6, expected 0.5")
    assert "opened the app" in (rules / "T01.yaml").read_text().split("\n")[failed.line - 1]
