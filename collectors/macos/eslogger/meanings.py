"""What each Endpoint Security event means as a log record.

The events: https://developer.apple.com/documentation/endpointsecurity/es_events_t
"""

import posixpath
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

from msgspec import Raw, Struct, convert
from msgspec.json import Decoder

from afteraction.collectors.batches import Record
from afteraction.collectors.json_records import decode_at
from afteraction.collectors.macos.eslogger import messages
from afteraction.collectors.macos.eslogger.messages import File, Process, Token, process_id

# The kernel's FWRITE bit, which is not among the O_ flags of open(2).
_OPEN_FOR_WRITING = 2
_SHOWN_CHARACTERS = 500
_TCC_UPDATES = {1: "create", 2: "modify", 3: "delete"}
_TCC_RIGHTS = {0: "denied", 1: "unknown", 2: "allowed", 3: "limited"}
# Events that Apple's headers describe as acting on one file, each with the field that names it.
_OTHER_FILE_EVENTS = {
    "mmap": "source",
    "readlink": "source",
    "exchangedata": "file1",
    **dict.fromkeys(("truncate", "chdir", "chroot", "dup", "fcntl", "fsgetpath", "searchfs", "utimes"), "target"),
    **dict.fromkeys(("setmode", "setowner", "setflags", "setacl", "getattrlist", "setattrlist"), "target"),
    **dict.fromkeys(("getextattr", "setextattr", "listextattr", "deleteextattr"), "target"),
}


class Meaning(Struct, gc=False):
    """What an event's body says."""

    kind: str
    # The record's message, after the name of its process.
    phrase: str
    attrs: dict[str, object]
    file_path: str | None = None
    command_line: str | None = None
    # The process that the record is about and its parent, where that is not the message's own process.
    process: Process | None = None
    parent: Token | None = None
    # Why a field is left null, if the body holds a code that is not known.
    doubt: str | None = None


def meaning_of(event: str, body: Raw, actor: Process) -> Meaning:
    """The meaning of an event. Raises ValueError if its body lacks a field that a policy relies on."""
    known = _MEANINGS.get(event)
    if known is None:
        return _other(event, _parsed_leniently(body))
    decoder, describe = known
    try:
        fields = decoder.decode(body)
    except ValueError:
        fields = convert(_parsed_leniently(body), decoder.type)
    return describe(fields, actor)


def _parsed_leniently(body: Raw) -> object:
    """A process chooses its own arguments and paths, and half a surrogate pair in one must not hide its event."""
    value, _ = decode_at(bytes(body).decode(), 0)
    return value


def record_of(ref: str, time_us: int, meaning: Meaning, actor: Process) -> Record:
    """The log record of an event that `actor` caused."""
    process = meaning.process or actor
    parent = meaning.parent or actor.parent_audit_token
    attrs = meaning.attrs
    if type(process.is_platform_binary) is bool:
        attrs["platform_binary"] = process.is_platform_binary
    if parent is not None:
        attrs["parent_pid"] = parent.pid
    names = _names(process.audit_token, parent, process.executable.path, actor.audit_token.euid)
    return Record(
        ref=ref,
        kind=meaning.kind,
        message=f"{names.program} {meaning.phrase}",
        process_pid=process.audit_token.pid,
        process_name=names.program,
        process_executable=names.executable,
        process_command_line=meaning.command_line,
        process_id=names.process_id,
        parent_id=names.parent_id,
        file_path=meaning.file_path,
        user_name=names.user,
        app=process.signing_id,
        attrs=attrs,
        device_time=time_us,
    )


class _Names(Struct, gc=False):
    """The texts by which a record names its process."""

    program: str
    executable: str
    process_id: str
    parent_id: str | None
    user: str


# A few processes cause most events.
@lru_cache(maxsize=4096)
def _names(token: Token, parent: Token | None, executable: str, euid: int) -> _Names:
    _, _, program = executable.rpartition("/")
    parent_id = None if parent is None else process_id(parent)
    return _Names(program, executable, process_id(token), parent_id, str(euid))


