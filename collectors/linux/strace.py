"""Reads what `strace -f -ttt -y -o FILE` writes: processes with their ancestry, file opens and connections.

The log proves its own end: it is whole only if every process in it is seen to exit. The recorder adds notes, on lines
whose text starts with `###`. Format: strace(1), and docs/linux-desktop.md.
"""

from collections.abc import Iterator

import pyarrow as pa

from afteraction.collectors.batches import Record, batches
from afteraction.collectors.linux import strace_access as access
from afteraction.collectors.linux import strace_calls as calls
from afteraction.collectors.linux.strace_calls import Call
from afteraction.collectors.linux.strace_processes import Meaning, Process, Processes
from afteraction.collectors.linux.strace_syntax import string_of
from afteraction.collectors.source import Gap, Notes, Source
from afteraction.collectors.streams import head_text, numbered_lines
from afteraction.schemas.errors import Unreadable

_SIGNALLERS = ("kill", "tkill", "tgkill", "pidfd_send_signal", "rt_sigqueueinfo", "rt_tgsigqueueinfo")
# Every call that the reader has a use for, and so every call that the recorder traces.
CALLS = (
    *calls.CLONES,
    *calls.EXECS,
    *_SIGNALLERS,
    *access.FILE_CALLS,
    *access.SENDS,
    *access.ESCAPES,
    "connect",
    "bind",
    "chdir",
    "fchdir",
    "seccomp",
)
# strace does not say which calls it traced. Seeing one proves it, and so does the recorder's note.
_ASPECTS = {"execve": "exec", "openat": "open", "connect": "connect"}


def looks_like(source: Source) -> bool:
    if not source.path.is_file():
        return False
    first = next(calls.whole_calls(enumerate(head_text(source).split("\n")[:1])), None)
    return first is not None and first.name != calls.UNREADABLE


def read(source: Source, notes: Notes) -> Iterator[pa.RecordBatch]:
    return batches(_Trace(source, notes).records(), notes)


