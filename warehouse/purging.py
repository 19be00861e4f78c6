"""The second half of an erasure: deletes what its commit doomed. After a kill every step can be repeated."""

import time
from collections.abc import Collection
from contextlib import suppress

import pyarrow.compute as pc

from afteraction.schemas.errors import StoreError
from afteraction.warehouse import garbage, layout, log, redaction
from afteraction.warehouse.checkpoints import read_checkpoint
from afteraction.warehouse.commits import Change, Overtaken, Transaction
from afteraction.warehouse.compaction import write_checkpoint
from afteraction.warehouse.parts import only, opened
from afteraction.warehouse.store import Store
from afteraction.warehouse.workspace import INTENT

_DELETED_AT_ONCE = 1000


def purge(transaction: Transaction, wait_s: float) -> None:
    """Completes every unfinished erasure, whoever began it, and clears what other writers left of any."""
    store = transaction.store
    store.refresh()
    if unfinished := store.state.unfinished_erasures():
        # The checkpoint holds amendments too, and `verify` compares it with the log, so it comes first.
        _renew_checkpoint(transaction, max(unfinished))
        _wait_for_others(transaction, max(unfinished), wait_s)
        for run in unfinished:
            _redact_commits(transaction, run)
            _delete_evidence(store, run)
        _delete_replaced_parts(store, max(unfinished))
        # A rejection's cause can quote an earlier try at an episode, and need not say which.
        store.storage.remove(store.storage.entries(layout.REJECTIONS))
    if store.state.erasures:
        _delete_leftovers(store)
    while pending := [run for run in unfinished if store.state.erasures[run] is None]:
        with suppress(Overtaken):
            transaction.commit(Change("purge", purged=pending))


def purge_backup(transaction: Transaction) -> None:
    """Takes the erased text out of a backup's own commits and parts, once the erasures have been copied into it."""
    store = transaction.store
    _renew_checkpoint(transaction, max(store.state.erasures))
    for run in list(store.state.erasures):
        _redact_commits(transaction, run)
    _delete_replaced_parts(store, max(store.state.erasures))
    _delete_leftovers(store)


def _renew_checkpoint(transaction: Transaction, run: int) -> None:
    while True:
        write_checkpoint(transaction)
        checkpoint = read_checkpoint(transaction.store.storage)
        if checkpoint and checkpoint.run >= run:
            return
        # Another writer's older one got in between.
        transaction.store.state.checkpoint_run = 0


def _wait_for_others(transaction: Transaction, run: int, wait_s: float) -> None:
    """Lets commands that began before the erasure end. On S3 only writers can be seen."""
    storage, lease = transaction.store.storage, transaction.store.lease
    earlier = storage.writers().keys() - {transaction.writer}

    def are_others_at_work() -> bool:
        if lease and lease.protects_files:
            return not storage.may_delete([(run, 0.0)], lease)
        return any(is_at_work for writer, is_at_work in storage.writers().items() if writer in earlier)

    deadline = time.monotonic() + wait_s
    while time.monotonic() < deadline and are_others_at_work():
        time.sleep(0.2)


def _redact_commits(transaction: Transaction, run: int) -> None:
    store, storage = transaction.store, transaction.store.storage
    numbers = log.removal_of(storage, run).redactions.keys()
    if not numbers:
        return
    with storage.tidying():
        store.refresh()
        # A later erasure may have taken more out of the same commit, and that must not come back.
        erased: set[str] = set()
        digests: dict[int, str] = {}
        for erasure_run in store.state.erasures:
            removal = log.removal_of(storage, erasure_run)
            erased.update(removal.episodes)
            digests |= removal.redactions
        for number in numbers:
            name = layout.commit_name(number)
            data = storage.read(name) or b""
            found = log.decode(data, log.Commit)
            body = redaction.redacted_commit(log.body_of(data), erased) if found else b""
            if found is None or log.digest_of(body) != digests[number]:
                raise StoreError(f"{storage.describe(name)} was changed after it was written; restore it from a backup")
            storage.write(name, log.framed_as_redacted(body, found[1]), transaction.writer)


def _delete_evidence(store: Store, run: int) -> None:
    names = [layout.evidence_name(sha256) for sha256 in log.removal_of(store.storage, run).evidence]
    for start in range(0, len(names), _DELETED_AT_ONCE):
        with store.storage.tidying():
            # Once another process has completed this erasure, a writer may bring the same file again.
            store.refresh()
            if store.state.erasures[run] is None:
                store.storage.remove(names[start : start + _DELETED_AT_ONCE])


def _delete_replaced_parts(store: Store, run: int) -> None:
    """Files that earlier commits replaced may hold the episodes too. The index has only ids and digests."""
    replaced = garbage.retired_names(store.state) - garbage.retired_names(store.state, after_run=run)
    present = store.storage.entries(layout.SEGMENTS).keys()
    store.storage.remove((replaced & present) - store.state.live_names())


def _delete_leftovers(store: Store) -> None:
    """A part with an erased episode's text can never be committed, so it goes even if its writer may be alive."""
    storage = store.storage
    erased = store.erased()
    unnamed = storage.entries(layout.SEGMENTS).keys() - store.state.live_names()
    storage.remove([name for name in unnamed if _holds_text(store, name, erased)])
    with storage.tidying():
        for writer, is_at_work in storage.writers().items():
            if not is_at_work:
                drafts = storage.entries(f"{layout.STAGING}/{writer}")
                storage.remove([name for name in drafts if INTENT not in name.rpartition("/")[2]])


def _holds_text(store: Store, name: str, erased: Collection[str]) -> bool:
    try:
        with opened(store.storage.locate(name)) as file:
            held = file.schema_arrow.names
            if "episode_id" not in held:
                return False
            rows = only(file.read([n for n in ("episode_id", "erased_at", "tables_version") if n in held]), erased)
    except StoreError:
        # Its writer has tidied it away, or it is no part, which `verify` reports.
        return False
    if "erased_at" in held:
        return bool(rows["erased_at"].null_count)
    if "tables_version" in held:
        is_redacted = pc.equal(rows["tables_version"], redaction.NO_TABLES)
        return bool(rows.filter(is_redacted).num_rows < rows.num_rows)
    return bool(rows.num_rows)
