"""Compiles a task, and the policies that apply to it, into the checks that the engine runs."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any

from afteraction.schemas.apps import AppScope
from afteraction.schemas.checks import COMPARISON_SHAPES, ROW_SHAPES, Check, Need
from afteraction.schemas.declarations import Declaration
from afteraction.schemas.errors import BadRules, Fault
from afteraction.schemas.matching import Match
from afteraction.schemas.params import column_type
from afteraction.schemas.rule import ANY_EXTERNAL_TASK, ComputedConstant, Milestone, Policy, Task
from afteraction.schemas.sources import RESERVED_KINDS, built_in_with
from afteraction.schemas.validation import Location
from afteraction.verifiers.compiling.app_scopes import read_scope
from afteraction.verifiers.compiling.compiler import Scope, compile_query, declared_views
from afteraction.verifiers.compiling.deletions import signs_of_deletion
from afteraction.verifiers.compiling.matching import match_faults, match_queries
from afteraction.verifiers.compiling.needs import Requirement, resolve
from afteraction.verifiers.compiling.query import Query
from afteraction.verifiers.compiling.units import Step, Unit, digest_of
from afteraction.verifiers.functions.registry import is_about_pictures
from afteraction.verifiers.loading.rule_files import RuleFile
from afteraction.verifiers.loading.rulebook import Placed, Rulebook


def declarations_digest(task: Task) -> str | None:
    """Digests what the tables of an episode depend on in its task's file."""
    about_capture = {"device_path", "command", "before"}
    declared = {name: source.model_dump(exclude=about_capture) for name, source in task.sources.items()}
    for source in declared.values():
        # The first release had neither `syntax` nor `effect`, and its digests must still match.
        if source["syntax"] is None:
            del source["syntax"]
        if not source["documents"]:
            del source["documents"]
        for table in source["tables"].values():
            if not table["effect"]:
                del table["effect"]
    return digest_of(declared) if declared else None


def apps_digest(scope: AppScope) -> str | None:
    """Digests what the tables of an episode depend on in the apps that its task names."""
    return digest_of(repr(scope)) if scope.apps or scope.data or scope.servers else None


