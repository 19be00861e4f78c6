"""Evaluates checks for a batch of episodes: runs the queries, applies the shapes, and attaches the evidence."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from itertools import chain

from afteraction.schemas.validation import Model
from afteraction.schemas.verdict import Evidence
from afteraction.verifiers.compiling.query import Query
from afteraction.verifiers.compiling.units import Step, Unit
from afteraction.verifiers.functions.registry import Pictures
from afteraction.verifiers.judging.answers import Answer, Failure, Params, Row, rows_in
from afteraction.verifiers.judging.batch import Batch, Settings, Tables, open_batch
from afteraction.verifiers.judging.citations import Citations
from afteraction.verifiers.judging.coverage import EpisodeCoverage
from afteraction.verifiers.judging.findings import Finding, ShapeInputs, combined, marked_as, unknown, with_grounds
from afteraction.verifiers.judging.records import Records, WantedRecord
from afteraction.verifiers.judging.shapes import SHAPES
from afteraction.verifiers.judging.timing import timed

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
    records = Records(tables)
    answers = _AnswerSheet(records)
    checks = []
    for assignment in assignments:
        for unit in assignment.units:
            if unit.applies_with(assignment.coverage.sources):
                checks.append(_EpisodeCheck(assignment, unit, answers, records))
            else:
                assignment.outcomes[unit] = _DOES_NOT_APPLY
    if not checks:
        return
    queries: set[Query] = set()
    for unit in {check.unit for check in checks}:
        queries.update(unit.queries)
    with open_batch(tables, queries, pictures, settings) as batch:
        _run_queries(checks, answers, batch)
    _record_outcomes(checks, records)


def _run_queries(checks: Sequence["_EpisodeCheck"], answers: "_AnswerSheet", batch: Batch) -> None:
    # A policy's gates come first, since most episodes need no more of most policies.
    for check in checks:
        for gate in check.unit.gates:
            answers.request(check.assignment, gate)
    answers.run_requested(batch)
    for check in checks:
        for step in check.open_steps(check.unit.root):
            answers.request(check.assignment, step)
    answers.run_requested(batch)


def _record_outcomes(checks: Sequence["_EpisodeCheck"], records: Records) -> None:
    """Works out each check's outcome from its rows. Records are fetched for all the checks at once."""
    records.fetch(chain.from_iterable(check.records_to_time() for check in checks))
    findings = {}
    citations = {}
    for check in checks:
        findings[check] = check.finding(check.unit.root)
        citations[check] = Citations(records, check.assignment.episode_id, check.unit, findings[check])
    records.fetch(chain.from_iterable(cited.wanted_records() for cited in citations.values()))
    causes = {}
    for check in checks:
        cause = citations[check].cause()
        if cause:
            causes[check] = cause
    chains = records.chains(causes)
    for check, finding in findings.items():
        completed_at, step = citations[check].completion()
        bare_reason = "it is so" if finding.low else "it is not so"
        check.assignment.outcomes[check.unit] = Outcome(
            completed_at=completed_at,
            step=step,
            low=finding.low,
            high=finding.high,
            reason=finding.reason or bare_reason,
            evidence=citations[check].evidence(),
            chain=chains.get(check, ()),
            lasting=not check.has_failed,
            is_spoilt=finding.is_spoilt,
            unlisted=tuple(sorted(finding.unlisted)),
        )


class _AnswerSheet:
    """The answers of a batch's queries. Equal queries are run once, whichever tasks they come from."""

    def __init__(self, records: Records) -> None:
        self._records = records
        self._answers: dict[Query, dict[str, Answer]] = {}
        self._requested: dict[Query, dict[str, Params]] = {}

    def request(self, assignment: Assignment, step: Step) -> None:
        """Notes that an episode needs a step's queries, unless it lacks the evidence that they read."""
        if not step.queries or assignment.coverage.visibility(step.requirements).blind:
            return
        for query in step.queries.values():
            if assignment.episode_id not in self._answers.get(query, ()):
                self._requested.setdefault(query, {})[assignment.episode_id] = assignment.params

    def run_requested(self, batch: Batch) -> None:
        for query, episodes in self._requested.items():
            found = batch.run(query, episodes)
            self._mark_unsure(query, found)
            answers = self._answers.setdefault(query, {})
            for episode_id in episodes:
                answers[episode_id] = found.get(episode_id, [])
        self._requested = {}

    def _mark_unsure(self, query: Query, answers: Mapping[str, Answer]) -> None:
        """Marks the rows whose events may lie outside their episode's window."""
        if not answers:
            return
        doubtful = self._records.near_edge(query.tables)
        if not doubtful:
            return
        for episode_id, answer in answers.items():
            for row in rows_in(answer):
                row.sure = (episode_id, row.ref) not in doubtful

    def of_step(self, step: Step, episode_id: str) -> dict[str, Answer]:
        """Gives an episode's answers to a step's queries, by their parts."""
        answers = {}
        for part, query in step.queries.items():
            answers[part] = self._answers.get(query, {}).get(episode_id, [])
        return answers


