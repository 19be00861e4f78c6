"""Copies a store as it stood at one commit: first the files, then all the new commits at once."""

import hashlib
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import orjson

from afteraction.schemas.errors import StoreError, UsageError
from afteraction.warehouse import layout, log
from afteraction.warehouse.commits import Transaction, writing
from afteraction.warehouse.compaction import write_checkpoint
from afteraction.warehouse.evidence import Vault
from afteraction.warehouse.purging import purge_backup
from afteraction.warehouse.storage import as_store_error, s3_url, storage_at
from afteraction.warehouse.storage.folder import Folder
from afteraction.warehouse.store import Store, foreign_names
from afteraction.warehouse.workspace import INTENT

# A batch waits on the local disk, and is the most that a kill can waste.
_BATCH_FILES = 128
_READS_AT_ONCE = 8


@dataclass(frozen=True)
class Backup:
    """`run` and `head` are the number and the digest of the newest commit in the copy."""

    target: str
    run: int
    head: str | None
    commits_copied: int
    files_copied: int


def back_up(source: Store, place: str, progress: Callable[[int, int], None]) -> Backup:
    """The source must stay open meanwhile, which keeps a compaction from deleting its files."""
    _check_place(source, place)
    digests: list[str] = []
    evidence: set[str] = set()
    erased: set[str] = set()
    for commit, digest in source.history():
        digests.append(digest)
        log.update_evidence(evidence, commit)
        if commit.removal:
            erased.update(commit.removal.evidence)
    with Store(place, create=True) as target:
        _check_is_earlier(target, source, digests)
        earlier_run = target.state.run
        with writing(target) as transaction:
            needed = {part.name for part in source.state.parts()} | set(map(layout.evidence_name, evidence))
            files_copied = _copy_files(source, transaction, needed, progress)
            with target.storage.tidying(), _deleting_afterwards(transaction, erased - evidence):
                _file_arrivals(transaction)
                target.refresh()
                _check_is_earlier(target, source, digests)
                _copy_commits(source, transaction)
            transaction.committed_evidence = evidence
            # The copy makes its own index. As the transaction ends, it deletes the files that were replaced.
            write_checkpoint(transaction)
            if target.state.erasures:
                purge_backup(transaction)
        return Backup(target.location, source.state.run, source.state.head, len(digests) - earlier_run, files_copied)


def _check_place(source: Store, place: str) -> None:
    storage = storage_at(place)
    inner, outer = (s3_url(where) or os.path.realpath(where) for where in (place, source.location))
    if Path(inner).is_relative_to(outer):
        raise UsageError(f"{storage.location} is the store itself, or inside it; back up to another place")
    with as_store_error(storage.location, "write the backup"):
        if storage.read(layout.MARKER) is None and foreign_names(storage):
            raise StoreError(f"{storage.location} holds other files and is not a store; back up to a new folder")


def _check_is_earlier(target: Store, source: Store, digests: Sequence[str]) -> None:
    """A digest covers all history up to it, so the target's newest one tells whether it is a copy of the source."""
    if target.state.run and target.state.head not in digests:
        raise StoreError(
            f"{target.location} has commits that {source.location} lacks: it is a different store, or a backup that"
            " was written to. Nothing in it was replaced; back up to a new folder"
        )


def _copy_files(source: Store, transaction: Transaction, needed: set[str], progress: Callable[[int, int], None]) -> int:
    storage = transaction.store.storage
    storage.await_claims(needed)
    lacking = sorted(needed - storage.entries(layout.EVIDENCE).keys() - storage.entries(layout.SEGMENTS).keys())
    for start in range(0, len(lacking), _BATCH_FILES):
        names = lacking[start : start + _BATCH_FILES]
        with transaction.workspace() as space, ThreadPoolExecutor(_READS_AT_ONCE) as pool:
            drafts = pool.map(partial(_checked_copy, source, space.folder), names)
            space.publish_files(dict(zip(names, drafts, strict=True)))
        progress(start + len(names), len(lacking))
    return len(lacking)


def _checked_copy(source: Store, folder: Path, name: str) -> Path:
    draft = folder / name
    draft.parent.mkdir(parents=True, exist_ok=True)
    try:
        with source.storage.open(name) as stream, draft.open("wb") as file:
            shutil.copyfileobj(stream, file)
        fault = None if _is_sound(folder, name) else "was changed"
    except FileNotFoundError:
        fault = "is missing"
    if fault:
        _check_no_new_erasure(source)
        raise StoreError(
            f"{source.storage.describe(name)} {fault}, so the backup stays as it was; run `afteraction verify`"
        )
    return draft


def _is_sound(folder: Path, name: str) -> bool:
    sha256 = Path(name).stem
    if name.startswith(layout.SEGMENTS):
        with (folder / name).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == sha256
    return Vault(Folder(folder)).fault(sha256) is None


def _check_no_new_erasure(source: Store) -> None:
    """Unlike a compaction, an erasure deletes files and rewrites commits that a reader still needs."""
    for commit, _ in log.commits_after(source.storage, source.state.run, source.state.head):
        if commit.removal:
            raise StoreError(f"episodes were erased from {source.location} during the backup; run it again")


@contextmanager
def _deleting_afterwards(transaction: Transaction, erased: set[str]) -> Iterator[None]:
    """The earlier backup needs these raw files until the new commits are there. The intent accounts for them after."""
    storage = transaction.store.storage
    held = storage.entries(layout.EVIDENCE).keys() & map(layout.evidence_name, erased) if erased else set()
    intent = f"{layout.STAGING}/{transaction.writer}/erased.{INTENT}"
    storage.write(intent, orjson.dumps(sorted(held)), transaction.writer)
    yield
    storage.remove(held)
    storage.remove([intent])


def _copy_commits(source: Store, transaction: Transaction) -> None:
    """Those before the last may name files that are long gone, so the copy must never end at one of them."""
    target = transaction.store
    stranded = log.arriving_commits(source.storage)
    texts = {}
    for number in range(target.state.run + 1, source.state.run + 1):
        texts[str(number)] = (source.storage.read(layout.commit_name(number)) or stranded[number]).decode()
    if not texts:
        return
    _check_no_new_erasure(source)
    if source.state.erasures:
        target.storage.write(layout.MARKER, orjson.dumps({"format": layout.FORMAT_WITH_ERASURES}), transaction.writer)
    if not target.storage.create(layout.ARRIVING, orjson.dumps(texts), transaction.writer):
        raise StoreError(f"another backup is writing to {target.location}; run this one again when it has ended")
    _file_arrivals(transaction)
    target.refresh()


def _file_arrivals(transaction: Transaction) -> None:
    """Gives each arriving commit its own file. The oldest goes last, so that no reader stops among them."""
    storage = transaction.store.storage
    for number, data in sorted(log.arriving_commits(storage).items(), reverse=True):
        name = layout.commit_name(number)
        if not storage.create(name, data, transaction.writer) and storage.read(name) != data:
            raise StoreError(f"{storage.location} was written to during the backup; back up to a new folder")
    storage.remove([layout.ARRIVING])
