"""Describes what SQL can read, for the `schema` command and the reference."""

from dataclasses import dataclass

import pyarrow as pa

from afteraction.schemas import columns, tables
from afteraction.schemas.errors import UsageError
from afteraction.schemas.validation import suggestion
from afteraction.verifiers.analysis.queries import QUERYABLE_TABLES, RESULT_VIEWS
from afteraction.verifiers.compiling.compiler import KNOWN_EVENTS
from afteraction.verifiers.loading.rulebook import rulebook

_SQL_TYPES: dict[pa.DataType, str] = {
    columns.TEXT: "VARCHAR",
    columns.TEXTS: "VARCHAR[]",
    columns.INTEGER: "BIGINT",
    columns.REAL: "DOUBLE",
    columns.BOOLEAN: "BOOLEAN",
    columns.INSTANT: "TIMESTAMPTZ",
    columns.LOCAL_TIME: "TIMESTAMP",
}


@dataclass(frozen=True)
class Relation:
    name: str
    # `evidence` and `view` can be read by rules too; `result` only by `sql`.
    kind: str
    about: str
    # Each with `name`, `type` and `about`.
    columns: tuple[dict[str, str], ...] = ()
    sql: str | None = None


def relations(name: str | None = None) -> list[Relation]:
    found = [_table(table) for table in QUERYABLE_TABLES.values()]
    found += [Relation(view, "result", about, sql=sql) for view, (about, sql) in RESULT_VIEWS.items()]
    found.append(Relation(KNOWN_EVENTS, "view", "`events` without those of kind `log`, and far quicker to read."))
    found += [Relation(view, "view", p.rule.about, sql=p.rule.sql) for view, p in rulebook().views.items()]
    chosen = [relation for relation in found if name is None or relation.name == name.lower()]
    if not chosen:
        raise UsageError(f"there is no table {name}; {suggestion(str(name), [item.name for item in found])}")
    return sorted(chosen, key=lambda relation: relation.kind)


def _table(table: columns.Table) -> Relation:
    described = tuple(
        {"name": column.name, "type": "JSON" if column.is_json else _SQL_TYPES[column.type], "about": column.about}
        for column in table.columns
    )
    return Relation(table.name, "evidence" if table.name in tables.TABLES else "result", table.about, described)
