"""Scoring bundles as they are dropped into a folder."""

import logging
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

from afteraction.api.arguments import StrPath, admission, checked_overlay, store_location
from afteraction.api.scoring import with_warnings
from afteraction.collectors.live.follow import FolderChanges
from afteraction.pipelines.intake.admission import Admission
from afteraction.pipelines.intake.inbox import Inbox, leads_outside
from afteraction.pipelines.intake.locations import BundleLocation, bundles_at
from afteraction.pipelines.jobs.score import ScoreJob
from afteraction.pipelines.pool import Pool
from afteraction.pipelines.run import in_pool, run
from afteraction.schemas import limits
from afteraction.schemas.errors import ScratchError, UsageError
from afteraction.schemas.verdict import Rejection, Strictness, Verdict
from afteraction.verifiers.loading.rulebook import Overlay
from afteraction.warehouse.store import Store

_LOOK_EVERY_S = 5.0


def watch(
    inbox: StrPath,
    *,
    store: StrPath | None = None,
    rules: StrPath | None = None,
    strict: Strictness = False,
    roster: StrPath | None = None,
    trust: StrPath | Sequence[StrPath] = (),
    settle_s: float = 2.0,
    patience_s: float = 120.0,
    once: bool = False,
    stop: threading.Event | None = None,
) -> Iterator[Verdict | Rejection]:
    """Gives a result for each new upload, until `stop` is set or, with `once`, none is left.

    Accepted uploads stay where they are. Rejected ones move to `rejected/`, each beside its reason.
    """
    folder = Path(inbox)
    if not folder.is_dir():
        raise UsageError(f"{folder} is not a folder; create it first")
    overlay = checked_overlay(rules)
    admission(overlay, strict, roster, trust)
    pause = stop or threading.Event()
    with Store(store_location(store), create=True) as opened:
        location = opened.location
    with closing(FolderChanges(folder, recursive=True)) as changes, Pool() as pool:
        uploads = Inbox(folder, settle_s, settle_s if once else patience_s, pool)
        while not pause.is_set():
            if ready := uploads.ready():
                try:
                    # Read again for each burst, so that the maintainer can add to the roster meanwhile.
                    terms = admission(overlay, strict, roster, trust)
                    results = _score_burst(uploads, ready, location, overlay, terms, pool)
                except (UsageError, ScratchError) as error:
                    if once:
                        raise
                    logging.getLogger(__name__).warning("%s; uploads wait until that is mended", error)
                    pause.wait(_LOOK_EVERY_S)
                    continue
                yield from results
            elif once and not uploads.is_waiting:
                return
            # Sleeping through a burst's events gathers it into one batch.
            pause.wait(min(settle_s / 2, 1))
            changes.wait(0 if uploads.is_waiting or once or stop else _LOOK_EVERY_S)


def _score_burst(
    uploads: Inbox, ready: Sequence[Path], store: str, overlay: Overlay | None, terms: Admission, pool: Pool
) -> list[Verdict | Rejection]:
    """Gives the rejections, and the verdicts of those episodes that the store did not have."""
    found = [bundle for upload in ready for bundle in ([upload] if upload.is_symlink() else bundles_at(upload))]
    inside = [bundle for bundle in found if not leads_outside(bundle, uploads.folder)]
    items = [BundleLocation(str(bundle.absolute()), place) for place, bundle in enumerate(inside)]
    with Store(store) as before:
        seconds = limits.UPLOAD_SECONDS.value * len(items)
        job = ScoreJob(store=store, overlay=overlay, admission=terms)
        scored = list(with_warnings(job.results(run(job, items, in_pool(pool, seconds))))) if items else []
        known = set(before.bundle_digests({item.episode_id for item in scored if isinstance(item, Verdict)}).values())
    for upload in ready:
        uploads.handled(upload)
    by_bundle = dict(zip(inside, scored, strict=True))
    results: list[Verdict | Rejection] = []
    for bundle in found:
        result = by_bundle.get(bundle) or Rejection(bundle="", reason="it is a link; upload a copy")
        if isinstance(result, Rejection):
            uploads.set_aside(bundle, result.reason)
            results.append(Rejection(bundle=str(bundle).encode(errors="replace").decode(), reason=result.reason))
        elif result.bundle_digest not in known:
            known.add(result.bundle_digest)
            results.append(result)
    return results
