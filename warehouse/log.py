"""The commit log: numbered files, each naming what it adds by digest, and the digest of the commit before it."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from itertools import count
from typing import Any, TypeVar

import orjson
from pydantic import ConfigDict, ValidationError

from afteraction.schemas.errors import StoreError
from afteraction.schemas.validation import Model
from afteraction.schemas.verdict import Amendment
from afteraction.warehouse import layout
from afteraction.warehouse.storage.base import Storage

ROSTER_OPTION = "roster"
# The commit's option that lists the files of each bundle that it replaced, since their tables are retired.
REPLACED_FILES_OPTION = "replaced_files"
# These only rewrite verdicts that were given earlier, each of which keeps its run.
REWRITING_OPERATIONS = ("compact", "erase")

_REDACTED_ENDING = re.compile(rb'"redacted":"sha256:[0-9a-f]{64}",\n"digest":"(sha256:[0-9a-f]{64})"}\n')


class Entry(Model):
    # Later releases may add fields.
    model_config = ConfigDict(extra="ignore")


E = TypeVar("E", bound=Entry)


class Part(Entry):
    """One Parquet file."""

    table: str
    sha256: str
    rows: int
    # Its size as Arrow data, by which batches are planned.
    memory_bytes: int
    # The `run` of all its rows, where the file leaves that out. It was written before its commit had a number.
    run: int | None = None

    @property
    def name(self) -> str:
        return layout.part_name(self.table, self.sha256)


class Segment(Entry):
    """All the tables of some episodes."""

    id: str
    # Each one's bundle digest. A checkpoint leaves this out, since the index has it.
    episodes: dict[str, str] = {}
    parts: tuple[Part, ...]

    @property
    def size(self) -> int:
        return sum(part.rows for part in self.parts if part.table == "episodes")


class Removal(Entry):
    """What an `erase` commit takes out of the store. The `purge` commit after it says that all of it is gone."""

    episodes: tuple[str, ...]
    # The hashes of the raw files to delete.
    evidence: tuple[str, ...] = ()
    # For each roster that named their answer keys, the one that takes its place.
    rosters: dict[str, str] = {}
    # For each commit that holds their text, the digest of what is left of it.
    redactions: dict[int, str] = {}


class Commit(Entry):
    number: int
    previous: str | None
    operation: str
    at: datetime
    scorer_version: str
    options: dict[str, Any] = {}
    # The hashes of its raw files. It may leave out those that an earlier commit names.
    evidence: tuple[str, ...] = ()
    segments: tuple[Segment, ...] = ()
    # Verdicts and cached measurements.
    results: tuple[Part, ...] = ()
    # The ids of segments, and hashes of result parts, that it replaces.
    retired: tuple[str, ...] = ()
    amendments: tuple[Amendment, ...] = ()
    # The stored rule files that later commands use when they are given none.
    remembered_rules: str | None = None
    # Stands for the work that it holds, so that a second try at committing that work can see that it is done.
    key: str | None = None
    removal: Removal | None = None
    # The `erase` commits that it completes.
    purged: tuple[int, ...] = ()
    # If text was erased from it, the digest of what is left. It is not stored, but worked out as it is read.
    redacted_digest: str | None = None

    @property
    def has_verdicts(self) -> bool:
        return bool(self.results) and self.operation not in REWRITING_OPERATIONS


class Retired(Entry):
    """Files that no reader of this run or a later one needs."""

    run: int
    at: datetime
    names: tuple[str, ...]


@dataclass
class State:
    """The store as it stands after some commit."""

    run: int = 0
    head: str | None = None
    segments: dict[str, Segment] = field(default_factory=dict)
    results: dict[str, Part] = field(default_factory=dict)
    amendments: dict[str, list[Amendment]] = field(default_factory=dict)
    remembered_rules: str | None = None
    # The hashes of the rosters that were scored with, the latest last.
    rosters: list[str] = field(default_factory=list)
    retired: list[Retired] = field(default_factory=list)
    # The run of the checkpoint that this was read from, and its index.
    checkpoint_run: int = 0
    index: tuple[Part, ...] = ()
    # The ids of the segments, and hashes of the result parts, that came after it.
    unindexed: set[str] = field(default_factory=set)
    # For each `erase` commit, the one that completed it, if any has.
    erasures: dict[int, int | None] = field(default_factory=dict)

    def unfinished_erasures(self) -> list[int]:
        return [run for run, purged_in in self.erasures.items() if purged_in is None]

    def parts(self) -> list[Part]:
        return [*(part for segment in self.segments.values() for part in segment.parts), *self.results.values()]

    def live_names(self) -> set[str]:
        return {part.name for part in (*self.parts(), *self.index)}

    def apply(self, commit: Commit, digest: str) -> None:
        self.run = commit.number
        self.head = digest
        if commit.retired:
            self.retired.append(Retired(run=commit.number, at=commit.at, names=tuple(self._retire(commit.retired))))
        for segment in commit.segments:
            self.segments[segment.id] = segment
            self.unindexed.add(segment.id)
        for part in commit.results:
            self.results[part.sha256] = part
            self.unindexed.add(part.sha256)
        for amendment in commit.amendments:
            self.amendments[amendment.episode_id] = [*self.amendments.get(amendment.episode_id, ()), amendment]
        self.remembered_rules = commit.remembered_rules or self.remembered_rules
        if roster := commit.options.get(ROSTER_OPTION):
            self.rosters = [*(other for other in self.rosters if other != roster), roster]
        if commit.removal:
            self._erase(commit.number, commit.removal)
        for run in commit.purged:
            self.erasures[run] = self.erasures[run] or commit.number

    def _erase(self, run: int, removal: Removal) -> None:
        self.erasures[run] = None
        self.rosters = [removal.rosters.get(roster, roster) for roster in self.rosters]
        for episode_id in self.amendments.keys() & removal.episodes:
            self.amendments[episode_id] = [amendment.without_text() for amendment in self.amendments[episode_id]]

    def _retire(self, holders: tuple[str, ...]) -> Iterator[str]:
        for holder in holders:
            self.unindexed.discard(holder)
            parts = self.segments.pop(holder).parts if holder in self.segments else (self.results.pop(holder),)
            yield from (part.name for part in parts)


def update_evidence(held: set[str], commit: Commit) -> None:
    """Brings the hashes of a store's raw files up to date with its next commit."""
    held.update(commit.evidence)
    if commit.removal:
        held.difference_update(commit.removal.evidence)


