"""From bundles to a committed store: long logs, many small bundles, and one cold command."""

import shutil
import statistics
import sys
from collections.abc import Iterator
from pathlib import Path

from afteraction.simulator.episodes import write_episode
from benchmarks import inputs
from benchmarks.measuring import MEGABYTE, Figure, afteraction, baseline, measure


def logcat(folder: Path, scale: float) -> Iterator[Figure]:
    size = round(2000 * MEGABYTE * scale)
    bundle, log = inputs.with_long_log(folder, "T01", "phone/logcat.txt", inputs.logcat_lines, size)
    plain = baseline("regex_to_parquet", log)
    ours = afteraction("score", bundle, "--store", folder / "store", "--json", one_core=True)
    detail = f"{ours.seconds:.0f} s against {plain.seconds:.0f} s for {size // MEGABYTE:,} MB"
    yield Figure("logcat to committed store", plain.seconds / ours.seconds, "x faster", detail)
    yield Figure("Memory for that log", ours.peak_mb, "MB")


def _against_parsing(name: str, bundle: Path, log: Path, parser: str = "orjson_loop") -> Iterator[Figure]:
    plain = baseline(parser, log)
    ours = afteraction("score", bundle, "--store", bundle.parent / "store", "--json", one_core=True)
    detail = f"{ours.seconds:.0f} s against {plain.seconds:.0f} s for {log.stat().st_size // MEGABYTE:,} MB"
    yield Figure(f"{name} to committed store", ours.seconds / plain.seconds, "x the time", detail)
    yield Figure("Memory for that log", ours.peak_mb, "MB")


def eslogger(folder: Path, scale: float) -> Iterator[Figure]:
    size = round(2000 * MEGABYTE * scale)
    return _against_parsing(
        "eslogger", *inputs.with_long_log(folder, "T04", "mac/eslogger.jsonl", inputs.eslogger_lines, size)
    )


def sysmon(folder: Path, scale: float) -> Iterator[Figure]:
    size = round(2000 * MEGABYTE * scale)
    return _against_parsing(
        "Sysmon JSON", *inputs.with_long_log(folder, "T11", "pc/sysmon.xml", inputs.sysmon_lines, size)
    )


def evtx(folder: Path, scale: float) -> Iterator[Figure]:
    bundle, log = inputs.with_long_evtx(folder, round(500 * MEGABYTE * scale))
    return _against_parsing("Sysmon .evtx", bundle, log, "evtx_loop")


def bundles(folder: Path, scale: float) -> Iterator[Figure]:
    count = round(2000 * scale)
    archives = inputs.small_archives(folder / "archives", count)
    plain = baseline("unzip_hash_read", archives)
    two = afteraction("score", archives, "--store", folder / "two", "--json", "--workers", "2")
    one = afteraction("score", archives, "--store", folder / "one", "--json", "--workers", "1")
    detail = f"{two.seconds:.0f} s with two workers, against {plain.seconds:.1f} s"
    yield Figure(f"{count:,} small bundles", two.seconds / plain.seconds, "x the time", detail)
    detail = f"{two.seconds:.0f} s against {one.seconds:.0f} s, on those bundles"
    yield Figure("Two workers of one thread", one.seconds / two.seconds, "x faster", detail)


def cold(folder: Path, scale: float) -> Iterator[Figure]:
    bundle = shutil.make_archive(str(folder / "bundle"), "zip", write_episode(folder, "T01", "honest"))
    imports, commands = [], []
    for attempt in range(9):
        imports.append(measure([sys.executable, "-c", "import duckdb, pyarrow.parquet, pydantic"]).seconds)
        commands.append(afteraction("score", bundle, "--store", folder / f"store{attempt}", "--json").seconds)
    ours, plain = statistics.median(commands), statistics.median(imports)
    detail = f"{ours:.2f} s against {plain:.2f} s, medians of 9"
    yield Figure("One small bundle, cold command", ours / plain, "x the time", detail)
