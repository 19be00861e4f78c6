"""Compiles a task, and the policies that apply to it, into the checks that the engine runs."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any

import orjson

from afteraction.schemas.apps import AppScope
from afteraction.schemas.checks import COMPARISON_SHAPES, ROW_SHAPES, Check, Need
from afteraction.schemas.declarations import Declaration
from afteraction.schemas.errors import BadRules, Fault
from afteraction.schemas.params import column_type
from afteraction.schemas.rule import ComputedConstant, Milestone, Policy, Task
from afteraction.schemas.sources import DECLARED_KINDS, source_kind
from afteraction.schemas.validation import Location
from afteraction.schemas.version import VERSION
from afteraction.verifiers.compiling.app_scopes import read_scope
from afteraction.verifiers.compiling.compiler import Scope, compile_query, declared_views
from afteraction.verifiers.compiling.needs import Requirement, resolve
from afteraction.verifiers.compiling.query import Query
from afteraction.verifiers.functions.registry import is_about_pictures
from afteraction.verifiers.loading.rule_files import RuleFile
from afteraction.verifiers.loading.rulebook import Placed, Rulebook
from afteraction.warehouse.results import MILESTONES

# What the manifest itself tells needs no source.
MANIFEST_TABLES = frozenset({"episodes", "devices", "coverage", "gaps", "problems", "evidence", "harness"})


def digest_of(value: Any) -> str:
    return f"sha256:{hashlib.sha256(orjson.dumps(value, option=orjson.OPT_SORT_KEYS)).hexdigest()}"


def declarations_digest(task: Task) -> str | None:
    """What the tables of an episode depend on in its task's file."""
    about_capture = {"device_path", "command", "before"}
    declared = {name: source.model_dump(exclude=about_capture) for name, source in task.sources.items()}
    for source in declared.values():
        # The first release had neither `syntax` nor `effect`, and its digests must still match.
        if source["syntax"] is None:
            del source["syntax"]
        for table in source["tables"].values():
            if not table["effect"]:
                del table["effect"]
    return digest_of(declared) if declared else None


def apps_digest(scope: AppScope) -> str | None:
    """What the tables of an episode depend on in the apps that its task names."""
    return digest_of(repr(scope)) if scope.apps else None


@dataclass(frozen=True, eq=False)
class Step:
    """A compiled check. `queries` has each by its part in the shape: `rows`, `found`, `expected`, `at_most`."""

    check: Check
    shape: str
    requirements: tuple[Requirement, ...]
    queries: dict[str, Query]
    locations: dict[str, Location]
    children: tuple["Step", ...]

    @cached_property
    def gate(self) -> "Step | None":
        """The first part of `all`, if it only asks the manifest whether the rest applies."""
        first = self.children[0] if self.shape == "all" else None
        if first is None or first.requirements or first.children:
            return None
        return first if all(query.tables <= MANIFEST_TABLES for query in first.queries.values()) else None

    def walk(self) -> Iterator["Step"]:
        yield self
        for child in self.children:
            yield from child.walk()


@dataclass(frozen=True, eq=False)
class Unit:
    """A precondition, milestone or policy: the smallest thing that is judged again when a rule changes."""

    root: Step
    file: RuleFile

    @cached_property
    def steps(self) -> list[Step]:
        return list(self.root.walk())

    @cached_property
    def tables(self) -> frozenset[str]:
        """The tables in which the refs that it cites are found. A command is cited by its event."""
        read = {table for step in self.steps for query in step.queries.values() for table in query.tables}
        return frozenset(read | {"events"} if "commands" in read else read)

    @cached_property
    def digest(self) -> str:
        """Covers what its outcome depends on. Weights, titles and actions are applied afterwards."""
        described = [
            (
                step.shape,
                step.check.model_dump(include={"what": True, "within_s": True, "later_than_s": True}),
                step.check.bounds,
                step.check.f1 and step.check.f1.in_order,
                step.check.share and step.check.share.penalty and step.check.share.penalty.points,
                repr(step.requirements),
                len(step.children),
                {part: (query.sql, query.macros) for part, query in step.queries.items()},
            )
            for step in self.steps
        ]
        weight = self.weight if any(step.check.share for step in self.steps) else None
        return digest_of([VERSION, described, weight, sorted(self.only_with)])

    @cached_property
    def is_policy(self) -> bool:
        return isinstance(self.root.check, Policy)

    @cached_property
    def reads_milestones(self) -> bool:
        """It is judged after the others, and again whenever any of them is."""
        return MILESTONES.name in self.tables

    @cached_property
    def only_with(self) -> frozenset[str]:
        return frozenset(self.root.check.only_with if isinstance(self.root.check, Policy) else ())

    @property
    def weight(self) -> float:
        return self.root.check.weight if isinstance(self.root.check, Milestone) else 100.0


