"""Helpers that tests of every part share."""

import sqlite3
from contextlib import closing
from pathlib import Path

import orjson
import pyarrow as pa
import pytest

from afteraction.collectors.source import Notes, Source
from afteraction.schemas.tables import LOG_RECORD

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"


def sample(name):
    """A real file from the samples folder beside the checkout. Skips the test where that is absent."""
    path = SHARED / "samples" / name
    if not path.exists():
        pytest.skip("the folder of real samples is not beside this checkout")
    return path


def source_of(path, **facts):
    return Source(path=Path(path), name=Path(path).name, **facts)


def read_log(reader, path, **facts):
    """Runs a log reader. Gives its records as dicts, with `attrs` parsed, and its notes."""
    notes = Notes()
    table = pa.Table.from_batches(list(reader(source_of(path, **facts), notes)), LOG_RECORD.schema)
    table.validate(full=True)
    return [row | {"attrs": orjson.loads(row["attrs"] or "{}")} for row in table.to_pylist()], notes


def read_snapshot(reader, path, **facts):
    """Runs a snapshot reader. Gives its rows by table name, and its notes."""
    notes = Notes()
    tables = {}
    for row in reader(source_of(path, **facts), notes):
        tables.setdefault(row.table, []).append(row)
    return tables, notes


def write_database(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript("PRAGMA synchronous = OFF;" + script)
    return path
