"""Runs the benchmarks and prints their figures as a table."""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks import cpu, documents, driver, growth, intake, pages, rescoring, service, traces
from benchmarks.measuring import Figure
from benchmarks.versions import Version, version_at

Benchmark = Callable[[Path, float], Iterator[Figure]]

BENCHMARKS: dict[str, Benchmark] = {
    run.__name__: run
    for run in (
        *(intake.cold, service.warm, intake.bundles, intake.logcat, intake.eslogger, intake.sysmon, intake.evtx),
        *(traces.traces, documents.documents, rescoring.rescoring, pages.timeline, pages.steps),
        *(driver.driver, growth.commits, growth.million, growth.s3),
        *(service.service, service.fairness),
    )
}


def main() -> None:
    known = ["cpu", *BENCHMARKS]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(known)}; default: all")
    parser.add_argument("--scale", type=float, default=1.0, help="shrink the inputs, as in --scale 0.1")
    parser.add_argument(
        "--against",
        nargs="+",
        default=[],
        metavar="VERSION",
        help="what `cpu` compares this checkout with: other checkouts that have a .venv, or commits, which it installs",
    )
    arguments = parser.parse_args()
    names = arguments.names or known
    if unknown := set(names) - set(known):
        parser.error(f"there is no benchmark {min(unknown)}")
    if arguments.against and "cpu" not in names:
        parser.error("only the benchmark `cpu` takes --against")
    with tempfile.TemporaryDirectory(prefix="afteraction-versions-") as installed:
        others = [version_at(place, Path(installed)) for place in arguments.against]
        _print_figures(names, arguments.scale, others)


def _print_figures(names: list[str], scale: float, others: list[Version]) -> None:
    benchmarks: dict[str, Benchmark] = {"cpu": partial(cpu.cpu, others=others), **BENCHMARKS}
    print("| Work | Measured | Detail |\n|---|---|---|")
    for name in names:
        with tempfile.TemporaryDirectory(prefix="afteraction-bench-") as scratch:
            for figure in benchmarks[name](Path(scratch), scale):
                print(figure.as_row(), flush=True)


if __name__ == "__main__":
    main()
