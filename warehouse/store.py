"""A store, seen at one commit."""

import os
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from typing import Self

import orjson
import pyarrow as pa
import pyarrow.compute as pc

from afteraction.schemas.errors import StoreError, UsageError
from afteraction.schemas.validation import suggestion
from afteraction.warehouse import index, layout, log
from afteraction.warehouse.checkpoints import read_checkpoint
from afteraction.warehouse.evidence import Vault
from afteraction.warehouse.index import Holding
from afteraction.warehouse.log import Commit, Part, Segment, State
from afteraction.warehouse.parts import read_parts
from afteraction.warehouse.results import MEASUREMENTS, RESULT_TABLES, VERDICT_HISTORY
from afteraction.warehouse.segments import SegmentTables
from afteraction.warehouse.storage import as_store_error, storage_at
from afteraction.warehouse.storage.base import Lease, Located, Storage

_MOST_SUGGESTED = 2000


def foreign_names(storage: Storage) -> set[str]:
    return storage.top_names() - {*layout.FOLDERS, layout.MARKER, ".DS_Store"}


def create_store(storage: Storage) -> None:
    """Makes a new or empty place a store, unless it is one."""
    with as_store_error(storage.location, "create the store"):
        if storage.read(layout.MARKER) is not None:
            return
        if foreign_names(storage):
            raise StoreError(
                f"{storage.location} holds other files and is not a store; give --store a new or empty folder"
            )
        storage.prepare()
        storage.create(layout.MARKER, orjson.dumps({"format": layout.FORMAT}), writer="")


def check_format(storage: Storage) -> None:
    data = storage.read(layout.MARKER)
    if data is None:
        raise StoreError(f"there is no store at {storage.location}; run `afteraction score` first, or give --store")
    try:
        found = orjson.loads(data)["format"]
    except (orjson.JSONDecodeError, KeyError, TypeError):
        raise StoreError(f"{storage.describe(layout.MARKER)} is damaged; restore it from a backup") from None
    if found not in (layout.FORMAT, layout.FORMAT_WITH_ERASURES):
        known = f"only {layout.FORMAT} is known"
        raise StoreError(f"{storage.location} is a store of format {found}, and {known}; upgrade afteraction")


