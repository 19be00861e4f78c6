"""Lets a deletion from a declared table meet a precondition that looks for a row in `after`."""

from collections.abc import Mapping

from afteraction.schemas.checks import Check, Need
from afteraction.schemas.declarations import Declaration
from afteraction.verifiers.compiling.units import Step, Unit


def _mentions(step: Step, text: str) -> bool:
    return any(text in part.written.rule for query in step.queries.values() for part in query.parts)


def rests_on_after(step: Step) -> bool:
    """Whether a step needs a snapshot's `after`, and does not confine itself to the rows of `before`."""
    if not step.queries or (_mentions(step, "'before'") and not _mentions(step, "'after'")):
        return False
    return any("after" in choice.aspects for need in step.requirements for choice in need.choices)


def signs_of_deletion(precondition: Unit, declared: Mapping[str, Declaration]) -> list[Check]:
    """A check for each declared source of the agent's in which the precondition looks for rows of `after`."""
    # A precondition that reads the notices has chosen its own signs.
    if "notices" in precondition.tables:
        return []
    sources: set[str] = set()
    for step in filter(rests_on_after, precondition.steps):
        for need in step.requirements:
            if need.role == "agent":
                sources.update(choice.source for choice in need.choices if choice.source in declared)
    looks_before = any(_mentions(step, "'before'") for step in precondition.steps)
    checks = []
    for source in sorted(sources):
        tables = [name for name in declared[source].tables if any(_mentions(step, name) for step in precondition.steps)]
        if not tables:
            continue
        refs = " OR ".join(f"ends_with(ref, {_literal(f'#{name}')})" for name in tables)
        sql = f"SELECT ref FROM notices WHERE role = 'agent' AND source = 'sqlite' AND ({refs})"
        # A row that is gone is still in `before`, for a precondition that looks there.
        if not looks_before:
            sql += (
                f" UNION ALL SELECT ref FROM app_rows WHERE role = 'agent' AND app = {_literal(source)}"
                f" AND collection IN ({', '.join(map(_literal, tables))}) AND change = 'removed'"
            )
        checks.append(Check(what="signs of a deletion", needs=(Need(source=f"{source}.after"),), exists=sql))
    return checks


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
