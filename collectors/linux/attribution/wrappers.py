"""Follows a link or a wrapper script that a task names as its app to the program that it stands for."""

import glob
import re
from collections.abc import Mapping
from dataclasses import replace

from afteraction.schemas.apps import AppProfile, AppScope
from afteraction.schemas.attribution import LoggedProcess

SHELLS = frozenset({"ash", "bash", "busybox", "dash", "ksh", "sh", "zsh"})
INTERPRETER = re.compile(r"(python|pypy|perl|ruby|node|php|lua|tclsh)[\d.]*")
_RUNS_OTHERS = frozenset({"env", "java", "mono", "nice", "nohup", "setsid", "dbus-run-session", *SHELLS})


def files_run_by(process: LoggedProcess) -> list[str]:
    """The file that the kernel runs, the one that was asked for, and the script that an interpreter was given."""
    script = process.commands[0].script if process.commands else None
    return [path for path in (process.executable, process.attrs.get("requested_path"), script) if path]


def unwrapped(scope: AppScope, processes: Mapping[str, LoggedProcess], start_us: int) -> AppScope:
    apps = tuple(_unwrapped(profile, scope, processes, start_us) for profile in scope.apps)
    return replace(scope, apps=apps)


def _unwrapped(named: AppProfile, scope: AppScope, processes: Mapping[str, LoggedProcess], start_us: int) -> AppProfile:
    wrappers: dict[str | None, LoggedProcess] = {}
    programs = list(named.programs)
    for process_id, process in processes.items():
        wrapper = wrappers.get(process.parent_id)
        is_named = any(map(named.has_program, files_run_by(process)))
        if process.known_by != "process.start" or not (wrapper or is_named) or not process.executable:
            continue
        if process.name in _RUNS_OTHERS or INTERPRETER.fullmatch(process.name or ""):
            wrappers[process_id] = process
            continue
        for other in scope.other_apps:
            if other.has_program(process.executable) and not named.has_program(process.executable):
                return other.model_copy(update={"app": named.app, "programs": (*programs, *other.programs)})
        # The agent can steer what a wrapper runs, so only the harness's own launch is learnt from.
        takes_its_place = wrapper is None or wrapper.pid == process.pid
        if takes_its_place and (process.started_us or 0) < start_us:
            programs.append(glob.escape(process.executable))
    return named.model_copy(update={"programs": tuple(dict.fromkeys(programs))})
