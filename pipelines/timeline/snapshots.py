"""Compares a source's `before` and `after`, and decides what is new."""

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from operator import attrgetter

import numpy as np

from afteraction.collectors.source import Notes
from afteraction.pipelines.timeline.clocks import HOST_CLOCK, Clock
from afteraction.pipelines.timeline.episode import NEAR_US, Episode, EpisodeDevice, Listing
from afteraction.pipelines.timeline.erasures import count_skipped_ids, settle_traces
from afteraction.pipelines.timeline.logs import LogFile
from afteraction.schemas.errors import Unreadable
from afteraction.schemas.rows import Row
from afteraction.schemas.snapshot_tables import row_type_of
from afteraction.schemas.sources import STANDING
from afteraction.schemas.states import RowState
from afteraction.schemas.times import TOLERANCE_US, local_us

# Where a row stands in its file, and what is worked out for it. They can differ though the row is the same.
_PLACES = frozenset({"ref", "message_ref", "seq", "id", "provider_id", "key", "expires_at"})


@dataclass
class Phase:
    """What one source shows at one moment."""

    name: str
    listings: Sequence[Listing]
    states: list[RowState] = field(default_factory=list)
    # Why it cannot be used at all, and why some rows may be missing from it.
    missing: str | None = None
    partial: str | None = None
    # Why a new row may have been erased from it. The rows that stand are then still all there.
    erased: str | None = None
    last_id: int | None = None
    table_ids: dict[str, tuple[int, set[int]]] = field(default_factory=dict)


@dataclass
class Snapshot:
    """Both phases of one source on one device."""

    listing: Listing
    before: Phase
    after: Phase
    # For a chat log, where to note that its final state is in doubt. A log's coverage is worked out elsewhere.
    log_notes: Notes | None = None
    skipped_ids: int | None = None


def read_snapshot(episode: Episode, listings: Sequence[Listing]) -> Snapshot:
    """Reads all the listings of one source on one device, and compares the two phases."""
    before = _read_phase(episode, "before", listings)
    after = _read_phase(episode, "after", listings)
    if not (before.missing or after.missing):
        _compare(before, after, _uncaptured_files(episode, before, after))
        _notice_skipped_ids(episode, before, after)
    return _placed_in_time(Snapshot(listings[0], before, after))


def read_final_state(episode: Episode, logs: Sequence[LogFile]) -> Snapshot:
    """Reads the messages that a chat log leaves standing. It has no `before`, so their dates decide what is new."""
    listing, notes = logs[0].listing, logs[0].notes
    readable = [log.listing for log in logs if not log.failure]
    after = Phase("after", readable)
    try:
        rows = episode.final_state(readable, notes) if readable else []
        after.states = [RowState(row, listing.entry.kind, "after") for row in rows]
    except Unreadable as error:
        notes.lost(readable[0].entry.path, str(error))
    return _placed_in_time(Snapshot(listing, Phase("before", ()), after, notes))


def _read_phase(episode: Episode, name: str, listings: Sequence[Listing]) -> Phase:
    phase = Phase(name, [listing for listing in listings if listing.entry.phase == name])
    if not phase.listings:
        phase.missing = "it was not captured"
    for listing in phase.listings:
        notes = Notes()
        try:
            phase.states += [RowState(row, listing.entry.kind, name) for row in episode.read(listing, notes)]
        except Unreadable as error:
            notes.problem(listing.entry.path, str(error))
            notes.unreliable = str(error)
        phase.missing = phase.missing or notes.unreliable
        phase.last_id = notes.last_id if len(phase.listings) == 1 else None
        phase.table_ids = notes.table_ids if len(phase.listings) == 1 else {}
        if lost := next((problem for problem in notes.problems if problem.lost), None):
            phase.partial = phase.partial or f"{lost.ref}: {lost.reason}"
        episode.keep_notes(listing, notes)
    return phase


def _notice_skipped_ids(episode: Episode, before: Phase, after: Phase) -> None:
    """A row that came and went between the snapshots is in neither, but AUTOINCREMENT has counted it."""
    for table, (last_id, ids) in after.table_ids.items():
        # SQLite keeps no count for a table until its first row.
        floor, _ = before.table_ids.get(table, (0, None))
        skipped = last_id - floor - sum(row_id > floor for row_id in ids)
        if skipped > 0:
            listing = after.listings[0]
            summary = f"{listing.name}.{table} gave out ids during the episode that no row has now: {skipped:,}"
            ref = f"{listing.entry.path}#{table}"
            episode.add("notices", listing.device, listing.entry.kind, ref=ref, ts=None, summary=summary)


