"""Times a command, and watches the memory of it and its children."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

MEGABYTE = 1_000_000


@dataclass(frozen=True)
class Cost:
    seconds: float
    # The most that the command and its children held together.
    peak_mb: float


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str
    detail: str = ""

    def as_row(self) -> str:
        decimals = 0 if self.value > 20 else 2
        return f"| {self.name} | {self.value:,.{decimals}f} {self.unit} | {self.detail} |"


def median_cost(costs: Sequence[Cost]) -> Cost:
    return Cost(statistics.median(cost.seconds for cost in costs), max(cost.peak_mb for cost in costs))


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def _resident_bytes(pid: int) -> int:
    total = 0
    with suppress(OSError):
        total += int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        for listing in Path(f"/proc/{pid}/task").glob("*/children"):
            with suppress(OSError):
                total += sum(_resident_bytes(int(child)) for child in listing.read_text().split())
    return total


def caching_environment() -> dict[str, str]:
    """Installed packages have their bytecode compiled, so a cold command must be allowed to cache its own."""
    return {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}


def measure(command: Sequence[str | Path], *, one_core: bool = False) -> Cost:
    """Runs a command to its end. With `one_core`, it and all its threads share one."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)} if one_core else cores)
    start, peak = time.perf_counter(), 0
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=caching_environment())
    os.sched_setaffinity(0, cores)
    while process.poll() is None:
        elapsed = time.perf_counter() - start
        peak = max(peak, _resident_bytes(process.pid))
        time.sleep(0.005 if elapsed < 3 else 0.05)
    if process.returncode:
        raise SystemExit(f"{' '.join(map(str, command))} failed")
    return Cost(time.perf_counter() - start, peak / MEGABYTE)


def afteraction(*arguments: str | Path, one_core: bool = False) -> Cost:
    return measure([sys.executable, "-m", "afteraction", *arguments], one_core=one_core)


def baseline(name: str, path: Path, *, one_core: bool = True) -> Cost:
    return measure([sys.executable, Path(__file__).with_name("baselines.py"), name, path], one_core=one_core)
