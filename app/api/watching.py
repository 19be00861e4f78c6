"""Scoring bundles as they are dropped into a folder."""

import logging
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

from afteraction.api.arguments import StrPath, admission, checked_overlay, store_path
from afteraction.api.scoring import score_admitted
from afteraction.collectors.live.follow import Bell
from afteraction.pipelines.intake.admission import Admission
from afteraction.pipelines.intake.bundles import find_bundles
from afteraction.pipelines.intake.inbox import Inbox, leads_outside
from afteraction.pipelines.jobs.planning import Overlay
from afteraction.schemas.errors import UsageError
from afteraction.schemas.verdict import Rejection, Verdict
from afteraction.warehouse.store import Store

_LOOK_EVERY_S = 5.0


def watch(
    inbox: StrPath,
    *,
    store: StrPath | None = None,
    rules: StrPath | None = None,
    strict: bool = False,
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
    overlay, uploads = checked_overlay(rules), Inbox(folder, settle_s, settle_s if once else patience_s)
    admission(overlay, strict, roster, trust)
    with Store(store_path(store), create=True) as opened:
        known = set(opened.state.bundle_digests.values())
    with closing(Bell(folder, recursive=True)) as bell:
        while not (stop and stop.is_set()):
            if ready := uploads.ready():
                try:
                    # Read again for each burst, so that the maintainer can add to the roster meanwhile.
                    terms = admission(overlay, strict, roster, trust)
                except UsageError as error:
                    if once:
                        raise
                    logging.getLogger(__name__).warning("%s; uploads wait until that is mended", error)
                    (stop or threading.Event()).wait(_LOOK_EVERY_S)
                    continue
                yield from _unknown(_score_burst(uploads, ready, store, overlay, terms), known)
            elif once and not uploads.is_waiting:
                return
            # Sleeping through a burst's events gathers it into one batch.
            (stop or threading.Event()).wait(min(settle_s / 2, 1))
            bell.wait(0 if uploads.is_waiting or once or stop else _LOOK_EVERY_S)


def _score_burst(
    uploads: Inbox, ready: Sequence[Path], store: StrPath | None, overlay: Overlay | None, terms: Admission
) -> Iterator[Verdict | Rejection]:
    found = [bundle for upload in ready for bundle in ([upload] if upload.is_symlink() else find_bundles([upload]))]
    inside = [bundle for bundle in found if not leads_outside(bundle, uploads.folder)]
    results = dict(zip(inside, score_admitted(inside, store, overlay, terms), strict=True))
    for upload in ready:
        uploads.handled(upload)
    for bundle in found:
        result = results.get(bundle) or Rejection(bundle=str(bundle), reason="it is a link; upload a copy")
        if isinstance(result, Rejection):
            uploads.set_aside(bundle, result.reason)
        yield result


def _unknown(results: Iterator[Verdict | Rejection], known: set[str]) -> Iterator[Verdict | Rejection]:
    """Leaves out the bundles whose digests are known, and adds the others' to them."""
    for result in results:
        if isinstance(result, Rejection):
            yield result
        elif result.bundle_digest not in known:
            known.add(result.bundle_digest)
            yield result
