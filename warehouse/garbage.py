"""Deletes what no commit needs: files that a writer never committed, and retired ones that no reader can need."""

from collections.abc import Collection
from contextlib import suppress

import orjson

from afteraction.warehouse import layout, log
from afteraction.warehouse.checkpoints import read_checkpoint
from afteraction.warehouse.log import State
from afteraction.warehouse.storage.base import Storage
from afteraction.warehouse.store import Store
from afteraction.warehouse.workspace import INTENT

_CONTENT = (f"{layout.EVIDENCE}/", f"{layout.SEGMENTS}/", f"{layout.INDEX}/")


def intended(storage: Storage, folder: str = layout.STAGING) -> set[str]:
    """The files that writers say they have put into the store, whether or not they have committed them."""
    names: set[str] = set()
    for name in storage.entries(folder):
        if INTENT in name.rpartition("/")[2]:
            with suppress(orjson.JSONDecodeError):
                names.update(orjson.loads(storage.read(name) or b"[]"))
    return {name for name in names if name.startswith(_CONTENT) and ".." not in name}


def swept_run(storage: Storage) -> int:
    data = storage.read(layout.SWEPT) or b""
    return int(data) if data.isdigit() else 0


def retired_names(state: State, after_run: int = 0) -> set[str]:
    return {name for retired in state.retired if retired.run > after_run for name in retired.names}


def collect(store: Store, own_writer: str, batch_writers: Collection[str], evidence: Collection[str]) -> None:
    """Ends the work of a writer and its batches, and tidies up after dead writers. `evidence` is what it committed."""
    storage = store.storage
    with storage.tidying():
        writers = storage.writers()
        # Only now, so that whatever a dead writer managed to commit is seen.
        store.refresh()
        _sweep_retired(store, own_writer)
        committed = store.state.live_names() | retired_names(store.state) | set(map(layout.evidence_name, evidence))
        finished = {own_writer, *batch_writers}
        for writer, is_at_work in writers.items():
            if is_at_work and writer not in finished:
                continue
            left = intended(storage, f"{layout.STAGING}/{writer}") - committed
            # Another try of the same commit may still need what a finished writer left, so that waits until it is dead.
            if not left or (not is_at_work and _remove_uncommitted(store, left, finished)):
                storage.remove_writer(writer)


def _remove_uncommitted(store: Store, names: set[str], finished: set[str]) -> bool:
    """Gives False if some must wait."""
    storage = store.storage
    evidence = {name for name in names if name.startswith(layout.EVIDENCE)}
    if parts := names - evidence:
        storage.remove(parts - _named_by_checkpoint(store))
    if not evidence:
        return True
    # Unlike a part, a raw file has the same name whoever brings it, so a running writer may be about to commit it.
    if _others_are_at_work(storage, finished):
        return False
    evidence -= set(map(layout.evidence_name, log.evidence_after(store.history())))
    # On S3 nothing kept a writer from starting, or even finishing, while that history was read.
    with storage.claiming(evidence):
        if _others_are_at_work(storage, finished) or log.read_commit(storage, store.state.run + 1):
            return False
        storage.remove(evidence)
    return True


def _others_are_at_work(storage: Storage, finished: set[str]) -> bool:
    return any(is_at_work for writer, is_at_work in storage.writers().items() if writer not in finished)


def _named_by_checkpoint(store: Store) -> set[str]:
    """The files of a checkpoint that was written after this store was opened."""
    checkpoint = read_checkpoint(store.storage)
    return {part.name for part in checkpoint.index} | retired_names(checkpoint.state()) if checkpoint else set()


def _sweep_retired(store: Store, writer: str) -> None:
    """Deletes each retired file once. Only those that the checkpoint lists go, so that one number can say which."""
    state = store.state
    if not state.retired:
        return
    swept = swept_run(store.storage)
    pending = [retired for retired in state.retired if swept < retired.run <= state.checkpoint_run]
    last = (
        store.storage.may_delete([(item.run, item.at.timestamp()) for item in pending], store.lease) if pending else 0
    )
    if last:
        names = {name for retired in pending if retired.run <= last for name in retired.names}
        # The first release named files by content alone, so a later commit may have brought one back.
        store.storage.remove(names - state.live_names())
        store.storage.write(layout.SWEPT, str(last).encode(), writer)
