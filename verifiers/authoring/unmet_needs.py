"""Warns of a query that reads evidence whose loss its `needs` would not notice."""

from collections.abc import Collection, Iterator

from afteraction.schemas.sources import PHASES, STANDING, SourceKind, source_kind
from afteraction.verifiers.authoring.conditions import (
    Comparison,
    column_name,
    comparison_in,
    required_conditions,
)
from afteraction.verifiers.compiling.needs import Choice
from afteraction.verifiers.compiling.query import Query
from afteraction.verifiers.compiling.units import MANIFEST_TABLES, Step
from afteraction.warehouse.parts import LOG_LINES

# Tables that the timeline derives from the events of logs, and those that it derives from any source.
_FROM_EVENTS = (LOG_LINES, "processes", "commands")
_FROM_ANY_SOURCE = frozenset({"links", "sends", "ledger", "actors", "notices", "milestones"})


def unmet_needs(step: Step, query: Query) -> Iterator[str]:
    """Yields a warning for each role, table, phase or aspect that the query reads and its step does not need."""
    if not step.requirements:
        return
    choices: list[Choice] = []
    for need in step.requirements:
        choices += need.choices
    conditions = required_conditions(query)
    comparisons = list(filter(None, map(comparison_in, conditions)))
    flags = set(map(column_name, conditions))

    needs_witness = any(need.role == "witness" for need in step.requirements)
    if Comparison("role", ("witness",)) in comparisons and not needs_witness:
        yield "the query reads a witness's rows; put `witness.` before the source under `needs`"
    yield from _unfilled_tables(choices, query)
    yield from _unneeded_phases(choices, comparisons, flags)
    yield from _unneeded_aspects(choices, comparisons)


def _kinds_of(choices: list[Choice]) -> list[SourceKind] | None:
    """Gives the kind of each source, or None if one is a task's own."""
    kinds = []
    for choice in choices:
        kind = None if choice.is_declared else source_kind(choice.source)
        if kind is None:
            return None
        kinds.append(kind)
    return kinds


def _unfilled_tables(choices: list[Choice], query: Query) -> Iterator[str]:
    kinds = _kinds_of(choices)
    if kinds is None:
        return
    filled = set(_FROM_ANY_SOURCE)
    for kind in kinds:
        filled.update(kind.tables)
        if kind.has_steps:
            filled.add("steps")
        # Changes in any snapshot are events too.
        if not kind.is_log:
            filled.add("events")
    read = set(query.tables - MANIFEST_TABLES)
    if not read.isdisjoint(_FROM_EVENTS):
        read = read.difference(_FROM_EVENTS) | {"events"}
    for table in sorted(read - filled):
        yield f"the query reads {table}, which no source under `needs` fills; add one, or its loss goes unnoticed"


def _unneeded_phases(
    choices: list[Choice], comparisons: list[Comparison], flags: Collection[str | None]
) -> Iterator[str]:
    snapshots = [choice for choice in choices if not choice.is_log]
    if not snapshots:
        return
    needed: set[str] = set()
    for choice in snapshots:
        needed.update(choice.aspects)
    if STANDING in needed:
        needed = needed - {STANDING} | {"after"}
    for phase in sorted(_phases_read(snapshots, comparisons, flags) - needed):
        yield f"the query reads the `{phase}` snapshot; add {snapshots[0].source}.{phase} under `needs`"


def _phases_read(snapshots: list[Choice], comparisons: list[Comparison], flags: Collection[str | None]) -> set[str]:
    phases: set[str] = set()
    for comparison in comparisons:
        if comparison.column == "phase" and len(comparison.values) == 1:
            phases.update(comparison.values)
        elif comparison.column == "change":
            phases.update(PHASES)
    if "is_new" in flags:
        phases.add("after")
        # A row with no date is known to be new only from its absence before.
        kinds = _kinds_of(snapshots)
        if kinds and all(kind.undated for kind in kinds):
            phases.update(PHASES)
    return phases


def _unneeded_aspects(choices: list[Choice], comparisons: list[Comparison]) -> Iterator[str]:
    needed_by_source: dict[str, set[str]] = {}
    for choice in choices:
        if not choice.is_declared:
            needed_by_source.setdefault(choice.source, set()).update(choice.aspects)
    event_kinds: set[str] = set()
    for comparison in comparisons:
        if comparison.column == "kind":
            event_kinds.update(comparison.values)
    for source, needed in needed_by_source.items():
        kind = source_kind(source)
        if kind is None:
            continue
        aspects = {kind.aspect_for[name] for name in event_kinds & kind.aspect_for.keys()}
        # An aspect that is for no one kind of event rests on all the others.
        general = kind.aspects.keys() - kind.aspect_for.values()
        if aspects and needed.isdisjoint(aspects | general):
            yield f"the {source} log may be whole and still lack such events; need {source}.{min(aspects)} instead"
