"""Runs units of work: directly if there is one small one, and otherwise through Beam."""

import logging
import os
import pickle
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from afteraction.pipelines.jobs.stages import PROGRESS_FILE, Staged, Work
from afteraction.pipelines.worker import Pool
from afteraction.schemas.errors import AfteractionError, UsageError

# Told how many episodes are done, and of how many.
Progress = Callable[[int, int], None]


def no_progress(done: int, total: int) -> None:
    """For callers that show none."""


@dataclass(frozen=True)
class Execution:
    """Where work runs. Every worker needs afteraction, and the bundles and the store at the driver's paths."""

    # `local`, `dask`, or the name of any other Beam runner.
    runner: str = "local"
    # The address of the Dask scheduler.
    scheduler: str | None = None
    # How many units of work run at once. Default: one for each local core.
    workers: int | None = None
    # Further Beam pipeline options, as on a command line.
    options: tuple[str, ...] = ()

    @property
    def is_local(self) -> bool:
        return self.runner.lower() == "local"

    @property
    def width(self) -> int:
        return self.workers or _cores()

    def pipeline_options(self, lanes: int) -> list[str]:
        if (self.runner.lower() == "dask") != bool(self.scheduler):
            raise UsageError("--runner dask and --scheduler ADDRESS go together; give both or neither")
        if self.is_local:
            # DirectRunner would download Prism, and FnApiRunner's other modes listen on every interface.
            # Its threads here only wait for child processes.
            chosen = ["--runner=FnApiRunner", "--direct_running_mode=in_memory", f"--direct_num_workers={lanes}"]
        elif self.scheduler:
            runner = "apache_beam.runners.dask.dask_runner.DaskRunner"
            chosen = [f"--runner={runner}", f"--dask_client_address={self.scheduler}", "--dask_partition_size=1"]
        else:
            chosen = [f"--runner={self.runner}"]
        return [*chosen, *self.options]


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def execute(
    works: Sequence[Work], episodes: int, execution: Execution, progress: Progress, *, in_process: bool
) -> list[Staged]:
    """The results of all the work, in its order. `in_process` skips Beam, which takes seconds to start."""
    if not works:
        return []
    lanes = min(len(works), execution.width) if execution.is_local else len(works)
    options = execution.pipeline_options(lanes)
    staging = works[0].site.staging
    with _watching(staging / PROGRESS_FILE, episodes, progress):
        if in_process and execution.is_local and not execution.options:
            return [work.run() for work in works]
        threads = max(1, execution.width // lanes) if execution.is_local else 1
        paths = [staging / f"{index:06}.work" for index in range(len(works))]
        for work, path in zip(works, paths, strict=True):
            site = replace(work.site, settings=replace(work.site.settings, threads=threads))
            path.write_bytes(pickle.dumps(replace(work, site=site)))
        dealt = [(index % lanes, path) for index, path in enumerate(paths)]
        return _through_beam(dealt, Pool(works[0]), options, execution)


def _through_beam(
    lanes: Sequence[tuple[int, Path]], pool: Pool, options: Sequence[str], execution: Execution
) -> list[Staged]:
    staging = lanes[0][1].parent
    pool.warm(len({lane for lane, _ in lanes}) if execution.is_local else 0)
    try:
        with _quietly():
            from afteraction.pipelines.beam import graph

            graph.LOCAL_POOLS[staging] = pool
            try:
                graph.run_graph(lanes, options)
            except Exception as error:  # noqa: BLE001 - each runner raises errors of its own
                cause = (str(error).strip().splitlines() or [type(error).__name__])[-1]
                raise AfteractionError(
                    f"the {execution.runner} runner failed, and nothing was stored: {cause}"
                ) from None
            finally:
                del graph.LOCAL_POOLS[staging]
    finally:
        pool.stop()
    return [staged for _, path in lanes for staged in _results(graph.result_path(path))]


def _results(path: Path) -> list[Staged]:
    if not path.exists():
        raise AfteractionError(f"the runner left no result at {path}; every worker must see the store at that path")
    results: list[Staged] | Exception = pickle.loads(path.read_bytes())
    path.unlink()
    if isinstance(results, Exception):
        raise results
    return results


@contextmanager
def _quietly() -> Iterator[None]:
    """Beam logs through the root logger, about libraries and features that are not used here."""
    root = logging.getLogger()
    muffler, level = logging.NullHandler(), root.level
    root.addHandler(muffler)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        root.removeHandler(muffler)
        root.setLevel(level)


@contextmanager
def _watching(tally: Path, total: int, progress: Progress) -> Iterator[None]:
    """Workers add a byte to a file for each episode, which works the same under every runner."""
    finished = threading.Event()

    def watch() -> None:
        while not finished.wait(0.1):
            with suppress(OSError):
                progress(min(total, tally.stat().st_size), total)

    tally.write_bytes(b"")
    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        finished.set()
        watcher.join()
    progress(total, total)
