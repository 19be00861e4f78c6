"""Turns a Windows event, whichever container it came from, into a log record."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

from afteraction.collectors.batches import Record
from afteraction.collectors.windows.sysmon.network import is_local, parse_address
from afteraction.schemas import times, values

Data = dict[str, Any]
# ref, provider, EventID, EventRecordID, channel, computer, SystemTime as ISO 8601, and the payload by Sysmon's names.
# It is a plain tuple because a named one takes several times as long to build, and a log has millions.
Event = tuple[str, str, int, int | None, str | None, str | None, str | None, Data]

LINUX_SYSMON = "Linux-Sysmon"
WINDOWS_SYSMON = "Microsoft-Windows-Sysmon"
SYSMON_PROVIDERS = frozenset({WINDOWS_SYSMON, LINUX_SYSMON})
EVENTLOG = "Microsoft-Windows-Eventlog"
LOG_CLEARED, SECURITY_LOG_CLEARED = 104, 1102

ABSENT = frozenset({None, "", "-", "?", "<unknown process>", "(null)"})
ZERO_GUID = "00000000-0000-0000-0000-000000000000"
_UTC_TIME_LENGTH = len("2026-10-14 15:00:00.000")
_GUID_START = re.compile(r"[0-9a-f]{8}-([0-9a-f]{4})-([0-9a-f]{4})-")
INTEGER_LIMIT = 10**18
USUAL_LAG_US = times.SECOND_US
SUSPECT_LAG_US = 60 * times.SECOND_US
# Events 8 and 10 name the acting process so.
SOURCE_FIELDS = {
    "ProcessGuid": "SourceProcessGUID",
    "ProcessId": "SourceProcessId",
    "Image": "SourceImage",
    "User": "SourceUser",
}
_CLEARED = {
    "microsoft-windows-sysmon/operational": "sysmon",
    "linux-sysmon/operational": "sysmon",
    "system": "system",
}


class Meaning(NamedTuple):
    kind: str
    verb: str
    # The field that the verb acts on, if any.
    target: str
    # The fields that go into `attrs`, with their names there.
    details: dict[str, str]


_REGISTRY = {"EventType": "event_type", "TargetObject": "target_object"}
MEANINGS = {
    1: Meaning(
        "process.start",
        "started:",
        "CommandLine",
        {
            "OriginalFileName": "original_file_name",
            "CurrentDirectory": "cwd",
            "IntegrityLevel": "integrity_level",
            "ParentImage": "parent_executable",
            "ParentCommandLine": "parent_command_line",
        },
    ),
    2: Meaning(
        "file.change",
        "changed the creation time of",
        "TargetFilename",
        {"CreationUtcTime": "creation_time", "PreviousCreationUtcTime": "previous_creation_time"},
    ),
    3: Meaning(
        "net.connect",
        "had a connection to",
        "DestinationIp",
        {
            "Protocol": "protocol",
            "SourceIp": "source_ip",
            "DestinationIp": "destination_ip",
            "DestinationHostname": "destination_hostname",
        },
    ),
    4: Meaning("audit.start", "service state:", "State", {"State": "state"}),
    5: Meaning("process.exit", "exited", "", {}),
    6: Meaning("log", "saw a driver load:", "ImageLoaded", {"ImageLoaded": "image_loaded"}),
    7: Meaning("log", "loaded", "ImageLoaded", {"ImageLoaded": "image_loaded"}),
    8: Meaning("log", "started a thread in", "TargetImage", {"TargetImage": "target_executable"}),
    9: Meaning("log", "read the raw volume", "Device", {"Device": "device"}),
    10: Meaning(
        "process.access",
        "opened the process",
        "TargetImage",
        {"TargetImage": "target_executable", "GrantedAccess": "granted_access"},
    ),
    11: Meaning("file.create", "created", "TargetFilename", {}),
    12: Meaning("registry.change", "created or deleted", "TargetObject", _REGISTRY),
    13: Meaning("registry.change", "set", "TargetObject", _REGISTRY | {"Details": "details"}),
    14: Meaning("registry.change", "renamed", "TargetObject", _REGISTRY | {"NewName": "new_name"}),
    15: Meaning("file.create", "created the stream", "TargetFilename", {}),
    16: Meaning(
        "audit.config",
        "was reconfigured:",
        "Configuration",
        {"Configuration": "configuration", "ConfigurationFileHash": "configuration_hash"},
    ),
    17: Meaning("log", "created the pipe", "PipeName", {"PipeName": "pipe_name"}),
    18: Meaning("log", "connected to the pipe", "PipeName", {"PipeName": "pipe_name"}),
    22: Meaning(
        "dns.query", "looked up", "QueryName", {"QueryStatus": "query_status", "QueryResults": "query_results"}
    ),
    23: Meaning("file.delete", "deleted", "TargetFilename", {}),
    24: Meaning("clipboard.change", "changed the clipboard", "", {}),
    26: Meaning("file.delete", "deleted", "TargetFilename", {}),
    255: Meaning("audit.error", "reported an error:", "Description", {"ID": "error_id", "Description": "description"}),
}


def record_of(event: Event) -> Record:
    """Raises ValueError if the event does not say what happened, and TypeError or AttributeError on odd types."""
    ref, provider, event_id, record_id, channel, computer, system_time, data = event
    attrs = {
        "event_id": event_id,
        "record_id": record_id,
        "provider": provider,
        "channel": channel,
        "computer": computer,
    }
    if provider not in SYSMON_PROVIDERS:
        return _other_record(event, attrs)
    if event_id in (8, 10):
        data = _with_source_as_actor(data)

    # This runs for every event of a large log, so placeholders are tested in line instead of through `_given`.
    get = data.get
    kind, verb, target_field, details = MEANINGS.get(event_id) or ("log", f"logged event {event_id}", "", {})
    for field in details:
        if (value := get(field)) not in ABSENT:
            attrs[details[field]] = value
    pid, name, image, process_id = _process(get("ProcessGuid"), get("ProcessId"), get("Image"), provider)
    if (user := get("User")) in ABSENT:
        user = None
    if (target := get(target_field)) in ABSENT:
        target = None
        if not (name or process_id or pid) and kind not in ("log", "audit.config", "audit.error"):
            raise ValueError(f"Sysmon's event {event_id} has lost its fields; export the log with `wevtutil epl`")

    command_line = parent_id = file_path = domain = None
    if event_id == 1:
        command_line = target
        parent_pid, _, _, parent_id = _process(get("ParentProcessGuid"), get("ParentProcessId"), None, provider)
        if parent_pid is not None:
            attrs["parent_pid"] = parent_pid
        attrs |= hash_attrs(get("Hashes"))
    elif target_field == "TargetFilename":
        file_path = target
    elif event_id == 22:
        domain = _domain(target) if target else None
    elif event_id == 4:
        kind = _service_kind(target)
    elif add_details := _FURTHER_DETAILS.get(event_id):
        add_details(data, attrs, provider)

    actor = name or ("Sysmon" if pid is None else f"process {pid}")
    message = f"{actor} {verb} {target}" if target else f"{actor} {verb.rstrip(':')}"
    if "\n" in message:
        message = " ".join(message.split())
    time = _device_time(get("UtcTime"), system_time, process_id, attrs)
    row = (ref, kind, message, pid, name, image, command_line, process_id, parent_id, file_path, domain)
    return tuple.__new__(Record, row + (None, user, None, attrs, time, None))  # noqa: RUF005 (unpacking is slower)


def integer(value: Any) -> int | None:
    """A whole number that fits a column, whether the container wrote it as a number or as digits."""
    if type(value) is int:
        return value if 0 <= value < INTEGER_LIMIT else None
    return int(value) if type(value) is str and value.isdecimal() and len(value) <= 18 else None


def _given(value: Any) -> Any:
    return None if value in ABSENT else value


_domain = lru_cache(maxsize=1024)(values.domain)


@lru_cache(maxsize=1024)
def hash_attrs(written: str | None) -> Data:
    """The attributes `sha256` and `hashes`, from a list such as `MD5=0A,SHA256=1B`."""
    hashes = {}
    for entry in (written or "").lower().split(","):
        name, _, digest = entry.strip().partition("=")
        # Sysmon writes zeros for a hash that it could not work out.
        if digest.strip("0"):
            hashes[name] = digest
    attrs: Data = {}
    if "sha256" in hashes:
        attrs["sha256"] = hashes.pop("sha256")
    if hashes:
        attrs["hashes"] = hashes
    return attrs


@lru_cache(maxsize=4096)
def _process(
    guid: str | None, written_pid: int | str | None, image: str | None, provider: str
) -> tuple[int | None, str | None, str | None, str | None]:
    """A process's pid, name, executable and id."""
    pid = integer(written_pid)
    process_id = guid.strip("{}").lower() if guid else None
    if process_id in ABSENT or process_id == ZERO_GUID:
        process_id = None
    elif provider == LINUX_SYSMON:
        # There several processes can share one GUID.
        process_id = None if pid is None else f"{process_id}:{pid}"
    if image is None or image in ABSENT:
        return pid, None, None, process_id
    return pid, values.base_name(image), image, process_id


