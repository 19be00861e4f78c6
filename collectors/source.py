"""What a reader is given: one evidence file or folder, and what is known of its device."""

import hashlib
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from functools import cached_property
from pathlib import Path

from afteraction.schemas import limits, values
from afteraction.schemas.declarations import Declaration


@dataclass(frozen=True)
class CapturedFile:
    path: Path
    sha256: str
    size: int
    # What the file system said of the file just before it was hashed.
    stamp: tuple[int, ...] = ()

    @classmethod
    def of(cls, path: Path) -> "CapturedFile":
        stamp = _stamp(path)
        with path.open("rb") as stream:
            return cls(path, hashlib.file_digest(stream, "sha256").hexdigest(), stream.tell(), stamp)

    def is_unchanged(self) -> bool:
        return _stamp(self.path) == self.stamp


def _stamp(path: Path) -> tuple[int, ...]:
    # Unlike the time of modification, the time of change cannot be set back.
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


@dataclass(frozen=True)
class CapturedFolder:
    """The files below a folder, by their POSIX path relative to it."""

    files: Mapping[str, CapturedFile]

    @classmethod
    def of(cls, folder: Path) -> "CapturedFolder":
        paths = sorted(path for path in folder.rglob("*") if path.is_file())
        return cls({path.relative_to(folder).as_posix(): CapturedFile.of(path) for path in paths})

    def find(self, stored_path: str, *, min_parts: int = 1) -> CapturedFile | None:
        """The file that shares the longest trailing part with a path on the device, of at least `min_parts` parts.

        None if there is no such file, or if files with different bytes match equally well.
        """
        wanted = _parts(stored_path)
        for length in range(min(len(wanted), limits.NESTING.value + 1), min_parts - 1, -1):
            if matches := self._by_tail.get(wanted[-length:]):
                return next(iter(matches.values())) if len(matches) == 1 else None
        return None

    @cached_property
    def _by_tail(self) -> dict[tuple[str, ...], dict[str, CapturedFile]]:
        """For each way that a path ends, the files whose paths end so, by their hash."""
        index: dict[tuple[str, ...], dict[str, CapturedFile]] = {}
        for path, file in self.files.items():
            parts = _parts(path)
            for start in range(len(parts)):
                index.setdefault(parts[start:], {})[file.sha256] = file
        return index


def _parts(path: str) -> tuple[str, ...]:
    return tuple(unicodedata.normalize("NFC", path).replace("\\", "/").split("/"))


@dataclass(frozen=True, kw_only=True)
class Source:
    path: Path
    # Its path in the bundle, with which every `ref` starts.
    name: str
    # None if nobody stated a zone; `zone` is then UTC, unless the file itself names one.
    timezone: tzinfo | None = None
    region: str = "US"
    account: str | None = None
    # The device's wall clock around the time of the capture: a date with no year takes the nearest year.
    near: datetime | None = None
    # The year of a log's first record, where a user states it. It outranks `near`.
    year: int | None = None
    # The files that the source names, or None if they were not captured.
    files: CapturedFolder | None = None
    # The bundle's files below the folder that holds this one, for a format that names its neighbours.
    beside: CapturedFolder | None = None
    # Picks this episode's part of a file that holds several.
    episode_id: str | None = None
    # For the kinds that a task file describes: the source's name there, and its description.
    declared: tuple[str, Declaration] | None = None
    # The token of the marker that the recorder logged as the episode began. What precedes it is of earlier episodes.
    opening_marker: str | None = None
    # How much of a log is parsed at once. It never changes the result.
    block_bytes: int = 8 << 20

    @property
    def zone(self) -> tzinfo:
        return self.timezone or UTC

    def address(self, written: str) -> str:
        """A number or e-mail address, normalised in the device's region."""
        return values.address(written, self.region)


@dataclass(frozen=True)
class Problem:
    ref: str
    reason: str
    lost: bool


@dataclass(frozen=True)
class Gap:
    """Records may be missing between two device times, in microseconds. None leaves that side open."""

    start_us: int | None
    end_us: int | None
    reason: str
    # The times count from boot, not from 1970.
    monotonic: bool = False
    # None is whatever this file vouches for. A name is that aspect in all files of the kind; "" is every aspect.
    aspect: str | None = None
    # The process that caused it, and the only aspects that it then costs if that is an app's or the harness's.
    process_id: str | None = None
    aspects_if_trusted: tuple[str, ...] = ()


@dataclass(frozen=True)
class Numbering:
    """The numbers and device times of a log's first and last records, by which rotated files are joined up."""

    first: int
    last: int
    first_us: int
    last_us: int
    # What was noted because the file does not start at the first number. The file before it may account for that.
    late_start: tuple[Problem, Gap] | None = None


@dataclass
class Notes:
    """What a reader learns about a source besides its rows: what it could not read, and what it can vouch for."""

    problems: list[Problem] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    # The aspects that a log shows, each with the device time from which it does, or None for throughout.
    # "" is the log itself; a reader removes it from a file that holds only a side channel.
    aspects: dict[str, int | None] = field(default_factory=lambda: {"": None})
    # The step in which the log counts time. Set it before the first batch is yielded.
    resolution_ms: int = 1
    # Why the file ends early, if it does.
    cut: str | None = None
    numbering: Numbering | None = None
    # The file says that another page follows it.
    continued: bool = False
    # Why a snapshot's rows may not be the device's real state, so that no check may rest on them.
    unreliable: str | None = None
    # The line of the opening marker that `Source` names. None until it is read, and if it is absent.
    before_marker_lines: int | None = None
    # How many of the records yielded so far precede that marker: the first ones, or all if it is absent.
    before_marker_records: int = 0
    # The host times at which the recorder wrote into the log that it was still running.
    heartbeats_us: list[int] = field(default_factory=list)
    # Bytes found inside the source that rules may need, such as a picture in a database, by SHA-256.
    extracted: dict[str, bytes] = field(default_factory=dict)
    # For a store that never uses an id twice, the highest that it has given out. Its rows have theirs in `seq`.
    last_id: int | None = None
    # The same for each declared table, with the ids that it still holds.
    table_ids: dict[str, tuple[int, set[int]]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # The first release took `extracted` ninth, where the second takes a line's number.
        ninth: object = self.before_marker_lines
        if isinstance(ninth, dict):
            self.extracted, self.before_marker_lines = ninth, None

    def problem(self, ref: str, reason: str) -> None:
        """Records something unreadable. It makes a snapshot partial; a log reader also adds the gap that it leaves."""
        self.problems.append(Problem(ref, reason, lost=True))

    def remark(self, ref: str, reason: str) -> None:
        """Records something passed over that hides no record: a shell prompt, or a field that is left null."""
        self.problems.append(Problem(ref, reason, lost=False))

    def lost(self, ref: str, reason: str) -> None:
        """Records an unreadable log record that could belong to any time."""
        self.problem(ref, reason)
        self.gaps.append(Gap(None, None, f"{ref}: {reason}"))

    def cut_short(self, ref: str, reason: str) -> None:
        """Records that the file ends early. Whatever would follow its last record is then taken as lost."""
        self.problem(ref, reason)
        self.cut = self.cut or f"{ref}: {reason}"

    def extract(self, data: bytes) -> str:
        """Keeps bytes as evidence of their own, and gives their hash."""
        digest = hashlib.sha256(data).hexdigest()
        self.extracted[digest] = data
        return digest
