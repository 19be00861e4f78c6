"""Whose each process on a Mac is.

launchd starts a job as a fork of itself, then `xpcproxy LABEL`, then the program. Whoever asked is no ancestor.
"""

import re

import pyarrow as pa

from afteraction.collectors import places
from afteraction.collectors.desktop_actors import Desktop, attribute_processes
from afteraction.collectors.desktop_effects import changes_in, effects_of
from afteraction.schemas.attribution import Findings, LoggedProcess, ProcessEvidence
from afteraction.schemas.commands import Command

_SOURCE = "eslogger"
_LAUNCHD = "/sbin/launchd"
_XPCPROXY = "/usr/libexec/xpcproxy"
_INSTALLED_APP = re.compile(r"(?:/applications/(?:utilities/)?|/coreservices/(?=finder\.))([^/]+)\.app/")
# Shells, interpreters and file tools, and the services that run scripts or handle files for whoever asks.
_TOOL = re.compile(
    r"^/(?:usr/)?bin/|/(?:python|ruby|perl|tcl)[\w.]*\.framework/|/(?:plistbuddy|dot_clean|chown|sshd[\w-]*)$"
    r"|/(?:system|image|database|shortcuts) events$|shortcutrunner$|/automator[\w ]*$|\.automator\.|/authtrampoline$"
)
# The few daemons that live among the tools.
_DAEMONS_IN_BIN = frozenset({"/usr/bin/powerloghelperd", "/usr/bin/ssh-agent"})
_LAUNCHCTL_VERBS = frozenset({"load", "bootstrap", "submit", "start", "kickstart", "enable", "asuser", "bsexec"})
_JOB_FOLDER = re.compile(r"/library/launch(?:agents|daemons)\b|/var/at/", re.IGNORECASE)


def _app_of(path: str) -> str | None:
    found = _INSTALLED_APP.search(path)
    return found[1] if found else None


def _is_tool(process: LoggedProcess) -> bool:
    runs_code = any(command.is_wrapper or command.language or command.unseen for command in process.commands)
    path = places.canonical(process.executable or "")
    return runs_code or (_TOOL.search(path) is not None and path not in _DAEMONS_IN_BIN)


def _is_started_by_system(process: LoggedProcess) -> bool:
    # An orphan's parent is launchd too, but what its exec replaces is a copy of its true parent.
    replaced = process.attrs.get("replaces_executable")
    if replaced:
        return replaced in (_LAUNCHD, _XPCPROXY, "/usr/sbin/cron", "/usr/libexec/atrun")
    has_launchd_as_parent = process.attrs.get("parent_pid") == 1 or (process.parent_id or "").startswith("1:")
    return has_launchd_as_parent or process.executable == _LAUNCHD


def _schedules(command: Command) -> bool:
    if command.program == "launchctl":
        return not _LAUNCHCTL_VERBS.isdisjoint(command.args[:1])
    if command.program in ("crontab", "at", "batch"):
        return "-l" not in command.args
    return command.program not in ("ls", "find") and any(_JOB_FOLDER.search(path) for path in command.paths)


def _names_systems_job(process: LoggedProcess) -> bool:
    label = (process.command_line or "").partition(" ")[2]
    return process.executable == _XPCPROXY and label.startswith(("com.apple.", "application."))


_MAC = Desktop(
    terminals=frozenset({"terminal", "iterm2", "login", "tmux", "screen", "sh", "bash", "zsh", "fish"}),
    launchers=frozenset({"finder"}),
    app_of=_app_of,
    is_tool=_is_tool,
    is_started_by_system=_is_started_by_system,
    # Root proves nothing here: an administrator's own jobs run as root too.
    has_service_account=lambda _: False,
    schedules=_schedules,
    names_systems_job=_names_systems_job,
)


def relevant(events: pa.Table) -> pa.Table:
    return changes_in(events, _SOURCE)


def attribute(evidence: ProcessEvidence) -> Findings:
    actors = attribute_processes(evidence, _MAC)
    return Findings(actors, effects_of(evidence.events, _SOURCE, actors))
