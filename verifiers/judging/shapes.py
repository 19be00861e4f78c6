"""What each shape of check makes of its rows. A finding is a pair of bounds, which differ when it cannot tell."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from afteraction.schemas.checks import Check
from afteraction.schemas.verdict import Window
from afteraction.verifiers.functions import sequences
from afteraction.verifiers.judging.answers import Row
from afteraction.verifiers.judging.coverage import Visibility

Lookup = Callable[[str | None], Mapping[str, Any] | None]

_UNSURE_ROW = "the evidence does not settle whether a row counts"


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


@dataclass(slots=True)
class Inputs:
    check: Check
    rows: Mapping[str, list[Row]]
    visibility: Visibility
    lookup: Lookup
    # The milestone's weight, of which a penalty's points are a share.
    weight: float


def unknown(why: str | None, marks: Sequence[Mark] = ()) -> Finding:
    return Finding(0.0, 1.0, f"cannot tell: {why or _UNSURE_ROW}", marks)


def _decided(is_true: bool, reason: str, marks: Sequence[Mark]) -> Finding:
    return Finding(float(is_true), float(is_true), reason, marks)


def _counts(row: Row) -> bool | None:
    return row.holds if row.sure or row.holds is False else None


def _marks(rows: Sequence[Row]) -> list[Mark]:
    bearings = {True: "match", None: "unsure", False: "near miss"}
    return [Mark(row, bearing) for value, bearing in bearings.items() for row in rows if _counts(row) is value]


def _why_unsure(rows: Sequence[Row], visibility: Visibility) -> str | None:
    if any(not row.sure and row.holds is not False for row in rows):
        return visibility.hole or "an event is closer to the window's edge than its clock is exact"
    return visibility.hole or next((row.note for row in rows if row.holds is None and row.note), None)


def _tally(rows: Sequence[Row], visibility: Visibility) -> tuple[int, float]:
    """The fewest and the most rows that may count."""
    certain = sum(_counts(row) is True for row in rows)
    return certain, math.inf if visibility.hole else certain + sum(_counts(row) is None for row in rows)


def _found(count: int, rows: Sequence[Row]) -> str:
    misses = sum(row.holds is False for row in rows)
    text = f"found {count}" if count else "none found"
    return f"{text} ({misses} near miss{'es' if misses > 1 else ''})" if misses and not count else text


def _between(inputs: Inputs, least: float, most: float, wanted: str = "") -> Finding:
    rows = inputs.rows["rows"]
    low, high = _tally(rows, inputs.visibility)
    is_true = least <= low and high <= most
    if is_true or high < least or low > most:
        return _decided(is_true, _found(low, rows) + wanted, _marks(rows))
    return unknown(_why_unsure(rows, inputs.visibility), _marks(rows))


def _absent(inputs: Inputs) -> Finding:
    # A row that is not what must be absent is no near miss.
    rows = [row for row in inputs.rows["rows"] if row.holds is not False]
    return _between(replace(inputs, rows={"rows": rows}), 0, 0)


def _count(inputs: Inputs) -> Finding:
    bounds = {
        name: bound if isinstance(bound, int) else next((row.key for row in inputs.rows[name]), None)
        for name, bound in inputs.check.bounds.items()
    }
    known = {name: bound for name, bound in bounds.items() if bound is not None}
    if len(known) < len(bounds):
        return unknown("the number to compare with is not known")
    least = max(known.get("at_least", 0), known.get("exactly", 0))
    most = min(known.get("at_most", math.inf), known.get("exactly", math.inf))
    wanted = " and ".join(f"{name.replace('_', ' ')} {bound}" for name, bound in known.items())
    return _between(inputs, least, most, f", against {wanted}")


def _only(inputs: Inputs) -> Finding:
    rows = inputs.rows["rows"]
    sure = [row for row in rows if row.sure]
    if len(sure) > 1:
        return _decided(False, f"found {len(sure)}, and there must be exactly one", _marks(rows))
    if sure and sure[0].holds is False:
        return _decided(False, "found one, but it is not right", _marks(rows))
    if inputs.visibility.hole or any(_counts(row) is None for row in rows) or (sure and len(rows) > 1):
        return unknown(_why_unsure(rows, inputs.visibility), _marks(rows))
    return _decided(bool(sure), "found exactly one, and it is right" if sure else "none found", _marks(rows))


def in_order(rows: Sequence[Row], lookup: Lookup) -> list[Row] | None:
    """The rows by their record's time, the app's own order, then `position`. None if that cannot be told."""
    keyed = []
    for row in rows:
        record = lookup(row.ref) or {}
        if record.get("ts") is None and (row.position is None or record.get("phase")):
            return None
        when = record["ts"].timestamp() if record.get("ts") else 0.0
        keyed.append(((when, record.get("seq") or 0, row.position or 0), row))
    return [row for _, row in sorted(keyed, key=lambda pair: pair[0])]


def _may_swap(row: Row, other: Row, lookup: Lookup) -> bool:
    """An SMS is dated to the millisecond and an MMS to the second. Rows dated alike follow the app's own order."""
    records = [lookup(row.ref) or {}, lookup(other.ref) or {}]
    if not all(record.get("ts") for record in records):
        return False
    fine, coarse = sorted(records, key=lambda record: record.get("ts_resolution_ms") or 1)
    step_ms = coarse.get("ts_resolution_ms") or 1
    apart_ms = (fine["ts"] - coarse["ts"]).total_seconds() * 1000
    return bool((fine.get("ts_resolution_ms") or 1) < step_ms and 0 <= apart_ms < step_ms)


