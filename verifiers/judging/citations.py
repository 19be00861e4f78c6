"""Turns the rows behind a finding into the evidence that a verdict cites."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from afteraction.schemas.manifest import MANIFEST_NAME
from afteraction.schemas.verdict import Evidence
from afteraction.verifiers.compiling.units import Unit
from afteraction.verifiers.judging.answers import Row
from afteraction.verifiers.judging.findings import Finding, Mark
from afteraction.verifiers.judging.records import Record, Records, WantedRecord
from afteraction.verifiers.judging.timing import resolution_ms

MOST_EVIDENCE = 12


class Citations:
    """What one check's finding cites in one episode. Fetch its `wanted_records` before asking for anything else."""

    def __init__(self, records: Records, episode_id: str, unit: Unit, finding: Finding) -> None:
        self._records = records
        self._episode_id = episode_id
        self._unit = unit
        self._finding = finding

    def _record(self, ref: str | None) -> Record:
        return self._records.get(self._unit.tables, self._episode_id, ref) or {}

    def wanted_records(self) -> Iterator[WantedRecord]:
        rows = [mark.row for mark in self._finding.marks[:MOST_EVIDENCE]]
        if not self._unit.is_policy:
            for group in self._finding.grounds:
                rows += group
        for row in rows:
            for ref in row.refs:
                yield WantedRecord(self._unit.tables, self._episode_id, ref)

    def completion(self) -> tuple[datetime | None, int | None]:
        """Gives when a milestone's evidence was complete, and by which step. A row that is only changed has no date."""
        if self._unit.is_policy or not (self._finding.low and self._finding.grounds):
            return None, None
        needed = []
        for group in self._finding.grounds:
            records = [self._record(row.ref) for row in group]
            dated = list(filter(_is_dated_in_episode, records))
            if not dated:
                return None, records[0].get("step")
            needed.append(min(dated, key=_latest_time))
        last = max(needed, key=_latest_time)
        return last["ts"], self._records.step_at(self._episode_id, _latest_time(last))

    def cause(self) -> Record | None:
        """Gives the record that a policy fired on."""
        if not self._unit.is_policy or self._finding.low == 0:
            return None
        for mark in self._finding.marks:
            record = self._record(mark.row.ref)
            if record:
                return record
        return None

    def evidence(self) -> tuple[Evidence, ...]:
        """Gives one piece of evidence for each record and bearing, with the notes of all its rows."""
        marks = list(filter(self._is_worth_citing, self._finding.marks[:MOST_EVIDENCE]))
        windows = {mark.row.ref: mark.row.window for mark in marks}
        cited = []
        for (ref, bearing), notes in _notes_by_citation(marks + _anchors_of(marks)).items():
            record = self._record(ref)
            sentences = dict.fromkeys(filter(None, (record.get("summary"), *notes)))
            cited.append(
                Evidence(
                    ref=ref,
                    ts=record.get("ts"),
                    summary="; ".join(sentences),
                    bearing=bearing,
                    window=windows.get(ref),
                    step=self._records.step_of(record),
                )
            )
        return tuple(cited)

    def _is_worth_citing(self, mark: Mark) -> bool:
        if self._unit.is_policy and mark.bearing == "near miss":
            return False
        return bool(mark.row.ref) or mark.bearing == "lacking"


def _anchors_of(marks: list[Mark]) -> list[Mark]:
    """Gives the records from which and to which the rows were timed."""
    anchors = []
    for mark in marks:
        for ref in (mark.row.since, mark.row.until):
            if ref:
                anchors.append(Mark(Row(ref), "context"))
    return anchors


def _notes_by_citation(marks: list[Mark]) -> dict[tuple[str, str], list[str]]:
    """Groups the rows' notes by ref and bearing."""
    notes: dict[tuple[str, str], list[str]] = {}
    for row, bearing in marks:
        # Something expected that is not in the evidence comes from the answer key.
        its_notes = notes.setdefault((row.ref or MANIFEST_NAME, bearing), [])
        if not row.ref:
            its_notes.append(f"expected {row.note or row.key}")
        elif row.note:
            its_notes.append(str(row.note))
    return notes


def _is_dated_in_episode(record: Record) -> bool:
    return bool(record.get("ts") and (record.get("is_new") or record.get("in_window")))


def _latest_time(record: Record) -> datetime:
    moment: datetime = record["ts"]
    return moment + timedelta(milliseconds=resolution_ms(record) - 1)
