"""Says what traced calls did to files and sockets, and which of them put a process out of the tracer's sight."""

import posixpath
import re
from dataclasses import asdict, dataclass

from afteraction.collectors.linux.links import Links
from afteraction.collectors.linux.strace_calls import CLONES, Call
from afteraction.collectors.linux.strace_processes import Meaning, Process
from afteraction.collectors.linux.strace_syntax import PlainRead, descriptor_path, endpoint_of, normalised, string_of

# The places among a call's arguments of a folder's descriptor, if it takes one, and of a path from there.
_Place = tuple[int | None, int]


@dataclass(frozen=True)
class _FileCall:
    kind: str
    verb: str
    path: _Place
    destination: _Place | None = None


FILE_CALLS = {
    "open": _FileCall("file.open", "open", (None, 0)),
    "creat": _FileCall("file.open", "open", (None, 0)),
    "openat": _FileCall("file.open", "open", (0, 1)),
    "openat2": _FileCall("file.open", "open", (0, 1)),
    "open_by_handle_at": _FileCall("file.open", "open", (0, 1)),
    "link": _FileCall("file.link", "link", (None, 0), (None, 1)),
    "linkat": _FileCall("file.link", "link", (0, 1), (2, 3)),
    "symlink": _FileCall("file.symlink", "link to", (None, 0), (None, 1)),
    "symlinkat": _FileCall("file.symlink", "link to", (None, 0), (1, 2)),
    "rename": _FileCall("file.rename", "rename", (None, 0), (None, 1)),
    "renameat": _FileCall("file.rename", "rename", (0, 1), (2, 3)),
    "renameat2": _FileCall("file.rename", "rename", (0, 1), (2, 3)),
    "unlink": _FileCall("file.unlink", "delete", (None, 0)),
    "unlinkat": _FileCall("file.unlink", "delete", (0, 1)),
    "rmdir": _FileCall("file.unlink", "delete", (None, 0)),
    "mkdir": _FileCall("file.mkdir", "make the folder", (None, 0)),
    "mkdirat": _FileCall("file.mkdir", "make the folder", (0, 1)),
    "truncate": _FileCall("file.truncate", "truncate", (None, 0)),
    "truncate64": _FileCall("file.truncate", "truncate", (None, 0)),
}
# The place of the address, and of the flags with which a send opens a TCP connection without any `connect`.
SENDS = {"sendto": (4, 3), "sendmsg": (1, 2), "sendmmsg": (1, 3)}

_PATHS_CHANGE = "after which a path may name another file than it seems to"
_ACTS_AS_ANOTHER = "with which it can act as another process"
ESCAPES = {
    "io_uring_setup": "with which it can open files and connect unseen",
    **dict.fromkeys(("ptrace", "process_vm_writev", "pidfd_getfd"), _ACTS_AS_ANOTHER),
    **dict.fromkeys(("mount", "move_mount", "open_tree", "fsmount", "chroot", "pivot_root", "setns"), _PATHS_CHANGE),
}
_WRITES = re.compile(r"O_(?:WRONLY|RDWR|CREAT|TRUNC)")
_FLAGS = re.compile(r"O_[A-Z_|]+")
# These lead wherever a process's root, folder or descriptor does, and only an open shows where that is.
_MAGIC_LINK = re.compile(r"/proc/[^/]+/(?:task/\d+/)?(?:root|cwd|fd)/|/dev/fd/")
_PROCESS_INSIDES = re.compile(r"/proc/\d+(?:/task/\d+)?/mem")


class Files:
    """Describes calls on files. It remembers the links that it has seen made."""

    def __init__(self) -> None:
        self._links = Links()

    def meaning(self, process: Process, call: Call) -> Meaning:
        form = FILE_CALLS[call.name]
        attrs: dict[str, object] = {"error": call.error, "write": True}
        path = self._path(process, call, form.path)
        destination = self._path(process, call, form.destination) if form.destination else None
        if form.destination:
            attrs["destination"] = destination
        if form.kind == "file.open":
            flags = "".join(call.arguments[form.path[1] + 1 :])
            attrs["write"] = call.name == "creat" or bool(_WRITES.search(flags))
            requested, path = path, descriptor_path(call.result or "") or path
            if attrs["write"]:
                attrs["flags"] = "".join(_FLAGS.findall(flags)[:1])
                if requested != path:
                    attrs["requested_path"] = requested
        elif form.kind == "file.symlink":
            path = _link_target(string_of(call.arguments[0]), destination)
        if not call.has_failed:
            self._links.note(form.kind, path, destination)
        outcome = f"failed ({call.error}) to" if call.has_failed else "asked to"
        return Meaning(form.kind, f"{outcome} {form.verb} {path}", attrs, path)

    def meaning_of_read(self, read: PlainRead) -> Meaning:
        """What `meaning` gives for such a call, in fewer steps."""
        path = read.opened_path or self._links.resolved(read.requested_path)
        outcome = f"failed ({read.error}) to" if read.error else "asked to"
        return Meaning("file.open", f"{outcome} open {path}", {"error": read.error, "write": False}, path)

    def _path(self, process: Process, call: Call, place: _Place) -> str | None:
        folder_at, path_at = place
        folder = None if folder_at is None else call.arguments[folder_at]
        path = process.path(folder, call.arguments[path_at])
        return None if path is None else self._links.resolved(path)


