"""Runs the benchmarks and prints each figure beside its goal. Usage: python -m benchmarks [NAME ...] [--scale N]"""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks import growth, intake, pages, rescoring, service, traces
from benchmarks.measuring import Figure

Benchmark = Callable[[Path, float], Iterator[Figure]]

BENCHMARKS: dict[str, Benchmark] = {
    run.__name__: run
    for run in (
        *(intake.cold, service.warm, intake.bundles, intake.logcat, intake.eslogger, intake.sysmon, intake.evtx),
        *(traces.traces, rescoring.rescoring, pages.timeline, pages.steps),
        *(growth.commits, growth.million, growth.s3),
        *(service.service, service.fairness),
    )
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
                print(figure.as_row(), flush=True)


if __name__ == "__main__":
    main()