def _uncaptured_files(episode: Episode, before: Phase, after: Phase) -> set[str]:
    """The databases in a folder of `before` that `after` lacks. Their rows are not known to be gone."""

    def files_of(phase: Phase) -> dict[str, str]:
        found: dict[str, str] = {}
        for listing in phase.listings:
            name = episode.bundle.stored_name(listing.entry.path)
            if folder := episode.bundle.folder(name):
                found |= {inner: f"{name}/{inner}" for inner in folder.files}
        return found

    later = files_of(after)
    return {path for inner, path in files_of(before).items() if later and inner not in later}


@cache
def _content_getter(table: str) -> Callable[[Row], object]:
    row_type = row_type_of(table) or Row
    return attrgetter(*(column.name for column in dataclasses.fields(row_type) if column.name not in _PLACES))


def _compare(before: Phase, after: Phase, uncaptured: set[str]) -> None:
    """Sets `change` on the rows of both. Rows with one key pair off in order, so a repeat is one more row."""
    unpaired: defaultdict[tuple[str, str], list[RowState]] = defaultdict(list)
    for state in reversed(before.states):
        unpaired[state.row.table, state.row.key].append(state)
    for state in after.states:
        if candidates := unpaired.get((state.row.table, state.row.key)):
            earlier = candidates.pop()
            content = _content_getter(state.row.table)
            if content(state.row.as_seen_with(earlier.row)) == content(earlier.row.as_seen_with(state.row)):
                state.change = earlier.change = "kept"
            else:
                _mark_changed(earlier, state)
    _pair_by_id(_without_change(before), _without_change(after))
    _pair_by_likeness(_without_change(before), _without_change(after))
    if not before.partial:
        for state in _without_change(after):
            state.change = "added"
    if not after.partial:
        for state in _without_change(before):
            database, is_in_database, _ = state.row.ref.rpartition("#")
            if not (is_in_database and database in uncaptured):
                state.change = "removed"


def _mark_changed(earlier: RowState, later: RowState) -> None:
    later.change = earlier.change = "changed"
    later.earlier = earlier


def _without_change(phase: Phase) -> list[RowState]:
    return [state for state in phase.states if state.change is None]


def _pair_by_id(earlier_states: Sequence[RowState], later_states: Sequence[RowState]) -> None:
    by_id = {(state.row.table, getattr(state.row, "id", None)): state for state in earlier_states}
    for state in later_states:
        earlier = by_id.get((state.row.table, getattr(state.row, "id", None)))
        if earlier and earlier.change is None and state.row.continues(earlier.row):
            _mark_changed(earlier, state)


def _pair_by_likeness(earlier_states: Sequence[RowState], later_states: Sequence[RowState]) -> None:
    alike: defaultdict[tuple[str, object], list[RowState]] = defaultdict(list)
    for state in earlier_states:
        if likeness := state.row.likeness():
            alike[state.row.table, likeness].append(state)
    for state in later_states:
        if candidates := alike.get((state.row.table, state.row.likeness())):
            _mark_changed(candidates.pop(), state)
            state.is_stored_again = True


def _placed_in_time(snapshot: Snapshot) -> Snapshot:
    device = snapshot.listing.device
    states = [*snapshot.before.states, *snapshot.after.states]
    _date([state for state in states if not state.row.is_host_time], snapshot.listing.wall, device)
    _date([state for state in states if state.row.is_host_time], HOST_CLOCK, device)
    return snapshot


def _date(states: Sequence[RowState], clock: Clock, device: EpisodeDevice) -> None:
    dated = [state for state in states if state.row.device_time is not None]
    if dated:
        times = clock.to_host(np.array([state.row.device_time for state in dated], np.int64))
        zone = device.described.zone
        for state, host_us, error_ms in zip(dated, times.us.tolist(), times.error_ms.tolist(), strict=True):
            state.ts = host_us
            state.ts_error_ms = error_ms
            state.local_time = local_us(state.row.device_time or 0, zone)
    for state in states:
        if (edited_at := getattr(state.row, "edited_at", None)) is not None:
            setattr(state.row, "edited_at", clock.host_us(edited_at))  # noqa: B010 - only some types of row have it


