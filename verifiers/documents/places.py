"""Lines up the items of three versions of a document, and tells whether two of them are the same."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from afteraction.schemas.matching import FONT_TRAITS, Match
from afteraction.verifiers.documents.items import Item

# These stand in a sequence, where one insertion moves all that follow.
_SEQUENCES = ("paragraphs", "shapes")
# These have no order: a sheet's rows, and the unread parts of one kind in one place.
_GROUPED = ("rows", "unread_parts")
_LENGTHS = ("x", "y", "width", "height")
_SIZE_ALONG = {"x": "width", "y": "height"}
# A save by another program rounds lengths.
_LENGTH_TOLERANCE_MM = 0.5
# And they round a theme's lighter and darker colours, by this many of a channel's 255 steps.
_COLOR_TOLERANCE = 2
# Programs compute the last digits differently.
_RELATIVE_ERROR = 1e-12
_UNKNOWN_WHEN_NULL = ("value", "font", "size", "color", "summary", *_LENGTHS)
# What LibreOffice stores for a cell whose file left these to the app.
_FILLED_IN = {"font": "Cambria", "size": 11}
# A text, a sheet's name in quotes, or else a stretch in which case and spaces mean nothing.
_FORMULA_PIECE = re.compile(r"""("[^"]*")|'([^']*)'|([^"']+)""")
_RANGE_OF_ONE = re.compile(r"(?<![\w$])([$A-Z]{1,5}[0-9]+):\1\b")
_COLOR = re.compile(r"#[0-9A-F]{6}")
# How many unpaired rows are tried for one that is not exactly like any. It keeps the time linear.
_MOST_TRIES = 200


@dataclass(frozen=True, slots=True)
class Place:
    """What each version has at one place."""

    before: Item | None
    after: Item | None
    expected: Item | None

    @property
    def label(self) -> str:
        return next(item.label for item in (self.after, self.expected, self.before) if item)


def lined_up(before: Sequence[Item], after: Sequence[Item], expected: Sequence[Item], match: Match) -> list[Place]:
    versions = [before, after, expected]
    if match.any_row_order:
        versions = [_with_whole_rows(items) for items in versions]
    earlier, later, wanted = (_by_place(items, versions[-1], match.tolerance) for items in versions)
    places = [Place(earlier.get(key), later.get(key), wanted.get(key)) for key in wanted | later | earlier]
    return [_held_to_its_bytes(place) if _is_chart_to_keep(place) else place for place in places]


def _is_chart_to_keep(place: Place) -> bool:
    if not (place.before and place.expected and place.expected.traits.get("kind") == "chart"):
        return False
    return bool(place.before.traits["summary"] == place.expected.traits["summary"])


def _held_to_its_bytes(place: Place) -> Place:
    """A summary tells that a chart was made, but not that one was left alone: it has no colours and no position."""
    hashes = [item.traits["sha256"] for item in (place.before, place.expected) if item]
    if place.after is None or place.after.traits["sha256"] in hashes:
        return place
    return replace(place, after=replace(place.after, unsteady=()))


def _by_place(items: Sequence[Item], expected: Sequence[Item], tolerance: float) -> dict[Hashable, Item]:
    """Gives each item the key of the expected one that it stands for. Those left over are numbered."""
    placed: dict[Hashable, Item] = {}
    seen: Counter[Hashable] = Counter()
    wanted = _unaddressed(expected)
    for item in items:
        if item.table not in (*_SEQUENCES, *_GROUPED):
            seen[item.table, item.identity] += 1
            placed[item.table, item.identity, seen[item.table, item.identity]] = item
    for group, own in _unaddressed(items).items():
        pairs = _pair_rows(own, wanted[group], tolerance) if group[0] == "rows" else _pair_in_order(own, wanted[group])
        spare = len(wanted[group])
        for index, item in enumerate(own):
            placed[group, pairs.get(index, spare)] = item
            spare += index not in pairs
    return placed


def _unaddressed(items: Sequence[Item]) -> defaultdict[tuple[str, ...], list[Item]]:
    groups: defaultdict[tuple[str, ...], list[Item]] = defaultdict(list)
    for item in sorted(items, key=lambda item: item.reading_order or (0, 0)):
        if item.reading_order:
            groups[("paragraphs",)].append(item)
        elif item.table in _SEQUENCES:
            groups[(item.table,)].append(item)
        elif item.table in _GROUPED:
            groups[item.table, *item.identity[:2]].append(item)
    return groups


