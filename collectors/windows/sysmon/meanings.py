"""What each of Sysmon's events means as a log record, whichever container it came from."""

from dataclasses import dataclass, field
from functools import lru_cache

from msgspec import Struct

from afteraction.collectors.batches import Record
from afteraction.collectors.instants import instant
from afteraction.collectors.windows.sysmon.events import (
    LINUX_SYSMON,
    PLACEHOLDERS,
    SECURITY_LOG_CLEARED,
    SYSMON_PROVIDERS,
    Event,
    Payload,
    Scalar,
    integer,
    is_clearing,
)
from afteraction.collectors.windows.sysmon.network import connection_attrs
from afteraction.collectors.windows.sysmon.times import event_time
from afteraction.schemas import values

_PROCESS_START = 1
_CONNECTION = 3
_SERVICE_STATE = 4
_REMOTE_THREAD = 8
_PROCESS_ACCESS = 10
_DNS_QUERY = 22
_ZERO_GUID = "00000000-0000-0000-0000-000000000000"
_KINDS_WITHOUT_PROCESS = ("log", "audit.config", "audit.error")
_SERVICE_KINDS = {"started": "audit.start", "stopped": "audit.stop"}
_CLEARED = {
    "microsoft-windows-sysmon/operational": "sysmon",
    "linux-sysmon/operational": "sysmon",
    "system": "system",
}


@dataclass(frozen=True, slots=True)
class Meaning:
    """What the events with one EventID say. Fields are named as in `Payload`."""

    kind: str
    verb: str
    # The field that the verb acts on, if any.
    target: str | None = None
    # The attributes of the record, each with the field that it comes from.
    details: dict[str, str] = field(default_factory=dict)


class Process(Struct, frozen=True, gc=False):
    """A process as an event names it."""

    pid: int | None
    id: str | None
    executable: str | None
    name: str | None


_START_DETAILS = {
    "original_file_name": "original_file_name",
    "cwd": "current_directory",
    "integrity_level": "integrity_level",
    "parent_executable": "parent_image",
    "parent_command_line": "parent_command_line",
}
_TIME_DETAILS = {"creation_time": "creation_utc_time", "previous_creation_time": "previous_creation_utc_time"}
_CONNECTION_DETAILS = {
    "protocol": "protocol",
    "source_ip": "source_ip",
    "destination_ip": "destination_ip",
    "destination_hostname": "destination_hostname",
}
_ACCESS_DETAILS = {"target_executable": "target_image", "granted_access": "granted_access"}
_REGISTRY_DETAILS = {"event_type": "event_type", "target_object": "target_object"}
_CONFIGURATION_DETAILS = {"configuration": "configuration", "configuration_hash": "configuration_file_hash"}
_QUERY_DETAILS = {"query_status": "query_status", "query_results": "query_results"}
_ERROR_DETAILS = {"error_id": "error_id", "description": "description"}
MEANINGS = {
    1: Meaning("process.start", "started:", "command_line", _START_DETAILS),
    2: Meaning("file.change", "changed the creation time of", "target_filename", _TIME_DETAILS),
    3: Meaning("net.connect", "had a connection to", "destination_ip", _CONNECTION_DETAILS),
    4: Meaning("audit.start", "service state:", "state", {"state": "state"}),
    5: Meaning("process.exit", "exited"),
    6: Meaning("log", "saw a driver load:", "image_loaded", {"image_loaded": "image_loaded"}),
    7: Meaning("log", "loaded", "image_loaded", {"image_loaded": "image_loaded"}),
    8: Meaning("log", "started a thread in", "target_image", {"target_executable": "target_image"}),
    9: Meaning("log", "read the raw volume", "device", {"device": "device"}),
    10: Meaning("process.access", "opened the process", "target_image", _ACCESS_DETAILS),
    11: Meaning("file.create", "created", "target_filename"),
    12: Meaning("registry.change", "created or deleted", "target_object", _REGISTRY_DETAILS),
    13: Meaning("registry.change", "set", "target_object", _REGISTRY_DETAILS | {"details": "details"}),
    14: Meaning("registry.change", "renamed", "target_object", _REGISTRY_DETAILS | {"new_name": "new_name"}),
    15: Meaning("file.create", "created the stream", "target_filename"),
    16: Meaning("audit.config", "was reconfigured:", "configuration", _CONFIGURATION_DETAILS),
    17: Meaning("log", "created the pipe", "pipe_name", {"pipe_name": "pipe_name"}),
    18: Meaning("log", "connected to the pipe", "pipe_name", {"pipe_name": "pipe_name"}),
    22: Meaning("dns.query", "looked up", "query_name", _QUERY_DETAILS),
    23: Meaning("file.delete", "deleted", "target_filename"),
    24: Meaning("clipboard.change", "changed the clipboard"),
    26: Meaning("file.delete", "deleted", "target_filename"),
    255: Meaning("audit.error", "reported an error:", "description", _ERROR_DETAILS),
}