def _exec(body: messages.Exec, actor: Process) -> Meaning:
    """The actor of an exec is the image that is being replaced. The record is about the one that starts."""
    program = body.target
    attrs: dict[str, object] = {"args": body.args}
    if body.cwd:
        attrs["cwd"] = body.cwd.path
    if body.script:
        attrs["script"] = body.script.path
    if isinstance(program.team_id, str):
        attrs["team_id"] = program.team_id
    # An unsigned program has a hash of zeros.
    if isinstance(program.cdhash, str) and program.cdhash.strip("0"):
        attrs["cdhash"] = program.cdhash.lower()
    attrs["replaces_id"] = process_id(actor.audit_token)
    attrs["replaces_executable"] = actor.executable.path
    if program.responsible_audit_token:
        attrs["responsible_id"] = process_id(program.responsible_audit_token)
    command_line = " ".join(body.args)
    shown = " ".join(command_line[:_SHOWN_CHARACTERS].splitlines())
    return Meaning(
        "process.start",
        f"started: {shown}",
        attrs,
        command_line=command_line,
        process=program,
        parent=program.parent_audit_token,
    )


def _fork(body: messages.Fork, actor: Process) -> Meaning:
    attrs: dict[str, object] = {}
    if actor.parent_audit_token:
        attrs["grandparent_id"] = process_id(actor.parent_audit_token)
    phrase = f"forked from pid {actor.audit_token.pid}"
    return Meaning("process.fork", phrase, attrs, process=body.child, parent=actor.audit_token)


def _exit(body: messages.Exit, _actor: Process) -> Meaning:
    status = body.stat
    if type(status) is not int:
        return Meaning("process.exit", "exited", {})
    # A wait(2) status: the signal that ended the process in the low seven bits, else the exit code in the next byte.
    signal = status & 0x7F
    if signal:
        return Meaning("process.exit", f"was ended by signal {signal}", {"status": status, "signal": signal})
    code = status >> 8 & 0xFF
    return Meaning("process.exit", f"exited with code {code}", {"status": status, "exit_code": code})


def _signal(body: messages.Signal, _actor: Process) -> Meaning:
    pid = body.target.audit_token.pid
    executable = body.target.executable.path
    attrs: dict[str, object] = {"signal": body.sig, "target_pid": pid, "target_executable": executable}
    if body.target.signing_id is not None:
        attrs["target_signing_id"] = body.target.signing_id
    return Meaning("process.signal", f"sent signal {body.sig} to {executable} (pid {pid})", attrs)


def _on_file(kind: str, verb: str, file: File, attrs: dict[str, object]) -> Meaning:
    if file.path_truncated:
        attrs["path_truncated"] = True
    return Meaning(kind, f"{verb} {file.path}", attrs, file.path)


def _open(body: messages.Open, _actor: Process) -> Meaning:
    attrs: dict[str, object] = {}
    if type(body.fflag) is int:
        attrs["writable"] = body.fflag & _OPEN_FOR_WRITING != 0
    return _on_file("file.open", "opened", body.file, attrs)


def _on_target(kind: str, verb: str, body: messages.OnTarget, _actor: Process) -> Meaning:
    attrs: dict[str, object] = {}
    if type(body.modified) is bool:
        attrs["modified"] = body.modified
    return _on_file(kind, verb, body.target, attrs)


def _inside(folder: File, name: str) -> str:
    return f"{folder.path.rstrip('/')}/{name}"


def _lookup(body: messages.Lookup, _actor: Process) -> Meaning:
    path = body.relative_target
    if not path.startswith("/"):
        if body.source_dir is None:
            raise ValueError("a lookup names no folder")
        path = _inside(body.source_dir, path)
    # normpath keeps exactly two leading slashes, which mean nothing special on macOS.
    path = posixpath.normpath(path).replace("//", "/")
    return Meaning("file.lookup", f"looked up {path}", {}, path)


def _path_of(destination: messages.Destination) -> str:
    if destination.existing_file:
        return destination.existing_file.path
    if destination.new_path:
        return _inside(destination.new_path.dir, destination.new_path.filename)
    raise ValueError("its destination names no file")


def _create(body: messages.Create, _actor: Process) -> Meaning:
    path = _path_of(body.destination)
    return Meaning("file.create", f"created {path}", {}, path)