def _pair_in_order(own: Sequence[Item], wanted: Sequence[Item]) -> dict[int, int]:
    """Pairs two sequences' indexes by the fewest edits."""
    from rapidfuzz.distance import Levenshtein

    numbers: dict[Hashable, int] = {}
    own_numbers = [numbers.setdefault(item.identity, len(numbers)) for item in own]
    wanted_numbers = [numbers.setdefault(item.identity, len(numbers)) for item in wanted]
    pairs: dict[int, int] = {}
    for edit in Levenshtein.opcodes(own_numbers, wanted_numbers):
        pairs.update(zip(range(edit.src_start, edit.src_end), range(edit.dest_start, edit.dest_end), strict=False))
    return pairs


def _with_whole_rows(items: Sequence[Item]) -> list[Item]:
    """Puts one item for each row in place of its cells. A trait's name then starts with its column."""
    rows: dict[tuple[str, int], Item] = {}
    for cell in sorted((item for item in items if item.table == "cells"), key=lambda item: item.identity):
        sheet, row, _ = cell.identity
        whole = rows.setdefault((sheet, row), Item("rows", f"{sheet} row {row}", cell.ref, (sheet,), {}))
        column = cell.label.rpartition("!")[2].removesuffix(str(row))
        for name, value in cell.traits.items():
            # A formula that is moved with its row keeps pointing at its own row.
            shown = re.sub(rf"(?<=[A-Za-z]){row}\b", "#", _plain(value)) if name == "formula" else value
            whole.traits[f"{column} {name}"] = shown
    return [item for item in items if item.table != "cells"] + list(rows.values())


def _pair_rows(own: Sequence[Item], wanted: Sequence[Item], tolerance: float) -> dict[int, int]:
    """Pairs rows that are equal, then those that are close, and then the rest as they come."""
    equal: defaultdict[str, list[int]] = defaultdict(list)
    for index, row in enumerate(wanted):
        equal[repr(row.traits)].append(index)
    pairs = {}
    for index, row in enumerate(own):
        if candidates := equal.get(repr(row.traits)):
            pairs[index] = candidates.pop()
    close: defaultdict[str, list[int]] = defaultdict(list)
    for index in sorted(set(range(len(wanted))) - set(pairs.values()), key=lambda index: _numbers(wanted[index])):
        close[_without_numbers(wanted[index])].append(index)
    for index in sorted(set(range(len(own))) - pairs.keys(), key=lambda index: _numbers(own[index])):
        candidates = close[_without_numbers(own[index])]
        for candidate in candidates[:_MOST_TRIES]:
            if is_same(own[index], wanted[candidate], tolerance) is not False:
                pairs[index] = candidate
                candidates.remove(candidate)
                break
    own_left = sorted(set(range(len(own))) - pairs.keys())
    wanted_left = sorted(set(range(len(wanted))) - set(pairs.values()))
    return pairs | dict(zip(own_left, wanted_left, strict=False))


def _numbers(row: Item) -> list[float]:
    return [value for value in row.traits.values() if isinstance(value, float)]


def _without_numbers(row: Item) -> str:
    return repr(
        {name: value for name, value in row.traits.items() if value != "" and not isinstance(value, float | None)}
    )


def is_same(found: Item | None, wanted: Item | None, tolerance: float) -> bool | None:
    """None if the files do not tell."""
    if found is None or wanted is None:
        lone = found or wanted
        return lone is None or (bool(lone.traits) and all(_is_blank(name, lone) for name in lone.traits))
    return _all_of({verdict for _, verdict in differing_traits(found, wanted, tolerance)})


def _is_blank(name: str, item: Item) -> bool:
    """A formula that gives "" is there to leave its cell blank."""
    return name.endswith("value") and item.traits.get(name, "") == ""


def _all_of(verdicts: set[bool | None]) -> bool | None:
    if False in verdicts:
        return False
    return None if None in verdicts else True


def differing_traits(found: Item, wanted: Item, tolerance: float) -> Iterator[tuple[str, bool | None]]:
    """Yields each trait that differs, with False, and each that may, with None."""
    if wanted.traits.get("value", "") is None and _plain(found.formula) == _plain(wanted.formula):
        # A reference that was never computed asks for its formula's value, whatever that is.
        found = replace(found, traits=found.traits | {"value": 0.0})
        wanted = replace(wanted, traits=wanted.traits | {"value": 0.0})
    unsteady = set(found.unsteady) & set(wanted.unsteady)
    for name in wanted.traits | found.traits:
        if name in unsteady or (_SIZE_ALONG.get(name) in unsteady and _is_anchored_alike(found, wanted, name)):
            continue
        if name not in found.traits or name not in wanted.traits:
            if not (_is_blank(name, found) and _is_blank(name, wanted)):
                yield name, False
            continue
        trait, values = name.rpartition(" ")[2], (found.traits[name], wanted.traits[name])
        if found.table in ("cells", "rows") and trait in _FILLED_IN and set(values) == {None, _FILLED_IN[trait]}:
            continue
        verdict = _is_same_trait(trait, *values, tolerance)
        if not verdict:
            yield name, verdict


