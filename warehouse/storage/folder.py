"""A store in a local folder, with leases and durable writes. It uses `os`, since pyarrow.fs cannot flush."""

import os
import shutil
import time
import uuid
from collections.abc import Collection, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, ClassVar

from filelock import BaseFileLock, FileLock, Timeout

from afteraction.schemas import limits
from afteraction.warehouse import layout
from afteraction.warehouse.storage.base import Entry, Lease, Located, Storage

_LEASE_ENDING = ".lease"


@dataclass(frozen=True)
class _LockedLease(Lease):
    """A locked file. The system unlocks it if the process dies."""

    protects_files: ClassVar[bool] = True

    path: Path
    lock: BaseFileLock

    def end(self) -> None:
        self.lock.release()
        self.path.unlink(missing_ok=True)


class Folder(Storage):
    def __init__(self, root: Path) -> None:
        self._root = root.absolute()
        self.location = str(self._root)

    def read(self, name: str, *, last_bytes: int | None = None) -> bytes | None:
        try:
            with self.open(name) as file:
                if last_bytes:
                    file.seek(max(0, file.seek(0, os.SEEK_END) - last_bytes))
                return file.read()
        except (FileNotFoundError, NotADirectoryError):
            return None

    def open(self, name: str) -> AbstractContextManager[IO[bytes]]:
        return (self._root / name).open("rb")

    def locate(self, name: str) -> Located:
        return Located(self.describe(name))

    def entries(self, folder: str) -> dict[str, Entry]:
        found = {}
        for parent, _, names in os.walk(self._root / folder, onerror=_raise_unless_gone):
            for name in names:
                path = Path(parent, name)
                with suppress(FileNotFoundError):
                    status = path.lstat()
                    found[path.relative_to(self._root).as_posix()] = Entry(status.st_size, status.st_mtime)
        return found

    def top_names(self) -> set[str]:
        return {entry.name for entry in self._root.iterdir()} if self._root.exists() else set()

    def is_known_to_hold(self, name: str) -> bool:
        return (self._root / name).exists()

    def prepare(self) -> None:
        # Raw evidence can hold secrets, so only the owner may enter.
        self._root.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._root.chmod(0o700)
        for folder in layout.FOLDERS:
            (self._root / folder).mkdir(exist_ok=True)

    @contextmanager
    def _draft(self, name: str, data: bytes, writer: str) -> Iterator[Path]:
        draft = self._root / layout.STAGING / writer / f"{uuid.uuid4().hex}.draft"
        try:
            draft.write_bytes(data)
            _flush(draft)
            (self._root / name).parent.mkdir(exist_ok=True)
            yield draft
        finally:
            draft.unlink(missing_ok=True)

    def create(self, name: str, data: bytes, writer: str) -> bool:
        with self._draft(name, data, writer) as draft:
            try:
                # A rename would overwrite.
                os.link(draft, self._root / name)
            except FileExistsError:
                return False
        _flush((self._root / name).parent)
        return True

    def write(self, name: str, data: bytes, writer: str) -> None:
        with self._draft(name, data, writer) as draft:
            draft.replace(self._root / name)

    def put(self, files: Mapping[str, Path]) -> None:
        moves = [(draft, self._root / name) for name, draft in files.items() if not self.is_known_to_hold(name)]
        folders = {target.parent for _, target in moves}
        # Flushes in parallel share the file system's journal commits.
        with ThreadPoolExecutor(16) as pool:
            list(pool.map(_flush, [draft for draft, _ in moves]))
            for folder in folders:
                folder.mkdir(parents=True, exist_ok=True)
            for draft, target in moves:
                draft.replace(target)
            list(pool.map(_flush, folders | {folder.parent for folder in folders}))

    def remove(self, names: Iterable[str]) -> None:
        for name in names:
            (self._root / name).unlink(missing_ok=True)

    @contextmanager
    def drafts(self, writer: str) -> Iterator[Path]:
        folder = self._root / layout.STAGING / writer / uuid.uuid4().hex
        folder.mkdir()
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def begin_writing(self, writer: str) -> None:
        (self._root / layout.STAGING / writer).mkdir(parents=True, exist_ok=True)

    def remove_writer(self, writer: str) -> None:
        shutil.rmtree(self._root / layout.STAGING / writer, ignore_errors=True)

    def writers(self) -> dict[str, bool]:
        folders = [path for path in (self._root / layout.STAGING).glob("*") if path.is_dir()]
        live = self._live_leases() if folders else set()
        at_work = {}
        for folder in folders:
            with suppress(FileNotFoundError):
                # A writer in a user's own pipeline has no process of its own, and so no lease.
                is_recent = folder.stat().st_mtime > time.time() - limits.RETAIN_SECONDS.value
                at_work[folder.name] = folder.name in live if folder.name.endswith(_LEASE_ENDING) else is_recent
        return at_work

    def lease(self, run: int) -> Lease | None:
        try:
            while True:
                path = self._root / layout.LOCKS / f"{run:08}-{uuid.uuid4().hex}{_LEASE_ENDING}"
                lock = FileLock(path, thread_local=False)
                with suppress(Timeout):
                    lock.acquire(timeout=0)
                    # Whoever looked between the making and the locking took it for a dead one, and removed it.
                    if path.exists():
                        return _LockedLease(path.name, path, lock)
                    lock.release()
        except OSError:
            return None

    def _live_leases(self) -> set[str]:
        """The leases of running processes. Those of dead ones are removed."""
        live = set()
        for path in (self._root / layout.LOCKS).glob(f"*{_LEASE_ENDING}"):
            try:
                with FileLock(path, timeout=0), suppress(OSError):
                    path.unlink()
            except Timeout:
                live.add(path.name)
        return live

    def may_delete(self, retired: Collection[tuple[int, float]], own: Lease | None) -> int:
        runs = [name.partition("-")[0] for name in self._live_leases() if own is None or name != own.name]
        # A lease of the first release names no run.
        oldest = min((int(run) if run.isdecimal() else 0 for run in runs), default=None)
        return max((run for run, _ in retired if oldest is None or run <= oldest), default=0)

    def tidying(self) -> AbstractContextManager[object]:
        return FileLock(self._root / layout.LOCKS / "commit")


def _raise_unless_gone(error: OSError) -> None:
    """A writer may remove its folder while another process lists it."""
    if not isinstance(error, FileNotFoundError | NotADirectoryError):
        raise error


def _flush(path: Path) -> None:
    if os.name == "nt" and path.is_dir():
        return
    descriptor = os.open(path, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
