"""Keeps the rosters that a store was scored with, and works out which episodes they still expect."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import orjson

from afteraction.schemas.roster import Roster, RosterEntry
from afteraction.warehouse.store import Store

# Each stored line has a hash of its file's path under this key. Those that a release stored have none.
_FILE = "file"


@dataclass(frozen=True)
class _Edition:
    entries: Roster
    file: str | None


def encode_roster(roster: Roster, path: str | None = None) -> bytes:
    origin = {_FILE: hashlib.sha256(path.encode(errors="replace")).hexdigest()[:16]} if path else {}
    lines = []
    for entry in roster.values():
        lines.append(entry.model_dump(exclude=set() if entry.submitter else {"submitter"}) | origin)
    return orjson.dumps(lines)


def _decoded(encoded: bytes) -> _Edition:
    entries, file = {}, None
    for fields in orjson.loads(encoded):
        file = fields.pop(_FILE, None)
        entries[fields["episode_id"]] = RosterEntry.model_validate(fields)
    return _Edition(entries, file)


def stored_roster(store: Store, and_then: Sequence[bytes] = ()) -> Roster:
    """Every episode of the store's rosters as it was last listed, less those that a corrected roster dropped.

    `and_then` are encoded rosters that are about to be stored.
    """
    standing: list[_Edition] = []
    for encoded in (*map(store.vault.read, store.state.rosters), *and_then):
        later = _decoded(encoded)
        standing = [earlier for earlier in standing if not _corrects(later, earlier, store)]
        standing.append(later)
    listed: Roster = {}
    for edition in standing:
        listed |= edition.entries
    return listed


def _corrects(later: _Edition, earlier: _Edition, store: Store) -> bool:
    """Whether a roster takes an earlier one's place. Another team's, another round's and an excerpt do not."""
    kept = len(earlier.entries.keys() & later.entries.keys())
    if later.file and later.file == earlier.file:
        is_next_round = kept == 0 and bool(store.bundle_digests(earlier.entries.keys()))
        return not is_next_round
    return len(later.entries) >= len(earlier.entries) and 2 * kept >= len(earlier.entries)
