"""A compiled precondition, milestone or policy, and the steps that it is made of."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import orjson

from afteraction.schemas.checks import Check
from afteraction.schemas.rule import Milestone, Policy
from afteraction.schemas.validation import Location
from afteraction.schemas.version import VERSION
from afteraction.verifiers.compiling.needs import Requirement
from afteraction.verifiers.compiling.query import Query
from afteraction.verifiers.loading.rule_files import RuleFile
from afteraction.warehouse.results import MILESTONES

# What the manifest itself tells needs no source.
MANIFEST_TABLES = frozenset(
    {"episodes", "devices", "coverage", "gaps", "problems", "evidence", "harness", "reference_rows"}
)


def digest_of(value: Any) -> str:
    return f"sha256:{hashlib.sha256(orjson.dumps(value, option=orjson.OPT_SORT_KEYS)).hexdigest()}"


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
        if self.shape != "all":
            return None
        first = self.children[0]
        if first.requirements or first.children:
            return None
        for query in first.queries.values():
            if not query.tables <= MANIFEST_TABLES:
                return None
        return first

    def digested(self) -> tuple[Any, ...]:
        """Gives all of this step, without its parts, that an outcome depends on."""
        check = self.check
        return (
            self.shape,
            check.model_dump(include={"what": True, "within_s": True, "later_than_s": True}),
            check.bounds,
            check.f1 and check.f1.in_order,
            check.share and check.share.penalty and check.share.penalty.points,
            repr(self.requirements),
            len(self.children),
            {part: (query.sql, query.macros) for part, query in self.queries.items()},
            *([check.matches.model_dump(), getattr(check, "restraint", None)] if check.matches else []),
        )

    def walk(self) -> Iterator["Step"]:
        """Yields this step and all its parts."""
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
    def queries(self) -> list[Query]:
        queries: list[Query] = []
        for step in self.steps:
            queries += step.queries.values()
        return queries

    @cached_property
    def requirements(self) -> list[Requirement]:
        requirements: list[Requirement] = []
        for step in self.steps:
            requirements += step.requirements
        return requirements

    @cached_property
    def gates(self) -> list[Step]:
        """The parts of a policy that say whether its other parts apply."""
        if not self.is_policy:
            return []
        return [step.gate for step in self.steps if step.gate]

    @cached_property
    def tables(self) -> frozenset[str]:
        """The tables in which the refs that it cites are found. A command is cited by its event."""
        tables: set[str] = set()
        for query in self.queries:
            tables |= query.tables
        if "commands" in tables:
            tables.add("events")
        return frozenset(tables)

    @cached_property
    def digest(self) -> str:
        """Covers what its outcome depends on. Weights, titles and actions are applied afterwards."""
        described = [step.digested() for step in self.steps]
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

    def applies_with(self, sources: frozenset[str]) -> bool:
        """Tells whether it applies to an episode that has these sources."""
        return not self.only_with or not self.only_with.isdisjoint(sources)

    @property
    def weight(self) -> float:
        return self.root.check.weight if isinstance(self.root.check, Milestone) else 100.0
