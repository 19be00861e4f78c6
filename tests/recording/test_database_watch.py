import sqlite3
import time
from contextlib import closing

import pytest

from afteraction.collectors.live.linux.database_watch import DatabaseWatch


@pytest.mark.parametrize("journal", ["off", "wal"])
@pytest.mark.parametrize(("statement", "notes"), [("SELECT * FROM t", 1), ("INSERT INTO t VALUES (1)", 0)])
def test_only_a_database_that_was_not_written_is_noted(tmp_path, journal, statement, notes):
    path, watch = tmp_path / "a.db", DatabaseWatch()
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.executescript(f"PRAGMA journal_mode = {journal}; CREATE TABLE t (a)")
        time.sleep(0.05)
        opened = f'7 {time.time():.6f} openat(AT_FDCWD</>, "{path}", O_RDWR|O_CREAT|O_NOFOLLOW|O_CLOEXEC, 0644) = 3'
        assert watch.notes_before(7, opened) == []
        database.execute(statement).fetchall()
        found = watch.notes_before(7, "7 1.0 +++ exited with 0 +++")
    assert [note.partition("### ")[2] for note in found] == [f'unchanged "{path}"'] * notes
