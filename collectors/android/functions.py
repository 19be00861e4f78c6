"""SQL functions about a phone's command lines. The table `commands` tells more, and is quicker to read."""

from afteraction.collectors import commands
from afteraction.schemas.functions import Function

_LINE = {"command_line": "VARCHAR"}

FUNCTIONS = {
    "lone_command": Function(
        _LINE, "VARCHAR", "A shell command's words; null if anything is chained to it.", commands.lone_command
    ),
    "adb_request": Function(
        _LINE, "VARCHAR", "The device command in a desktop's `adb shell` line.", commands.adb_request
    ),
    "injects_input": Function(_LINE, "BOOLEAN", "It runs Android's `input`.", commands.injects_input),
    "tampering": Function(
        _LINE, "VARCHAR", "The log that it clears or stops: `logcat`, `adbd` or `eslogger`.", commands.tampering
    ),
}
