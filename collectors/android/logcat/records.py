"""Makes events of logcat's records, whatever they were read from, and notes what the log can vouch for."""

import re

from afteraction.collectors.android.logcat import adbd, kinds, sms
from afteraction.collectors.android.logcat.layouts import Header, is_app
from afteraction.collectors.android.logcat.times import Moment
from afteraction.collectors.batches import Record
from afteraction.collectors.source import Gap, Notes
from afteraction.schemas import limits
from afteraction.schemas.times import SECOND_US

# This section of a bugreport is from before the last boot, so it vouches for nothing.
PREVIOUS_BOOT = "LAST LOGCAT"
CAPTURE_ADVICE = "capture it with `adb logcat -b all -v threadtime,epoch,usec,uid`"

# The buffers that must be asked for. Each is an aspect of the log.
_OPTIONAL_BUFFERS = ("events", "radio")
# Busy tags, each with a text that its few telling messages contain.
_TELLING_TEXTS: dict[str | None, str] = {
    "ActivityManager": "START ",
    "ActivityTaskManager": "START ",
    "sysui_multi_action": "[757,1590",
    sms.MODEM_TAG: "SEND_SMS",
}
_LOSS_TAGS = frozenset({"chatty", "liblog"})
_EXPIRED = re.compile(r"(?:uid=(?P<uid>\d{1,10})\b)?.*\bexpired? (?P<count>\d{1,10}) lines?")
_DROPPED = re.compile(r"(?P<count>\d{1,10})")
_AROUND_LOSS_US = SECOND_US
_LONGEST_COMMAND_LINES = 100_000
_NO_MOMENT: Moment = (None, False)


class Recorder:
    """Takes the records of one file in order, and collects their events in `rows` by line or entry number."""

    def __init__(self, notes: Notes, opening_marker: str | None) -> None:
        self.rows: dict[int, Record] = {}
        self.has_records = False
        self.section: str | None = None
        # The time of the last record that had one.
        self.previous = _NO_MOMENT
        # The token of the opening marker, until that is read. logcat first replays what its buffers still hold.
        self.awaited_marker = opening_marker
        self.marker_ref: str | None = None
        self._notes = notes
        self._meanings = kinds.Meanings()
        self._watched_tags = self._meanings.tags | adbd.TAGS | sms.TAGS | _LOSS_TAGS
        self._open_loss: str | None = None
        self._request: adbd.Request | None = None
        self._echoes = adbd.Echoes()
        self._sends = sms.Sends()

    def telling_text(self, header: Header) -> str | None:
        """What a message must contain for `add` to make more of it than a `log` event. None if it never would."""
        if self._new_buffer(header):
            return ""
        if header.tag in self._watched_tags:
            return _TELLING_TEXTS.get(header.tag, "")
        return None

    def attrs_of(self, header: Header) -> dict[str, object]:
        if self.section:
            return header.attrs | {"section": self.section}
        return header.attrs

    def add(self, number: int, ref: str, header: Header, message: str, moment: Moment) -> None:
        """Takes the next record of the file."""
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
        self.saw_buffer(self._new_buffer(header))
        if header.tag in self._watched_tags:
            self._interpret(number, header, message, moment)
        if time_us is not None:
            if self._open_loss:
                self._close_loss(moment)
            self.previous = moment

    def saw_buffer(self, buffer: str | None) -> None:
        """Notes that a buffer was captured. Replayed lines show that too: one logcat reads the same ones throughout."""
        if buffer in _OPTIONAL_BUFFERS and self.section != PREVIOUS_BOOT:
            self._notes.aspects[buffer] = None

    def lose(self, ref: str, reason: str) -> None:
        """Notes something unreadable, which leaves a gap between the records around it."""
        if self.section == PREVIOUS_BOOT or self.awaited_marker:
            self._notes.remark(ref, reason)
            return
        self._notes.problem(ref, reason)
        self._open_loss = self._open_loss or f"{ref}: {reason}"

    def settled_before(self, next_number: int) -> int:
        """The number below which no row will change any more."""
        if self._request and not self._request.can_continue_at(next_number):
            self._close_request()
        settled = self._sends.settled_before(next_number)
        if self._request:
            return min(settled, self._request.first_line)
        return settled

    def end_sequence(self) -> None:
        """Ends the file, or a section of a bugreport."""
        self._close_request()
        self._sends = sms.Sends()
        if self._open_loss:
            self._close_loss((None, self.previous[1]))
        self.previous = _NO_MOMENT

    def _new_buffer(self, header: Header) -> str | None:
        """The buffer that a record proves to be there, unless that is known already."""
        aspects = self._notes.aspects
        if "events" in aspects and "radio" in aspects:
            return None
        buffer = kinds.buffer_shown_by(header)
        return None if buffer in aspects else buffer

    def _interpret(self, number: int, header: Header, message: str, moment: Moment) -> None:
        time_us, _ = moment
        if self.awaited_marker:
            self._take_replayed(number, header, message, self.awaited_marker)
        elif header.tag in _LOSS_TAGS:
            self._reported_loss(number, header, message, moment)
        elif header.tag in adbd.TAGS:
            if not header.by_app:
                self._adbd(number, header, message, time_us)
        elif header.tag in sms.TAGS:
            if not header.by_app:
                self._sms(number, header.tag, message, time_us)
        elif meaning := self._meanings.of(header, message):
            self._retype(number, meaning.kind, meaning.attrs, app=meaning.app)

    def _take_replayed(self, number: int, header: Header, message: str, token: str) -> None:
        """Takes a record that may be of an earlier episode. It stays a `log` event, unless it is the opening marker."""
        if header.tag in adbd.TAGS:
            # adbd logs the command that writes the marker just before the marker itself.
            if token in message and not header.by_app and adbd.request_in(number, header, message, None):
                self._notes.aspects["adbd"] = None
        elif header.tag in self._meanings.tags:
            # An activity that was started earlier is still named by its token later, so every meaning is read.
            meaning = self._meanings.of(header, message)
            if meaning and meaning.attrs == {"marker": "open", "token": token}:
                self._retype(number, meaning.kind, meaning.attrs)
                self.awaited_marker = None
                self.marker_ref = self.rows[number].ref
                self._notes.before_marker_lines = number

    def _sms(self, number: int, tag: str, message: str, time_us: int | None) -> None:
        send = self._sends.take(number, tag, message, time_us)
        if send is None:
            return
        row = self.rows[send.first_line]
        # A retry takes back the failure that an earlier line gave.
        kept = {name: value for name, value in (row.attrs or {}).items() if name not in ("failed", "error")}
        self.rows[send.first_line] = row._replace(kind="sms.send", app=send.caller, attrs=kept | send.attrs())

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
        by_app = header.by_app
        if by_app is None and named_uid:
            by_app = is_app(named_uid)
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
        earlier = self._request
        request = adbd.request_in(number, header, message, time_us)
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