def _extreme(inputs: Inputs, which: str) -> Finding:
    rows, visibility = in_order(inputs.rows["rows"], inputs.lookup), inputs.visibility
    if rows is None:
        return unknown("a row has no time, so the order is not known", _marks(inputs.rows["rows"]))
    if not rows:
        return unknown(visibility.hole) if visibility.hole else _decided(False, "none found", ())
    row = rows[0 if which == "first" else -1]
    when = (inputs.lookup(row.ref) or {}).get("ts")
    if visibility.hides(*((None, when) if which == "first" else (when, None))):
        return unknown(visibility.hole, [Mark(row, "unsure")])
    if row.holds is None or not row.sure:
        return unknown(row.note if row.sure else _why_unsure([row], visibility), [Mark(row, "unsure")])
    if rival := next(
        (other for other in rows if other.holds != row.holds and _may_swap(row, other, inputs.lookup)), None
    ):
        return unknown(
            "two rows are too close for their times to tell the order", [Mark(row, "unsure"), Mark(rival, "unsure")]
        )
    subject = "it" if len(rows) == 1 else f"the {which} of {len(rows)}"
    return _decided(row.holds, f"{subject} is {'right' if row.holds else 'not right'}", _marks([row]))


@dataclass(slots=True)
class _Sides:
    found: list[Row]
    expected: list[Row]
    # Why the two lists may not be the whole truth.
    doubt: str | None

    def keys(self) -> tuple[list[str], list[str]]:
        return [str(row.key) for row in self.found], [str(row.key) for row in self.expected]

    def marks(self, hits: set[int]) -> list[Mark]:
        found, expected = self.keys()
        met = sequences.matched(expected, [found[index] for index in hits])
        return [
            *(Mark(row, "extra") for index, row in enumerate(self.found) if index not in hits),
            *(Mark(row, "lacking") for index, row in enumerate(self.expected) if index not in met),
            *(Mark(row, "match") for index, row in enumerate(self.found) if index in hits),
        ]

    def account(self, hits: set[int]) -> str:
        extra = len(self.found) - len(hits)
        return f"{len(hits)} of {len(self.expected)} expected" + (f", and {extra} besides" if extra else "")