def _with_source_as_actor(data: Data) -> Data:
    actor = {name: data.get(source) for name, source in SOURCE_FIELDS.items()}
    actor["ProcessGuid"] = actor["ProcessGuid"] or data.get("SourceProcessGuid")
    return data | {name: value for name, value in actor.items() if value is not None}


def _service_kind(state: str | None) -> str:
    kind = {"started": "audit.start", "stopped": "audit.stop"}.get((state or "").strip().lower())
    if kind is None:
        raise ValueError("Sysmon's event 4 does not say whether the service started or stopped")
    return kind


def _connection_details(data: Data, attrs: Data, provider: str) -> None:
    if (port := integer(data.get("SourcePort"))) is not None:
        attrs["source_port"] = port
    if (port := integer(data.get("DestinationPort"))) is not None:
        attrs["destination_port"] = attrs["port"] = port
    if address := parse_address(data.get("DestinationIp")):
        attrs["address"] = str(address)
        attrs["is_local"] = is_local(address, parse_address(data.get("SourceIp")))
    if (initiated := str(data.get("Initiated")).lower()) in ("true", "false"):
        attrs["initiated"] = initiated == "true"


def _access_details(data: Data, attrs: Data, provider: str) -> None:
    pid, _, _, process_id = _process(data.get("TargetProcessGUID"), data.get("TargetProcessId"), None, provider)
    if pid is not None:
        attrs["target_pid"] = pid
    if process_id:
        attrs["target_id"] = process_id


