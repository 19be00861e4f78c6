"""Finds the raw record that a `ref` names, for showing to a person. Secrets are left out here too."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import orjson

from afteraction.collectors import registry
from afteraction.collectors.android.logcat import bugreport
from afteraction.collectors.json_records import decode_at
from afteraction.collectors.source import Notes, Source
from afteraction.collectors.sqlite import open_database
from afteraction.collectors.streams import text_blocks
from afteraction.collectors.trajectories import inspect_archive
from afteraction.schemas import limits
from afteraction.schemas.errors import Unreadable
from afteraction.schemas.values import public_url

_IN_TEXT = re.compile(r"(/.*?)?:([0-9]+)(?::([0-9]+))?(?:#(.*))?")
_IN_SAMPLE = re.compile(r"/(samples/.*\.json):1(?:#(/.*))?", re.DOTALL)
_NUMBERED = re.compile(r"#([0-9]+)")
_IN_DATABASE = re.compile(r"#([^/].*)/(-?[0-9]+)")
_SECRET_KEYS = frozenset(
    {"env", "cookies", "headers", "postData", "queryString", "_webSocketMessages", "redirectURL", "_initiator"}
)
_SQUID_HEADER_DUMP = re.compile(r"(?<=\s)\[[A-Za-z-]+: .*\] \[.*")
_URL = re.compile(r"""https?://[^\s"'\\<]+""")
_LONGEST = 4000


def raw_records(source: Source, refs: Sequence[str]) -> dict[str, str]:
    """The text of those refs that can be found in the file. Each starts with `source.name`."""
    rows: dict[str, re.Match[str]] = {}
    numbers: dict[str, int] = {}
    lines: dict[str, re.Match[str]] = {}
    in_samples: dict[str, re.Match[str]] = {}
    for ref in refs:
        place = ref.removeprefix(source.name)
        if place.startswith("#/"):
            place = f":1{place}"
        if in_sample := _IN_SAMPLE.fullmatch(place):
            in_samples[ref] = in_sample
        elif row := _IN_DATABASE.fullmatch(place):
            rows[ref] = row
        elif number := _NUMBERED.fullmatch(place):
            numbers[ref] = int(number[1])
        elif line := _IN_TEXT.fullmatch(place):
            lines[ref] = line

    found: dict[str, str | None] = {}
    with suppress(Unreadable):
        if rows:
            found |= _database_rows(source, rows)
        if in_samples:
            found |= _sample_records(source, in_samples)
        for ref, position in numbers.items():
            found[ref] = _numbered_record(source, position)
        if lines:
            is_zipped = any(line[1] for line in lines.values())
            with _text_of(source, is_zipped=is_zipped) as text_source:
                found |= dict(_text_records(text_source, lines))

    shown = {}
    for ref, text in found.items():
        if text:
            shown[ref] = _shortened(text if ref in rows else _URL.sub(_safe_url, text))
    return shown


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST else f"{text[:_LONGEST]}…"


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


def _sample_records(source: Source, wanted: dict[str, re.Match[str]]) -> dict[str, str | None]:
    """Records inside the samples of an Inspect archive."""
    found = {}
    for member in {match[1] for match in wanted.values()}:
        sample = inspect_archive.load(source, member)
        for ref, match in wanted.items():
            if match[1] == member:
                found[ref] = _pointed_at(sample, match[2])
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
    # The document that pointers lead into is parsed once, however many they are.
    document_place, document = None, None
    for ref, match in pending:
        line, column, pointer = int(match[2]), int(match[3] or 1), match[4]
        if pointer and document_place == (line, column):
            yield ref, _pointed_at(document, pointer)
            continue
        while line >= first_line + text.count("\n") + (bool(text) and not text.endswith("\n")):
            if (block := next(blocks, None)) is None:
                return
            text, first_line = block.data.decode(), block.first_line
        text, first_line = text.split("\n", line - first_line)[-1], line
        # A record may run on into the next block, and a pointer's document to the end of the file.
        while (pointer or len(text) < 1 << 20) and (block := next(blocks, None)):
            text += block.data.decode()
        if pointer:
            document_place, document = (line, column), _value_at(text, column - 1)
            yield ref, _pointed_at(document, pointer)
        else:
            yield ref, _record_at(text, column - 1)


def _value_at(text: str, start: int) -> Any:
    """The JSON value that starts there, after any blanks. None if it cannot be parsed."""
    try:
        return decode_at(text[start:].lstrip(), 0)[0]
    except ValueError:
        return None


def _pointed_at(value: Any, pointer: str | None) -> str | None:
    # What cannot be parsed cannot be cleaned.
    if value is None:
        return None
    try:
        for step in (pointer or "").split("/")[1:]:
            value = value[int(step) if isinstance(value, list) else step.replace("~1", "/").replace("~0", "~")]
        return orjson.dumps(_without_secrets(value)).decode()
    except (ValueError, LookupError, TypeError, RecursionError):
        return None


def _record_at(text: str, start: int) -> str | None:
    end = text.find("\n", start)
    line = text[start : end if end >= 0 else None]
    if line.lstrip().startswith("{"):
        return _pointed_at(_value_at(text, start), None)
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
