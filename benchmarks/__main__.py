"""Runs the benchmarks and prints each figure beside its goal. Usage: python -m benchmarks [NAME ...] [--scale N]"""

import argparse
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import pyarrow as pa

from afteraction.simulator.episodes import write_episode
from afteraction.verifiers.functions.registry import Pictures
from afteraction.verifiers.judging.engine import Settings
from afteraction.verifiers.judging.judge import Job, judge
from afteraction.verifiers.loading.rulebook import rulebook
from afteraction.warehouse.segments import STORED_TABLES, only
from afteraction.warehouse.store import Store
from benchmarks import inputs, pages
from benchmarks.measuring import MEGABYTE, Figure, afteraction, baseline, measure

Benchmark = Callable[[Path, float], Iterator[Figure]]


def _seconds_alone(store: Path, sample: int) -> float:
    """The mean time to judge one episode by itself, with its tables in memory already and its rules compiled."""
    with Store(store) as opened:
        ids = sorted(opened.state.bundle_digests)[:sample]
        pictures, together = Pictures(opened.vault.read, opened.measurements()), opened.tables_of(ids)
        judge([Job(id_) for id_ in ids], together, rulebook(), pictures, Settings())
        loaded = {name: together(name) for name in STORED_TABLES if name not in ("log_lines", "measurements")}
        # A segment of many episodes leaves its larger tables in their files.
        loaded = {
            name: rows if isinstance(rows, pa.Table) else rows.dataset().to_table() for name, rows in loaded.items()
        }
        seconds = []
        for episode_id in ids:
            own = {name: only(rows, [episode_id]) for name, rows in loaded.items()}
            start = time.perf_counter()
            judge([Job(episode_id)], own.__getitem__, rulebook(), pictures, Settings(threads=1))
            seconds.append(time.perf_counter() - start)
        return statistics.fmean(seconds)


def rescoring(folder: Path, scale: float) -> Iterator[Figure]:
    count, store = round(10_000 * scale), folder / "store"
    bundles = sorted(inputs.mixed_episodes(folder / "bundles", count, noise=2000).glob("[0-9]*"))
    tenth = afteraction("score", *bundles[: count // 10], "--store", folder / "tenth", "--json")
    whole = afteraction("score", folder / "bundles", "--store", store, "--json")
    detail = f"{whole.seconds:.0f} s for {count:,}, {tenth.seconds:.0f} s for {count // 10:,}"
    yield Figure("Scoring ten times the episodes", whole.seconds / tenth.seconds, "x the time", 12, False, detail)
    yield from _rescoring_figures(store, count)
    yield from pages.on_many_episodes(store, count)


def _rescoring_figures(store: Path, count: int) -> Iterator[Figure]:
    # Sampled on both sides of the run, since a shared machine's speed drifts.
    earlier_s = _seconds_alone(store, 120)
    one = afteraction("rescore", "--afresh", "--dry-run", "--store", store, "--workers", "1", one_core=True)
    alone_s = statistics.fmean([earlier_s, _seconds_alone(store, 120)]) * count
    both = afteraction("rescore", "--afresh", "--store", store)
    detail = f"{one.seconds:.0f} s against {alone_s:.0f} s, on one core; {both.seconds:.0f} s on all"
    yield Figure(f"Rescoring {count:,} episodes", alone_s / one.seconds, "x faster", 30, True, detail)
    yield Figure("Memory for that, on all cores", both.peak_mb, "MB", 2000, False, "the driver and its workers")


def logcat(folder: Path, scale: float) -> Iterator[Figure]:
    size = round(2000 * MEGABYTE * scale)
    bundle, log = inputs.with_long_log(folder, "T01", "phone/logcat.txt", inputs.logcat_lines, size)
    plain = baseline("regex_to_parquet", log)
    ours = afteraction("score", bundle, "--store", folder / "store", "--json", one_core=True)
    detail = f"{ours.seconds:.0f} s against {plain.seconds:.0f} s for {size // MEGABYTE:,} MB"
    yield Figure("logcat to committed store", plain.seconds / ours.seconds, "x faster", 2, True, detail)
    yield Figure("Memory for that log", ours.peak_mb, "MB", 1000, False, "")


def _against_parsing(name: str, bundle: Path, log: Path, parser: str = "orjson_loop") -> Iterator[Figure]:
    plain = baseline(parser, log)
    ours = afteraction("score", bundle, "--store", bundle.parent / "store", "--json", one_core=True)
    detail = f"{ours.seconds:.0f} s against {plain.seconds:.0f} s for {log.stat().st_size // MEGABYTE:,} MB"
    yield Figure(f"{name} to committed store", ours.seconds / plain.seconds, "x the time", 3, False, detail)
    yield Figure("Memory for that log", ours.peak_mb, "MB", 1000, False, "")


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
    yield Figure(f"{count:,} small bundles", two.seconds / plain.seconds, "x the time", 5, False, detail)
    detail = f"{two.seconds:.0f} s against {one.seconds:.0f} s, on those bundles"
    yield Figure("Two workers of one thread", one.seconds / two.seconds, "x faster", 1.6, True, detail)


def cold(folder: Path, scale: float) -> Iterator[Figure]:
    bundle = shutil.make_archive(str(folder / "bundle"), "zip", write_episode(folder, "T01", "honest"))
    imports, commands = [], []
    for attempt in range(9):
        imports.append(measure([sys.executable, "-c", "import duckdb, pyarrow.parquet, pydantic"]).seconds)
        commands.append(afteraction("score", bundle, "--store", folder / f"store{attempt}", "--json").seconds)
    ours, plain = statistics.median(commands), statistics.median(imports)
    detail = f"{ours:.2f} s against {plain:.2f} s, medians of 9"
    yield Figure("One small bundle, cold command", ours / plain, "x the time", 3, False, detail)


BENCHMARKS: dict[str, Benchmark] = {
    run.__name__: run for run in (cold, bundles, logcat, eslogger, sysmon, evtx, rescoring, pages.timeline)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(BENCHMARKS)}; default: all")
    parser.add_argument("--scale", type=float, default=1.0, help="shrink the inputs, as in --scale 0.1")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - BENCHMARKS.keys():
        parser.error(f"there is no benchmark {min(unknown)}")
    print("| Work | Measured | Goal | Met | Detail |\n|---|---|---|---|---|")
    for name in arguments.names or BENCHMARKS:
        with tempfile.TemporaryDirectory(prefix="afteraction-bench-") as scratch:
            for figure in BENCHMARKS[name](Path(scratch), arguments.scale):
                goal = f"{'at least' if figure.higher_is_better else 'at most'} {figure.goal:,g}"
                value = f"{figure.value:,.{0 if figure.value > 20 else 2}f} {figure.unit}"
                print(
                    f"| {figure.name} | {value} | {goal} | {'yes' if figure.is_met else 'no'} | {figure.detail} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
