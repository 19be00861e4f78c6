"""The shapes that compare the rows found with those expected, by their keys: same, f1, share and ordered."""

from collections.abc import Iterable
from dataclasses import dataclass

from afteraction.verifiers.functions import sequences
from afteraction.verifiers.judging.answers import Row
from afteraction.verifiers.judging.findings import (
    NO_ORDER,
    UNSURE_ROW,
    Finding,
    Mark,
    ShapeInputs,
    count_bounds,
    decided,
    marked_as,
    marks_of,
    unknown,
    why_unsure,
    without_near_misses,
)
from afteraction.verifiers.judging.timing import in_order


def _keys(rows: Iterable[Row]) -> list[str]:
    return [str(row.key) for row in rows]


def _split(rows: list[Row], places: set[int]) -> tuple[list[Row], list[Row]]:
    """Gives the rows at these places, and the others."""
    chosen, others = [], []
    for place, row in enumerate(rows):
        if place in places:
            chosen.append(row)
        else:
            others.append(row)
    return chosen, others


def _is_settled(row: Row) -> bool:
    return bool(row.counts) and row.key is not None


@dataclass(slots=True)
class _Comparison:
    """The two lists to compare. Its methods' `hits` are the places of the found rows that were expected."""

    found: list[Row]
    expected: list[Row]
    # Why the two lists may not be the whole truth.
    doubt: str | None

    def hits(self) -> set[int]:
        return sequences.matched(_keys(self.found), _keys(self.expected))

    def marks(self, hits: set[int]) -> list[Mark]:
        matches, extra = _split(self.found, hits)
        met = sequences.matched(_keys(self.expected), _keys(matches))
        _, lacking = _split(self.expected, met)
        return marked_as("extra", extra) + marked_as("lacking", lacking) + marked_as("match", matches)

    def describe(self, hits: set[int]) -> str:
        text = f"{len(hits)} of {len(self.expected)} expected"
        extra = len(self.found) - len(hits)
        if extra:
            text += f", and {extra} besides"
        return text


def _comparison(inputs: ShapeInputs, *, by_time: bool = False) -> _Comparison:
    found = without_near_misses(inputs.rows["found"])
    expected = without_near_misses(inputs.rows["expected"])
    unsettled = [row for row in found + expected if not _is_settled(row)]
    doubt = None
    if unsettled or inputs.visibility.hole:
        doubt = why_unsure(unsettled, inputs.visibility) or UNSURE_ROW
    if not by_time:
        return _Comparison(found, expected, doubt)
    found_in_order = in_order(found, inputs.lookup)
    expected_in_order = in_order(expected, inputs.lookup)
    if found_in_order is None or expected_in_order is None:
        return _Comparison(found, expected, NO_ORDER)
    return _Comparison(found_in_order, expected_in_order, doubt)


def same(inputs: ShapeInputs) -> Finding:
    """Finds whether the rows found are exactly those expected, in any order."""
    lists = _comparison(inputs)
    if lists.doubt and (inputs.visibility.hole or not _has_surely_wrong_row(lists)):
        return unknown(lists.doubt, marks_of(lists.found))
    hits = lists.hits()
    is_same = bool(hits) and len(hits) == len(lists.found) == len(lists.expected)
    return decided(is_same, lists.describe(hits), lists.marks(hits))


def _has_surely_wrong_row(lists: _Comparison) -> bool:
    """Tells whether a row that surely counts was surely not expected. More rows cannot mend that."""
    if not all(map(_is_settled, lists.expected)):
        return False
    certain = _keys(filter(_is_settled, lists.found))
    return len(sequences.matched(certain, _keys(lists.expected))) < len(certain)


def f1(inputs: ShapeInputs) -> Finding:
    """Gives the F1 score of the rows found as credit."""
    by_time = bool(inputs.check.f1 and inputs.check.f1.in_order)
    lists = _comparison(inputs, by_time=by_time)
    if lists.doubt and (lists.found or inputs.visibility.hole):
        return unknown(lists.doubt, marks_of(lists.found))
    hits = sequences.matched_in_order(_keys(lists.found), _keys(lists.expected)) if by_time else lists.hits()
    credit = sequences.f1(len(hits), len(lists.found), len(lists.expected))
    return Finding(credit, credit, f"{lists.describe(hits)}: F1 {credit:.3g}", lists.marks(hits))


def share(inputs: ShapeInputs) -> Finding:
    """Gives as credit the share of the expected keys that were found, less any penalty."""
    lists = _comparison(inputs)
    expected_by_key = {str(row.key): row for row in lists.expected}
    lists.expected = list(expected_by_key.values())
    lists.found = [row for row in lists.found if row.key is None or str(row.key) in expected_by_key]
    penalised = inputs.rows.get("penalty", [])
    penalties, most_penalties = count_bounds(penalised, inputs.visibility)
    is_in_doubt = lists.doubt or penalties != most_penalties
    if inputs.visibility.hole or (lists.found and is_in_doubt):
        return unknown(lists.doubt or why_unsure(penalised, inputs.visibility), marks_of(lists.found))

    hits = lists.hits()
    earned = len(hits) / len(lists.expected) if hits else 0.0
    points = 0.0
    if inputs.check.share and inputs.check.share.penalty:
        points = inputs.check.share.penalty.points
    credit = max(0.0, earned - penalties * points / inputs.weight)
    reason = f"{len(hits)} of {len(lists.expected)} expected"
    if penalties:
        reason += f", less {penalties} x {points:g} points"
    marks = [Mark(row, "extra") for row in penalised if row.counts]
    marks += [mark for mark in lists.marks(hits) if mark.bearing != "extra"]
    return Finding(credit, credit, reason, marks)


def ordered(inputs: ShapeInputs) -> Finding:
    """Finds whether the expected keys that were found first appeared in the expected order."""
    lists = _comparison(inputs, by_time=True)
    if lists.doubt:
        return unknown(lists.doubt, marks_of(lists.found))
    ranks: dict[str, int] = {}
    for key in _keys(lists.expected):
        ranks.setdefault(key, len(ranks))
    arrivals: dict[str, Row] = {}
    for row in lists.found:
        if str(row.key) in ranks:
            arrivals.setdefault(str(row.key), row)
    rows = list(arrivals.values())
    if len(rows) < 2:
        return decided(False, f"{len(rows)} found, and an order takes two", marks_of(rows))
    if list(arrivals) == sorted(arrivals, key=ranks.__getitem__):
        return decided(True, f"{len(rows)} found, in order", marked_as("match", rows))
    return decided(False, f"{len(rows)} found, out of order", marked_as("near miss", rows))
