"""Builds and damages the SQLite files that tests of the database readers use."""

import sqlite3
from contextlib import closing
from dataclasses import asdict

from hypothesis import strategies as st

from afteraction.schemas.errors import Unreadable
from afteraction.schemas.tables import SNAPSHOT_TABLES
from tests.support import read_snapshot

ODD_VALUES = (None, "", "junk", -1, 2**63 - 1, 1.5, float("inf"), b"\xff\x00")
# Byte changes as (place, new value), and the share of the file that is kept.
DAMAGE = st.tuples(
    st.lists(st.tuples(st.integers(0, 1 << 20), st.integers(0, 255)), max_size=6), st.sampled_from([1, 1, 1, 0.5, 0.9])
)


def build(path, schema, **tables):
    """A database with small pages. `schema` gives each table's columns, and `tables` its rows as dicts."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript("PRAGMA page_size = 512; PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF; BEGIN")
        for table, columns in schema.items():
            connection.execute(f"CREATE TABLE {table} (_id INTEGER PRIMARY KEY, {', '.join(columns.split())})")
            for row in tables.get(table, ()):
                marks = ", ".join("?" * len(row))
                connection.execute(f"INSERT INTO {table} ({', '.join(row)}) VALUES ({marks})", tuple(row.values()))
        connection.commit()
    return path


def damage(path, how):
    changes, share = how
    data = bytearray(path.read_bytes())
    for place, value in changes:
        data[place % len(data)] = value
    path.write_bytes(data[: int(len(data) * share)])
    return path


def with_odd_values(tables):
    """A strategy for `tables` with a few cells replaced by values of the wrong type or size."""
    cells = [(t, n, c) for t, rows in tables.items() for n, row in enumerate(rows) for c in row if c != "_id"]

    def replace(changes):
        changed = {table: [dict(row) for row in rows] for table, rows in tables.items()}
        for (table, number, column), value in changes:
            changed[table][number][column] = value
        return changed

    return st.lists(st.tuples(st.sampled_from(cells), st.sampled_from(ODD_VALUES)), min_size=1, max_size=6).map(replace)


def storable_refs(reader, path):
    """The refs of the rows and problems that a reader gives, having checked that the rows fit their tables."""
    try:
        tables, notes = read_snapshot(reader, path)
    except Unreadable:
        return None
    for name, rows in tables.items():
        SNAPSHOT_TABLES[name].from_rows([asdict(row) for row in rows]).validate(full=True)
        assert len({row.ref for row in rows}) == len(rows)
    return {row.ref for rows in tables.values() for row in rows} | {problem.ref for problem in notes.problems}


def pick(rows, *names):
    return [tuple(getattr(row, name) for name in names) for row in rows]
