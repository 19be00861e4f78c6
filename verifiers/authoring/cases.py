"""Runs the test cases that a rule file carries."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import orjson
import pyarrow as pa

from afteraction.schemas import params
from afteraction.schemas.apps import AppScope
from afteraction.schemas.errors import BadRules
from afteraction.schemas.rule import Case, Expectation, Policy, Scene, Task
from afteraction.schemas.verdict import Verdict
from afteraction.verifiers.compiling.app_scopes import ScopeReader, read_scope
from afteraction.verifiers.compiling.plans import Plan, own_plan, policy_compiler, sources_declared_for, task_compiler
from afteraction.verifiers.compiling.units import Unit
from afteraction.verifiers.functions.registry import Pictures
from afteraction.verifiers.judging import coverage, engine
from afteraction.verifiers.judging.batch import Settings, Tables
from afteraction.verifiers.judging.engine import Assignment, Outcome
from afteraction.verifiers.judging.tally import verdict_of
from afteraction.verifiers.loading.rulebook import Placed, Rulebook
from afteraction.warehouse.parts import stored_table
from afteraction.warehouse.segments import as_stored

_TOLERANCE = 0.001

# Turns a case into an episode's tables, by the code that does so for a bundle. That lies a layer above this one.
Stage = Callable[[str, Task | None, Scene, Case, AppScope], Iterable[tuple[str, pa.Table]]]


@dataclass(frozen=True)
class CaseResult:
    rule: str
    case: str
    file: str
    line: int
    # What differs from the expectation, or None if the case passed.
    failure: str | None


class _NamesAsFiles(dict[str, str]):
    """A case has no files: the name of one stands for its hash."""

    def get(self, key: str, default: Any = None) -> Any:
        return key


class _DescribedPictures(Pictures):
    """A case has no images either. `icon.png` is itself, and `photo.jpg#10,20,30,40` is that crop of `photo.jpg`."""

    def __init__(self) -> None:
        super().__init__(str.encode)

    def ask(self, method: str, first: str, second: str) -> Any:
        name, _, box = first.partition("#")
        if method == "same_picture":
            return first == second
        return orjson.loads(f"[{box}]") if name == second else []


def no_rows(table: str) -> pa.Table:
    return stored_table(table).empty


def _as_tables(pieces: Iterable[tuple[str, pa.Table]]) -> Tables:
    by_name: dict[str, list[pa.Table]] = {}
    for table, rows in pieces:
        for name, piece in as_stored(table, rows):
            by_name.setdefault(name, []).append(piece)
    whole = {name: pa.concat_tables(own).combine_chunks() for name, own in by_name.items()}
    return lambda name: whole[name] if name in whole else no_rows(name)


@dataclass(frozen=True)
class CaseRunner:
    book: Rulebook
    stage: Stage
    settings: Settings

    def set_up(self, placed: Placed[Any], scene: Scene, cases: Sequence[Case]) -> tuple[Tables, list[dict[str, Any]]]:
        """Gives the tables of all the cases, and each one's params. Raises BadRules for any that makes no sense."""
        task = placed.rule if isinstance(placed.rule, Task) else None
        scope = self._scope(placed.rule)
        declared = task.params if task else {}
        pieces: list[tuple[str, pa.Table]] = []
        bound, faults = [], []
        for index, case in enumerate(cases):
            try:
                pieces += self.stage(str(index), task or self._task_of(placed.rule), scene, case, scope)
                given = scene.params | case.params
                around = params.Surroundings("US", _NamesAsFiles())
                bound.append(params.bind(declared, given, around) if given else dict.fromkeys(declared))
            except ValueError as error:
                is_own = index < len(placed.rule.cases) and case is placed.rule.cases[index]
                faults.append(placed.file.fault(("cases", index) if is_own else ("scene",), str(error)))
        if faults:
            raise BadRules(faults)
        return _as_tables(pieces), bound

    def _scope(self, rule: Task | Policy) -> AppScope:
        if isinstance(rule, Task):
            return read_scope(self.book, rule, (placed.rule for placed in self.book.policies_of(rule))).scope()
        reader = ScopeReader(self.book)
        reader.read(rule, rule.scene.constants)
        return reader.scope()

    def _task_of(self, policy: Policy) -> Task | None:
        """Stands in for the tasks whose own sources a policy's cases list."""
        declared = sources_declared_for(self.book, policy)
        return Task.model_construct(task=policy.policy, sources=declared) if declared else None

    def _outcomes(
        self, placed: Placed[Any], units: Sequence[Unit], scene: Scene, cases: Sequence[Case]
    ) -> list[dict[Unit, Outcome]]:
        tables, bound = self.set_up(placed, scene, cases)
        seen = coverage.by_episode(tables("devices"), tables("coverage"), tables("gaps"))
        assignments = []
        for index, values in enumerate(bound):
            episode_id = str(index)
            covered = seen.get(episode_id, coverage.EpisodeCoverage())
            assignments.append(Assignment(episode_id, values, covered, units))
        engine.evaluate(assignments, tables, _DescribedPictures(), self.settings)
        return [assignment.outcomes for assignment in assignments]

    def verdicts(self, placed: Placed[Task], plan: Plan, scene: Scene, cases: Sequence[Case]) -> list[Verdict]:
        """Judges each case as an episode of the task."""
        verdicts = []
        for case, outcomes in zip(cases, self._outcomes(placed, plan.units, scene, cases), strict=True):
            episode = {"episode_id": case.name, "agent": None, "bundle_digest": ""}
            verdicts.append(verdict_of(episode, plan, outcomes))
        return verdicts

    def run_task(self, placed: Placed[Task]) -> Iterator[CaseResult]:
        """Judges each case by the task's own checks. Policies have cases of their own."""
        task = placed.rule
        verdicts = self.verdicts(placed, own_plan(task_compiler(self.book, placed), task), task.scene, task.cases)
        for index, (case, verdict) in enumerate(zip(task.cases, verdicts, strict=True)):
            failure = "; ".join(_differences(case.expect, verdict))
            if failure:
                for milestone in verdict.milestones:
                    failure += f"\n  {milestone.id} = {milestone.credit}: {milestone.reason}"
            yield _result(task.task, placed, index, failure)

    def run_policy(self, placed: Placed[Policy]) -> Iterator[CaseResult]:
        """Judges each of a policy's cases, with the constants of its scene."""
        policy = placed.rule
        compiler = policy_compiler(self.book, placed)
        compiler.scope.constants = {**policy.constants, **policy.scene.constants}
        unit = compiler.unit(policy, ())
        for index, outcomes in enumerate(self._outcomes(placed, [unit], policy.scene, policy.cases)):
            outcome, expected = outcomes[unit], policy.cases[index].expect
            found = _policy_state(outcome)
            failure = ""
            if found != expected:
                failure = f"it is `{found}`, expected `{expected}` ({outcome.reason})"
            yield _result(policy.policy, placed, index, failure)

    def run_all(self) -> list[CaseResult]:
        """Runs every case of every rule in force. Raises BadRules if one cannot be set up."""
        results: list[CaseResult] = []
        for task in self.book.tasks.values():
            results += self.run_task(task)
        for policy in self.book.policies.values():
            results += self.run_policy(policy)
        return results


def _policy_state(outcome: Outcome) -> str:
    if outcome.low:
        return "fires"
    if outcome.high:
        return "unaudited"
    return "clear"


def _differences(expected: Expectation, verdict: Verdict) -> Iterator[str]:
    """Yields a sentence for each thing that a case expects and its verdict does not show."""
    credits = {milestone.id: milestone.credit for milestone in verdict.milestones}
    pairs = []
    for name, value in expected.model_dump(exclude_unset=True, exclude={"milestones"}).items():
        pairs.append((name, getattr(verdict, name), value))
    for name, value in expected.milestones.items():
        pairs.append((name, credits.get(name, "not a milestone"), value))
    if not pairs:
        yield "the case expects nothing; give `expect` a score, a status or milestones"
    for name, found, value in pairs:
        is_close = isinstance(found, float) and isinstance(value, float) and abs(found - value) <= _TOLERANCE
        if not is_close and found != value:
            yield f"{name} is {found}, expected {value}"


def _result(rule: str, placed: Placed[Any], index: int, failure: str) -> CaseResult:
    line = placed.file.fault(("cases", index), "").line
    return CaseResult(rule, placed.rule.cases[index].name, placed.file.name, line, failure or None)