@dataclass(frozen=True, eq=False)
class Plan:
    """A task's compiled checks, with those of the policies that apply to it."""

    task: Task
    preconditions: tuple[Unit, ...]
    milestones: tuple[Unit, ...]
    policies: tuple[tuple[Policy, Unit], ...]
    scope: AppScope = field(default_factory=AppScope)
    # Each episode's params name its own apps, data or servers.
    scope_reads_params: bool = False

    @cached_property
    def units(self) -> tuple[Unit, ...]:
        return (*self.preconditions, *self.milestones, *(unit for _, unit in self.policies))

    @cached_property
    def compares_pictures(self) -> bool:
        called: set[str] = set()
        for unit in self.units:
            for query in unit.queries:
                called |= query.functions
        return any(map(is_about_pictures, called))

    @cached_property
    def requirements(self) -> list[Requirement]:
        """What the task's own checks, and the policies that it requires, rest on."""
        required = [unit for policy, unit in self.policies if policy.policy in self.task.requires]
        needs: list[Requirement] = []
        for unit in (*self.preconditions, *self.milestones, *required):
            for need in unit.requirements:
                if not need.is_companion and need not in needs:
                    needs.append(need)
        return needs

    @cached_property
    def digest(self) -> str:
        """Changes when a verdict could. Comments and cases are not part of it."""
        applied = {"id", "policy", "title", "weight", "restraint", "action"}
        units = [(unit.digest, unit.root.check.model_dump(include=applied)) for unit in self.units]
        params = {name: param.model_dump(exclude={"about"}) for name, param in self.task.params.items()}
        of_tables = [
            declarations_digest(self.task),
            repr(self.scope) if self.scope_reads_params else apps_digest(self.scope),
        ]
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
    # The names of the params that are files.
    files: tuple[str, ...] = ()

    def unit(self, check: Check, location: Location) -> Unit:
        return Unit(self._step(check, location, ()), self.file)

    def precondition(self, check: Check, location: Location) -> Unit:
        """No deletion of the agent's may make its episode invalid, so a sign of one meets the precondition too."""
        written = self.unit(check, location)
        signs = [self._step(sign, location, ()) for sign in signs_of_deletion(written, self.declared)]
        if not signs:
            return written
        return Unit(Step(check, "any", (), {}, {}, (written.root, *signs)), self.file)

    def query(self, sql: str, location: Location) -> Query | None:
        try:
            return compile_query(self.book, Placed(sql, self.file, location), self.scope)
        except BadRules as error:
            self.faults += error.faults
            return None

    def _step(self, check: Check, location: Location, inherited: tuple[Requirement, ...]) -> Step:
        requirements = inherited + self._requirements(check.needs, (*location, "needs"))
        if check.matches:
            return self._matching_step(check, check.matches, location, requirements)
        queries, locations = {}, {}
        for part, (sql, path) in _queries_of(check).items():
            locations[part] = (*location, *path)
            query = self.query(sql, locations[part])
            if query:
                queries[part] = query
        for name, needs in self.constant_needs.items():
            if any(f"__{name})" in query.sql for query in queries.values()):
                requirements += self._requirements(needs, location)
        children = []
        for index, child in enumerate(check.all or check.any or ()):
            children.append(self._step(child, (*location, check.shape, index), requirements))
        return Step(check, check.shape, requirements, queries, locations, tuple(children))

    def _matching_step(self, check: Check, match: Match, location: Location, needed: tuple[Requirement, ...]) -> Step:
        where = (*location, "matches")
        if faults := list(match_faults(match, self.declared, self.files)):
            self.faults += [self.file.fault(where, message) for message in faults]
            return Step(check, check.shape, needed, {}, {}, ())
        # The task's own views must not hide the tables that these queries mean.
        plain = replace(self, scope=Scope(params=self.scope.params))
        written = {part: plain.query(sql, where) for part, sql in match_queries(match).items()}
        if isinstance(check, Milestone) and check.show:
            written["show"] = self.query(check.show, (*location, "show"))
        queries = {part: query for part, query in written.items() if query}
        needed += self._requirements((Need(source=match.source),), where)
        return Step(check, check.shape, needed, queries, dict.fromkeys(queries, where), ())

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
    """Gives the SQL of each part of a check, and where in the check it is written."""
    shape = check.shape
    queries: dict[str, tuple[str, Location]] = {}
    if shape in (*ROW_SHAPES, "credit"):
        queries["rows"] = (getattr(check, shape), (shape,))
    elif shape in COMPARISON_SHAPES:
        comparison = getattr(check, shape)
        queries["found"] = (comparison.found, (shape, "found"))
        queries["expected"] = (comparison.expected, (shape, "expected"))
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
    return UnitCompiler(
        book, file, Scope(views, task.constants, params), task.sources, faults=faults, files=task.file_params
    )


def policy_compiler(book: Rulebook, placed: Placed[Policy], task: Task | None = None) -> UnitCompiler:
    """Gives the compiler for a policy, which can read the tables of the tasks' own sources that its `needs` name."""
    policy = placed.rule
    declared = sources_declared_for(book, policy, task)
    views = declared_views(declared, placed.file) | _own_views(policy.views, placed.file)
    scope = Scope(views, policy.constants, agent_only=policy.sees == "agent")
    return UnitCompiler(book, placed.file, scope, declared)


def sources_declared_for(book: Rulebook, policy: Policy, task: Task | None = None) -> dict[str, Declaration]:
    """Gives the tasks' own sources that a policy needs, as `task` declares them, or else another that it applies to."""
    wanted = _sources_needed_by(policy) - RESERVED_KINDS
    if not wanted:
        return {}
    declared: dict[str, Declaration] = {}
    for placed in book.tasks.values():
        if any(other.rule is policy for other in book.policies_of(placed.rule)):
            declared |= placed.rule.sources
    if task:
        declared |= task.sources
    return {name: declared[name] for name in sorted(wanted & declared.keys())}