def evidence_after(commits: Iterable[tuple[Commit, str]]) -> set[str]:
    """The hashes of the raw files that a store with this history holds."""
    held: set[str] = set()
    for commit, _ in commits:
        update_evidence(held, commit)
    return held


def encode(entry: Entry) -> bytes:
    """Two lines: a commit or a checkpoint, and its digest. The digest lets damage to the newest one be seen too."""
    return _framed(entry.model_dump_json(exclude_defaults=True).encode())


def decode(data: bytes, model: type[E]) -> tuple[E, str] | None:
    """Gives the entry and its digest, or None if it is damaged."""
    body = body_of(data)
    redacted = _REDACTED_ENDING.fullmatch(data.partition(b",\n")[2]) if model is Commit else None
    try:
        if redacted and data == framed_as_redacted(body, redacted[1].decode()):
            entry = model.model_validate_json(body)
            return entry.model_copy(update={"redacted_digest": digest_of(body)}), redacted[1].decode()
        return (model.model_validate_json(body), digest_of(body)) if data == _framed(body) else None
    except ValidationError:
        return None


def body_of(data: bytes) -> bytes:
    return data.partition(b",\n")[0].removeprefix(b'{"commit":')


def framed_as_redacted(body: bytes, digest: str) -> bytes:
    """What is left of a commit keeps the `digest` that it had, so that the chain holds."""
    return b'{"commit":' + body + b',\n"redacted":"' + digest_of(body).encode() + b'",\n' + last_line(digest)


def last_line(digest: str) -> bytes:
    return b'"digest":"' + digest.encode() + b'"}\n'


def _framed(body: bytes) -> bytes:
    return b'{"commit":' + body + b",\n" + last_line(digest_of(body))


def digest_of(body: bytes) -> str:
    return f"sha256:{hashlib.sha256(body).hexdigest()}"


def read_commit(storage: Storage, number: int) -> tuple[Commit, str] | None:
    """Gives a commit and its digest, or None if there is none of that number. Raises StoreError if it is damaged."""
    name = layout.commit_name(number)
    data = storage.read(name)
    if data is None:
        return None
    found = decode(data, Commit)
    if found is None:
        raise StoreError(f"{storage.describe(name)} was changed after it was written; restore it from a backup")
    return found


def removal_of(storage: Storage, run: int) -> Removal:
    found = read_commit(storage, run) or decode(arriving_commits(storage).get(run, b""), Commit)
    if found is None or found[0].removal is None:
        raise StoreError(f"{storage.describe(layout.commit_name(run))} is missing; restore it from a backup")
    return found[0].removal


def arriving_commits(storage: Storage) -> dict[int, bytes]:
    """The commits, by number, that a backup has added and may not have given their own files yet."""
    try:
        texts = orjson.loads(storage.read(layout.ARRIVING) or b"{}")
        return {int(number): text.encode() for number, text in texts.items()}
    except (ValueError, AttributeError):
        raise StoreError(f"{storage.describe(layout.ARRIVING)} is damaged; make the backup anew") from None


def commits_after(storage: Storage, run: int, head: str | None) -> Iterator[tuple[Commit, str]]:
    """Gives each later commit with its digest. Raises StoreError if one is damaged, missing or out of line."""
    arriving: dict[int, bytes] = {}
    for number in count(run + 1):
        found = read_commit(storage, number)
        if found is None:
            arriving = arriving or arriving_commits(storage)
            found = decode(arriving.get(number, b""), Commit)
        # A writer that took a hole for the end would fork history. Two commits may also have landed just now.
        if found is None and storage.read(layout.commit_name(number + 1), last_bytes=1) is None:
            return
        found = found or read_commit(storage, number)
        where = storage.describe(layout.commit_name(number))
        if found is None:
            raise StoreError(f"{where} is missing, though later commits exist; restore it from a backup")
        commit, digest = found
        if commit.number != number or commit.previous != head:
            raise StoreError(f"{where} does not follow the commit before it; one of them was replaced")
        head = digest
        yield found


def catch_up(storage: Storage, state: State) -> None:
    """Applies the commits that `state` lacks."""
    for commit, digest in commits_after(storage, state.run, state.head):
        state.apply(commit, digest)