class Store:
    """Stays at the commit that was newest when it was opened, whatever others write meanwhile. It takes no lock."""

    def __init__(self, place: str | os.PathLike[str], *, create: bool = False) -> None:
        self.storage = storage_at(place)
        self.location = self.storage.location
        self.vault = Vault(self.storage)
        self.lease: Lease | None = None
        self.state = State()
        self._holdings: dict[str, list[Holding]] = {}
        if create:
            create_store(self.storage)
        with as_store_error(self.location, "open the store"):
            check_format(self.storage)
            try:
                self._start_at_checkpoint()
                log.catch_up(self.storage, self.state)
            except BaseException:
                self.close()
                raise

    def _start_at_checkpoint(self) -> None:
        checkpoint = read_checkpoint(self.storage)
        self.lease = self.storage.lease(checkpoint.run if checkpoint else 0)
        if checkpoint and self.lease and self.lease.protects_files:
            # Its index may have been replaced and deleted before the lease was there to keep it.
            checkpoint = read_checkpoint(self.storage)
        if checkpoint:
            self.state = checkpoint.state()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self.lease:
            self.lease.end()
            self.lease = None

    def refresh(self) -> None:
        """Moves on to the newest commit."""
        with as_store_error(self.location, "read the log"):
            log.catch_up(self.storage, self.state)

    def move_to(self, state: State) -> None:
        self.state = state
        self._holdings.clear()

    def locate(self, part: Part) -> Located:
        return self.storage.locate(part.name)

    def history(self) -> Iterator[tuple[Commit, str]]:
        """Reads every commit up to this one, each with its digest."""
        return islice(log.commits_after(self.storage, 0, None), self.state.run)

    def latest_commits(self) -> Iterator[Commit]:
        """Reads the commits from this one backwards."""
        for number in range(self.state.run, 0, -1):
            if found := log.read_commit(self.storage, number):
                yield found[0]

    def _held(self, episodes: Collection[str]) -> Iterator[Holding]:
        """Gives the segments and the indexed verdict files that hold these episodes."""
        self._look_up([episode_id for episode_id in episodes if episode_id not in self._holdings])
        state = self.state
        for episode_id in episodes:
            for holding in self._holdings[episode_id]:
                if holding.holder in state.segments or holding.holder in state.results:
                    yield holding
        for holder in state.unindexed & state.segments.keys():
            digests = state.segments[holder].episodes
            yield from (Holding(id_, holder, digests[id_]) for id_ in digests.keys() & episodes)

    def _look_up(self, episodes: Collection[str]) -> None:
        found: dict[str, list[Holding]] = {episode_id: [] for episode_id in episodes}
        try:
            for holding in index.look_up(self.state, self.locate, episodes):
                found[holding.episode_id].append(holding)
        except StoreError:
            # The index is derived, so the log can stand in for it. The next writer makes it again.
            replayed = State()
            for commit, digest in self.history():
                replayed.apply(commit, digest)
            self.state = replayed
            found = {episode_id: [] for episode_id in (*self._holdings, *episodes)}
        self._holdings |= found

    def bundle_digests(self, episodes: Collection[str]) -> dict[str, str]:
        """The digest of each of these episodes that is stored."""
        return {item.episode_id: item.bundle_digest for item in self._held(episodes) if item.bundle_digest}

    def segments_holding(self, episodes: Collection[str]) -> dict[str, list[str]]:
        """The id of each segment that holds some of these episodes, with those that it holds."""
        found: dict[str, list[str]] = {}
        for holding in self._held(episodes):
            if holding.bundle_digest:
                found.setdefault(holding.holder, []).append(holding.episode_id)
        return {id_: sorted(found[id_]) for id_ in self.state.segments if id_ in found}

    def segments_of(self, episodes: Collection[str]) -> list[Segment]:
        return [self.state.segments[segment_id] for segment_id in self.segments_holding(episodes)]

    def tables_of(self, episodes: Collection[str]) -> SegmentTables:
        return SegmentTables(self.segments_of(episodes), self.locate, episodes)

    def parts_of(self, table: str, episodes: Collection[str] | None = None) -> list[Part]:
        """The parts of a stored table that may hold rows of these episodes, or all its parts."""
        if table not in RESULT_TABLES:
            segments = self.state.segments.values() if episodes is None else self.segments_of(episodes)
            return [part for segment in segments for part in segment.parts if part.table == table]
        holders = None if episodes is None else {holding.holder for holding in self._held(episodes)}
        own = [part for part in self.state.results.values() if part.table == table]
        return [p for p in own if holders is None or p.sha256 in holders or p.sha256 in self.state.unindexed]

    def read(
        self, table: str, episodes: Collection[str] | None = None, columns: Sequence[str] | None = None
    ) -> pa.Table:
        return read_parts(table, self.parts_of(table, episodes), self.locate, episodes, columns)

    def verdicts(
        self, episodes: Collection[str] | None = None, columns: Sequence[str] | None = None, run: int | None = None
    ) -> pa.Table:
        """Each episode's row of `verdict_history` as it stands, or as it stood after `run`."""
        wanted = None if columns is None else list(dict.fromkeys(["episode_id", "run", *columns]))
        history = self.read(VERDICT_HISTORY.name, episodes, wanted)
        if run is not None:
            history = history.filter(pc.less_equal(history["run"], run))
        newest_first = pc.sort_indices(history, [("run", "descending")])
        ids = history["episode_id"].take(newest_first).combine_chunks()
        return history.take(newest_first.take(pc.index_in(pc.unique(ids), ids)))

    def erased(self, episodes: Collection[str] | None = None) -> set[str]:
        """Those of the episodes, or of all, that were erased."""
        if not self.state.erasures:
            return set()
        rows = self.read(VERDICT_HISTORY.name, episodes, ["episode_id", "erased_at"])
        return set(rows.drop_null()["episode_id"].to_pylist())

    def measurements(self) -> dict[str, str]:
        rows = self.read(MEASUREMENTS.name)
        return dict(zip(rows["question"].to_pylist(), rows["answer"].to_pylist(), strict=True))

    def has_episode(self, episode_id: str) -> bool:
        return bool(self.bundle_digests([episode_id]))

    def require_episode(self, episode_id: str) -> None:
        if self.has_episode(episode_id):
            return
        known: list[str] = []
        for part in reversed(self.parts_of("episodes")):
            if len(known) < _MOST_SUGGESTED:
                known += read_parts("episodes", [part], self.locate, columns=["episode_id"])[0].to_pylist()
        raise StoreError(f"{self.location} has no episode {episode_id!r}; {suggestion(episode_id, known)}")

    def require_evidence(self, episode_id: str) -> None:
        self.require_episode(episode_id)
        if self.erased([episode_id]):
            raise StoreError(f"{episode_id} was erased, and only its scores remain; `afteraction explain` shows them")

    def require_run(self, run: int | None) -> None:
        if run is not None and not 0 <= run <= self.state.run:
            raise UsageError(f"there is no run {run}; this store has 1 to {self.state.run}, listed in `runs`")
