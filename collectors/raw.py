"""Finds the raw record that a `ref` names, for showing to a person. Secrets are left out here too."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import orjson

from afteraction.collectors import registry
from afteraction.collectors.android.logcat import bugreport
from afteraction.collectors.json_records import decode_at
from afteraction.collectors.source import Notes, Source
from afteraction.collectors.sqlite import open_database
from afteraction.collectors.streams import text_blocks
from afteraction.schemas import limits
from afteraction.schemas.errors import Unreadable
from afteraction.schemas.values import public_url

_IN_TEXT = re.compile(r"(/.*?)?:([0-9]+)(?::([0-9]+))?(?:#(.*))?")
_IN_DATABASE = re.compile(r"#([^/].*)/(-?[0-9]+)")
_SECRET_KEYS = frozenset(
    {"env", "cookies", "headers", "postData", "queryString", "_webSocketMessages", "redirectURL", "_initiator"}
)
_SQUID_HEADER_DUMP = re.compile(r"(?<=\s)\[[A-Za-z-]+: .*\] \[.*")
_URL = re.compile(r"""https?://[^\s"'\\<]+""")
_LONGEST = 4000


def raw_records(source: Source, refs: Sequence[str]) -> dict[str, str]:
    """The text of those refs that can be found in the file. Each starts with `source.name`."""
    places = {ref: ref.removeprefix(source.name) for ref in refs}
    found: dict[str, str | None] = {}
    try:
        if rows := {ref: match for ref, place in places.items() if (match := _IN_DATABASE.fullmatch(place))}:
            found |= _database_rows(source, rows)
        for ref, place in places.items():
            if re.fullmatch("#[0-9]+", place):
                found[ref] = _numbered_record(source, int(place[1:]))
        places = {ref: f":1{place}" if place.startswith("#/") else place for ref, place in places.items()}
        if lines := {ref: match for ref, place in places.items() if (match := _IN_TEXT.fullmatch(place))}:
            with _text_of(source, is_zipped=any(match[1] for match in lines.values())) as text_source:
                found |= dict(_text_records(text_source, lines))
    except Unreadable:
        pass
    found = {
        ref: text if _IN_DATABASE.fullmatch(places[ref]) else _URL.sub(_safe_url, text or "")
        for ref, text in found.items()
    }
    return {ref: text if len(text) <= _LONGEST else f"{text[:_LONGEST]}…" for ref, text in found.items() if text}


def _safe_url(found: re.Match[str]) -> str:
    cleaned = public_url(found[0])
    return found[0] if cleaned == found[0].partition("#")[0] else cleaned


def _database_rows(source: Source, wanted: dict[str, re.Match[str]]) -> dict[str, str]:
    found = {}
    with open_database(source.path, source.name, Notes()) as database:
        for table in {match[1] for match in wanted.values() if database.has(match[1])}:
            columns = database.column_names(table)
            for fields in database.rows(table, columns):
                if fields.ref in wanted:
                    values = {name: value for name in columns if (value := fields.value(name)) is not None}
                    found[fields.ref] = orjson.dumps(values, default=lambda blob: f"<{len(blob)} bytes>").decode()
    return found


def _numbered_record(source: Source, number: int) -> str | None:
    kind = registry.detect(source)
    show = getattr(registry.reader_of(kind), "raw_record", None) if kind else None
    return show(source, number) if show else None


@contextmanager
def _text_of(source: Source, *, is_zipped: bool) -> Iterator[Source]:
    if is_zipped:
        with bugreport.unzipped(source) as report:
            yield report
    else:
        yield source


def _text_records(source: Source, wanted: dict[str, re.Match[str]]) -> Iterator[tuple[str, str | None]]:
    pending = sorted(wanted.items(), key=lambda item: int(item[1][2]))
    blocks = text_blocks(source, Notes(), line_limit=limits.DOCUMENT_BYTES)
    text, first_line = "", 1
    for ref, match in pending:
        line, column, pointer = int(match[2]), int(match[3] or 1), match[4]
        while line >= first_line + text.count("\n") + (bool(text) and not text.endswith("\n")):
            if (block := next(blocks, None)) is None:
                return
            text, first_line = block.data.decode(), block.first_line
        text, first_line = text.split("\n", line - first_line)[-1], line
        # A record may run on into the next block, and a pointer's document to the end of the file.
        while (pointer or len(text) < 1 << 20) and (block := next(blocks, None)):
            text += block.data.decode()
        yield ref, _record_at(text, column - 1, pointer)


def _record_at(text: str, start: int, pointer: str | None) -> str | None:
    end = text.find("\n", start)
    line = text[start : end if end >= 0 else None]
    if line.lstrip().startswith("{") or pointer:
        try:
            value, _ = decode_at(text, start + len(line) - len(line.lstrip()))
            for step in (pointer or "").split("/")[1:]:
                value = value[int(step) if isinstance(value, list) else step.replace("~1", "/").replace("~0", "~")]
            return orjson.dumps(_without_secrets(value)).decode()
        except (ValueError, LookupError, TypeError):
            # What cannot be parsed cannot be cleaned.
            return None
    if "<Event" in line and (close := text.find("</Event>", start, start + (1 << 20))) >= 0:
        return text[start : close + len("</Event>")]
    if line.startswith("[ ") and line.endswith(" ]"):
        return text[start : start + _LONGEST].partition("\n\n")[0]
    return _SQUID_HEADER_DUMP.sub("[headers left out]", line)


def _without_secrets(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_secrets(item) for item in value]
    if not isinstance(value, dict):
        return value
    hidden = _SECRET_KEYS | ({"content"} if "headers" in value else set())
    return {key: "(left out)" if key in hidden else _without_secrets(item) for key, item in value.items()}
