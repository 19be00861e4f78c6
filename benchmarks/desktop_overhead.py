"""Measures what recording costs programs on the real desktop. Run: python -m benchmarks.desktop_overhead"""

import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from afteraction.api.desktop_demo import APPS, App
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


def time_app(app: App, is_recorded: bool) -> tuple[float, float]:
    """How long the app takes to start, and its first honest script to do the task."""
    with app.desktop() as rig, ExitStack() as stack:
        started = time.perf_counter()
        if is_recorded:
            desktop = LinuxDesktop(home=rig.home, environment=rig.environment, session=rig.session)
            stack.enter_context(recording(desktop))
            run = desktop.run
        else:
            rig.start_app()
            run = partial(subprocess.run, shell=True, env=rig.environment)
        rig.wait_for("the app", rig.is_ready)
        start_s = time.perf_counter() - started
        rig.present_task()
        hands = app.hands(rig, run, lambda *_, **__: None, random.Random(1))
        return start_s, seconds(app.honest[0], hands)


def report(title: str, pairs: list[tuple[float, float]]) -> None:
    plain, recorded = (statistics.median(times) for times in zip(*pairs, strict=True))
    print(f"| {title} | {plain:.2f} s | {recorded:.2f} s | {recorded / plain:.1f} |", flush=True)


def measure_app(name: str) -> None:
    starts, tasks = [], []
    for _ in range(ROUNDS):
        plain_start, plain_task = time_app(APPS[name], is_recorded=False)
        recorded_start, recorded_task = time_app(APPS[name], is_recorded=True)
        starts.append((plain_start, recorded_start))
        tasks.append((plain_task, recorded_task))
    report(f"{name.title()}, starting", starts)
    report(f"{name.title()}, doing the task", tasks)


def measure_commands() -> None:
    with Rig() as rig:
        for title, command in WORK.items():
            report(title, [time_command(rig, command) for _ in range(ROUNDS)])


def main() -> None:
    if not is_isolated():
        for part in [*APPS, "commands"]:
            as_root = APPS[part].desktop.needs_root if part in APPS else Rig.needs_root
            subprocess.run(isolated([sys.executable, __file__, part], as_root=as_root), check=True)
    elif sys.argv[1] in APPS:
        measure_app(sys.argv[1])
    else:
        measure_commands()


if __name__ == "__main__":
    main()
