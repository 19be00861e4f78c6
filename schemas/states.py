"""A snapshot's row with what the episode makes of it, and what a reader sees when it joins sources up."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from afteraction.schemas.attribution import Actor, Effect
from afteraction.schemas.commands import Command
from afteraction.schemas.rows import Row

Change = Literal["added", "removed", "changed", "kept"]


@dataclass(slots=True)
class RowState:
    """One row of one phase. Down to `went_out`, the fields are columns of its table besides the row's own."""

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
    # Whose doing it is, where the device's other evidence tells.
    actor: Actor | None = None
    # The device's other sources that show it too, and those that should and do not.
    confirmed_by: tuple[str, ...] = ()
    disputed_by: tuple[str, ...] = ()
    # For a changed row of `after`: its row in `before`, and whether a sync has only given it a new id.
    earlier: "RowState | None" = None
    is_stored_again: bool = False


@dataclass(frozen=True, slots=True)
class LoggedEvent:
    ref: str
    file: str
    ts: int
    ts_error_ms: float
    attrs: Mapping[str, Any]
    kind: str = ""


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
    # What was run on the agent's other devices, which may reach this one.
    remote_commands: Sequence[LoggedCommand] = ()
    # The time and command of each of the manifest's `harness` entries for this device.
    harness: Sequence[tuple[int, str]] = ()
    # By source: how many rows it has numbered since `before` and no longer holds. None if its ids do not tell.
    skipped_ids: Mapping[str, int | None] = field(default_factory=dict)
    # For `reconcile` to add to: the effects that a log shows and no row does.
    effects: list[Effect] = field(default_factory=list)
