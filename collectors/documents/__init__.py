"""Workbooks, text documents and presentations, in Office Open XML and OpenDocument."""

import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from afteraction.collectors.source import CapturedFile, Notes, Source
from afteraction.schemas import limits
from afteraction.schemas.errors import Unreadable
from afteraction.schemas.rows import Row

SUFFIXES = (".xlsx", ".xlsm", ".ods", ".docx", ".docm", ".odt", ".pptx", ".pptm", ".odp")
# What Microsoft Office puts before a document's name, for the file that locks it.
_LOCK_PREFIX = "~$"


def looks_like(source: Source) -> bool:
    if not source.path.is_file():
        return False
    try:
        with zipfile.ZipFile(source.path) as archive:
            names = set(archive.namelist())
    except (zipfile.BadZipFile, ValueError, NotImplementedError):
        return False
    return "[Content_Types].xml" in names or {"mimetype", "content.xml"} <= names


def read(source: Source, notes: Notes) -> Sequence[Row]:
    return rows_of(source, "", limits.OFFICE_ROWS.value)


def rows_of(source: Source, path: str, most_rows: int) -> Sequence[Row]:
    """The rows of one document, whose `path` in a folder may be empty. Raises Unreadable."""
    # The libraries take a fifth of a second to import, and `looks_like` is asked of every file.
    from afteraction.collectors.documents.formats import read_document

    return read_document(source, path, most_rows)


def rows_in_folder(
    folder: Source, files: Mapping[str, CapturedFile], patterns: Sequence[str], notes: Notes
) -> list[Row]:
    """The rows of those documents in a folder that match a pattern. They share one limit."""
    rows: list[Row] = []
    for path, file in files.items():
        name = PurePosixPath(path.lower())
        if name.suffix not in SUFFIXES or name.name.startswith(_LOCK_PREFIX):
            continue
        if not any(fnmatchcase(path.lower(), pattern.lower()) for pattern in patterns):
            continue
        source = replace(folder, path=file.path, name=f"{folder.name}/{path}")
        try:
            rows += rows_of(source, path, limits.OFFICE_ROWS.value - len(rows))
        except Unreadable as error:
            notes.problem(source.name, str(error))
    return rows
