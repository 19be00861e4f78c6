"""A store, seen at one commit, and the transaction that adds the next."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

import orjson
import pyarrow as pa
import pyarrow.compute as pc

from afteraction.schemas.errors import StoreError, UsageError
from afteraction.schemas.validation import suggestion
from afteraction.schemas.verdict import Amendment
from afteraction.schemas.version import VERSION
from afteraction.warehouse import files, log
from afteraction.warehouse.evidence import Vault
from afteraction.warehouse.log import Commit, Part, Segment, State
from afteraction.warehouse.results import MEASUREMENTS, VERDICT_HISTORY, Judgement
from afteraction.warehouse.segments import PartWriter, SegmentTables, read_parts, staged_in

# Lists the files that a commit is moving into the store, in case it never finishes.
_INTENT = "intent.json"


@dataclass(frozen=True)
class Parts:
    """Finds a Parquet file in the store, or in one writer's staging folder. It can be sent to workers."""

    root: Path
    staging: Path | None = None

    def __call__(self, part: Part) -> Path:
        if self.staging and (staged := staged_in(self.staging)(part)).exists():
            return staged
        return self.root / files.segment_name(part.sha256)


class Store:
    """Stays at the commit that was newest when it was opened, whatever others write meanwhile."""

    def __init__(self, root: Path, *, create: bool = False) -> None:
        self.root = root.absolute()
        if create:
            files.create(self.root)
        self.state = State()
        self.locate = Parts(self.root)
        self.vault = Vault(self.root)
        self.lease: files.Lease | None = None
        with files.as_store_error(self.root, "open the store"):
            files.check_format(self.root)
            # On read-only media there is no lease to be had, and nothing can be compacted away either.
            with suppress(OSError):
                self.lease = files.Lease(self.root)
            try:
                log.catch_up(self.root, self.state)
            except StoreError:
                self.close()
                raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self.lease:
            self.lease.end()
            self.lease = None

    def segments_of(self, episodes: Collection[str]) -> list[Segment]:
        wanted = set(episodes)
        return [segment for segment in self.state.segments.values() if not wanted.isdisjoint(segment.episodes)]

    def tables_of(self, episodes: Collection[str]) -> SegmentTables:
        return SegmentTables(self.segments_of(episodes), self.locate, episodes)

    def read(
        self, table: str, episodes: Collection[str] | None = None, columns: Sequence[str] | None = None
    ) -> pa.Table:
        parts = self.state.parts()
        if episodes is not None and table != VERDICT_HISTORY.name:
            parts = [part for segment in self.segments_of(episodes) for part in segment.parts]
        return read_parts(table, parts, self.locate, episodes, columns)

    def verdicts(
        self, episodes: Collection[str] | None = None, columns: Sequence[str] | None = None, run: int | None = None
    ) -> pa.Table:
        """Each episode's row of `verdict_history` as it stands, or as it stood after `run`."""
        wanted = None if columns is None else list(dict.fromkeys(["episode_id", "run", *columns]))
        history = self.read(VERDICT_HISTORY.name, episodes, wanted)
        if run is not None:
            history = history.filter(pc.less_equal(history["run"], run))
        ids = history["episode_id"].to_pylist()
        latest = {ids[index]: index for index in pc.sort_indices(history["run"]).to_pylist()}
        return history.take(pa.array(list(latest.values()), pa.int64()))

    def measurements(self) -> dict[str, str]:
        rows = self.read(MEASUREMENTS.name)
        return dict(zip(rows["question"].to_pylist(), rows["answer"].to_pylist(), strict=True))

    def require_episode(self, episode_id: str) -> None:
        if episode_id not in self.state.bundle_digests:
            remedy = suggestion(episode_id, list(self.state.bundle_digests)[-2000:])
            raise StoreError(f"{self.root} has no episode {episode_id!r}; {remedy}")

    def require_run(self, run: int | None) -> None:
        if run is not None and not 0 <= run <= len(self.state.commits):
            raise UsageError(f"there is no run {run}; this store has 1 to {len(self.state.commits)}, listed in `runs`")

    @contextmanager
    def transaction(self) -> Iterator["Transaction"]:
        if self.lease is None:
            raise StoreError(f"{self.root} cannot be written; check its permissions and the free space")
        staging = self.lease.staging
        try:
            with files.as_store_error(self.root, "write to the store"):
                with files.commit_lock(self.root):
                    log.catch_up(self.root, self.state)
                    self.collect_garbage()
                staging.mkdir(parents=True)
                yield Transaction(self, staging)
        finally:
            # A folder with an intent tells the next writer which files a failed commit left in the store.
            if not (staging / _INTENT).exists():
                files.remove_folder(staging)

    def collect_garbage(self) -> None:
        """Removes what dead writers left behind, and retired files once no reader can need them.

        Call it under the commit lock, at the newest commit.
        """
        others = files.live_leases(self.root) - {self.lease.name if self.lease else ""}
        abandoned = [folder for folder in files.staging_folders(self.root) if folder.name not in others]
        # A running writer may have skipped staging a file because it saw one of these in the store.
        if others:
            abandoned = [folder for folder in abandoned if not (folder / _INTENT).exists()]
            if self.lease and (self.lease.staging / _INTENT).exists():
                self.lease.staging.rename(self.lease.staging.with_name(f"failed-{datetime.now(UTC).timestamp()}"))
        elif unneeded := self.leftovers():
            files.remove(self.root, unneeded - self.state.live_files())
        for folder in abandoned:
            files.remove_folder(folder)

    def leftovers(self) -> set[str]:
        """Files that may lawfully be in the store with no commit needing them."""
        names = set(map(files.segment_name, self.state.retired_parts))
        for folder in files.staging_folders(self.root):
            with suppress(FileNotFoundError, orjson.JSONDecodeError):
                names.update(orjson.loads((folder / _INTENT).read_bytes()))
        return {name for name in names if name.startswith(files.CONTENT_FOLDERS) and ".." not in name}


