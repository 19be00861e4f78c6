"""Keeps track of which process each traced thread belongs to, what it runs and where."""

import posixpath
import re
from dataclasses import dataclass, field
from typing import Any

import msgspec

from afteraction.collectors.batches import Record
from afteraction.collectors.linux.strace_calls import Call
from afteraction.collectors.linux.strace_numbers import SIGNALS, signal_name
from afteraction.collectors.linux.strace_syntax import (
    STRING,
    descriptor_path,
    normalised,
    pid_of,
    string_of,
    strings_of,
)

# Every event repeats its process's command line, so only the start has all of a long one.
_REPEATED_CHARACTERS = 1024
_DUPLICATORS = ("dup", "dup2", "dup3")
_DUPLICATES = re.compile(r"F_DUPFD|0x406\b|0\b")
_RUNNING = re.compile(rf"({STRING}) (\[.*\]) (\d{{1,9}})")


class Meaning(msgspec.Struct, frozen=True, gc=False):
    """What a call did. `phrase` follows the name of its process in the event's message."""

    kind: str
    phrase: str
    attrs: dict[str, Any] | None = None
    file_path: str | None = None


@dataclass
class Process:
    """A process as it is now. All its threads share this one object."""

    pid: int
    process_id: str
    parent_id: str | None = None
    executable: str | None = None
    command_line: str | None = None
    cwd: str | None = None
    # When the tracer let go of it.
    detached_us: int | None = None
    # With -qq, all that shows its end is its call to exit. Its threads may still have lines to come.
    has_asked_to_exit: bool = False
    # The paths that it has opened, by descriptor, in a trace without -y.
    descriptors: dict[str, str] = field(default_factory=dict)

    def record(self, ref: str, time_us: int, meaning: Meaning) -> Record:
        name = self.executable.rpartition("/")[2] if self.executable else None
        command_line = self.command_line
        if command_line and meaning.kind != "process.start":
            command_line = command_line[:_REPEATED_CHARACTERS]
        return Record(
            ref,
            meaning.kind,
            f"{name or self.pid} {meaning.phrase}",
            process_pid=self.pid or None,
            process_name=name,
            process_executable=self.executable,
            process_command_line=command_line,
            process_id=self.process_id,
            parent_id=self.parent_id,
            file_path=meaning.file_path,
            attrs=meaning.attrs,
            device_time=time_us or None,
        )

    def path(self, folder_argument: str | None, path_argument: str) -> str | None:
        """Joins a path to the folder that it starts from. It stays relative if that folder is unknown."""
        path = string_of(path_argument)
        if path is None:
            return None
        folder = self.cwd
        if folder_argument is not None and not folder_argument.startswith("AT_FDCWD"):
            folder = self.path_of(folder_argument)
        return posixpath.join(folder or "", path) if path else folder

    def path_of(self, descriptor: str) -> str | None:
        return descriptor_path(descriptor) or self.descriptors.get(descriptor)

    def follow_descriptors(self, call: Call, meaning: Meaning) -> None:
        """Remembers what a bare descriptor stands for, by the call that made it."""
        if call.name == "close":
            self.descriptors.pop(call.arguments[0], None)
            return
        descriptor = (call.result or "").partition(" ")[0]
        if not descriptor.isdecimal():
            return
        if meaning.kind == "file.open":
            path = meaning.file_path
        elif call.name in _DUPLICATORS or (call.name.startswith("fcntl") and _DUPLICATES.match(call.arguments[1])):
            path = self.descriptors.get(call.arguments[0])
        else:
            return
        self.descriptors[descriptor] = path or ""


