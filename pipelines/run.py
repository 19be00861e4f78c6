"""How every job runs, whether the command line, the API, the server or `watch` asks for it.

items ── job.batches ──► batch.process, by workers ── receipts ──► commit ──► one log entry
"""

import logging
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

from afteraction.pipelines import batch
from afteraction.pipelines.commit import commit
from afteraction.pipelines.execution import Execution, Progress, no_progress
from afteraction.pipelines.jobs.job import Job, Outcome, Receipt
from afteraction.pipelines.pool import Pool, Tick
from afteraction.schemas.errors import AfteractionError
from afteraction.warehouse.commits import writing
from afteraction.warehouse.store import Store

# Given the job, its items and the name to write under, has them processed, and gives a receipt for each batch.
Workers = Callable[[Job[Any], Sequence[Any], str | None, Tick], list[Receipt]]


def run(job: Job[Any], items: Sequence[Any], workers: Workers, progress: Progress = no_progress) -> Outcome:
    """Has workers process the items, and commits what they wrote as one run."""
    tick = _ticker(progress, len(items))

    def deal(chosen: Sequence[Any], writer: str | None) -> list[Receipt]:
        receipts = workers(job, chosen, writer, tick) if chosen else []
        tick(len(chosen))
        return receipts

    if job.store is None or job.dry_run:
        return Outcome(deal(items, None))
    with Store(job.store) as store, writing(store) as transaction:
        receipts = deal(items, transaction.writer)
        return commit(job, transaction, receipts, do_again=lambda lost: deal(lost, transaction.writer))


def workers_for(execution: Execution | None, *, is_small: bool) -> Workers:
    """Beam takes seconds to start, so it runs only if it is asked for. Small work does not even repay a child."""
    execution = execution or Execution()
    # Raises UsageError for settings that do not go together, even if there is no work.
    execution.pipeline_options(1)
    if not execution.is_local or execution.options:
        return _on_beam(execution)
    if is_small and not execution.workers:
        return _here_if_it_works(execution.width)
    return _in_children(execution.width)


def in_this_process(job: Job[Any], items: Sequence[Any], writer: str | None, tick: Tick) -> list[Receipt]:
    return [batch.process(job, chosen, writer, tick) for chosen in job.batches(items)]


def in_pool(pool: Pool, seconds: float) -> Workers:
    """Uses one of a resident program's children, for at most `seconds` a batch."""

    def work(job: Job[Any], items: Sequence[Any], writer: str | None, tick: Tick) -> list[Receipt]:
        job = replace(job, threads=1)
        process = partial(batch.process_in_child, job, writer=writer, tick=tick, pool=pool, seconds=seconds)
        return list(chain.from_iterable(map(process, job.batches(items))))

    return work


def _here_if_it_works(width: int) -> Workers:
    def work(job: Job[Any], items: Sequence[Any], writer: str | None, tick: Tick) -> list[Receipt]:
        try:
            return in_this_process(job, items, writer, tick)
        except (AfteractionError, OSError):
            raise
        except Exception:  # noqa: BLE001 - children find the item that brings out the bug, and set it aside
            return _in_children(width)(job, items, writer, tick)

    return work


def _in_children(width: int) -> Workers:
    def work(job: Job[Any], items: Sequence[Any], writer: str | None, tick: Tick) -> list[Receipt]:
        lanes = min(len(items), width)
        job = replace(job, workers=lanes, threads=width // lanes)
        # The pool stops first, so that after an error or Ctrl-C no thread is left waiting for its child.
        with ThreadPoolExecutor(lanes) as threads, Pool(frugal=job.operation == "rescore") as pool:
            process = partial(batch.process_in_child, job, writer=writer, tick=tick, pool=pool)
            return list(chain.from_iterable(threads.map(process, job.batches(items))))

    return work


def _on_beam(execution: Execution) -> Workers:
    def work(job: Job[Any], items: Sequence[Any], writer: str | None, tick: Tick) -> list[Receipt]:
        job = replace(job, workers=min(len(items), execution.width), threads=1)
        with _quietly():
            from afteraction.pipelines.beam import process_on_runner

            return process_on_runner(job, job.batches(items), execution)

    return work


@contextmanager
def _quietly() -> Iterator[None]:
    """Beam logs through the root logger, even as it is imported, about features that are not used here."""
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


def _ticker(progress: Progress, total: int) -> Tick:
    """Adds up what threads report. Work that is done twice does not count past the total."""
    lock = threading.Lock()
    done = 0

    def tick(count: int) -> None:
        nonlocal done
        with lock:
            done = min(done + count, total)
            progress(done, total)

    if total:
        tick(0)
    return tick
