"""Finds the raw record that a `ref` names, for showing to a person. Secrets are left out here too."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import orjson

from afteraction.collectors import playwright, registry
from afteraction.collectors.android.logcat import bugreport
from afteraction.collectors.generic.xml_text import declares_encoding, in_declared_encoding
from afteraction.collectors.json_spans import JsonText
from afteraction.collectors.source import Notes, Source
from afteraction.collectors.sqlite import open_database
from afteraction.collectors.streams import text_blocks
from afteraction.collectors.trajectories import inspect_archive
from afteraction.schemas import limits
from afteraction.schemas.errors import Unreadable
from afteraction.schemas.values import public_url

_IN_TEXT = re.compile(r"(/.*?)?:([0-9]+)(?::([0-9]+))?(?:#(.*))?")
_IN_SAMPLE = re.compile(r"/(samples/.*\.json):1(?:#(/.*))?", re.DOTALL)
_IN_TRACE = re.compile(r"/[^/]*\.(?:trace|network):[0-9]+")
_NUMBERED = re.compile(r"#([0-9]+)")
_IN_DATABASE = re.compile(r"#([^/].*)/(-?[0-9]+)")
_SECRET_KEYS = frozenset(
    {"env", "cookies", "headers", "postData", "queryString", "_webSocketMessages", "redirectURL", "_initiator"}
)
_SQUID_HEADER_DUMP = re.compile(r"(?<=\s)\[[A-Za-z-]+: .*\] \[.*")
# JSON may escape a URL's slashes and ampersands.
_URL = re.compile(r"""https?:(?:\\?/){2}(?:[^\s"'\\<]|\\/|\\u00(?:26|3[dD]))+""")
_LONGEST = 4000
CUT_MARK = "…"


def raw_records(source: Source, refs: Sequence[str], *, full: bool = False) -> dict[str, str]:
    """The text of those refs that can be found in the file. Each starts with `source.name`.

    A text file's record is spelled as the file has it. Unless `full`, a long one is cut, and ends in CUT_MARK.
    """
    rows: dict[str, re.Match[str]] = {}
    numbers: dict[str, int] = {}
    lines: dict[str, re.Match[str]] = {}
    in_samples: dict[str, re.Match[str]] = {}
    in_traces: set[str] = set()
    for ref in refs:
        place = ref.removeprefix(source.name)
        if place.startswith("#/"):
            place = f":1{place}"
        if in_sample := _IN_SAMPLE.fullmatch(place):
            in_samples[ref] = in_sample
        elif _IN_TRACE.fullmatch(place):
            in_traces.add(ref)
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
        if in_traces:
            found |= playwright.shown_records(source, in_traces)
        for ref, position in numbers.items():
            found[ref] = _numbered_record(source, position)
        if lines:
            is_zipped = any(line[1] for line in lines.values())
            with _text_of(source, is_zipped=is_zipped) as text_source:
                found |= dict(_text_records(text_source, lines))

    shown = {}
    for ref, text in found.items():
        if text:
            safe = text if ref in rows else _URL.sub(_safe_url, text)
            shown[ref] = safe if full else _shortened(safe)
    return shown


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST else text[:_LONGEST] + CUT_MARK


def _safe_url(found: re.Match[str]) -> str:
    url = re.sub(r"\\u00(..)", lambda escape: chr(int(escape[1], 16)), found[0].replace("\\/", "/"))
    cleaned = public_url(url)
    return found[0] if cleaned == url.partition("#")[0] else cleaned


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
        sample = JsonText(orjson.dumps(inspect_archive.load(source, member)).decode())
        for ref, match in wanted.items():
            if match[1] == member:
                found[ref] = _pointed_at(sample, 0, match[2])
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
    if declares_encoding(source):
        text, blocks = in_declared_encoding(source, Notes()) or "", iter(())
    # The document that pointers lead into is parsed once, however many they are.
    document_line, document = 0, JsonText("")
    for ref, match in pending:
        line, column, pointer = int(match[2]), int(match[3] or 1), match[4]
        if pointer and document_line == line:
            yield ref, _pointed_at(document, column - 1, pointer)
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
            document_line, document = line, JsonText(text)
            yield ref, _pointed_at(document, column - 1, pointer)
        else:
            yield ref, _record_at(text, column - 1)


def _pointed_at(document: JsonText, start: int, pointer: str | None) -> str | None:
    try:
        return document.without(document.span(start, pointer), _SECRET_KEYS)
    except (ValueError, LookupError, RecursionError):
        # What cannot be parsed cannot be cleaned.
        return None


def _record_at(text: str, start: int) -> str | None:
    end = text.find("\n", start)
    line = text[start : end if end >= 0 else None]
    if line.lstrip().startswith("{"):
        return _pointed_at(JsonText(text), start, None)
    if "<Event" in line and (close := text.find("</Event>", start, start + (1 << 20))) >= 0:
        return text[start : close + len("</Event>")]
    if line.startswith("[ ") and line.endswith(" ]"):
        return text[start : start + (1 << 20)].partition("\n\n")[0]
    return _SQUID_HEADER_DUMP.sub("[headers left out]", line)
