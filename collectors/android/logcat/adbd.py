"""Finds the service requests that adbd logs, in each of their spellings.

The services: https://android.googlesource.com/platform/packages/modules/adb/+/main/docs/dev/services.md
"""

import re
from collections import deque
from dataclasses import dataclass
from typing import Literal, NamedTuple

from afteraction.collectors.android.logcat.layouts import Header
from afteraction.schemas.times import SECOND_US

Spelling = Literal["opening", "requested", "shell_service", "restarting", "security"]

_SECURITY_TAGS = {
    "security_adb_shell_command": "shell:",
    "security_adb_shell_interactive": "shell:",
    "security_adb_sync_recv": "sync:",
    "security_adb_sync_send": "sync:",
}
TAGS = frozenset({"adbd", *_SECURITY_TAGS})

_REQUEST = re.compile(
    r"(?:\w++\.cpp:\d++\]? )?(?:(?P<opening>transport .{0,256}?opening service )"
    r"|(?P<requested>(?:adbd )?service requested ')|(?P<shell_service>in ShellService:(?: |$))"
    r"|(?P<restarting>adbd restarting as (?:non)?root$))"
)
_SERVICE_NAME = re.compile(r"[^,:]*")
_SHELLS = ("shell", "exec")
_BINDER_BRIDGES = ("abb", "abb_exec")
# NUL, raw or as `-v printable` escapes it.
_ARGUMENT_SEPARATOR = re.compile(r"\x00|\\x00|\\0{1,3}")
_INERT_IN_A_SHELL = re.compile(r"(?>[\w .,:='\]-]|\(null\))*+")
_SAME_REQUEST_US = SECOND_US
# Other processes can log between two lines of one command.
_INTERLEAVED_LINES = 64


class Command(NamedTuple):
    """What a request asks for: the name of adbd's service, and the command as a shell would show it."""

    service: str
    command_line: str


@dataclass
class Request:
    """A request whose further lines may be yet to come."""

    spelling: Spelling
    header: Header
    time_us: int | None
    first_line: int
    last_line: int
    parts: list[str]
    # What precedes the command on the first line could not do anything if a shell ran it.
    has_inert_front: bool
    size: int = 0

    def can_continue_at(self, number: int) -> bool:
        return number - self.last_line <= (1 if self.time_us is None else _INTERLEAVED_LINES)

    def is_continued_by(self, number: int, header: Header, time_us: int | None) -> bool:
        """Whether a record is a further line of this command, which logcat prints with the same header."""
        return (
            self.can_continue_at(number)
            and (time_us, header.tag, header.pid, header.tid)
            == (self.time_us, self.header.tag, self.header.pid, self.header.tid)
            and _service_name(self.parts[0]) in _SHELLS + _BINDER_BRIDGES
        )

    def add(self, number: int, message: str) -> None:
        self.parts.append(message)
        self.last_line = number
        self.size += len(message)

    def command(self) -> Command:
        text = "\n".join(self.parts)
        if self.spelling == "requested":
            text = text.removesuffix("'")
        service = _service_name(text)
        _, _, argument = text.partition(":")
        if argument and service in _SHELLS:
            return Command(service, argument)
        if argument and service in _BINDER_BRIDGES:
            return Command(service, "cmd " + _ARGUMENT_SEPARATOR.sub(" ", argument).rstrip(" "))
        return Command(service, text)


def _service_name(service: str) -> str:
    match = _SERVICE_NAME.match(service)
    return match[0] if match else service


def request_in(number: int, header: Header, message: str, time_us: int | None) -> Request | None:
    """The request that a record with one of `TAGS` begins, if it does."""
    if header.tag in _SECURITY_TAGS:
        service = _SECURITY_TAGS[header.tag] + (message if header.tag == "security_adb_shell_command" else "")
        return Request("security", header, time_us, number, number, [service], has_inert_front=False)
    match = _REQUEST.match(message)
    if not match:
        return None
    spelling: Spelling = "opening" if match["opening"] else "requested"
    service = message[match.end() :]
    if match["shell_service"]:
        spelling, service = "shell_service", f"shell:{service}"
    elif match["restarting"]:
        spelling, service = "restarting", "unroot:" if message.endswith("nonroot") else "root:"
    is_inert = _INERT_IN_A_SHELL.fullmatch(match[0] + service.partition(":")[0]) is not None
    return Request(spelling, header, time_us, number, number, [service], is_inert)


class Echoes:
    """Recognises a request that was just logged in another spelling."""

    def __init__(self) -> None:
        self._recent: deque[tuple[str, Request, set[Spelling]]] = deque(maxlen=32)

    def is_echo(self, request: Request, command: Command) -> bool:
        # Not every spelling tells `shell` from `exec`, or shows the options of an interactive shell.
        identity = re.sub(r"^shell,[^:]*:$", "shell:", command.command_line)
        for earlier_identity, earlier, spellings in self._recent:
            if identity == earlier_identity and request.spelling not in spellings and _are_close(earlier, request):
                spellings.add(request.spelling)
                return True
        self._recent.append((identity, request, {request.spelling}))
        return False


def _are_close(earlier: Request, later: Request) -> bool:
    if earlier.time_us is None or later.time_us is None:
        return later.first_line - earlier.last_line <= _INTERLEAVED_LINES
    return abs(later.time_us - earlier.time_us) <= _SAME_REQUEST_US
