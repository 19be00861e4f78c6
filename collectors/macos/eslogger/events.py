"""What each Endpoint Security event means as a log record.

A field that a policy relies on must be there: without it these functions raise LookupError, TypeError, ValueError
or AttributeError, and the record counts as lost. The environment of an exec is never read.
Fields: https://developer.apple.com/documentation/endpointsecurity/es_events_t
"""

import posixpath
from collections.abc import Callable
from typing import Any

from afteraction.collectors.macos.eslogger.processes import optional_id, pid_of, process_id

Json = dict[str, Any]
# A record's kind, its message after the process's name, its `file_path` and its `attrs`.
Meaning = tuple[str, str, str | None, Json]

FWRITE = 2
_SHOWN_CHARACTERS = 500
_TCC_UPDATES = {1: "create", 2: "modify", 3: "delete"}
_TCC_RIGHTS = {0: "denied", 1: "unknown", 2: "allowed", 3: "limited"}


def _integer(value: Any) -> int:
    if type(value) is not int:
        raise TypeError("a whole number was expected")
    return value


def _text(value: Any) -> str:
    if type(value) is not str:
        raise TypeError("text was expected")
    return value


def _optional_path(file: Any) -> str | None:
    return None if file is None else _text(file["path"])


def _inside(folder: Json, name: Any) -> str:
    return f"{folder['path'].rstrip('/')}/{_text(name)}"


def _present(**attrs: Any) -> Json:
    return {name: value for name, value in attrs.items() if value is not None}


def exec_meaning(body: Json, actor: Json, command_line: str) -> Meaning:
    if type(body["args"]) is not list:
        raise TypeError("args is a list")
    target = body["target"]
    attrs = _present(
        args=body["args"],
        cwd=_optional_path(body.get("cwd")),
        script=_optional_path(body.get("script")),
        team_id=_scalar(target, "team_id", str),
        cdhash=(_scalar(target, "cdhash", str) or "").lower() or None,
        replaces_id=process_id(actor["audit_token"]),
        replaces_executable=_optional_path(actor["executable"]),
        responsible_id=optional_id(target.get("responsible_audit_token")),
    )
    return "process.start", started(command_line), None, attrs


def started(command_line: str) -> str:
    return f"started: {' '.join(command_line[:_SHOWN_CHARACTERS].splitlines())}"


def fork_meaning(actor: Json) -> Meaning:
    grandparent = actor.get("parent_audit_token")
    attrs = {} if grandparent is None else {"grandparent_id": process_id(grandparent)}
    return "process.fork", f"forked from pid {pid_of(actor['audit_token'])}", None, attrs


def _scalar(body: Any, name: str, kind: type) -> Any:
    value = body.get(name) if type(body) is dict else None
    return value if type(value) is kind else None


def _exit(_event: str, body: Json) -> Meaning:
    status = body.get("stat")
    if type(status) is not int:
        return "process.exit", "exited", None, {}
    # A wait(2) status: the signal that ended the process in the low seven bits, else the exit code in the next byte.
    if signal := status & 0x7F:
        return "process.exit", f"was ended by signal {signal}", None, {"status": status, "signal": signal}
    code = status >> 8 & 0xFF
    return "process.exit", f"exited with code {code}", None, {"status": status, "exit_code": code}


def _signal(_event: str, body: Json) -> Meaning:
    target = body["target"]
    signal, pid, executable = _integer(body["sig"]), pid_of(target["audit_token"]), _text(target["executable"]["path"])
    attrs = _present(
        signal=signal,
        target_pid=pid,
        target_executable=executable,
        target_signing_id=_scalar(target, "signing_id", str),
    )
    return "process.signal", f"sent signal {signal} to {executable} (pid {pid})", None, attrs


def _on_file(kind: str, verb: str, file: Json, attrs: Json) -> Meaning:
    path = _text(file["path"])
    if file.get("path_truncated"):
        attrs["path_truncated"] = True
    return kind, f"{verb} {path}", path, attrs


def _open(_event: str, body: Json) -> Meaning:
    # These are the kernel's FREAD and FWRITE bits, not the O_ flags of open(2).
    flags = body.get("fflag")
    attrs = {"writable": flags & FWRITE != 0} if type(flags) is int else {}
    return _on_file("file.open", "opened", body["file"], attrs)