_FURTHER_DETAILS: dict[int, Callable[[Data, Data, str], None]] = {3: _connection_details, 10: _access_details}


def _device_time(utc_time: str | None, system_time: str | None, process_id: str | None, attrs: Data) -> int | None:
    """When the event happened: its UtcTime if that is credible, else when it was written. The other goes in `attrs`."""
    happened, written = _micros(utc_time), _micros(system_time)
    if happened is None or written is None or happened == written:
        return written if happened is None else happened
    if written - happened > USUAL_LAG_US and started_between(process_id, happened, written):
        attrs["utc_time"] = utc_time
        return written
    attrs["system_time"] = system_time
    if abs(written - happened) > SUSPECT_LAG_US:
        attrs["lag_s"] = (written - happened) / times.SECOND_US
    return happened


def started_between(process_id: str | None, start_us: int, end_us: int) -> bool:
    """Whether the process began in that stretch. After a machine is suspended, UtcTime can lie months before it."""
    second = _start_second(process_id)
    return second is not None and start_us < second * times.SECOND_US <= end_us


@lru_cache(maxsize=4096)
def _start_second(process_id: str | None) -> int | None:
    # A GUID's third and second groups spell it.
    groups = _GUID_START.match(process_id or "")
    return int(groups[2] + groups[1], 16) if groups else None


def _micros(text: str | None) -> int | None:
    if not text:
        return None
    try:
        # UtcTime has no zone mark, and adding one to the text is much faster than adding one to the datetime.
        return times.from_iso(
            f"{text}Z" if len(text) == _UTC_TIME_LENGTH and text[19] == "." and text[-1] != "Z" else text
        )
    except ValueError:
        return None


def _other_record(event: Event, attrs: Data) -> Record:
    """Another provider's event. Its payload is left out, for it may hold anything."""
    ref, provider, event_id, _, _, _, system_time, data = event
    time = _micros(system_time)
    if not is_clearing(provider, event_id):
        return Record(ref, "log", f"{provider} event {event_id}", attrs=attrs, device_time=time)
    channel = "Security" if event_id == SECURITY_LOG_CLEARED else _given(data.get("Channel"))
    if channel:
        attrs |= {"cleared_channel": channel, "cleared": _CLEARED.get(channel.strip().lower(), "other")}
    if user_domain := _given(data.get("SubjectDomainName")):
        attrs["user_domain"] = user_domain
    user = _given(data.get("SubjectUserName"))
    message = f"{user or 'someone'} cleared {f'the {channel} log' if channel else 'a log'}"
    return Record(ref, "audit.clear", message, user_name=user, attrs=attrs, device_time=time)


def is_clearing(provider: str, event_id: int) -> bool:
    return event_id in (LOG_CLEARED, SECURITY_LOG_CLEARED) and provider.lower() == EVENTLOG.lower()
