"""Runs the SQL console's queries, within limits of time, memory and rows."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from afteraction.api.display import as_text, values_of
from afteraction.api.stores import query_stream
from afteraction.pipelines.pool import Crashed, Pool, Tick, TimedOut
from afteraction.schemas import limits
from afteraction.schemas.errors import QueryError
from afteraction.system.scratch import scratch_folder

if TYPE_CHECKING:
    from fastapi import Response

    from afteraction.web.settings import ServerState

T = TypeVar("T")
Format = Literal["json", "csv", "parquet"]

_CELL_CHARACTERS = 2000
_MEDIA_TYPES = {"json": "application/x-ndjson", "csv": "text/csv", "parquet": "application/vnd.apache.parquet"}
CONTENT: dict[str, Any] = {media_type: {} for media_type in _MEDIA_TYPES.values()}


@dataclass(frozen=True)
class Answer:
    columns: list[str]
    rows: list[list[str | None]]
    has_more: bool


async def ask(query: str, site: "ServerState") -> Answer:
    """Gives the first rows of a query's result. Raises QueryError."""
    return await _in_turn(partial(_answer, query, site.store), site)


async def download(query: str, form: Format, site: "ServerState") -> "Response":
    """Gives a query's whole result as a file. Raises QueryError."""
    # The child that runs the query imports this module too, and needs no web framework.
    from fastapi.responses import StreamingResponse

    with ExitStack() as cleanup:
        path = cleanup.enter_context(scratch_folder()) / "result"
        await _in_turn(partial(_write_result, query, site.store, form, path), site)
        size = path.stat().st_size
        file = cleanup.enter_context(path.open("rb"))
        kept = cleanup.pop_all()

    def pieces() -> Any:
        with kept:
            yield from iter(partial(file.read, 1 << 20), b"")

    name = f"result.{'jsonl' if form == 'json' else form}"
    headers = {"Content-Disposition": f'attachment; filename="{name}"', "Content-Length": str(size)}
    return StreamingResponse(pieces(), media_type=_MEDIA_TYPES[form], headers=headers)


async def _in_turn(work: Callable[[Tick], T], site: "ServerState") -> T:
    from anyio import to_thread

    return await to_thread.run_sync(_in_child, work, limiter=site.query_slots)


def _in_child(work: Callable[[Tick], T]) -> T:
    seconds, memory = limits.CONSOLE_SECONDS, limits.CONSOLE_BYTES
    try:
        with Pool(memory_bytes=memory.value) as pool:
            return pool.call(work, seconds=seconds.value)
    except TimedOut:
        raise QueryError(seconds.exceeded("the query")) from None
    except Crashed:
        raise QueryError(memory.exceeded("the query crashed, or")) from None
    except QueryError as error:
        # DuckDB reports a refused allocation as if its own limit had been reached.
        if limits.QUERY_BYTES.variable in str(error) or "Out of Memory" in str(error):
            raise QueryError(memory.exceeded("the query")) from None
        raise


def _write_result(query: str, store: str, form: Format, path: Path, _tick: Tick) -> None:
    from afteraction.api.results import write_result

    with query_stream(query, store) as (batches, json_columns), path.open("wb") as file:
        for _ in write_result(batches, json_columns, form, file):
            if file.tell() > limits.DOWNLOAD_BYTES.value:
                raise QueryError(limits.DOWNLOAD_BYTES.exceeded("the result"))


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
