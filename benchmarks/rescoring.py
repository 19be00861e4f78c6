"""Scoring many episodes, and judging them all again."""

import statistics
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from afteraction.verifiers.functions.registry import Pictures
from afteraction.verifiers.judging.batch import Settings
from afteraction.verifiers.judging.judge import Request, judge
from afteraction.verifiers.loading.rulebook import rulebook
from afteraction.warehouse.parts import only
from afteraction.warehouse.store import Store
from benchmarks import inputs, pages
from benchmarks.measuring import Figure, afteraction, seconds_of


def _seconds_alone(store: Path, sample: int) -> float:
    """The mean time to judge one episode by itself, with its tables in memory already and its rules compiled."""
    with Store(store) as opened:
        ids = sorted(opened.read("episodes")["episode_id"].to_pylist())[:sample]
        pictures = Pictures(opened.vault.read, opened.measurements)
        loaded = {}

        def table_of(episode_id: str, name: str) -> object:
            if name not in loaded:
                loaded[name] = opened.read(name, ids)
            return only(loaded[name], [episode_id])

        def judge_one(episode_id: str) -> None:
            judge([Request(episode_id)], partial(table_of, episode_id), rulebook(), pictures, Settings(threads=1))

        judge([Request(id_) for id_ in ids], lambda name: opened.read(name, ids), rulebook(), pictures, Settings())
        return statistics.fmean(seconds_of(partial(judge_one, episode_id)) for episode_id in ids)


def rescoring(folder: Path, scale: float) -> Iterator[Figure]:
    count, store = round(10_000 * scale), folder / "store"
    bundles = sorted(inputs.mixed_episodes(folder / "bundles", count, noise=2000).glob("[0-9]*"))
    tenth = afteraction("score", *bundles[: count // 10], "--store", folder / "tenth", "--json")
    whole = afteraction("score", folder / "bundles", "--store", store, "--json")
    detail = f"{whole.seconds:.0f} s for {count:,}, {tenth.seconds:.0f} s for {count // 10:,}"
    yield Figure("Scoring ten times the episodes", whole.seconds / tenth.seconds, "x the time", detail)

    alone_s = _seconds_alone(store, 120) * count
    one = afteraction("rescore", "--afresh", "--dry-run", "--store", store, "--workers", "1", one_core=True)
    both = afteraction("rescore", "--afresh", "--store", store)
    detail = f"{one.seconds:.0f} s against {alone_s:.0f} s, on one core; {both.seconds:.0f} s on all"
    yield Figure(f"Rescoring {count:,} episodes", alone_s / one.seconds, "x faster", detail)
    yield Figure("Memory for that, on all cores", both.peak_mb, "MB", "the driver and its workers")
    yield from pages.on_many_episodes(store, count)
