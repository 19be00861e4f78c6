"""What one server serves, and on which terms."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

from anyio import CapacityLimiter
from fastapi import Depends, HTTPException, Request

from afteraction.api.scoring import with_warnings
from afteraction.pipelines.execution import Execution
from afteraction.pipelines.intake.admission import Admission
from afteraction.pipelines.intake.locations import BundleLocation
from afteraction.pipelines.jobs.rule_choice import remembered_overlay
from afteraction.pipelines.jobs.score import ScoreJob
from afteraction.pipelines.pool import Pool
from afteraction.pipelines.run import in_pool, run
from afteraction.schemas import limits
from afteraction.schemas.verdict import Rejection, Strictness, Verdict
from afteraction.verifiers.loading.rulebook import Overlay
from afteraction.warehouse.store import Store
from afteraction.web.access import Access, Token
from afteraction.web.metrics import Metrics
from afteraction.web.reloading import Reloaded
from afteraction.web.upload_queue import UploadQueue

_QUERIES_AT_ONCE = 4


@dataclass(frozen=True)
class UploadTerms:
    token: Token | None
    is_kept: bool
    # Default: the server's.
    strict: Strictness | None = None


class ServerState:
    def __init__(
        self, store: str, overlay: Overlay | None, admission: Admission | Reloaded[Admission], access: Access
    ) -> None:
        self.store = store
        self.access = access
        self.metrics = Metrics()
        self.pool = Pool()
        self.uploads = UploadQueue(self._score, Execution().width)
        # Users' queries have threads of their own, so that pages never wait behind them.
        self.query_slots = CapacityLimiter(_QUERIES_AT_ONCE)
        self._overlay = overlay
        self._admission = admission
        self.metrics.pending.set_function(lambda: self.uploads.pending)

    @property
    def admission(self) -> Admission:
        return self._admission.current() if isinstance(self._admission, Reloaded) else self._admission

    def stale_files(self) -> list[str]:
        """Which of its files have been edited into something that cannot be used."""
        stale = []
        for name, file in (("roster", self._admission), ("tokens", self.access.token_file)):
            if isinstance(file, Reloaded):
                file.current()
                stale += [name] * file.is_stale
        return stale

    def _score(self, paths: Sequence[Path], terms: UploadTerms) -> list[Verdict | Rejection]:
        admission, overlay = self.admission, self._overlay
        if token := terms.token:
            agents = frozenset(token.agents) if token.agents else None
            is_uploader = token.role == "upload"
            admission = replace(admission, submitter=token.submitter, agents=agents, conceals_roster=is_uploader)
        if not terms.is_kept:
            strict = admission.strict if terms.strict is None else terms.strict
            admission = replace(admission, strict=strict, admits_unlisted=True)
            with Store(self.store) as store:
                overlay = remembered_overlay(store) if overlay is None else overlay
        items = [BundleLocation(str(path), place) for place, path in enumerate(paths)]
        job = ScoreJob(store=self.store if terms.is_kept else None, overlay=overlay, admission=admission)
        outcome = run(job, items, in_pool(self.pool, limits.UPLOAD_SECONDS.value))
        results = list(with_warnings(job.results(outcome)))
        self.metrics.batch_size.observe(len(items))
        for result in results:
            self.metrics.results.labels(result.status).inc()
        return results

    def close(self) -> None:
        self.uploads.close()
        self.pool.stop()

    @contextmanager
    def store_with(self, episode: str) -> Iterator[Store]:
        with Store(self.store) as store:
            if not store.has_episode(episode):
                raise HTTPException(404, f"there is no episode {episode!r}; check its id")
            yield store


async def _server_of(request: Request) -> ServerState:
    site: ServerState = request.app.state.site
    return site


CurrentServer = Annotated[ServerState, Depends(_server_of)]
