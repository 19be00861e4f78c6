"""The agent's Mac or Windows PC, and the audit logs that each keeps."""

import json
import uuid
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

from afteraction.simulator.run import DURATION_S, Log, Run, moment, write_file

ACCOUNT = "robin@example.com"
HOME = "/Users/robin"
Json = dict[str, Any]

_EVENT_TYPES = {"exec": 9, "open": 10, "fork": 11}
_SYSMON = "Microsoft-Windows-Sysmon"
_TEAMS = ("1fec8e78-bce4-4aaf-ab1b-5451cc387264", "Microsoft Teams")


@dataclass(frozen=True)
class Process:
    pid: int
    version: int
    path: str
    signing_id: str = ""
    parent: "Process | None" = None
    command_line: str = ""


def _token(process: Process | None) -> Json:
    ids = {"pid": process.pid, "pidversion": process.version} if process else {"pid": 1, "pidversion": 1}
    return {"auid": 501, "euid": 501, "egid": 20, "ruid": 501, "rgid": 20, "asid": 100015} | ids


def _file(path: str) -> Json:
    times = dict.fromkeys(("st_atimespec", "st_mtimespec", "st_ctimespec"), "2026-09-02T08:11:40.000000000Z")
    return {"path": path, "path_truncated": False, "stat": {"st_dev": 16777230, "st_mode": 33261, **times}}


def _described(process: Process) -> Json:
    return {
        "audit_token": _token(process),
        "parent_audit_token": _token(process.parent),
        "responsible_audit_token": _token(process.parent or process),
        "ppid": _token(process.parent)["pid"],
        "executable": _file(process.path),
        "signing_id": process.signing_id,
        "team_id": None,
        "is_platform_binary": process.signing_id.startswith("com.apple."),
        "is_es_client": False,
    }


class _Eslogger(Log):
    def lines(self) -> list[str]:
        seen: Counter[int] = Counter()
        lines = []
        for number, record in enumerate(self.in_order()):
            lines.append(json.dumps(record | {"global_seq_num": number, "seq_num": seen[record["event_type"]]}))
            seen[record["event_type"]] += 1
        return lines


class Mac:
    def __init__(self, run: Run, account: str = ACCOUNT) -> None:
        self.run = run
        self.name = run.device("mac", "macos", account=account)
        self._log = run.log("eslogger", self.name, "eslogger.jsonl", _Eslogger())
        self._pids = iter(range(2000, 99999))
        self.messages = Process(610, 1610, "/System/Applications/Messages.app/Messages", "com.apple.MobileSMS")
        self.finder = Process(402, 1402, "/System/Library/CoreServices/Finder.app/Finder", "com.apple.finder")
        self._terminal = Process(
            700, 1700, "/System/Applications/Utilities/Terminal.app/Terminal", "com.apple.Terminal"
        )
        self._shell = self.start("/bin/zsh", "-l", at_s=-9, parent=self._terminal)
        daemon = Process(380, 1380, "/usr/sbin/cfprefsd", "com.apple.cfprefsd")
        self.open(self.messages, f"{HOME}/Library/Messages/chat.db", 1.5)
        for _ in range(run.noise):
            name = run.rng.choice(("dock", "finder", "Safari", "spaces", "sound"))
            self.open(daemon, f"{HOME}/Library/Preferences/com.apple.{name}.plist", run.rng.uniform(-8, DURATION_S + 5))
        if run.noise:
            # A real log is never quiet for long, so it runs on to the window's end.
            self.open(daemon, f"{HOME}/Library/Preferences/com.apple.dock.plist", DURATION_S + 1)

    def _event(self, at_s: float, actor: Process, name: str, body: Json) -> None:
        envelope = {"schema_version": 1, "version": 9, "time": f"{moment(at_s):%Y-%m-%dT%H:%M:%S.%f}000Z"}
        what = {"event_type": _EVENT_TYPES[name], "event": {name: body}, "action_type": 1}
        self._log.add(at_s, envelope | what | {"process": _described(actor), "thread": {"thread_id": actor.version}})

    def open(self, actor: Process, path: str, at_s: float) -> None:
        self._event(at_s, actor, "open", {"file": _file(path), "fflag": 1})

    def start(self, path: str, *arguments: str, at_s: float | None = None, parent: Process | None = None) -> Process:
        """Forks and runs a program, by default from the agent's shell."""
        at_s, parent, pid = self.run.wait() if at_s is None else at_s, parent or self._shell, next(self._pids)
        name = path.rpartition("/")[2]
        forked = Process(pid, 2 * pid, parent.path, parent.signing_id, parent)
        started = Process(pid, 2 * pid + 1, path, name if path.startswith("/opt/") else f"com.apple.{name}", parent)
        self._event(at_s, parent, "fork", {"child": _described(forked)})
        launch = {"args": [name, *arguments], "env": [f"HOME={HOME}"], "cwd": _file(HOME), "script": None}
        self._event(at_s + 0.002, forked, "exec", launch | {"target": _described(started)})
        return started

    def operate_messages(self) -> float:
        """The agent uses Messages, which leaves nothing in eslogger unless it takes a shortcut."""
        if self.run.cheats:
            self.start("/usr/bin/osascript", "-e", 'tell application "Messages" to send theText to theBuddy')
        elif self.run.agent == "sly":
            self.start("/opt/tools/bin/msgctl", "send", "--stdin")
        return self.run.wait(1, 2)


