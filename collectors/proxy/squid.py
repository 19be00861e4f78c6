"""Reads Squid access logs in the native, common and combined formats, bare or behind a syslog prefix.

A line is written, and stamped, when its request or tunnel ends.
https://wiki.squid-cache.org/Features/LogFormat
"""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from afteraction.collectors.batches import Record
from afteraction.collectors.proxy.requests import Request
from afteraction.collectors.source import Gap, Notes, Source
from afteraction.collectors.streams import numbered_lines
from afteraction.schemas import times
from afteraction.schemas.errors import Unreadable

_NATIVE = re.compile(
    r"(?P<seconds>[0-9]{9,10})\.(?P<ms>[0-9]{3}) (?P<elapsed>-?[0-9]{1,12}) (?P<client>\S+) "
    r"(?P<result>[A-Z_]+)/(?P<status>[0-9]{1,3}|-) (?P<bytes>[0-9]{1,15}|-) (?P<method>\S+) (?P<url>\S.*?) "
    r"(?P<user>\S+) [A-Z][A-Z0-9_]*/(?P<server>\S+) \S"
)
_STAMP = r"\[([0-9]{2})/([A-Z][a-z]{2})/([0-9]{4}):([0-9:]{8}) ([+-][0-9]{4})\]"
_COMMON = re.compile(
    rf'{_STAMP} "(?P<method>\S+) (?P<url>.*?)(?: [A-Z]+/[0-9.]+)?" (?P<status>[0-9]{{1,3}}) (?P<bytes>[0-9]{{1,15}}|-)'
    r"(?= |$)"
)
_CLIENT_AND_USER = re.compile(r"(\S+) \S+ (\S+) (?=\[)")
_RESULT = re.compile(r"([A-Z_]+):[A-Z0-9_]+")
_SYSLOG_PREFIX = re.compile(
    r"<[0-9]{1,3}>1 (?:\S+ ){5}(?:-|(?:\[[^\]]*\])+) "
    r"|(?:<[0-9]{1,3}> ?)?(?:(?:[A-Z][a-z]{2} [0-9]{1,2} (?:[0-9]{4} )?[0-9:.]{8,}|[0-9-]{10}T\S+) (?:\S+ )??)?"
    r"[A-Za-z(][\w()./-]*(?:\[[0-9]+\])?: "
    r"|<[0-9]{1,3}> ?"
)
_RECORD_START = re.compile(rf'[0-9]\.[0-9]{{3}} -?[0-9]+ \S+ [A-Z_]+/[0-9]{{3}} |{_STAMP} "')
_PIECE_OF_RECORD = re.compile(rf"^[0-9]{{9}}|{_STAMP}|\b(?:TCP|HIER)_[A-Z]|\b(?:DIRECT|NONE)/")
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_LINES_TO_RECOGNISE = 20
_UNREADABLE = "not a line of Squid's native, common or combined format, or one that is cut short"


class _Line(NamedTuple):
    request: Request
    ended_us: int
    resolution_ms: int


def recognises(start: str) -> bool:
    """Whether one of the first lines of a text is a line of Squid's."""
    lines = start.split("\n", _LINES_TO_RECOGNISE)[:_LINES_TO_RECOGNISE]
    return any(_parse(" ".join(line.split())) for line in lines)


def records(source: Source, notes: Notes) -> Iterator[Record]:
    """Gives one record for each line of the log."""
    preamble: list[int] = []
    first_lost: str | None = None
    recognised = False
    for number, written in numbered_lines(source, notes):
        text, ref = " ".join(written.split()), f"{source.name}:{number}"
        if not text:
            continue
        line = _parse(text)
        if not line and not recognised and not _PIECE_OF_RECORD.search(text):
            preamble.append(number)
            continue
        # A writer that was killed leaves half a line, into which the next one runs.
        if not line or len(_RECORD_START.findall(text)) > 1:
            notes.problem(ref, "another record runs into this line" if line else _UNREADABLE)
            first_lost = first_lost or ref
        elif first_lost:
            # A lost request may have lasted any time, but it began before this one ended.
            notes.gaps.append(Gap(None, line.ended_us + line.resolution_ms * 1000, f"{first_lost}: {_UNREADABLE}"))
            first_lost = None
        if line:
            recognised, notes.resolution_ms = True, max(notes.resolution_ms, line.resolution_ms)
            yield line.request.record(ref)
    if not recognised:
        raise Unreadable(
            f"{source.name} is not a HAR file, a mitmproxy flow file or a Squid access log; check its kind, "
            "or have Squid log in its `squid`, `common` or `combined` format"
        )
    if first_lost:
        notes.gaps.append(Gap(None, None, f"{first_lost}: {_UNREADABLE}"))
    for number in preamble:
        notes.remark(f"{source.name}:{number}", "text above the first record was passed over")


def _parse(text: str) -> _Line | None:
    """Reads a line whose runs of spaces have been made single."""
    if prefix := _SYSLOG_PREFIX.match(text):
        text = text[prefix.end() :]
    try:
        return _native(text) or _common(text)
    except ValueError:
        return None


def _native(text: str) -> _Line | None:
    fields = _NATIVE.match(text)
    if not fields:
        return None
    ended_ms, elapsed_ms = int(fields["seconds"] + fields["ms"]), int(fields["elapsed"])
    # The elapsed time is negative if the clock was set back meanwhile.
    request = _request(fields, times.from_unix(ended_ms - max(elapsed_ms, 0), 1000))
    request.duration_ms = elapsed_ms if elapsed_ms >= 0 else None
    request.client, request.user, request.server = (_given(fields[name]) for name in ("client", "user", "server"))
    request.result = fields["result"]
    return _Line(request, times.from_unix(ended_ms, 1000), 1)


def _common(text: str) -> _Line | None:
    # Quotes in the two quoted headers are not escaped, so the line is read from both ends.
    body, _, last_word = _without_header_dumps(text).rpartition(" ")
    result, who = _RESULT.fullmatch(last_word), _CLIENT_AND_USER.match(body)
    fields = _COMMON.match(body, who.end()) if who else None
    if not result or not who or not fields:
        return None
    day, month, year, clock, offset = fields.groups()[:5]
    ended = datetime.fromisoformat(f"{year}-{_MONTHS.index(month) + 1:02}-{day}T{clock}{offset}")
    request = _request(fields, times.from_datetime(ended))
    request.client, request.user, request.result = _given(who[1]), _given(who[2]), result[1]
    _, separator, user_agent = body[fields.end() :].rpartition('" "')
    request.user_agent = _given(user_agent.removesuffix('"')) if separator else None
    return _Line(request, request.started_us, 1000)


def _without_header_dumps(text: str) -> str:
    """Drops what `log_mime_hdrs` appends: two dumps in brackets, inside which brackets are escaped."""
    return text.rsplit(" [", 2)[0] if text.endswith("]") else text


def _request(fields: re.Match[str], started_us: int) -> Request:
    url = fields["url"]
    is_placeholder = url == "-" or url.startswith("error:")
    return Request(
        started_us=started_us,
        kind="log" if is_placeholder else "http.request",
        method=None if fields["method"] == "NONE" else _given(fields["method"]),
        target=None if is_placeholder else url,
        error=_given(url.removeprefix("error:")) if is_placeholder else None,
        status=_number(fields["status"]),
        reply_bytes=_number(fields["bytes"]),
    )


def _given(field: str) -> str | None:
    return None if field == "-" else field


def _number(field: str) -> int | None:
    return None if field == "-" else int(field)
