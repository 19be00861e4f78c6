"""The first half of an erasure: one commit that rewrites what holds the episodes, and says what is to be deleted.

From that commit on no reader sees their text. `purging.py` then deletes it.
"""

import hashlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import orjson
import pyarrow as pa
import pyarrow.compute as pc

from afteraction.schemas.snapshot_tables import installed_tables
from afteraction.schemas.tables import EPISODES, TABLES
from afteraction.schemas.verdict import Erasure
from afteraction.warehouse import layout, log, redaction
from afteraction.warehouse.commits import Change, Transaction
from afteraction.warehouse.log import REPLACED_FILES_OPTION, Commit, Part, Removal
from afteraction.warehouse.parts import LOG_LINES, PartWriter, only, opened, read_parts, row_groups
from afteraction.warehouse.results import MEASUREMENTS, VERDICT_HISTORY
from afteraction.warehouse.segments import SegmentWriter, merged
from afteraction.warehouse.store import Store
from afteraction.warehouse.workspace import Workspace


@dataclass(frozen=True)
class Plan:
    removal: Removal
    # The rows of `episodes` that change, by id. An earlier erasure's do if they lose a label that was shared until now.
    episode_rows: Mapping[str, Mapping[str, Any]]
    new_rosters: Sequence[bytes]


def plan(store: Store, episodes: set[str]) -> Plan:
    """Works out what erasing these episodes takes, and writes nothing."""
    erased = episodes | store.erased()
    history = list(store.history())
    commits = [commit for commit, _ in history]
    rows, lost_labels = _episode_rows(store, episodes, erased)
    rosters = _rosters(store, episodes)
    # No record says which episode brought which extracted file, so whatever nothing else needs goes.
    needed = _named_by_tables(store, erased) | _named_by_log(commits, erased)
    needed.update(store.read(VERDICT_HISTORY.name, columns=["rules"])["rules"].unique().to_pylist())
    successors = {sha256: hashlib.sha256(data).hexdigest() for sha256, data in rosters.items()}
    needed.update(successors.get(sha256, sha256) for sha256 in store.state.rosters)
    redactions = {}
    for commit in commits:
        if _holds_text(commit, episodes, lost_labels):
            body = log.body_of(store.storage.read(layout.commit_name(commit.number)) or b"")
            redactions[commit.number] = log.digest_of(redaction.redacted_commit(body, erased))
    removal = Removal(
        episodes=tuple(sorted(episodes)),
        evidence=tuple(sorted(log.evidence_after(history) - needed)),
        rosters=successors,
        redactions=redactions,
    )
    return Plan(removal, rows, list(rosters.values()))


def _episode_rows(store: Store, episodes: set[str], erased: set[str]) -> tuple[dict[str, Any], set[str]]:
    """The rows that change, and the names of the labels that they lose."""
    shared: set[redaction.Label] = set()
    for row in store.read(EPISODES.name, columns=["episode_id", "labels"]).to_pylist():
        if row["episode_id"] not in erased:
            shared |= redaction.labels_of(row)
    rows = {}
    lost_names: set[str] = set()
    for row in store.read(EPISODES.name, erased).to_pylist():
        lost = redaction.labels_of(row) - shared
        lost_names.update(name for name, _ in lost)
        if lost or row["episode_id"] in episodes:
            rows[row["episode_id"]] = redaction.redacted_episode_row(row, shared)
    return rows, lost_names


def _rosters(store: Store, episodes: set[str]) -> dict[str, bytes]:
    """What is left of each roster that changes, by its present hash."""
    changed = {}
    for sha256 in store.state.rosters:
        encoded = store.vault.read(sha256)
        left = redaction.redacted_roster(encoded, episodes)
        if left != encoded:
            changed[sha256] = left
    return changed


def _holds_text(commit: Commit, episodes: set[str], lost_labels: set[str]) -> bool:
    is_amended = any(amendment.episode_id in episodes for amendment in commit.amendments)
    return is_amended or not lost_labels.isdisjoint(commit.options.get("labels", ()))


def _named_by_log(commits: Sequence[Commit], erased: set[str]) -> set[str]:
    """The hashes of remembered rules, and of the files of other episodes' replaced bundles."""
    named = {commit.remembered_rules for commit in commits if commit.remembered_rules}
    for commit in commits:
        for episode_id, files in commit.options.get(REPLACED_FILES_OPTION, {}).items():
            if episode_id not in erased:
                named.update(files.values())
    return named


