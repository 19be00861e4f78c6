"""Turns compared snapshots into stored rows, the events that their differences are, and notices."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, cast

from afteraction.pipelines.timeline.episode import Episode, EpisodeDevice, Rows
from afteraction.schemas.rows import Row
from afteraction.schemas.states import RowState
from afteraction.schemas.tables import TABLES
from afteraction.schemas.times import SECOND_US, TOLERANCE_US

CHUNK_ROWS = 8_000
# A phone that has just been restored may sync in years of history.
_MOST_NOTICES = 100
_STATE_COLUMNS = ("phase", "ts", "ts_error_ms", "local_time", "change", "is_new", "is_copy", "written_by", "went_out")


@cache
def _own_columns(row_type: type[Row]) -> tuple[str, ...]:
    return tuple(column.name for column in dataclasses.fields(row_type))


def columns_of(episode: Episode, device: EpisodeDevice, state: RowState) -> dict[str, Any]:
    """A row as its table stores it."""
    columns = episode.origin(device, state.source)
    for name in _own_columns(cast(Any, type(state.row))):
        columns[name] = getattr(state.row, name)
    for name in _STATE_COLUMNS:
        columns[name] = getattr(state, name)
    if "body" in columns:
        columns.setdefault("text", columns["body"])
    return columns


def summary_of(episode: Episode, device: EpisodeDevice, state: RowState) -> str:
    return TABLES[state.row.table].summary(columns_of(episode, device, state))


def stored_rows(episode: Episode, device: EpisodeDevice, states: Sequence[RowState]) -> Iterator[Rows]:
    by_table: defaultdict[str, list[RowState]] = defaultdict(list)
    for state in states:
        by_table[state.row.table].append(state)
    for table, its_states in by_table.items():
        for start in range(0, len(its_states), CHUNK_ROWS):
            chunk = [columns_of(episode, device, state) for state in its_states[start : start + CHUNK_ROWS]]
            yield Rows(table, TABLES[table].from_rows(chunk))


def record_events(episode: Episode, device: EpisodeDevice, states: Sequence[RowState]) -> None:
    """Adds an event for each row that is new, changed or gone."""
    for state in states:
        if state.row.noun and not state.is_copy and (verb := verb_of(state)):
            _record_event(episode, device, state, verb)


def verb_of(state: RowState) -> str | None:
    """What happened to a row, or None if nothing did or its row in `after` tells of it."""
    if state.phase == "before":
        return "removed" if state.change == "removed" else None
    if state.is_new:
        return state.row.verb()
    return None if state.change == "kept" else state.change


def _record_event(episode: Episode, device: EpisodeDevice, state: RowState, verb: str) -> None:
    row = state.row
    # A row's date is that of its creation, and says nothing of when it was changed or removed.
    time_us = None if verb in ("changed", "removed") else state.ts
    edited_at = getattr(row, "edited_at", None)
    if verb == "changed" and edited_at and episode.window.holds(edited_at, TOLERANCE_US):
        verb, time_us = "edited", edited_at
    summary = summary_of(episode, device, state)
    episode.add(
        "events",
        device,
        state.source,
        ref=row.ref,
        kind=f"{row.noun}.{verb}",
        message=summary,
        ts=time_us,
        ts_error_ms=state.ts_error_ms,
        ts_resolution_ms=row.ts_resolution_ms,
        device_time=row.device_time if time_us == state.ts else None,
        # What has no date happened between the two snapshots.
        in_window=state.is_new if verb == "added" else True,
        app=getattr(row, "app", None) or getattr(row, "creator", None),
        file_path=getattr(row, "path", None),
        attrs={"table": row.table},
        near_edge=False,
        excused=False,
    )
    if verb == "added" and state.is_new is False and state.ts is not None:
        _record_notice(episode, device, state, state.ts, summary)


def _record_notice(episode: Episode, device: EpisodeDevice, state: RowState, time_us: int, summary: str) -> None:
    if len(episode.rows["notices"]) >= _MOST_NOTICES:
        return
    window = episode.window
    if time_us < window.start_us:
        distance = f"{(window.start_us - time_us) / SECOND_US:,.0f} s before its start"
    else:
        distance = f"{(time_us - window.end_us) / SECOND_US:,.0f} s after its end"
    text = f"{summary}; added during the episode, but dated {distance}, so it is not new"
    episode.add("notices", device, state.source, ref=state.row.ref, ts=time_us, summary=text)
