"""Splits one line of logcat output into its parts, in any `-v` layout or as Android Studio copies it.

The layouts: https://developer.android.com/tools/logcat#outputFormat
"""

import re
from functools import lru_cache
from typing import Any, NamedTuple

# Up to the last two digits of the seconds, those digits, the fraction and the zone.
_STAMP = (
    r"(?P<minute>(?:\d{4}-)?\d\d-\d\d \d\d:\d\d:(?=[0-5]\d\.)| {0,18}\d{0,10}?)"
    r"(?P<seconds>\d\d?)\.(?P<fraction>\d{9}|\d{6}|\d{3})(?P<zone> [+-]\d{4})?(?= )"
)
_UID = r"(?P<uid>\w{1,16})"
_PID = r" *+(?P<pid>\d{1,10})"
# Android 4.0 and older print thread ids in hex in some layouts.
_TID = r" *+(?P<tid>0x[0-9a-f]{1,8}|\d{1,10})"
_LEVEL = r"(?P<level>[VDIWEFA])"
_TAG = r"(?P<tag>.{0,256}?)"
_OWNER = rf"(?: *+{_UID}:)?{_PID}"
_MESSAGE = r"(?: |$)(?P<message>.*)"
_PADDING = r" {1,128}+"
_LONGEST_HEADER = 320
_FIRST_APP_ID = 10_000
_IDS_PER_USER = 100_000


def _compiled(*patterns: str) -> tuple[re.Pattern[str], ...]:
    return tuple(re.compile(pattern, re.ASCII) for pattern in patterns)


STAMP = re.compile(_STAMP, re.ASCII)
_PLAIN_HEADERS = _compiled(
    rf"(?: ++{_UID})?? {_PID} {_TID} {_LEVEL} (?P<tag>.*)",  # threadtime
    rf" {_LEVEL}/{_TAG}\({_OWNER}\)",  # time
)
_AFTER_STAMP = _compiled(
    rf" {_LEVEL}/{_TAG}\({_OWNER}\):{_MESSAGE}",  # time, with a colon in the tag or after a uid
    rf" {_PID}-{_TID}/(?P<package>\S++) {_LEVEL}/{_TAG}:{_MESSAGE}",  # old Android Studio
    rf" {_PID}-{_TID} {_TAG}{_PADDING}(?P<package>\S{{1,256}}+){_PADDING}{_LEVEL}(?:  | ?$)(?P<message>.*)",  # new
)
_WITHOUT_STAMP = _compiled(
    rf"{_LEVEL}/{_TAG}\({_OWNER}\):{_MESSAGE}",  # brief
    rf"{_LEVEL}/(?P<tag>(?:(?!: ).){{8,256}}?):{_MESSAGE}",  # tag
    rf"{_LEVEL}\({_OWNER}\) (?=.*\)$)(?P<message>.*)  \({_TAG}\)",  # process
    rf"{_LEVEL}\({_OWNER}:{_TID}\){_MESSAGE}",  # thread
)
(_LONG_HEADER,) = _compiled(rf" {_OWNER}:{_TID} {_LEVEL}/{_TAG} \]")
_STUDIO_IDS = re.compile(r" ++\d++-\d")
_APP_USER_NAME = re.compile(r"u\d+_[ai]\d+")


class Header(NamedTuple):
    """Who wrote a record. Equal headers are shared, so `attrs` must not be changed."""

    tag: str | None
    pid: int | None
    tid: int | None
    # Written by an ordinary app. None if the layout shows no uid.
    by_app: bool | None
    attrs: dict[str, Any]


class Line(NamedTuple):
    """One record, split into its parts. Some layouts have no stamp."""

    stamp: re.Match[str] | None
    header: Header
    message: str


def is_app(uid: str) -> bool:
    """Whether a uid, as a number or a name, is that of an ordinary app of any user."""
    if uid.isdecimal():
        return int(uid) % _IDS_PER_USER >= _FIRST_APP_ID
    return _APP_USER_NAME.fullmatch(uid) is not None


def header_of(
    level: str | None, tag: str | None, pid: int | None, tid: int | None, uid: str | None, package: str | None
) -> Header:
    """A header from its parts. Android Studio calls the level `A` that logcat calls `F`."""
    if level == "A":
        level = "F"
    fields = {"level": level, "tag": tag, "tid": tid, "uid": uid, "package": package}
    attrs = {name: value for name, value in fields.items() if value is not None}
    by_app = is_app(uid) if uid else None
    return Header(tag, pid, tid, by_app, attrs)


def _matched_header(match: re.Match[str]) -> Header:
    fields = match.groupdict()
    tag, pid, tid, package = map(fields.get, ("tag", "pid", "tid", "package"))
    return header_of(
        fields["level"],
        tag and tag.strip(" "),
        int(pid) if pid else None,
        int(tid, 16 if "x" in tid else 10) if tid else None,
        fields.get("uid"),
        None if package == "?" else package,
    )


def plain_header(text: str) -> Header | None:
    """The header of the `threadtime` or `time` layout: the text between the stamp and the first `: `."""
    return _cached_header(text) if len(text) <= _LONGEST_HEADER else None


@lru_cache(maxsize=16_384)
def _cached_header(text: str) -> Header | None:
    match = _PLAIN_HEADERS[0].fullmatch(text) or _PLAIN_HEADERS[1].fullmatch(text)
    return _matched_header(match) if match else None


def parse_line(text: str) -> Line | None:
    """A record of one line, or None if the text is in no layout."""
    stamp = STAMP.match(text)
    rest = text[stamp.end() :] if stamp else text
    if stamp:
        front, separator, message = rest.partition(": ")
        # An editor that trims lines leaves an empty message without the space before it.
        if (separator or front.endswith(":")) and (header := plain_header(front if separator else front[:-1])):
            return Line(stamp, header, message)
    for pattern in _AFTER_STAMP if stamp else _WITHOUT_STAMP:
        if match := pattern.fullmatch(rest):
            return Line(stamp, _matched_header(match), match["message"])
    return None


def parse_long_header(text: str) -> Line | None:
    """The line that opens a record of the `long` layout, with no message yet."""
    stamp = STAMP.match(text, 2) if text.startswith("[ ") else None
    match = _LONG_HEADER.fullmatch(text, stamp.end()) if stamp else None
    return Line(stamp, _matched_header(match), "") if match else None


def is_from_studio(text: str, line: Line) -> bool:
    """Whether the line is in a layout of Android Studio, which indents the further lines of a message."""
    return line.stamp is not None and _STUDIO_IDS.match(text, line.stamp.end()) is not None
