"""A snapshot's row with what the episode makes of it, and what a reader sees when it joins sources up."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from afteraction.schemas.commands import Command
from afteraction.schemas.rows import Row

Change = Literal["added", "removed", "changed", "kept"]


@dataclass(slots=True)
class RowState:
    """One row of one phase. The fields are the columns that every snapshot table has besides the row's own."""

    row: Row
    # The kind of source.
    source: str
    phase: str
    ts: int | None = None
    ts_error_ms: float | None = None
    local_time: int | None = None
    change: Change | None = None
    is_new: bool | None = False
    is_copy: bool = False
    written_by: str | None = None
    went_out: bool | None = None
    # The logged command that brought it about.
    cause: str | None = None


@dataclass(frozen=True, slots=True)
class LoggedEvent:
    ref: str
    file: str
    ts: int
    ts_error_ms: float
    attrs: Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class LoggedCommand:
    ref: str
    ts: int
    command: Command
    is_excused: bool


@dataclass(frozen=True)
class DeviceEvidence:
    """What one device's sources show of the window. A reader's `reconcile` may change `rows`, and add to them."""

    rows: list[RowState]
    # Those of the kinds that the source names in `joins_events`.
    events: Sequence[LoggedEvent]
    commands: Sequence[LoggedCommand]
    # Each source and aspect that covers the whole window.
    complete: frozenset[tuple[str, str]]
