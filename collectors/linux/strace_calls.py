"""Joins strace's lines into whole calls, in an order in which no process acts before it is born."""

import re
from collections import deque
from collections.abc import Iterable, Iterator

import msgspec

from afteraction.collectors.linux.strace_lines import Line, Lines, parse_line
from afteraction.collectors.linux.strace_numbers import name_constants
from afteraction.collectors.linux.strace_syntax import PlainRead, plain_read, split_list, string_of

CLONES = ("clone", "clone3", "fork", "vfork")
EXECS = ("execve", "execveat")
# The names under which lines that are not calls pass: an exit, a signal's arrival, and a note by the recorder.
EXIT, SIGNAL, NOTE = "+++", "---", "###"
UNREADABLE = "?"

_ENTRY = re.compile(r"(\w+|\?\?\?)\((.*)")
_RESUMED = re.compile(r"<\.\.\. (\w+|\?\?\?) resumed> ?(.*)")
_INTERRUPTED = re.compile(r" <(?:unfinished|detached|pid changed to \d+) \.\.\.>$")
_DETACHED = "<detached ...>"
_SUPERSEDED = re.compile(r"\+\+\+ superseded by execve in pid (\d{1,9})")
_RESULT = re.compile(r" *= (.+)")
_ERROR = re.compile(r"(?:-1|\?) (E\w+)")
# A clone returns within moments. Past this many lines, its child is left without a parent.
_MOST_HELD = 100_000


class Call(msgspec.Struct, gc=False):
    """A call, or a line of another sort. Its time and line are those at which it began."""

    line: int
    pid: int
    time_us: int
    name: str
    text: str
    last_line: int = 0
    arguments: list[str] = msgspec.field(default_factory=list)
    # None if the log does not show how it ended.
    result: str | None = None
    is_pending: bool = False
    # The tracer let go of the thread during this call.
    is_detached: bool = False
    # If set, it stands for the arguments and the result, which are then not filled in.
    plain_read: PlainRead | None = None

    @property
    def error(self) -> str | None:
        found = _ERROR.match(self.result or "")
        return found[1] if found else None

    @property
    def has_failed(self) -> bool:
        return self.error is not None or (self.result or "").startswith("-1")

    def has_flag(self, name: str) -> bool:
        return any(name in argument for argument in self.arguments)

    def finish(self, last_line: int) -> None:
        self.last_line, self.is_pending = last_line, False
        if self.name == "openat":
            self.plain_read = plain_read(self.text)
            if self.plain_read:
                return
        try:
            self.arguments, rest = split_list(self.text.replace(" <unfinished ...>)", ")"))
        except ValueError as error:
            self.name, self.text = UNREADABLE, str(error)
            return
        name_constants(self.name, self.arguments)
        result = _RESULT.match(rest)
        if result and result[1] not in ("?", "? <unavailable>"):
            self.result = result[1]


def whole_calls(lines: Iterable[tuple[int, str]], reader: Lines | None = None) -> Iterator[Call]:
    joiner = _Joiner()
    for line in (reader or Lines()).read(lines):
        joiner.add(line)
        while joiner.ready and not joiner.ready[0].is_pending:
            yield joiner.ready.popleft()
        if len(joiner.ready) > _MOST_HELD:
            joiner.abandon(joiner.ready[0].pid)
    for pid in list(joiner.pending):
        joiner.abandon(pid)
    yield from joiner.ready


def _without_interruption(text: str) -> str:
    return _INTERRUPTED.sub("", text) if text.endswith("...>") else text