class _Trace:
    def __init__(self, source: Source, notes: Notes) -> None:
        self._source, self._notes = source, notes
        self._processes = Processes(calls.confirmed_executables(numbered_lines(source, Notes())))
        self._files = access.Files()
        self._latest_us: int | None = None
        self._blind_since_us: int | None = None
        self._was_attached = False
        self._escapes: set[tuple[str, access.Escape]] = set()

    def records(self) -> Iterator[Record]:
        name = self._source.name
        for call in calls.whole_calls(numbered_lines(self._source, self._notes)):
            ref = f"{name}:{call.line}"
            if call.name == calls.UNREADABLE:
                self._lose(ref, call, call.text)
                continue
            try:
                record = self._note(ref, call) if call.name == calls.NOTE else self._record(ref, call)
            except (IndexError, ValueError):
                self._lose(ref, call, f"its {call.name} is cut short, or has an unknown form")
                continue
            if call.name != calls.NOTE:
                self._latest_us = max(call.time_us, self._latest_us or 0)
            yield record
        if self._latest_us is None and not self._was_attached:
            raise Unreadable(f"{name} holds no traced call; capture it with `strace -f -ttt -y -o FILE COMMAND`")
        if self._notes.aspects.keys() >= set(_ASPECTS.values()):
            self._notes.aspects["agent"] = None
        self._note_ends()

    def _note_ends(self) -> None:
        """Adds the gaps that are left by processes which are not seen to exit."""
        name = self._source.name
        running = []
        for process in self._processes.threads.values():
            if process.detached_us is None:
                running.append(process.pid)
            else:
                self._blind_from(process.detached_us, f"{name}: the tracer let go of process {process.pid}")
        if running:
            reason = f"it ends while process {min(running)} is running: the tracer died or was stopped"
            self._notes.problem(name, reason)
            self._blind_from(self._latest_us or 0, f"{name}: {reason}")

    def _lose(self, ref: str, call: Call, reason: str) -> None:
        """A lost line may have been an exec, so nothing after it is sure to be put down to the right program."""
        self._notes.problem(ref, f"not a line of strace's: {reason}")
        self._blind_from(call.time_us or self._latest_us or 0, f"{ref}: {reason}")

    def _blind_from(self, time_us: int, reason: str) -> None:
        """Adds a gap that never ends, and that no other tracer's file can make up for."""
        if self._blind_since_us is None or time_us < self._blind_since_us:
            self._blind_since_us = time_us
            self._notes.gaps.append(Gap(time_us or None, None, reason, aspect=""))

    def _note_escape(self, ref: str, call: Call, process: Process, escape: access.Escape) -> None:
        """Adds a gap whose extent turns on whose the process is, which only the whole episode shows."""
        if (process.process_id, escape) not in self._escapes:
            self._escapes.add((process.process_id, escape))
            reason = f"{ref}: {process.executable or process.pid} {escape.how}"
            own_aspects = ("", *_ASPECTS.values()) if escape.hides_own_calls else ()
            gap = Gap(
                call.time_us, None, reason, aspect="", process_id=process.process_id, aspects_if_trusted=own_aspects
            )
            self._notes.gaps.append(gap)

    def _record(self, ref: str, call: Call) -> Record:
        actor = self._processes.of(call)
        if call.is_detached:
            actor.detached_us = max(call.time_us, actor.detached_us or 0)
        if call.plain_read:
            process, meaning = actor, self._files.meaning_of_read(call.plain_read)
        elif call.name in calls.CLONES:
            process, meaning = self._processes.clone(actor, call)
        else:
            process, meaning = actor, self._meaning(actor, call)
        if call.name in _ASPECTS:
            self._notes.aspects[_ASPECTS[call.name]] = None
        escape = None if call.plain_read else access.escape(call, meaning)
        if escape:
            self._note_escape(ref, call, actor, escape)
        elif actor.executable is None and meaning.kind.startswith(("file.", "net.")):
            self._blind_from(call.time_us, f"{ref}: the program of {call.pid} is unknown; trace clone and fork too")
        return process.record(ref, call.time_us, meaning)

    def _meaning(self, process: Process, call: Call) -> Meaning:
        if call.name in access.FILE_CALLS:
            return self._files.meaning(process, call)
        if call.name in calls.EXECS:
            return self._processes.execute(process, call)
        if call.name == calls.EXIT:
            return self._processes.exit(process, call)
        if call.name == "connect" or call.name in access.SENDS:
            return access.connection(process, call)
        if call.name == "bind":
            return access.binding(call)
        if call.name in _SIGNALLERS:
            return self._processes.signal(call)
        if call.name in ("chdir", "fchdir"):
            return access.change_folder(process, call)
        if call.name == calls.SIGNAL:
            return Meaning("log", f"got {call.text.partition(' {')[0]}")
        return Meaning("log", f"called {call.name}", {"error": call.error})

    def _note(self, ref: str, call: Call) -> Record:
        topic, _, value = call.text.partition(" ")
        if topic == "calls":
            for name in _ASPECTS.keys() & value.split(","):
                self._notes.aspects[_ASPECTS[name]] = None
        elif topic == "tracer":
            self._processes.tracer_pid = int(value[:10])
        elif topic == "altered":
            reason = "another program changed the file while it was recorded"
            self._notes.problem(ref, reason)
            self._blind_from(0, f"{ref}: {reason}")
        elif topic == "thread":
            self._processes.adopt_thread(call.pid, int(value[:10]))
        elif topic == "running" and (start := self._processes.adopt(call.pid, value)):
            if not self._was_attached:
                self._was_attached = True
                self._notes.gaps.append(Gap(None, call.time_us, f"{ref}: the tracer had not yet attached", aspect=""))
            return self._processes.threads[call.pid].record(ref, call.time_us, start)
        meaning = Meaning("log", f"has a note by the recorder: {call.text}")
        if process := self._processes.threads.get(call.pid):
            if topic == "detached":
                process.detached_us = max(call.time_us, process.detached_us or 0)
            if topic == "unchanged" and process.pid == call.pid:
                meaning = Meaning("file.unchanged", f"left {value} as it was", file_path=string_of(value))
            return process.record(ref, call.time_us, meaning)
        return Record(ref, "log", f"{call.pid} {meaning.phrase}", process_pid=call.pid, device_time=call.time_us)
