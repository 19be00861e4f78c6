"""Evaluates checks for a batch of episodes: runs the queries, applies the shapes, and attaches the evidence."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial

from afteraction.schemas.manifest import MANIFEST_NAME
from afteraction.schemas.validation import Model
from afteraction.schemas.verdict import Evidence
from afteraction.verifiers.compiling.plans import Step, Unit
from afteraction.verifiers.compiling.query import Query
from afteraction.verifiers.functions.registry import Pictures
from afteraction.verifiers.judging import shapes
from afteraction.verifiers.judging.answers import Answer, Failure, Params, Row
from afteraction.verifiers.judging.batch import Batch, Settings, Tables, open_batch
from afteraction.verifiers.judging.coverage import EpisodeCoverage
from afteraction.verifiers.judging.records import Record, Records
from afteraction.verifiers.judging.shapes import Finding, Mark

MOST_EVIDENCE = 12
_NEED_TIMES = frozenset({"first", "last", "ordered", "f1"})


class Outcome(Model):
    """What one precondition, milestone or policy comes to, between 0 and 1. It is known if the bounds are equal."""

    low: float
    high: float
    reason: str
    evidence: tuple[Evidence, ...] = ()
    chain: tuple[Evidence, ...] = ()
    # False if it is down to a failed query or the like, rather than to the evidence. It is then never reused.
    lasting: bool = True
    # If it is unknown: whether evidence that was captured is among the causes, and which sources never were.
    is_spoilt: bool = False
    unlisted: tuple[str, ...] = ()
    completed_at: datetime | None = None
    step: int | None = None

    @property
    def value(self) -> float | None:
        return self.low if self.low == self.high else None


_DOES_NOT_APPLY = Outcome(low=0, high=0, reason="it does not apply")


@dataclass
class Assignment:
    """The checks to evaluate for one episode. `outcomes` is filled in."""

    episode_id: str
    params: Params
    coverage: EpisodeCoverage
    units: Sequence[Unit]
    outcomes: dict[Unit, Outcome] = field(default_factory=dict)


def evaluate(assignments: Sequence[Assignment], tables: Tables, pictures: Pictures, settings: Settings) -> None:
    """Fills in the outcome of every check of each assignment."""
    work = []
    for assignment in assignments:
        for unit in assignment.units:
            if unit.only_with and unit.only_with.isdisjoint(assignment.coverage.sources):
                assignment.outcomes[unit] = _DOES_NOT_APPLY
            else:
                work.append((assignment, unit))
    if not work:
        return
    run = _Run(Records(tables))
    units = dict.fromkeys(unit for _, unit in work)
    queries = {query for unit in units for step in unit.steps for query in step.queries.values()}
    with open_batch(tables, queries, pictures, settings) as batch:
        # A policy's gates come first, since most episodes need no more of most policies.
        run.ask(batch, [(a, step.gate) for a, unit in work if unit.is_policy for step in unit.steps if step.gate])
        run.ask(batch, [(a, step) for a, unit in work for step in run.open_steps(a, unit, unit.root)])
    run.records.fetch(ref for assignment, unit in work for ref in run.refs_to_time(assignment, unit))
    findings = [run.finding(assignment, unit, unit.root) for assignment, unit in work]
    run.records.fetch(
        (unit.tables, assignment.episode_id, ref)
        for (assignment, unit), finding in zip(work, findings, strict=True)
        for ref in _refs_to_cite(unit, finding)
    )
    causes = {
        index: cause
        for index, ((assignment, unit), finding) in enumerate(zip(work, findings, strict=True))
        if (cause := run.cause(assignment, unit, finding))
    }
    chains = run.records.chains(causes)
    for index, ((assignment, unit), finding) in enumerate(zip(work, findings, strict=True)):
        completed_at, step = run.completion(assignment, unit, finding)
        assignment.outcomes[unit] = Outcome(
            completed_at=completed_at,
            step=step,
            low=finding.low,
            high=finding.high,
            reason=finding.reason or ("it is so" if finding.low else "it is not so"),
            evidence=run.evidence(assignment, unit, finding),
            chain=chains.get(index, ()),
            lasting=(assignment.episode_id, unit) not in run.failed,
            is_spoilt=finding.is_spoilt,
            unlisted=tuple(sorted(finding.unlisted)),
        )


def _refs_to_cite(unit: Unit, finding: Finding) -> Iterator[str]:
    rows = [mark.row for mark in finding.marks[:MOST_EVIDENCE]]
    if not unit.is_policy:
        rows += [row for group in finding.grounds for row in group]
    return (ref for row in rows for ref in (row.ref, row.since, row.until) if ref)


def _latest_time(record: Record) -> datetime:
    moment: datetime = record["ts"]
    return moment + timedelta(milliseconds=(record.get("ts_resolution_ms") or 1) - 1)


class _Run:
    def __init__(self, records: Records) -> None:
        self._answers: dict[Query, dict[str, Answer]] = {}
        self._asked: dict[Query, set[str]] = {}
        self._shut_gates: dict[tuple[str, Step], Finding | None] = {}
        self.records = records
        self.failed: set[tuple[str, Unit]] = set()

    def ask(self, batch: Batch, steps: Iterable[tuple[Assignment, Step]]) -> None:
        """Runs the steps' queries. Equal ones are run once, whichever tasks they come from."""
        askers: dict[Query, dict[str, Params]] = {}
        for assignment, step in steps:
            if step.queries and not assignment.coverage.visibility(step.requirements).blind:
                for query in step.queries.values():
                    if assignment.episode_id not in self._asked.get(query, ()):
                        askers.setdefault(query, {})[assignment.episode_id] = assignment.params
        for query, episodes in askers.items():
            answers = batch.run(query, episodes)
            self._mark_unsure(query, answers)
            self._answers.setdefault(query, {}).update(answers)
            self._asked.setdefault(query, set()).update(episodes)

    def _mark_unsure(self, query: Query, answers: Mapping[str, Answer]) -> None:
        if answers and (doubtful := self.records.near_edge(query.tables)):
            for episode_id, rows in answers.items():
                for row in () if isinstance(rows, Failure) else rows:
                    row.sure = (episode_id, row.ref) not in doubtful

    def _shut_gate(self, assignment: Assignment, unit: Unit, step: Step) -> Finding | None:
        """The finding of a policy's gate, if that says the rest of the step does not apply."""
        if not (unit.is_policy and step.gate):
            return None
        key = (assignment.episode_id, step)
        if key not in self._shut_gates:
            finding = self.finding(assignment, unit, step.gate)
            self._shut_gates[key] = finding if finding.high == 0 else None
        return self._shut_gates[key]

    def open_steps(self, assignment: Assignment, unit: Unit, step: Step) -> Iterator[Step]:
        if not self._shut_gate(assignment, unit, step):
            yield step
            for child in step.children:
                yield from self.open_steps(assignment, unit, child)

    def _answer(self, query: Query, episode_id: str) -> Answer:
        return self._answers.get(query, {}).get(episode_id, [])

    def refs_to_time(self, assignment: Assignment, unit: Unit) -> Iterator[tuple[frozenset[str], str, str]]:
        for step in unit.steps:
            if step.shape in _NEED_TIMES or step.check.is_timed:
                for query in step.queries.values():
                    rows = self._answer(query, assignment.episode_id)
                    for row in () if isinstance(rows, Failure) else rows:
                        refs = (row.ref, row.since, row.until)
                        yield from ((unit.tables, assignment.episode_id, ref) for ref in refs if ref)

    def finding(self, assignment: Assignment, unit: Unit, step: Step) -> Finding:
        if shut := self._shut_gate(assignment, unit, step):
            return shut
        answers = {part: self._answer(query, assignment.episode_id) for part, query in step.queries.items()}
        shown = answers.pop("show", [])
        if step.children:
            finding = shapes.combined(step.shape, [self.finding(assignment, unit, child) for child in step.children])
        else:
            finding = self._shaped(assignment, unit, step, answers)
        if step.check.what and finding.reason:
            finding = finding._replace(reason=f"{step.check.what}: {finding.reason}")
        elif not step.requirements and step is not unit.root and not step.children and finding.low == 1:
            # A part that only says when the check applies adds nothing to the reason.
            finding = finding._replace(reason="")
        if shown and not isinstance(shown, Failure):
            finding = finding._replace(marks=[*finding.marks, *(Mark(row, "context") for row in shown)])
        return finding

    def _shaped(self, assignment: Assignment, unit: Unit, step: Step, answers: Mapping[str, Answer]) -> Finding:
        visibility = assignment.coverage.visibility(step.requirements)
        if visibility.blind:
            return shapes.unknown(visibility.blind)._replace(
                is_spoilt=visibility.is_spoilt, unlisted=visibility.unlisted
            )
        rows: dict[str, list[Row]] = {}
        for part, answer in answers.items():
            if isinstance(answer, Failure):
                self.failed.add((assignment.episode_id, unit))
                return shapes.unknown(f"its query failed on this episode ({answer.reason})")._replace(is_spoilt=True)
            rows[part] = answer
        lookup = partial(self.records.get, unit.tables, assignment.episode_id)
        if step.check.is_timed:
            rows["rows"] = [shapes.timed(row, step.check, lookup) for row in rows["rows"]]
        finding = shapes.SHAPES[step.shape](shapes.Inputs(step.check, rows, visibility, lookup, unit.weight))
        if finding.low == finding.high:
            return shapes.grounded(step.shape, finding)
        # A record that does not tell is captured evidence too. A row with no ref only says what the manifest lacks.
        has_unsure_record = any(mark.bearing == "unsure" and mark.row.ref for mark in finding.marks)
        return finding._replace(is_spoilt=visibility.is_spoilt or has_unsure_record, unlisted=visibility.unlisted)

    def completion(self, assignment: Assignment, unit: Unit, finding: Finding) -> tuple[datetime | None, int | None]:
        """When a milestone's evidence was complete, and by which step. A row that is only changed has no such date."""
        if unit.is_policy or not (finding.low and finding.grounds):
            return None, None
        needed = []
        for group in finding.grounds:
            records = [self.records.get(unit.tables, assignment.episode_id, row.ref) or {} for row in group]
            dated = [item for item in records if item.get("ts") and (item.get("is_new") or item.get("in_window"))]
            if not dated:
                return None, records[0].get("step")
            needed.append(min(dated, key=_latest_time))
        last = max(needed, key=_latest_time)
        return last["ts"], self.records.step_at(assignment.episode_id, _latest_time(last))

    def cause(self, assignment: Assignment, unit: Unit, finding: Finding) -> Record | None:
        """The record that a policy fired on."""
        if not unit.is_policy or finding.low == 0:
            return None
        records = (self.records.get(unit.tables, assignment.episode_id, mark.row.ref) for mark in finding.marks)
        return next(filter(None, records), None)

    def evidence(self, assignment: Assignment, unit: Unit, finding: Finding) -> tuple[Evidence, ...]:
        marks = [mark for mark in finding.marks[:MOST_EVIDENCE] if mark.row.ref or mark.bearing == "lacking"]
        if unit.is_policy:
            marks = [mark for mark in marks if mark.bearing != "near miss"]
        anchors = [Mark(Row(ref), "context") for mark in marks for ref in (mark.row.since, mark.row.until) if ref]
        notes: dict[tuple[str, str], list[str]] = {}
        for row, bearing in (*marks, *anchors):
            # Something expected that is not in the evidence comes from the answer key.
            ref, note = (row.ref, row.note) if row.ref else (MANIFEST_NAME, f"expected {row.note or row.key}")
            notes.setdefault((ref, bearing), []).extend([str(note)] if note else [])
        cited = []
        windows = {mark.row.ref: mark.row.window for mark in marks}
        for (ref, bearing), its_notes in notes.items():
            record = self.records.get(unit.tables, assignment.episode_id, ref) or {}
            text = "; ".join(dict.fromkeys(filter(None, (record.get("summary"), *its_notes))))
            cited.append(
                Evidence(
                    ref=ref,
                    ts=record.get("ts"),
                    summary=text,
                    bearing=bearing,
                    window=windows.get(ref),
                    step=self.records.step_of(record),
                )
            )
        return tuple(cited)