def _sides(inputs: Inputs, *, ordered: bool = False) -> _Sides:
    lists = [[row for row in inputs.rows[part] if row.holds is not False] for part in ("found", "expected")]
    unsure = [row for rows in lists for row in rows if _counts(row) is None or row.key is None]
    doubt = (_why_unsure(unsure, inputs.visibility) or _UNSURE_ROW) if unsure or inputs.visibility.hole else None
    if ordered:
        found, expected = (in_order(rows, inputs.lookup) for rows in lists)
        if found is None or expected is None:
            return _Sides(lists[0], lists[1], "a row has no time, so the order is not known")
        return _Sides(found, expected, doubt)
    return _Sides(lists[0], lists[1], doubt)


def _same(inputs: Inputs) -> Finding:
    sides = _sides(inputs)
    hits = sequences.matched(*sides.keys())
    is_same = bool(hits) and len(hits) == len(sides.found) == len(sides.expected)
    if sides.doubt:
        # More rows cannot mend a wrong one, as long as what is expected is settled.
        certain = [str(row.key) for row in sides.found if _counts(row) and row.key is not None]
        is_settled = all(_counts(row) and row.key is not None for row in sides.expected) and not inputs.visibility.hole
        if not (is_settled and len(sequences.matched(certain, sides.keys()[1])) < len(certain)):
            return unknown(sides.doubt, _marks(sides.found))
    return _decided(is_same, sides.account(hits), sides.marks(hits))


def _f1(inputs: Inputs) -> Finding:
    ordered = bool(inputs.check.f1 and inputs.check.f1.in_order)
    sides = _sides(inputs, ordered=ordered)
    if sides.doubt and (sides.found or inputs.visibility.hole):
        return unknown(sides.doubt, _marks(sides.found))
    hits = (sequences.matched_in_order if ordered else sequences.matched)(*sides.keys())
    credit = sequences.f1(len(hits), len(sides.found), len(sides.expected))
    return Finding(credit, credit, f"{sides.account(hits)}: F1 {credit:.3g}", sides.marks(hits))


def _share(inputs: Inputs) -> Finding:
    sides = _sides(inputs)
    expected = list({str(row.key): row for row in sides.expected}.values())
    wanted = {str(row.key) for row in expected}
    sides = replace(sides, expected=expected, found=[r for r in sides.found if r.key is None or str(r.key) in wanted])
    wrong = inputs.rows.get("penalty", [])
    fewest, most = _tally(wrong, inputs.visibility)
    if inputs.visibility.hole or (sides.found and (sides.doubt or fewest != most)):
        return unknown(sides.doubt or _why_unsure(wrong, inputs.visibility), _marks(sides.found))
    hits = sequences.matched(*sides.keys())
    points = inputs.check.share.penalty.points if inputs.check.share and inputs.check.share.penalty else 0.0
    credit = max(0.0, (len(hits) / len(expected) if hits else 0.0) - fewest * points / inputs.weight)
    reason = f"{len(hits)} of {len(expected)} expected" + (f", less {fewest} x {points:g} points" if fewest else "")
    marks = [Mark(row, "extra") for row in wrong if _counts(row)]
    return Finding(credit, credit, reason, marks + [mark for mark in sides.marks(hits) if mark.bearing != "extra"])


def _ordered(inputs: Inputs) -> Finding:
    sides = _sides(inputs, ordered=True)
    if sides.doubt:
        return unknown(sides.doubt, _marks(sides.found))
    ranks = {key: rank for rank, key in enumerate(dict.fromkeys(sides.keys()[1]))}
    arrivals: dict[str, Row] = {}
    for row in sides.found:
        if str(row.key) in ranks:
            arrivals.setdefault(str(row.key), row)
    if len(arrivals) < 2:
        return _decided(False, f"{len(arrivals)} found, and an order takes two", _marks(list(arrivals.values())))
    is_ordered = list(arrivals) == sorted(arrivals, key=ranks.__getitem__)
    marks = [Mark(row, "match" if is_ordered else "near miss") for row in arrivals.values()]
    return _decided(is_ordered, f"{len(arrivals)} found, {'in' if is_ordered else 'out of'} order", marks)


