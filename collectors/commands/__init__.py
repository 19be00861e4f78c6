"""Reads logged command lines into the simple commands that they run. Nothing is ever executed."""

from afteraction.collectors.commands.blinding import blinds
from afteraction.collectors.commands.parsing import parse
from afteraction.collectors.commands.phone import is_input, sms_action, sms_box
from afteraction.collectors.commands.released import (
    adb_request,
    ends_with_command,
    injects_input,
    lone_command,
    programs_run,
    tampering,
)
from afteraction.schemas.commands import Command, program_name

__all__ = [
    "Command",
    "adb_request",
    "blinds",
    "ends_with_command",
    "injects_input",
    "is_input",
    "lone_command",
    "parse",
    "program_name",
    "programs_run",
    "sms_action",
    "sms_box",
    "tampering",
]
