"""Declared sources, as apps really save them."""

import gzip
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest
import yaml

import afteraction
from afteraction.collectors.generic import declared
from afteraction.collectors.raw import raw_records
from afteraction.collectors.source import Notes, Source
from afteraction.schemas import times
from afteraction.schemas.declarations import Declaration
from afteraction.schemas.errors import Unreadable
from afteraction.schemas.rule import Task
from afteraction.verifiers.compiling.plans import declarations_digest
from tests.collectors.generic.bundles import Trial, task_of

NEW_YORK = datetime.fromisoformat("2026-03-10T00:00-04:00").tzinfo
MOMENT = times.from_datetime(datetime(2026, 3, 10, 14, 2, 10, tzinfo=UTC))
PREFERENCES = "{from: map/*, id: name, fields: {value: {type: text, from: '@value|text()'}}}"


def database(script):
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.create_collation("backwards", lambda left, right: (left < right) - (left > right))
        connection.executescript(script)
        return connection.serialize()


@pytest.fixture
def read(tmp_path):
    def rows(kind, table, content, notes=None, before=True):
        path = tmp_path / "file"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        declaration = Declaration.model_validate(
            {"kind": kind, "before": before, "tables": {"t": yaml.safe_load(table)}}
        )
        source = Source(path=path, name="file", timezone=NEW_YORK, declared=("app", declaration))
        noted = notes or Notes()
        found = declared.read(source, noted)
        assert notes or not noted.problems
        return found

    return rows


def values(rows):
    return [tuple(row.data.values()) for row in rows]


@pytest.mark.parametrize(
    ("default", "zone", "hours_later"),
    [
        ("CURRENT_TIMESTAMP", "null", 0),
        ("(datetime('now'))", "null", 0),
        ("(STRFTIME('%Y-%m-%d %H:%M:%f', 'NOW'))", "null", 0),
        ("(datetime('now', 'localtime'))", "null", 4),
        ("(datetime(CURRENT_TIMESTAMP, '-4 hours'))", "null", 4),
        ("'now'", "null", 4),
        ("NULL", "utc", 0),
        ("CURRENT_TIMESTAMP", "device", 4),
    ],
)
def test_a_time_with_no_offset_is_in_the_zone_of_its_default(read, default, zone, hours_later):
    content = database(f"CREATE TABLE t (at DEFAULT {default}); INSERT INTO t VALUES ('2026-03-10 14:02:10')")
    (row,) = read("sqlite", f"{{time: {{column: at, unit: iso, zone: {zone}}}, fields: {{at: text}}}}", content)
    assert row.device_time == MOMENT + hours_later * 3600 * times.SECOND_US


@pytest.mark.parametrize(
    ("written", "time", "later_us"),
    [
        ('"2026-03-10 14:02:10.250 +00:00"', "unit: iso", 250_000),
        ('"2026-03-10 09:02:10.5 -0500 EST m=+0.01"', "unit: iso", 500_000),
        ('"2026-03-10 14:02:10.5 UTC"', "unit: iso", 500_000),
        ('"13417624930000001"', "unit: us, epoch: chrome", 1),
        ("2461110.084837963", "unit: days, epoch: julian", 0),
    ],
)
def test_each_way_of_writing_a_time_is_read(read, written, time, later_us):
    (row,) = read("json", f"{{time: {{column: at, {time}}}, fields: {{at: text}}}}", f'{{"at": {written}}}')
    assert row.device_time == MOMENT + later_us


@pytest.mark.parametrize("before", [True, False])
@pytest.mark.parametrize(
    ("written", "unit", "epoch"), [(13417624930000001, "us", "chrome"), (2461110.1, "s", "julian")]
)
def test_a_time_of_another_epoch_is_not_given_a_wrong_year(read, written, unit, epoch, before):
    notes = Notes()
    table = f"{{time: {{column: at, unit: {unit}}}, fields: {{at: text}}}}"
    (row,) = read("json", table, f'{{"at": {written}}}', notes, before)
    (problem,) = notes.problems
    assert (row.device_time, f"epoch: {epoch}" in problem.reason, problem.lost) == (None, True, not before)


def test_a_row_with_no_time_is_new_if_it_was_added(tmp_path):
    declaration = (
        "{kind: json, tables: {t: {id: a, time: {column: at, unit: s, optional: true}, fields: {a: integer}}}}"
    )
    trial = Trial(tmp_path, declaration, "SELECT ref, a = 2 AND ts IS NULL AS holds FROM t WHERE is_new", shape="only")
    trial.captured(before='{"t": [{"a": 1}]}', after='{"t": [{"a": 1}, {"a": 2, "at": 0}]}')
    assert trial.verdict().score == 1


