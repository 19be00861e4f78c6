"""Records a Linux desktop that is already running, from inside it. This one file needs Python 3.8 and strace.

    [SUDO_PASSWORD=...] python3 guest_recorder.py start FOLDER
    python3 guest_recorder.py stop FOLDER

`start` returns once every process of the calling user is traced. `stop` leaves `strace.log.gz` in the folder, and
`x11.jsonl.gz` where python-xlib can reach the display. Each prints a JSON object. Formats: docs/linux-desktop.md.
"""

from __future__ import annotations

import gzip
import hashlib
import itertools
import json
import os
import re
import shutil
import signal
import struct
import subprocess
import sys
import threading
import time
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any, Callable, NamedTuple

# Those of collectors/linux/strace.py, which a guest cannot import. A test compares the two.
CALLS = (
    "clone,clone3,fork,vfork,execve,execveat,kill,tkill,tgkill,pidfd_send_signal,rt_sigqueueinfo,rt_tgsigqueueinfo,"
    "open,creat,openat,openat2,open_by_handle_at,link,linkat,symlink,symlinkat,rename,renameat,renameat2,unlink,"
    "unlinkat,rmdir,mkdir,mkdirat,truncate,truncate64,sendto,sendmsg,sendmmsg,io_uring_setup,ptrace,"
    "process_vm_writev,pidfd_getfd,mount,move_mount,open_tree,fsmount,chroot,pivot_root,setns,connect,bind,chdir,"
    "fchdir,seccomp"
)
LOGS = {"strace": "strace.log", "x11": "x11.jsonl"}

_PATIENCE_S = 30.0
_POLL_S = 0.05
_ATTACH_S = 3.0
_ATTACH_TRIES = 4
# Tracing these would slow every window, and they run nothing for anyone.
_X_SERVERS = ("Xorg", "Xvfb", "Xvnc", "Xtigervnc", "Xwayland")
_STRING = r'"(?:[^"\\]|\\.)*"'
_CALL = re.compile(r"(\d+) +[\d.]+ (<\.\.\. )?(\w*)")
_SENT_DATA = re.compile(rf"((?:inet_addr\(|AF_INET6, |sun_path=@?){_STRING})|{_STRING}(?:\.\.\.)?|\".*")

_KEY_PRESS, _BUTTON_PRESS, _NO_OPERATION = 2, 4, 127
_X_EVENT = struct.Struct("=BBxxI12xhh4xHxx")
_MODIFIERS = ("shift", "caps_lock", "control", "alt", "num_lock", "mod3", "super", "alt_gr")
_SCROLLS = {4: "up", 5: "down", 6: "left", 7: "right"}
_UNICODE_KEYSYMS = 0x01000000


class Failure(Exception):
    """Its message says what the user can do."""


def wait_until(condition: Callable[[], object], patience_s: float = _PATIENCE_S) -> bool:
    deadline = time.monotonic() + patience_s
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(_POLL_S)
    return True


class Log:
    """A file that knows whether it still holds what was written to it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file = path.open("xb", buffering=0)
        self._written = hashlib.sha256()
        self._lock = threading.Lock()

    def write(self, lines: list[str]) -> None:
        data = "".join(f"{line}\n" for line in lines).encode("latin-1")
        with self._lock:
            self._written.update(data)
            self._file.write(data)

    def close(self, line_if_altered: str) -> None:
        self._file.close()
        found = hashlib.sha256()
        with self._path.open("a+b") as file:
            file.seek(0)
            for block in iter(lambda: file.read(1 << 20), b""):
                found.update(block)
            if found.digest() != self._written.digest():
                file.write(f"\n{line_if_altered}\n".encode())


class Process(NamedTuple):
    pid: int
    parent: int
    uid: int
    tracer: int
    executable: str
    args: list[bytes]


def processes_of(uid: int) -> list[Process]:
    """The user's processes, without the X server, this recorder, and what those two have started."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        # It may have ended. A kernel thread or a zombie has no executable.
        with suppress(OSError, KeyError):
            status = dict(re.findall(r"(?m)^(\w+):\s+(\d+)", (folder / "status").read_text("latin-1")))
            args = (folder / "cmdline").read_bytes().rstrip(b"\0").split(b"\0")
            numbers = [int(status[name]) for name in ("Pid", "PPid", "Uid", "TracerPid")]
            pid, parent, owner, tracer = numbers
            found[pid] = Process(pid, parent, owner, tracer, os.readlink(folder / "exe"), args)

    def is_left_out(process: Process | None) -> bool:
        while process:
            # An X server that a traced program has started is traced like any other child.
            if process.pid == os.getpid() or (Path(process.executable).name in _X_SERVERS and not process.tracer):
                return True
            process = found.get(process.parent)
        return False

    return [process for process in found.values() if process.uid == uid and not is_left_out(process)]