def _close(_event: str, body: Json) -> Meaning:
    return _on_file("file.close", "closed", body["target"], _present(modified=_scalar(body, "modified", bool)))


def _lookup(_event: str, body: Json) -> Meaning:
    target = body["relative_target"]
    path = target if target.startswith("/") else _inside(body["source_dir"], target)
    # normpath keeps exactly two leading slashes, which mean nothing special on macOS.
    path = posixpath.normpath(path).replace("//", "/")
    return "file.lookup", f"looked up {path}", path, {}


def _destination(body: Json) -> str:
    destination = body["destination"]
    if existing := destination.get("existing_file"):
        return _text(existing["path"])
    return _inside(destination["new_path"]["dir"], destination["new_path"]["filename"])


def _create(_event: str, body: Json) -> Meaning:
    path = _destination(body)
    return "file.create", f"created {path}", path, {}


def _transfer(kind: str, verb: str, source: Json, destination: str) -> Meaning:
    _, phrase, path, attrs = _on_file(kind, verb, source, {"destination": destination})
    return kind, f"{phrase} to {destination}", path, attrs


def _rename(_event: str, body: Json) -> Meaning:
    return _transfer("file.rename", "renamed", body["source"], _destination(body))


_COPIES = {
    "link": ("file.link", "linked", "target_filename"),
    "clone": ("file.clone", "cloned", "target_name"),
    "copyfile": ("file.copy", "copied", "target_name"),
}


def _copy(event: str, body: Json) -> Meaning:
    kind, verb, name_field = _COPIES[event]
    return _transfer(kind, verb, body["source"], _inside(body["target_dir"], body[name_field]))


_ON_TARGET = {
    "write": ("file.write", "wrote to"),
    "unlink": ("file.delete", "deleted"),
    "stat": ("file.stat", "read the status of"),
    "access": ("file.access", "tested access to"),
    "readdir": ("file.list", "listed"),
}


def _on_target(event: str, body: Json) -> Meaning:
    kind, verb = _ON_TARGET[event]
    return _on_file(kind, verb, body["target"], {})


def _xpc_connect(_event: str, body: Any) -> Meaning:
    service = _scalar(body, "service_name", str)
    return "ipc.connect", f"connected to {service or 'an XPC service'}", None, _present(service=service)


def _tcc_modify(_event: str, body: Any) -> Meaning:
    service, identity = _scalar(body, "service", str), _scalar(body, "identity", str)
    attrs = _present(
        service=service,
        identity=identity,
        update=_TCC_UPDATES.get(_scalar(body, "update_type", int)),
        right=_TCC_RIGHTS.get(_scalar(body, "right", int)),
    )
    return "permission.change", f"changed {service or 'a permission'} for {identity or 'an app'}", None, attrs


# Events that Apple's headers describe as acting on one file, each with the field that names it.
_OTHER_FILE_EVENTS = {
    "mmap": "source",
    "readlink": "source",
    "exchangedata": "file1",
    **dict.fromkeys(("truncate", "chdir", "chroot", "dup", "fcntl", "fsgetpath", "searchfs", "utimes"), "target"),
    **dict.fromkeys(("setmode", "setowner", "setflags", "setacl", "getattrlist", "setattrlist"), "target"),
    **dict.fromkeys(("getextattr", "setextattr", "listextattr", "deleteextattr"), "target"),
}


def other_meaning(event: str, body: Any) -> Meaning:
    file = _scalar(body, _OTHER_FILE_EVENTS[event], dict) if event in _OTHER_FILE_EVENTS else None
    if file is None or _scalar(file, "path", str) is None:
        return "log", f"caused a {event} event", None, {"event": event}
    second = _scalar(_scalar(body, "file2", dict), "path", str)
    return _on_file(f"file.{event}", f"called {event} on", file, _present(destination=second))


MEANINGS: dict[str, Callable[[str, Any], Meaning]] = {
    "exit": _exit,
    "signal": _signal,
    "open": _open,
    "close": _close,
    "lookup": _lookup,
    "create": _create,
    "rename": _rename,
    "xpc_connect": _xpc_connect,
    "tcc_modify": _tcc_modify,
    **dict.fromkeys(_COPIES, _copy),
    **dict.fromkeys(_ON_TARGET, _on_target),
}
