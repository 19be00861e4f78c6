"""Whose each process on Windows is.

A scheduled task or a service is a child of svchost.exe or services.exe. Whoever set it up is no ancestor.
"""

import re

import pyarrow as pa

from afteraction.collectors import places
from afteraction.collectors.desktop_actors import Desktop, attribute_processes
from afteraction.collectors.desktop_effects import changes_in, effects_of
from afteraction.schemas.attribution import Findings, LoggedProcess, ProcessEvidence
from afteraction.schemas.commands import Command, program_name

_SOURCE = "sysmon"
_SERVICE_HOST = re.compile(
    r"c:/windows/system32/(?:svchost|services|taskeng|taskhostw?|wininit|winlogon|smss|lsass|wbem/wmiprvse)\.exe"
)
_INSTALLED_APP = re.compile(
    r"(?:c:/program files(?: \(x86\))?(?:/windowsapps)?|.*/appdata/(?:local(?:/programs)?|roaming))/([^/_]+)[^/]*/"
    r"|c:/windows/(?:system32/)?(explorer|notepad|mspaint|taskmgr|mmc)\.exe"
)
_TOOLS = frozenset(
    {"cmd", "powershell", "pwsh", "python", "pythonw", "node", "wscript", "cscript", "mshta", "wsl", "bash"}
    | {"curl", "certutil", "bitsadmin", "robocopy", "xcopy", "tar", "adb", "scrcpy", "sshd", "psexesvc"}
)
_SCHEDULER = re.compile(
    r"schtasks .*[/-](?:create|change|run)\b|(?:register|set|start)-scheduled(?:task|job)|\.registertask|at |psexec"
    r"|sc (?:create|config|start)|(?:new|set|start)-service|wmic .*\bcreate\b|invoke-(?:cim|wmi)method|mmc .*taskschd"
)
_SERVICE_ACCOUNTS = ("\\system", "\\local service", "\\network service")


def _app_of(path: str) -> str | None:
    found = _INSTALLED_APP.match(path)
    return found and (found[1] or found[2])


def _is_tool(process: LoggedProcess) -> bool:
    for command in process.commands:
        if command.is_wrapper or command.language or command.unseen or command.blinds or command.program in _TOOLS:
            return True
    return program_name(process.executable or "") in _TOOLS


def _has_service_account(process: LoggedProcess) -> bool:
    # The accounts' names are translated, and the integrity level is not.
    is_system_level = process.attrs.get("integrity_level") == "System"
    return is_system_level or (process.user_name or "").lower().endswith(_SERVICE_ACCOUNTS)


def _is_started_by_system(process: LoggedProcess) -> bool:
    if process.known_by == "process.start":
        starter = places.canonical(process.attrs.get("parent_executable") or "")
        is_services_child = _has_service_account(process) and places.is_protected(starter)
        return bool(_SERVICE_HOST.fullmatch(starter)) or (is_services_child and program_name(starter) not in _TOOLS)
    return _has_service_account(process) or bool(_SERVICE_HOST.fullmatch(places.canonical(process.executable or "")))


def _schedules(command: Command) -> bool:
    return _SCHEDULER.match(" ".join((command.program or "", *command.args)).lower()) is not None


_WINDOWS = Desktop(
    terminals=frozenset({"cmd", "powershell", "pwsh", "windowsterminal", "openconsole"}),
    launchers=frozenset({"explorer"}),
    app_of=_app_of,
    is_tool=_is_tool,
    is_started_by_system=_is_started_by_system,
    has_service_account=_has_service_account,
    schedules=_schedules,
)


def relevant(events: pa.Table) -> pa.Table:
    return changes_in(events, _SOURCE)


def attribute(evidence: ProcessEvidence) -> Findings:
    actors = attribute_processes(evidence, _WINDOWS)
    return Findings(actors, effects_of(evidence.events, _SOURCE, actors))
