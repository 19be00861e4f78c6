"""Mistakes in one check's query that would run, and give a wrong score."""

import re
from collections.abc import Iterator

from afteraction.schemas.tables import TABLES
from afteraction.verifiers.compiling.query import MEANINGFUL_COLUMNS, Query
from afteraction.verifiers.compiling.units import MANIFEST_TABLES, Step
from afteraction.verifiers.judging.batch import Batch

_COLUMN_TYPES = {"ref": "VARCHAR", "since": "VARCHAR", "until": "VARCHAR", "holds": "BOOLEAN"}
_NUMBER_TYPE = re.compile(r"DOUBLE|FLOAT|DECIMAL|\w*INT")
_STORED_COLUMNS = frozenset(name for table in TABLES.values() for name in table.schema.names)


def query_errors(step: Step, part: str, types: dict[str, str], empty: Batch) -> Iterator[str]:
    """Yields the errors in one of a step's queries, given its columns' types and a batch with no rows to try it on."""
    query = step.queries[part]
    reads_evidence = bool(query.tables - MANIFEST_TABLES - {"milestones"})
    wanted = {"key"} if part in ("found", "expected") else set()
    if reads_evidence and part in ("rows", "found", "penalty", "show"):
        wanted.add("ref")
    if part == "rows" and step.check.is_timed:
        wanted.add("since")
    if part == "rows" and step.shape == "credit":
        wanted.add("credit")
        if not _NUMBER_TYPE.match(types.get("credit", "DOUBLE")):
            yield f'column "credit" must be a number, not {types["credit"]}'
    for name in sorted(wanted - types.keys()):
        yield f"the query must select a column named {name}"
    for name, wanted_type in _COLUMN_TYPES.items():
        if name in types and types[name] != wanted_type:
            yield f'column "{name}" must be {"a condition" if name == "holds" else "a ref"}, not {types[name]}'
    for name in MEANINGFUL_COLUMNS:
        if f"{name}_1" in types and (name != "credit" or step.shape == "credit"):
            yield f"two columns are called {name}, and the first would be used; name the columns instead of `*`"
    strays = [name for name, sql_type in types.items() if sql_type == "BOOLEAN" and name not in _STORED_COLUMNS]
    if reads_evidence and strays and "holds" not in types and part != "show":
        yield f'nothing reads the condition "{strays[0]}", so every row would count; name it holds, or leave it out'
    if reads_evidence and not (step.requirements or step.check.needs) and part != "show":
        yield "the check must list the sources that it reads under `needs`, or a lost log would look like an empty one"
    counts_rows = part in ("rows", "found", "penalty") and step.shape != "credit"
    if reads_evidence and counts_rows and _counts_nothing_as_a_row(empty, query):
        yield "the query gives a row even when there is no evidence; add GROUP BY or HAVING count(*) > 0"


def _counts_nothing_as_a_row(empty: Batch, query: Query) -> bool:
    """Tells whether it gives a row that counts from empty tables, as `SELECT min(ref) AS ref` does."""
    rows = empty.run(query, {"": {name: None for name, _ in query.params}}).get("")
    return isinstance(rows, list) and any(row.ref is None and row.holds and row.key is None for row in rows)