@dataclass(frozen=True, eq=False)
class Plan:
    task: Task
    preconditions: tuple[Unit, ...]
    milestones: tuple[Unit, ...]
    policies: tuple[tuple[Policy, Unit], ...]
    scope: AppScope = field(default_factory=AppScope)

    @cached_property
    def units(self) -> tuple[Unit, ...]:
        return (*self.preconditions, *self.milestones, *(unit for _, unit in self.policies))

    @cached_property
    def apps_digest(self) -> str | None:
        return apps_digest(self.scope)

    @cached_property
    def compares_pictures(self) -> bool:
        called = {
            name for unit in self.units for step in unit.steps for q in step.queries.values() for name in q.functions
        }
        return any(is_about_pictures(name) for name in called)

    @cached_property
    def requirements(self) -> list[Requirement]:
        """What the task's own checks, and the policies that it requires, rest on."""
        required = [unit for policy, unit in self.policies if policy.policy in self.task.requires]
        units = (*self.preconditions, *self.milestones, *required)
        needs = (need for unit in units for step in unit.steps for need in step.requirements)
        return list(dict.fromkeys(need for need in needs if not need.is_companion))

    @cached_property
    def digest(self) -> str:
        """Changes when a verdict could. Comments and cases are not part of it."""
        applied = {"id", "policy", "title", "weight", "restraint", "action"}
        units = [(unit.digest, unit.root.check.model_dump(include=applied)) for unit in self.units]
        params = {name: param.model_dump(exclude={"about"}) for name, param in self.task.params.items()}
        of_tables = [declarations_digest(self.task), self.apps_digest]
        return digest_of([self.task.task, self.task.requires, params, *of_tables, units])


@dataclass
class UnitCompiler:
    """Compiles the checks of one rule file, and gathers every fault rather than stopping at the first."""

    book: Rulebook
    file: RuleFile
    scope: Scope
    declared: Mapping[str, Declaration] = field(default_factory=dict)
    # What a query needs because it uses a computed constant.
    constant_needs: Mapping[str, tuple[Need, ...]] = field(default_factory=dict)
    faults: list[Fault] = field(default_factory=list)

    def unit(self, check: Check, location: Location) -> Unit:
        return Unit(self._step(check, location, ()), self.file)

    def query(self, sql: str, location: Location) -> Query | None:
        try:
            return compile_query(self.book, Placed(sql, self.file, location), self.scope)
        except BadRules as error:
            self.faults += error.faults
            return None

    def _step(self, check: Check, location: Location, inherited: tuple[Requirement, ...]) -> Step:
        requirements = inherited + self._requirements(check.needs, (*location, "needs"))
        queries, locations = {}, {}
        for part, (sql, path) in _queries_of(check).items():
            locations[part] = (*location, *path)
            if query := self.query(sql, locations[part]):
                queries[part] = query
        for name, needs in self.constant_needs.items():
            if any(f"__{name})" in query.sql for query in queries.values()):
                requirements += self._requirements(needs, location)
        children = check.all or check.any or ()
        steps = (self._step(child, (*location, check.shape, i), requirements) for i, child in enumerate(children))
        return Step(check, check.shape, requirements, queries, locations, tuple(steps))

    def _requirements(self, needs: tuple[Need, ...], location: Location) -> tuple[Requirement, ...]:
        resolved: list[Requirement] = []
        for index, need in enumerate(needs):
            try:
                resolved += map(_interned, resolve(need, self.declared))
            except ValueError as error:
                self.faults.append(self.file.fault((*location, index), str(error)))
        return tuple(resolved)


@lru_cache(maxsize=4096)
def _interned(requirement: Requirement) -> Requirement:
    """Equal requirements become one object, so that an episode's coverage is worked out once for them all."""
    return requirement


def _queries_of(check: Check) -> dict[str, tuple[str, Location]]:
    shape = check.shape
    queries: dict[str, tuple[str, Location]] = {}
    if shape in ROW_SHAPES:
        queries["rows"] = (getattr(check, shape), (shape,))
    elif shape in COMPARISON_SHAPES:
        queries |= {part: (getattr(getattr(check, shape), part), (shape, part)) for part in ("found", "expected")}
    if check.share and check.share.penalty:
        queries["penalty"] = (check.share.penalty.query, ("share", "penalty", "query"))
    for name, bound in check.bounds.items():
        if isinstance(bound, str):
            queries[name] = (f"SELECT ({bound}\n)::BIGINT AS key", (name,))
    if isinstance(check, Milestone) and check.show:
        queries["show"] = (check.show, ("show",))
    return queries


