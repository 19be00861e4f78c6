"""Adds a commit to a store: one create-if-absent write, in one optimistic loop that every operation shares."""

import time
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from afteraction.schemas.errors import StoreError
from afteraction.schemas.verdict import Amendment
from afteraction.schemas.version import VERSION
from afteraction.warehouse import garbage, layout, log
from afteraction.warehouse.log import ROSTER_OPTION, Commit, Part, Removal, Segment
from afteraction.warehouse.results import VERDICT_HISTORY
from afteraction.warehouse.storage import as_store_error
from afteraction.warehouse.store import Store
from afteraction.warehouse.workspace import Workspace, workspace

# How long a writer waits for an erasure that is deleting a raw file which it brings.
PURGE_WAIT_SECONDS = 120


@dataclass
class Change:
    """What one commit adds. Every file that it names has been published already."""

    operation: str
    options: dict[str, Any] = field(default_factory=dict)
    evidence: set[str] = field(default_factory=set)
    segments: list[Segment] = field(default_factory=list)
    results: list[Part] = field(default_factory=list)
    retired: list[str] = field(default_factory=list)
    amendments: list[Amendment] = field(default_factory=list)
    remembered_rules: str | None = None
    # For each episode that it judges, the commit that the store was at when its inputs were read.
    read_at: dict[str, int] = field(default_factory=dict)
    key: str | None = None
    removal: Removal | None = None
    purged: list[int] = field(default_factory=list)

    @property
    def is_empty(self) -> bool:
        parts = (self.evidence, self.segments, self.results, self.retired, self.amendments, self.remembered_rules)
        return not (any(parts) or self.purged)


class Overtaken(Exception):
    """Another writer has judged some of a change's episodes, or replaced files that it retires. Nothing was stored."""

    def __init__(self, episodes: set[str]) -> None:
        super().__init__(episodes)
        self.episodes = episodes


class Transaction:
    """One writer's hold on a store. Its workers publish files under its name, and it alone commits them."""

    def __init__(self, store: Store, writer: str) -> None:
        self.store = store
        self.writer = writer
        # Workers on Beam write under names of their own, which end with this transaction.
        self.batch_writers: set[str] = set()
        self.committed_evidence: set[str] = set()

    def workspace(self) -> AbstractContextManager[Workspace]:
        return workspace(self.store.storage, self.writer)

    def commit(self, change: Change) -> int | None:
        """Commits all of a change, and gives its number. An empty one makes no commit. Raises Overtaken."""
        if change.is_empty:
            return None
        store = self.store
        prepared_at = store.state.run
        while True:
            store.refresh()
            self._check_erasures(change, prepared_at)
            self._check_current(change)
            commit = self._draft(change)
            if store.storage.create(layout.commit_name(commit.number), log.encode(commit), self.writer):
                self.committed_evidence |= change.evidence
                store.refresh()
                return commit.number

    def find_commit(self, key: str | None, after: int) -> int | None:
        """The number of the commit with this key, if the store has one after that run."""
        later = max(0, self.store.state.run - after) if key else 0
        for commit in islice(self.store.latest_commits(), later):
            if commit.key == key:
                self.committed_evidence.update(commit.evidence)
                return commit.number
        return None

    def _check_erasures(self, change: Change, prepared_at: int) -> None:
        """No commit may name a raw file from when an erasure dooms it until it has been deleted and brought anew."""
        store = self.store
        if any(run > prepared_at for run in store.state.erasures):
            raise Overtaken(set())
        if change.removal:
            for commit in islice(store.latest_commits(), store.state.run - prepared_at):
                has_new_roster = commit.options.get(ROSTER_OPTION) in commit.evidence
                if has_new_roster or not set(commit.evidence).isdisjoint(change.removal.evidence):
                    raise Overtaken(set())
        for run, purged_in in list(store.state.erasures.items()):
            early = {episode for episode, read_at in change.read_at.items() if not purged_in or read_at < purged_in}
            if early and not change.evidence.isdisjoint(log.removal_of(store.storage, run).evidence):
                self._wait_for_purge(run)
                raise Overtaken(early)

    def _wait_for_purge(self, run: int) -> None:
        deadline = time.monotonic() + PURGE_WAIT_SECONDS
        while self.store.state.erasures[run] is None:
            if time.monotonic() > deadline:
                cause = f"the erasure of run {run} has yet to delete a file that this work brings again"
                raise StoreError(f"{self.store.location}: {cause}; run that `afteraction erase` again, and then this")
            time.sleep(0.2)
            self.store.refresh()

    def _check_current(self, change: Change) -> None:
        state = self.store.state
        suspects = [episode_id for episode_id, run in change.read_at.items() if run < state.run]
        standing = self.store.verdicts(suspects, []).to_pylist() if suspects else []
        judged_since = {row["episode_id"] for row in standing if row["run"] > change.read_at[row["episode_id"]]}
        judged_since |= self.store.erased(suspects) if suspects else set()
        if judged_since or not all(name in state.segments or name in state.results for name in change.retired):
            raise Overtaken(judged_since)

    def _draft(self, change: Change) -> Commit:
        number = self.store.state.run + 1
        results = []
        for part in change.results:
            # Merged verdicts have their runs in their file.
            is_new = part.table == VERDICT_HISTORY.name and change.operation not in log.REWRITING_OPERATIONS
            results.append(part.model_copy(update={"run": number}) if is_new else part)
        return Commit(
            number=number,
            previous=self.store.state.head,
            operation=change.operation,
            at=datetime.now(UTC),
            scorer_version=VERSION,
            options=change.options,
            evidence=tuple(sorted(change.evidence)),
            segments=tuple(change.segments),
            results=tuple(results),
            retired=tuple(change.retired),
            amendments=tuple(change.amendments),
            remembered_rules=change.remembered_rules,
            key=change.key,
            removal=change.removal,
            purged=tuple(change.purged),
        )


def begin_writing(store: Store, *, outlives_process: bool = False) -> str:
    """Announces a new writer, and gives its name. One that outlives this process is given up only by its age."""
    if store.lease is None:
        raise StoreError(f"{store.location} cannot be written; check its permissions and the free space")
    writer = uuid.uuid4().hex if outlives_process else store.lease.name
    with as_store_error(store.location, "write to the store"), store.storage.tidying():
        store.storage.begin_writing(writer)
    return writer


@contextmanager
def writing(store: Store) -> Iterator[Transaction]:
    """Gives a new writer's transaction. If it fails it removes nothing, and a later writer tidies up."""
    transaction = Transaction(store, begin_writing(store))
    with as_store_error(store.location, "write to the store"):
        yield transaction
    # What cannot be tidied now is left for the next writer, and must not hide the outcome.
    with suppress(OSError, StoreError):
        garbage.collect(store, transaction.writer, transaction.batch_writers, transaction.committed_evidence)
