"""Describes what SQL can read, for the `schema` command and the reference."""

from dataclasses import dataclass, replace
from functools import lru_cache

import pyarrow as pa

from afteraction.schemas import columns, tables
from afteraction.schemas.errors import UsageError
from afteraction.schemas.validation import suggestion
from afteraction.verifiers.analysis.queries import QUERYABLE_TABLES, RESULT_VIEWS, columns_of_views
from afteraction.verifiers.compiling.compiler import KNOWN_EVENTS
from afteraction.verifiers.loading.rulebook import rulebook
from afteraction.warehouse.results import MILESTONES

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
    views = _view_columns(tuple(relation.name for relation in chosen if not relation.columns))
    described = [
        relation if relation.columns else replace(relation, columns=views[relation.name]) for relation in chosen
    ]
    return sorted(described, key=lambda relation: relation.kind)


@lru_cache(maxsize=8)
def _view_columns(names: tuple[str, ...]) -> dict[str, tuple[dict[str, str], ...]]:
    """A view's column is described only where all tables that have one of that name agree."""
    meanings: dict[str, set[str]] = {}
    for table in (*QUERYABLE_TABLES.values(), MILESTONES):
        for column in table.columns:
            meanings.setdefault(column.name, set()).add(column.about)
    agreed = {name: min(texts) for name, texts in meanings.items() if len(texts) == 1}
    return {
        view: tuple(
            {
                "name": name,
                "type": sql_type.replace("TIMESTAMP WITH TIME ZONE", "TIMESTAMPTZ"),
                "about": agreed.get(name, ""),
            }
            for name, sql_type in found
        )
        for view, found in (columns_of_views(rulebook(), names) if names else {}).items()
    }


def _table(table: columns.Table) -> Relation:
    described = tuple(
        {"name": column.name, "type": "JSON" if column.is_json else _SQL_TYPES[column.type], "about": column.about}
        for column in table.columns
    )
    return Relation(table.name, "evidence" if table.name in tables.TABLES else "result", table.about, described)