SHAPES: dict[str, Callable[[Inputs], Finding]] = {
    "exists": lambda inputs: _between(inputs, 1, math.inf),
    "absent": _absent,
    "count": _count,
    "only": _only,
    "first": lambda inputs: _extreme(inputs, "first"),
    "last": lambda inputs: _extreme(inputs, "last"),
    "same": _same,
    "f1": _f1,
    "share": _share,
    "ordered": _ordered,
}


def combined(shape: str, findings: Sequence[Finding]) -> Finding:
    """`all` is the least of its findings and `any` the greatest, so one false part outweighs an unknown one."""
    pick = min if shape == "all" else max
    low, high = pick(finding.low for finding in findings), pick(finding.high for finding in findings)
    if low == high:
        telling = [finding for finding in findings if finding.low == finding.high == low]
    else:
        telling = [finding for finding in findings if finding.low != finding.high]
    reasons = dict.fromkeys(finding.reason for finding in telling if finding.reason)
    return Finding(
        low,
        high,
        "; ".join(reasons),
        [mark for finding in telling for mark in finding.marks],
        any(finding.is_spoilt for finding in telling),
        frozenset().union(*(finding.unlisted for finding in telling)),
        [group for finding in (findings if shape == "all" else telling[:1]) for group in finding.grounds],
    )


def grounded(shape: str, finding: Finding) -> Finding:
    matches = [mark.row for mark in finding.marks if mark.bearing == "match" and mark.row.ref]
    if not (finding.low and matches):
        return finding
    return finding._replace(grounds=[matches] if shape == "exists" else [[row] for row in matches])


def timed(row: Row, check: Check, lookup: Lookup) -> Row:
    """The row, holding only if the time from its `since` record to its `until`, or own, record is as required."""
    start, end = lookup(row.since), lookup(row.until or row.ref)
    if row.holds is False:
        return row
    if not (start and end and start.get("ts") and end.get("ts")):
        return replace(row, holds=None, note="one of the two times is not known")
    elapsed_s = (end["ts"] - start["ts"]).total_seconds()
    error_s = _error_ms(start, end) / 1000
    least = 0.0 if check.later_than_s is None else math.nextafter(check.later_than_s, math.inf)
    most = math.inf if check.within_s is None else check.within_s
    row = replace(row, window=_window(start["ts"], least, most))
    note = f"{elapsed_s:g} s after {start['summary']}"
    if elapsed_s + error_s < least or elapsed_s - error_s > most:
        return replace(row, holds=False, note=note)
    if elapsed_s - error_s < least or elapsed_s + error_s > most:
        return replace(row, holds=None, note=f"{elapsed_s:g} s passed, give or take {error_s:g} s of clock error")
    return replace(row, note=note)


def _window(anchor: datetime, least_s: float, most_s: float) -> Window | None:
    try:
        return anchor + timedelta(seconds=least_s), None if most_s == math.inf else anchor + timedelta(seconds=most_s)
    except OverflowError:
        return None


def _error_ms(start: Mapping[str, Any], end: Mapping[str, Any]) -> float:
    # Times are cut to the source's step. Limits are not finer than a millisecond, so a step of one costs nothing.
    rounding = max(record.get("ts_resolution_ms") or 1 for record in (start, end)) - 1
    clocks = [(record["device"], record.get("monotonic_s") is None) for record in (start, end)]
    errors = [record.get("ts_error_ms") or 0.0 for record in (start, end)]
    # An error in reading one clock moves both times alike.
    return float(rounding + (abs(errors[0] - errors[1]) if clocks[0] == clocks[1] else sum(errors)))
