"""Shows the rows of a query or a file."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

import pyarrow as pa

from afteraction.api.display import as_text, distinct_names, values_of
from afteraction.cli.output import count, print_table, say


def records_of(rows: pa.Table | pa.RecordBatch, json_columns: Collection[str]) -> Iterator[dict[str, Any]]:
    names = distinct_names(rows.schema.names)
    return (dict(zip(names, values, strict=True)) for values in values_of(rows, json_columns))


class Preview:
    """Keeps the first rows of a result, and counts the rest."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._schema: pa.Schema = pa.schema([])
        self._rows: list[tuple[Any, ...]] = []
        self._total = 0

    def add(self, rows: pa.Table | pa.RecordBatch) -> None:
        self._schema = rows.schema
        self._rows += values_of(rows.slice(0, max(0, self._limit - self._total)) if self._limit else rows)
        self._total += rows.num_rows

    def print(self, only: Iterable[str] | None = None) -> None:
        """With `only`, those columns, less any that are empty throughout."""
        names = self._schema.names
        places = list(range(len(names))) if only is None else [names.index(name) for name in only if name in names]
        if only is not None and self._rows:
            places = [place for place in places if any(row[place] not in (None, [], "{}") for row in self._rows)]
        numeric = [f.name for f in self._schema if pa.types.is_integer(f.type) or pa.types.is_floating(f.type)]
        cells = (["NULL" if only is None and row[p] is None else as_text(row[p]) for p in places] for row in self._rows)
        print_table([names[place] for place in places], cells, right=numeric)
        more = f"; the first {len(self._rows):,} are shown, and --limit 0 shows all" * (self._total > len(self._rows))
        say((f"{count(self._total, 'row')}{more}", "dim"))
