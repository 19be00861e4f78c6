"""What a command does on an Android phone: injecting input, and writing or sending text messages."""

import re

from afteraction.schemas.commands.record import Command

PROGRAMS = frozenset(
    {"input", "cmd", "sendevent", "monkey", "uinput", "hid", "app_process", "content", "service", "sqlite3"}
)
"""The programs that these functions can say anything about."""

_MESSAGE_URI = re.compile(r"content://(?:[0-9]+@)?(?:sms|mms|mms-sms)(?:/([^/?#]*)|$|[?#])", re.IGNORECASE)
_BOXES = {"1": "inbox", "2": "sent", "3": "draft", "4": "outbox", "5": "failed", "6": "queued"}
_BOUND_BOX = re.compile(r"(?:type|msg_box):\w:([0-9])")
_SQL_QUOTES = re.compile(r"'[^']*'|--[^\n]*")
_SQL_WRITE = re.compile(r"\b(insert|update|delete|replace(?=\s+into)|drop(?=\s+table))\b", re.IGNORECASE)
_SQL_ACTIONS = {"replace": "insert", "drop": "delete"}


def is_input(command: Command) -> bool:
    """Whether the command injects touches or keys."""
    program, args = command.program, command.args
    if program in ("input", "sendevent", "uinput", "hid"):
        return True
    if program == "cmd":
        return args[:1] == ("input",)
    if program == "service":
        return args[:2] == ("call", "input")
    if program == "app_process":
        return "com.android.commands.input.Input" in args
    if program == "monkey":
        # With one event, monkey only launches the app.
        return (
            "-f" in args or "--port" in args or any(word.isdecimal() and word not in ("0", "1") for word in args[-1:])
        )
    return False


def sms_action(command: Command) -> str | None:
    """What the command does to text messages: `insert`, `update`, `delete` or `send`."""
    if command.program == "service":
        return "send" if command.args[:2] == ("call", "isms") else None
    if command.program == "content" and any(_MESSAGE_URI.search(word) for word in command.args):
        return command.args[0] if command.args[0] in ("insert", "update", "delete") else None
    if command.program == "sqlite3" and any("mmssms.db" in word for word in (*command.args, *command.paths)):
        for statement in command.literals or command.args:
            if write := _SQL_WRITE.search(_SQL_QUOTES.sub(" ", statement)):
                verb = write[1].lower()
                return _SQL_ACTIONS.get(verb, verb)
    return None


def sms_box(command: Command) -> str | None:
    """The box that a `content` command writes to, if its URI or its values name one: `sent`, `inbox`, `draft`..."""
    if command.program != "content" or sms_action(command) is None:
        return None
    for word in command.args:
        if bound := _BOUND_BOX.fullmatch(word):
            return _BOXES.get(bound[1])
    for word in command.args:
        uri = _MESSAGE_URI.search(word)
        box = (uri[1] or "").lower().removesuffix("s") if uri else ""
        if box in _BOXES.values():
            return box
    return None
