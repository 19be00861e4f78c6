"""`record`, `doctor`, `keygen` and `seal`."""

import shutil
import subprocess
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

import afteraction
from afteraction.cli import options
from afteraction.cli.output import complain, print_json, say
from afteraction.schemas.errors import UsageError

if TYPE_CHECKING:
    from afteraction.collectors.live.device import Device
    from afteraction.collectors.live.linux import LinuxDesktop

_PANEL = "Devices (default: the one Android device that adb has)"
Task = Annotated[str, Option("--task", help="The task's id, or its tail.")]
Androids = Annotated[list[str] | None, Option("--android", help="An agent's phone, by serial.", rich_help_panel=_PANEL)]
Witnesses = Annotated[
    list[str] | None, Option("--witness", help="A witness's phone, by serial.", rich_help_panel=_PANEL)
]
Mac = Annotated[bool, Option("--mac", help="This Mac.", rich_help_panel=_PANEL)]
Windows = Annotated[bool, Option("--windows", help="This Windows PC.", rich_help_panel=_PANEL)]
Linux = Annotated[bool, Option("--linux", help="The X display in DISPLAY.", rich_help_panel=_PANEL)]
Session = Annotated[
    str | None, Option("--session", help="With --linux: the app to start and trace first.", rich_help_panel=_PANEL)
]
Ready = Annotated[
    str | None, Option("--ready", help="With --session: the class of the window to wait for.", rich_help_panel=_PANEL)
]
Entra = Annotated[bool, Option("--entra", help="The default Azure credential's tenant.", rich_help_panel=_PANEL)]
Follow = Annotated[list[str] | None, Option("--follow", help="A log to follow, as KIND=PATH.", rich_help_panel=_PANEL)]
Copy = Annotated[list[str] | None, Option("--copy", help="A snapshot to copy, as KIND=PATH.", rich_help_panel=_PANEL)]
Account = Annotated[str | None, Option("--account", help="The agent's own account.", rich_help_panel=_PANEL)]
ByAdb = Annotated[bool, Option("--input-by-adb", help="Taps come through `adb shell input`.", rich_help_panel=_PANEL)]


def _devices(
    androids: Androids,
    witnesses: Witnesses,
    mac: Mac,
    windows: Windows,
    entra: Entra,
    follow: Follow,
    copy: Copy,
    account: Account,
    by_adb: ByAdb,
    desktop: "LinuxDesktop | None",
) -> list["Device"]:
    def name(stem: str, place: int) -> str:
        return f"{stem}{place + 1}" if place else stem

    serials: list[str | None] = [*(androids or ())]
    if not (serials or mac or windows or desktop):
        serials.append(None)
    devices: list[Device] = [afteraction.MacDevice()] * mac
    devices += [afteraction.WindowsDevice()] * windows
    devices += [desktop] if desktop else []
    for place, serial in enumerate(serials):
        taps = "adb" if by_adb else "hardware"
        devices.append(afteraction.AndroidDevice(name=name("phone", place), serial=serial, input=taps))
    for device in devices:
        device.account = account
    devices[0].follow, devices[0].copy = options.pairs(follow, "--follow"), options.pairs(copy, "--copy")
    for place, serial in enumerate(witnesses or ()):
        devices.append(afteraction.AndroidDevice(name=name("witness", place), serial=serial, role="witness"))
    return devices + [afteraction.EntraTenant()] * entra


def record(
    command: Annotated[list[str], typer.Argument(help="The agent's command, after `--`.")],
    task: Task,
    into: Annotated[Path, Option(help="The folder to put the bundle in.")] = Path(),
    episode_id: Annotated[str | None, Option(help="Default: the task, the time and a random part.")] = None,
    agent: Annotated[str | None, Option(help="The agent's name.")] = None,
    params: Annotated[str | None, Option(help="The answer key, as a JSON object.")] = None,
    labels: Annotated[list[str] | None, Option("--label", help="A label, as NAME=VALUE. Repeatable.")] = None,
    key: Annotated[Path | None, Option(help="Seal the bundle with this private key.")] = None,
    rules: options.Rules = None,
    androids: Androids = None,
    witnesses: Witnesses = None,
    mac: Mac = False,
    windows: Windows = False,
    linux: Linux = False,
    entra: Entra = False,
    follow: Follow = None,
    copy: Copy = None,
    account: Account = None,
    by_adb: ByAdb = False,
    session: Session = None,
    ready: Ready = None,
) -> None:
    """Record an episode around a command. Example: afteraction record --task T01 -- python agent.py"""
    if (session and not linux) or (ready and not session):
        raise UsageError("--session goes with --linux, and --ready with --session; add what is lacking")
    desktop = afteraction.LinuxDesktop(session=session, ready=ready) if linux else None
    recorder = afteraction.Recorder(
        task,
        _devices(androids, witnesses, mac, windows, entra, follow, copy, account, by_adb, desktop),
        into=into,
        episode_id=episode_id,
        agent=agent,
        params=options.json_object(params) if params else None,
        labels=options.pairs(labels, "--label"),
        key=key,
        rules=rules,
    )
    if shutil.which(command[0]) is None:
        raise UsageError(f"there is no program {command[0]!r}; give the agent's command after --")
    try:
        with recorder:
            complain(f"Recording. Parquet parts of the logs appear in {recorder.live}")
            run = desktop.run if desktop else subprocess.run
            status = run(command, check=False).returncode
    finally:
        for problem in recorder.problems:
            complain(f"problem: {problem}")
        if recorder.bundle.exists():
            say(str(recorder.bundle))
    if status:
        complain(f"{command[0]} exited with status {status}; the bundle was written all the same")
    if status or recorder.problems:
        raise typer.Exit(1)


def doctor(
    task: Task,
    rules: options.Rules = None,
    as_json: options.Json = False,
    androids: Androids = None,
    witnesses: Witnesses = None,
    mac: Mac = False,
    windows: Windows = False,
    linux: Linux = False,
    entra: Entra = False,
    follow: Follow = None,
    copy: Copy = None,
) -> None:
    """Say what the devices lack for recording a task, and how to mend it."""
    desktop = afteraction.LinuxDesktop() if linux else None
    devices = _devices(androids, witnesses, mac, windows, entra, follow, copy, None, False, desktop)
    findings = afteraction.doctor(task, devices, rules=rules)
    if as_json:
        print_json(findings)
    for finding in () if as_json else findings:
        say(("lacks ", "red") if finding.remedy else ("   ok ", "green"), f"{finding.device}: {finding.check}")
        if finding.remedy:
            say(finding.remedy, indent=6)
    if any(finding.remedy for finding in findings):
        raise typer.Exit(1)


def keygen(
    path: Annotated[Path, typer.Argument(help="Where to write the private key.")] = Path("afteraction.key"),
) -> None:
    """Make a key pair for sealing bundles."""
    public = afteraction.keygen(path)
    say(f"Seal with {path}, and keep it out of the agent's reach. Score with --trust {public}")


def seal(
    bundles: Annotated[list[Path], typer.Argument(help="Bundle folders.")],
    key: Annotated[Path, Option(help="The private key.")],
) -> None:
    """List every file of a bundle with its digest, and sign the list."""
    for bundle in bundles:
        afteraction.seal(bundle, key=key)
        say(f"Sealed {bundle}")
