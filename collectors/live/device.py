"""What every device offers a recorder: its description, its clocks, snapshots and logs."""

import shutil
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from afteraction.collectors.generic.folder_listing import FolderListing
from afteraction.collectors.generic.folder_survey import local_entries
from afteraction.collectors.live.folders import capture_folder
from afteraction.collectors.live.follow import FollowedLog
from afteraction.collectors.live.log import LiveLog
from afteraction.collectors.sqlite import SIDE_FILES
from afteraction.schemas.declarations import Declaration
from afteraction.schemas.errors import CaptureError

# Each kind that a task wants of a device, or the name of a source that the task declares, with that declaration.
Wanted = Mapping[str, Declaration | None]

_PULL_ATTEMPTS = 5


@dataclass(frozen=True)
class Finding:
    """One thing that a device must have. `remedy` is None if it has it."""

    device: str
    check: str
    remedy: str | None = None


@dataclass(kw_only=True)
class Device:
    """Any device whose evidence is files on this machine, which `follow` and `copy` give by kind."""

    name: str
    platform: str = "linux"
    role: str = "agent"
    account: str | None = None
    timezone: str | None = None
    region: str = "US"
    # Logs to follow as they grow, such as {"proxy": "/var/log/squid/access.log"}.
    follow: Mapping[str, str | Path] = field(default_factory=dict)
    # Files or folders to copy before and after, such as {"files": "~/Documents/Invoices"}.
    copy: Mapping[str, str | Path] = field(default_factory=dict)
    # The commands that the recorder ran on it while its logs were running, each with its host time.
    own_commands: list[tuple[datetime, str]] = field(default_factory=list, init=False, repr=False)

    def connect(self) -> None:
        """Readies the device. Raises CaptureError if it cannot be reached."""

    def describe(self) -> dict[str, Any]:
        facts = {name: getattr(self, name) for name in ("platform", "role", "account", "timezone", "region")}
        return {name: value for name, value in facts.items() if value is not None}

    def read_clock(self) -> dict[str, Any] | None:
        """This machine's clock is the host's."""
        now = datetime.now(UTC).isoformat()
        return {"host": now, "wall": now, "error_ms": 0}

    def logs(self, folder: Path, wanted: Wanted) -> list[LiveLog]:
        return [FollowedLog(kind, folder / f"{kind}.log", _local(path)) for kind, path in self.follow.items()]

    def snapshot_kinds(self, wanted: Wanted) -> Collection[str]:
        return self.copy.keys()

    def take_snapshot(self, kind: str, target: Path, files: Path | None, wanted: Wanted) -> None:
        """Writes the snapshot at `target`, and the files that it names in `files`. Raises CaptureError or OSError."""
        copy = copy_listed_folder if is_listed_folder(kind, wanted) else copy_local
        copy(_local(self.copy[kind]), target)

    def examine(self, wanted: Wanted) -> Iterator[Finding]:
        for kind, path in {**self.follow, **self.copy}.items():
            remedy = None if _local(path).exists() else "it does not exist; create it, or mend the path"
            yield Finding(self.name, f"{kind} at {path}", remedy)

    def provides(self, wanted: Wanted) -> set[str]:
        return {*self.snapshot_kinds(wanted), *(log.kind for log in self.logs(Path(), wanted))}


def _local(path: str | Path) -> Path:
    return Path(path).expanduser()


def pull_database(read: Callable[[str], bytes | None], target: Path) -> None:
    """Copies a SQLite file with its WAL, given a function from a suffix to that file's bytes.

    Its app may write between one file and the next, so the set is read until it comes out the same twice.
    """
    earlier = None
    for _ in range(_PULL_ATTEMPTS):
        files = {suffix: read(suffix) for suffix in ("", *SIDE_FILES)}
        if files[""] is None:
            raise CaptureError(f"{target.name} is not there, or may not be read; run `afteraction doctor`")
        if files == earlier:
            target.parent.mkdir(parents=True, exist_ok=True)
            for suffix, data in files.items():
                if data is not None:
                    Path(f"{target}{suffix}").write_bytes(data)
            return
        earlier = files
    raise CaptureError(f"{target.name} kept changing while it was copied; let its app come to rest first")


def is_listed_folder(kind: str, wanted: Wanted) -> bool:
    """Whether the source is a folder whose own files are the state, so that it gets a listing."""
    declaration = wanted.get(kind)
    return declaration.kind == "folder" if declaration else kind == "files"


def declared_commands(wanted: Wanted) -> dict[str, str]:
    """The command of each source that the task's file fills from one."""
    return {name: declared.command for name, declared in wanted.items() if declared and declared.command}


def copy_listed_folder(origin: Path, target: Path) -> None:
    if not origin.is_dir():
        raise CaptureError(f"{origin} is not a folder; create it, or mend the path")
    _copy_folder(origin, target).write_into(target)


def _copy_folder(origin: Path, target: Path) -> FolderListing:
    listing = capture_folder(
        lambda path: local_entries(origin / path), lambda path, copy: shutil.copyfile(origin / path, copy), target
    )
    (target / ".keep").touch()
    return listing


def copy_local(origin: Path, target: Path) -> None:
    if origin.is_dir():
        _copy_folder(origin, target)
    else:
        pull_database(lambda suffix: p.read_bytes() if (p := Path(f"{origin}{suffix}")).is_file() else None, target)
