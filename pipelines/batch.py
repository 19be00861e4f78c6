"""Takes one batch through normalise and judge, writes its files into the store, and gives a small receipt.

A batch may be processed twice, or twice at once. Each try writes tables and verdicts under names of its own, and only
those of the receipt that is committed are ever read.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

from afteraction.pipelines.jobs.job import Job, Receipt
from afteraction.pipelines.pool import Crashed, Pool, Tick, TimedOut
from afteraction.schemas import limits
from afteraction.warehouse.storage import as_store_error
from afteraction.warehouse.store import Store
from afteraction.warehouse.workspace import workspace


def process(job: Job[Any], items: Sequence[Any], writer: str | None, tick: Tick) -> Receipt:
    """With no `writer` nothing is written, and the verdicts stay in the receipt."""
    if job.store is None:
        return job.judge_without_store(items, tick)
    with Store(job.store) as store, as_store_error(store.location, "write to the store"):
        if writer is None:
            return job.judge(items, store, None, tick)
        with workspace(store.storage, writer) as space:
            receipt = job.judge(items, store, space, tick)
            receipt.results = space.write_results(receipt.judgements, receipt.measurements)
            receipt.judgements, receipt.measurements = [], {}
            tables = [part for segment in receipt.segments for part in segment.parts]
            space.publish([*tables, *receipt.results], set().union(*receipt.evidence.values()))
            return receipt


def process_in_child(
    job: Job[Any], items: Sequence[Any], writer: str | None, tick: Tick, pool: Pool, seconds: float | None = None
) -> list[Receipt]:
    """After a crash the batch is split, until only the item that crashes is left out."""
    # The system may kill a child for reasons of its own, so a lone item gets a second try.
    for _ in range(2 if len(items) == 1 else 1):
        try:
            return [pool.call(partial(process, job, items, writer), tick, seconds=seconds)]
        except TimedOut:
            reason = limits.UPLOAD_SECONDS.exceeded("it")
            break
        except Crashed as crash:
            reason = f"it crashed the worker that read it ({crash}), and was set aside; {limits.REPORT_THIS}"
    if len(items) == 1:
        return [job.abandon(items[0], reason)]
    middle = len(items) // 2
    first = process_in_child(job, items[:middle], writer, tick, pool, seconds)
    return first + process_in_child(job, items[middle:], writer, tick, pool, seconds)
