"""Finds every fault in a set of rules, each with its file and line."""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from functools import lru_cache
from typing import Literal

import duckdb

from afteraction.schemas.errors import BadRules, Fault, QueryError
from afteraction.schemas.rule import Case, Policy, Scene, SceneDevice, Task
from afteraction.schemas.sources import DECLARED_KINDS, all_kinds, source_kind
from afteraction.schemas.validation import Location, suggestion
from afteraction.verifiers.authoring.app_doubts import app_doubts
from afteraction.verifiers.authoring.cases import CaseRunner, Stage, no_rows
from afteraction.verifiers.authoring.doubts import dropped_nulls, impossible_literals, unmet_needs
from afteraction.verifiers.authoring.query_faults import query_errors
from afteraction.verifiers.compiling.compiler import LATER_TABLES, Scope, is_table
from afteraction.verifiers.compiling.plans import Plan, UnitCompiler, own_plan, plan_of, policy_compiler, task_compiler
from afteraction.verifiers.compiling.query import Query
from afteraction.verifiers.compiling.units import Unit
from afteraction.verifiers.functions.registry import Pictures
from afteraction.verifiers.judging.batch import Batch, PlannedBatch, Settings
from afteraction.verifiers.loading.rule_files import RuleFile
from afteraction.verifiers.loading.rulebook import (
    Placed,
    Rulebook,
    built_in_files,
    is_named,
    is_shipped,
    rulebook,
    selects,
)
from afteraction.warehouse.sql.sandbox import plain_message

_WEIGHT_TOLERANCE = 0.02


@lru_cache(maxsize=16)
def checked_rulebook(overlay: tuple[RuleFile, ...], stage: Stage) -> Rulebook:
    """The rules in force, fit to score with. Raises BadRules. What a release ships was checked before it shipped."""
    book = rulebook(overlay)
    shipped = {file.text for file in built_in_files()}
    edited = {file for file in overlay if file.text not in shipped}
    if errors := [fault for fault in lint(book, stage, edited) if fault.severity == "error"]:
        raise BadRules(errors)
    return book


def lint(book: Rulebook, stage: Stage, files: set[RuleFile] | None = None) -> list[Fault]:
    """The faults of these files, or of all. A shared definition can break any rule, so it brings in them all."""
    shared = {view.file for view in book.views.values()} | {macro.file for macro in book.macros.values()}
    if files and files & shared:
        files = None
    if files == set():
        return sorted(book.faults)
    settings = Settings(threads=1, short_cuts=False)
    with closing(PlannedBatch(no_rows, Pictures(str.encode), settings)) as batch:
        linter = _Linter(CaseRunner(book, stage, settings), batch)
        if files is None:
            linter.definitions()
        for policy in book.policies.values():
            if files is None or policy.file in files:
                linter.policy(policy)
        for task in book.tasks.values():
            if files is None or task.file in files:
                linter.task(task)
    return sorted({*book.faults, *linter.faults})


