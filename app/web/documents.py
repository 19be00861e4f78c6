"""Sets each document of an episode beside its earlier self and its reference file."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import orjson

from afteraction.schemas.document_rows import DOCUMENT_TABLES
from afteraction.schemas.matching import Match
from afteraction.schemas.snapshot_tables import row_type_of
from afteraction.verifiers.documents.items import Record, items_of
from afteraction.verifiers.documents.places import Place, in_words, is_same, lined_up, telling_traits
from afteraction.warehouse.store import Store

_ALL = Match(source="any", by=("values", "everything"))
_MOST_ROWS = 200_000
_FAMILIES = {"ods": "xlsx", "odt": "docx", "odp": "pptx"}


class Difference(NamedTuple):
    label: str
    before: str
    after: str
    expected: str
    # None if the files do not tell.
    is_as_expected: bool | None


@dataclass(frozen=True)
class SideBySide:
    name: str
    # The reference file's path in the bundle, if there is one.
    reference: str | None
    has_before: bool
    # None if there is too much to compare for a page.
    differences: list[Difference] | None


def documents_of(store: Store, episode_id: str) -> list[SideBySide]:
    if not store.read("documents", [episode_id]).num_rows or not _has_built_in_tables():
        return []
    tables = {name: store.read(name, [episode_id]) for name in (*DOCUMENT_TABLES, "reference_rows")}
    if sum(table.num_rows for table in tables.values()) > _MOST_ROWS:
        return [SideBySide("The documents", None, has_before=True, differences=None)]
    references: defaultdict[str, list[Record]] = defaultdict(list)
    for row in tables.pop("reference_rows").to_pylist():
        references[row["sha256"]].append(orjson.loads(row["data"]) | {"ref": row["ref"]})
    versions: defaultdict[tuple[str, ...], dict[str, list[Record]]] = defaultdict(lambda: {"before": [], "after": []})
    for name, table in tables.items():
        for row in table.to_pylist():
            versions[row["device"], row["document"], row["path"]][row["phase"]].append(row | {"table": name})
    shown = []
    for (_, document, path), phases in sorted(versions.items()):
        before, after = phases["before"], phases["after"]
        if not after or (path and _file(after)["change"] == "kept"):
            continue
        alike = [records for records in references.values() if _family(records) == _family(after)]
        for reference in alike or [[]]:
            shown.append(_side_by_side(path or document, before, after, reference))
    return shown


def _has_built_in_tables() -> bool:
    """An installed reader may have taken one of their names."""
    return all(getattr(row_type_of(name), "__module__", "").endswith(".document_rows") for name in DOCUMENT_TABLES)


def _file(records: list[Record]) -> Record:
    return next(record for record in records if record["table"] == "documents")


def _family(records: list[Record]) -> str:
    written = str(_file(records)["format"])
    return _FAMILIES.get(written, written)


def _side_by_side(name: str, before: list[Record], after: list[Record], reference: list[Record]) -> SideBySide:
    earlier, later = items_of(before, _ALL), items_of(after, _ALL)
    expected = items_of(reference, _ALL) if reference else earlier
    differences = []
    for place in lined_up(earlier if before else expected, later, expected, _ALL):
        is_right = is_same(place.after, place.expected, 0)
        if not (is_right and is_same(place.before, place.expected, 0)):
            differences.append(_difference(place, is_right))
    differences.sort(key=lambda difference: (False, None, True).index(difference.is_as_expected))
    return SideBySide(name, _file(reference)["ref"] if reference else None, bool(before), differences)


def _difference(place: Place, is_right: bool | None) -> Difference:
    names = telling_traits(place, 0)
    before, after, expected = (in_words(item, names) for item in (place.before, place.after, place.expected))
    return Difference(place.label, before, after, expected, is_right)