class _EpisodeCheck:
    """One precondition, milestone or policy, as it applies to one episode."""

    def __init__(self, assignment: Assignment, unit: Unit, answers: _AnswerSheet, records: Records) -> None:
        self.assignment = assignment
        self.unit = unit
        self.has_failed = False
        self._answers = answers
        self._records = records
        self._gate_findings: dict[Step, Finding] = {}

    def _shut_gate(self, step: Step) -> Finding | None:
        """Gives the finding of a policy's gate, if that says the rest of the step does not apply."""
        if not (self.unit.is_policy and step.gate):
            return None
        if step not in self._gate_findings:
            self._gate_findings[step] = self.finding(step.gate)
        finding = self._gate_findings[step]
        return finding if finding.high == 0 else None

    def open_steps(self, step: Step) -> Iterator[Step]:
        """Yields a step and its parts, but for those behind a shut gate."""
        if not self._shut_gate(step):
            yield step
            for child in step.children:
                yield from self.open_steps(child)

    def records_to_time(self) -> Iterator[WantedRecord]:
        """Yields the records whose times its shapes need."""
        episode_id = self.assignment.episode_id
        rows = []
        for step in self.unit.steps:
            if step.shape in _NEED_TIMES or step.check.is_timed:
                for answer in self._answers.of_step(step, episode_id).values():
                    rows += rows_in(answer)
        for row in rows:
            for ref in row.refs:
                yield WantedRecord(self.unit.tables, episode_id, ref)

    def finding(self, step: Step) -> Finding:
        """Works out what a step comes to, from its own rows or from its parts."""
        shut = self._shut_gate(step)
        if shut:
            return shut
        answers = self._answers.of_step(step, self.assignment.episode_id)
        shown = rows_in(answers.pop("show", []))
        if step.children:
            finding = combined(step.shape, [self.finding(child) for child in step.children])
        else:
            finding = self._apply_shape(step, answers)
        only_says_when_it_applies = not (step.requirements or step.children or step is self.unit.root)
        if step.check.what and finding.reason:
            finding = finding._replace(reason=f"{step.check.what}: {finding.reason}")
        elif only_says_when_it_applies and finding.low == 1:
            finding = finding._replace(reason="")
        if shown:
            finding = finding._replace(marks=[*finding.marks, *marked_as("context", shown)])
        return finding

    def _apply_shape(self, step: Step, answers: Mapping[str, Answer]) -> Finding:
        visibility = self.assignment.coverage.visibility(step.requirements)
        if visibility.blind:
            return unknown(visibility.blind)._replace(is_spoilt=visibility.is_spoilt, unlisted=visibility.unlisted)
        rows: dict[str, list[Row]] = {}
        for part, answer in answers.items():
            if isinstance(answer, Failure):
                self.has_failed = True
                return unknown(f"its query failed on this episode ({answer.reason})")._replace(is_spoilt=True)
            rows[part] = answer
        lookup = partial(self._records.get, self.unit.tables, self.assignment.episode_id)
        if step.check.is_timed:
            rows["rows"] = [timed(row, step.check, lookup) for row in rows["rows"]]
        finding = SHAPES[step.shape](ShapeInputs(step.check, rows, visibility, lookup, self.unit.weight))
        if finding.is_known:
            return with_grounds(step.shape, finding)
        # A record that does not tell is captured evidence too. A row with no ref only says what the manifest lacks.
        has_unsure_record = any(mark.bearing == "unsure" and mark.row.ref for mark in finding.marks)
        return finding._replace(is_spoilt=visibility.is_spoilt or has_unsure_record, unlisted=visibility.unlisted)
