"""How commands slow down as a store grows, and what S3 costs."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

from afteraction.simulator.episodes import write_episode
from afteraction.warehouse.store import Store
from benchmarks import inputs
from benchmarks.copying import Originals, copy_id
from benchmarks.measuring import Cost, Figure, afteraction, baseline, median_cost
from benchmarks.serving import served
from tests.servers import BUCKET, Meddler, find_weed, s3_variables, seaweed

_ROUNDS = 5


@dataclass(frozen=True)
class Command:
    name: str
    on_plain: Cost
    on_grown: Cost

    def figure(self, when: str) -> Figure:
        detail = f"{self.on_grown.seconds:.2f} s against {self.on_plain.seconds:.2f} s"
        ratio = self.on_grown.seconds / self.on_plain.seconds
        return Figure(f"{self.name} {when}", ratio, "x the time", detail)


def _compared(name: str, rounds: list[list[str | Path]], plain: Path, grown: Path) -> Command:
    """Takes the two stores in turn, since a shared machine's speed drifts."""
    costs = [[afteraction(*arguments, "--store", store) for store in (plain, grown)] for arguments in rounds]
    return Command(name, *map(median_cost, zip(*costs, strict=True)))


def _one_episode_commands(folder: Path, plain: Path, grown: Path) -> list[Command]:
    scoring = [["score", write_episode(folder / "more", "T02", "honest", seed)] for seed in range(_ROUNDS)]
    explaining = [["explain", copy_id(7)]] * _ROUNDS
    return [_compared("`score` of one", scoring, plain, grown), _compared("`explain`", explaining, plain, grown)]


def commits(folder: Path, scale: float) -> Iterator[Figure]:
    count, early = round(5000 * scale), round(300 * scale)
    originals = Originals(folder / "originals")
    grown = originals.commit_copies(folder / "grown", range(early), per_commit=1)
    files = len(list(grown.rglob("*.parquet")))
    yield Figure(f"{early:,} commits of one episode", files, "Parquet files")
    originals.commit_copies(grown, range(early, count), per_commit=1)
    plain = originals.commit_copies(folder / "plain", range(count))
    report = _compared("`report`", [["report"]] * _ROUNDS, plain, grown)
    for command in (*_one_episode_commands(folder, plain, grown), report):
        yield command.figure(f"after {count:,} commits")


def million(folder: Path, scale: float) -> Iterator[Figure]:
    count, originals = round(1_000_000 * scale), Originals(folder / "originals")
    plain = originals.commit_copies(folder / "plain", range(1000))
    grown = originals.commit_copies(folder / "grown", range(count))
    commands = _one_episode_commands(folder, plain, grown)
    yield from (command.figure(f"at {count:,} episodes") for command in commands)
    yield Figure("Memory for those", max(command.on_grown.peak_mb for command in commands), "MB")

    with Store(grown) as store:
        (folder / "listing").write_text("\n".join(str(grown / part.name) for part in store.parts_of("verdict_history")))
    scan = baseline("scan_verdicts", folder / "listing", one_core=False)
    report = afteraction("report", "--store", grown)
    with served(grown) as server:
        overview = Cost(server.page_seconds("/", rounds=1), server.peak_mb())
    for name, cost in (("`report`", report), ("The overview page", overview)):
        detail = f"{cost.seconds:.1f} s against {scan.seconds:.1f} s"
        yield Figure(f"{name} at {count:,} episodes", cost.seconds / scan.seconds, "x the time", detail)
    yield Figure("Memory for those", max(report.peak_mb, overview.peak_mb), "MB")


def s3(folder: Path, scale: float) -> Iterator[Figure]:
    if not find_weed():
        print("SeaweedFS is not installed, so S3 is not measured; see docs/development.md.")
        return
    count = round(1000 * scale)
    archives = inputs.small_archives(folder / "archives", count)
    counted = sorted(archives.glob("*.zip"))[: max(1, count // 5)]
    local = afteraction("score", archives, "--store", folder / "store", "--json")
    (folder / "server").mkdir()
    with seaweed(folder / "server") as port, Meddler(port) as counter:
        with patch.dict(os.environ, s3_variables(port)):
            remote = afteraction("score", archives, "--store", f"s3://{BUCKET}/timed", "--json")
        # The counting proxy is slow, so it has a run of its own.
        with patch.dict(os.environ, s3_variables(counter.server_port)):
            afteraction("score", *counted, "--store", f"s3://{BUCKET}/counted", "--json")
    requests_each = len(counter.requests) / len(counted)
    detail = f"{remote.seconds:.0f} s against {local.seconds:.0f} s; {requests_each:.1f} requests an episode"
    yield Figure(f"{count:,} bundles into S3", remote.seconds / local.seconds, "x the time", detail)