def note(pid: int, text: str, at: float | None = None) -> str:
    return f"{pid:<5} {at or time.time():.6f} ### {text}"


def quoted(text: str | bytes) -> str:
    characters = []
    for byte in os.fsencode(text):
        is_plain = 0x20 <= byte < 0x7F and chr(byte) not in '"\\'
        characters.append(chr(byte) if is_plain else f"\\{byte:03o}")
    return '"' + "".join(characters) + '"'


def running_note(process: Process, at: float) -> str:
    args = ", ".join(map(quoted, process.args))
    return note(process.pid, f"running {quoted(process.executable)} [{args}] {process.parent}", at)


def threads_of(processes: list[Process]) -> dict[int, int]:
    """Each thread's process."""
    threads = {}
    for process in processes:
        with suppress(OSError):
            for task in Path(f"/proc/{process.pid}/task").iterdir():
                threads[int(task.name)] = process.pid
    return threads


class Trace:
    """The `strace` log of all of one user's processes."""

    def __init__(self, path: Path, uid: int) -> None:
        self._uid = uid
        self._strangers: set[int] = set()
        self._dropped_sends: set[int] = set()
        self._checked_at = time.time()
        processes, threads = self._attach()
        self._living = set(threads)
        self._log = Log(path)
        at, first = self._checked_at, processes[0].pid
        notes = [note(first, f"calls {CALLS}", at), note(first, f"tracer {self._strace.pid}", at)]
        notes += [running_note(process, at) for process in processes]
        notes += [note(thread, f"thread {pid}", at) for thread, pid in threads.items() if thread != pid]
        self._log.write(notes)
        self._pump = threading.Thread(target=self._store_all, daemon=True)
        self._pump.start()

    def _attach(self) -> tuple[list[Process], dict[int, int]]:
        """Starts again if a process was born between the listing and the attachment."""
        for _ in range(_ATTACH_TRIES):
            processes = processes_of(self._uid)
            threads = threads_of(processes)
            self._start_strace(processes)
            if wait_until(lambda: not self._untraced(), _ATTACH_S):
                return processes, {**threads, **threads_of(processes)}
            missed = ", ".join(sorted({process.executable for process in self._untraced()}))
            self._strace.kill()
            self._strace.wait()
            os.close(self._pipe)
        raise Failure(f"strace could not attach to {missed}; give the password for sudo, and end any other tracer")

    def _start_strace(self, processes: list[Process]) -> None:
        # Ubuntu 20.04's strace has few long options. `?` passes over a call that it does not know.
        command = ["strace", "-f", "-ttt", "-q", "-s", "4096", "-e", "signal=!SIGCHLD,SIGURG,SIGWINCH"]
        command += ["-e", "trace=?" + CALLS.replace(",", ",?")]
        if b"pidns" in subprocess.run(["strace", "-h"], capture_output=True, check=False).stdout:
            command += ["--pidns-translation", "--decode-fds=path,pidfd"]
        else:
            command.append("-y")
        self._pipe, writing_end = os.pipe()
        command += ["-o", f"/proc/self/fd/{writing_end}", "-p", ",".join(str(process.pid) for process in processes)]
        self._strace = subprocess.Popen(command, pass_fds=[writing_end])
        os.close(writing_end)

    def _untraced(self) -> list[Process]:
        return [process for process in processes_of(self._uid) if process.tracer != self._strace.pid]

    def note_strangers(self) -> None:
        """A process that came from outside the trace, as a restarted server does, ends what the log vouches for."""
        since, self._checked_at = self._checked_at, time.time()
        for process in self._untraced() if self._strace.poll() is None else ():
            if process.pid not in self._strangers:
                self._strangers.add(process.pid)
                self._log.write([running_note(process, since), note(process.pid, "detached", since)])

    def _store_all(self) -> None:
        unended = ""
        for data in iter(lambda: os.read(self._pipe, 1 << 20), b""):
            *lines, unended = (unended + data.decode("latin-1")).split("\n")
            self._log.write([kept for line in lines for kept in self._edited(line)])
            # strace writes twice for each call. Waking for each write would cost more than the tracing does.
            time.sleep(0.001)
        # The call that killed the tracer has no line end.
        self._log.write(self._edited(unended) if unended else [])

    def _edited(self, line: str) -> list[str]:
        call = _CALL.match(line)
        if not call:
            return [line]
        pid, name = int(call[1]), call[3]
        if line.endswith(" +++"):
            self._living.discard(int(line.split()[-2]) if " superseded by " in line else pid)
        else:
            self._living.add(pid)
        if name in ("sendto", "sendmsg", "sendmmsg"):
            return self._without_data(pid, name, line, is_resumed=bool(call[2]))
        if name in ("execve", "execveat") and line.endswith("= 0"):
            with suppress(OSError):
                return [line, note(pid, "exe " + quoted(os.readlink(f"/proc/{pid}/exe")))]
        return [line]

    def _without_data(self, pid: int, name: str, line: str, is_resumed: bool) -> list[str]:
        """Sends are traced only because one with MSG_FASTOPEN opens a connection. What they carry may be secret."""
        if is_resumed:
            is_kept = pid not in self._dropped_sends
        else:
            # The flags of sendmmsg are printed only when it returns.
            is_kept = "MSG_FASTOPEN" in line or (name == "sendmmsg" and line.endswith("<unfinished ...>"))
        if not is_kept:
            self._dropped_sends.add(pid)
            return []
        self._dropped_sends.discard(pid)
        return [_SENT_DATA.sub(lambda found: found[1] or '""', line)]

    def stop(self) -> None:
        self.note_strangers()
        at, was_tracing = time.time(), self._strace.poll() is None
        self._strace.send_signal(signal.SIGINT)
        self._pump.join(_PATIENCE_S / 2)
        if was_tracing and not self._pump.is_alive():
            self._log.write([note(pid, "detached", at) for pid in sorted(self._living - self._strangers)])
        self._strace.kill()
        self._log.close(note(0, "altered"))


