"""The layout of a store's folder, with its locks, leases and durable writes."""

import hashlib
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import orjson
from filelock import FileLock, Timeout

from afteraction.schemas.errors import StoreError

FORMAT = 1
MARKER = "store.json"
CONTENT_FOLDERS = ("evidence", "segments")
_FOLDERS = (*CONTENT_FOLDERS, "log", "staging", "locks")


def evidence_name(sha256: str) -> str:
    return f"evidence/{sha256[:2]}/{sha256}.zst"


def segment_name(sha256: str) -> str:
    return f"segments/{sha256}.parquet"


def commit_name(number: int) -> str:
    return f"log/{number:08d}.json"


def file_sha256(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


@contextmanager
def as_store_error(root: Path, doing: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = f"{error.strerror or error}{f' ({error.filename})' if error.filename else ''}"
        raise StoreError(f"{root}: cannot {doing}: {cause}. Mend that and run the command again") from None


def create(root: Path) -> None:
    """Makes `root` a store, unless it is one. Raw evidence can hold secrets, so only its owner may enter."""
    if (root / MARKER).exists():
        return
    with as_store_error(root, "create the store"):
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        if foreign_entries(root):
            raise StoreError(f"{root} holds other files and is not a store; give --store a new or empty folder")
        root.chmod(0o700)
        for folder in _FOLDERS:
            (root / folder).mkdir(exist_ok=True)
        create_exclusively(root, MARKER, orjson.dumps({"format": FORMAT}), root / "staging")


def check_format(root: Path) -> None:
    if not (root / MARKER).is_file():
        raise StoreError(f"there is no store at {root}; run `afteraction score` first, or give --store")
    try:
        found = orjson.loads((root / MARKER).read_bytes())["format"]
    except (orjson.JSONDecodeError, KeyError, TypeError):
        raise StoreError(f"{root / MARKER} is damaged; restore it from a backup") from None
    if found != FORMAT:
        raise StoreError(f"{root} is a store of format {found}, and only {FORMAT} is known; upgrade afteraction")


def create_exclusively(root: Path, name: str, data: bytes, scratch: Path) -> bool:
    """Makes the file appear whole and durable, or gives False if it exists. A rename would overwrite it."""
    draft = scratch / f"{uuid.uuid4().hex}.draft"
    try:
        draft.write_bytes(data)
        _flush(draft)
        (root / name).parent.mkdir(exist_ok=True)
        os.link(draft, root / name)
    except FileExistsError:
        return False
    finally:
        draft.unlink(missing_ok=True)
    _flush((root / name).parent)
    return True


def publish(root: Path, staging: Path, names: Iterable[str]) -> None:
    """Moves staged files into the store, durably. They are named by content, so any that is there already stays."""
    moves = [(staging / Path(name).name, root / name) for name in names if not (root / name).exists()]
    folders = {target.parent for _, target in moves}
    # Flushes in parallel share the file system's journal commits.
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(_flush, [staged for staged, _ in moves]))
        for folder in folders:
            folder.mkdir(parents=True, exist_ok=True)
        for staged, target in moves:
            staged.replace(target)
        list(pool.map(_flush, folders | {folder.parent for folder in folders}))


def _flush(path: Path) -> None:
    if os.name == "nt" and path.is_dir():
        return
    descriptor = os.open(path, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def listing(root: Path, *folders: str) -> set[str]:
    paths = (path for folder in folders for path in (root / folder).rglob("*"))
    return {path.relative_to(root).as_posix() for path in paths if not path.is_dir()}


def foreign_entries(root: Path) -> set[str]:
    return {entry.name for entry in root.iterdir()} - {*_FOLDERS, MARKER, ".DS_Store"}


def remove(root: Path, names: Iterable[str]) -> None:
    for name in names:
        (root / name).unlink(missing_ok=True)


def commit_lock(root: Path) -> FileLock:
    return FileLock(root / "locks" / "commit")


class Lease:
    """Tells other processes that this one is using the store. The system ends it if the process dies."""

    def __init__(self, root: Path) -> None:
        self.name = f"{uuid.uuid4().hex}.lease"
        self.staging = root / "staging" / self.name
        self._path = root / "locks" / self.name
        self._lock = FileLock(self._path, thread_local=False)
        with commit_lock(root):
            self._lock.acquire()

    def end(self) -> None:
        self._lock.release()
        self._path.unlink(missing_ok=True)


def live_leases(root: Path) -> set[str]:
    """The leases of running processes. Those of dead ones are removed. Call it under the commit lock."""
    live = set()
    for path in (root / "locks").glob("*.lease"):
        try:
            with FileLock(path, timeout=0):
                pass
        except Timeout:
            live.add(path.name)
        else:
            path.unlink(missing_ok=True)
    return live


def staging_folders(root: Path) -> list[Path]:
    return [path for path in (root / "staging").glob("*") if path.is_dir()]


def remove_folder(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
