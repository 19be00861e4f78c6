"""Rewards in one warm process, and the same work through the server."""

import json
import os
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from afteraction import reward, rewards
from benchmarks import inputs
from benchmarks.measuring import Figure, afteraction, seconds_of
from benchmarks.serving import Server, served

_MAINTAINER, _BUSY, _OTHER = ("m" * 16, "a" * 16, "b" * 16)


def _warm_reward_seconds(archives: Sequence[Path]) -> float:
    for archive in archives:
        reward(archive)
    return statistics.median(seconds_of(partial(reward, archive)) for archive in archives)


def warm(folder: Path, scale: float) -> Iterator[Figure]:
    archives = inputs.one_task_archives(folder, 64)
    alone_s = _warm_reward_seconds(archives[:16])
    each_s = min(seconds_of(partial(rewards, archives)) for _ in range(3)) / len(archives)
    detail = f"{each_s * 1000:.0f} ms against {alone_s * 1000:.0f} ms"
    yield Figure("Each of 64 bundles in one `rewards`", alone_s / each_s, "x faster", detail)


def _posted(post: Callable[[Path], float], archives: Sequence[Path], threads: int) -> tuple[float, list[float]]:
    """The time for all the posts, and for each."""
    start = time.perf_counter()
    with ThreadPoolExecutor(threads) as pool:
        each = list(pool.map(post, archives))
    return time.perf_counter() - start, each


def service(folder: Path, scale: float) -> Iterator[Figure]:
    same_task = inputs.one_task_archives(folder / "same", 24)
    mixed = sorted(inputs.small_archives(folder / "mixed", 40 + round(400 * scale), first_seed=100).glob("*.zip"))
    burst = mixed[:: len(mixed) // 40][:40]
    sustained = [archive for archive in mixed if archive not in burst]
    command = afteraction("score", *burst, "--store", folder / "plain", "--json")
    reward_s = _warm_reward_seconds(same_task)
    with served(folder / "store") as server:
        lone_s = statistics.median(map(server.post_seconds, same_task))
        burst_s, _ = _posted(server.post_seconds, burst, 8)
        total_s, latencies = _posted(server.post_seconds, sustained, 32)
    detail = f"{lone_s * 1000:.0f} ms against {reward_s * 1000:.0f} ms"
    yield Figure("A lone post", lone_s / reward_s, "x the time", detail)
    detail = f"{burst_s:.1f} s against {command.seconds:.1f} s"
    yield Figure("40 posts from 8 threads", burst_s / command.seconds, "x the time", detail)
    hourly = len(sustained) / total_s * 3600 / len(os.sched_getaffinity(0))
    percentiles = statistics.quantiles(latencies, n=100)
    detail = f"50th percentile {percentiles[49]:.1f} s, 99th {percentiles[98]:.1f} s"
    yield Figure(f"{len(sustained)} posts from 32 threads", hourly, "episodes an hour a core", detail)


def _page_and_post_seconds(server: Server, archives: Sequence[Path]) -> tuple[float, float]:
    page_s = server.page_seconds("/episodes", token=_MAINTAINER)
    return page_s, statistics.median(server.post_seconds(archive, _OTHER) for archive in archives)


def fairness(folder: Path, scale: float) -> Iterator[Figure]:
    count = round(200 * scale)
    backlog = sorted(inputs.small_archives(folder / "backlog", count, first_seed=100).glob("*.zip"))
    own = inputs.one_task_archives(folder / "own", 15)
    lines = [{"token": token, "submitter": token[0]} for token in (_BUSY, _OTHER)]
    lines.append({"token": _MAINTAINER, "submitter": "m", "role": "maintainer"})
    (folder / "tokens").write_text("\n".join(map(json.dumps, lines)))
    with served(folder / "store", "--tokens", folder / "tokens") as server, ThreadPoolExecutor(count) as pool:
        _page_and_post_seconds(server, own[:5])
        idle = _page_and_post_seconds(server, own[5:10])
        pending = [pool.submit(server.post_seconds, archive, _BUSY) for archive in backlog]
        time.sleep(1.5)
        busy = _page_and_post_seconds(server, own[10:])
        left = sum(not upload.done() for upload in pending)
    for name, idle_s, busy_s in zip(("A page", "Another token's post"), idle, busy, strict=True):
        detail = f"{busy_s * 1000:.0f} ms against {idle_s * 1000:.0f} ms; {left} still pending after"
        yield Figure(f"{name} behind {count} uploads", busy_s / idle_s, "x the time", detail)
