"""How the web app's pages slow down as a store or an episode grows."""

import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import requests

from afteraction import sql
from afteraction.simulator.episodes import write_episode
from benchmarks import inputs
from benchmarks.measuring import MEGABYTE, Figure, afteraction


def _seconds(store: Path, *paths: str) -> list[float]:
    command = [sys.executable, "-m", "afteraction", "serve", "--port", "0", "--store", store]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server, requests.Session() as http:
        http.trust_env = False
        try:
            site = server.stderr.readline().split()[1].rstrip("/")
            answers = [[http.get(site + path) for _ in range(5)] for path in paths]
        finally:
            server.terminate()
    for own in answers:
        own[0].raise_for_status()
    return [statistics.median(answer.elapsed.total_seconds() for answer in own) for own in answers]


def _episode_page(store: Path) -> str:
    return f"/episode?id={sql('SELECT min(episode_id) FROM episodes', store=store)[0][0]}"


def _small_page_seconds(folder: Path) -> float:
    afteraction("score", write_episode(folder / "small", "T01", "honest"), "--store", folder / "small-store", "--json")
    return _seconds(folder / "small-store", _episode_page(folder / "small-store"))[0]


def on_many_episodes(store: Path, count: int) -> Iterator[Figure]:
    small, large = _small_page_seconds(store.parent), _seconds(store, "/", "/episodes", _episode_page(store))
    detail = "overview {:.2f} s, list {:.2f} s, episode {:.2f} s".format(*large) + f", against {small:.2f} s"
    yield Figure(f"Slowest page on {count:,} episodes", max(large) / small, "x the time", 10, False, detail)


def timeline(folder: Path, scale: float) -> Iterator[Figure]:
    size, store = round(130 * MEGABYTE * scale), folder / "store"
    bundle, _ = inputs.with_long_log(folder, "T01", "phone/logcat.txt", inputs.logcat_lines, size)
    afteraction("score", bundle, "--store", store, "--json")
    events = sql("SELECT count(*) FROM events", store=store)[0][0].as_py()
    small, (large,) = _small_page_seconds(folder), _seconds(store, _episode_page(store))
    detail = f"{large:.2f} s against {small:.2f} s"
    yield Figure(f"Page of an episode of {events:,} events", large / small, "x the time", 10, False, detail)
