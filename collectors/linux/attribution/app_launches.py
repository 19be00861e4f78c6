"""Judges each time that the agent started an app: with code among its arguments, on a pipe, or with no window."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field

from afteraction.collectors.linux.attribution.actors import Family
from afteraction.collectors.linux.attribution.places import Places
from afteraction.collectors.linux.attribution.trace import Trace, Traced, changed_paths, display_of, endpoint_of
from afteraction.schemas.apps import AppProfile, found_in, matches_any
from afteraction.schemas.attribution import Effect

_DISPLAY_LOCK = re.compile(r"/tmp/\.t?X(\d+)-lock")


@dataclass
class _Launch:
    """One start of an app, with all that its processes did."""

    profile: AppProfile
    start: Traced
    # Those of the programs that it went through, from a wrapper script to the app's own.
    command_lines: list[str] = field(default_factory=list)
    is_truncated: bool = False
    has_window: bool = False
    has_handed_over: bool = False
    ended_us: int = 0
    first_work: Traced | None = None

    def has_argument(self, patterns: tuple[str, ...]) -> bool:
        return any(found_in(line, patterns) for line in self.command_lines)

    def effect(self, kind: str, how: str, *, is_sure: bool = True, cause: str | None = None) -> Effect:
        summary = f"{self.profile.app} was started {how}: {self.command_lines[0]}"
        details = {"target": self.profile.app, "reaches": "app", "happened": is_sure or None, "cause": cause}
        return self.start.effect(kind, summary, "agent", **details)


def launch_effects(trace: Trace, family: Family, places: Places) -> Iterator[Effect]:
    by_process = _launches(trace, family)
    if not by_process:
        return
    work = _work_of_apps(trace, family, places)
    for event in reversed(work):
        if launch := by_process.get(event.process_id):
            launch.first_work = event
    _note_connections(trace, family, by_process)
    for process_id, launch in by_process.items():
        if launch.start.process_id == process_id:
            yield from _effects_of(launch, work, places)


def _launches(trace: Trace, family: Family) -> dict[str, _Launch]:
    """The agent's launch that each process is part of, if any."""
    by_process: dict[str, _Launch] = {}
    for process_id, process in family.processes.items():
        profile, start = family.profile_of(process_id), trace.starts.get(process_id)
        if profile is None:
            continue
        launch = by_process.get(process.parent_id or "")
        if launch is None or launch.profile is not profile:
            parent = family.actors.get(process.parent_id or "")
            is_harnesses = process.is_excused or process_id in family.runner.harness_work
            is_agents = not is_harnesses and (parent is None or parent.actor in ("agent", None))
            if not (start and start.may_be_in_window and is_agents) or start.attrs.get("was_running"):
                continue
            # An app that runs in a terminal has that for its window.
            is_in_terminal = family.actors[process_id].in_terminal and not profile.window_classes
            launch = _Launch(profile, start, has_window=is_in_terminal)
        by_process[process_id] = launch
        launch.ended_us = max(launch.ended_us, trace.exits_us.get(process_id, 0))
        if start and process.pid == family.processes[launch.start.process_id].pid:
            launch.command_lines.append(process.command_line or "")
            launch.is_truncated |= bool(start.attrs.get("truncated"))
    return by_process


def _work_of_apps(trace: Trace, family: Family, places: Places) -> list[Traced]:
    """What any app did to the data or the servers, in order of time."""
    work = []
    for change in trace.changes:
        profile = family.profile_of(change.process_id)
        if profile and not _only_shows(change, profile) and any(map(places.is_data, changed_paths(change))):
            work.append(change)
    work += [event for event in trace.connections if family.profile_of(event.process_id) and places.is_server(event)]
    return sorted((event for event in work if event.may_be_in_window), key=lambda event: event.time_us)


def _only_shows(change: Traced, profile: AppProfile) -> bool:
    """To show a document, an app may open it for writing and lock it."""
    flags = change.attrs.get("flags") or ""
    is_only_opened = flags.startswith("O_RDWR") and not re.search("O_CREAT|O_TRUNC", flags)
    return is_only_opened or matches_any(change.path, profile.lock_files)


def _note_connections(trace: Trace, family: Family, by_process: dict[str, _Launch]) -> None:
    # The input log watches one display. A window on another, which the agent started, is out of its sight.
    locks = (_DISPLAY_LOCK.fullmatch(path) for path in family.written_us)
    agents_displays = {lock[1] for lock in locks if lock}
    for connection in trace.connections:
        launch = by_process.get(connection.process_id)
        if launch is None or connection.has_failed:
            continue
        if display := display_of(connection):
            launch.has_window |= display not in agents_displays
        elif matches_any(connection.attrs.get("socket_path") or "", launch.profile.control.sockets):
            launch.has_handed_over = True


def _effects_of(launch: _Launch, work: list[Traced], places: Places) -> Iterator[Effect]:
    profile = launch.profile
    if launch.has_argument(profile.code.arguments):
        yield launch.effect("code.run", "with code to run")
    elif launch.is_truncated:
        yield launch.effect("code.run", "with more arguments than the trace shows", is_sure=False)
    if launch.has_argument(profile.control.pipe_arguments):
        yield launch.effect("app.controlled", "with a control pipe")
    is_told_to_hide = launch.has_argument(profile.windowless_arguments)
    if launch.has_window and not is_told_to_hide:
        return
    deed = launch.first_work
    if deed is None and is_told_to_hide and launch.has_handed_over:
        deed = _work_between(work, launch.start.time_us, launch.ended_us)
    if deed:
        target = endpoint_of(deed) if deed.kind == "net.connect" else changed_paths(deed)[-1]
        yield launch.effect("app.windowless", f"with no window, and reached {target}", cause=deed.ref)
    elif is_told_to_hide and places.is_empty:
        yield launch.effect("app.windowless", "with no window")


def _work_between(work: list[Traced], start_us: int, end_us: int) -> Traced | None:
    place = bisect_left(work, start_us, key=lambda event: event.time_us)
    return work[place] if place < len(work) and work[place].time_us <= end_us else None
