"""Thin Beam transforms around batch.py and commit.py.

    bundle locations ─ ScoreBundles ────┐
    episode ids ────── RescoreEpisodes ─┼─ receipts ─ Commit ─ verdicts and rejections
    episode ids ────── RebuildEpisodes ─┘

A command deals out its own batches and commits for itself, so it needs only `process_on_runner`.
Only Create, GroupByKey and ParDo are used, which every runner has.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions
from pydantic import TypeAdapter

from afteraction.pipelines import batch
from afteraction.pipelines.commit import commit
from afteraction.pipelines.execution import Execution
from afteraction.pipelines.intake.locations import BundleLocation, surveyed
from afteraction.pipelines.jobs.job import Job, Outcome, Receipt
from afteraction.pipelines.jobs.rescore import RescoreJob
from afteraction.pipelines.pool import Pool, no_tick
from afteraction.schemas.errors import AfteractionError
from afteraction.warehouse import layout
from afteraction.warehouse.commits import begin_writing, writing
from afteraction.warehouse.storage import as_store_error, storage_at
from afteraction.warehouse.store import Store

_RECEIPTS = TypeAdapter(list[Receipt])


class _JobTransform(beam.PTransform):  # type: ignore[misc]
    def __init__(self, job: Job[Any], driver: object = None) -> None:
        """`driver` has no effect. Programs written for a release may pass it."""
        super().__init__()
        self.job = job

    def in_batches(self, items: beam.PCollection, batching: str, processing: str) -> beam.PCollection:
        """Gives a receipt for each batch of the items. `batching` and `processing` label those steps."""
        numbered = _gathered(items) | batching >> beam.FlatMap(
            lambda found, job: enumerate(job.batches(found)), self.job
        )
        dealt = numbered | "Deal out" >> beam.GroupByKey()
        return dealt | processing >> beam.FlatMap(lambda group, job: _process(job, group[1]), self.job)


class ScoreBundles(_JobTransform):
    """Takes the paths or s3:// URLs of bundles, one bundle each, and normalises and judges them."""

    def expand(self, bundles: beam.PCollection) -> beam.PCollection:
        located = bundles | "Read task and size" >> beam.Map(_survey)
        return self.in_batches(located, "Batch by task", "Normalise and judge")


class RescoreEpisodes(_JobTransform):
    """Takes episode ids, and judges those that are out of date from their stored tables."""

    def expand(self, episodes: beam.PCollection) -> beam.PCollection:
        return self.in_batches(episodes, "Batch by segment", "Judge")


class RebuildEpisodes(RescoreEpisodes):
    """Takes episode ids, derives their tables again from the stored evidence, and judges them."""

    def __init__(self, job: RescoreJob, driver: object = None) -> None:
        super().__init__(job.rebuilding())


class Commit(_JobTransform):
    """Commits a job's receipts as one run, if it has a store, and gives its verdicts and rejections."""

    def expand(self, staged: beam.PCollection) -> beam.PCollection:
        if self.job.store is None:
            return staged | beam.FlatMap(lambda receipt, job: job.results(Outcome([receipt])), self.job)
        return _gathered(staged) | "Commit" >> beam.FlatMap(_commit, self.job)


def _gathered(elements: beam.PCollection) -> beam.PCollection:
    """All the elements as one list. They are names or receipts, so it is small."""
    keyed = elements | "Key" >> beam.Map(lambda element: (0, element))
    return keyed | "Gather" >> beam.GroupByKey() | "List" >> beam.Map(lambda group: list(group[1]))


def _survey(bundle: BundleLocation | str | Path) -> BundleLocation:
    return surveyed(bundle if isinstance(bundle, BundleLocation) else BundleLocation(str(bundle)))


def _process(job: Job[Any], batches: Iterable[Sequence[Any]]) -> list[Receipt]:
    """Each try is a writer of its own, so nothing that it writes is tidied away when another try is committed."""
    writer = None
    if job.store and not job.dry_run:
        with Store(job.store) as store:
            writer = begin_writing(store, outlives_process=True)
    receipts = []
    with Pool(frugal=job.operation == "rescore") as pool:
        for items in batches:
            receipts += batch.process_in_child(job, items, writer, no_tick, pool)
    return [replace(receipt, writer=writer, operation=job.operation) for receipt in receipts]


# Beam checks these annotations as it builds the graph, and takes no subclass for a generic class.
def _commit(receipts: list[Any], job: Any) -> Iterator[Any]:
    # `RebuildEpisodes` takes any job of `rescore_job`, and `Commit` is given that job as it was.
    if receipts[0].operation == "rebuild":
        job = job.rebuilding()
    with Store(job.store) as store, writing(store) as transaction:
        outcome = commit(job, transaction, receipts, do_again=lambda lost: _process(job, job.batches(lost)))
    yield from job.results(outcome)


def process_on_runner(job: Job[Any], batches: Sequence[Sequence[Any]], execution: Execution) -> list[Receipt]:
    """Gives the batches' receipts. Workers share only the store with this process, so they leave them there."""
    with Store(job.store or "") as store, writing(store) as transaction:
        names = [f"{layout.STAGING}/{transaction.writer}/{number}.receipts" for number in range(len(batches))]
        try:
            _run_pipeline(job, list(zip(names, batches, strict=True)), transaction.writer, execution)
        except Exception as error:  # noqa: BLE001 - each runner raises errors of its own
            cause = (str(error).strip().splitlines() or [type(error).__name__])[-1]
            raise AfteractionError(f"the {execution.runner} runner failed, and nothing was stored: {cause}") from None
        receipts = []
        for name in names:
            data = store.storage.read(name)
            if data is None:
                raise AfteractionError(f"the runner left no output in {job.store}; every worker must reach the store")
            receipts += _RECEIPTS.validate_json(data)
        return receipts


def _run_pipeline(job: Job[Any], named_batches: Sequence[Any], writer: str, execution: Execution) -> None:
    pipeline = beam.Pipeline(options=PipelineOptions(execution.pipeline_options(job.workers)))
    named = pipeline | beam.Create(named_batches, reshuffle=False)
    # Dask starts with a task for each batch. Grouping would hash several into one task, and leave workers idle.
    deal_out = beam.MapTuple(lambda name, items: (name, [items])) if execution.scheduler else beam.GroupByKey()
    dealt = named | "Deal out" >> deal_out
    _ = dealt | "Normalise and judge" >> beam.Map(_process_and_deliver, job, writer)
    result = pipeline.run()
    try:
        result.wait_until_finish()
    finally:
        # The Dask runner leaves its client open, which prints tracebacks once the scheduler is gone.
        if client := getattr(result, "client", None):
            client.close()


def _process_and_deliver(group: Any, job: Any, writer: str) -> None:
    name, batches = group
    receipts = _process(job, batches)
    with as_store_error(job.store, "write to the store"):
        storage_at(job.store).write(name, _RECEIPTS.dump_json(receipts), writer)
