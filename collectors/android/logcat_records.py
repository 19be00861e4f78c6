"""Makes events of logcat's records, whatever they were read from, and notes what the log can vouch for."""

import re

from afteraction.collectors.android import logcat_adbd, logcat_kinds
from afteraction.collectors.android.logcat_layouts import Header, is_app
from afteraction.collectors.android.logcat_times import Moment
from afteraction.collectors.batches import Record
from afteraction.collectors.source import Gap, Notes
from afteraction.schemas import limits
from afteraction.schemas.times import SECOND_US

# This section of a bugreport is from before the last boot, so it vouches for nothing.
PREVIOUS_BOOT = "LAST LOGCAT"
CAPTURE_ADVICE = "capture it with `adb logcat -b all -v threadtime,epoch,usec,uid`"

_LOSS_TAGS = frozenset({"chatty", "liblog"})
_EXPIRED = re.compile(r"(?:uid=(?P<uid>\d{1,10})\b)?.*\bexpired? (?P<count>\d{1,10}) lines?")
_DROPPED = re.compile(r"(?P<count>\d{1,10})")
_AROUND_LOSS_US = SECOND_US
_LONGEST_COMMAND_LINES = 100_000
_NO_MOMENT: Moment = (None, False)


class Recorder:
    """Takes the records of one file in order, and collects their events in `rows` by line or entry number."""

    def __init__(self, notes: Notes) -> None:
        self.rows: dict[int, Record] = {}
        self.has_records = False
        self.section: str | None = None
        # The time of the last record that had one.
        self.previous = _NO_MOMENT
        self._notes = notes
        self._meanings = logcat_kinds.Meanings()
        self._watched_tags = self._meanings.tags | logcat_adbd.TAGS | _LOSS_TAGS
        self._open_loss: str | None = None
        self._request: logcat_adbd.Request | None = None
        self._echoes = logcat_adbd.Echoes()

    def watched_prefix(self, header: Header) -> str | None:
        """How a message must begin for `add` to make more of it than a `log` event. None if it never would."""
        if self._shows_events(header):
            return ""
        return logcat_kinds.PREFIXES.get(header.tag, "") if header.tag in self._watched_tags else None

    def attrs_of(self, header: Header) -> dict[str, object]:
        return header.attrs | {"section": self.section} if self.section else header.attrs

    def add(self, number: int, ref: str, header: Header, message: str, moment: Moment) -> None:
        time_us, monotonic = moment
        self.has_records = True
        self.rows[number] = Record(
            ref,
            "log",
            message,
            header.pid,
            attrs=self.attrs_of(header),
            device_time=None if monotonic else time_us,
            monotonic_s=time_us / SECOND_US if monotonic and time_us is not None else None,
        )
        if self._shows_events(header):
            self.saw_events_buffer()
        if header.tag in self._watched_tags:
            self._interpret(number, header, message, moment)
        if time_us is not None:
            if self._open_loss:
                self._close_loss(moment)
            self.previous = moment

    def saw_events_buffer(self) -> None:
        if self.section != PREVIOUS_BOOT:
            self._notes.aspects["events"] = None

    def lose(self, ref: str, reason: str) -> None:
        """Notes something unreadable, which leaves a gap between the records around it."""
        if self.section == PREVIOUS_BOOT:
            self._notes.remark(ref, reason)
            return
        self._notes.problem(ref, reason)
        self._open_loss = self._open_loss or f"{ref}: {reason}"

    def settled_before(self, next_number: int) -> int:
        """The number below which no row will change any more."""
        if self._request and not self._request.can_continue_at(next_number):
            self._close_request()
        return self._request.first_line if self._request else next_number

    def end_sequence(self) -> None:
        """Ends the file, or a section of a bugreport."""
        self._close_request()
        if self._open_loss:
            self._close_loss((None, self.previous[1]))
        self.previous = _NO_MOMENT

    def _shows_events(self, header: Header) -> bool:
        return "events" not in self._notes.aspects and logcat_kinds.is_event_tag(header)

    def _interpret(self, number: int, header: Header, message: str, moment: Moment) -> None:
        if header.tag in _LOSS_TAGS:
            self._reported_loss(number, header, message, moment)
        elif header.tag in logcat_adbd.TAGS:
            if not header.by_app:
                self._adbd(number, header, message, moment[0])
        elif meaning := self._meanings.of(header, message):
            self._retype(number, meaning.kind, meaning.attrs, app=meaning.app)

    def _retype(
        self, number: int, kind: str, attrs: dict[str, object], *, app: str | None = None, command: str | None = None
    ) -> None:
        row = self.rows[number]
        attrs = (row.attrs or {}) | attrs
        self.rows[number] = row._replace(kind=kind, app=app, process_command_line=command, attrs=attrs)

    def _reported_loss(self, number: int, header: Header, message: str, moment: Moment) -> None:
        match = (_EXPIRED if header.tag == "chatty" else _DROPPED).fullmatch(message)
        if not match:
            return
        self._retype(number, "log.loss", {"lines": int(match["count"])})
        named_uid = match.groupdict().get("uid")
        by_app = bool(named_uid and is_app(named_uid)) if header.by_app is None else header.by_app
        if by_app or self.section == PREVIOUS_BOOT:
            return
        time_us, monotonic = moment
        start_us = end_us = None
        if time_us is not None:
            start_us, end_us = time_us - _AROUND_LOSS_US, time_us + _AROUND_LOSS_US
            if header.tag == "chatty":
                previous_us = self._previous_us(monotonic=monotonic)
                start_us = None if previous_us is None else min(previous_us, time_us)
        reason = f"{self.rows[number].ref}: the log says that it dropped {match['count']} of its records"
        self._notes.gaps.append(Gap(start_us, end_us, reason, monotonic=monotonic))

    def _previous_us(self, *, monotonic: bool) -> int | None:
        return self.previous[0] if self.previous[1] == monotonic else None

    def _close_loss(self, moment: Moment) -> None:
        end_us, monotonic = moment
        start_us = self._previous_us(monotonic=monotonic)
        if start_us is not None and end_us is not None and end_us < start_us:
            start_us, end_us = end_us, start_us
        self._notes.gaps.append(Gap(start_us, end_us, self._open_loss or "", monotonic=monotonic))
        self._open_loss = None

    def _adbd(self, number: int, header: Header, message: str, time_us: int | None) -> None:
        earlier, request = self._request, logcat_adbd.request_in(number, header, message, time_us)
        # A line of a command can pose as a new request, with something that the shell runs in front.
        if earlier and earlier.is_continued_by(number, header, time_us) and not (request and request.has_inert_front):
            earlier.add(number, message)
            if earlier.size > limits.LINE_BYTES.value or number - earlier.first_line > _LONGEST_COMMAND_LINES:
                self.lose(self.rows[number].ref, "an adb command goes on for longer than adb allows")
                self._close_request()
        if request:
            self._close_request()
            self._request = request

    def _close_request(self) -> None:
        request, self._request = self._request, None
        if request is None:
            return
        command = request.command()
        # A restart is logged even when commands are not.
        if request.spelling != "restarting" and self.section != PREVIOUS_BOOT:
            self._notes.aspects.setdefault("adbd", self.rows[request.first_line].device_time)
        if not self._echoes.is_echo(request, command):
            self._retype(request.first_line, "adb.command", {"service": command.service}, command=command.command_line)