class Input:
    """The `x11` log, from the X server's RECORD extension. Each thread has a connection of its own."""

    def __init__(self, path: Path) -> None:
        from Xlib import keysymdef
        from Xlib.display import Display
        from Xlib.ext import record

        self._markers, self._data, self._questions = Display(), Display(), Display()
        if self._markers.query_extension("XWAYLAND"):
            raise Failure("the session is Wayland's, whose input X does not see; log in to Xorg")
        self._key_names: dict[int, str] = {}
        for group in keysymdef.__all__:
            for name, keysym in vars(import_module(f"Xlib.keysymdef.{group}")).items():
                if name.startswith("XK_"):
                    self._key_names.setdefault(keysym, name[3:])
        nothing: dict[str, Any] = {"client_started": False, "client_died": False}
        nothing.update(dict.fromkeys(("core_replies", "delivered_events", "errors"), (0, 0)))
        nothing.update(dict.fromkeys(("ext_requests", "ext_replies"), (0, 0, 0, 0)))
        wanted = dict(nothing, device_events=(_KEY_PRESS, _BUTTON_PRESS), core_requests=(_NO_OPERATION, _NO_OPERATION))
        context = self._data.record_create_context(0, [record.AllClients], [wanted])
        self._from_server, self._from_client = record.FromServer, record.FromClient
        self._log = Log(path)
        self._numbers = itertools.count()
        self._writing = threading.Lock()
        self._has_started = self._has_stopped = False
        self._proved_at = 0.0
        threading.Thread(target=self._data.record_enable_context, args=(context, self._take), daemon=True).start()
        threading.Thread(target=self._send_markers, daemon=True).start()
        self._await_heartbeat()

    def _await_heartbeat(self) -> None:
        asked_at = time.time()
        wait_until(lambda: self._proved_at >= asked_at, 5)

    def _send_markers(self) -> None:
        for tick in itertools.count():
            if self._has_started and tick % 10 == 0:
                self._markers.no_operation()
            # The server holds recorded data back until it next has something to send to anyone.
            self._markers.sync()
            time.sleep(_POLL_S)

    def _take(self, reply: Any) -> None:
        self._has_started = True
        if reply.category == self._from_server:
            for event, detail, server_ms, x, y, state in _X_EVENT.iter_unpack(reply.data):
                if event == _KEY_PRESS:
                    self._write_press("key", server_ms, state, self._key(detail, state))
                elif event == _BUTTON_PRESS and detail in _SCROLLS:
                    self._write_press("scroll", server_ms, state, {"direction": _SCROLLS[detail], "x": x, "y": y})
                elif event == _BUTTON_PRESS:
                    self._write_press("button", server_ms, state, {"button": detail, "x": x, "y": y})
        elif reply.category == self._from_client and reply.id_base == self._markers.display.info.resource_id_base:
            at = _wall_time(reply.server_time)
            self._write("heartbeat", at, {})
            self._proved_at = at

    def _key(self, keycode: int, state: int) -> dict[str, Any]:
        modifiers = _modifiers(state)
        row = [*self._questions.get_keyboard_mapping(keycode, 1)[0], 0, 0, 0, 0, 0, 0]
        plain, shifted = row[4:6] if "alt_gr" in modifiers and row[4] else row[:2]
        is_shifted = "shift" in modifiers
        if "caps_lock" in modifiers and plain <= 0xFF and chr(plain).isalpha():
            is_shifted = not is_shifted
        keysym = shifted if is_shifted and shifted else plain
        code = keysym - _UNICODE_KEYSYMS if keysym >> 24 == 1 else keysym
        text = chr(code) if code <= 0xFF or (code != keysym and code <= sys.maxunicode) else ""
        is_typed = text.isprintable() and not {"control", "alt", "super"} & set(modifiers)
        name = self._key_names.get(keysym, hex(keysym)) if keysym else None
        return {"keycode": keycode, "key": name, "text": text if text and is_typed else None}

    def _write_press(self, kind: str, server_ms: int, state: int, fields: dict[str, Any]) -> None:
        # Only XInput names a press's device, and the python-xlib that comes with PyAutoGUI lacks it.
        shared = {"device": None, "injected": None, "modifiers": _modifiers(state), **self._focus()}
        self._write(kind, _wall_time(server_ms), {**shared, **fields})

    def _focus(self) -> dict[str, Any]:
        from Xlib.error import XError

        # The window may close meanwhile.
        with suppress(XError):
            window = self._questions.get_input_focus().focus
            # Toolkits give the focus to a hidden child of their window.
            while not isinstance(window, int):
                names = self._text(window, "WM_CLASS")
                if names:
                    pids = self._property(window, "_NET_WM_PID", 32)
                    return {
                        "app": names.rstrip("\0").rpartition("\0")[2],
                        "window_title": self._text(window, "_NET_WM_NAME") or self._text(window, "WM_NAME"),
                        "window_pid": int(pids[0]) if pids else None,
                    }
                window = window.query_tree().parent
        return dict.fromkeys(("app", "window_title", "window_pid"))

    def _property(self, window: Any, name: str, bits: int) -> Any:
        found = window.get_property(self._questions.get_atom(name), 0, 0, 256)
        return found.value if found and found.format == bits else None

    def _text(self, window: Any, name: str) -> str | None:
        value = self._property(window, name, 8)
        return value.decode(errors="replace") if isinstance(value, bytes) else value

    def _line(self, kind: str, at: float, fields: dict[str, Any]) -> str:
        entry = {"x11": kind, "seq": next(self._numbers), "time_us": int(at * 1e6), **fields}
        return json.dumps(entry, separators=(",", ":"))

    def _write(self, kind: str, at: float, fields: dict[str, Any]) -> None:
        with self._writing:
            if not self._has_stopped:
                self._log.write([self._line(kind, at, fields)])

    def stop(self) -> None:
        self._await_heartbeat()
        with self._writing:
            self._has_stopped = True
            self._log.close(self._line("altered", time.time(), {}))