def _is_anchored_alike(found: Item, wanted: Item, axis: str) -> bool:
    """A box that the app fits to its text keeps one of its edges in place, or its middle."""
    starts = found.traits[axis], wanted.traits[axis]
    sizes = found.traits[_SIZE_ALONG[axis]], wanted.traits[_SIZE_ALONG[axis]]
    if None in (*starts, *sizes):
        return False
    moved, grown = starts[0] - starts[1], sizes[0] - sizes[1]
    return any(abs(moved + grown * share) <= _LENGTH_TOLERANCE_MM for share in (0, 0.5, 1))


def _is_same_trait(name: str, found: Any, wanted: Any, tolerance: float) -> bool | None:
    if name == "value" and isinstance(found, float) and isinstance(wanted, float):
        return abs(found - wanted) <= tolerance + _RELATIVE_ERROR * max(abs(found), abs(wanted))
    if name in _LENGTHS and None not in (found, wanted):
        return bool(abs(found - wanted) <= _LENGTH_TOLERANCE_MM)
    if name == "formula":
        return _plain(found) == _plain(wanted)
    if name in FONT_TRAITS and (isinstance(found, tuple) or isinstance(wanted, tuple)):
        return _is_same_throughout(name, found, wanted)
    if name in ("color", "fill", "background") and _COLOR.fullmatch(found or "") and _COLOR.fullmatch(wanted or ""):
        channels = zip(bytes.fromhex(found[1:]), bytes.fromhex(wanted[1:]), strict=True)
        return all(abs(one - other) <= _COLOR_TOLERANCE for one, other in channels)
    if name == "value" and None in (found, wanted):
        return None
    if found == wanted:
        return True
    # Other bytes may be the same chart, saved again.
    return None if name == "sha256" or (name in _UNKNOWN_WHEN_NULL and None in (found, wanted)) else False


def _is_same_throughout(name: str, found: Any, wanted: Any) -> bool | None:
    """Compares a font's trait in two paragraphs. One or both have it stretch by stretch, each with its text."""
    if not (isinstance(found, tuple) and isinstance(wanted, tuple)):
        stretches, whole = (found, wanted) if isinstance(found, tuple) else (wanted, found)
        pairs = [(value, whole) for _, value in stretches]
    elif [text for text, _ in found] == [text for text, _ in wanted]:
        pairs = [(one[1], other[1]) for one, other in zip(found, wanted, strict=True)]
    else:
        return False
    return _all_of({_is_same_trait(name, *pair, 0) for pair in pairs}) if pairs else found == wanted


def _plain(formula: str | None) -> str:
    return _FORMULA_PIECE.sub(_plain_piece, formula or "")


def _plain_piece(piece: re.Match[str]) -> str:
    """Programs differ in which sheets' names they put in quotes, and LibreOffice may write A1 as A1:A1."""
    text, sheet, rest = piece.groups("")
    return text or sheet.upper() or _RANGE_OF_ONE.sub(r"\1", "".join(rest.upper().split()))


def in_words(item: Item | None, names: Sequence[str]) -> str:
    """Some of an item's traits, for a person to read."""
    if item is None:
        return "nothing"
    words = []
    for name in names:
        if name in item.traits:
            value = _trait_in_words(name, item.traits[name])
            words.append(value if name in ("value", "text", "formula", "kind", "summary") else f"{name} {value}")
    return ", ".join(words) or f"no {' or '.join(names[:3])}"


def _trait_in_words(name: str, value: Any) -> str:
    if value is None:
        return "never computed" if name.endswith("value") else "none"
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, float):
        return f"{value:.15g}"
    if isinstance(value, tuple) and name.endswith("value"):
        return str(value[1])
    if isinstance(value, tuple):
        return " / ".join(f"{_trait_in_words(name, own)} for {text[:30]!r}" for text, own in value)
    return (
        repr(value) if name.endswith(("value", "text")) else str(value)[: 12 if name in ("sha256", "image") else None]
    )


def telling_traits(place: Place, tolerance: float) -> list[str]:
    """The traits in which a place's versions differ, or else the first, which says what stands there."""
    items = [item for item in (place.expected, place.after, place.before) if item]
    names = [name for other in items[1:] for name, _ in differing_traits(other, items[0], tolerance)]
    is_whole = len(items) < 3 and items[0].table == "rows"
    first = list(items[0].traits)[: None if is_whole else 1]
    return list(dict.fromkeys([*first, *names] if len(items) < 3 else names or first))
