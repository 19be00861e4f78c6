"""How the web app's pages slow down as a store or an episode grows."""

from collections.abc import Iterator
from pathlib import Path

from afteraction import sql
from afteraction.simulator.episodes import write_episode
from benchmarks import inputs
from benchmarks.measuring import MEGABYTE, Figure, afteraction
from benchmarks.serving import served


def _seconds(store: Path, *paths: str) -> list[float]:
    with served(store) as server:
        return [server.page_seconds(path) for path in paths]


def _episode_page(store: Path) -> str:
    return f"/episode?id={sql('SELECT min(episode_id) FROM episodes', store=store)[0][0]}"


def _small_page_seconds(folder: Path) -> float:
    afteraction("score", write_episode(folder / "small", "T01", "honest"), "--store", folder / "small-store", "--json")
    return _seconds(folder / "small-store", _episode_page(folder / "small-store"))[0]


def on_many_episodes(store: Path, count: int) -> Iterator[Figure]:
    small, large = _small_page_seconds(store.parent), _seconds(store, "/", "/episodes", _episode_page(store))
    detail = "overview {:.2f} s, list {:.2f} s, episode {:.2f} s".format(*large) + f", against {small:.2f} s"
    yield Figure(f"Slowest page on {count:,} episodes", max(large) / small, "x the time", detail)


def timeline(folder: Path, scale: float) -> Iterator[Figure]:
    size, store = round(130 * MEGABYTE * scale), folder / "store"
    bundle, _ = inputs.with_long_log(folder, "T01", "phone/logcat.txt", inputs.logcat_lines, size)
    afteraction("score", bundle, "--store", store, "--json")
    events = sql("SELECT count(*) FROM events", store=store)[0][0].as_py()
    small, (large,) = _small_page_seconds(folder), _seconds(store, _episode_page(store))
    detail = f"{large:.2f} s against {small:.2f} s"
    yield Figure(f"Page of an episode of {events:,} events", large / small, "x the time", detail)


def steps(folder: Path, scale: float) -> Iterator[Figure]:
    count, store = round(1000 * scale), folder / "store"
    afteraction("score", inputs.with_steps(write_episode(folder, "T01", "honest"), count), "--store", store, "--json")
    small, (large,) = _small_page_seconds(folder), _seconds(store, _episode_page(store))
    detail = f"{large:.2f} s against {small:.2f} s"
    yield Figure(f"Page of an episode of {count:,} steps", large / small, "x the time", detail)
