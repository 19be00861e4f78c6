"""Scoring bundles, into a store or by themselves."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from afteraction.api.arguments import StrPath, admission, checked_overlay, store_location
from afteraction.pipelines.execution import Execution, Progress, no_progress
from afteraction.pipelines.intake.locations import BundleLocation, find_bundles, is_missing
from afteraction.pipelines.jobs.score import ScoreJob, is_small
from afteraction.pipelines.run import in_this_process, run, workers_for
from afteraction.schemas import limits
from afteraction.schemas.errors import AfteractionError, BundleRejected
from afteraction.schemas.verdict import Rejection, Strictness, Verdict
from afteraction.system.forks import no_fork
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
    return list(score_lazily(bundles, store, rules, strict, roster, trust, execution, progress))


def score_lazily(
    bundles: StrPath | Iterable[StrPath],
    store: StrPath | None,
    rules: StrPath | None,
    strict: Strictness,
    roster: StrPath | None,
    trust: StrPath | Sequence[StrPath],
    execution: Execution | None,
    progress: Progress,
) -> Iterator[Verdict | Rejection]:
    """Does all the work of `score` at once. The results are then read from the store as they are asked for."""
    overlay = checked_overlay(rules)
    job = ScoreJob(store=None, overlay=overlay, admission=admission(overlay, strict, roster, trust))
    location = store_location(store)
    found = find_bundles(_listed(bundles))
    # Workers have working folders of their own.
    located = [item if s3_url(item.where) else replace(item, where=str(Path(item.where).absolute())) for item in found]
    workers = workers_for(execution, is_small=is_small(located))
    if found and all(map(is_missing, found)):
        # A mistyped path must leave no store behind.
        workers = in_this_process
    else:
        with Store(location, create=True) as opened:
            job = replace(job, store=opened.location)
    results = with_warnings(job.results(run(job, located, workers, progress)))
    return (_named_as_given(result, item) for result, item in zip(results, found, strict=True))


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
    # The caller's iterator may itself be waiting for a fork.
    given = list(_listed(bundles))
    with no_fork():
        overlay = checked_overlay(rules)
        job = ScoreJob(store=None, overlay=overlay, admission=admission(overlay, strict, None, ()))
        located = [_one_bundle(bundle, place) for place, bundle in enumerate(given)]
        return list(with_warnings(job.results(run(job, located, in_this_process))))


def _result_for_each(bundles: list[StrPath], rules: StrPath | None, strict: Strictness) -> list[Verdict | Rejection]:
    """Halves a batch that fails, until the bundle at fault is alone. Bad rules and a failing machine still raise."""
    try:
        return score_bundles(bundles, rules=rules, strict=strict)
    except BundleRejected as error:
        reason = str(error)
    except (AfteractionError, OSError):
        raise
    except Exception as error:  # noqa: BLE001 - a bug that one bundle brings out must not cost the others
        reason = f"it could not be scored ({error!r:.200}); {limits.REPORT_THIS}"
    if len(bundles) <= 1:
        return [Rejection(bundle=str(bundle).encode(errors="replace").decode(), reason=reason) for bundle in bundles]
    middle = len(bundles) // 2
    return _result_for_each(bundles[:middle], rules, strict) + _result_for_each(bundles[middle:], rules, strict)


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


def rewards_or_rejections(
    bundles: Iterable[StrPath], *, rules: StrPath | None = None, strict: Strictness = False
) -> list[float | Rejection | None]:
    """Like `rewards`, but a bundle that cannot be scored gives a Rejection, and costs the others nothing."""
    results = _result_for_each(list(_listed(bundles)), rules, strict)
    return [result.score_min if isinstance(result, Verdict) else result for result in results]


def with_warnings(results: Iterable[Verdict | Rejection]) -> Iterator[Verdict | Rejection]:
    """Passes the results on. Then says once if strictness paid nothing for want of sources that no bundle listed."""
    sources = set()
    for verdict in results:
        if isinstance(verdict, Verdict) and verdict.strict and verdict.status == "inconclusive" and verdict.earned:
            sources |= {source for item in verdict.unaudited if item.required for source in item.unlisted}
        yield verdict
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
