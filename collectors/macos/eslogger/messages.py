"""The parts of an eslogger message that are read. Most of a line is `stat` results and the environment, which are not.

A field that a policy relies on is required, and a message without it counts as lost. One that only adds detail is
typed `object`, so that a change of its form in a later macOS costs only that detail.
Fields: https://developer.apple.com/documentation/endpointsecurity/es_message_t
"""

from typing import Annotated, NamedTuple

from msgspec import Meta, Raw, Struct

_Int32 = Annotated[int, Meta(gt=-(2**32), lt=2**32)]
# As `object`, for a field that is usually a number. One past 64 bits would not be the same from every JSON parser.
_Number = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)] | float | str | bool | list[object] | dict[str, object] | None


class TokenObject(Struct, frozen=True, gc=False):
    """An audit token, which identifies a process and its user."""

    euid: _Int32
    pid: _Int32
    pidversion: _Int32


class TokenArray(NamedTuple):
    """An audit token as some builds of macOS 26 write it. The message's version does not tell which form is used."""

    auid: _Int32
    euid: _Int32
    egid: _Int32
    ruid: _Int32
    rgid: _Int32
    pid: _Int32
    asid: _Int32
    pidversion: _Int32


Token = TokenObject | TokenArray


class File(Struct, gc=False):
    path: str
    path_truncated: object = False


class Process(Struct, gc=False):
    audit_token: Token
    executable: File
    parent_audit_token: Token | None = None
    signing_id: str | None = None
    is_platform_binary: object = None


class Program(Process, gc=False):
    """The process that an exec starts."""

    responsible_audit_token: Token | None = None
    team_id: object = None
    cdhash: object = None


class Message(Struct, gc=False):
    time: str
    # One entry: the event's name, and its body, which is decoded once the name is known.
    event: dict[str, Raw]
    process: Process
    global_seq_num: _Number = None
    seq_num: _Number = None


class Exec(Struct, gc=False):
    target: Program
    args: list[str]
    cwd: File | None = None
    script: File | None = None


class Fork(Struct, gc=False):
    child: Process


class Exit(Struct, gc=False):
    stat: _Number = None


class Signal(Struct, gc=False):
    sig: _Int32
    target: Process


class Open(Struct, gc=False):
    file: File
    fflag: _Number = None


class OnTarget(Struct, gc=False):
    """An event that acts on one file."""

    target: File
    modified: object = None


class Lookup(Struct, gc=False):
    relative_target: str
    source_dir: File | None = None


class NewPath(Struct, gc=False):
    dir: File
    filename: str


class Destination(Struct, gc=False):
    existing_file: File | None = None
    new_path: NewPath | None = None


class Create(Struct, gc=False):
    destination: Destination


class Rename(Struct, gc=False):
    source: File
    destination: Destination


class Link(Struct, gc=False):
    source: File
    target_dir: File
    target_filename: str


class Copy(Struct, gc=False):
    source: File
    target_dir: File
    target_name: str


def process_id(token: Token) -> str:
    """Names one execution of one program. A pid is reused, but not with the same version until the next boot."""
    return f"{token.pid}:{token.pidversion}"
