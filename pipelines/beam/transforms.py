"""The pipeline.

    bundle locations ─ ScoreBundles ────┐
    episode ids ────── RescoreEpisodes ─┼─ Staged ─ Commit ─ verdicts and rejections
    episode ids ────── RebuildEpisodes ─┘

A `Staged` is what one batch comes to: its verdicts, its rejections, and the descriptors of the segments that it put
into the store. Only Create, GroupByKey and ParDo are used, which every runner has.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import apache_beam as beam
from apache_beam.utils.shared import Shared

from afteraction.pipelines.beam.driver import Driver
from afteraction.pipelines.intake.locations import BundleLocation, surveyed
from afteraction.pipelines.jobs.finishing import finish
from afteraction.pipelines.jobs.job import Job, Staged, process_apart
from afteraction.pipelines.jobs.rescore import RescoreJob
from afteraction.pipelines.jobs.score import ScoreJob
from afteraction.pipelines.pool import Pool
from afteraction.schemas.errors import AfteractionError


class _JobTransform(beam.PTransform):  # type: ignore[misc]
    def __init__(self, job: Job[Any], driver: Shared | None = None) -> None:
        """`driver` leads to the command's own pool and progress bar, where the pipeline runs in its process."""
        super().__init__()
        self.job = job
        self.driver = driver or Shared()

    def in_batches(self, items: beam.PCollection, batching: str, processing: str) -> beam.PCollection:
        return (
            items
            | "Gather" >> _Gather()
            | batching >> beam.FlatMap(_numbered_batches, self.job)
            | "Deal out" >> beam.GroupByKey()
            | processing >> beam.FlatMap(_process, self.job, self.driver)
        )


class ScoreBundles(_JobTransform):
    """Takes the paths or s3:// URLs of bundles, one bundle each, and normalises and judges them."""

    job: ScoreJob

    def expand(self, bundles: beam.PCollection) -> beam.PCollection:
        located = bundles | "Read task and size" >> beam.Map(_survey)
        return self.in_batches(located, "Batch by task", "Normalise and judge")


class RescoreEpisodes(_JobTransform):
    """Takes episode ids, and judges those that are out of date from their stored tables."""

    job: RescoreJob

    def expand(self, episodes: beam.PCollection) -> beam.PCollection:
        return self.in_batches(episodes, "Batch by segment", "Judge")


class RebuildEpisodes(_JobTransform):
    """Takes episode ids, derives their tables again from the stored evidence, and judges them."""

    def __init__(self, job: RescoreJob, driver: Shared | None = None) -> None:
        super().__init__(replace(job, terms=replace(job.terms, rebuild=True)), driver)

    def expand(self, episodes: beam.PCollection) -> beam.PCollection:
        return self.in_batches(episodes, "Batch by segment", "Normalise and judge")


class Commit(_JobTransform):
    """Commits all that a job staged as one run, if it has a store, and gives its verdicts and rejections."""

    def expand(self, staged: beam.PCollection) -> beam.PCollection:
        return (
            staged
            | "Gather" >> _Gather()
            | "Commit" >> beam.FlatMap(lambda results, job: finish(job, results), self.job)
        )


class _Gather(beam.PTransform):  # type: ignore[misc]
    """All elements as one list. They are descriptors, so it is small."""

    def expand(self, elements: beam.PCollection) -> beam.PCollection:
        return (
            elements
            | beam.Map(lambda element: (0, element))
            | beam.GroupByKey()
            | beam.Map(lambda group: list(group[1]))
        )


def _survey(bundle: BundleLocation | str | Path) -> BundleLocation:
    return surveyed(bundle if isinstance(bundle, BundleLocation) else BundleLocation(str(bundle)))


# Beam checks these annotations as it builds the graph, and takes no subclass for a generic class.
def _numbered_batches(items: list[Any], job: Any) -> Iterable[tuple[int, list[Any]]]:
    return enumerate(job.batches(items))


def _process(numbered: tuple[int, Iterable[list[Any]]], job: Any, shared: Shared) -> Iterator[Staged]:
    """Each batch runs in a child process, so that a parser that crashes costs only its bundle."""
    number, batches = numbered
    driver: Driver = shared.acquire(Driver)
    with Pool() as own_pool:
        for batch in batches:
            try:
                staged = process_apart(job, batch, driver.pool or own_pool, driver.tick)
            except (AfteractionError, OSError) as error:
                staged = Staged(error=str(error))
            yield replace(staged, batch=number)