class _Joiner:
    def __init__(self) -> None:
        self.pending: dict[int, Call] = {}
        # A clone takes its place here when it begins, and holds back what follows until it has named its child.
        self.ready: deque[Call] = deque()
        self._superseded: set[int] = set()

    def add(self, line: Line) -> None:
        if entry := _ENTRY.match(line.text):
            self._begin(line, entry[1], entry[2])
        elif resumed := _RESUMED.match(line.text):
            self._resume(line, resumed[1], resumed[2])
        elif superseded := _SUPERSEDED.match(line.text):
            self._supersede(line, int(superseded[1]))
        elif line.text.startswith((EXIT, SIGNAL, NOTE)):
            if line.text.startswith(EXIT):
                self.abandon(line.pid)
            self._pass_on(line, line.text[:3], line.text[3:].strip(" +-"))
        elif line.text.startswith("[ Process PID="):
            self._pass_on(line, SIGNAL, line.text)
        else:
            self._pass_on(line, UNREADABLE, "it is not a call, a signal or an exit")

    def abandon(self, pid: int) -> None:
        """Passes on the call that a thread was in, with no result."""
        if call := self.pending.pop(pid, None):
            self._finish(call, call.line)

    def _pass_on(self, line: Line, name: str, text: str) -> None:
        self.ready.append(Call(line.number, line.pid, line.time_us, name, text))

    def _begin(self, line: Line, name: str, text: str) -> None:
        self.abandon(line.pid)
        own_text = _without_interruption(text)
        call = Call(line.number, line.pid, line.time_us, name, own_text, is_pending=True)
        if name in CLONES:
            self.ready.append(call)
        if own_text != text:
            call.is_detached = text.endswith(_DETACHED)
            self.pending[line.pid] = call
        else:
            self._finish(call, line.number)

    def _resume(self, line: Line, name: str, text: str) -> None:
        call = self.pending.get(line.pid)
        if line.pid in self._superseded:
            self._superseded.remove(line.pid)
        elif call is None or call.name != name:
            self._pass_on(line, UNREADABLE, f"it resumes a call to {name} that never began")
        else:
            del self.pending[line.pid]
            call.is_detached = text.endswith(_DETACHED)
            call.text += _without_interruption(text)
            self._finish(call, line.number)

    def _supersede(self, line: Line, thread: int) -> None:
        """Ends an exec by a thread, which takes over the id of its process."""
        self.abandon(line.pid)
        call = self.pending.pop(thread, None)
        if call is None:
            self._pass_on(line, UNREADABLE, "it ends an exec that never began")
            return
        self._finish(call, line.number)
        # It has succeeded by now, though under --seccomp-bpf strace goes on to print an error for it.
        call.pid, call.result = line.pid, "0"
        self._superseded.add(line.pid)
        self.ready.append(Call(line.number, thread, line.time_us, EXIT, "became its process's main thread"))

    def _finish(self, call: Call, last_line: int) -> None:
        if call.name not in CLONES:
            self.ready.append(call)
        call.finish(last_line)


def confirmed_executables(lines: Iterable[tuple[int, str]]) -> dict[int, str]:
    """Gives the file that the kernel was running after each exec, by the line on which the exec ended.

    The recorder asks a moment later. Its answer is left out if the process had begun another exec by then.
    """
    confirmed: dict[int, str] = {}
    latest_note: dict[int, Line] = {}
    began_us: dict[int, int] = {}
    for number, text in lines:
        line = parse_line(number, text) if "exe" in text else None
        if line is None:
            continue
        if line.text.startswith(f"{NOTE} exe "):
            latest_note[line.pid] = line
            confirmed[number - 1] = line.text.removeprefix(f"{NOTE} exe ")
            continue
        if superseded := _SUPERSEDED.match(line.text):
            began_us[line.pid] = began_us.get(int(superseded[1]), 0)
        elif line.text.startswith(EXECS):
            began_us[line.pid] = line.time_us
        else:
            continue
        note = latest_note.pop(line.pid, None) if superseded else latest_note.get(line.pid)
        if note and began_us[line.pid] <= note.time_us:
            confirmed.pop(note.number - 1, None)
    return _unquoted(confirmed)


def _unquoted(quoted: dict[int, str]) -> dict[int, str]:
    paths = {}
    for number, text in quoted.items():
        try:
            path = string_of(text)
        except ValueError:
            # The exec then stays unconfirmed, and says so.
            continue
        if path:
            paths[number] = path
    return paths
