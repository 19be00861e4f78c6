"""Scoring bundles, into a store or by themselves."""

import logging
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from afteraction.api.arguments import StrPath, admission, checked_overlay, store_location
from afteraction.pipelines.beam.options import Execution, Progress, no_progress
from afteraction.pipelines.beam.running import run
from afteraction.pipelines.intake.admission import Admission
from afteraction.pipelines.intake.locations import BundleLocation, find_bundles, surveyed
from afteraction.pipelines.jobs.job import commit, process_apart
from afteraction.pipelines.jobs.score import ScoreJob
from afteraction.pipelines.pool import Pool, no_tick
from afteraction.schemas.errors import BundleRejected
from afteraction.schemas.verdict import Rejection, Strictness, Verdict
from afteraction.verifiers.loading.rulebook import Overlay
from afteraction.warehouse.commits import writing
from afteraction.warehouse.storage import s3_url
from afteraction.warehouse.store import Store


def score(
    bundles: StrPath | Iterable[StrPath],
    *,
    store: StrPath | None = None,
    rules: StrPath | None = None,
    strict: Strictness = False,
    roster: StrPath | None = None,
    trust: StrPath | Sequence[StrPath] = (),
    execution: Execution | None = None,
    progress: Progress = no_progress,
) -> list[Verdict | Rejection]:
    """Stores and judges bundles, or folders of them. Gives a result for each, in order.

    `roster` is the maintainer's list of episodes, and `trust` the public keys of which one must have sealed each.
    """
    overlay = checked_overlay(rules)
    terms = admission(overlay, strict, roster, trust)
    found = find_bundles(_listed(bundles))
    # Workers have working folders of their own.
    located = [item if s3_url(item.where) else replace(item, where=str(Path(item.where).absolute())) for item in found]
    with Store(store_location(store), create=True) as opened, writing(opened) as transaction:
        job = ScoreJob(store=opened.location, writer=transaction.writer, overlay=overlay, admission=terms)
        staged = run(job, located, execution or Execution(), progress, is_small=len(found) == 1)
        results = job.results(opened, commit(job, transaction, staged)[0])
    warn_of_unlisted_sources(results)
    return [_named_as_given(result, item) for result, item in zip(results, found, strict=True)]


def score_apart(
    items: Sequence[BundleLocation],
    store: str | None,
    overlay: Overlay | None,
    terms: Admission,
    pool: Pool,
    seconds: float | None = None,
) -> list[Verdict | Rejection]:
    """Scores uploads in the pool's children, so that none can bring this process down, and commits them together."""
    if store is None:
        job = ScoreJob(store=None, overlay=overlay, admission=terms, threads=1)
        return job.results(None, [process_apart(job, items, pool, no_tick, seconds)])
    with Store(store) as opened, writing(opened) as transaction:
        job = ScoreJob(store=opened.location, writer=transaction.writer, overlay=overlay, admission=terms, threads=1)
        batches = [items] if len(items) == 1 else job.batches([surveyed(item) for item in items])
        staged = [process_apart(job, batch, pool, no_tick, seconds) for batch in batches]
        return job.results(opened, commit(job, transaction, staged)[0])


def _listed(bundles: StrPath | Iterable[StrPath]) -> Iterable[StrPath]:
    return [bundles] if isinstance(bundles, str | os.PathLike) else bundles


def _named_as_given(result: Verdict | Rejection, item: BundleLocation) -> Verdict | Rejection:
    if isinstance(result, Verdict):
        return result
    return Rejection(bundle=item.where.encode(errors="replace").decode(), reason=result.reason)


def score_bundles(
    bundles: Iterable[StrPath], *, rules: StrPath | None = None, strict: Strictness = False
) -> list[Verdict | Rejection]:
    """Judges bundles together in this process, with no store. Gives a result for each, in order."""
    overlay = checked_overlay(rules)
    job = ScoreJob(store=None, overlay=overlay, admission=admission(overlay, strict, None, ()))
    located = [_one_bundle(bundle, place) for place, bundle in enumerate(_listed(bundles))]
    batches = [located] if len(located) < 2 else job.batches([surveyed(item) for item in located])
    results = job.results(None, [job.process(batch, no_tick) for batch in batches])
    warn_of_unlisted_sources(results)
    return results


def _one_bundle(bundle: StrPath, place: int) -> BundleLocation:
    found = find_bundles([bundle])
    if len(found) > 1:
        raise BundleRejected(f"{bundle} holds {len(found)} bundles; give one")
    return replace(found[0], place=place)


def _accepted(result: Verdict | Rejection) -> Verdict:
    if isinstance(result, Rejection):
        raise BundleRejected(f"{result.bundle}: {result.reason}")
    return result


def score_bundle(bundle: StrPath, *, rules: StrPath | None = None, strict: Strictness = False) -> Verdict:
    """Judges one bundle in this process, with no store. Raises BundleRejected."""
    return _accepted(score_bundles([bundle], rules=rules, strict=strict)[0])


def reward(bundle: StrPath, *, rules: StrPath | None = None, strict: Strictness = False) -> float | None:
    """A bundle's `score_min`. None means that the harness set the task up wrongly, and the episode should be dropped.

    For training, pass `strict="captured"`: an agent then never gains by spoiling a log that was being captured.
    """
    return score_bundle(bundle, rules=rules, strict=strict).score_min


def rewards(
    bundles: Iterable[StrPath], *, rules: StrPath | None = None, strict: Strictness = False
) -> list[float | None]:
    """Each bundle's `reward`, in order. Together they cost far less than one by one. Raises BundleRejected."""
    return [_accepted(result).score_min for result in score_bundles(bundles, rules=rules, strict=strict)]


def warn_of_unlisted_sources(results: Iterable[Verdict | Rejection]) -> None:
    """Says once when plain strictness pays nothing, for want of sources that no harness set out to capture."""
    sources = set()
    for verdict in results:
        if isinstance(verdict, Verdict) and verdict.strict and verdict.status == "inconclusive" and verdict.earned:
            sources |= {source for item in verdict.unaudited if item.required for source in item.unlisted}
    if fresh := sources - _warned_of():
        _warned_of().update(fresh)
        logging.getLogger("afteraction").warning(
            "strict scoring gives score_min 0 for want of sources that the bundles never listed: %s."
            ' Capture them, or use --strict-captured (in Python, strict="captured")',
            "; ".join(sorted(fresh)),
        )


@cache
def _warned_of() -> set[str]:
    return set()
