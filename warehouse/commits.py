"""Adds a commit to a store: one create-if-absent write, in one optimistic loop that every operation shares."""

import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa

from afteraction.schemas.errors import StoreError
from afteraction.schemas.verdict import Amendment
from afteraction.schemas.version import VERSION
from afteraction.warehouse import garbage, layout, log
from afteraction.warehouse.log import Commit, Part, Segment
from afteraction.warehouse.parts import PartWriter
from afteraction.warehouse.results import MEASUREMENTS, VERDICT_HISTORY, Judgement
from afteraction.warehouse.storage import as_store_error
from afteraction.warehouse.store import Store
from afteraction.warehouse.workspace import Workspace, workspace

# Reading one verdict costs a look at the ids of its whole file.
PART_VERDICTS = 10_000
_CONVERTED_AT_ONCE = 2000


@dataclass
class Change:
    """What one commit adds. Every file that it names has been published already."""

    operation: str
    options: dict[str, Any] = field(default_factory=dict)
    evidence: set[str] = field(default_factory=set)
    segments: list[Segment] = field(default_factory=list)
    judgements: list[Judgement] = field(default_factory=list)
    measurements: Mapping[str, str] = field(default_factory=dict)
    results: list[Part] = field(default_factory=list)
    retired: list[str] = field(default_factory=list)
    amendments: Sequence[Amendment] = ()
    remembered_rules: str | None = None
    # For each episode that it judges, the commit that the store was at when its inputs were read.
    read_at: Mapping[str, int] = field(default_factory=dict)

    @property
    def is_empty(self) -> bool:
        parts = (self.evidence, self.segments, self.judgements, self.retired, self.amendments, self.remembered_rules)
        return not any(parts)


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
        self.committed_evidence: set[str] = set()

    def workspace(self) -> AbstractContextManager[Workspace]:
        return workspace(self.store.storage, self.writer)

    def commit(self, change: Change) -> int | None:
        """Commits all of a change, and gives its number. An empty one makes no commit. Raises Overtaken."""
        if change.is_empty:
            return None
        store = self.store
        results = self._publish_results(change)
        while True:
            store.refresh()
            self._check_current(change)
            commit = self._draft(change, results)
            if store.storage.create(layout.commit_name(commit.number), log.encode(commit), self.writer):
                self.committed_evidence |= change.evidence
                store.refresh()
                return commit.number

    def _check_current(self, change: Change) -> None:
        state = self.store.state
        suspects = [episode_id for episode_id, run in change.read_at.items() if run < state.run]
        standing = self.store.verdicts(suspects, []).to_pylist() if suspects else []
        judged_since = {row["episode_id"] for row in standing if row["run"] > change.read_at[row["episode_id"]]}
        if judged_since or not all(name in state.segments or name in state.results for name in change.retired):
            raise Overtaken(judged_since)

    def _publish_results(self, change: Change) -> list[Part]:
        verdicts = [judgement.row for judgement in change.judgements]
        measured = [{"question": question, "answer": answer} for question, answer in change.measurements.items()]
        # A verdict's run is known only once it is committed, so the commit gives it, and a lost race rewrites nothing.
        without_run = VERDICT_HISTORY.schema.remove(VERDICT_HISTORY.schema.get_field_index("run"))
        parts = []
        with self.workspace() as space:
            for table, schema, rows in (
                (VERDICT_HISTORY, without_run, verdicts),
                (MEASUREMENTS, MEASUREMENTS.schema, measured),
            ):
                for first in range(0, len(rows), PART_VERDICTS):
                    writer = PartWriter(space.folder, table.name)
                    for start in range(first, min(first + PART_VERDICTS, len(rows)), _CONVERTED_AT_ONCE):
                        writer.add(pa.Table.from_pylist(rows[start : start + _CONVERTED_AT_ONCE], schema))
                    parts.append(writer.finish())
            space.publish(parts)
        return parts

    def _draft(self, change: Change, results: Sequence[Part]) -> Commit:
        number = self.store.state.run + 1
        numbered = [p.model_copy(update={"run": number}) if p.table == VERDICT_HISTORY.name else p for p in results]
        return Commit(
            number=number,
            previous=self.store.state.head,
            operation=change.operation,
            at=datetime.now(UTC),
            scorer_version=VERSION,
            options=change.options,
            evidence=tuple(sorted(change.evidence)),
            segments=tuple(change.segments),
            results=(*change.results, *numbered),
            retired=tuple(change.retired),
            amendments=tuple(change.amendments),
            remembered_rules=change.remembered_rules,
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
def writing(store: Store, writer: str | None = None) -> Iterator[Transaction]:
    """Gives a transaction, of a new writer or of one that has begun. What it leaves uncommitted is then removed."""
    transaction = Transaction(store, writer or begin_writing(store))
    try:
        with as_store_error(store.location, "write to the store"):
            yield transaction
    finally:
        # What cannot be tidied now is left for the next writer, and must not hide the outcome.
        with suppress(OSError, StoreError):
            garbage.collect(store, transaction.writer, transaction.committed_evidence)
