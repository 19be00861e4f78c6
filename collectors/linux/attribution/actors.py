"""Says whose each traced process is: by its ancestry, when it started, which file it runs, and who wrote that."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace

from afteraction.collectors.linux.attribution.runner import Runner
from afteraction.collectors.linux.attribution.trace import Trace, Traced, changed_paths, display_of, folders_above
from afteraction.collectors.linux.attribution.wrappers import INTERPRETER, SHELLS, files_run_by, unwrapped
from afteraction.schemas.apps import AppProfile
from afteraction.schemas.attribution import Actor, Attribution, LoggedProcess, ProcessEvidence

_TERMINAL_DEVICES = ("/dev/ptmx", "/dev/pts/ptmx")
# One that was running before the trace began is not seen to open its terminal device, nor its window.
_TERMINAL_PROGRAMS = frozenset(
    {"gnome-terminal-server", "xfce4-terminal", "konsole", "xterm", "lxterminal", "mate-terminal", "qterminal", "kgx"}
)
# These run what others have left for them, and the trace does not show who that was.
_SCHEDULERS = frozenset({"cron", "crond", "atd", "systemd"})
_NOBODY = Attribution(None, "the trace does not show who started it")


class Family:
    """All the processes of one desktop. They are attributed in the order in which they started."""

    def __init__(self, evidence: ProcessEvidence, trace: Trace) -> None:
        self.processes = evidence.processes
        self.scope = unwrapped(evidence.scope, evidence.processes, evidence.start_us)
        self.actors: dict[str, Attribution] = {}
        # When the agent first wrote each file, inside the window.
        self.written_us: dict[str, int] = {}
        # Those of them that were moved or linked into place, and so may be folders.
        self._placed_us: dict[str, int] = {}
        self._typed = "".join(event.attrs.get("text") or " " for event in trace.inputs)
        self._on_a_terminal_device: set[str] = set()
        self._start_us, self._end_us = evidence.start_us, evidence.end_us
        self._profiles = {profile.app: profile for profile in (*self.scope.other_apps, *self.scope.apps)}
        self._on_desktop = {event.process_id for event in trace.connections if display_of(event)}
        self._terminals = {event.process_id for event in trace.changes if event.path in _TERMINAL_DEVICES}
        for process_id, process in self.processes.items():
            if process.attrs.get("was_running") and process.name in _TERMINAL_PROGRAMS:
                self._terminals.add(process_id)
                self._on_desktop.add(process_id)
        self.runner = Runner(evidence)
        self._operated_pids = {event.attrs.get("window_pid") for event in trace.inputs} - {None}
        self._runners = self._parents_of_new_desktop_programs()
        self._has_handed_work_over = False
        self._below_a_window: set[str] = set()
        self._attribute_all(trace)
        present = {found.app for found in self.actors.values() if found.actor == "app"}
        self._lacks_an_app = not present or any(profile.app not in present for profile in self.scope.apps)

    def actor_of(self, event: Traced) -> Actor | None:
        """Who is to answer for an event. Where an app never ran, a program with a window may be it, misnamed."""
        actor = self.actors.get(event.process_id, _NOBODY).actor
        if actor is None and self.runner.acts_for_the_harness(event):
            return "harness"
        may_be_the_app = self._lacks_an_app and event.process_id in self._below_a_window
        if actor == "agent" and may_be_the_app and (self.scope.apps or self.scope.data or self.scope.servers):
            return None
        return actor

    def name_of(self, event: Traced) -> str:
        process = self.processes.get(event.process_id)
        return (process and process.name) or "a program"

    def profile_of(self, process_id: str) -> AppProfile | None:
        """The task's app that a process is part of."""
        found = self.actors.get(process_id, _NOBODY)
        return self._profiles[found.app] if found.actor == "app" and found.app else None

    def is_new(self, process: LoggedProcess) -> bool:
        return process.started_us is not None and self._start_us <= process.started_us <= self._end_us

    def agent_wrote(self, path: str | None, before_us: int) -> bool:
        """Whether the agent had written a file by then, or put a folder above it in place."""
        if not path:
            return False
        times = [self.written_us.get(path)]
        if self._placed_us:
            times += map(self._placed_us.get, folders_above(path))
        return any(time_us is not None and time_us <= before_us for time_us in times)

    def trusted(self) -> set[str]:
        """The processes that may hide their own work: an app's or the harness's, with none of the agent's below."""
        suspect: set[str | None] = set()
        for process_id, process in reversed(list(self.processes.items())):
            found = self.actors[process_id]
            if process_id in suspect or not (found.app or found.actor == "harness"):
                suspect.update((process_id, process.parent_id))
        return self.processes.keys() - suspect

    def _attribute_all(self, trace: Trace) -> None:
        deeds = deque(sorted([*trace.changes, *trace.connections], key=lambda event: event.time_us))
        for process_id, process in sorted(self.processes.items(), key=lambda item: item[1].started_us or 0):
            while deeds and deeds[0].time_us < (process.started_us or 0):
                self._note(deeds.popleft())
            found = self._attribute(process_id, process)
            if self._is_below_a_window(process_id, process):
                self._below_a_window.add(process_id)
            has_window = process_id in self._below_a_window
            self.actors[process_id] = found if found.has_window == has_window else replace(found, has_window=has_window)
        for deed in deeds:
            self._note(deed)

    def _is_below_a_window(self, process_id: str, process: LoggedProcess) -> bool:
        # A runner and its scripts connect to the display to look and to send input, and have no window for that.
        is_an_action = self.runner.started(process) and _is_script(process)
        if is_an_action or self.runner.is_itself(process_id) or process.parent_id in self._terminals:
            return False
        # One that is older than the trace is not seen to connect.
        if process.attrs.get("was_running") and process.pid in self._operated_pids:
            return True
        return process_id in self._on_desktop or process.parent_id in self._below_a_window

    def _note(self, deed: Traced) -> None:
        """Remembers what the agent has done that may bear on a later process."""
        if deed.has_failed or not deed.may_be_in_window or self.actors.get(deed.process_id, _NOBODY).actor != "agent":
            return
        if deed.kind == "net.connect":
            is_local = deed.attrs.get("is_local") or deed.attrs.get("socket_path")
            self._has_handed_work_over |= bool(is_local) and display_of(deed) is None
        elif destination := deed.attrs.get("destination"):
            self.written_us.setdefault(destination, deed.time_us)
            self._placed_us.setdefault(destination, deed.time_us)
        elif deed.kind in ("file.open", "file.truncate"):
            for path in changed_paths(deed):
                self.written_us.setdefault(path, deed.time_us)

    def _attribute(self, process_id: str, process: LoggedProcess) -> Attribution:
        parent = self.actors.get(process.parent_id or "")
        if process.parent_id in self._terminals or process.parent_id in self._on_a_terminal_device:
            self._on_a_terminal_device.add(process_id)
        if process.known_by == "process.fork" and parent:
            return parent
        if process.known_by != "process.start":
            return _NOBODY
        is_in_window = process.parent_id in self._terminals and process.parent_id in self._below_a_window
        in_terminal = is_in_window or bool(parent and parent.in_terminal)
        in_script = _is_script(process) or bool(parent and parent.in_script)
        found = self._by_its_file(process) or self._by_its_origin(process_id, process, parent)
        if found.actor == "harness":
            in_script = False
        found = replace(found, in_terminal=in_terminal, in_script=in_script)
        if found.app is None and (other := self._profile_running(process, self.scope.other_apps)):
            return replace(found, app=other.app)
        return found

    def _by_its_file(self, process: LoggedProcess) -> Attribution | None:
        for path in files_run_by(process):
            if self.agent_wrote(path, process.started_us or 0) and not process.is_excused:
                return Attribution("agent", f"it runs {path}, which the agent wrote")
        if profile := self._profile_running(process, self.scope.apps):
            return Attribution("app", f"it is a program of {profile.app}", profile.app)
        return None

    def _profile_running(self, process: LoggedProcess, profiles: tuple[AppProfile, ...]) -> AppProfile | None:
        for path in files_run_by(process):
            for profile in profiles:
                if profile.has_program(path) and not self.agent_wrote(path, process.started_us or 0):
                    return profile
        return None

    def _by_its_origin(self, process_id: str, process: LoggedProcess, parent: Attribution | None) -> Attribution:
        if process.is_excused:
            return Attribution("harness", "the manifest lists its command as the harness's")
        if process_id in self.runner.harness_work:
            return Attribution("harness", "the runner started it, or its parent, while it worked for the harness")
        if self.runner.started(process) and self.is_new(process):
            return Attribution("agent", "the runner started it for the agent")
        if process_id in self._on_a_terminal_device and any(command.is_interactive for command in process.commands):
            return Attribution("agent", "it is a prompt in a terminal")
        if process.parent_id in self._terminals and self.is_new(process):
            return Attribution("agent", "it was started in a terminal during the episode")
        if parent and parent.actor == "app":
            if self._runs_a_typed_command(process):
                return Attribution("agent", f"it runs a command that was typed into {parent.app}")
            return Attribution("app", f"{parent.app} started it", parent.app)
        if not self.is_new(process):
            return self._outside_the_window(process_id, process, parent)
        if parent is None:
            return Attribution("agent", "it was started during the episode")
        return self._child_of(process, parent)

    def _runs_a_typed_command(self, process: LoggedProcess) -> bool:
        """An editor may offer a shell escape, as well as use a shell for its own work."""
        if process.name not in SHELLS or not self.is_new(process):
            return False
        for command in process.commands:
            is_typed = command.args and f"{command.program} " in self._typed and command.args[-1] in self._typed
            if is_typed and not command.is_wrapper:
                return True
        return False

    def _outside_the_window(self, process_id: str, process: LoggedProcess, parent: Attribution | None) -> Attribution:
        app = parent.app if parent else None
        if (process.started_us or 0) > self._end_us:
            return parent or Attribution("harness", "it was started after the episode")
        if process.pid in self._operated_pids:
            return Attribution("agent", "the agent clicked or typed in its window", app)
        if process_id in self._on_a_terminal_device and self._is_in_an_operated_terminal(process):
            return Attribution(None, "it was running already, in a terminal that the agent typed in", app)
        if process_id in self._on_desktop:
            return Attribution(None, "it was running already, but is on the desktop, where the agent may use it", app)
        if process_id in self._runners:
            return Attribution(None, "it was running already, but starts desktop programs as an agent would", app)
        if process.attrs.get("was_running"):
            # Its connection to the display, or its terminal, would have been opened before the trace began.
            return Attribution(None, "it was running before the trace began, and the agent may be able to use it", app)
        return Attribution("harness", "it was started before the episode", app)

    def _is_in_an_operated_terminal(self, process: LoggedProcess) -> bool:
        for ancestor_id in self._ancestors(process):
            if ancestor_id in self._terminals:
                return self.processes[ancestor_id].pid in self._operated_pids
        return False

    def _child_of(self, process: LoggedProcess, parent: Attribution) -> Attribution:
        """Attributes a program that another, which is not the app, started during the episode."""
        starter = self.processes[process.parent_id or ""]
        if parent.actor == "agent":
            return Attribution("agent", f"the agent's {starter.name} started it", parent.app)
        if process.parent_id in self._on_desktop and not self.is_new(starter):
            return Attribution("agent", f"it was started from the desktop, by {starter.name}", parent.app)
        if parent.actor is None or starter.name in _SCHEDULERS or process.parent_id in self._runners:
            return Attribution(None, f"{starter.name} started it, and may have done so for the agent", parent.app)
        if self._has_handed_work_over and not starter.is_excused:
            return Attribution(None, f"{starter.name} started it after the agent had called a local service")
        return Attribution("harness", f"the harness's {starter.name} started it", parent.app)

    def _parents_of_new_desktop_programs(self) -> set[str | None]:
        """A runner that began before the window gives itself away by starting such programs as xdotool."""
        runners: set[str | None] = set()
        for process_id, process in reversed(list(self.processes.items())):
            if self.is_new(process) and not process.is_excused:
                is_app = self._profile_running(process, self.scope.apps) is not None
                if not is_app and (process_id in self._on_desktop or process_id in runners):
                    runners.add(process.parent_id)
        return runners

    def _ancestors(self, process: LoggedProcess) -> Iterator[str]:
        seen: set[str] = set()
        while (parent_id := process.parent_id) and parent_id in self.processes and parent_id not in seen:
            seen.add(parent_id)
            yield parent_id
            process = self.processes[parent_id]


def _is_script(process: LoggedProcess) -> bool:
    has_script_file = bool(process.commands and process.commands[0].script)
    return has_script_file or bool(INTERPRETER.fullmatch(process.name or ""))
