"""Frames logcat's text into records line by line: markers, `long` entries, notices and damage."""

import re
from dataclasses import dataclass, field

from afteraction.collectors.android.logcat.layouts import STAMP, Line, is_from_studio, parse_line, parse_long_header
from afteraction.collectors.android.logcat.records import Recorder
from afteraction.collectors.android.logcat.times import Clock
from afteraction.collectors.source import Notes, Source

MARKER = re.compile(
    r"-{9} (?:beginning of|switch to) (?:/dev/log/)?(?P<buffer>\w+) *"
    r"|-{20,} PROCESS (?:STARTED|ENDED) .*|\[logcat: [\d.]+s elapsed\]"
)
_EOF_NOTICE = re.compile(r"(?:logcat: |read: )?unexpected EOF! *", re.IGNORECASE)
_EOF_PROSE = ("This means that either", "messages as quickly as", "If you have enabled significant logging")
_EOF_REASON = "logcat fell behind or the device went away (`Unexpected EOF!`); enlarge the buffer with `logcat -G`"
_STUDIO_INDENT = "    "
# A payload has at most 4068 bytes, and `-v printable` makes up to four characters of each.
_LONGEST_BODY = 4 * 4068


@dataclass
class _LongEntry:
    """A record of the `long` layout, whose message follows its header on lines of its own."""

    number: int
    opening: Line
    body: list[str] = field(default_factory=list)
    size: int = 0

    @property
    def may_end(self) -> bool:
        return bool(self.body) and not self.body[-1]


class LineReader:
    """Feeds a `Recorder` from the lines of one file."""

    def __init__(self, source: Source, notes: Notes, recorder: Recorder) -> None:
        # The stamp of the line just read, if that was a whole record with a known time.
        self.last_stamp: re.Match[str] | None = None
        # The first line of the text above the first record.
        self.preamble: str | None = None
        self._name = source.name
        self._notes = notes
        self._recorder = recorder
        self._clock = Clock(source, notes)
        self._long: _LongEntry | None = None
        self._eof_notice: str | None = None
        self._last_record: tuple[str, Line] | None = None

    def read(self, number: int, text: str) -> None:
        """Reads one whole line."""
        self.last_stamp = None
        if self._long and self._continues_long(self._long, text):
            return
        if line := parse_line(text):
            if self._record(number, line):
                self.last_stamp = line.stamp
            self._last_record = (text, line)
        elif opening := parse_long_header(text):
            self._long, self._last_record = _LongEntry(number, opening), None
        elif text.strip():
            self._other(number, text)

    def read_unfinished(self, number: int, text: str) -> None:
        """Reads a last line that has no line end."""
        if self._long or parse_line(text) or _EOF_NOTICE.fullmatch(text):
            self.read(number, text)
        elif not self._recorder.has_records and not MARKER.fullmatch(text) and text.strip():
            self.preamble = self.preamble or f"{self._name}:{number}"
        if not self._eof_notice:
            self._notes.cut_short(f"{self._name}:{number}", "the last line has no end, so the log was cut short")

    def settled_before(self, next_number: int) -> int:
        """The number of the line above which every event is final."""
        return self._recorder.settled_before(self._long.number if self._long else next_number)

    def end_sequence(self, *, is_last: bool) -> None:
        """Ends the file, or a section of a bugreport."""
        if self._long:
            self._close_long(self._long)
        if self._eof_notice:
            note = self._notes.cut_short if is_last else self._recorder.lose
            note(self._eof_notice, _EOF_REASON)
        self._eof_notice = self._last_record = self.last_stamp = None
        self._recorder.end_sequence()

    def _record(self, number: int, line: Line) -> bool:
        """Passes a record on, and says whether its time is known."""
        ref = f"{self._name}:{number}"
        try:
            moment = self._clock.read(line.stamp, ref) if line.stamp else (None, False)
        except ValueError:
            self._recorder.lose(ref, "the record's date or time cannot exist")
            return False
        if self.preamble:
            self._notes.remark(self.preamble, "text above the first record was passed over")
            self.preamble = None
        if self._eof_notice:
            self._recorder.lose(self._eof_notice, _EOF_REASON)
            self._eof_notice = None
        self._recorder.add(number, ref, line.header, line.message, moment)
        return moment[0] is not None

    def _other(self, number: int, text: str) -> None:
        ref = f"{self._name}:{number}"
        if marker := MARKER.fullmatch(text):
            self._recorder.saw_buffer(marker["buffer"])
        elif _EOF_NOTICE.fullmatch(text):
            if self._eof_notice:
                self._recorder.lose(self._eof_notice, _EOF_REASON)
            self._eof_notice = ref
        elif self._eof_notice and text.lstrip().startswith(_EOF_PROSE):
            return
        elif text.startswith(_STUDIO_INDENT) and self._last_record and is_from_studio(*self._last_record):
            self._record(number, self._last_record[1]._replace(message=text.lstrip(" ")))
        elif self._recorder.has_records or self._recorder.section:
            self._recorder.lose(ref, "the line is in no layout of logcat")
        else:
            self.preamble = self.preamble or ref

    def _continues_long(self, entry: _LongEntry, text: str) -> bool:
        """A body is raw text, so only what follows a blank line can end it."""
        if entry.size > _LONGEST_BODY or (entry.may_end and _starts_something(text)):
            self._close_long(entry)
            return False
        entry.body.append(text)
        entry.size += len(text) + 1
        return True

    def _close_long(self, entry: _LongEntry) -> None:
        self._long = None
        self._record(entry.number, entry.opening._replace(message="\n".join(entry.body).rstrip("\n")))
        if not entry.may_end and any(map(parse_long_header, entry.body)):
            self._recorder.lose(f"{self._name}:{entry.number}", "the blank lines that end `-v long` records are gone")


def _starts_something(text: str) -> bool:
    if text.startswith("[ ") and STAMP.match(text, 2):
        return True
    return bool(MARKER.fullmatch(text) or _EOF_NOTICE.fullmatch(text) or (STAMP.match(text) and parse_line(text)))
