"""Derives all the tables of one episode from its evidence. It knows no store and no runner."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import islice
from typing import Any

from afteraction.pipelines.timeline import coverage, differences, snapshots
from afteraction.pipelines.timeline.account import Account, reconcile
from afteraction.pipelines.timeline.actors import Actors
from afteraction.pipelines.timeline.ancestry import ProcessTrees
from afteraction.pipelines.timeline.commands import Act, Acts, command_rows
from afteraction.pipelines.timeline.episode import Episode, EpisodeDevice, Listing, Rows
from afteraction.pipelines.timeline.excuses import HarnessExcuses
from afteraction.pipelines.timeline.ledger import Ledger
from afteraction.pipelines.timeline.logs import LogFile
from afteraction.pipelines.timeline.manifests import record_manifest
from afteraction.pipelines.timeline.references import reference_rows
from afteraction.pipelines.timeline.spool import Spool
from afteraction.pipelines.timeline.steps import read_steps, with_steps
from afteraction.pipelines.timeline.tampering import gaps_from_tampering
from afteraction.pipelines.timeline.writers import attribute_rows
from afteraction.schemas.tables import TABLES


def normalise(episode: Episode) -> Iterator[Rows]:
    """Gives the episode's tables as Arrow, a piece at a time, so that the size of a log does not matter."""
    spans = read_steps(episode)
    ledger = Ledger(episode)
    for table, rows in _derive(episode, ledger):
        ledger.observe_stored(table, rows)
        yield Rows(table, with_steps(rows, spans) if table in ("events", "sends", "ledger") else rows)


def _derive(episode: Episode, ledger: Ledger) -> Iterator[Rows]:
    logs = {listing: LogFile(episode, listing) for listing in episode.listings if listing.kind.is_log}
    acts = yield from _read_logs(episode, list(logs.values()), ledger)
    account = Account(episode)
    for device in episode.devices.values():
        groups = _by_source(
            listing for listing in episode.listings if listing.device is device and not listing.kind.is_account
        )
        log_groups = [[logs[listing] for listing in group] for group in groups if group[0].kind.is_log]
        snapshot_groups = [group for group in groups if not group[0].kind.is_log]
        yield from _read_state(episode, device, log_groups, snapshot_groups, acts, account)
    account.record()
    attribute_rows(episode)
    yield from _in_chunks("ledger", ledger.rows(acts))
    yield from _in_chunks("reference_rows", reference_rows(episode))
    record_manifest(episode)
    episode.rows["events"].sort(key=lambda event: (event["ts"] is None, event["ts"], event["ref"]))
    for table, rows in episode.rows.items():
        yield from _in_chunks(table, rows)


def _by_source(listings: Iterable[Listing]) -> list[list[Listing]]:
    groups: dict[str, list[Listing]] = {}
    for listing in listings:
        groups.setdefault(listing.name, []).append(listing)
    return list(groups.values())


def _in_chunks(table: str, rows: Iterable[dict[str, Any]]) -> Iterator[Rows]:
    rest = iter(rows)
    while chunk := list(islice(rest, differences.CHUNK_ROWS)):
        yield Rows(table, TABLES[table].from_rows(chunk))


def _read_logs(episode: Episode, logs: Sequence[LogFile], ledger: Ledger) -> Generator[Rows, None, list[Act]]:
    """Gives the logs' events, processes, actors and commands, and returns their acts."""
    acts, trees, actors = Acts(episode), ProcessTrees(), Actors(episode)
    has_excuses = bool(episode.bundle.manifest.harness)
    with closing(Spool()) as spool:
        for log in logs:
            for events in log.events():
                acts.observe(log.listing, events)
                trees.add(log.listing, events)
                actors.observe(log.listing, events)
                ledger.observe(log.listing, events)
                if has_excuses:
                    spool.add(events)
                else:
                    yield Rows("events", events)
        acts.read_copies()
        trees.link()
        excuses = HarnessExcuses(episode, acts.all, trees.children() if has_excuses else {})
        for events in spool.drain():
            yield Rows("events", excuses.applied_to(events))
    yield from _in_chunks("processes", trees.rows(episode, excuses.processes))
    yield from _in_chunks("actors", actors.attribute(trees, acts.all, excuses.processes))
    yield from _in_chunks("commands", command_rows(episode, acts.all, trees))
    return acts.all


def _read_state(
    episode: Episode,
    device: EpisodeDevice,
    log_groups: Sequence[Sequence[LogFile]],
    snapshot_groups: Sequence[Sequence[Listing]],
    acts: Sequence[Act],
    account: Account,
) -> Iterator[Rows]:
    """Gives the rows of one device's snapshots and chat logs, and records what each of its sources covers."""
    stores = [snapshots.read_snapshot(episode, group) for group in snapshot_groups]
    chats = [snapshots.read_final_state(episode, group) for group in log_groups if group[0].listing.kind.tables[1:]]
    if stores or chats:
        snapshots.decide_what_is_new(episode, [*stores, *chats])
    for snapshot in (*stores, *chats):
        snapshots.record_coverage(episode, snapshot)
    for group in log_groups:
        coverage.record_coverage(episode, group, list(gaps_from_tampering(group, acts)))
        for log in group:
            episode.keep_notes(log.listing, log.notes)
    states = [state for snapshot in stores for state in (*snapshot.before.states, *snapshot.after.states)]
    reconcile(episode, device, stores, states, acts)
    # A chat log's records are events already.
    differences.record_events(episode, device, states)
    states += [state for snapshot in chats for state in snapshot.after.states]
    account.add(device, states)
    yield from differences.stored_rows(episode, device, states)