@pytest.mark.parametrize(
    "schema",
    [
        "CREATE VIRTUAL TABLE t USING fts3(title VARCHAR(8, 2), tokenize porter, body)",
        "CREATE VIRTUAL TABLE `t` USING FTS4(`title` TEXT NOT NULL, /* a, b */ [Body], prefix='2,3')",
        "CREATE VIRTUAL TABLE t USING fts5(other UNINDEXED, 'body', \"title\", tokenize = 'porter ascii')",
        "CREATE TABLE t (title COLLATE backwards PRIMARY KEY, body COLLATE backwards) WITHOUT ROWID",
        "CREATE TABLE t (title COLLATE backwards UNIQUE, body)",
    ],
)
def test_full_text_tables_and_those_with_own_collations_are_read(read, schema):
    content = database(f"{schema}; INSERT INTO t (title, body) VALUES ('a', 'b')")
    # Only the app has its tokenizer.
    (row,) = read("sqlite", "{id: rowid, fields: {title: text, body: text}}", content.replace(b"porter", b"signal"))
    assert (row.ref, row.data) == ("file#t/1", {"title": "a", "body": "b"})


def test_a_full_text_table_is_read_from_its_external_content_and_refused_with_none(read):
    script = (
        "CREATE TABLE n (x, body); INSERT INTO n VALUES (1, 'b'); CREATE VIRTUAL TABLE t USING fts5(body, content={})"
    )
    assert values(read("sqlite", "{fields: {body: text}}", database(script.format("`n`")))) == [("b",)]
    with pytest.raises(Unreadable, match="virtual table t"):
        read("sqlite", "{fields: {body: text}}", database(script.format("''")))


def test_stored_columns_blanks_and_words_for_booleans_are_read(read):
    content = database(
        "CREATE TABLE t (a INTEGER, b, c AS (a || 1) STORED); INSERT INTO t VALUES ('', 'On'), (2, 'NO'), (3, '')"
    )
    rows = read("sqlite", "{fields: {a: integer, b: boolean, c: integer}}", content)
    assert values(rows) == [(None, True, 1), (2, False, 21), (3, None, 31)]


@pytest.mark.parametrize(
    ("element", "value"),
    [
        ("<string name='a'>Dö <b>n<i>o</i>t</b> pay</string>", "Dö not pay"),
        ("<set name='a'>\n<string>b</string><string>a,c</string></set>", '["a,c","b"]'),
        ("<set name='a' />", ""),
        ("<int-array name='a'><item value='2'/><item value='1'/></int-array>", '["2","1"]'),
        ("<string name='a'>&#55356;&#xDF82; &#55356;x&#0;&#27;y&#65;</string>", "🎂 \ufffdx\0\x1byA"),
        ("<string name='a' value='&#55356;&#57218;&amp;#27;'/>", "🎂&#27;"),
        ("<string name='a'><![CDATA[&#27;]]></string>", "&#27;"),
    ],
)
def test_an_element_has_all_of_its_value(read, element, value):
    assert values(read("xml", PREFERENCES, f"<map>{element}</map>")) == [(value,)]


def test_own_text_leaves_out_the_children(read):
    assert values(read("xml", "{fields: {a: {type: text, from: own-text()}}}", "<t>a<b>2</b>c</t>")) == [("ac",)]


def test_a_control_character_reaches_sql(tmp_path):
    query = "SELECT ref FROM t WHERE a = 'x' || chr(0) || 'y'"
    trial = Trial(tmp_path, "{kind: xml, before: false, tables: {t: {fields: {a: text}}}}", query)
    assert trial.captured(after="<t a='x&#0;y'/>").verdict().score == 1


def test_each_document_is_read_in_the_encoding_that_it_declares(read):
    saved = [
        ("windows-1251", "cp1251", "Мост"),
        ("Shift_JIS", "cp932", "東京①"),
        ("ISO-8859-1", "cp1252", "5 €"),
        ("latin-1", "latin-1", "Café"),
        ("IBM850", "cp850", "Café"),
        ("ISO-8859-2", "utf-8-sig", "Łódź"),
        ("utf-16", "utf-8", "Мост"),
    ]
    content = b"".join(f"<?xml version='1.0' encoding='{label}'?>\r\n<t a='{a}'/>\n".encode(c) for label, c, a in saved)
    assert values(read("xml", "{fields: {a: text}}", gzip.compress(content))) == [(text,) for *_, text in saved]
    with pytest.raises(Unreadable, match="cannot be read as klingon"):
        read("xml", "{fields: {a: text}}", b"<?xml version='1.0' encoding='klingon'?><t a='\xe9'/>")


@pytest.mark.parametrize(
    ("text", "pairs"),
    [
        (
            "; a=b\ntop=1\n[a] ; c\nk = :-[\n[b][c]\nk=2\nk=3",
            [(None, "top", "1"), ("a", "k", ":-["), ("b][c", "k", "2"), ("b][c", "k", "3")],
        ),
        (
            '[remote "a=b"]\n url = x\n\t\tbare = no\n quick\n',
            [('remote "a=b"', "url", "x"), ('remote "a=b"', "bare", "no"), ('remote "a=b"', "quick", "")],
        ),
        ("[a]\nurl: x?y=1\nneeds:\n  b>=1\n  c==2\n", [("a", "url", "x?y=1"), ("a", "needs", "b>=1\nc==2")]),
        ("a=[\n[1]\n]\nb=2", [(None, "a", "[\n[1]\n]"), (None, "b", "2")]),
        ("[empty]\n", []),
    ],
)
def test_an_ini_key_has_its_section(read, text, pairs):
    assert (
        values(read("keyvalue", "{fields: {section: {type: text, optional: true}, key: text, value: text}}", text))
        == pairs
    )


