"""The rows that a check's query gives for each episode."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NamedTuple

from afteraction.schemas.verdict import Window
from afteraction.verifiers.compiling.query import MEANINGFUL_COLUMNS

# Gives a stored table by name: an Arrow table, or a LargeTable if it is too large to hold.
Tables = Callable[[str], Any]
Params = Mapping[str, Any]


@dataclass(slots=True)
class Row:
    ref: str | None = None
    # Whether it meets the condition; None if that cannot be told.
    holds: bool | None = True
    note: str | None = None
    key: Any = None
    position: Any = None
    since: str | None = None
    until: str | None = None
    # False if it may lie outside the window, so that it may not be a row at all.
    sure: bool = True
    window: Window | None = None
    credit: Any = None

    @property
    def counts(self) -> bool | None:
        """Whether it holds and lies in the window; None if that cannot be told."""
        if self.sure or self.holds is False:
            return self.holds
        return None

    @property
    def refs(self) -> list[str]:
        """The refs of its own record, and of those between which it is timed."""
        return [ref for ref in (self.ref, self.since, self.until) if ref]


@dataclass(frozen=True)
class Failure:
    reason: str


Answer = list[Row] | Failure


def rows_in(answer: Answer) -> list[Row]:
    """Gives an answer's rows, of which a failure has none."""
    return [] if isinstance(answer, Failure) else answer


class Result(NamedTuple):
    # Each column's name in lower case, and its SQL type.
    columns: list[tuple[str, str]]
    rows: list[tuple[Any, ...]]


def rows_by_episode(result: Result) -> dict[str, list[Row]]:
    """Sorts a result's rows by episode, and those of each into an order that does not depend on DuckDB's."""
    places = [(name, place) for place, (name, _) in enumerate(result.columns) if name in MEANINGFUL_COLUMNS]
    found: dict[str, list[Row]] = {}
    for values in result.rows:
        found.setdefault(values[0], []).append(Row(**{name: values[place] for name, place in places}))
    for rows in found.values():
        for row in rows:
            row.key = _comparable(row.key)
        if len(rows) > 1:
            rows.sort(key=_fixed_order)
    return found


def _comparable(key: Any) -> Any:
    """Keys are compared as text, so equal numbers get one spelling: 12.50 and 12.5, or 3.0 and 3."""
    if not isinstance(key, Decimal | float) or not math.isfinite(key):
        return key
    return int(key) if key == int(key) else Decimal(format(Decimal(str(key)), "f").rstrip("0"))


def _fixed_order(row: Row) -> tuple[Any, ...]:
    # The length puts line 9 before line 10.
    return len(row.ref or ""), row.ref or "", str(row.key), str(row.holds), str(row.note), str(row.since)
