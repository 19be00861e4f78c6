"""Runs a command in private user, network and mount namespaces, which need no root.

Inside, only loopback exists and every port is free. /tmp and /home are empty, except for the folders that hold this
Python, its code, the working folder and whatever the caller asks to keep. They vanish when the command ends.
"""

import fcntl
import os
import shutil
import socket
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

_PRIVATE_FOLDERS = (Path("/tmp"), Path("/home"))
_MARK = "DESKTOP_RIG_NAMESPACE"
_UNSHARE = ("unshare", "--map-root-user", "--net", "--mount")
_AS_A_USER = ("unshare", "--map-user=1000", "--map-group=1000")
_RESOLVER_SETTINGS = Path("/etc/resolv.conf")
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1


def isolated(command: Sequence[str], *, keep: Iterable[str | Path] = (), as_root: bool = True) -> list[str]:
    """The command line that runs `command` in new namespaces, where the paths in `keep` still exist.

    Their root can mount files. Chromium refuses to start its sandbox as root.
    """
    if not as_root:
        command = [*_AS_A_USER, *command]
    needed = [*keep, *sys.path, sys.executable, sys.base_prefix, __file__, Path.cwd()]
    paths = set()
    for path in map(Path, needed):
        paths |= {str(path.absolute()), str(path.resolve())}
    return [*_UNSHARE, sys.executable, "-I", __file__, *sorted(paths), "--", *command]


def is_isolated() -> bool:
    return os.environ.get(_MARK) == _namespace()


def why_not_isolable() -> str | None:
    """Says why this machine cannot make the namespaces, or None if it can."""
    if not shutil.which("unshare"):
        return "there is no `unshare`; it needs Linux, with the package util-linux"
    tried = subprocess.run([*_UNSHARE, "true"], capture_output=True, text=True, check=False)
    if tried.returncode:
        return f"{tried.stderr.strip()}; allow unprivileged user namespaces, or run as root"
    return None


def mount(*arguments: str | Path, pass_fds: Sequence[int] = ()) -> None:
    subprocess.run(["mount", "--no-mtab", "--no-canonicalize", *arguments], check=True, pass_fds=pass_fds)


def _namespace() -> str:
    return str(Path("/proc/self/ns/mnt").readlink())


def _make_private(folder: Path, kept_paths: Sequence[Path]) -> None:
    """Lays an empty folder over `folder`, and puts back those of its entries that hold a kept path."""
    entries = set()
    for path in kept_paths:
        if folder in path.parents and path.exists():
            entries.add(folder / path.relative_to(folder).parts[0])
    handles = {entry: os.open(entry, os.O_PATH) for entry in entries}
    mount("-t", "tmpfs", "tmpfs", folder)
    for entry, handle in handles.items():
        origin = Path(f"/proc/self/fd/{handle}")
        if origin.is_dir():
            entry.mkdir()
        else:
            entry.touch()
        mount("--rbind", origin, entry, pass_fds=[handle])
        os.close(handle)


def _hide_name_servers() -> None:
    """No name server can be reached, but a trace would show their addresses."""
    if _RESOLVER_SETTINGS.exists():
        with tempfile.NamedTemporaryFile("w", dir="/tmp", delete=False) as settings:
            settings.write("nameserver 127.0.0.1\n")
        mount("--bind", settings.name, _RESOLVER_SETTINGS.resolve())


def _enter(arguments: list[str]) -> None:
    divider = arguments.index("--")
    kept_paths, command = [Path(path) for path in arguments[:divider]], arguments[divider + 1 :]
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
    for folder in _PRIVATE_FOLDERS:
        _make_private(folder, kept_paths)
    _hide_name_servers()
    os.environ[_MARK] = _namespace()
    os.environ.pop("TMPDIR", None)
    os.execvp(command[0], command)


if __name__ == "__main__":
    _enter(sys.argv[1:])