def test_a_section_may_have_brackets_or_no_name(read):
    text = "[]\na=1\n[profile [x]]\nName=b\n  Name[de]=c\n"
    rows = read("keyvalue", "{fields: {section: text, key: text}}", text)
    assert values(rows) == [("", "a"), ("profile [x]", "Name"), ("profile [x]", "Name[de]")]


def test_a_log_of_another_epoch_is_not_given_a_wrong_year(read):
    notes = Notes()
    table = "{time: {column: at, unit: us}, fields: {at: text}}"
    batches = read("jsonl", table, '{"at": 13417624930000001}\n', notes)
    assert sum(batch.num_rows for batch in batches) == 0
    assert "epoch: chrome" in notes.problems[0].reason


def test_a_raw_line_of_xml_is_shown_in_its_declared_encoding(tmp_path):
    path = tmp_path / "file"
    path.write_bytes('<?xml version="1.0" encoding="KOI8-R"?>\r\n<a>\r\n<b>Да</b>\r\n</a>'.encode("koi8-r"))
    assert raw_records(Source(path=path, name="file"), ["file:3:1"]) == {"file:3:1": "<b>Да</b>"}


def test_a_key_in_two_sections_must_be_named_with_one(read):
    text = "[a]\nsize=1\nwrap=on\n[b]\nsize=2\n"
    table = "{from: '', fields: {wrap: boolean, size: {type: integer, from: b.size}}}"
    assert values(read("keyvalue", table, text)) == [(True, 2)]
    with pytest.raises(Unreadable, match=r"name it as in b\.size"):
        read("keyvalue", table.replace("b.size", "size"), text)


def test_an_error_message_in_an_ini_file_is_a_problem(read):
    notes = Notes()
    read("keyvalue", "{}", "[a]\nb=1\nerror: closed\n", notes)
    assert [problem.ref for problem in notes.problems] == ["file:3"]


def test_settings_with_comments_are_read_and_shown(tmp_path):
    fields = "{wrap: {type: text, from: '[python].editor.wrap'}}"
    declaration = f"{{kind: json, before: false, tables: {{t: {{from: '', fields: {fields}}}}}}}"
    trial = Trial(tmp_path, declaration, "SELECT ref FROM t WHERE wrap = 'true'")
    trial.captured(after='// mine\n{"[python]": {"editor.wrap": true, /* a */},\n}\n// end')
    assert afteraction.score(trial.bundle, store=tmp_path / "store", rules=trial.rules)[0].score == 1
    assert afteraction.explain("one", store=tmp_path / "store").raw == {
        "after:2": '{"[python]": {"editor.wrap": true}}'
    }


@pytest.mark.parametrize("text", ['{"a": 1, // b', '{"a": 1} /* b', '// a\n{"a": 1}\n{"a": 2}', "// a"])
def test_json_with_comments_is_still_refused_if_it_is_not_whole(read, text):
    with pytest.raises(Unreadable, match="JSON"):
        read("json", "{fields: {a: integer}}", text)


def test_a_tree_gives_a_row_for_each_node(read):
    text = """{"roots": {"bar": {"name": "Bar", "children": [{"name": "Trips", "children": [{"name": "Ferry"}]}]},
        "other": {"name": "Other", "children": []}}}"""
    fields = "{name: text, folder: {type: text, from: ../name}, place: {type: text, from: key()}}"
    rows = read("json", f"{{from: roots, keyed: true, children: children, fields: {fields}}}", text)
    assert values(rows) == [
        ("Bar", None, "bar"),
        ("Trips", "Bar", "0"),
        ("Ferry", "Trips", "0"),
        ("Other", None, "other"),
    ]
    assert rows[2].ref == "file:1#/roots/bar/children/0/children/0"


def test_a_list_of_strings_gives_a_row_for_each(read):
    assert values(read("json", "{fields: {tag: {type: text, from: value()}}}", '{"t": ["a", "b"]}')) == [("a",), ("b",)]


def test_only_a_keyword_that_is_used_changes_the_digest():
    def digest(more):
        table = f"{{time: {{column: at, unit: iso, {more}}}, fields: {{a: text}}}}"
        source = yaml.safe_load(f"{{kind: json, tables: {{t: {table}}}}}")
        return declarations_digest(Task.model_validate(task_of({"doc": source}, "SELECT ref FROM t")))

    assert digest("") == "sha256:093197e64c201cd8d5a85a6301f61b27ea4485f4e244ff5236ecb3f114d0056d"
    assert len({digest(""), digest("zone: utc"), digest("optional: true")}) == 3
