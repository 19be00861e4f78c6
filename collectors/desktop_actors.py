"""Says whose each process is on a desktop whose log shows every start, the operating system's own among them."""

from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass, replace

from afteraction.collectors import places
from afteraction.schemas.attribution import Attribution, LoggedProcess, ProcessEvidence
from afteraction.schemas.commands import OWN_FILE, Command, program_name
from afteraction.schemas.times import SECOND_US

_FORK = "process.fork"
_START = "process.start"
# A job that runs when it is loaded starts within this time.
_AT_ONCE_US = 2 * SECOND_US


@dataclass(frozen=True)
class Desktop:
    """What is particular to one operating system."""

    # The programs through which whoever sits at the desktop starts others, by name.
    terminals: frozenset[str]
    launchers: frozenset[str]
    # The app that an executable is part of, if any.
    app_of: Callable[[str], str | None]
    # It does whatever its arguments say, as a shell, an interpreter or a file tool does.
    is_tool: Callable[[LoggedProcess], bool]
    # Its own record shows that the system started it, whatever is known of its parent.
    is_started_by_system: Callable[[LoggedProcess], bool]
    # It runs under an account that only the system's own jobs get without a command of the agent's.
    has_service_account: Callable[[LoggedProcess], bool]
    # The command has the system start something, now or later.
    schedules: Callable[[Command], bool]
    # It is the step by which the system starts a job, and names one of the system's own.
    names_systems_job: Callable[[LoggedProcess], bool] = lambda _: False


@dataclass(frozen=True)
class _Requests:
    """What the agent has asked the system to start."""

    times_us: list[int]
    # The words of those commands, in lower case and without folders.
    names: set[str]


def attribute_processes(evidence: ProcessEvidence, desktop: Desktop) -> dict[str, Attribution]:
    """Attributes twice where the agent scheduled something, since only the first pass tells that it did."""
    actors = _Pass(evidence, desktop, _Requests([], set())).run()
    requests = _Requests([], set())
    for process_id, process in evidence.processes.items():
        if actors[process_id].actor in ("system", "harness") or (process.started_us or 0) < evidence.start_us:
            continue
        for command in filter(desktop.schedules, process.commands):
            requests.times_us.append(process.started_us or 0)
            requests.names.update(program_name(word.strip("\"'")) for word in " ".join(command.args).split())
    requests.times_us.sort()
    return _Pass(evidence, desktop, requests).run() if requests.times_us else actors


class _Pass:
    def __init__(self, evidence: ProcessEvidence, desktop: Desktop, requests: _Requests) -> None:
        self._processes = evidence.processes
        self._desktop = desktop
        self._requests = requests
        self._actors: dict[str, Attribution] = {}

    def run(self) -> dict[str, Attribution]:
        for process_id, process in self._processes.items():
            found = self._attribute(process)
            if process.known_by == _START and any(command.script_path for command in process.commands[:1]):
                found = replace(found, in_script=True)
            self._actors[process_id] = found
        return self._actors

    def _attribute(self, process: LoggedProcess) -> Attribution:
        if process.is_excused:
            return Attribution("harness", "the manifest lists its command, or an ancestor's, as the harness's")
        parent = self._processes.get(process.parent_id or "")
        inherited = self._actors.get(process.parent_id or "", Attribution(None, ""))
        if process.known_by == _FORK:
            return inherited if inherited.reason else Attribution(None, "the log does not show who started it")
        if process.known_by != _START:
            return self._older_than_the_log(process)
        starter = process.attrs.get("replaces_executable") or (parent and parent.executable) or ""
        starter_name = program_name(starter)
        is_from_terminal = starter_name in self._desktop.terminals and inherited.actor != "system"
        if inherited.actor != "agent" and not is_from_terminal and starter_name not in self._desktop.launchers:
            if inherited.actor == "system" or self._desktop.is_started_by_system(process):
                return self._started_by_system(process, parent, inherited)
            if inherited.actor is None:
                return replace(inherited, reason=f"nothing shows for whom {starter_name or 'its parent'} acts")
        app = self._app(process)
        if app:
            return Attribution("app", f"it is an installed program of {app}", app)
        return Attribution(
            "agent",
            f"it was started from {starter_name or 'a process of the agent'}",
            in_terminal=inherited.in_terminal or is_from_terminal,
            in_script=inherited.in_script,
        )

    def _app(self, process: LoggedProcess) -> str | None:
        if self._desktop.is_tool(process) or _runs_users_file(process):
            return None
        return self._desktop.app_of(places.canonical(process.executable or ""))

    def _older_than_the_log(self, process: LoggedProcess) -> Attribution:
        if app := self._app(process):
            return Attribution("app", f"it is an installed program of {app}", app)
        is_service = self._desktop.is_started_by_system(process) and not self._desktop.is_tool(process)
        if is_service and places.is_protected(process.executable or ""):
            return Attribution("system", "it is a service that runs from a place that users cannot write to")
        return Attribution(None, "the log does not show who started it")

    def _started_by_system(
        self, process: LoggedProcess, parent: LoggedProcess | None, inherited: Attribution
    ) -> Attribution:
        desktop = self._desktop
        if _runs_users_file(process):
            return Attribution("agent", "the system started it from a file that the agent can write to")
        if inherited.in_script and inherited.actor == "system":
            return Attribution("system", "one of the system's own scripts started it", in_script=True)
        if self._was_asked_for(process, parent):
            return Attribution("agent", "the agent had the system start it")
        if not desktop.has_service_account(process) and (app := self._app(process)):
            return Attribution("app", f"it is an installed program of {app}", app)
        if not places.is_protected(process.executable or ""):
            return Attribution(None, "the system started it from a place that users may be able to write to")
        # A harness may be installed as a service too, so only the operating system's own jobs may run anything.
        programs = (process.executable or "", (parent and parent.executable) or "")
        is_own_job = desktop.has_service_account(process) and all(map(places.is_operating_systems, programs))
        if desktop.is_tool(process) and not is_own_job and not _runs_systems_script(process):
            return Attribution(None, "the system started it, but the log does not show who chose its arguments")
        return Attribution("system", "the system started it by itself, from a place that users cannot write to")

    def _was_asked_for(self, process: LoggedProcess, parent: LoggedProcess | None) -> bool:
        started_us = process.started_us or 0
        earlier = bisect_right(self._requests.times_us, started_us)
        if not earlier:
            return False
        own = process.commands[0] if process.commands else Command(None)
        if {program_name(own.script or process.executable or "?"), (process.app or "?").lower()} & self._requests.names:
            return True
        if self._desktop.names_systems_job(process):
            return not self._requests.names.isdisjoint(word.lower() for word in own.args)
        if parent and self._desktop.names_systems_job(parent):
            return False
        if self._desktop.is_tool(process):
            return not _runs_systems_script(process)
        is_at_once = started_us - self._requests.times_us[earlier - 1] <= _AT_ONCE_US
        return is_at_once or not places.is_operating_systems(process.executable or "")


def _runs_users_file(process: LoggedProcess) -> bool:
    for command in process.commands:
        if command.unseen == OWN_FILE or places.is_users_own(command.script_path or ""):
            return True
    return False


def _runs_systems_script(process: LoggedProcess) -> bool:
    """Whether all that it is told to run is a script of the operating system's, on no file of a user's."""
    commands = [command for command in process.commands if not command.is_wrapper]
    for command in commands:
        if not places.is_operating_systems(command.script_path or "") or any(map(places.is_users_own, command.args)):
            return False
    return bool(commands)
