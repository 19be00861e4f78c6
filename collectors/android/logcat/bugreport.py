"""Finds the logs in a bugreport, with the date and zone that their stamps lack.

The format: https://source.android.com/docs/core/tests/debug/read-bug-reports
"""

import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import tzinfo
from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from afteraction.collectors.android.logcat.records import PREVIOUS_BOOT
from afteraction.collectors.source import Notes, Source
from afteraction.collectors.streams import Block, text_blocks
from afteraction.schemas import limits, times
from afteraction.schemas.errors import Unreadable
from afteraction.system.scratch import scratch_folder

BUFFER_OF_SECTION = {"EVENT LOG": "events", "RADIO LOG": "radio"}
_LOG_SECTIONS = ("SYSTEM LOG", "SYSTEM LOG AFTER DONE", "MAIN LOG", "STATS LOG", *BUFFER_OF_SECTION, PREVIOUS_BOOT)
_LOG_TITLE = re.compile(rf"------ ({'|'.join(_LOG_SECTIONS)}|KERNEL LOG(?= \(logcat))(?: \(.*\))? ------ *")
_BOUNDARY = re.compile(rb"^(?:------ .* ------ *|={20,} *|DUMP OF SERVICE .*)(?:\n|\Z)", re.MULTILINE)
_DATE = re.compile(r"^== dumpstate: (\d{4}-\d\d-\d\d \d\d:\d\d:\d\d)", re.MULTILINE)
_ZONE = re.compile(rb"^\[persist\.sys\.timezone\]: \[([\w/+-]{1,64})\]", re.MULTILINE)
_REPORT_FILE = re.compile(r"(?:bugreport|dumpstate)[^/]*\.txt")
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, ValueError, OSError)


def opens_report(line: str) -> bool:
    """Whether a line is the heading of a report, or of one of its logs."""
    return bool(_DATE.match(line) or _LOG_TITLE.fullmatch(line))


def with_stated_facts(source: Source, head: str) -> Source:
    """The source with the report's own date, and its zone unless one is given."""
    source = replace(source, timezone=source.timezone or _stated_zone(source))
    if date := _DATE.search(head):
        with suppress(ValueError):
            return replace(source, near=times.to_datetime(times.from_iso(date[1])).replace(tzinfo=source.zone))
    return source


def _stated_zone(source: Source) -> tzinfo | None:
    for block in text_blocks(source, Notes()):
        for match in _ZONE.finditer(block.data):
            with suppress(ZoneInfoNotFoundError, ValueError, OSError):
                return ZoneInfo(match[1].decode())
    return None


def log_blocks(blocks: Iterable[Block]) -> Iterator[Block | str]:
    """The name of each section that is a log, followed by its lines."""
    in_log = False
    for block in blocks:
        start, number = 0, block.first_line
        for boundary in _BOUNDARY.finditer(block.data):
            if in_log and boundary.start() > start:
                yield Block(number, block.data[start : boundary.start()])
            number += block.data.count(b"\n", start, boundary.end())
            start = boundary.end()
            title = _LOG_TITLE.fullmatch(boundary[0].decode().removesuffix("\n"))
            in_log = title is not None
            if title:
                yield title[1]
        if in_log and start < len(block.data):
            yield Block(number, block.data[start:])


def is_zipped_report(source: Source) -> bool:
    try:
        with zipfile.ZipFile(source.path) as archive:
            return _report_in(archive) is not None
    except _ZIP_ERRORS:
        return False


def _report_in(archive: zipfile.ZipFile) -> zipfile.ZipInfo | None:
    reports = [
        member
        for member in archive.infolist()
        if _REPORT_FILE.fullmatch(member.filename)
        and member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
    ]
    return max(reports, key=lambda member: member.file_size, default=None)


@contextmanager
def unzipped(source: Source) -> Iterator[Source]:
    """The text of a zipped report, as a temporary source named after the archive and its member."""
    with scratch_folder() as folder:
        path = Path(folder, "report.txt")
        try:
            member = _extract(source, path)
        except _ZIP_ERRORS as error:
            raise Unreadable(f"{source.name}: the zip file is damaged ({error}); copy it again") from error
        yield replace(source, path=path, name=f"{source.name}/{member}")


def _extract(source: Source, path: Path) -> str:
    with zipfile.ZipFile(source.path) as archive:
        member = _report_in(archive)
        if member is None:
            raise Unreadable(f"{source.name}: the zip file holds no bugreport; unpack it and list the log itself")
        # zipfile gives no more than the stated size.
        if fault := limits.expansion_fault("the report", source.path.stat().st_size, member.file_size):
            raise Unreadable(f"{source.name}: {fault}")
        with archive.open(member) as packed, path.open("wb") as text:
            text.writelines(iter(lambda: packed.read(limits.MIB), b""))
        return member.filename
