"""Writes the queries that fetch the rows for a `matches` check."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence

from afteraction.schemas.declarations import Declaration
from afteraction.schemas.document_rows import DOCUMENT_ROW_TYPES
from afteraction.schemas.matching import CELL_TRAITS, FONT_TRAITS, Match
from afteraction.schemas.rows import Row
from afteraction.schemas.validation import suggestion
from afteraction.verifiers.documents.items import tables_for
from afteraction.warehouse.sql.sandbox import quote_name, quote_text

_SHARED = {column.name for column in dataclasses.fields(Row)}
_COLUMNS = {
    row_type.table: [column.name for column in dataclasses.fields(row_type) if column.name not in _SHARED]
    for row_type in DOCUMENT_ROW_TYPES
}


def match_faults(match: Match, declared: Mapping[str, Declaration], files: Sequence[str]) -> Iterator[str]:
    documents = [name for name, declaration in declared.items() if declaration.has_documents]
    if match.source not in documents:
        remedy = suggestion(match.source, documents) if documents else "declare one under `sources`"
        yield f"{match.source} is no `document`, nor a folder with `documents`; {remedy}"
    elif not declared[match.source].before and (match.credit == "share" or not match.reference):
        yield f"this comparison needs {match.source} as it was before; remove `before: false`"
    if match.reference and match.reference not in files:
        yield f"{match.reference} is no param of type `file`; declare it under `params`"


def match_queries(match: Match) -> dict[str, str]:
    """Each query gives a document's row as JSON in `key`, by the query's part in the shape."""
    tables = tables_for(match)
    queries = {"found": "\nUNION ALL ".join(_rows_of(table, match) for table in tables)}
    if match.reference:
        queries["expected"] = (
            f"SELECT ref, data::VARCHAR AS key FROM reference_rows WHERE sha256 = ${match.reference}"
            f" AND collection IN ({', '.join(map(quote_text, tables))})"
        )
    return queries


def _rows_of(table: str, match: Match) -> str:
    # A workbook may have a million cells, so their styles are fetched only if they are compared.
    unwanted = {*FONT_TRAITS, *CELL_TRAITS} - match.aspects if table == "cells" else set()
    names = [name for name in ("device", "phase", *_COLUMNS[table]) if name not in unwanted]
    pairs = ", ".join(f"'{name}', {quote_name(name)}" for name in names)
    return (
        f"SELECT ref, json_object('table', '{table}', {pairs})::VARCHAR AS key FROM {table}"
        f" WHERE document = '{match.source}' AND role = 'agent'"
    )
