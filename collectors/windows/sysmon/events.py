"""A Windows event, in the one shape that every container's parser gives.

These are msgspec structures so that JSON is decoded straight into them, without the fields that nothing reads.
"""

from collections.abc import Mapping
from functools import lru_cache

import msgspec
from msgspec import Struct, field

LINUX_SYSMON = "Linux-Sysmon"
SYSMON_PROVIDERS = frozenset({"Microsoft-Windows-Sysmon", LINUX_SYSMON})
LOG_CLEARED = 104
SECURITY_LOG_CLEARED = 1102
# What Sysmon and its shippers write for a field that has no value.
PLACEHOLDERS = frozenset({None, "", "-", "?", "<unknown process>", "(null)"})
# What the parser of a container raises for a record that is not shaped as an event.
MISSHAPEN = (KeyError, TypeError, AttributeError, ValueError)

_EVENTLOG = "microsoft-windows-eventlog"
_MOST_DIGITS = 18
_INTEGER_LIMIT = 10**_MOST_DIGITS

# Whether a number or a truth value is written as text depends on the container.
Scalar = str | int | float | bool | None


class Payload(Struct, rename="pascal", omit_defaults=True, gc=False):
    """The fields of an event that are read. `process_id` is Sysmon's ProcessId, and so on."""

    utc_time: str | None = None
    process_guid: str | None = None
    process_id: Scalar = None
    image: str | None = None
    user: str | None = None
    # A process start.
    command_line: str | None = None
    original_file_name: Scalar = None
    current_directory: Scalar = None
    integrity_level: Scalar = None
    hashes: str | None = None
    parent_process_guid: str | None = None
    parent_process_id: Scalar = None
    parent_image: Scalar = None
    parent_command_line: Scalar = None
    # Files, pipes and the registry.
    target_filename: str | None = None
    creation_utc_time: Scalar = None
    previous_creation_utc_time: Scalar = None
    image_loaded: Scalar = None
    device: Scalar = None
    pipe_name: Scalar = None
    event_type: Scalar = None
    target_object: Scalar = None
    details: Scalar = None
    new_name: Scalar = None
    # The network.
    protocol: Scalar = None
    initiated: Scalar = None
    source_ip: str | None = None
    source_port: Scalar = None
    destination_ip: str | None = None
    destination_port: Scalar = None
    destination_hostname: Scalar = None
    query_name: str | None = None
    query_status: Scalar = None
    query_results: Scalar = None
    # One process acting on another. Event 8 spells `Guid`, and event 10 `GUID`.
    source_process_guid: str | None = None
    accessing_process_guid: str | None = field(default=None, name="SourceProcessGUID")
    source_process_id: Scalar = None
    source_image: str | None = None
    source_user: str | None = None
    accessed_process_guid: str | None = field(default=None, name="TargetProcessGUID")
    target_process_id: Scalar = None
    target_image: Scalar = None
    granted_access: Scalar = None
    # Sysmon itself.
    state: str | None = None
    configuration: Scalar = None
    configuration_file_hash: Scalar = None
    error_id: Scalar = field(default=None, name="ID")
    description: Scalar = None
    # A log being cleared.
    channel: str | None = None
    subject_user_name: str | None = None
    subject_domain_name: str | None = None


class Event(Struct, gc=False):
    """One record of a Windows event log."""

    ref: str
    provider: str
    event_id: int
    record_id: int | None
    channel: str | None
    computer: str | None
    # When it was written, in ISO 8601.
    system_time: str | None
    payload: Payload


def payload_of(provider: str, event_id: int, fields: Mapping[str, object]) -> Payload:
    """The payload among fields that have Sysmon's names. Raises ValueError if one is of the wrong type.

    Other providers use the same names for other things, so their payloads are left empty.
    """
    if provider in SYSMON_PROVIDERS or is_clearing(provider, event_id):
        return msgspec.convert(fields, Payload)
    return Payload()


def is_clearing(provider: str, event_id: int) -> bool:
    """Whether an event says that a log was cleared."""
    return event_id in (LOG_CLEARED, SECURITY_LOG_CLEARED) and provider.lower() == _EVENTLOG


def integer(value: object) -> int | None:
    """A whole number that fits a column, whether the container wrote it as a number or as digits."""
    if type(value) is int:
        return value if 0 <= value < _INTEGER_LIMIT else None
    if type(value) is str and value.isdecimal() and len(value) <= _MOST_DIGITS:
        return int(value)
    # pandas writes a column of whole numbers that has a blank in it as 1.0, 2.0 and so on.
    if type(value) is float and value.is_integer():
        return integer(int(value))
    if type(value) is str and value.endswith(".0") and value.count(".") == 1:
        return integer(value.removesuffix(".0"))
    return None


@lru_cache(maxsize=256, typed=True)
def required_id(value: object) -> int:
    """An EventID. Raises ValueError if there is none."""
    event_id = integer(value)
    if event_id is None:
        raise ValueError("the event has no EventID")
    return event_id