def decide_what_is_new(episode: Episode, snapshots: Sequence[Snapshot]) -> None:
    """Sets `is_new` on the rows of all of one device's snapshots. Call it once the device's logs have been read."""
    device = snapshots[0].listing.device
    offsets = device.offsets_during(episode.window)
    is_clock_known = _is_clock_known(episode, device, snapshots)
    for snapshot in snapshots:
        for state in snapshot.after.states:
            if state.change not in (None, "added"):
                continue
            by_server = state.row.is_host_time or snapshot.listing.kind.host_time
            if offsets and state.change == "added" and not by_server:
                _allow_for_steps(episode, offsets, state)
            state.is_new = _is_new(episode, state) if is_clock_known or by_server or state.ts is None else None
        episode.revise_states([*snapshot.before.states, *snapshot.after.states])
        _look_for_erasures(episode, snapshot)
        snapshot.after.partial = snapshot.after.partial or _first_doubt(snapshot)


def _look_for_erasures(episode: Episode, snapshot: Snapshot) -> None:
    phases = (snapshot.before, snapshot.after)
    states = [*snapshot.before.states, *snapshot.after.states]
    last_ids = {phase.name: phase.last_id for phase in phases if phase.last_id is not None and not phase.missing}
    snapshot.skipped_ids = count_skipped_ids(states, last_ids, episode.window.start_us)
    if STANDING in snapshot.listing.kind.aspects:
        snapshot.after.erased = settle_traces(states, snapshot.skipped_ids)


def _is_clock_known(episode: Episode, device: EpisodeDevice, snapshots: Iterable[Snapshot]) -> bool:
    """Whether the device's times can be placed: its clock was read, or its own records show that it is right."""
    if device.wall is not HOST_CLOCK or device.has_near_record:
        return True
    if device.has_far_log:
        return False
    # With no log at all, only the rows can show it. It matters only if some were added.
    states = [state for snapshot in snapshots for state in snapshot.after.states if not state.row.is_host_time]
    has_near_row = any(state.ts is not None and episode.window.holds(state.ts, NEAR_US) for state in states)
    return has_near_row or not any(state.change == "added" for state in states)


def _allow_for_steps(episode: Episode, offsets: set[int], state: RowState) -> None:
    """A row made while the clock was being stepped is dated by any of its offsets that puts it in the window."""
    if state.ts is None or state.row.device_time is None:
        return
    candidates = [state.row.device_time + offset for offset in offsets]
    possible = [time_us for time_us in candidates if episode.window.holds(time_us, TOLERANCE_US)]
    if possible:
        state.ts = min(max(state.ts, min(possible)), max(possible))
        state.ts_error_ms = max(state.ts_error_ms or 0, (max(possible) - min(possible)) / 1000)


def _is_new(episode: Episode, state: RowState) -> bool | None:
    """For a row of `after` that `before` does not have, or that there is no `before` for."""
    if state.ts is not None:
        return episode.window.holds(state.ts, TOLERANCE_US)
    if state.change == "added" and not state.row.needs_date():
        return True
    return None


def _first_doubt(snapshot: Snapshot) -> str | None:
    """Rules choose rows with `WHERE is_new` and the like, which would pass over a row that does not tell."""
    for state in snapshot.after.states:
        if state.is_new is None and snapshot.after.erased and state.row.is_trace():
            continue
        if state.is_new is None and state.ts is not None:
            remedy = "give the device's `clocks` a reading"
            return f"the device's clock is not known, so {state.row.ref} may or may not be new; {remedy}"
        if state.is_new is None and state.row.needs_date():
            return f"{state.row.ref} has no date, so it may or may not be new"
        if state.is_new and (doubt := state.row.doubt()):
            return f"{state.row.ref} {doubt}"
    return None


def record_coverage(episode: Episode, snapshot: Snapshot) -> None:
    if snapshot.log_notes is not None:
        if snapshot.after.partial:
            snapshot.log_notes.lost(snapshot.listing.entry.path, snapshot.after.partial)
        return
    after = snapshot.after
    _vouch(episode, snapshot.listing, "before", snapshot.before, snapshot.before.partial)
    _vouch(episode, snapshot.listing, "after", after, after.partial or after.erased)
    if STANDING in snapshot.listing.kind.aspects:
        _vouch(episode, snapshot.listing, STANDING, after, after.partial)


def _vouch(episode: Episode, listing: Listing, aspect: str, phase: Phase, doubt: str | None) -> None:
    status = "missing" if phase.missing else "partial" if doubt else "complete"
    episode.vouch(listing, aspect, status, phase.missing or doubt, is_listed=bool(phase.listings))
