"""Measures what recording costs programs on the real desktop. Run: python -m benchmarks.desktop_overhead"""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from afteraction.collectors.live.linux import LinuxDesktop
from afteraction.simulator.desktop.rig import Rig, is_isolated, isolated

ROUNDS = 5
WORK = {
    "200 short programs": "for i in $(seq 200); do /bin/true; done",
    "10,000 file opens": "for i in $(seq 10000); do : < /etc/passwd; done",
    "A shell loop that only computes": "i=0; while [ $i -lt 300000 ]; do i=$((i+1)); done",
    "Typing 100 characters": f"xdotool type {'a' * 100}",
}


@contextmanager
def recording(desktop: LinuxDesktop) -> Iterator[None]:
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        for log in desktop.logs(Path(folder), {}):
            stack.callback(log.stop)
            log.start()
            if log.failure:
                sys.exit(log.failure)
        yield


def seconds(work: Callable[..., object], *arguments: object, **options: object) -> float:
    started = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - started


def time_command(rig: Rig, command: str) -> tuple[float, float]:
    plain = seconds(subprocess.run, command, shell=True, env=rig.environment, check=True)
    desktop = LinuxDesktop(environment=rig.environment)
    with recording(desktop):
        return plain, seconds(desktop.run, command, check=True)


def time_dino(is_recorded: bool) -> float:
    with Rig() as rig, ExitStack() as stack:
        started = time.perf_counter()
        if is_recorded:
            stack.enter_context(recording(LinuxDesktop(environment=rig.environment, session=rig.dino_command)))
        else:
            rig.start_dino()
        rig.wait_for("Dino", rig.is_dino_ready)
        return time.perf_counter() - started


def report(title: str, pairs: list[tuple[float, float]]) -> None:
    plain, recorded = (statistics.median(times) for times in zip(*pairs, strict=True))
    print(f"| {title} | {plain:.2f} s | {recorded:.2f} s |", flush=True)


def main() -> None:
    if not is_isolated():
        sys.exit(subprocess.run(isolated([sys.executable, __file__]), check=False).returncode)
    report("Dino, from start to signed in", [(time_dino(False), time_dino(True)) for _ in range(ROUNDS)])
    with Rig() as rig:
        for title, command in WORK.items():
            report(title, [time_command(rig, command) for _ in range(ROUNDS)])


if __name__ == "__main__":
    main()
