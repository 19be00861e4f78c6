"""Takes off what strace's options put before a call, and passes over what they put between calls."""

import re
from collections.abc import Iterable, Iterator

import msgspec

# A line of `strace -f -ttt -o FILE`. Nearly all are such, and need no more work.
_USUAL = re.compile(r"(\d{1,9}) ++(\d{9,10})\.(\d{3,9}) ([^\[(].*)")
_ANY = re.compile(
    r"(?:(?P<pid>\d{1,8})(?:<[^>]*>)? +|\[pid +(?P<shared_pid>\d{1,9})(?:<[^>]*>)?\] +)?"
    r"(?: *+(?:\d\d:\d\d:\d\d|(?P<seconds>\d{1,10}))(?:\.(?P<fraction>\d{3,9}))? )?"
    # The time since the line before (-r), the call's number (-n) and its address (-i).
    r"(?:\(\+ *[\d.]+\) )?(?:\[ *[0-9a-f?]+\] ){0,2}(?P<text>.*)"
)
# Smaller numbers are the seconds since the line before, which -r prints in the same place.
_UNIX_DIGITS = 9
_NOTICE = re.compile(r"(?:/[\w/]*/)?strace: Process (\d{1,9}) (attached|detached)(?: with \d+ threads)?$")
_STACK_FRAME = " > "
_TABLE_START = ("% time ", "System call usage summary")
_TABLE_ROW = re.compile(r"[- ]+| *\d+[.,]\d\d +\d+[.,]\d+[ \d]+ \w+")
_CHILD = re.compile(r"(?:<\.\.\. )?(?:clone3?|v?fork)\b.* = (\d{1,9})\b")
# On standard error, the programs' output lies among these.
_OWN_TEXT = re.compile(r"\w+\(|<\.\.\. |\+\+\+ |--- |\[ Process")
_ENDS = ("+++ exited", "+++ killed")
# The pid of a process that the log never names.
NO_PID = 0


class Line(msgspec.Struct, frozen=True, gc=False):
    number: int
    pid: int
    # 0 if the log has no Unix time.
    time_us: int
    text: str


def parse_line(number: int, text: str) -> Line | None:
    """Reads a line that has the recorder's own form."""
    found = _USUAL.match(text)
    if not found:
        return None
    pid, seconds, fraction, rest = found.groups()
    return Line(number, int(pid), int(seconds + fraction.ljust(6, "0")[:6]), rest)


class Lines:
    """Reads the lines of one file in any form, and learns from them which options it was written with."""

    def __init__(self, first_pid: int = NO_PID) -> None:
        # Lines that start with a bare pid come from `-f -o FILE`. Only then is every child in the file, and no output.
        self.has_other_lines = False
        self.resolution_ms = 1
        # For each line that names no pid, strace was tracing only one of these.
        self._living = {first_pid: None}
        self._is_in_table = False

    def read(self, texts: Iterable[tuple[int, str]]) -> Iterator[Line]:
        cut: tuple[int, str] | None = None
        for number, text in texts:
            if cut:
                number, text = cut[0], cut[1] + text
                cut = None
            if "strace: " in text and (notice := _NOTICE.search(text)):
                # On standard error a notice lands in the middle of a call, whose rest is on the next line.
                if notice.start():
                    cut = number, text[: notice.start()]
            elif line := parse_line(number, text) or self._unusual(number, text):
                yield line
        if cut and (line := self._unusual(*cut)):
            yield line

    def _unusual(self, number: int, text: str) -> Line | None:
        if text.startswith(_TABLE_START):
            self._is_in_table = True
            return None
        if not text.strip() or text.startswith(_STACK_FRAME) or (self._is_in_table and _TABLE_ROW.fullmatch(text)):
            return None
        found = _ANY.match(text)
        if found is None:
            return None
        time_us = 0
        if len(found["seconds"] or "") >= _UNIX_DIGITS:
            time_us = int(found["seconds"] + (found["fraction"] or "").ljust(6, "0")[:6])
            if not found["fraction"]:
                self.resolution_ms = 1000
        if found["pid"]:
            return Line(number, int(found["pid"]), time_us, found["text"])
        if not _OWN_TEXT.match(found["text"]):
            return Line(number, NO_PID, time_us, "")
        self.has_other_lines = True
        return Line(number, self._pid_of(found["shared_pid"], found["text"]), time_us, found["text"])

    def _pid_of(self, written: str | None, text: str) -> int:
        pid = int(written) if written else next(iter(self._living), NO_PID)
        self._living[pid] = None
        if child := _CHILD.match(text):
            self._living[int(child[1])] = None
        elif text.startswith(_ENDS):
            del self._living[pid]
        return pid


def first_pid(texts: Iterable[tuple[int, str]]) -> int:
    """The first process of a trace on standard error, which strace names only once there is a second."""
    named: dict[int, None] = {}
    children: set[int] = set()
    for place, (_, text) in enumerate(texts):
        found = _ANY.match(text)
        if found is None or (found["pid"] and place == 0):
            return NO_PID
        if "strace: " in text and (notice := _NOTICE.search(text)):
            if place == 0 and not notice.start():
                return int(notice[1])
            if notice[2] == "attached":
                children.add(int(notice[1]))
        if found["shared_pid"]:
            named[int(found["shared_pid"])] = None
        if child := _CHILD.match(found["text"]):
            children.add(int(child[1]))
    return next((pid for pid in named if pid not in children), NO_PID)