def _own_views(views: Mapping[str, str], file: RuleFile) -> dict[str, Placed[str]]:
    return {name: Placed(sql, file, ("views", name)) for name, sql in views.items()}


def task_compiler(book: Rulebook, placed: Placed[Task]) -> UnitCompiler:
    task, file = placed.rule, placed.file
    params, faults = {}, []
    for name, param in task.params.items():
        try:
            params[name] = column_type(param.type)
        except ValueError as error:
            faults.append(file.fault(("params", name), str(error)))
    views = declared_views(task.sources, file) | _own_views(task.views, file)
    return UnitCompiler(book, file, Scope(views, task.constants, params), task.sources, faults=faults)


def policy_compiler(book: Rulebook, placed: Placed[Policy], task: Task | None = None) -> UnitCompiler:
    """A policy may name tasks' own sources in `needs`, and can then read their tables."""
    policy = placed.rule
    declared = sources_declared_for(book, policy, task)
    views = declared_views(declared, placed.file) | _own_views(policy.views, placed.file)
    scope = Scope(views, policy.constants, agent_only=policy.sees == "agent")
    return UnitCompiler(book, placed.file, scope, declared)


def sources_declared_for(book: Rulebook, policy: Policy, task: Task | None = None) -> dict[str, Declaration]:
    """The tasks' own sources that a policy needs, as `task` declares them, or else another that it applies to."""
    wanted = {name for name in _sources_needed_by(policy) if name in DECLARED_KINDS or not source_kind(name)}
    declared: dict[str, Declaration] = {}
    for placed in book.tasks.values() if wanted else ():
        if any(other.rule is policy for other in book.policies_of(placed.rule)):
            declared |= placed.rule.sources
    declared |= task.sources if task else {}
    return {name: declared[name] for name in sorted(wanted & declared.keys())}


def _sources_needed_by(check: Check) -> set[str]:
    needed = {source for need in check.needs for source, _ in need.choices}
    for part in check.all or check.any or ():
        needed |= _sources_needed_by(part)
    return needed


@lru_cache(maxsize=256)
def policy_unit(book: Rulebook, name: str) -> Unit:
    """A policy with its own constants. Raises BadRules."""
    compiler = policy_compiler(book, book.policies[name])
    unit = compiler.unit(book.policies[name].rule, ())
    if compiler.faults:
        raise BadRules(compiler.faults)
    return unit


def _policy_for_task(placed: Placed[Policy], task: Task, of_task: UnitCompiler) -> Unit:
    name = placed.rule.policy
    settings = task.policy_constants.get(name, {})
    if not settings and _sources_needed_by(placed.rule).isdisjoint(task.sources):
        return policy_unit(of_task.book, name)
    computed = {key: value for key, value in settings.items() if isinstance(value, ComputedConstant)}
    compiler = policy_compiler(of_task.book, placed, task)
    compiler.scope = replace(
        compiler.scope,
        constants={**placed.rule.constants, **settings},
        computed={
            key: (Placed(value.sql, of_task.file, ("policy_constants", name, key, "sql")), of_task.scope)
            for key, value in computed.items()
        },
    )
    compiler.declared = {**compiler.declared, **task.sources}
    compiler.faults = of_task.faults
    compiler.constant_needs = {key: value.needs for key, value in computed.items()}
    return compiler.unit(placed.rule, ())


def own_plan(compiler: UnitCompiler, task: Task) -> Plan:
    """The task's own checks, without any policy."""
    preconditions = (compiler.unit(check, ("preconditions", i)) for i, check in enumerate(task.preconditions))
    milestones = (compiler.unit(check, ("milestones", i)) for i, check in enumerate(task.milestones))
    return Plan(task, tuple(preconditions), tuple(milestones), ())


@lru_cache(maxsize=512)
def plan_of(book: Rulebook, task_id: str) -> Plan:
    """Raises BadRules."""
    task = book.tasks[task_id].rule
    compiler = task_compiler(book, book.tasks[task_id])
    policies = tuple((placed.rule, _policy_for_task(placed, task, compiler)) for placed in book.policies_of(task))
    named = read_scope(book, task, (policy for policy, _ in policies))
    compiler.faults += [compiler.file.fault(location, message) for location, message in named.errors]
    plan = replace(own_plan(compiler, task), policies=policies, scope=named.scope())
    if compiler.faults:
        raise BadRules(sorted(set(compiler.faults)))
    return plan
