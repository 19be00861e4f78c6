"""Reads a well-formed eslogger line by its used fields alone. Most of a line is `stat` results and the environment.

Any other line raises, and is then parsed whole. This module decides only how fast a line is read: it must give
what eslogger_events.py and eslogger_processes.py give.
"""

import re
from functools import lru_cache
from typing import Annotated, NamedTuple

import orjson
from msgspec import Meta, Raw, Struct
from msgspec.json import Decoder

from afteraction.collectors.macos.eslogger.events import FWRITE, MEANINGS, Json, other_meaning, started
from afteraction.collectors.macos.eslogger.processes import ProcessKey, id_of
from afteraction.schemas.times import SECOND_US, from_iso

# A record's kind, message after the process's name, command line, `file_path`, `attrs` as JSON, and process.
Described = tuple[str, str, str | None, str | None, str, ProcessKey]

# A whole parse turns a longer number into a float.
_Integer = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
_is_usual_time = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{9}Z", re.ASCII).fullmatch


class _TokenObject(Struct, gc=False):
    euid: _Integer
    pid: _Integer
    pidversion: _Integer


class _TokenArray(NamedTuple):
    auid: int
    euid: _Integer
    egid: int
    ruid: int
    rgid: int
    pid: _Integer
    asid: int
    pidversion: _Integer


class _File(Struct, gc=False):
    path: str
    path_truncated: bool = False


class _Process(Struct, gc=False):
    audit_token: _TokenObject | _TokenArray
    parent_audit_token: _TokenObject | _TokenArray
    executable: _File
    is_platform_binary: bool
    signing_id: str | None = None


class _Target(_Process, gc=False):
    responsible_audit_token: _TokenObject | _TokenArray | None = None
    team_id: str | None = None
    cdhash: str | None = None


class _Open(Struct, gc=False):
    file: _File
    fflag: _Integer


class _Exec(Struct, gc=False):
    target: _Target
    args: list[str]
    cwd: _File | None = None
    script: _File | None = None


class _Fork(Struct, gc=False):
    child: _Process


class _Message(Struct, gc=False):
    time: str
    event: dict[str, Raw]
    process: _Process
    global_seq_num: _Integer | None = None
    seq_num: _Integer | None = None


parse_message = Decoder(_Message).decode
_parse_open, _parse_exec, _parse_fork = Decoder(_Open).decode, Decoder(_Exec).decode, Decoder(_Fork).decode


def instant(text: str) -> int:
    """As `from_iso`, but a second is worked out once for all the events in it."""
    return _second_us(text[:20]) + int(text[20:26]) if _is_usual_time(text) else from_iso(text)


@lru_cache(maxsize=64)
def _second_us(start: str) -> int:
    # Its last microsecond must be in range too.
    return from_iso(f"{start}999999Z") + 1 - SECOND_US


def described(event: str, body: Raw, actor: _Process) -> Described:
    if event == "exec":
        return _exec(_parse_exec(body), actor)
    if event == "fork":
        return _fork(_parse_fork(body).child, actor)
    key = _key(actor, actor.parent_audit_token, actor)
    if event == "open" and not (opened := _parse_open(body)).file.path_truncated:
        path = opened.file.path
        attrs_json = _OPEN_ATTRS[opened.fflag & FWRITE != 0][actor.is_platform_binary]
        return "file.open", f"opened {path}", None, path, attrs_json, key
    kind, phrase, file_path, attrs = MEANINGS.get(event, other_meaning)(event, orjson.loads(memoryview(body)))
    return kind, phrase, None, file_path, _attrs_json(attrs, actor.is_platform_binary), key


def _exec(body: _Exec, actor: _Process) -> Described:
    target, command_line = body.target, " ".join(body.args)
    attrs: Json = {"args": body.args}
    if body.cwd is not None:
        attrs["cwd"] = body.cwd.path
    if body.script is not None:
        attrs["script"] = body.script.path
    if target.team_id is not None:
        attrs["team_id"] = target.team_id
    if target.cdhash:
        attrs["cdhash"] = target.cdhash.lower()
    attrs["replaces_id"] = id_of(actor.audit_token.pid, actor.audit_token.pidversion)
    attrs["replaces_executable"] = actor.executable.path
    if (responsible := target.responsible_audit_token) is not None:
        attrs["responsible_id"] = id_of(responsible.pid, responsible.pidversion)
    attrs_json, key = _attrs_json(attrs, target.is_platform_binary), _key(target, target.parent_audit_token, actor)
    return "process.start", started(command_line), command_line, None, attrs_json, key


def _fork(child: _Process, actor: _Process) -> Described:
    parent, grandparent = actor.audit_token, actor.parent_audit_token
    attrs_json = _attrs_json(
        {"grandparent_id": id_of(grandparent.pid, grandparent.pidversion)}, child.is_platform_binary
    )
    return "process.fork", f"forked from pid {parent.pid}", None, None, attrs_json, _key(child, parent, actor)


def _key(process: _Process, parent: _TokenObject | _TokenArray, actor: _Process) -> ProcessKey:
    token, euid = process.audit_token, actor.audit_token.euid
    execution, parent_execution = (token.pid, token.pidversion), (parent.pid, parent.pidversion)
    return execution, parent_execution, euid, process.executable.path, process.signing_id


def _attrs_json(attrs: Json, is_platform: bool) -> str:
    attrs["platform_binary"] = is_platform
    return orjson.dumps(attrs).decode()


_OPEN_ATTRS = [
    [_attrs_json({"writable": writable}, is_platform) for is_platform in (False, True)] for writable in (False, True)
]
