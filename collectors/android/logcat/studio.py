"""Reads the JSON file that Android Studio exports from its Logcat window."""

import re
from itertools import count
from typing import Any

from afteraction.collectors.android.logcat.layouts import Header, header_of
from afteraction.collectors.android.logcat.records import Recorder
from afteraction.collectors.android.logcat.text import MARKER
from afteraction.collectors.json_records import Damage, json_records
from afteraction.collectors.source import Notes, Source
from afteraction.schemas import times
from afteraction.schemas.errors import Unreadable

_OPENING = re.compile(r'^[ \t]*+\{\s*+"(?:metadata|logcatMessages)"\s*+:', re.MULTILINE)
_LEVELS = ("VERBOSE", "DEBUG", "INFO", "WARN", "ERROR", "ASSERT")


def is_export(head: str) -> bool:
    """Whether a text begins as an export does."""
    return '"logcatMessages"' in head and _OPENING.search(head) is not None


def read_export(source: Source, notes: Notes, recorder: Recorder) -> None:
    """Gives each entry of the export to the recorder."""
    numbers = count(1)
    for ref, document in json_records(source, notes):
        entries = None if isinstance(document, Damage) else document.get("logcatMessages")
        if isinstance(entries, list):
            for index, entry in enumerate(entries):
                _read_entry(next(numbers), f"{ref}#/logcatMessages/{index}", entry, recorder, notes)
            continue
        reason = document.reason if isinstance(document, Damage) else "it has no list of messages"
        if not recorder.has_records:
            raise Unreadable(f"{ref}: the Android Studio export cannot be read: {reason}; export it again")
        recorder.lose(ref, reason)
    recorder.end_sequence()


def _read_entry(number: int, ref: str, entry: Any, recorder: Recorder, notes: Notes) -> None:
    try:
        message = _text(entry["message"])
        fields = entry["header"]
        seconds = _whole(fields["timestamp"]["seconds"])
        nanos = _whole(fields["timestamp"].get("nanos", 0))
        time_us = times.from_unix(seconds * times.SECOND_US + nanos // 1000, 1)
        marker = MARKER.fullmatch(message) if seconds == 0 else None
        header = None if marker else _header(fields)
    except (KeyError, TypeError, ValueError):
        recorder.lose(ref, "the entry lacks its message, header or time, or one is of the wrong type")
        return
    if header:
        if "level" not in header.attrs:
            notes.remark(ref, "the entry's logLevel is not known, so `level` is null")
        recorder.add(number, ref, header, message, (time_us if seconds else None, False))
    elif marker:
        recorder.saw_buffer(marker["buffer"])


def _header(fields: dict[str, Any]) -> Header:
    level = fields["logLevel"][0] if fields["logLevel"] in _LEVELS else None
    package = _text(fields.get("applicationId") or "")
    pid, tid = _whole(fields["pid"]), _whole(fields["tid"])
    return header_of(level, _text(fields["tag"]), pid, tid, None, None if package in ("", "?") else package)


def _whole(value: Any) -> int:
    if type(value) is not int or abs(value) >= 2**63:
        raise TypeError("not a whole number")
    return value


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError("not text")
    return value