class Processes:
    def __init__(self, confirmed_executables: dict[int, str], *, is_one_of_many: bool = False) -> None:
        # The threads that are alive, by their ids.
        self.threads: dict[int, Process] = {}
        self.tracer_pid: int | None = None
        self._confirmed = confirmed_executables
        # With -ff a child has a file of its own, where it must get the id that its parent's file gives it.
        self._is_one_of_many = is_one_of_many

    def of(self, call: Call) -> Process:
        """The process that made a call. One whose birth the log does not show has no parent and no program."""
        if call.pid not in self.threads:
            process_id = f"{call.pid}:child" if self._is_one_of_many else f"{_new_id(call.pid, call)}:unborn"
            self.threads[call.pid] = Process(call.pid, process_id)
        process = self.threads[call.pid]
        if call.plain_read:
            process.cwd = call.plain_read.cwd
        elif call.arguments and call.arguments[0].startswith("AT_FDCWD<"):
            process.cwd = descriptor_path(call.arguments[0])
        return process

    def adopt(self, pid: int, description: str) -> Meaning | None:
        """Takes in a process that was running before the tracer attached. What the log itself has shown stands."""
        found = _RUNNING.fullmatch(description)
        if not found:
            raise ValueError("it does not describe a process")
        if pid in self.threads and self.threads[pid].executable:
            return None
        args, cut_places = strings_of(found[2])
        parent_pid = int(found[3])
        process = self._running(pid)
        process.process_id = _running_id(pid)
        process.parent_id = _running_id(parent_pid) if parent_pid else None
        process.executable = (string_of(found[1]) or "").removesuffix(" (deleted)") or None
        process.command_line = " ".join(args)
        attrs = {"args": args, "truncated": bool(cut_places), "confirmed": True, "was_running": True}
        attrs["parent_pid"] = parent_pid
        return Meaning("process.start", f"was running: {process.command_line[:_REPEATED_CHARACTERS]}", attrs)

    def adopt_thread(self, thread: int, pid: int) -> None:
        self.threads[thread] = self._running(pid)

    def _running(self, pid: int) -> Process:
        return self.threads.setdefault(pid, Process(pid, _running_id(pid)))

    def clone(self, parent: Process, call: Call) -> tuple[Process, Meaning]:
        """Gives the process that the event is about: the child, if there is a new one."""
        pid = pid_of(call.result or "")
        if pid is None or pid <= 0:
            return parent, Meaning("log", f"called {call.name}, which named no child", {"error": call.error})
        if call.has_flag("CLONE_THREAD"):
            self.threads[pid] = parent
            return parent, Meaning("log", f"started thread {pid}")
        process_id = f"{pid}:child" if self._is_one_of_many else _new_id(pid, call)
        child = Process(pid, process_id, parent.process_id, parent.executable, parent.command_line, parent.cwd)
        child.descriptors = dict(parent.descriptors)
        self.threads[pid] = child
        return child, Meaning("process.fork", f"was forked by {parent.pid}", {"parent_pid": parent.pid})

    def execute(self, process: Process, call: Call) -> Meaning:
        if call.name == "execveat":
            requested, argv = process.path(call.arguments[0], call.arguments[1]), call.arguments[2]
        else:
            requested, argv = process.path(None, call.arguments[0]), call.arguments[1]
        # After a link, `..` leads somewhere else than it seems to. Folding it would let any file pass for another.
        if requested and ".." not in requested.split("/"):
            requested = normalised(requested)
        if call.result is None or call.has_failed:
            return Meaning("log", f"did not run {requested}", {"error": call.error, "requested_path": requested})
        args, cut_places = strings_of(argv)
        confirmed = self._confirmed.get(call.last_line)
        attrs: dict[str, Any] = {"args": args, "truncated": bool(cut_places)}
        attrs |= {"requested_path": requested, "confirmed": bool(confirmed)}
        if cut_places:
            attrs["cut_args"] = cut_places
        if process.cwd:
            attrs["cwd"] = process.cwd
        if process.parent_id or process.executable or self._is_one_of_many:
            attrs["replaces_id"] = process.process_id
        process.process_id = _new_id(process.pid, call)
        process.executable = confirmed or requested
        process.command_line = " ".join(args)
        return Meaning("process.start", f"started: {process.command_line[:_REPEATED_CHARACTERS]}", attrs)

    def exit(self, process: Process, call: Call) -> Meaning:
        del self.threads[call.pid]
        # The kernel reports the main thread's exit only after that of all the others.
        if call.pid != process.pid:
            return Meaning("log", f"ended thread {call.pid}")
        words = call.text.split()
        if words[0] == "killed":
            return Meaning("process.exit", f"was ended by {words[2]}", _signal_attrs(words[2]))
        return Meaning("process.exit", f"exited with {words[2]}", {"exit_code": int(words[2][:3])})

    def ask_to_exit(self, process: Process, call: Call) -> Meaning:
        process.has_asked_to_exit = True
        code = int(call.arguments[0][:11]) & 0xFF
        return Meaning("process.exit", f"exited with {code}", {"exit_code": code})

    def signal(self, call: Call) -> Meaning:
        name = signal_name(call.arguments[2 if call.name in ("tgkill", "rt_tgsigqueueinfo") else 1])
        if call.name == "pidfd_send_signal":
            # A pidfd is shown as `7<pid:123>`, and a folder of /proc serves as one too.
            described = call.arguments[0].partition("<")[2]
            pid = pid_of(described.removeprefix("pid:").removeprefix("/proc/"))
        else:
            pid = pid_of(call.arguments[0])
        attrs = _signal_attrs(name) | {"target_pid": pid, "error": call.error}
        if pid is not None and self.tracer_pid is not None:
            attrs["target_is_tracer"] = pid in (self.tracer_pid, -self.tracer_pid, -1)
        if target := self.threads.get(pid or 0):
            attrs |= {"target_pid": target.pid, "target_id": target.process_id, "target_executable": target.executable}
        return Meaning("process.signal", f"sent {name} to {pid}", attrs)


def _signal_attrs(name: str) -> dict[str, Any]:
    return {"signal": SIGNALS.get(name), "signal_name": name}


def _running_id(pid: int) -> str:
    """It holds no time, so that a child can name a parent that is described later, or in another file."""
    return f"{pid}:running"


def _new_id(pid: int, call: Call) -> str:
    """The time tells apart the files of one device, and the line the calls of one microsecond."""
    return f"{pid}:{call.time_us}:{call.line}"
