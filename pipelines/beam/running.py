"""Runs a job's batches for a command: directly if the work is small, and otherwise through Beam."""

import logging
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from afteraction.pipelines.beam.driver import Driver
from afteraction.pipelines.beam.options import Execution, Progress
from afteraction.pipelines.jobs.job import Job, Staged, raise_any_error
from afteraction.pipelines.jobs.rescore import RescoreJob
from afteraction.pipelines.pool import Pool
from afteraction.schemas.errors import AfteractionError

_COLLECT_EVERY_S = 0.5


def run(
    job: Job[Any], items: Sequence[Any], execution: Execution, progress: Progress, *, is_small: bool
) -> list[Staged]:
    """Gives what each batch staged. Small work skips Beam, which takes seconds to start."""
    options = execution.pipeline_options(min(len(items), execution.width))
    if not items:
        return []
    driver = Driver(report=lambda done: progress(min(done, len(items)), len(items)))
    progress(0, len(items))
    if is_small and execution.is_local and not execution.options:
        staged = [job.process(batch, driver.tick) for batch in ([items] if len(items) == 1 else job.batches(items))]
    else:
        lanes = min(len(items), execution.width)
        threads = max(1, execution.width // lanes) if execution.is_local else 1
        staged = _through_beam(replace(job, workers=lanes, threads=threads), items, options, execution, driver)
    progress(len(items), len(items))
    return staged


def _through_beam(
    job: Job[Any], items: Sequence[Any], options: Sequence[str], execution: Execution, driver: Driver
) -> list[Staged]:
    with Pool(frugal=isinstance(job, RescoreJob) and not job.terms.rebuild) as pool, _quietly():
        if execution.is_local:
            driver.pool = pool
            pool.warm(job.workers)
        try:
            with _collecting(driver, job):
                _run_pipeline(job, items, options, driver)
        except Exception as error:  # noqa: BLE001 - each runner raises errors of its own
            cause = (str(error).strip().splitlines() or [type(error).__name__])[-1]
            raise AfteractionError(f"the {execution.runner} runner failed, and nothing was stored: {cause}") from None
    if not driver.output:
        raise AfteractionError(f"the runner left no output in {job.store}; every worker must reach the store there")
    staged = [driver.output[number] for number in sorted(driver.output)]
    raise_any_error(staged)
    return staged


def _run_pipeline(job: Job[Any], items: Sequence[Any], options: Sequence[str], driver: Driver) -> None:
    import apache_beam as beam
    from apache_beam.options.pipeline_options import PipelineOptions
    from apache_beam.utils.shared import Shared

    from afteraction.pipelines.beam.transforms import RebuildEpisodes, RescoreEpisodes, ScoreBundles

    shared = Shared()
    shared.acquire(lambda: driver)
    if isinstance(job, RescoreJob):
        transform = RebuildEpisodes(job, shared) if job.terms.rebuild else RescoreEpisodes(job, shared)
    else:
        transform = ScoreBundles(job, shared)
    pipeline = beam.Pipeline(options=PipelineOptions(list(options)))
    _ = pipeline | beam.Create(items, reshuffle=False) | transform | "Deliver" >> beam.Map(_deliver, job, shared)
    result = pipeline.run()
    try:
        result.wait_until_finish()
    finally:
        # The Dask runner leaves its client open, which prints tracebacks once the scheduler is gone.
        if client := getattr(result, "client", None):
            client.close()


def _deliver(staged: Staged, job: Any, shared: Any) -> None:
    shared.acquire(Driver).deliver(staged, job)


@contextmanager
def _collecting(driver: Driver, job: Job[Any]) -> Iterator[None]:
    """Looks for other machines' output while the pipeline runs, which moves the progress bar."""
    if driver.pool:
        yield
        return
    finished = threading.Event()

    def keep_collecting() -> None:
        while not finished.wait(_COLLECT_EVERY_S):
            with suppress(OSError):
                driver.collect(job)

    collector = threading.Thread(target=keep_collecting, daemon=True)
    collector.start()
    try:
        yield
    finally:
        finished.set()
        collector.join()
    driver.collect(job)


@contextmanager
def _quietly() -> Iterator[None]:
    """Beam logs through the root logger, about libraries and features that are not used here."""
    root = logging.getLogger()
    muffler, level = logging.NullHandler(), root.level
    root.addHandler(muffler)
    logging.getLogger("apache_beam").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        root.removeHandler(muffler)
        root.setLevel(level)
