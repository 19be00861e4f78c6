"""The shape `matches`: how much of what a reference file calls for was done to a document, and what else was."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import chain

import orjson

from afteraction.schemas.matching import Match
from afteraction.schemas.rule import Milestone
from afteraction.verifiers.documents.items import Item, Record, absent_part, items_of
from afteraction.verifiers.documents.places import Place, in_words, is_same, lined_up, telling_traits
from afteraction.verifiers.judging.answers import Row
from afteraction.verifiers.judging.citations import MOST_EVIDENCE
from afteraction.verifiers.judging.findings import Finding, Mark, ShapeInputs, decided, unknown

# A document's rows, by its device and its path in a folder.
Documents = dict[tuple[str, str], list[Record]]

_UNSURE = "a value was never computed, or something that is not read is stored differently"
_CHECK_NAMES = "check `sheet`, `range` and `slide`"


@dataclass
class _Tally:
    """The places that called for a change, and the others that have one, by what became of them."""

    made: list[Place] = field(default_factory=list)
    unmade: list[Place] = field(default_factory=list)
    maybe_made: list[Place] = field(default_factory=list)
    unasked: list[Place] = field(default_factory=list)
    maybe_unasked: list[Place] = field(default_factory=list)

    @property
    def needed(self) -> int:
        return len(self.made) + len(self.unmade) + len(self.maybe_made)


def matches(inputs: ShapeInputs) -> Finding:
    match = inputs.check.matches
    assert match is not None
    if inputs.visibility.hole:
        return unknown(inputs.visibility.hole)
    before, after = _documents(inputs.rows["found"])
    if match.reference is None:
        return _compare_with_before(before, after, match)
    reference = [_record(row) for row in inputs.rows["expected"]]
    if not reference:
        return unknown(f"the reference file in params.{match.reference} is missing, or cannot be read")
    if part := absent_part([*reference, *chain.from_iterable(before.values())], match):
        return unknown(f"the reference has no {part}; {_CHECK_NAMES}")
    expected = items_of(reference, match)
    earlier = {key: items_of(records, match) for key, records in before.items()}
    must_change = match.credit == "share" or (isinstance(inputs.check, Milestone) and not inputs.check.restraint)
    findings = []
    for key, records in sorted(after.items()):
        later = items_of(records, match)
        _, path = key
        # In a folder, a document that the agent left as it was is no answer of its own.
        if not _is_meant(path, match) or (path and key in earlier and _is_untouched(earlier[key], later, match)):
            continue
        # A file with a new name is most likely a copy of the old one that needs the fewest changes.
        originals = [earlier[key]] if key in earlier else [[], *earlier.values()]
        tallies = [_tally(lined_up(original, later, expected, match), match) for original in originals]
        tally = min(tallies, key=lambda tally: tally.needed)
        if not tally.needed and (must_change or not expected):
            remedy = "check `by`, `sheet` and `range`, or mark the milestone `restraint`"
            return unknown(f"the reference calls for no change in what is compared; {remedy}")
        findings.append(_finding(tally, match))
    if not findings:
        return decided(False, "no document is new or changed", ())
    return _least(findings)


def _record(row: Row) -> Record:
    record: Record = orjson.loads(row.key) | {"ref": row.ref}
    return record


def _documents(rows: Sequence[Row]) -> tuple[Documents, Documents]:
    phases: dict[str, Documents] = {"before": defaultdict(list), "after": defaultdict(list)}
    for record in map(_record, rows):
        phases[record["phase"]][record["device"], record["path"]].append(record)
    return dict(phases["before"]), dict(phases["after"])


def _is_meant(path: str, match: Match) -> bool:
    return not path or fnmatchcase(path.lower(), match.path.lower())


def _is_untouched(earlier: Sequence[Item], later: Sequence[Item], match: Match) -> bool:
    places = lined_up(earlier, later, earlier, match)
    return not any(_calls_for_change(place.before, place.after, 0) for place in places)


def _compare_with_before(before: Documents, after: Documents, match: Match) -> Finding:
    findings = []
    for key in sorted(before):
        if not _is_meant(key[1], match):
            continue
        if part := absent_part(before[key], match):
            return unknown(f"the document had no {part} before; {_CHECK_NAMES}")
        earlier, later = items_of(before[key], match), items_of(after.get(key, []), match)
        findings.append(_finding(_tally(lined_up(earlier, later, earlier, match), match), match))
    return _least(findings) if findings else unknown("there was no such document before; check `path`")


def _least(findings: Sequence[Finding]) -> Finding:
    """Several files are several answers, and the worst one counts."""
    worst = min(findings, key=lambda finding: (finding.high, finding.low))
    low = min(finding.low for finding in findings)
    among = f" (the worst of {len(findings)} documents)" if len(findings) > 1 else ""
    return worst._replace(low=low, reason=worst.reason + among)


def _calls_for_change(before: Item | None, expected: Item | None, tolerance: float) -> bool:
    was_right = is_same(before, expected, tolerance)
    if was_right is None and before and expected:
        # Saving a file computes its formulas and stores its charts anew, and that is no work of the agent's.
        return before.formula != expected.formula
    return not was_right


def _tally(places: Sequence[Place], match: Match) -> _Tally:
    tally = _Tally()
    for place in places:
        is_right = is_same(place.after, place.expected, match.tolerance)
        if not _calls_for_change(place.before, place.expected, match.tolerance):
            if not is_right:
                (tally.maybe_unasked if is_right is None else tally.unasked).append(place)
        elif is_right is None and _is_as_before(place):
            tally.unmade.append(place)
        else:
            {True: tally.made, False: tally.unmade, None: tally.maybe_made}[is_right].append(place)
    return tally


def _is_as_before(place: Place) -> bool:
    before, after = place.before, place.after
    return bool(before and after and (before.traits, before.formula) == (after.traits, after.formula))


def _finding(tally: _Tally, match: Match) -> Finding:
    unsure = tally.maybe_made + tally.maybe_unasked
    if match.credit == "share":
        net = len(tally.made) - len(tally.unasked)
        low = max(0, net - len(tally.maybe_unasked)) / tally.needed
        high = max(0, net + len(tally.maybe_made)) / tally.needed
    else:
        high = float(not (tally.unmade or tally.unasked))
        low = 0.0 if unsure else high
    if tally.needed:
        reason = f"{len(tally.made):,} of {tally.needed:,} needed changes were made"
        reason += f", and {len(tally.unasked):,} that nobody asked for" if tally.unasked else ""
    else:
        reason = f"{len(tally.unasked):,} changed" if tally.unasked else "nothing differs"
    if low != high:
        reason = f"cannot tell: {_UNSURE}, at {unsure[0].label}; otherwise {reason}"
    cited = {"near miss": tally.unmade, "extra": tally.unasked, "unsure": unsure, "match": tally.made}
    # Each sort of difference gets its share of the room, and what is right gets the rest.
    room = MOST_EVIDENCE // max(1, sum(map(bool, (tally.unmade, tally.unasked, unsure))))
    marks = [_mark(place, bearing, match) for bearing, places in cited.items() for place in places[:room]]
    return Finding(low, high, reason, marks)


def _mark(place: Place, bearing: str, match: Match) -> Mark:
    names = telling_traits(place, match.tolerance)
    note = None
    if bearing != "match":
        note = f"found {in_words(place.after, names)}, expected {in_words(place.expected, names)}"
    # A row of the document names its own place in the evidence.
    if not (place.after or place.before):
        note = f"{place.label}: {note}"
    if bearing == "near miss" and place.after is None:
        bearing = "lacking"
    cited = place.after or place.before or place.expected
    return Mark(Row(ref=cited.ref if cited else None, note=note), bearing)
