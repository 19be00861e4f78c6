"""Rechecks every stored byte."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

import pyarrow as pa

from afteraction.schemas.errors import StoreError
from afteraction.warehouse import garbage, index, layout, log
from afteraction.warehouse.checkpoints import Checkpoint, read_checkpoint
from afteraction.warehouse.log import Part, State
from afteraction.warehouse.storage import as_store_error, storage_at
from afteraction.warehouse.storage.base import Storage
from afteraction.warehouse.store import Store, check_format, foreign_names

_RESTORE = "restore it from a backup"
_DELETE_INDEX = f"delete the folder `{layout.INDEX}`, which is derived, and run `afteraction compact`"


@dataclass(frozen=True)
class Integrity:
    """`head` is the digest of the newest commit, which covers all history. Keep it somewhere else."""

    head: str | None
    commits: int
    files: int
    faults: tuple[str, ...]
    # The commits from which text was erased, and the erasures that were stopped before they had deleted everything.
    redacted: tuple[int, ...] = ()
    unfinished_erasures: tuple[int, ...] = ()

    @property
    def ok(self) -> bool:
        return not self.faults


@dataclass
class _Replay:
    """The store as the log alone describes it, trusting no checkpoint."""

    state: State = field(default_factory=State)
    evidence: set[str] = field(default_factory=set)
    digests: set[str] = field(default_factory=set)
    faults: list[str] = field(default_factory=list)
    # Commits with the digest of what is left of them: as they were found, and as erasures say that they left them.
    redacted: set[tuple[int, str]] = field(default_factory=set)
    vouched_for: set[tuple[int, str]] = field(default_factory=set)

    def catch_up(self, store: Store, checkpoint: Checkpoint | None = None) -> None:
        for commit, digest in log.commits_after(store.storage, self.state.run, self.state.head):
            self.state.apply(commit, digest)
            log.update_evidence(self.evidence, commit)
            if commit.redacted_digest:
                self.redacted.add((commit.number, commit.redacted_digest))
            if commit.removal:
                self.vouched_for.update(commit.removal.redactions.items())
            self.digests.add(digest)
            if checkpoint and checkpoint.run == commit.number:
                self.faults += _checkpoint_faults(store, checkpoint, self.state)


def verify(place: str, head: str | None, progress: Callable[[int, int], None]) -> Integrity:
    with as_store_error(place, "verify the store"):
        check_format(storage_at(place))
        try:
            with Store(place) as store:
                return _verify(store, head, progress)
        except StoreError as error:
            return Integrity(None, 0, 0, (str(error),))


def _verify(store: Store, head: str | None, progress: Callable[[int, int], None]) -> Integrity:
    storage, replay = store.storage, _Replay()
    checkpoint = read_checkpoint(storage)
    replay.catch_up(store, checkpoint)
    faults = [*replay.faults, *_strays(store, replay)]
    for number, _ in sorted(replay.redacted - replay.vouched_for):
        faults.append(f"{storage.describe(layout.commit_name(number))} was changed, and not by an erasure; {_RESTORE}")
    data = storage.read(layout.CHECKPOINT)
    if data is not None and log.decode(data, Checkpoint) is None:
        faults.append(f"{storage.describe(layout.CHECKPOINT)} was changed; {_DELETE_INDEX}")
    parts = {part.name: part for part in replay.state.parts()}
    checks = [partial(_part_fault, storage, part, _RESTORE) for _, part in sorted(parts.items())]
    checks += [partial(store.vault.fault, sha256) for sha256 in sorted(replay.evidence)]
    for done, check in enumerate(checks, 1):
        if fault := check():
            faults.append(fault)
        progress(done, len(checks))
    if head is not None and f"sha256:{head.strip().lower().removeprefix('sha256:')}" not in replay.digests:
        cause = "history was rewritten or cut, or this is another store"
        faults.append(f"no commit has the digest {head or '(empty)'}: {cause}")
    redacted = tuple(sorted(number for number, _ in replay.redacted))
    unfinished = tuple(replay.state.unfinished_erasures())
    return Integrity(replay.state.head, replay.state.run, len(checks), tuple(faults), redacted, unfinished)


def _checkpoint_faults(store: Store, checkpoint: Checkpoint, truth: State) -> Iterator[str]:
    """The checkpoint and the index are outside the hash chain, so they are compared with what the log gives."""
    storage = store.storage
    if damaged := [fault for part in checkpoint.index if (fault := _part_fault(storage, part, _DELETE_INDEX))]:
        yield from damaged
        return
    derived = {"retired", "index"}
    is_same = checkpoint.model_dump(exclude=derived) == Checkpoint.of(truth).model_dump(exclude=derived)
    try:
        expected = index.rows_of(truth, store.locate, [*truth.segments, *truth.results])
    except StoreError:
        # A damaged verdict file is reported by itself.
        expected = None
    if is_same and expected is not None:
        found = pa.concat_tables(
            [expected.slice(0, 0), *(index.live_rows(truth, store.locate, p) for p in checkpoint.index)]
        )
        order = [(name, "ascending") for name in index.SCHEMA.names]
        is_same = found.sort_by(order).equals(expected.sort_by(order))
    if not is_same:
        yield f"{storage.describe(layout.CHECKPOINT)} does not agree with the log; {_DELETE_INDEX}"


def _strays(store: Store, replay: _Replay) -> list[str]:
    """A file is listed before the intents and the log are read, so one that a running writer adds is accounted for."""
    storage = store.storage

    def present() -> set[str]:
        folders = (layout.EVIDENCE, layout.SEGMENTS, layout.LOG)
        return {name for folder in folders for name in storage.entries(folder)} | foreign_names(storage)

    found = present() - garbage.intended(storage) - {layout.ARRIVING}
    replay.catch_up(store)
    found -= {layout.commit_name(number) for number in range(1, replay.state.run + 1)}
    found -= replay.state.live_names() | garbage.retired_names(replay.state)
    found -= set(map(layout.evidence_name, replay.evidence))
    for run in replay.state.unfinished_erasures():
        found -= set(map(layout.evidence_name, log.removal_of(storage, run).evidence))
    # A writer that gave up may have removed its files, and its intent with them, since they were listed.
    return [f"{storage.describe(name)} was added: no commit names it" for name in sorted(found and found & present())]


def _part_fault(storage: Storage, part: Part, remedy: str) -> str | None:
    digest = hashlib.sha256()
    try:
        with storage.open(part.name) as stream:
            while data := stream.read(1 << 20):
                digest.update(data)
    except FileNotFoundError:
        return f"{storage.describe(part.name)} is missing; {remedy}"
    return None if digest.hexdigest() == part.sha256 else f"{storage.describe(part.name)} was changed; {remedy}"
