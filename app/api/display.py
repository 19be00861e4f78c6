"""Turns values into text that is safe to show, in a terminal or on a page."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import datetime
from decimal import Decimal
from typing import TYPE_CHECKING, Any, TextIO

import orjson

from afteraction.schemas.errors import QueryError

if TYPE_CHECKING:
    import pyarrow as pa

# Control characters, and the marks that reverse the direction of what follows.
_UNSAFE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_UNSAFE_IN_JSON = re.compile(rb"\x7f|\xc2[\x80-\x9f]")
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")


def visible(text: str, *, one_line: bool = True) -> str:
    """Text with anything that a terminal would obey written out as an escape."""
    shown = _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)
    return shown.replace("\n", "\\n") if one_line else shown


def _plain(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if isinstance(value, Decimal):
        return int(value) if value == int(value) and -(2**63) <= value < 2**64 else float(value)
    return value.hex() if isinstance(value, bytes) else str(value)


def to_json(value: Any, *, indent: bool = False) -> str:
    options = orjson.OPT_UTC_Z | orjson.OPT_NON_STR_KEYS | (orjson.OPT_INDENT_2 if indent else 0)
    data = orjson.dumps(value, default=_plain, option=options)
    return _UNSAFE_IN_JSON.sub(lambda found: b"\\u00%02x" % found[0][-1], data).decode()


def as_text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, datetime | bool | list | dict):
        return to_json(value).strip('"')
    return f"{value:.15g}" if isinstance(value, float) else str(_plain(value) if isinstance(value, bytes) else value)


def values_of(rows: "pa.Table | pa.RecordBatch", json_columns: Collection[str] = ()) -> Iterator[tuple[Any, ...]]:
    try:
        columns = [column.to_pylist() for column in rows.columns]
    except (OverflowError, ValueError) as error:
        raise QueryError(f"a value cannot be shown ({error}); cast it to VARCHAR") from None
    for place, name in enumerate(rows.schema.names):
        if name in json_columns:
            columns[place] = [None if text is None else orjson.loads(text) for text in columns[place]]
    return zip(*columns, strict=True)


def distinct_names(names: Sequence[str]) -> list[str]:
    """A query may give two columns one name, which a JSON object or a Parquet file cannot. Repeats are numbered."""
    distinct: list[str] = []
    for name in names:
        chosen, repeats = name, 0
        while chosen in distinct or (repeats and chosen in names):
            repeats += 1
            chosen = f"{name}_{repeats}"
        distinct.append(chosen)
    return distinct


def write_csv(file: TextIO, rows: Iterable[Sequence[Any]]) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""

    def cell(value: Any) -> str:
        text = repr(value) if isinstance(value, float) else visible(as_text(value), one_line=False)
        return f"'{text}" if isinstance(value, str) and _FORMULA.match(value) else text

    csv.writer(file, lineterminator="\n").writerows([cell(value) for value in row] for row in rows)


def score_range(bounds: Sequence[float | None] | None) -> str:
    """One score, or the two that it lies between."""
    shown = dict.fromkeys(f"{bound:.2f}" for bound in bounds or () if bound is not None)
    return " to ".join(shown) or "none"