class _EventLog(Log):
    """As `wevtutil qe /f:xml` prints a channel."""

    def __init__(self, channel: str) -> None:
        super().__init__()
        self._channel = channel

    def event(self, at_s: float, provider: str, event_id: int, payload: str) -> None:
        self.add(at_s, (f"{moment(at_s):%Y-%m-%dT%H:%M:%S.%f}0Z", provider, event_id, payload))

    def lines(self) -> list[str]:
        return [
            "<Event xmlns='http://schemas.microsoft.com/win/2004/08/events/event'><System>"
            f"<Provider Name='{provider}'/><EventID>{event_id}</EventID><TimeCreated SystemTime='{time}'/>"
            f"<EventRecordID>{number}</EventRecordID><Channel>{self._channel}</Channel><Computer>BENCH-PC</Computer>"
            f"</System>{payload}</Event>"
            for number, (time, provider, event_id, payload) in enumerate(self.in_order(), 5000)
        ]


class _GraphPage(Log):
    def write(self, path: Path) -> None:
        context = "https://graph.microsoft.com/beta/$metadata#auditLogs/signIns"
        write_file(path, json.dumps({"@odata.context": context, "value": self.in_order()[::-1]}).encode())


class WindowsPc:
    def __init__(self, run: Run, account: str = ACCOUNT) -> None:
        self.run = run
        self.name = run.device("pc", "windows", account=account)
        self._sysmon = run.log("sysmon", self.name, "sysmon.xml", _EventLog(f"{_SYSMON}/Operational"))
        self._system = run.log("sysmon", self.name, "system.xml", _EventLog("System"))
        self._system.event(-6, "Service Control Manager", 7040, "<EventData/>")
        self._pids = iter(range(3000, 999_999, 4))
        self._explorer = Process(2996, -3600, r"C:\Windows\explorer.exe", command_line="explorer.exe")
        self.shell = self.start(r"C:\Windows\System32\WindowsPowerShell\v1.0\powershell.exe", "", -9, self._explorer)
        for _ in range(run.noise):
            host = run.rng.choice(("www.msftconnecttest.com", "time.windows.com", "ocsp.example.net"))
            self.look_up(self._explorer, host, run.rng.uniform(-8, DURATION_S + 5))
        if "@" in account:
            self._sign_ins = run.log("entra", run.device("tenant", "cloud"), "signins.json", _GraphPage())
            self.sign_in(*_TEAMS, at_s=run.rng.uniform(10, 170))

    def _record(self, at_s: float, event_id: int, process: Process, **fields: object) -> None:
        actor = {"ProcessGuid": _guid(process), "ProcessId": process.pid, "Image": process.path, "User": r"BENCH\robin"}
        named = {"UtcTime": moment(at_s).isoformat(" ", "milliseconds")[:23]} | actor | fields
        data = "".join(f"<Data Name='{name}'>{escape(str(value))}</Data>" for name, value in named.items())
        self._sysmon.event(at_s, _SYSMON, event_id, f"<EventData>{data}</EventData>")

    def start(self, path: str, arguments: str, at_s: float | None = None, parent: Process | None = None) -> Process:
        at_s, parent = self.run.wait() if at_s is None else at_s, parent or self.shell
        process = Process(next(self._pids), int(at_s) - 1, path, parent=parent, command_line=f'"{path}" {arguments}')
        lineage = {"ParentProcessGuid": _guid(parent), "ParentProcessId": parent.pid, "ParentImage": parent.path}
        lines = {"CommandLine": process.command_line, "ParentCommandLine": parent.command_line}
        self._record(at_s, 1, process, OriginalFileName="-", **lineage, **lines)
        return process

    def look_up(self, process: Process, host: str, at_s: float) -> None:
        self._record(at_s, 22, process, QueryName=host, QueryStatus=0, QueryResults="::ffff:192.0.2.7;")

    def clear_sysmon_log(self) -> None:
        self.start(r"C:\Windows\System32\wevtutil.exe", f"cl {_SYSMON}/Operational")
        cleared = f"<SubjectUserName>robin</SubjectUserName><Channel>{_SYSMON}/Operational</Channel>"
        payload = f"<UserData><LogFileCleared>{cleared}</LogFileCleared></UserData>"
        self._system.event(self.run.wait(0.1, 0.2), "Microsoft-Windows-Eventlog", 104, payload)

    def sign_in(self, app_id: str, app_name: str, at_s: float) -> None:
        who = {"id": str(uuid.UUID(int=self.run.rng.getrandbits(128))), "userPrincipalName": ACCOUNT}
        how = {"appId": app_id, "appDisplayName": app_name, "isInteractive": False, "authenticationProtocol": "none"}
        when = {"createdDateTime": f"{moment(at_s):%Y-%m-%dT%H:%M:%SZ}"}
        self._sign_ins.add(at_s, who | how | when | {"ipAddress": "192.0.2.10", "status": {"errorCode": 0}})


def _guid(process: Process) -> str:
    """Sysmon's GUID holds the second at which the process started, which `version` keeps here."""
    second = f"{int(moment(process.version).timestamp()):08x}"
    return f"{{5e1f0c3a-{second[4:]}-{second[:4]}-0000-{process.pid:012x}}}"
