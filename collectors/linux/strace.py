"""Reads what strace writes: processes with their ancestry, file opens and connections.

Any options give rows. Whatever they hide, of all that `strace -f -ttt -y -s 4096 -o FILE` shows, leaves a gap.
The log proves its own end: it is whole only if every process in it is seen to exit. The recorder adds notes, on lines
whose text starts with `###`. Format: strace(1), and docs/linux-desktop.md.
"""

import re
from collections.abc import Iterator
from functools import cached_property

import pyarrow as pa

from afteraction.collectors.batches import Record, batches
from afteraction.collectors.linux import strace_access as access
from afteraction.collectors.linux import strace_calls as calls
from afteraction.collectors.linux.strace_calls import Call
from afteraction.collectors.linux.strace_lines import NO_PID, Lines, first_pid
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
_COMMAND = "strace -f -ttt -y -s 4096 -o FILE COMMAND"
_LONGEST_STRING = 4096
# Each program looks for files that are not there, so a trace with this many opens and no failure was made with -z.
_OPENS_WITH_A_FAILURE = 100
_PID_IN_NAME = re.compile(r"\.(\d{1,7})$")


def looks_like(source: Source) -> bool:
    if not source.path.is_file():
        return False
    first = next(calls.whole_calls(enumerate(head_text(source).split("\n")[:8])), None)
    return first is not None and _is_surely_straces(first)


def _is_surely_straces(call: Call) -> bool:
    """With no pid and no time, only a result tells a call from a line of any program's source."""
    has_result = call.result is not None or call.plain_read is not None
    return call.name != calls.UNREADABLE and (has_result or bool(call.pid and call.time_us))


def read(source: Source, notes: Notes) -> Iterator[pa.RecordBatch]:
    return batches(_Trace(source, notes).records(), notes)


class _Trace:
    def __init__(self, source: Source, notes: Notes) -> None:
        self._source, self._notes = source, notes
        own_file = _PID_IN_NAME.search(source.name)
        is_one_of_many = bool(own_file) and not re.match(r"\d{1,8}[ <]|\[pid", head_text(source))
        pid = int(own_file[1]) if own_file and is_one_of_many else first_pid(numbered_lines(source, Notes()))
        self._lines = Lines(pid)
        confirmed = calls.confirmed_executables(numbered_lines(source, Notes()))
        self._processes = Processes(confirmed, is_one_of_many=is_one_of_many)
        self._has_calls = self._has_failures = False
        self._opens = 0
        self._seen_pids: set[int] = set()
        self._cut_arguments: str | None = None
        self._files = access.Files()
        self._latest_us: int | None = None
        self._blind_since_us: int | None = None
        self._was_attached = False
        self._escapes: set[tuple[str, access.Escape]] = set()

    @cached_property
    def _shows_exits(self) -> bool:
        """Whether it was written without -qq."""
        return any("+++ exited with " in text for _, text in numbered_lines(self._source, Notes()))

    def records(self) -> Iterator[Record]:
        name = self._source.name
        for call in calls.whole_calls(numbered_lines(self._source, self._notes), self._lines):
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
            self._has_calls = self._has_calls or (call.name != calls.NOTE and _is_surely_straces(call))
            self._notes.resolution_ms = self._lines.resolution_ms
            yield record
        if not self._has_calls and not self._was_attached:
            raise Unreadable(f"{name} holds no traced call; capture it with `{_COMMAND}`")
        if self._notes.aspects.keys() >= set(_ASPECTS.values()):
            self._notes.aspects["agent"] = None
        self._note_hidden()
        self._note_ends()

    def _note_hidden(self) -> None:
        """Adds a gap for each thing that the options kept out of the log."""
        name, remedy = self._source.name, f"capture it with `{_COMMAND}`"
        if not self._latest_us and not self._was_attached:
            self._blind_from(0, f"{name}: it has no Unix times; {remedy}")
        if self._lines.has_other_lines:
            reason = "it may lack child processes, or hold what the programs themselves printed"
            self._blind_from(0, f"{name}: {reason}; {remedy}")
        if self._opens >= _OPENS_WITH_A_FAILURE and not self._has_failures:
            reason = "it shows no failed call, and so no connection that was still being made"
            self._blind_from(0, f"{name}: {reason}; {remedy}")
        if self._lines.resolution_ms > 1:
            reason = "whole seconds do not tell what came first"
            self._notes.gaps.append(Gap(None, None, f"{name}: {reason}; {remedy}", aspect="agent"))
        if self._cut_arguments:
            reason = "a program's arguments are cut short"
            self._notes.gaps.append(Gap(None, None, f"{self._cut_arguments}: {reason}; {remedy}", aspect="agent"))

    def _note_ends(self) -> None:
        """Adds the gaps that are left by processes which are not seen to exit."""
        name = self._source.name
        running = []
        for thread, process in self._processes.threads.items():
            # A child that was not followed has no lines, and the gap for that is there already.
            if process.has_asked_to_exit or (self._lines.has_other_lines and thread not in self._seen_pids):
                continue
            if process.detached_us is None:
                running.append(process.pid)
            else:
                self._blind_from(process.detached_us, f"{name}: the tracer let go of process {process.pid}")
        if running:
            who = "its process" if min(running) == NO_PID else f"process {min(running)}"
            cause = "died or was stopped" if self._shows_exits else "died, was stopped, or hid exits with -qq"
            reason = f"it ends while {who} is running: the tracer {cause}"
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
            actor.follow_descriptors(call, meaning)
        self._learn_options(ref, call, meaning)
        if call.name in _ASPECTS:
            self._notes.aspects[_ASPECTS[call.name]] = None
        escape = None if call.plain_read else access.escape(call, meaning)
        if escape:
            self._note_escape(ref, call, actor, escape)
        elif actor.executable is None and meaning.kind.startswith(("file.", "net.")):
            self._blind_from(call.time_us, f"{ref}: the program of {call.pid} is unknown; trace clone and fork too")
        return process.record(ref, call.time_us, meaning)

    def _learn_options(self, ref: str, call: Call, meaning: Meaning) -> None:
        self._seen_pids.add(call.pid)
        if not self._has_failures and meaning.attrs:
            self._has_failures = bool(meaning.attrs.get("error"))
            self._opens += meaning.kind == "file.open"
        if meaning.kind == "process.start" and meaning.attrs and meaning.attrs["truncated"]:
            is_short = len(" ".join(meaning.attrs["args"]).encode()) < _LONGEST_STRING
            if is_short and not self._cut_arguments:
                self._cut_arguments = ref

    def _meaning(self, process: Process, call: Call) -> Meaning:
        if call.name in access.FILE_CALLS:
            return self._files.meaning(process, call)
        if call.name in calls.EXECS:
            return self._processes.execute(process, call)
        if call.name == calls.EXIT:
            return self._processes.exit(process, call)
        if call.name == "exit_group" and not self._shows_exits:
            return self._processes.ask_to_exit(process, call)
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
            # The recorder keeps failed calls.
            self._has_failures = True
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
        return Record(
            ref, "log", f"{call.pid} {meaning.phrase}", process_pid=call.pid, device_time=call.time_us or None
        )