def _modifiers(state: int) -> list[str]:
    return [name for bit, name in enumerate(_MODIFIERS) if state >> bit & 1]


def _wall_time(server_ms: int) -> float:
    """An X server on this machine gives the monotonic clock's milliseconds, which wrap at 32 bits."""
    age_s = (int(time.monotonic() * 1000) - server_ms) % (1 << 32) / 1000
    return time.time() - (age_s if age_s < _PATIENCE_S else 0)


def record(folder: Path, uid: str) -> dict[str, Any]:
    """Runs in the background from `start` to `stop`. Under sudo, its logs belong to root."""
    os.umask(0o022)
    logs = folder / "logs"
    logs.mkdir()
    recorders: list[Trace | Input] = []
    status: dict[str, Any] = {}
    trace = Trace(logs / LOGS["strace"], int(uid))
    try:
        recorders.append(Input(logs / LOGS["x11"]))
    # Each release of python-xlib has errors of its own, and the trace is worth having without input.
    except Exception as error:  # noqa: BLE001
        status["no_input"] = f"{type(error).__name__}: {error}"
    recorders.append(trace)
    (logs / "starting").write_text(json.dumps(status))
    (logs / "starting").rename(logs / "started")
    while not wait_until(lambda: (folder / "stop").exists() or not folder.exists(), 1):
        trace.note_strangers()
    for recorder in recorders:
        recorder.stop()
    (logs / "stopped").touch()
    return {}


