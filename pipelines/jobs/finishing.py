"""Ends a job in whichever process has all its results, as a step of a user's own pipeline does."""

from collections.abc import Sequence
from typing import Any

from afteraction.pipelines.jobs.job import Job, Staged, commit, raise_any_error
from afteraction.pipelines.jobs.score import ScoreJob
from afteraction.schemas.verdict import Rejection, Verdict
from afteraction.warehouse.commits import writing
from afteraction.warehouse.store import Store


def finish(job: Job[Any], staged: Sequence[Staged]) -> Sequence[Verdict | Rejection]:
    """Commits the results if the job writes. Gives each bundle's result, or each new verdict of a stored episode."""
    raise_any_error(staged)
    if job.store is None or job.writer is None:
        return _results(job, None, staged)
    with Store(job.store) as store:
        # A runner may repeat this step, after the first attempt has ended the writer.
        store.storage.begin_writing(job.writer)
        with writing(store, job.writer) as transaction:
            return _results(job, store, commit(job, transaction, staged)[0])


def _results(job: Job[Any], store: Store | None, staged: Sequence[Staged]) -> Sequence[Verdict | Rejection]:
    if isinstance(job, ScoreJob):
        return job.results(store, staged)
    failures = [Rejection(bundle=id_, reason=why) for results in staged for id_, why in results.failures.items()]
    return [*(judgement.verdict for results in staged for judgement in results.judgements), *failures]