@dataclass
class Change:
    """What one commit adds. Everything that it names is staged, or in the store already."""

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

    @property
    def is_empty(self) -> bool:
        parts = (self.evidence, self.segments, self.judgements, self.retired, self.amendments, self.remembered_rules)
        return not any(parts)


class Transaction:
    """Workers stage files that are named by their content, so doing so twice is harmless. Only the driver commits."""

    def __init__(self, store: Store, staging: Path) -> None:
        self.staging = staging
        self.vault = Vault(store.root, staging)
        self.locate = Parts(store.root, staging)
        self._store = store

    def commit(self, prepare: Callable[[], Change]) -> int | None:
        """Commits all of a change or nothing, and gives its number. An empty change makes no commit.

        `prepare` is called with the store at its newest commit, and again if another writer gets in first.
        """
        root, state = self._store.root, self._store.state
        with files.commit_lock(root):
            while True:
                log.catch_up(root, state)
                change = prepare()
                if change.is_empty:
                    return None
                commit = self._draft(change, state)
                parts = [*commit.results, *(part for segment in commit.segments for part in segment.parts)]
                names = [*map(files.evidence_name, commit.evidence), *(files.segment_name(p.sha256) for p in parts)]
                (self.staging / _INTENT).write_bytes(orjson.dumps(names))
                files.publish(root, self.staging, dict.fromkeys(names))
                if files.create_exclusively(root, files.commit_name(commit.number), log.encode(commit), self.staging):
                    (self.staging / _INTENT).unlink()
                    log.catch_up(root, state)
                    self._store.collect_garbage()
                    return commit.number

    def _draft(self, change: Change, state: State) -> Commit:
        number = len(state.commits) + 1
        verdicts = [judgement.row | {"run": number} for judgement in change.judgements]
        measured = [{"question": question, "answer": answer} for question, answer in change.measurements.items()]
        tables = ((VERDICT_HISTORY, verdicts), (MEASUREMENTS, measured))
        results = [self._write(table.name, table.schema, rows) for table, rows in tables if rows]
        return Commit(
            number=number,
            previous=state.head,
            operation=change.operation,
            at=datetime.now(UTC),
            scorer_version=VERSION,
            options=change.options,
            evidence=tuple(sorted(change.evidence - state.evidence)),
            segments=tuple(change.segments),
            results=(*change.results, *results),
            retired=tuple(change.retired),
            amendments=tuple(change.amendments),
            remembered_rules=change.remembered_rules,
        )

    def _write(self, table: str, schema: pa.Schema, rows: list[dict[str, Any]]) -> Part:
        writer = PartWriter(self.staging, table)
        for start in range(0, len(rows), 2000):
            writer.add(pa.Table.from_pylist(rows[start : start + 2000], schema))
        return writer.finish()