def start(folder: Path) -> dict[str, Any]:
    # It is no argument, since the trace lists the arguments of every process, and this is one.
    password = os.environ.pop("SUDO_PASSWORD", None)
    if not shutil.which("strace"):
        raise Failure("the guest has no strace; run `sudo apt-get install strace` there, and save its snapshot again")
    if (folder / "logs").exists():
        raise Failure(f"{folder} holds a recording already; give a new folder")
    folder.mkdir(parents=True, exist_ok=True)
    command = [sys.executable, "-B", str(Path(__file__).resolve()), "record", str(folder), str(os.getuid())]
    typed = f"{password or ''}\n".encode()
    sudo = ["sudo", "-S", "-p", ""]
    can_ask = os.geteuid() != 0 and password is not None and shutil.which("sudo")
    if can_ask and subprocess.run([*sudo, "true"], input=typed, capture_output=True, check=False).returncode == 0:
        # Root must find the user's display, and a python-xlib that only the user has.
        kept = {"DISPLAY": os.environ.get("DISPLAY", ":0"), "PYTHONPATH": os.pathsep.join(sys.path[1:])}
        kept["XAUTHORITY"] = os.environ.get("XAUTHORITY", str(Path.home() / ".Xauthority"))
        command = [*sudo, "env", *(f"{name}={value}" for name, value in kept.items()), *command]
    said, started = folder / "output", folder / "logs" / "started"
    with said.open("wb") as output:
        child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=output, stderr=output, start_new_session=True)
    assert child.stdin
    with suppress(BrokenPipeError), child.stdin:
        child.stdin.write(typed)
    wait_until(lambda: started.exists() or child.poll() is not None)
    if not started.exists():
        (folder / "stop").touch()
        raise Failure(f"the recorder did not start: {said.read_text(errors='replace')[-600:].strip()}")
    return dict(json.loads(started.read_text()))


def stop(folder: Path) -> dict[str, Any]:
    """Packs whatever there is, even if the recorder was killed. Such logs show their own gaps."""
    if not (folder / "logs").is_dir():
        raise Failure(f"{folder} holds no recording; it was never started, or the guest was reverted")
    (folder / "stop").touch()
    wait_until(lambda: (folder / "logs" / "stopped").exists() or not _is_recording(folder))
    packed = {}
    for kind, name in LOGS.items():
        target = folder / f"{name}.gz"
        with suppress(FileNotFoundError), (folder / "logs" / name).open("rb") as log:
            with gzip.open(target, "wb", compresslevel=1) as file:
                shutil.copyfileobj(log, file)
            packed[kind] = str(target)
    return packed


def _is_recording(folder: Path) -> bool:
    for command_line in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            if b"\0record\0" + os.fsencode(folder) + b"\0" in command_line.read_bytes():
                return True
    return False


def main(arguments: list[str]) -> None:
    commands: dict[str, Callable[..., dict[str, Any]]] = {"start": start, "stop": stop, "record": record}
    if not arguments or arguments[0] not in commands or len(arguments) != (3 if arguments[0] == "record" else 2):
        sys.exit(__doc__)
    try:
        print(json.dumps(commands[arguments[0]](Path(arguments[1]).resolve(), *arguments[2:])))
    except (Failure, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main(sys.argv[1:])
