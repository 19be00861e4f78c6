"""The plain programs that afteraction is measured against. Usage: baselines.py NAME PATH"""

import hashlib
import re
import sqlite3
import sys
import tempfile
import zipfile
from contextlib import closing
from datetime import datetime
from pathlib import Path

_THREADTIME = re.compile(r"(\d\d-\d\d \d\d:\d\d:\d\d\.\d+) +(\d+) +(\d+) ([VDIWEF]) (.*?) *: (.*)")


def regex_to_parquet(path: Path) -> None:
    """One compiled pattern a line, typed columns, and a row group for every 100,000 lines."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    texts = [(name, pa.string()) for name in ("level", "tag", "message")]
    schema = pa.schema([("ts", pa.timestamp("us")), ("pid", pa.int64()), ("tid", pa.int64()), *texts])
    with (
        tempfile.TemporaryFile() as out,
        pq.ParquetWriter(out, schema, compression="zstd") as writer,
        path.open() as log,
    ):
        while lines := log.readlines(10_000_000):
            found = (match.groups() for match in map(_THREADTIME.match, lines) if match)
            rows = [(datetime.fromisoformat(f"2026-{at}"), int(pid), int(tid), *rest) for at, pid, tid, *rest in found]
            writer.write_table(pa.table(list(zip(*rows, strict=True)), schema=schema))


def orjson_loop(path: Path) -> None:
    import orjson

    with path.open("rb") as log:
        for line in log:
            orjson.loads(line)


def evtx_loop(path: Path) -> None:
    """The evtx library's JSON for each record, parsed and thrown away."""
    import orjson
    from evtx import PyEvtxParser

    for record in PyEvtxParser(str(path), number_of_threads=1).records_json():
        orjson.loads(record["data"])


def unzip_hash_read(folder: Path) -> None:
    """Unpacks each archive, hashes its files, and reads every row of its databases and every line of the rest."""
    for archive in sorted(folder.glob("*.zip")):
        with tempfile.TemporaryDirectory() as scratch, zipfile.ZipFile(archive) as opened:
            opened.extractall(scratch)
            for file in (path for path in Path(scratch).rglob("*") if path.is_file()):
                data = file.read_bytes()
                hashlib.sha256(data).hexdigest()
                _read_rows(file) if data.startswith(b"SQLite") else data.decode(errors="replace").splitlines()


def _read_rows(file: Path) -> None:
    with closing(sqlite3.connect(file)) as database:
        for (table,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            database.execute(f'SELECT * FROM "{table}"').fetchall()


def scan_verdicts(listing: Path) -> None:
    """The mean score of each agent and task, straight from the files of verdicts that are listed."""
    import duckdb

    verdicts = duckdb.read_parquet(listing.read_text().splitlines(), union_by_name=True)
    verdicts.aggregate("agent, task, count(DISTINCT episode_id), avg(score)").fetchall()


if __name__ == "__main__":
    programs = (regex_to_parquet, orjson_loop, evtx_loop, unzip_hash_read, scan_verdicts)
    {program.__name__: program for program in programs}[sys.argv[1]](Path(sys.argv[2]))
