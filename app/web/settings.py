"""What one server serves, and on which terms."""

import threading
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

from anyio import CapacityLimiter
from fastapi import Depends, HTTPException, Request

from afteraction.api.reporting import all_tallies
from afteraction.api.scoring import with_warnings
from afteraction.pipelines.execution import Execution
from afteraction.pipelines.intake.admission import NEW_AGENT_NAME, Admission
from afteraction.pipelines.intake.locations import BundleLocation
from afteraction.pipelines.jobs.rule_choice import remembered_overlay
from afteraction.pipelines.jobs.score import ScoreJob
from afteraction.pipelines.pool import Pool
from afteraction.pipelines.run import in_pool, run
from afteraction.schemas import limits
from afteraction.schemas.verdict import Rejection, Strictness, Verdict
from afteraction.verifiers.analysis.reports import ReportRow, summarise
from afteraction.verifiers.analysis.selection import Selection
from afteraction.verifiers.loading.rulebook import Overlay
from afteraction.warehouse.store import Store
from afteraction.web.access import Access
from afteraction.web.agent_names import Holders, all_holders, holders_by_upload, names_of
from afteraction.web.metrics import Metrics
from afteraction.web.rejections import Rejections
from afteraction.web.reloading import Reloaded
from afteraction.web.tokens import Token
from afteraction.web.upload_queue import UploadQueue

_QUERIES_AT_ONCE = 4
_LATEST_UPLOADS = 200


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
        self.rejections = Rejections(store)
        # The ids that each submitter has posted lately. A maintainer's upload page lists only these.
        self.latest_uploads: dict[str | None, deque[str]] = defaultdict(lambda: deque(maxlen=_LATEST_UPLOADS))
        self._holders_by_upload: Holders = {}
        self._new_name_lock = threading.Lock()
        # The leaderboard, and the run that it is of.
        self._ranked: tuple[int, list[ReportRow]] = (0, [])
        self._overlay = overlay
        self._admission = admission
        self.metrics.pending.set_function(lambda: self.uploads.pending)

    @property
    def admission(self) -> Admission:
        return self._admission.current() if isinstance(self._admission, Reloaded) else self._admission

    def stale_files(self) -> list[str]:
        """Which of its files have been edited into something that cannot be used, in whole or in part."""
        stale = []
        if isinstance(self._admission, Reloaded):
            self._admission.current()
            stale += ["roster"] * self._admission.is_stale
        if self.access.token_file:
            self.access.token_file.current()
            stale += ["tokens"] * bool(self.access.token_file.faults)
        return stale

    def leaderboard(self, store: Store) -> list[ReportRow]:
        """The report by agent. It is worked out once for each commit, however often entrants ask."""
        run_number, rows = self._ranked
        if run_number != store.state.run:
            rows = summarise(all_tallies(store, Selection()), ["agent"], 1, {})
            self._ranked = (store.state.run, rows)
        return rows

    def _score(self, paths: Sequence[Path], terms: UploadTerms) -> list[Verdict | Rejection]:
        admission = self.admission
        # The token may have been revoked or changed while its uploads waited.
        token = self.access.token_for(terms.token.token.encode()) if terms.token else None
        if token:
            agents = frozenset(token.agents) if token.agents else None
            is_uploader = token.role == "upload"
            admission = replace(admission, submitter=token.submitter, agents=agents, conceals_roster=is_uploader)
        if token and token.role == "upload" and token.agents is None:
            results = self._judge_guarding_names(paths, terms, admission, token.submitter)
        else:
            results = self._judge(paths, terms, admission)
        self.metrics.batch_size.observe(len(paths))
        for result in results:
            self.metrics.results.labels(result.status).inc()
        return results

    def _judge_guarding_names(
        self, paths: Sequence[Path], terms: UploadTerms, admission: Admission, submitter: str
    ) -> list[Verdict | Rejection]:
        """Bundles under a new agent's name are judged for one submitter at a time, so that two cannot both take it."""
        results = self._judge(paths, terms, self._with_names(admission, submitter))
        places = [
            place
            for place, result in enumerate(results)
            if isinstance(result, Rejection) and result.reason == NEW_AGENT_NAME
        ]
        if places:
            with self._new_name_lock:
                with Store(self.store) as store:
                    self._holders_by_upload = holders_by_upload(store)
                taking_names = replace(self._with_names(admission, submitter), own_names=None)
                retried = self._judge([paths[place] for place in places], terms, taking_names)
            for place, result in zip(places, retried, strict=True):
                results[place] = result
        return results

    def _with_names(self, admission: Admission, submitter: str) -> Admission:
        holders = all_holders(self._holders_by_upload, self.access.tokens, admission.roster)
        own = names_of(submitter, holders)
        return replace(admission, own_names=own, taken_names=frozenset(holders) - own)

    def _judge(self, paths: Sequence[Path], terms: UploadTerms, admission: Admission) -> list[Verdict | Rejection]:
        overlay = self._overlay
        if not terms.is_kept:
            strict = admission.strict if terms.strict is None else terms.strict
            admission = replace(admission, strict=strict, admits_unlisted=True)
            with Store(self.store) as store:
                overlay = remembered_overlay(store) if overlay is None else overlay
        items = [BundleLocation(str(path), place) for place, path in enumerate(paths)]
        job = ScoreJob(store=self.store if terms.is_kept else None, overlay=overlay, admission=admission)
        outcome = run(job, items, in_pool(self.pool, limits.UPLOAD_SECONDS.value))
        return list(with_warnings(job.results(outcome)))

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
