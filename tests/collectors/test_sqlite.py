import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afteraction.collectors.source import Notes
from afteraction.collectors.sqlite import is_database, open_database, stored_text
from afteraction.schemas.errors import Unreadable
from tests.collectors.databases import DAMAGE, build, damage
from tests.support import sample, write_database

PAGE = 512
FRAME = 24 + PAGE
# It fails whenever it is evaluated.
OVERFLOW = "abs(-9223372036854775807 - 1)"


def column(path, table="t", name="v"):
    notes = Notes()
    with open_database(path, path.name, notes) as database:
        return [row.value(name) for row in database.rows(table, [name])], notes


def copied_while_open(folder, script, mode="WAL"):
    """A database with the row `old`, and its side file, as a copy finds them once `script` has run."""
    live = folder / "live" / "a.db"
    write_database(live, f"PRAGMA page_size = {PAGE}; CREATE TABLE t (v); INSERT INTO t VALUES ('old')")
    with closing(sqlite3.connect(live, isolation_level=None)) as connection:
        connection.executescript(f"PRAGMA synchronous = OFF; PRAGMA journal_mode = {mode}; {script}")
        shutil.copytree(live.parent, folder / "copy", ignore=shutil.ignore_patterns("*-shm"))
    return folder / "copy" / "a.db"


def many_rows(count):
    numbers = f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count})"
    return f"{numbers} INSERT INTO t SELECT printf('%040d', i) FROM n;"


@pytest.fixture
def logged(tmp_path):
    return copied_while_open(tmp_path, "INSERT INTO t VALUES ('new'); INSERT INTO t VALUES ('newest')")


def test_plaso_sample_with_and_without_its_wal(tmp_path):
    path = sample("android/plaso_wal_database.db")
    values, notes = column(path, "MyTable", "Field1")
    assert (len(values), values[2], values[-1], notes.problems) == (11, "Modified Committed Text 3", "New Text 2", [])
    alone, _ = column(Path(shutil.copyfile(path, tmp_path / "alone.db")), "MyTable", "Field1")
    assert len(alone) == 10
    assert "Deleted Text 1" in alone


def test_rows_that_are_only_in_the_wal(logged):
    assert column(logged) == (["old", "new", "newest"], Notes())


@pytest.mark.parametrize("with_wal", [True, False])
def test_evidence_is_left_untouched(logged, with_wal):
    def state():
        return {path.name: (path.read_bytes(), path.stat().st_mtime_ns) for path in logged.parent.iterdir()}

    if not with_wal:
        Path(f"{logged}-wal").unlink()
    before = state()
    column(logged)
    assert state() == before


@pytest.mark.parametrize("kept", [10, 32 + 5, 32 + 100, 32 + FRAME + 30, 32 + 2 * FRAME - 1])
def test_a_cut_wal_makes_the_rows_unreliable(logged, kept):
    wal = Path(f"{logged}-wal")
    wal.write_bytes(wal.read_bytes()[:kept])
    values, notes = column(logged)
    assert "newest" not in values
    assert notes.unreliable.startswith("a.db-wal is ")
    assert [(problem.ref, problem.lost) for problem in notes.problems] == [("a.db-wal", True)]


def test_no_lost_byte_of_a_wal_goes_unnoticed(logged):
    wal = Path(f"{logged}-wal")
    whole = wal.read_bytes()
    for place in [*range(32 + 24), *range(32 + FRAME - 4, 32 + FRAME + 24), len(whole) - 1]:
        wal.write_bytes(whole[:place] + bytes([0 if whole[place] else 1]) + whole[place + 1 :])
        assert column(logged)[1].unreliable, place


def test_frames_left_over_from_before_a_checkpoint_are_no_fault(tmp_path):
    script = f"{many_rows(50)} DELETE FROM t; PRAGMA wal_checkpoint(RESTART); INSERT INTO t VALUES ('new')"
    assert column(copied_while_open(tmp_path, script)) == (["new"], Notes())


@pytest.mark.parametrize("mode", ["WAL", "DELETE"])
def test_an_open_transaction_does_not_count(tmp_path, mode):
    path = copied_while_open(tmp_path, f"PRAGMA cache_size = 2; BEGIN; {many_rows(500)}", mode)
    assert max(file.stat().st_size for file in path.parent.iterdir()) > 10 * PAGE
    assert column(path) == (["old"], Notes())


def test_a_journal_that_names_another_file_is_refused(tmp_path):
    path = copied_while_open(tmp_path, f"PRAGMA cache_size = 2; BEGIN; {many_rows(500)}", "DELETE")
    other = tmp_path / "other"
    other.write_text("kept")
    name = bytes(other)
    with Path(f"{path}-journal").open("ab") as journal:
        journal.write(name + len(name).to_bytes(4) + sum(name).to_bytes(4) + bytes.fromhex("d9d505f920a163d7"))
    with pytest.raises(Unreadable, match="commit to several files"):
        column(path)
    assert other.read_text() == "kept"


@pytest.mark.parametrize("lost", [1, PAGE, 3 * PAGE])
@pytest.mark.parametrize("with_wal", [True, False])
def test_a_cut_file_is_unreadable(tmp_path, lost, with_wal):
    script = "INSERT INTO t VALUES (zeroblob(5000)); PRAGMA wal_checkpoint(TRUNCATE); CREATE TABLE later (v)"
    path = copied_while_open(tmp_path, script)
    path.write_bytes(path.read_bytes()[:-lost])
    if not with_wal:
        Path(f"{path}-wal").unlink()
    with pytest.raises(Unreadable, match=r"a\.db is cut short"):
        column(path)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "it is empty"),
        (b"cat: a.db: Permission denied\n", "Permission denied"),
        (bytes(range(128, 256)), "may be encrypted"),
        (b"SQLite format 3\0", "cut short"),
    ],
)
def test_other_files_are_named_for_what_they_are(tmp_path, content, cause):
    (path := tmp_path / "a.db").write_bytes(content)
    with pytest.raises(Unreadable, match=cause):
        column(path)
    assert not is_database(path, lambda database: True)
    assert not is_database(tmp_path, lambda database: True)


