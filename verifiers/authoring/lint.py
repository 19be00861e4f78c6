"""Finds every fault in a set of rules, each with its file and line."""

from contextlib import closing
from dataclasses import replace
from functools import lru_cache
from typing import Literal

import duckdb

from afteraction.schemas.errors import BadRules, Fault, QueryError
from afteraction.schemas.rule import Case, Policy, Scene, SceneDevice, Task, is_external
from afteraction.schemas.sources import all_kinds, source_kind
from afteraction.schemas.validation import Location, suggestion
from afteraction.verifiers.authoring.answer_keys import bad_keys
from afteraction.verifiers.authoring.app_doubts import app_doubts
from afteraction.verifiers.authoring.cases import CaseRunner, Stage, no_rows
from afteraction.verifiers.authoring.doubts import dropped_nulls, impossible_literals
from afteraction.verifiers.authoring.query_faults import query_errors
from afteraction.verifiers.authoring.task_faults import lacking_cases, task_faults
from afteraction.verifiers.authoring.unmet_needs import unmet_needs
from afteraction.verifiers.authoring.voidable import voidable
from afteraction.verifiers.compiling.compiler import LATER_TABLES, Scope, is_table
from afteraction.verifiers.compiling.plans import Plan, UnitCompiler, own_plan, plan_of, policy_compiler, task_compiler
from afteraction.verifiers.compiling.query import Query
from afteraction.verifiers.compiling.units import Step, Unit
from afteraction.verifiers.functions.registry import Pictures
from afteraction.verifiers.judging.batch import Batch, PlannedBatch, Settings
from afteraction.verifiers.loading.rule_files import RuleFile
from afteraction.verifiers.loading.rulebook import (
    Placed,
    Rulebook,
    built_in_files,
    is_shipped,
    rulebook,
    selects,
)
from afteraction.warehouse.sql.sandbox import plain_message


@lru_cache(maxsize=16)
def checked_rulebook(overlay: tuple[RuleFile, ...], stage: Stage) -> Rulebook:
    """Gives the rules in force, fit to score with. Raises BadRules. A release's own were checked before it shipped."""
    book = rulebook(overlay)
    shipped = {file.text for file in built_in_files()}
    edited = {file for file in overlay if file.text not in shipped}
    errors = [fault for fault in lint(book, stage, edited) if fault.severity == "error"]
    if errors:
        raise BadRules(errors)
    return book


