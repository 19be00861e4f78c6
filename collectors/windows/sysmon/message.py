"""Recovers an event's fields from its rendered message, for containers that keep them nowhere else."""

import re

from afteraction.collectors.windows.sysmon.events import SYSMON_PROVIDERS, is_clearing

_FIELD = re.compile(r"^([A-Z]\w*): ?(.*)", re.MULTILINE)
# What Windows prints for a field that the writer's version of Sysmon did not have.
_UNFILLED = re.compile(r"%\d+")
_COMMAND_LINE = "\nCommandLine: "
_AFTER_COMMAND_LINE = "\nCurrentDirectory: "
_CLEARED_IN_ENGLISH = re.compile(r"The (.+?) log file was cleared")
_CLEARED_IN_ANY_LANGUAGE = re.compile(r"Microsoft-Windows-Sysmon/Operational|(?<![\w/-])System(?![\w/-])")
_SUBJECT = {
    "SubjectUserName": re.compile(r"Account Name:[ \t]*([^\r\n]+)"),
    "SubjectDomainName": re.compile(r"Domain Name:[ \t]*([^\r\n]+)"),
}


def message_fields(provider: str, event_id: int, message: str | None) -> dict[str, str]:
    """The fields in the message of Sysmon's event or of a clearing. Other messages are not read."""
    if message and provider in SYSMON_PROVIDERS:
        return sysmon_fields(message)
    if message and is_clearing(provider, event_id):
        return _clearing_fields(message)
    return {}


def sysmon_fields(message: str) -> dict[str, str]:
    """The `Name: value` lines below the title.

    A process can put such lines in its own command line. So all that might be the command line is taken as that,
    and the fields after it are left out if it is unclear where they begin.
    """
    before, has_command, rest = message.replace("\r\n", "\n").partition(_COMMAND_LINE)
    command, has_end, after = rest.rpartition(_AFTER_COMMAND_LINE)
    if not has_end:
        command = rest
    elif _AFTER_COMMAND_LINE not in command:
        before += _AFTER_COMMAND_LINE + after
    fields: dict[str, str] = {}
    for name, value in _FIELD.findall(before):
        if not _UNFILLED.fullmatch(value):
            fields.setdefault(name, value)
    if has_command:
        fields["CommandLine"] = command
    return fields


def leading_field(message: str | None, label: str) -> str | None:
    """The value after `label`, for a field that precedes any text of the process's own."""
    _, found, rest = (message or "").partition(label)
    return rest.partition("\n")[0].partition("\r")[0] if found else None


def _clearing_fields(message: str) -> dict[str, str]:
    """Which log was cleared and by whom, as far as the message of event 104 or 1102 says."""
    fields = {}
    for name, pattern in _SUBJECT.items():
        if found := pattern.search(message):
            fields[name] = found[1].strip()
    if english := _CLEARED_IN_ENGLISH.match(message):
        fields["Channel"] = english[1]
    elif named := _CLEARED_IN_ANY_LANGUAGE.search(message):
        fields["Channel"] = named[0]
    return fields