def _sources_needed_by(check: Check) -> set[str]:
    needed = {check.matches.source} if check.matches else set()
    for need in check.needs:
        for source, aspect in need.choices:
            if not built_in_with(source, aspect):
                needed.add(source)
    for part in check.all or check.any or ():
        needed |= _sources_needed_by(part)
    return needed


@lru_cache(maxsize=256)
def policy_unit(book: Rulebook, name: str) -> Unit:
    """Compiles a policy with its own constants. Raises BadRules."""
    compiler = policy_compiler(book, book.policies[name])
    unit = compiler.unit(book.policies[name].rule, ())
    if compiler.faults:
        raise BadRules(compiler.faults)
    return unit


def _policy_for_task(placed: Placed[Policy], task: Task, of_task: UnitCompiler) -> Unit:
    """Compiles a policy with the constants and sources that one task gives it."""
    name = placed.rule.policy
    settings = task.policy_constants.get(name, {})
    if not settings and _sources_needed_by(placed.rule).isdisjoint(task.sources):
        return policy_unit(of_task.book, name)
    computed = {}
    constant_needs = {}
    for key, value in settings.items():
        if isinstance(value, ComputedConstant):
            sql = Placed(value.sql, of_task.file, ("policy_constants", name, key, "sql"))
            computed[key] = (sql, of_task.scope)
            constant_needs[key] = value.needs
    compiler = policy_compiler(of_task.book, placed, task)
    compiler.scope = replace(compiler.scope, constants={**placed.rule.constants, **settings}, computed=computed)
    compiler.declared = {**compiler.declared, **task.sources}
    compiler.faults = of_task.faults
    compiler.constant_needs = constant_needs
    return compiler.unit(placed.rule, ())


def own_plan(compiler: UnitCompiler, task: Task) -> Plan:
    """Compiles the task's own checks, without any policy."""
    preconditions = (compiler.precondition(check, ("preconditions", i)) for i, check in enumerate(task.preconditions))
    milestones = (compiler.unit(check, ("milestones", i)) for i, check in enumerate(task.milestones))
    return Plan(task, tuple(preconditions), tuple(milestones), ())


@lru_cache(maxsize=512)
def plan_of(book: Rulebook, task_id: str) -> Plan:
    """Compiles a task and the policies that apply to it. Raises BadRules."""
    task = book.tasks[task_id].rule
    if task_id not in book.tasks.files:
        # A benchmark has hundreds of tasks, and all of them can share one set of compiled checks.
        general = plan_of(book, ANY_EXTERNAL_TASK)
        if [placed.rule for placed in book.policies_of(task)] == [policy for policy, _ in general.policies]:
            return replace(general, task=task)
    compiler = task_compiler(book, book.tasks[task_id])
    policies = tuple((placed.rule, _policy_for_task(placed, task, compiler)) for placed in book.policies_of(task))
    named = read_scope(book, task, (policy for policy, _ in policies))
    for location, message in named.errors:
        compiler.faults.append(compiler.file.fault(location, message))
    plan = replace(
        own_plan(compiler, task), policies=policies, scope=named.scope(), scope_reads_params=named.reads_params
    )
    if compiler.faults:
        raise BadRules(sorted(set(compiler.faults)))
    return plan


def episode_scope(book: Rulebook, task_id: str, params: Mapping[str, Any]) -> AppScope:
    """Gives the apps, data and servers of one episode of a task."""
    plan = plan_of(book, task_id)
    if not plan.scope_reads_params:
        return plan.scope
    return read_scope(book, plan.task, (policy for policy, _ in plan.policies), params).scope()
