"""The table of shapes, and those that judge the rows of one query: exists, count, only, last, credit and so on."""

import math
from collections.abc import Callable, Sequence
from functools import partial

from afteraction.verifiers.judging import comparison_shapes, matching_shape
from afteraction.verifiers.judging.answers import Row
from afteraction.verifiers.judging.coverage import Visibility
from afteraction.verifiers.judging.findings import (
    NO_ORDER,
    Finding,
    ShapeInputs,
    count_bounds,
    decided,
    marked_as,
    marks_of,
    unknown,
    why_unsure,
    without_near_misses,
)
from afteraction.verifiers.judging.timing import in_order, may_swap


def _describe_count(count: int, rows: Sequence[Row]) -> str:
    if count:
        return f"found {count}"
    misses = sum(row.holds is False for row in rows)
    if misses == 0:
        return "none found"
    if misses == 1:
        return "none found (1 near miss)"
    return f"none found ({misses} near misses)"


def _count_between(rows: Sequence[Row], visibility: Visibility, least: float, most: float, wanted: str = "") -> Finding:
    """Finds whether the number of rows that count is within bounds, whichever way the unsure ones fall."""
    low, high = count_bounds(rows, visibility)
    is_true = least <= low and high <= most
    is_false = high < least or low > most
    if is_true or is_false:
        return decided(is_true, _describe_count(low, rows) + wanted, marks_of(rows))
    return unknown(why_unsure(rows, visibility), marks_of(rows))


def _exists(inputs: ShapeInputs) -> Finding:
    return _count_between(inputs.rows["rows"], inputs.visibility, 1, math.inf)


def _absent(inputs: ShapeInputs) -> Finding:
    # A row that is not what must be absent is no near miss.
    return _count_between(without_near_misses(inputs.rows["rows"]), inputs.visibility, 0, 0)


def _count(inputs: ShapeInputs) -> Finding:
    """Compares the number of rows with bounds, each of which is a number or the answer of a query."""
    bounds: dict[str, int] = {}
    for name, bound in inputs.check.bounds.items():
        if isinstance(bound, int):
            bounds[name] = bound
            continue
        answer = inputs.rows[name]
        if not answer or answer[0].key is None:
            return unknown("the number to compare with is not known")
        bounds[name] = answer[0].key
    least = max(bounds.get("at_least", 0), bounds.get("exactly", 0))
    most = min(bounds.get("at_most", math.inf), bounds.get("exactly", math.inf))
    wanted = " and ".join(f"{name.replace('_', ' ')} {bound}" for name, bound in bounds.items())
    return _count_between(inputs.rows["rows"], inputs.visibility, least, most, f", against {wanted}")


def _only(inputs: ShapeInputs) -> Finding:
    """Finds whether there is exactly one row, and it holds."""
    rows = inputs.rows["rows"]
    marks = marks_of(rows)
    sure = [row for row in rows if row.sure]
    if len(sure) > 1:
        return decided(False, f"found {len(sure)}, and there must be exactly one", marks)
    if sure and sure[0].holds is False:
        return decided(False, "found one, but it is not right", marks)
    may_have_rival = bool(sure) and len(rows) > 1
    if inputs.visibility.hole or may_have_rival or any(row.counts is None for row in rows):
        return unknown(why_unsure(rows, inputs.visibility), marks)
    if sure:
        return decided(True, "found exactly one, and it is right", marks)
    return decided(False, "none found", marks)


def _first_or_last(inputs: ShapeInputs, which: str) -> Finding:
    """Finds whether the earliest, or the latest, row holds."""
    visibility = inputs.visibility
    rows = in_order(inputs.rows["rows"], inputs.lookup)
    if rows is None:
        return unknown(NO_ORDER, marks_of(inputs.rows["rows"]))
    if not rows and visibility.hole:
        return unknown(visibility.hole)
    if not rows:
        return decided(False, "none found", ())

    row = rows[0] if which == "first" else rows[-1]
    when = (inputs.lookup(row.ref) or {}).get("ts")
    beyond_it = (None, when) if which == "first" else (when, None)
    as_unsure = marked_as("unsure", [row])
    if visibility.hides(*beyond_it):
        return unknown(visibility.hole, as_unsure)
    if not row.sure:
        return unknown(why_unsure([row], visibility), as_unsure)
    if row.holds is None:
        return unknown(row.note, as_unsure)
    for rival in rows:
        if rival.holds != row.holds and may_swap(row, rival, inputs.lookup):
            why = "two rows are too close for their times to tell the order"
            return unknown(why, marked_as("unsure", [row, rival]))

    subject = "it" if len(rows) == 1 else f"the {which} of {len(rows)}"
    quality = "right" if row.holds else "not right"
    return decided(row.holds, f"{subject} is {quality}", marks_of([row]))


def _credit(inputs: ShapeInputs) -> Finding:
    """Takes the credit that the query worked out. With no row, nothing was earned."""
    rows = inputs.rows["rows"]
    marks = marks_of(rows)
    if inputs.visibility.hole or not all(row.sure for row in rows):
        return unknown(why_unsure(rows, inputs.visibility), marks)
    if not rows:
        return decided(False, "none found", ())
    if len({row.credit for row in rows}) > 1:
        return unknown(f"the query gives {len(rows)} credits that differ", marks)
    credit = rows[0].credit
    if credit is None:
        return unknown(rows[0].note or "there is none", marked_as("unsure", rows))
    if not 0 <= float(credit) <= 1:
        return unknown(f"the query gives {credit}, which is not from 0 to 1", marks)
    return Finding(float(credit), float(credit), f"it is {float(credit):g}", marks)


SHAPES: dict[str, Callable[[ShapeInputs], Finding]] = {
    "exists": _exists,
    "absent": _absent,
    "count": _count,
    "only": _only,
    "first": partial(_first_or_last, which="first"),
    "last": partial(_first_or_last, which="last"),
    "same": comparison_shapes.same,
    "f1": comparison_shapes.f1,
    "share": comparison_shapes.share,
    "ordered": comparison_shapes.ordered,
    "credit": _credit,
    "matches": matching_shape.matches,
}
