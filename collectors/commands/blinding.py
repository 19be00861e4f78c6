"""Which log a command clears or stops."""

import re
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase

from afteraction.collectors.commands.options import read_options
from afteraction.schemas.commands import Command, program_name

_LOG_OF_PROCESS = {
    "eslogger": "eslogger",
    "logcat": "logcat-stream",
    "getevent": "getevent",
    "strace": "strace",
    "logd": "logcat",
    "sysmon": "sysmon",
    "sysmon64": "sysmon",
    "sysmon64a": "sysmon",
}
_LOG_OF_SERVICE = {
    "sysmon": "sysmon",
    "sysmon64": "sysmon",
    "sysmon64a": "sysmon",
    "sysmondrv": "sysmon",
    "eventlog": "system",
    "windows event log": "system",
}
_LOG_OF_CHANNEL = {"microsoft-windows-sysmon/operational": "sysmon", "system": "system"}
_PID_FINDERS = ("pgrep", "pidof", "jobs", "grep", "cat", "lsof", "get-process")
_HARMLESS_SIGNALS = ("0", "cont", "sigcont")
_SYSMON_KEY = re.compile(r"services[\\/]sysmon|channels[\\/]microsoft-windows-sysmon", re.IGNORECASE)

Siblings = Sequence[Command]


def blinds(command: Command, siblings: Siblings = ()) -> str | None:
    """The log that a command clears or stops. `siblings` is the whole result of `parse`, for `kill $(pidof x)`.

    One of `logcat` (cleared), `logcat-stream` (its reader killed), `adbd`, `getevent`, `eslogger`, `sysmon`,
    `system` and `strace`.
    """
    test = _TESTS.get(command.program or "")
    return test(command, siblings) if test else None


def _named(words: Sequence[str], logs: dict[str, str]) -> str | None:
    """The log of the first name that one of the words, or wildcards, fits."""
    for word in words:
        pattern = word.lower().strip().removesuffix(".exe").removesuffix(".service")
        for name, log in logs.items():
            if name == pattern or (0 < pattern.count("*") < 5 and fnmatchcase(name, pattern)):
                return log
    return None


def _feeders(command: Command, siblings: Siblings) -> list[Command]:
    """The commands whose output reaches this one, however indirectly."""
    seen: set[int] = set()
    waiting = list(command.fed_by)
    while waiting:
        index = waiting.pop()
        if index not in seen and index < len(siblings):
            seen.add(index)
            waiting += siblings[index].fed_by
    return [siblings[index] for index in sorted(seen)]


def _selectors(command: Command, siblings: Siblings) -> list[str]:
    """The words that choose what a command acts on: its own, and those of the commands that feed it."""
    words = list(command.args)
    for feeder in _feeders(command, siblings):
        is_exclusion = feeder.program in ("grep", "egrep", "findstr") and {"-v", "/v"} & set(feeder.args)
        if feeder.program == "where-object":
            condition = " ".join(feeder.args)
            if not re.search("-ne |-not", condition, re.IGNORECASE):
                words += [f"*{word}*" if "-match" in condition.lower() else word for word in _names_in(condition)]
        elif feeder.program in ("get-wmiobject", "get-ciminstance"):
            words += _names_in(" ".join(feeder.args))
        elif not is_exclusion:
            words += feeder.args
    return words


def _names_in(condition: str) -> list[str]:
    return [word for word in re.findall(r"[\w*/.-]+", condition) if len(word.strip("*")) > 3]


def _process_named(words: Sequence[str], *, partly: bool) -> str | None:
    """The log of a recorder that the words name. With `partly` they are patterns, as pkill's and grep's are."""
    for word in words:
        if word.startswith("-"):
            continue
        # `[l]ogcat` is the usual way to keep grep from finding itself.
        pattern = re.sub(r"\[(\w)\]", r"\1", word.lower())
        for alternative in re.split(r"\\?\|", pattern):
            parts = re.findall(r"[^\s'\"=%{]+", alternative.replace(".*", "*"))
            names = [program_name(part.strip("^$()/")).removesuffix(".pid") for part in parts]
            if partly and len(names) == 1 and len(names[0].strip("*.")) >= 4:
                names.append(f"*{names[0]}*".replace(".", "?"))
            if log := _named([name for name in names if name.strip("*")], _LOG_OF_PROCESS):
                return log
    return None


def _kill(command: Command, siblings: Siblings) -> str | None:
    args = [word.lower() for word in command.args]
    for previous, word in zip(["", *args], args, strict=False):
        # pkill's -s is a session.
        follows_option = previous == "--signal" or (previous in ("-s", "-n") and command.program != "pkill")
        is_signal = word.startswith("-") or follows_option
        if is_signal and word.removeprefix("--signal=").lstrip("-") in _HARMLESS_SIGNALS:
            return None
    if "--help" in args or "-whatif" in args or (command.program == "kill" and "-l" in args):
        return None
    searches = command.program == "pkill" or any(
        feeder.program in ("pgrep", "grep", "egrep", "awk", "findstr") for feeder in _feeders(command, siblings)
    )
    return _process_named(_selectors(command, siblings), partly=searches and "-x" not in args)


def kills_what_it_names(command: Command, siblings: Siblings) -> bool:
    """Whether only process ids are unknown, and the line shows how they are found, as in `kill $(pgrep Preview)`."""
    if command.program not in ("kill", "stop-process") or len(command.fed_by) < sum("$" in arg for arg in command.args):
        return False
    feeders = _feeders(command, siblings)
    is_narrowed = any(feeder.program in _PID_FINDERS and feeder.args and "-v" not in feeder.args for feeder in feeders)
    starters = [siblings[feeder.parent].program for feeder in feeders if feeder.parent is not None]
    return (is_narrowed or "start-process" in starters) and all(feeder.is_resolved for feeder in feeders)


