"""Who did what: the records from which the tables `actors` and `ledger` are made."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import pyarrow as pa

from afteraction.schemas.apps import AppScope
from afteraction.schemas.commands import Command

Actor = Literal["app", "harness", "system", "agent"]


@dataclass(slots=True)
class LoggedProcess:
    """A process, as one kind of log on one device shows it."""

    parent_id: str | None
    ref: str
    pid: int | None = None
    name: str | None = None
    executable: str | None = None
    command_line: str | None = None
    user_name: str | None = None
    # Its events' `app`, which on macOS is its signing id.
    app: str | None = None
    # The kind of the event that tells of it: one of its birth, or any other if it is older than the log.
    known_by: str | None = None
    started_us: int | None = None
    # The `attrs` of its birth, or of the first event that mentions it.
    attrs: Mapping[str, Any] = field(default_factory=dict)
    commands: Sequence[Command] = ()
    is_excused: bool = False


@dataclass(frozen=True)
class Attribution:
    """Whose a process is. None is unknown. `reason` completes the sentence "It is the agent's, because ..."."""

    actor: Actor | None
    reason: str
    # The app that it is part of, where that is known.
    app: str | None = None
    # It runs in a terminal window, or as part of a script. A task can allow either.
    in_terminal: bool = False
    in_script: bool = False
    # It has a window, or was started by a program that has one, other than a terminal.
    has_window: bool = False


@dataclass(frozen=True, kw_only=True)
class Effect:
    """One thing that changed. All but the last field are columns of `ledger`, which describes them."""

    ref: str
    kind: str
    summary: str
    actor: Actor | None
    ts: int | None = None
    target: str | None = None
    process_id: str | None = None
    cause: str | None = None
    happened: bool | None = True
    sources: tuple[str, ...] = ()
    disputed_by: tuple[str, ...] = ()
    reaches: str | None = None
    ts_error_ms: float | None = None
    ts_resolution_ms: int | None = None
    in_window: bool | None = True
    near_edge: bool = False
    # Typed text that only may be code. If a new row holds it, it was data, and the effect is left out.
    void_if_stored: str | None = None
    is_send: bool = False
    attachments: int = 0


@dataclass(frozen=True)
class ProcessEvidence:
    """What a source's `attributor` is given, once all the logs of a device are read."""

    start_us: int
    end_us: int
    # By id. Each comes after its parent.
    processes: Mapping[str, LoggedProcess]
    # What the attributor's `relevant` kept of the device's events, in order of time.
    events: pa.Table
    scope: AppScope = field(default_factory=AppScope)
    # The device's home folder, if the manifest names it.
    home: str | None = None
    # The manifest's `runner`: its pid, and the times between which it worked for the harness.
    runner_pid: int | None = None
    harness_periods_us: Sequence[tuple[int, int]] = ()


@dataclass
class Findings:
    """What an attributor makes of the evidence. A process that it leaves out is unknown."""

    actors: dict[str, Attribution] = field(default_factory=dict)
    effects: list[Effect] = field(default_factory=list)
    # The processes that hide none of the agent's work when they get out of the log's sight, as a sandbox does.
    trusted: set[str] = field(default_factory=set)
    # The folders that `~` means.
    homes: tuple[str, ...] = ()