def _transfer(kind: str, verb: str, source: File, destination: str) -> Meaning:
    meaning = _on_file(kind, verb, source, {"destination": destination})
    meaning.phrase += f" to {destination}"
    return meaning


def _rename(body: messages.Rename, _actor: Process) -> Meaning:
    return _transfer("file.rename", "renamed", body.source, _path_of(body.destination))


def _link(body: messages.Link, _actor: Process) -> Meaning:
    return _transfer("file.link", "linked", body.source, _inside(body.target_dir, body.target_filename))


def _copy(kind: str, verb: str, body: messages.Copy, _actor: Process) -> Meaning:
    return _transfer(kind, verb, body.source, _inside(body.target_dir, body.target_name))


def _field(body: object, name: str, kind: type) -> Any:
    """A field of a body whose form is not known for certain, or None unless it has the expected type."""
    value = body.get(name) if isinstance(body, dict) else None
    return value if type(value) is kind else None


def _xpc_connect(body: object, _actor: Process) -> Meaning:
    service = _field(body, "service_name", str)
    if service is None:
        return Meaning("ipc.connect", "connected to an XPC service", {})
    return Meaning("ipc.connect", f"connected to {service}", {"service": service})


def _tcc_modify(body: object, _actor: Process) -> Meaning:
    service = _field(body, "service", str)
    identity = _field(body, "identity", str)
    meaning = Meaning("permission.change", f"changed {service or 'a permission'} for {identity or 'an app'}", {})
    if service is not None:
        meaning.attrs["service"] = service
    if identity is not None:
        meaning.attrs["identity"] = identity
    for name, source, names in (("update", "update_type", _TCC_UPDATES), ("right", "right", _TCC_RIGHTS)):
        code = _field(body, source, int)
        if code in names:
            meaning.attrs[name] = names[code]
        elif code is not None:
            meaning.doubt = f"the {source} {code} of a permission change is not known, so `{name}` is null"
    return meaning


def _other(event: str, body: object) -> Meaning:
    file = _field(body, _OTHER_FILE_EVENTS.get(event, ""), dict)
    path = _field(file, "path", str)
    if path is None:
        return Meaning("log", f"caused a {event} event", {"event": event})
    attrs = {}
    if destination := _field(_field(body, "file2", dict), "path", str):
        attrs["destination"] = destination
    return _on_file(f"file.{event}", f"called {event} on", File(path, file.get("path_truncated")), attrs)


# Each event's name, with the decoder of its body and the function that describes it.
_MEANINGS: dict[str, tuple[Decoder[Any], Callable[[Any, Process], Meaning]]] = {
    "exec": (Decoder(messages.Exec), _exec),
    "fork": (Decoder(messages.Fork), _fork),
    "exit": (Decoder(messages.Exit), _exit),
    "signal": (Decoder(messages.Signal), _signal),
    "open": (Decoder(messages.Open), _open),
    "close": (Decoder(messages.OnTarget), partial(_on_target, "file.close", "closed")),
    "write": (Decoder(messages.OnTarget), partial(_on_target, "file.write", "wrote to")),
    "unlink": (Decoder(messages.OnTarget), partial(_on_target, "file.delete", "deleted")),
    "stat": (Decoder(messages.OnTarget), partial(_on_target, "file.stat", "read the status of")),
    "access": (Decoder(messages.OnTarget), partial(_on_target, "file.access", "tested access to")),
    "readdir": (Decoder(messages.OnTarget), partial(_on_target, "file.list", "listed")),
    "lookup": (Decoder(messages.Lookup), _lookup),
    "create": (Decoder(messages.Create), _create),
    "rename": (Decoder(messages.Rename), _rename),
    "link": (Decoder(messages.Link), _link),
    "clone": (Decoder(messages.Copy), partial(_copy, "file.clone", "cloned")),
    "copyfile": (Decoder(messages.Copy), partial(_copy, "file.copy", "copied")),
    "xpc_connect": (Decoder(), _xpc_connect),
    "tcc_modify": (Decoder(), _tcc_modify),
}
