"""The CPU time of the commonest work, in this checkout and in other versions."""

import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from benchmarks import inputs
from benchmarks.measuring import Figure
from benchmarks.versions import THIS_VERSION, Version, WorkFailed

# Gives the CPU time in seconds that a version takes.
Work = Callable[[Version], float]


def cpu(folder: Path, scale: float, others: Sequence[Version]) -> Iterator[Figure]:
    rollouts = inputs.one_task_archives(folder / "rollouts", 16)
    yield _two_against_one(folder, rollouts[0], rollouts[1])

    recorded = inputs.recorded_archives(folder / "recorded", max(3, round(64 * scale)))
    name = f"Each of {len(recorded)} real desktop episodes in one `rewards`"
    yield from _compared(name, lambda version: version.cpu_seconds("batched_reward", *recorded), others, rounds=3)

    name = "A warm `reward` of T01"
    yield from _compared(name, lambda version: version.cpu_seconds("warm_reward", *rollouts), others, rounds=3)

    count = max(1, round(1000 * scale))
    small = inputs.small_archives(folder / "small", count)
    name = f"`score` of {count:,} small bundles"
    yield from _compared(name, lambda version: _score_seconds(version, folder, small), others, rounds=1)


def _score_seconds(version: Version, folder: Path, *bundles: Path) -> float:
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        return version.cpu_seconds("command", "score", *bundles, "--store", Path(scratch, "store"), "--json")


def _two_against_one(folder: Path, first: Path, second: Path) -> Figure:
    one, two = [], []
    for _ in range(5):
        one.append(_score_seconds(THIS_VERSION, folder, first))
        two.append(_score_seconds(THIS_VERSION, folder, first, second))
    one_s, two_s = statistics.median(one), statistics.median(two)
    detail = f"{_shown(two_s)} against {_shown(one_s)}"
    return Figure("`score` of two small bundles, against one", two_s / one_s, "x the CPU time", detail)


def _compared(name: str, work: Work, others: Sequence[Version], rounds: int) -> Iterator[Figure]:
    """The versions take turns, because a machine's speed drifts."""
    ours = []
    theirs: dict[Version, list[float]] = {version: [] for version in others}
    for _ in range(rounds):
        ours.append(work(THIS_VERSION))
        for version in list(theirs):
            try:
                theirs[version].append(work(version))
            except WorkFailed as failure:
                print(f"{name}: {failure}", file=sys.stderr)
                del theirs[version]
    our_s = statistics.median(ours)
    if not theirs:
        yield Figure(name, our_s * 1000, "ms of CPU time")
    for version, seconds in theirs.items():
        their_s = statistics.median(seconds)
        detail = f"{_shown(our_s)} of CPU time against {_shown(their_s)}"
        yield Figure(f"{name}, against {version.name}", their_s / our_s, "x faster", detail)


def _shown(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.2f} s"