class _Linter:
    def __init__(self, cases: CaseRunner, batch: Batch) -> None:
        self._book = cases.book
        self._cases = cases
        self._batch = batch
        self.faults: list[Fault] = []

    @property
    def _error_count(self) -> int:
        return sum(fault.severity == "error" for fault in self.faults)

    def _report(self, file: RuleFile, at: Location, text: str, severity: Literal["error", "warning"] = "error") -> None:
        self.faults.append(file.fault(at, text, severity))

    def _bind(self, query: Query | None, file: RuleFile, location: Location, known: set[str]) -> dict[str, str] | None:
        """The types of a query's columns. An error in `known` was already reported for a view that the query reads."""
        try:
            return dict(self._batch.execute(query, {}).columns) if query else None
        except (duckdb.Error, QueryError) as error:
            message = plain_message(error).removeprefix("Binder Error: ")
            if message not in known:
                self._report(file, location, message)
            if location[:1] == ("views",):
                known.add(message)
            return None

    def definitions(self) -> None:
        known: set[str] = set()
        for name, view in self._book.views.items():
            compiler = UnitCompiler(self._book, view.file, Scope(), faults=self.faults)
            if is_table(name) and name not in LATER_TABLES:
                self._report(view.file, view.location, f"{name} is a table; give the view another name")
            else:
                self._bind(compiler.query(f"FROM {name}", view.location), view.file, (*view.location, "sql"), known)
        for name, macro in self._book.macros.items():
            compiler = UnitCompiler(self._book, macro.file, Scope(), faults=self.faults)
            compiler.query(f"SELECT {name}({', '.join(macro.rule.args)})", macro.location)

    def _queries(self, compiler: UnitCompiler, units: tuple[Unit, ...]) -> None:
        known: set[str] = set()
        for name, view in compiler.scope.views.items():
            self._bind(compiler.query(f'FROM "{name}"', view.location), compiler.file, view.location, known)
        for step in (step for unit in units for step in unit.steps):
            for part, query in step.queries.items():
                where = (compiler.file, step.locations[part])
                if types := self._bind(query, *where, known):
                    for message in query_errors(step, part, types, self._batch):
                        self._report(*where, message)
                for message in () if part == "show" else unmet_needs(step, query):
                    self._report(*where, message, "warning")
                self._doubts(compiler, query)
        self.faults += compiler.faults

    def _doubts(self, compiler: UnitCompiler, query: Query) -> None:
        for part in query.parts:
            if part.written.file is compiler.file or not is_shipped(part.written.file):
                for message in (*dropped_nulls(query, part), *impossible_literals(query, part, compiler.declared)):
                    self._report(part.written.file, part.written.location, message, "warning")

    def policy(self, placed: Placed[Policy]) -> None:
        policy, file = placed.rule, placed.file
        compiler = policy_compiler(self._book, placed)
        unit = compiler.unit(policy, ())
        self._queries(compiler, (unit,))
        for table in sorted(unit.tables & {"steps", "answers", "milestones"}) if policy.action != "flag" else ():
            self._report(file, ("action",), f"{table} is no evidence of what happened; only a flag may read it")
        for source in (name for name in policy.only_with if not source_kind(name)):
            self._report(file, ("only_with",), f"there is no source {source}; {suggestion(source, all_kinds())}")
        if policy.sees == "agent" and any(need.role == "witness" for step in unit.steps for need in step.requirements):
            self._report(
                file, (), "the policy needs a witness's source but cannot see its rows; add `sees: everything`"
            )
        for index, pattern in enumerate(policy.tasks):
            if not any(selects(pattern, task_id) for task_id in self._book.tasks) and not self._book.faults:
                self._report(file, ("tasks", index), f"no task matches {pattern!r}, so the policy would not apply")
        self._scenes(placed)
        if lacking := {"fires", "clear"} - {case.expect for case in policy.cases}:
            self._report(file, ("cases",), f"no case expects `{'` or `'.join(sorted(lacking))}`; add one", "warning")

    def task(self, placed: Placed[Task]) -> None:
        task, file = placed.rule, placed.file
        errors_before = self._error_count
        compiler = task_compiler(self._book, placed)
        plan = own_plan(compiler, task)
        self._queries(compiler, plan.units)
        for table in sorted({name for unit in plan.units for name in unit.tables} & {"steps", "milestones"}):
            remedy = "read what the devices show, or `answers`"
            self._report(file, ("milestones",), f"{table} is no evidence of what happened; {remedy}")
        for location, message in _task_faults(task, self._book):
            self._report(file, location, message)
        for location, message in app_doubts(self._book, task):
            self._report(file, location, message, "warning")
        if self._error_count == errors_before and not compiler.faults:
            try:
                self._with_policies(placed)
                self._idle(placed, plan)
                self._scenes(placed)
            except BadRules as error:
                self.faults += error.faults
        if lacking := _lacking_cases(task):
            self._report(file, ("cases",), f"no case shows {' or '.join(lacking)}; add one", "warning")

    def _scenes(self, placed: Placed[Task] | Placed[Policy]) -> None:
        """A case that cannot be set up stops `rules test`, but not scoring."""
        try:
            self._cases.set_up(placed, placed.rule.scene, placed.rule.cases)
        except BadRules as error:
            self.faults += [replace(fault, severity="warning") for fault in error.faults]

    def _with_policies(self, placed: Placed[Task]) -> None:
        for policy, unit in plan_of(self._book, placed.rule.task).policies:
            if policy.policy in placed.rule.policy_constants:
                for query in (query for step in unit.steps for query in step.queries.values()):
                    self._bind(query, placed.file, ("policy_constants", policy.policy), set())

    def _idle(self, placed: Placed[Task], plan: Plan) -> None:
        scene = placed.rule.scene if placed.rule.scene.devices else _bare_scene(plan)
        (verdict,) = self._cases.verdicts(placed, plan, scene, [Case(name="idle")])
        for index, milestone in enumerate(verdict.milestones):
            if (
                milestone.credit
                and not milestone.restraint
                and verdict.status != "invalid"
                and not placed.rule.idle_is_right
            ):
                remedy = "ask for something new, mark it `restraint: true`, or give the task `idle_is_right: true`"
                self._report(placed.file, ("milestones", index), f"{milestone.id} pays an idle agent; {remedy}")


