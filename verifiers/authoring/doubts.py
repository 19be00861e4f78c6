"""Warns of queries that would turn missing evidence into a confident score."""

from collections.abc import Collection, Iterator

from afteraction.schemas.columns import Column
from afteraction.schemas.sources import PHASES, STANDING, all_kinds, source_kind
from afteraction.schemas.validation import suggestion
from afteraction.schemas.values import address, clean_text
from afteraction.verifiers.authoring.conditions import (
    Comparison,
    column_name,
    columns_tested,
    comparison_in,
    required_conditions,
)
from afteraction.verifiers.compiling.query import Part, Query
from afteraction.verifiers.compiling.units import MANIFEST_TABLES, Step
from afteraction.warehouse.parts import LOG_LINES, stored_table

# Tables that the timeline derives from the events of logs, and those that it derives from any source.
_FROM_EVENTS = (LOG_LINES, "processes", "commands")
_FROM_ANY_SOURCE = frozenset({"links", "sends", "ledger", "actors", "notices", "milestones"})
_LOWER_CASE = frozenset({"program", "url_domain", "kind", "service", "type", "source"})
_ADDRESSES = frozenset({"number", "sender", "address"})
_EVENT_KINDS = frozenset(
    f"{noun}.{verb}"
    for noun, verbs in {
        "adb": "command",
        "auth": "signin",
        "dns": "query",
        "http": "request",
        "net": "bind connect",
        "sms": "send",
        "app": "pause record resume start stop",
        "audit": "clear config error marker start stop",
        "input": "button interaction key recent scroll touch",
        "process": "access exit fork signal start",
    }.items()
    for verb in verbs.split()
)


def _columns_named(query: Query, name: str) -> list[Column]:
    return [column for table in query.tables for column in stored_table(table).columns if column.name == name]


def dropped_nulls(query: Query, part: Part) -> Iterator[str]:
    for node in part.statement.nodes():
        for name in sorted(columns_tested(node["where_clause"])[0]) if "where_clause" in node else ():
            if any(column.may_be_unknown for column in _columns_named(query, name)):
                remedy = "select the condition AS holds, or write (...) IS TRUE if such rows do not matter"
                yield f"{name} is null where the evidence does not tell, and WHERE drops those rows; {remedy}"


def impossible_literals(query: Query, part: Part, declared: Collection[str]) -> Iterator[str]:
    for node in part.statement.nodes():
        comparison = comparison_in(node, negated_too=True)
        for value in comparison.values if comparison else ():
            if comparison and (why := _why_impossible(query, comparison.column, value, declared)):
                yield f"{comparison.column} is never {value!r}; {why}"


def _why_impossible(query: Query, name: str, value: str, declared: Collection[str]) -> str | None:
    columns = _columns_named(query, name)
    allowed = {value for column in columns for value in column.values}
    if not columns:
        return None
    if name == "source":
        allowed = {*all_kinds(), *declared}
    elif name == "kind" and "events" in query.tables:
        is_known_noun = any(kind.partition(".")[0] == value.partition(".")[0] for kind in _EVENT_KINDS)
        allowed = set(_EVENT_KINDS) if is_known_noun else set()
    elif not all(column.values for column in columns):
        allowed = set()
    if allowed and value not in allowed:
        return suggestion(value, allowed)
    if name in _LOWER_CASE and value != value.lower():
        return "it is stored in lower case"
    if name in _ADDRESSES and address(value) != value:
        return f"it is stored normalised, as in {address(value)!r}"
    if all(column.is_cleaned for column in columns) and clean_text(value) != value:
        return f"it is stored as text is compared, so write {clean_text(value)!r}"
    return None


def unmet_needs(step: Step, query: Query) -> Iterator[str]:
    """What the query reads whose loss its `needs` would not notice."""
    if not step.requirements:
        return
    conditions = required_conditions(query)
    comparisons = [comparison for node in conditions if (comparison := comparison_in(node))]
    if Comparison("role", ("witness",)) in comparisons and all(need.role != "witness" for need in step.requirements):
        yield "the query reads a witness's rows; put `witness.` before the source under `needs`"
    yield from _unfilled_tables(step, query)
    yield from _unneeded_phases(step, comparisons, {column_name(node) for node in conditions})
    yield from _unneeded_aspects(step, comparisons)


def _unfilled_tables(step: Step, query: Query) -> Iterator[str]:
    kinds = [source_kind(choice.source) for need in step.requirements for choice in need.choices]
    if None in kinds:
        return
    filled = {table for kind in kinds if kind for table in kind.tables}
    read = {"events" if table in _FROM_EVENTS else table for table in query.tables - MANIFEST_TABLES}
    for table in sorted(read - filled - _FROM_ANY_SOURCE):
        # Changes in any snapshot are events too.
        if table != "events" or all(kind and kind.is_log for kind in kinds):
            yield f"the query reads {table}, which no source under `needs` fills; add one, or its loss goes unnoticed"


def _unneeded_phases(step: Step, comparisons: list[Comparison], flags: Collection[str | None]) -> Iterator[str]:
    snapshots = [choice for need in step.requirements for choice in need.choices if not choice.is_log]
    read = {item.values[0] for item in comparisons if item.column == "phase" and len(item.values) == 1}
    if any(item.column == "change" for item in comparisons):
        read |= set(PHASES)
    if "is_new" in flags:
        kinds = [source_kind(choice.source) for choice in snapshots]
        read |= set(PHASES) if all(kind and kind.undated for kind in kinds) else {"after"}
    needed = {"after" if aspect == STANDING else aspect for choice in snapshots for aspect in choice.aspects}
    for phase in sorted(read - needed) if snapshots else ():
        yield f"the query reads the `{phase}` snapshot; add {snapshots[0].source}.{phase} under `needs`"


def _unneeded_aspects(step: Step, comparisons: list[Comparison]) -> Iterator[str]:
    choices = [choice for need in step.requirements for choice in need.choices]
    needed = {(choice.source, aspect) for choice in choices for aspect in choice.aspects}
    event_kinds = {value for item in comparisons if item.column == "kind" for value in item.values}
    for source in dict.fromkeys(choice.source for choice in choices):
        kind = source_kind(source)
        aspects = {kind.aspect_for[name] for name in event_kinds & kind.aspect_for.keys()} if kind else set()
        # An aspect that is for no one kind of event rests on all the others.
        general = kind.aspects.keys() - kind.aspect_for.values() if kind else set()
        if aspects and not any((source, aspect) in needed for aspect in aspects | general):
            yield f"the {source} log may be whole and still lack such events; need {source}.{min(aspects)} instead"
