"""Deletes what no commit needs: files that a writer never committed, and retired ones that no reader can need."""

from collections.abc import Collection
from contextlib import suppress

import orjson

from afteraction.warehouse import layout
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


def collect(store: Store, own_writer: str, own_evidence: Collection[str]) -> None:
    """Ends a writer's work, and tidies up after any that died. `own_evidence` is what that writer committed."""
    storage = store.storage
    with storage.tidying():
        writers = storage.writers() | {own_writer: False}
        # Only now, so that whatever a dead writer managed to commit is seen.
        store.refresh()
        _sweep_retired(store, own_writer)
        committed = set(map(layout.evidence_name, own_evidence))
        for writer in (name for name, is_at_work in writers.items() if not is_at_work):
            left = intended(storage, f"{layout.STAGING}/{writer}") - committed
            if _remove_uncommitted(store, left, others_at_work=any(writers.values())):
                storage.remove_writer(writer)


def _remove_uncommitted(store: Store, names: set[str], *, others_at_work: bool) -> bool:
    """Gives False if some must wait."""
    state = store.state
    evidence = {name for name in names if name.startswith(layout.EVIDENCE)}
    if parts := names - evidence - state.live_names() - retired_names(state):
        store.storage.remove(parts - _named_by_checkpoint(store))
    if not evidence:
        return True
    # A running writer may have skipped a raw file because it saw one of these in the store.
    if others_at_work:
        return False
    for commit, _ in store.history():
        evidence -= set(map(layout.evidence_name, commit.evidence))
    store.storage.remove(evidence)
    return True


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