def _named_by_tables(store: Store, erased: set[str]) -> set[str]:
    """The hashes of other episodes' raw files, and of what was extracted from those."""
    named: set[str] = set()
    left_out = pa.array(list(erased), pa.string())
    for segment in store.state.segments.values():
        for part in segment.parts:
            for rows in _columns_with_hashes(store, part):
                others = rows.filter(pc.invert(pc.is_in(rows["episode_id"], left_out))).drop_columns("episode_id")
                for column in others.columns:
                    named.update(column.filter(pc.equal(pc.binary_length(column), 64)).unique().to_pylist())
    return named


def _columns_with_hashes(store: Store, part: Part) -> Iterator[pa.Table]:
    if part.table == LOG_LINES:
        return
    if part.table in TABLES and part.table not in installed_tables():
        fields = [field for field in TABLES[part.table].schema if field.name.endswith(("sha256", "screenshot"))]
    else:
        # A plug-in may keep a hash under any name.
        with opened(store.locate(part)) as file:
            fields = [field for field in file.schema_arrow if field.type == pa.string() and field.name != "episode_id"]
    if fields:
        yield from row_groups(part, store.locate, pa.schema([("episode_id", pa.string()), *fields]))


def commit_erasure(transaction: Transaction, planned: Plan, erasure: Erasure) -> int | None:
    """Raises Overtaken if another writer has done something that the plan did not foresee."""
    store, removal = transaction.store, planned.removal
    options = {"episodes": list(removal.episodes), "author": erasure.author, "reason": erasure.reason}
    change = Change("erase", options, read_at=dict.fromkeys(removal.episodes, store.state.run), removal=removal)
    with transaction.workspace() as space:
        _rewrite_segments(store, space, change, planned.episode_rows)
        _rewrite_verdicts(store, space, change, removal.episodes, erasure)
        _rewrite_measurements(store, space, change, set(removal.evidence))
        change.evidence.update(map(space.keep_bytes, planned.new_rosters))
        tables = [part for segment in change.segments for part in segment.parts]
        space.publish([*tables, *change.results], change.evidence)
    store.storage.write(layout.MARKER, orjson.dumps({"format": layout.FORMAT_WITH_ERASURES}), transaction.writer)
    return transaction.commit(change)


def _rewrite_segments(store: Store, space: Workspace, change: Change, rows: Mapping[str, Mapping[str, Any]]) -> None:
    for segment_id, episodes in store.segments_holding(rows.keys()).items():
        change.retired.append(segment_id)
        if others := merged([store.state.segments[segment_id]], store.locate, space.folder, without=set(episodes)):
            change.segments.append(others)
        writer = SegmentWriter(space.folder)
        writer.add(EPISODES.name, pa.Table.from_pylist([rows[episode] for episode in episodes], EPISODES.schema))
        change.segments.append(writer.finish({episode: rows[episode]["bundle_digest"] for episode in episodes}))


def _rewrite_verdicts(
    store: Store, space: Workspace, change: Change, episodes: Collection[str], erasure: Erasure
) -> None:
    table, chosen = VERDICT_HISTORY, pa.array(list(episodes), pa.string())
    for part in store.parts_of(table.name, set(episodes)):
        if not read_parts(table.name, [part], store.locate, episodes, ["episode_id"]).num_rows:
            continue
        writer = PartWriter(space.folder, table.name)
        for rows in row_groups(part, store.locate, table.schema):
            left = [redaction.redacted_verdict_row(row, erasure) for row in only(rows, episodes).to_pylist()]
            writer.add(rows.filter(pc.invert(pc.is_in(rows["episode_id"], chosen))))
            writer.add(pa.Table.from_pylist(left, table.schema))
        change.retired.append(part.sha256)
        change.results.append(writer.finish())


def _rewrite_measurements(store: Store, space: Workspace, change: Change, deleted: set[str]) -> None:
    for part in store.parts_of(MEASUREMENTS.name):
        rows = read_parts(MEASUREMENTS.name, [part], store.locate)
        kept = rows.filter([deleted.isdisjoint(question.split()) for question in rows["question"].to_pylist()])
        if kept.num_rows == rows.num_rows:
            continue
        change.retired.append(part.sha256)
        if kept.num_rows:
            writer = PartWriter(space.folder, MEASUREMENTS.name)
            writer.add(kept)
            change.results.append(writer.finish())