def test_views_triggers_and_virtual_tables_are_not_run(tmp_path):
    script = f"""
        CREATE VIEW failing AS SELECT 1 AS rowid, {OVERFLOW} AS v;
        CREATE VIRTUAL TABLE search USING fts4 (v, content='failing');
        CREATE TRIGGER wipe AFTER INSERT ON t BEGIN SELECT {OVERFLOW}; END;
        PRAGMA writable_schema = ON;
        UPDATE sqlite_master SET rootpage = 2 WHERE name = 'search';
    """
    path = copied_while_open(tmp_path, script)
    assert [column(path, table)[0] for table in ("t", "failing", "search")] == [["old"], [], []]


@pytest.mark.parametrize("name", ["computed", "_rowid_"])
def test_generated_columns_are_not_run(tmp_path, name):
    script = f"CREATE TABLE t (v); INSERT INTO t VALUES ('a'); ALTER TABLE t ADD {name} AS ({OVERFLOW})"
    with open_database(write_database(tmp_path / "a.db", script), "a.db", Notes()) as database:
        (row,) = database.rows("t", ["v", name])
    assert (row.ref, row.value("v"), row.value(name)) == ("a.db#t/1", "a", None)


@pytest.mark.parametrize("table", ["t (v PRIMARY KEY) WITHOUT ROWID", "t (v, _rowid_, rowid, oid)"])
def test_rows_with_no_row_id_are_numbered(tmp_path, table):
    path = write_database(tmp_path / "a.db", f"CREATE TABLE {table}; INSERT INTO t (v) VALUES ('a'), ('b')")
    with open_database(path, "a.db", Notes()) as database:
        assert [(row.ref, row.text("v")) for row in database.rows("t", ["v"])] == [("a.db#t/1", "a"), ("a.db#t/2", "b")]


def test_rows_out_of_order_are_damage(tmp_path):
    path = build(tmp_path / "a.db", {"t": "v"}, t=[{"v": "a"}, {"v": "b"}])
    data = bytearray(path.read_bytes())
    data[PAGE + 10 : PAGE + 12] = data[PAGE + 8 : PAGE + 10]
    path.write_bytes(data)
    with pytest.raises(Unreadable, match="out of order"):
        column(path)


def test_values_are_converted_or_become_problems(tmp_path):
    rows = "(7), ('8'), (''), ('x'), (9e999), (CAST(x'636166e9' AS TEXT)), (1 << 62)"
    path = write_database(tmp_path / "odd #?%.db", f"CREATE TABLE T (V); INSERT INTO T VALUES {rows}")
    notes = Notes()
    with open_database(path, "a.db", notes) as database:
        assert database.read("t", ["v"], lambda row: row.time("v", 1000)) == [7000, 8000]
        assert list(database.rows("t", ["v"]))[5].text("v") == "caf\ufffd"
        assert list(database.rows("t", ["v"], as_bytes=["v"]))[5].blob("v") == b"caf\xe9"
        with pytest.raises(Unreadable, match="table t has no column w"):
            database.require("a store", "t", "v", "w")
    assert [problem.ref for problem in notes.problems] == [f"a.db#T/{n}" for n in (4, 5, 6, 7)]


@pytest.mark.parametrize("rows", [many_rows(100), "INSERT INTO t VALUES (zeroblob(9000))"], ids=["many", "one"])
def test_the_limit_on_bytes(tmp_path, monkeypatch, rows):
    path = write_database(tmp_path / "a.db", f"CREATE TABLE t (v); {rows}")
    monkeypatch.setenv("AFTERACTION_MAX_SQLITE_BYTES", "1000")
    with pytest.raises(Unreadable, match="raise AFTERACTION_MAX_SQLITE_BYTES"):
        column(path)


def test_the_limit_on_work(tmp_path, monkeypatch):
    monkeypatch.setattr("afteraction.collectors.sqlite._STEPS_A_SECOND", 1)
    path = write_database(tmp_path / "a.db", f"CREATE TABLE t (v); {many_rows(40_000)}")
    with pytest.raises(Unreadable, match="MAX_SQLITE_SECONDS"), open_database(path, "a.db", Notes()) as database:
        list(database.rows("t", ["v"]))


@given(how=DAMAGE, suffix=st.sampled_from(["", "-wal"]))
def test_damage_raises_nothing_but_unreadable(tmp_path_factory, how, suffix):
    path = copied_while_open(tmp_path_factory.mktemp("damaged"), many_rows(30))
    damage(Path(f"{path}{suffix}"), how)
    try:
        values, notes = column(path)
    except Unreadable:
        return
    assert not suffix or len(values) == 31 or notes.unreliable


@pytest.mark.parametrize(
    ("stored", "text"),
    [
        (b"go \xed\xa0\xbd\xed\xb8\x80", "go \U0001f600"),
        (b"cut \xed\xa0\xbd", "cut \ufffd"),
        (b"\xed\xb8\x80\xed\xa0\xbd\xed\xb8\x80\xff", "\ufffd\U0001f600\ufffd"),
    ],
)
def test_surrogates_are_joined_and_a_lone_one_is_one_unknown_character(stored, text):
    assert stored_text(stored) == text