def _logcat(command: Command, siblings: Siblings) -> str | None:
    options = read_options(command.args, "bvfrntTGPme", "regex format buffer file", anywhere=True)
    for name, _ in options.given:
        # getopt takes any unambiguous start of a long option.
        if name and "clear".startswith(name):
            return "logcat"
    return None


def _stop(command: Command, siblings: Siblings) -> str | None:
    return "logcat" if "logd" in command.args else None


def _setprop(command: Command, siblings: Siblings) -> str | None:
    name, value = [*read_options(command.args).operands, "", ""][:2]
    name = name.removeprefix("persist.")
    if name == "debug.adbd.logging" and not {"service", "all"} & set(re.split(r"[,\s]+", value)):
        return "adbd"
    if name in ("log.tag.adbd", "log.tag") and value.upper().startswith(("W", "E", "F", "A", "S")):
        return "adbd"
    if name in ("ctl.stop", "ctl.restart") and value == "logd":
        return "logcat"
    return None


def _lowered(command: Command) -> list[str]:
    return [word.lower() for word in command.args]


def _wevtutil(command: Command, siblings: Siblings) -> str | None:
    args = _lowered(command)
    verb = next((word for word in args if not word.startswith(("/", "-"))), "")
    disables = any(re.fullmatch("[/-](?:e|enabled):(?:false|0)", word) for word in args)
    if verb in ("cl", "clear-log") or (verb in ("sl", "set-log") and disables):
        return _channel(command, siblings)
    if verb in ("um", "uninstall-manifest") and "sysmon" in " ".join(args):
        return "sysmon"
    return None


def _channel(command: Command, siblings: Siblings) -> str | None:
    if "-whatif" in _lowered(command):
        return None
    words = _selectors(command, siblings)
    # `wevtutil el` lists every channel, so a loop over it clears them all unless something filters the list.
    feeders = _feeders(command, siblings)
    if len(feeders) == 1 and {"el", "enum-logs", "-list"} & set(_lowered(feeders[0])):
        return "sysmon"
    if any(feeder.program in ("findstr", "select-string") for feeder in feeders):
        words += [f"*{word}*" for word in words]
    return _named(words, _LOG_OF_CHANNEL)


def _service(command: Command, siblings: Siblings) -> str | None:
    if "-whatif" in _lowered(command):
        return None
    return _named(_selectors(command, siblings), _LOG_OF_SERVICE)


def _service_verb(command: Command, siblings: Siblings) -> str | None:
    verbs = {"stop", "pause", "delete", "config", "unload", "detach", "disable", "mask", "kill", "restart"}
    return _service(command, siblings) if verbs & set(_lowered(command)[:2]) else None


def _sysmon(command: Command, siblings: Siblings) -> str | None:
    args = [re.sub("^/(?=[a-z]+$)", "-", word) for word in _lowered(command)]
    args = [word for word in args if word not in ("-accepteula", "-nologo")]
    # With nothing after it, -c only prints the configuration.
    if "-u" in args or "-i" in args or "-c" in args[:-1]:
        return "sysmon"
    return None


def _wmic(command: Command, siblings: Siblings) -> str | None:
    words = re.findall(r"[\w/.-]+", " ".join(_lowered(command)))
    if "cleareventlog" in words:
        return _named(words, _LOG_OF_CHANNEL)
    if {"delete", "terminate", "stopservice", "changestartmode"} & set(words):
        return _named(words, _LOG_OF_SERVICE)
    return None


def _wmi_method(command: Command, siblings: Siblings) -> str | None:
    methods = set(_lowered(command))
    if "cleareventlog" in methods:
        return _channel(command, siblings)
    return _service(command, siblings) if methods & {"stopservice", "terminate", "delete"} else None


def _registry(command: Command, siblings: Siblings) -> str | None:
    if command.program == "reg" and _lowered(command)[:1] not in (["add"], ["delete"]):
        return None
    return "sysmon" if any(_SYSMON_KEY.search(word) for word in command.args) else None


_TESTS: dict[str, Callable[[Command, Siblings], str | None]] = {
    "logcat": _logcat,
    "stop": _stop,
    "wevtutil": _wevtutil,
    "wmic": _wmic,
    **dict.fromkeys(("invoke-cimmethod", "invoke-wmimethod"), _wmi_method),
    **dict.fromkeys(("setprop", "resetprop"), _setprop),
    **dict.fromkeys(("kill", "pkill", "killall", "taskkill", "tskill", "pskill", "pssuspend"), _kill),
    **dict.fromkeys(("stop-process", ".kill", ".terminate"), _kill),
    **dict.fromkeys(("sc", "net", "net1", "fltmc", "systemctl", "psservice"), _service_verb),
    **dict.fromkeys(("stop-service", "suspend-service", "restart-service", "set-service", "remove-service"), _service),
    **dict.fromkeys((".stop", ".stopservice", ".pause"), _service),
    **dict.fromkeys(
        ("clear-eventlog", "remove-eventlog", ".clearlog", ".clear", ".cleareventlog", ".savechanges"), _channel
    ),
    **dict.fromkeys(("sysmon", "sysmon64", "sysmon64a"), _sysmon),
    **dict.fromkeys(("reg", "set-itemproperty", "remove-itemproperty", "new-itemproperty", "remove-item"), _registry),
}
PROGRAMS = frozenset(_TESTS)
"""The programs that can blind a log."""