def record_of(event: Event) -> Record:
    """The log record of an event. Raises ValueError if the event does not say what happened."""
    attrs: dict[str, object] = {
        "event_id": event.event_id,
        "record_id": event.record_id,
        "provider": event.provider,
        "channel": event.channel,
        "computer": event.computer,
    }
    if event.provider not in SYSMON_PROVIDERS:
        return _other_record(event, attrs)

    payload = event.payload
    event_id = event.event_id
    meaning = MEANINGS.get(event_id) or Meaning("log", f"logged event {event_id}")
    for name, source in meaning.details.items():
        value = getattr(payload, source)
        if value not in PLACEHOLDERS:
            attrs[name] = value

    if event_id in (_REMOTE_THREAD, _PROCESS_ACCESS):
        _take_source_as_actor(payload)
    actor = _process(payload.process_guid, payload.process_id, payload.image, event.provider)
    user = None if payload.user in PLACEHOLDERS else payload.user
    target = getattr(payload, meaning.target) if meaning.target else None
    if target in PLACEHOLDERS:
        target = None
        if not (actor.name or actor.id or actor.pid) and meaning.kind not in _KINDS_WITHOUT_PROCESS:
            raise ValueError(f"Sysmon's event {event_id} has lost its fields; export the log with `wevtutil epl`")

    kind = meaning.kind
    command_line = parent_id = file_path = domain = None
    if meaning.target == "target_filename":
        file_path = target
    elif event_id == _PROCESS_START:
        command_line = target
        parent_id = _add_start_attrs(event, attrs)
    elif event_id == _CONNECTION:
        attrs |= connection_attrs(payload)
    elif event_id == _PROCESS_ACCESS:
        _add_access_attrs(event, attrs)
    elif event_id == _DNS_QUERY and target:
        domain = _domain(target)
    elif event_id == _SERVICE_STATE:
        kind = _service_kind(target)

    return Record(
        ref=event.ref,
        kind=kind,
        message=_message(actor, meaning.verb, target),
        process_pid=actor.pid,
        process_name=actor.name,
        process_executable=actor.executable,
        process_command_line=command_line,
        process_id=actor.id,
        parent_id=parent_id,
        file_path=file_path,
        url_domain=domain,
        user_name=user,
        attrs=attrs,
        device_time=event_time(event, actor.id, attrs),
    )


def _message(actor: Process, verb: str, target: object) -> str:
    subject = actor.name
    if not subject:
        subject = "Sysmon" if actor.pid is None else f"process {actor.pid}"
    message = f"{subject} {verb} {target}" if target else f"{subject} {verb.rstrip(':')}"
    if "\n" in message:
        return " ".join(message.split())
    return message


_base_name = lru_cache(maxsize=1024)(values.base_name)
_domain = lru_cache(maxsize=1024)(values.domain)


@lru_cache(maxsize=4096)
def _process(guid: str | None, written_pid: Scalar, image: str | None, provider: str) -> Process:
    pid = integer(written_pid)
    process_id = guid.strip("{}").lower() if guid else None
    if process_id in PLACEHOLDERS or process_id == _ZERO_GUID:
        process_id = None
    elif provider == LINUX_SYSMON:
        # There several processes can share one GUID.
        process_id = None if pid is None else f"{process_id}:{pid}"
    if image is None or image in PLACEHOLDERS:
        return Process(pid, process_id, None, None)
    return Process(pid, process_id, image, _base_name(image))


def _take_source_as_actor(payload: Payload) -> None:
    """Moves the acting process to the usual fields, in an event that names it as the source."""
    payload.process_guid = payload.accessing_process_guid or payload.source_process_guid or payload.process_guid
    payload.image = payload.source_image or payload.image
    payload.user = payload.source_user or payload.user
    if payload.source_process_id is not None:
        payload.process_id = payload.source_process_id


def _add_start_attrs(event: Event, attrs: dict[str, object]) -> str | None:
    """Adds the parent's pid and the program's hashes, and gives the parent's id."""
    payload = event.payload
    parent = _process(payload.parent_process_guid, payload.parent_process_id, None, event.provider)
    if parent.pid is not None:
        attrs["parent_pid"] = parent.pid
    if payload.hashes:
        attrs |= _hash_attrs(payload.hashes)
    return parent.id


@lru_cache(maxsize=1024)
def _hash_attrs(written: str) -> dict[str, object]:
    """The attributes `sha256` and `hashes`, from a list such as `MD5=0A,SHA256=1B`."""
    hashes = {}
    for entry in written.lower().split(","):
        name, _, digest = entry.strip().partition("=")
        # Sysmon writes zeros for a hash that it could not work out.
        if digest.strip("0"):
            hashes[name] = digest
    attrs: dict[str, object] = {}
    if "sha256" in hashes:
        attrs["sha256"] = hashes.pop("sha256")
    if hashes:
        attrs["hashes"] = hashes
    return attrs


def _add_access_attrs(event: Event, attrs: dict[str, object]) -> None:
    target = _process(event.payload.accessed_process_guid, event.payload.target_process_id, None, event.provider)
    if target.pid is not None:
        attrs["target_pid"] = target.pid
    if target.id:
        attrs["target_id"] = target.id


def _service_kind(state: str | None) -> str:
    kind = _SERVICE_KINDS.get((state or "").strip().lower())
    if kind is None:
        raise ValueError("Sysmon's event 4 does not say whether the service started or stopped")
    return kind


def _other_record(event: Event, attrs: dict[str, object]) -> Record:
    """The record of another provider's event. Its payload is left out, for it may hold anything."""
    time = instant(event.system_time)
    if not is_clearing(event.provider, event.event_id):
        return Record(event.ref, "log", f"{event.provider} event {event.event_id}", attrs=attrs, device_time=time)
    channel = "Security" if event.event_id == SECURITY_LOG_CLEARED else _given(event.payload.channel)
    cleared = "a log"
    if channel:
        cleared = f"the {channel} log"
        attrs["cleared_channel"] = channel
        attrs["cleared"] = _CLEARED.get(channel.strip().lower(), "other")
    if user_domain := _given(event.payload.subject_domain_name):
        attrs["user_domain"] = user_domain
    user = _given(event.payload.subject_user_name)
    message = f"{user or 'someone'} cleared {cleared}"
    return Record(event.ref, "audit.clear", message, user_name=user, attrs=attrs, device_time=time)


def _given(value: str | None) -> str | None:
    return None if value in PLACEHOLDERS else value
