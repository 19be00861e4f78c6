"""Notices paragraphs and shapes that were moved. They are paired by their content, and would pass for `kept`."""

from collections import defaultdict

from afteraction.schemas.document_rows import Paragraph, Shape
from afteraction.schemas.states import DeviceEvidence, RowState


def reconcile(evidence: DeviceEvidence) -> None:
    kept: defaultdict[tuple[str, str, str], defaultdict[str, list[RowState]]] = defaultdict(lambda: defaultdict(list))
    for state in evidence.rows:
        if isinstance(state.row, Paragraph | Shape) and state.change == "kept":
            kept[state.row.table, state.row.document, state.row.path][state.phase].append(state)
    for phases in kept.values():
        from rapidfuzz.distance import Indel

        earlier, later = phases["before"], phases["after"]
        for edit in Indel.editops([state.row.key for state in earlier], [state.row.key for state in later]):
            moved = earlier[edit.src_pos] if edit.tag == "delete" else later[edit.dest_pos]
            moved.change = "changed"
