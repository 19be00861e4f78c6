"""What a check comes to: a pair of bounds, which differ when it cannot tell, and the rows to cite for them."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from afteraction.schemas.checks import Check
from afteraction.verifiers.judging.answers import Row
from afteraction.verifiers.judging.coverage import Visibility

# Gives the stored record that a ref names.
Lookup = Callable[[str | None], Mapping[str, Any] | None]

UNSURE_ROW = "the evidence does not settle whether a row counts"
NO_ORDER = "a row has no time, so the order is not known"
_BEARINGS = {True: "match", None: "unsure", False: "near miss"}


class Mark(NamedTuple):
    """A row to cite, and how it bears on the finding."""

    row: Row
    bearing: str


class Finding(NamedTuple):
    low: float
    high: float
    reason: str
    marks: Sequence[Mark] = ()
    # If it cannot tell: whether evidence that was captured is among the causes, and which sources never were.
    is_spoilt: bool = False
    unlisted: frozenset[str] = frozenset()
    # What it took to make it true: any one row of each group.
    grounds: Sequence[Sequence[Row]] = ()

    @property
    def is_known(self) -> bool:
        return self.low == self.high


@dataclass(slots=True)
class ShapeInputs:
    """All that a shape is given. `rows` has each query's rows by its part, such as `found`."""

    check: Check
    rows: Mapping[str, list[Row]]
    visibility: Visibility
    lookup: Lookup
    # The milestone's weight, of which a penalty's points are a share.
    weight: float


def unknown(why: str | None, marks: Sequence[Mark] = ()) -> Finding:
    return Finding(0.0, 1.0, f"cannot tell: {why or UNSURE_ROW}", marks)


def decided(is_true: bool, reason: str, marks: Sequence[Mark]) -> Finding:
    return Finding(float(is_true), float(is_true), reason, marks)


def marked_as(bearing: str, rows: Iterable[Row]) -> list[Mark]:
    return [Mark(row, bearing) for row in rows]


def marks_of(rows: Sequence[Row]) -> list[Mark]:
    """Marks each row by whether it counts: matches first, then unsure rows, then near misses."""
    marks = []
    for counts, bearing in _BEARINGS.items():
        for row in rows:
            if row.counts is counts:
                marks.append(Mark(row, bearing))
    return marks


def without_near_misses(rows: Iterable[Row]) -> list[Row]:
    return [row for row in rows if row.holds is not False]


def why_unsure(rows: Sequence[Row], visibility: Visibility) -> str | None:
    """Gives the best reason why it cannot be told which rows count."""
    if visibility.hole:
        return visibility.hole
    for row in without_near_misses(rows):
        if not row.sure:
            return "an event is closer to the window's edge than its clock is exact"
    for row in rows:
        if row.holds is None and row.note:
            return row.note
    return None


def count_bounds(rows: Sequence[Row], visibility: Visibility) -> tuple[int, float]:
    """Gives the fewest and the most rows that may count."""
    counting = [row.counts for row in rows]
    certain = counting.count(True)
    if visibility.hole:
        return certain, math.inf
    return certain, certain + counting.count(None)


def combined(shape: str, findings: Sequence[Finding]) -> Finding:
    """Joins the parts of `all`, which is the least of them, or `any`, the greatest.

    So in `all`, one false part outweighs an unknown one.
    """
    pick = min if shape == "all" else max
    low = pick(finding.low for finding in findings)
    high = pick(finding.high for finding in findings)
    if low == high:
        deciding = [finding for finding in findings if finding.is_known and finding.low == low]
    else:
        deciding = [finding for finding in findings if not finding.is_known]

    reasons: list[str] = []
    marks: list[Mark] = []
    is_spoilt = False
    unlisted: frozenset[str] = frozenset()
    for finding in deciding:
        if finding.reason and finding.reason not in reasons:
            reasons.append(finding.reason)
        marks += finding.marks
        is_spoilt |= finding.is_spoilt
        unlisted |= finding.unlisted

    needed = findings if shape == "all" else deciding[:1]
    grounds: list[Sequence[Row]] = []
    for finding in needed:
        grounds += finding.grounds
    return Finding(low, high, "; ".join(reasons), marks, is_spoilt, unlisted, grounds)


def with_grounds(shape: str, finding: Finding) -> Finding:
    """Adds to a finding the rows that made it true. `exists` takes any one of its matches, and other shapes all."""
    matches = [mark.row for mark in finding.marks if mark.bearing == "match" and mark.row.ref]
    if not (finding.low and matches):
        return finding
    if shape == "exists":
        return finding._replace(grounds=[matches])
    return finding._replace(grounds=[[row] for row in matches])
