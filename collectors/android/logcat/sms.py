"""Joins the radio buffer's lines about one outgoing SMS into one send.

A send leaves up to three kinds of line: an app's call of the telephony service, a request to the modem for each part
of the message, and the modem's reply to each request. A build may leave out any of them.
The requests: https://android.googlesource.com/platform/hardware/ril/+/main/include/telephony/ril.h
"""

import re
from collections import deque
from dataclasses import dataclass, field

from afteraction.schemas.times import SECOND_US

SERVICE_TAG = "SmsController"
MODEM_TAG = "RILJ"
TAGS = frozenset({SERVICE_TAG, MODEM_TAG})

_CALL = re.compile(
    r"(?P<method>send(?:Stored|Multipart|VisualVoicemail)*(?:Text|Data|Sms)\w*+)\b(?:.*?\bcaller=(?P<caller>[\w.]++))?"
)
_MODEM_LINE = re.compile(
    r"\[(?P<serial>\d{1,10})\](?P<direction>[<>]) (?:RIL_REQUEST_)?"
    r"(?P<request>(?:IMS_|CDMA_)?SEND_SMS)(?P<more>_EXPECT_MORE)?\b(?P<rest>.*)"
)
_ERROR = re.compile(r" error:? (?:[\w.]++: )?(?P<name>\w++)")
# The one error, by name and by number, after which the system sends the same part again by itself.
_RETRIED_ERRORS = ("SMS_SEND_FAIL_RETRY", "10")
_MOST_RETRIES = 3
# The longest pause between a call and its request, between two parts, or between an error and its retry.
_PAUSE_US = 30 * SECOND_US
# A send's event is held back while later lines can change it, so these bound what is held.
_MOST_LINES = 50_000
_MOST_OPEN_SENDS = 64


@dataclass
class Send:
    """One SMS on its way out, as far as the lines so far tell."""

    first_line: int
    last_us: int | None
    caller: str | None = None
    # The app's call said that the message is in several parts.
    is_multipart: bool = False
    request: str | None = None
    parts: int = 0
    expects_more: bool = False
    retries: int = 0
    retries_due: int = 0
    unanswered: set[str] = field(default_factory=set)
    errors: list[str] = field(default_factory=list)

    def attrs(self) -> dict[str, object]:
        """The attributes of its event. What the log does not tell is left out."""
        attrs: dict[str, object] = {}
        if self.caller:
            attrs["caller"] = self.caller
        if self.request:
            attrs["request"] = self.request
            attrs["parts"] = self.parts
            attrs["retries"] = self.retries
        if self.errors:
            attrs["failed"] = True
            attrs["error"] = self.errors[-1]
        elif self.request and not self.unanswered:
            attrs["failed"] = False
        return attrs

    def is_recent(self, time_us: int | None) -> bool:
        return time_us is None or self.last_us is None or abs(time_us - self.last_us) <= _PAUSE_US


class Sends:
    """Follows the sends of one log that are still under way."""

    def __init__(self) -> None:
        self._open: deque[Send] = deque()

    def take(self, number: int, tag: str, message: str, time_us: int | None) -> Send | None:
        """Gives the send that a line begins or tells more of, or None if the line is about something else."""
        self._forget_before(number)
        if tag == SERVICE_TAG:
            return self._take_call(number, message, time_us)
        line = _MODEM_LINE.match(message)
        if line is None:
            return None
        if line["direction"] == ">":
            return self._take_request(number, line, time_us)
        return self._take_reply(line, time_us)

    def settled_before(self, next_number: int) -> int:
        """The number of the first line whose send can still change."""
        self._forget_before(next_number)
        return self._open[0].first_line if self._open else next_number

    def _forget_before(self, number: int) -> None:
        while self._open and number - self._open[0].first_line > _MOST_LINES:
            self._open.popleft()

    def _begin(self, number: int, time_us: int | None) -> Send:
        if len(self._open) == _MOST_OPEN_SENDS:
            self._open.popleft()
        self._open.append(Send(number, time_us))
        return self._open[-1]

    def _take_call(self, number: int, message: str, time_us: int | None) -> Send | None:
        call = _CALL.match(message)
        if call is None or call["caller"] is None:
            return None
        send = self._begin(number, time_us)
        send.caller = call["caller"]
        send.is_multipart = "Multipart" in call["method"]
        return send

    def _take_request(self, number: int, line: re.Match[str], time_us: int | None) -> Send:
        send = self._send_awaiting_request(time_us) or self._begin(number, time_us)
        if send.retries_due:
            send.retries_due -= 1
            send.retries += 1
            send.errors.pop()
        else:
            send.parts += 1
            send.expects_more = bool(line["more"])
        send.request = line["request"]
        send.unanswered.add(line["serial"])
        send.last_us = time_us
        return send

    def _send_awaiting_request(self, time_us: int | None) -> Send | None:
        recent = [send for send in self._open if send.is_recent(time_us)]
        for send in recent:
            if send.expects_more:
                return send
        for send in recent:
            if not send.parts:
                return send
        for send in recent:
            if send.retries_due:
                return send
        # Over IMS no request says that more parts follow. Only the call tells that there are several.
        if recent and recent[-1].is_multipart and recent[-1].request == "IMS_SEND_SMS":
            return recent[-1]
        return None

    def _take_reply(self, line: re.Match[str], time_us: int | None) -> Send | None:
        for send in self._open:
            if line["serial"] not in send.unanswered:
                continue
            send.unanswered.remove(line["serial"])
            send.last_us = time_us
            if error := _ERROR.match(line["rest"]):
                send.errors.append(error["name"])
                if error["name"] in _RETRIED_ERRORS and send.retries < _MOST_RETRIES * send.parts:
                    send.retries_due += 1
            return send
        return None
