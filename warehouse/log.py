"""The commit log: numbered files, each naming what it adds by digest, and the digest of the commit before it."""

import hashlib
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, ValidationError

from afteraction.schemas.errors import StoreError
from afteraction.schemas.validation import Model
from afteraction.schemas.verdict import Amendment
from afteraction.warehouse import files


class _Entry(Model):
    model_config = ConfigDict(extra="ignore")


class Part(_Entry):
    """One Parquet file."""

    table: str
    sha256: str
    rows: int
    # Its size as Arrow data, by which batches are planned.
    memory_bytes: int


class Segment(_Entry):
    """All the tables of some episodes. `episodes` gives each one's bundle digest."""

    id: str
    episodes: dict[str, str]
    parts: tuple[Part, ...]


class Commit(_Entry):
    number: int
    previous: str | None
    operation: str
    at: datetime
    scorer_version: str
    options: dict[str, Any] = {}
    # The hashes of the raw files that it is the first to name.
    evidence: tuple[str, ...] = ()
    segments: tuple[Segment, ...] = ()
    # Verdicts and cached measurements.
    results: tuple[Part, ...] = ()
    # The ids of segments, and hashes of result parts, that it replaces.
    retired: tuple[str, ...] = ()
    amendments: tuple[Amendment, ...] = ()
    # The stored rule files that later commands use when they are given none.
    remembered_rules: str | None = None


@dataclass
class State:
    """The store as it stands after some commit."""

    commits: list[Commit] = field(default_factory=list)
    digests: list[str] = field(default_factory=list)
    segments: dict[str, Segment] = field(default_factory=dict)
    results: dict[str, Part] = field(default_factory=dict)
    bundle_digests: dict[str, str] = field(default_factory=dict)
    evidence: set[str] = field(default_factory=set)
    amendments: dict[str, list[Amendment]] = field(default_factory=dict)
    remembered_rules: str | None = None
    retired_parts: set[str] = field(default_factory=set)

    @property
    def head(self) -> str | None:
        return self.digests[-1] if self.digests else None

    def parts(self) -> list[Part]:
        return [*(part for segment in self.segments.values() for part in segment.parts), *self.results.values()]

    def live_files(self) -> set[str]:
        return {*map(files.evidence_name, self.evidence), *(files.segment_name(part.sha256) for part in self.parts())}

    def apply(self, commit: Commit, digest: str) -> None:
        self.commits.append(commit)
        self.digests.append(digest)
        for retired in commit.retired:
            parts = self.segments.pop(retired).parts if retired in self.segments else (self.results.pop(retired),)
            self.retired_parts.update(part.sha256 for part in parts)
        for segment in commit.segments:
            self.segments[segment.id] = segment
            self.bundle_digests.update(segment.episodes)
        self.results.update((part.sha256, part) for part in commit.results)
        self.evidence.update(commit.evidence)
        for amendment in commit.amendments:
            self.amendments.setdefault(amendment.episode_id, []).append(amendment)
        self.remembered_rules = commit.remembered_rules or self.remembered_rules


def encode(commit: Commit) -> bytes:
    """Two lines: the commit, and its digest. The digest lets damage to the newest commit be seen too."""
    return _framed(commit.model_dump_json(exclude_defaults=True).encode())


def _framed(body: bytes) -> bytes:
    return b'{"commit":' + body + b',\n"digest":"' + _digest(body).encode() + b'"}\n'


def _digest(body: bytes) -> str:
    return f"sha256:{hashlib.sha256(body).hexdigest()}"


def catch_up(root: Path, state: State) -> None:
    """Applies the commits that `state` lacks. Raises StoreError if one is damaged, missing or out of line."""
    newest = max((int(path.stem) for path in (root / "log").glob("[0-9]" * 8 + ".json")), default=0)
    for number in range(len(state.commits) + 1, newest + 1):
        path = root / files.commit_name(number)
        if not path.is_file():
            raise StoreError(f"{path} is missing, though later commits exist; restore it from a backup")
        data = path.read_bytes()
        body = data.partition(b",\n")[0].removeprefix(b'{"commit":')
        digest = _digest(body)
        try:
            commit = Commit.model_validate_json(body)
        except ValidationError:
            commit = None
        if commit is None or data != _framed(body):
            raise StoreError(f"{path} was changed after it was written; restore it from a backup")
        if commit.number != number or commit.previous != state.head:
            raise StoreError(f"{path} does not follow the commit before it; one of them was replaced")
        state.apply(commit, digest)
