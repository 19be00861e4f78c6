"""Runs the SQL console's queries, within limits of time, memory and rows."""

from dataclasses import dataclass
from functools import partial

from afteraction.api.display import as_text, values_of
from afteraction.api.stores import query_stream
from afteraction.pipelines.pool import Crashed, Pool, Tick, TimedOut
from afteraction.schemas import limits
from afteraction.schemas.errors import QueryError

_CELL_CHARACTERS = 2000


@dataclass(frozen=True)
class Answer:
    columns: list[str]
    rows: list[list[str | None]]
    has_more: bool


def ask(query: str, store: str) -> Answer:
    """Raises QueryError."""
    seconds, memory = limits.CONSOLE_SECONDS, limits.CONSOLE_BYTES
    try:
        with Pool(memory_bytes=memory.value) as pool:
            return pool.call(partial(_answer, query, store), seconds=seconds.value)
    except TimedOut:
        raise QueryError(seconds.exceeded("the query")) from None
    except Crashed:
        raise QueryError(memory.exceeded("the query crashed, or")) from None
    except QueryError as error:
        # DuckDB reports a refused allocation as if its own limit had been reached.
        if limits.QUERY_BYTES.variable in str(error) or "Out of Memory" in str(error):
            raise QueryError(memory.exceeded("the query")) from None
        raise


def _answer(query: str, store: str, _tick: Tick) -> Answer:
    most, rows = limits.CONSOLE_ROWS.value, list[list[str | None]]()
    with query_stream(query, store) as (batches, _):
        for batch in batches:
            rows += ([_cell(value) for value in row] for row in values_of(batch.slice(0, most + 1 - len(rows))))
            if len(rows) > most:
                break
        return Answer(batches.schema.names, rows[:most], len(rows) > most)


def _cell(value: object) -> str | None:
    text = as_text(value)
    return None if value is None else text[:_CELL_CHARACTERS] + "…" * (len(text) > _CELL_CHARACTERS)
