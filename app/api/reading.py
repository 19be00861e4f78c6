"""Reading one evidence file, with no bundle or store."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from afteraction.api.arguments import StrPath
from afteraction.collectors.source import Problem, Source
from afteraction.pipelines.timeline import reading
from afteraction.schemas.errors import Unreadable, UsageError
from afteraction.schemas.tables import TABLES


@dataclass(frozen=True)
class Reading:
    kind: str
    table: str
    rows: pa.Table
    problems: tuple[Problem, ...]


def read(
    file: StrPath,
    *,
    kind: str | None = None,
    timezone: str | None = None,
    year: int | None = None,
    region: str = "US",
    table: str | None = None,
    stream: Callable[[str, pa.Table], None] | None = None,
) -> Reading:
    """A file's normalised rows: `events` for a log, else its kind's main table. Times are the device's own.

    With `stream`, that is given the table's name and the rows as they are read, and none are kept.
    """
    if year is not None and not 1970 <= year <= 2800:
        raise UsageError(f"{year} is not a plausible year; give all four digits")
    path = Path(file)
    pieces: list[pa.Table] = []
    try:
        found = reading.kind_of(path, kind)
        name = table or found.tables[0]
        source = Source(path=path, name=path.absolute().name.encode(errors="replace").decode(), year=year)
        emit = (lambda rows: stream(name, rows)) if stream else pieces.append
        problems = reading.read_file(source, found, name, {"timezone": timezone, "region": region}, emit)
    except PermissionError as error:
        raise Unreadable(f"{error.filename} cannot be read ({error.strerror}); check its permissions") from None
    rows = pa.concat_tables(pieces) if pieces else reading.without_episode(TABLES[name].schema.empty_table())
    return Reading(found.name, name, rows, tuple(problems))