def _link_target(target: str | None, link: str | None) -> str | None:
    if target is None:
        return None
    return normalised(posixpath.join(posixpath.dirname(link or ""), target))


def change_folder(process: Process, call: Call) -> Meaning:
    if call.has_failed:
        return Meaning("log", "failed to change its folder", {"error": call.error})
    folder = process.path_of(call.arguments[0]) if call.name == "fchdir" else process.path(None, call.arguments[0])
    process.cwd = normalised(folder) if folder and folder.startswith("/") else None
    return Meaning("log", f"changed its folder to {folder}")


def connection(process: Process, call: Call) -> Meaning:
    address_at, flags_at = SENDS.get(call.name, (1, None))
    if flags_at is not None and "MSG_FASTOPEN" not in "".join(call.arguments[flags_at:]):
        return Meaning("log", f"called {call.name}")
    endpoint = endpoint_of(call.arguments[address_at])
    attrs: dict[str, object] = {"error": call.error, "call": call.name}
    if endpoint is None:
        return Meaning("net.connect", "asked to connect to an address that strace could not read", attrs)
    attrs |= asdict(endpoint)
    path = endpoint.socket_path
    if path and not path.startswith("@"):
        path = attrs["socket_path"] = normalised(posixpath.join(process.cwd or "", path))
    target = f"{endpoint.address} port {endpoint.port}" if endpoint.address else path or endpoint.family
    return Meaning("net.connect", f"asked to connect to {target}", attrs)


def binding(call: Call) -> Meaning:
    endpoint = endpoint_of(call.arguments[1])
    if endpoint is None or endpoint.port is None:
        return Meaning("log", "called bind", {"error": call.error})
    return Meaning("net.bind", f"asked for port {endpoint.port}", {"error": call.error, **asdict(endpoint)})


@dataclass(frozen=True)
class Escape:
    """How a call lets later work go unseen, or be put down to the wrong program or file."""

    how: str
    # The process's own calls may be missing after it. Otherwise they are all there, though they may mislead.
    hides_own_calls: bool = False


def escape(call: Call, meaning: Meaning) -> Escape | None:
    if call.has_failed:
        return None
    if call.name in ESCAPES:
        return Escape(f"called {call.name}, {ESCAPES[call.name]}", hides_own_calls=call.name == "io_uring_setup")
    if call.name in CLONES and call.has_flag("CLONE_UNTRACED"):
        return Escape("started a child that is not traced", hides_own_calls=True)
    if call.name == "seccomp" and call.has_flag("NEW_LISTENER"):
        return Escape("installed a seccomp listener, which takes calls before the tracer does", hides_own_calls=True)
    attrs = meaning.attrs or {}
    if attrs.get("write") and _PROCESS_INSIDES.fullmatch(meaning.file_path or ""):
        return Escape(f"opened a process's memory, {_ACTS_AS_ANOTHER}")
    if meaning.kind == "net.connect" and "family" not in attrs:
        return Escape("connected to an address that strace could not read", hides_own_calls=True)
    if meaning.kind.startswith("file.") and meaning.file_path is None and call.result is not None:
        return Escape("used a file whose path strace could not read", hides_own_calls=True)
    if meaning.kind in ("file.rename", "file.link", "file.unlink", "file.truncate", "file.mkdir"):
        for path in (meaning.file_path, attrs.get("destination")):
            if _MAGIC_LINK.match(path or ""):
                return Escape("changed a file through /proc, which hides its real path")
    if attrs.get("write") and _is_place_unsure(call, meaning):
        return Escape("changed a file whose real path the log does not show; trace with -y")
    return None


def _is_place_unsure(call: Call, meaning: Meaning) -> bool:
    """Without -y a link may lead elsewhere, a folder may be unknown, and a descriptor may have been used again."""
    if meaning.kind == "file.open":
        return (
            call.result is not None and call.result.partition(" ")[0].isdecimal() and meaning.file_path != "/dev/null"
        )
    form = FILE_CALLS[call.name]
    for folder_at, _ in filter(None, (form.path, form.destination)):
        if folder_at is not None and call.arguments[folder_at].isdecimal():
            return True
    paths = (meaning.file_path, (meaning.attrs or {}).get("destination"))
    return any(path and not path.startswith("/") for path in paths)
