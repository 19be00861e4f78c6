"""Rechecks every stored byte."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from afteraction.schemas.errors import StoreError
from afteraction.warehouse import files, log
from afteraction.warehouse.store import Store


@dataclass(frozen=True)
class Integrity:
    """`head` is the digest of the newest commit, which covers all history. Keep it somewhere else."""

    head: str | None
    commits: int
    files: int
    faults: tuple[str, ...]

    @property
    def ok(self) -> bool:
        return not self.faults


def verify(root: Path, head: str | None, progress: Callable[[int, int], None]) -> Integrity:
    files.check_format(root)
    try:
        store = Store(root)
    except StoreError as error:
        return Integrity(None, 0, 0, (str(error),))
    with store:
        faults = _strays(store)
        parts = sorted({part.sha256 for part in store.state.parts()})
        checks = [(_part_fault, sha256) for sha256 in parts]
        checks += [(_evidence_fault, sha256) for sha256 in sorted(store.state.evidence)]
        for done, (check, sha256) in enumerate(checks, 1):
            if fault := check(store, sha256):
                faults.append(fault)
            progress(done, len(checks))
        if head is not None and f"sha256:{head.strip().lower().removeprefix('sha256:')}" not in store.state.digests:
            faults.append(
                f"no commit has the digest {head or '(empty)'}: history was rewritten or cut, or this is another store"
            )
        return Integrity(store.state.head, len(store.state.commits), len(checks), tuple(faults))


def _strays(store: Store) -> list[str]:
    def look() -> list[str]:
        log.catch_up(store.root, store.state)
        commits = {files.commit_name(commit.number) for commit in store.state.commits}
        expected = store.state.live_files() | store.leftovers() | commits | {files.MARKER}
        found = files.listing(store.root, *files.CONTENT_FOLDERS, "log") | files.foreign_entries(store.root)
        return [f"{store.root / name} was added: no commit names it" for name in sorted(found - expected)]

    if store.lease is None:
        return look()
    with files.commit_lock(store.root):
        return look()


def _part_fault(store: Store, sha256: str) -> str | None:
    path = store.root / files.segment_name(sha256)
    if not path.is_file():
        return f"{path} is missing; restore it from a backup"
    return None if files.file_sha256(path) == sha256 else f"{path} was changed; restore it from a backup"


def _evidence_fault(store: Store, sha256: str) -> str | None:
    try:
        for _ in store.vault.chunks(sha256):
            pass
    except StoreError as error:
        return str(error)
    return None