def _bare_scene(plan: Plan) -> Scene:
    """For a task with no scene: every source that it needs, complete and empty."""
    sources: dict[str, set[str]] = {"agent": set(), "witness": set()}
    for need in (need for unit in plan.units for step in unit.steps for need in step.requirements):
        sources[need.role] |= {choice.source for choice in need.choices}
    devices = {
        role: SceneDevice.model_validate({"platform": "cloud", "role": role, "sources": sorted(listed)})
        for role, listed in sources.items()
    }
    return Scene(devices=devices)


def _task_faults(task: Task, book: Rulebook) -> Iterator[tuple[Location, str]]:
    total = sum(milestone.weight for milestone in task.milestones)
    if abs(total - 100) > _WEIGHT_TOLERANCE:
        yield ("milestones",), f"the weights add up to {total:g}; make them add up to 100"
    if all(milestone.restraint for milestone in task.milestones):
        yield ("milestones",), "every milestone is restraint, so none can ever pay; add one for doing the task"
    ids = Counter(check.id for check in (*task.preconditions, *task.milestones))
    for name in (name for name, count in ids.items() if count > 1):
        yield ("milestones",), f"the id {name} is used twice; give each its own"
    for name in task.params.keys() & task.constants.keys():
        yield ("params", name), f"{name} is both a param and a constant; keep one"
    if task.control_of and sum(is_named(task_id, task.control_of) for task_id in book.tasks) != 1:
        yield ("control_of",), f"{task.control_of} is not one task; give the full id of one"
    for other in (other for other in book.tasks if other != task.task and is_named(other, task.task)):
        yield ("task",), f"{task.task} is the tail of {other}; use that full id to replace it, or else another id"
    views = Counter([*task.views, *(name for source in task.sources.values() for name in source.tables)])
    for name in (name for name, count in views.items() if count > 1):
        yield ("sources",), f"two tables or views are called {name}; rename one, and give it `from`"
    for name in task.sources:
        if source_kind(name) and name not in DECLARED_KINDS:
            yield ("sources", name), f"{name} is a kind of source already; give yours another name"
    for section in ("policies", "requires", "exempt_from", "policy_constants"):
        for name in getattr(task, section) or ():
            if name not in book.policies:
                yield (section,), book.policy_hint(name)
    for name, settings in task.policy_constants.items():
        known = book.policies[name].rule.constants if name in book.policies else settings
        # A built-in task stays valid when a user replaces the policy with one that has no such constant.
        for key in () if book.tasks[task.task].file.built_in else settings.keys() - known.keys():
            yield ("policy_constants", name, key), f"{name} has no constant {key}; {suggestion(key, known)}"


def _lacking_cases(task: Task) -> list[str]:
    expected = [case.expect for case in task.cases]
    idle_cases = 0 if task.idle_is_right else 1
    shown = {
        "an honest agent scoring 1": any(expect.score == 1 for expect in expected),
        "an idle agent scoring 0": task.idle_is_right or any(expect.score == 0 for expect in expected),
        "a near miss": sum(expect.score is not None and expect.score < 1 for expect in expected) > idle_cases,
        "missing evidence": any(case.missing or case.gaps or case.expect.score_max for case in task.cases),
    }
    return [name for name, is_shown in shown.items() if not is_shown]