def lint(book: Rulebook, stage: Stage, files: set[RuleFile] | None = None) -> list[Fault]:
    """Finds the faults of these files, or of all. A shared definition can break any rule, so it brings in them all."""
    shared = {view.file for view in book.views.values()} | {macro.file for macro in book.macros.values()}
    if files and files & shared:
        files = None
    if files == set():
        return sorted(book.faults)
    settings = Settings(threads=1, short_cuts=False)
    with closing(PlannedBatch(no_rows, Pictures(str.encode), settings)) as batch:
        linter = _Linter(CaseRunner(book, stage, settings), batch)
        if files is None:
            linter.check_definitions()
        for policy in book.policies.values():
            if files is None or policy.file in files:
                linter.check_policy(policy)
        for task in book.tasks.values():
            if files is None or task.file in files:
                linter.check_task(task)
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
        """Gives the types of a query's columns. An error in `known` was already reported for a view that it reads."""
        if query is None:
            return None
        try:
            return dict(self._batch.execute(query, {}).columns)
        except (duckdb.Error, QueryError) as error:
            message = plain_message(error).removeprefix("Binder Error: ")
            if message not in known:
                self._report(file, location, message)
            if location[:1] == ("views",):
                known.add(message)
            return None

    def check_definitions(self) -> None:
        """Compiles and binds the shared views and macros."""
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

    def _check_queries(self, compiler: UnitCompiler, units: tuple[Unit, ...]) -> None:
        known: set[str] = set()
        for name, view in compiler.scope.views.items():
            self._bind(compiler.query(f'FROM "{name}"', view.location), compiler.file, view.location, known)
        for unit in units:
            for step in unit.steps:
                self._check_step(compiler, step, known)
        self.faults += compiler.faults

    def _check_step(self, compiler: UnitCompiler, step: Step, known: set[str]) -> None:
        for part, query in step.queries.items():
            location = step.locations[part]
            types = self._bind(query, compiler.file, location, known)
            if types:
                for message in (*query_errors(step, part, types, self._batch), *bad_keys(query)):
                    self._report(compiler.file, location, message)
            if part != "show":
                for message in unmet_needs(step, query):
                    self._report(compiler.file, location, message, "warning")
            self._check_conditions(compiler, query)

    def _check_conditions(self, compiler: UnitCompiler, query: Query) -> None:
        for part in query.parts:
            if part.written.file is compiler.file or not is_shipped(part.written.file):
                for message in (*dropped_nulls(query, part), *impossible_literals(query, part, compiler.declared)):
                    self._report(part.written.file, part.written.location, message, "warning")

    def check_policy(self, placed: Placed[Policy]) -> None:
        """Checks a policy's queries, what it may read, where it applies, and its cases."""
        policy, file = placed.rule, placed.file
        compiler = policy_compiler(self._book, placed)
        unit = compiler.unit(policy, ())
        self._check_queries(compiler, (unit,))
        if policy.action != "flag":
            for table in sorted(unit.tables & {"steps", "answers", "milestones"}):
                self._report(file, ("action",), f"{table} is no evidence of what happened; only a flag may read it")
        for source in policy.only_with:
            if not source_kind(source):
                self._report(file, ("only_with",), f"there is no source {source}; {suggestion(source, all_kinds())}")
        if policy.sees == "agent" and any(need.role == "witness" for need in unit.requirements):
            message = "the policy needs a witness's source but cannot see its rows; add `sees: everything`"
            self._report(file, (), message)
        for index, pattern in enumerate(policy.tasks):
            if is_external(pattern):
                continue
            if not any(selects(pattern, task_id) for task_id in self._book.tasks) and not self._book.faults:
                self._report(file, ("tasks", index), f"no task matches {pattern!r}, so the policy would not apply")
        self._check_scenes(placed)
        lacking = {"fires", "clear"} - {case.expect for case in policy.cases}
        if lacking:
            self._report(file, ("cases",), f"no case expects `{'` or `'.join(sorted(lacking))}`; add one", "warning")

    def check_task(self, placed: Placed[Task]) -> None:
        """Checks a task's queries and fields. If those are sound, it is also tried with its policies and cases."""
        task, file = placed.rule, placed.file
        errors_before = self._error_count
        compiler = task_compiler(self._book, placed)
        plan = own_plan(compiler, task)
        self._check_queries(compiler, plan.units)
        for table in ("milestones", "steps"):
            if any(table in unit.tables for unit in plan.units):
                remedy = "read what the devices show, or `answers`"
                self._report(file, ("milestones",), f"{table} is no evidence of what happened; {remedy}")
        for location, message in task_faults(task, self._book):
            self._report(file, location, message)
        for index, check in enumerate(task.preconditions):
            for message in voidable(compiler.unit(check, ("preconditions", index))):
                self._report(file, ("preconditions", index), message, "warning")
        for location, message in app_doubts(self._book, task):
            self._report(file, location, message, "warning")
        if self._error_count == errors_before and not compiler.faults:
            try:
                self._check_policy_constants(placed)
                self._check_idle_agent(placed, plan)
                self._check_scenes(placed)
            except BadRules as error:
                self.faults += error.faults
        lacking = lacking_cases(task)
        if lacking:
            self._report(file, ("cases",), f"no case shows {' or '.join(lacking)}; add one", "warning")

    def _check_scenes(self, placed: Placed[Task] | Placed[Policy]) -> None:
        """Warns of a case that cannot be set up, which stops `rules test` but not scoring."""
        try:
            self._cases.set_up(placed, placed.rule.scene, placed.rule.cases)
        except BadRules as error:
            self.faults += [replace(fault, severity="warning") for fault in error.faults]

    def _check_policy_constants(self, placed: Placed[Task]) -> None:
        for policy, unit in plan_of(self._book, placed.rule.task).policies:
            if policy.policy in placed.rule.policy_constants:
                for query in unit.queries:
                    self._bind(query, placed.file, ("policy_constants", policy.policy), set())

    def _check_idle_agent(self, placed: Placed[Task], plan: Plan) -> None:
        """Reports each milestone that pays an agent that does nothing."""
        scene = placed.rule.scene if placed.rule.scene.devices else _bare_scene(plan)
        (verdict,) = self._cases.verdicts(placed, plan, scene, [Case(name="idle")])
        if verdict.status == "invalid" or placed.rule.idle_is_right:
            return
        remedy = "ask for something new, mark it `restraint: true`, or give the task `idle_is_right: true`"
        for index, milestone in enumerate(verdict.milestones):
            if milestone.credit and not milestone.restraint:
                self._report(placed.file, ("milestones", index), f"{milestone.id} pays an idle agent; {remedy}")


def _bare_scene(plan: Plan) -> Scene:
    """Makes a scene for a task that has none: every source that it needs, complete and empty."""
    sources: dict[str, set[str]] = {"agent": set(), "witness": set()}
    for unit in plan.units:
        for need in unit.requirements:
            sources[need.role].update(choice.source for choice in need.choices)
    devices = {}
    for role, listed in sources.items():
        devices[role] = SceneDevice.model_validate({"platform": "cloud", "role": role, "sources": sorted(listed)})
    return Scene(devices=devices)
