"""What a command does on an Android phone: injecting input, and writing or sending text messages."""

import re
from fnmatch import fnmatchcase

from afteraction.collectors.commands.options import read_options
from afteraction.schemas.commands import Command

PROGRAMS = frozenset(
    {"input", "cmd", "sendevent", "monkey", "uinput", "hid", "app_process", "content", "service", "sqlite3"}
    | {"cat", "dd", "echo", "printf"}
)
"""The programs that these functions can say anything about."""

_MESSAGE_URI = re.compile(r"content://(?:[0-9]+@)?(?:sms|mms|mms-sms)(?:/([^/?#]*)|$|[?#])", re.IGNORECASE)
_BOXES = {"1": "inbox", "2": "sent", "3": "draft", "4": "outbox", "5": "failed", "6": "queued"}
_BOUND_BOX = re.compile(r"(?:type|msg_box):\w:([0-9])")
_SQL_QUOTES = re.compile(r"'[^']*'|--[^\n]*")
_SQL_WRITE = re.compile(r"\b(insert|update|delete|replace(?=\s+into)|drop(?=\s+table))\b", re.IGNORECASE)
_MESSAGE_TABLE = re.compile(r"\b(?:into|update|from)\s+(?:main\.)?\W?(?:sms|pdu)\b", re.IGNORECASE)
_SQL_ACTIONS = {"replace": "insert", "drop": "delete"}


def is_input(command: Command) -> bool:
    """Whether the command injects touches or keys."""
    program, args = command.program, command.args
    if any(path.startswith("/dev/input/event") for path in _written_files(command)):
        return True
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


def _written_files(command: Command) -> list[str]:
    if command.program == "dd":
        return [word.removeprefix("of=") for word in command.args if word.startswith("of=")]
    # A record does not say which way a redirection goes, but a command with something to print is writing.
    if command.program in ("cat", "echo", "printf") and (command.args or command.is_piped):
        return list(command.redirects)
    return []


def _message_uri(command: Command) -> re.Match[str] | None:
    uris = read_options(command.args, "", "uri", anywhere=True).values("uri")
    return _MESSAGE_URI.match(uris[-1]) if uris else None


def _opens_message_store(command: Command) -> bool:
    """By the file's name, by a pattern that fits it, or by a table that only it has."""
    for word in (*command.args, *command.paths):
        if "mmssms.db" in word or fnmatchcase("mmssms.db", word.rpartition("/")[2][:100]):
            return True
    return any(_MESSAGE_TABLE.search(statement) for statement in (*command.args, *command.literals))


def sms_action(command: Command) -> str | None:
    """What the command does to text messages: `insert`, `update`, `delete` or `send`."""
    if command.program == "service":
        return "send" if command.args[:2] == ("call", "isms") else None
    if command.program == "content" and _message_uri(command):
        return command.args[0] if command.args[0] in ("insert", "update", "delete") else None
    if command.program == "sqlite3" and _opens_message_store(command):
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
    uri = _message_uri(command)
    box = (uri[1] or "").lower().removesuffix("s") if uri else ""
    return box if box in _BOXES.values() else None
