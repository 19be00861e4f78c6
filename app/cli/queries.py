"""`sql`, `timeline` and `hunt`."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from typing import Annotated

import typer

import afteraction
from afteraction.api.display import write_csv
from afteraction.cli import options
from afteraction.cli.output import complain, print_json, print_table, say
from afteraction.schemas.errors import QueryError, UsageError


def sql(
    query: Annotated[str | None, typer.Argument(help="One SELECT, in DuckDB's dialect. Default: a prompt.")] = None,
    store: options.Store = None,
    as_json: options.Json = False,
    as_csv: options.Csv = False,
    parquet: Annotated[str | None, typer.Option(help="Write the result to this Parquet file.")] = None,
    limit: options.Limit = 200,
) -> None:
    """Run read-only queries over the whole store. Example: afteraction sql "FROM violations" """
    if parquet:
        from afteraction.api.exports import export_query

        if query is None or as_json or as_csv:
            raise UsageError("--parquet holds the result of one query; give the query, and no --json or --csv")
        say(f"Wrote {parquet}; rows: {export_query(query, parquet, store):,}")
        return
    if query is not None:
        _print_result(query, store, as_json, as_csv, limit)
        return
    failed = False
    for typed in _typed_queries():
        try:
            _print_result(typed, store, as_json, as_csv, limit)
        except (QueryError, KeyboardInterrupt) as error:
            complain(str(error) or "interrupted")
            failed = True
    if failed and not sys.stdin.isatty():
        raise typer.Exit(1)


def _typed_queries() -> Iterator[str]:
    """Each query ends with a semicolon at the end of a line, or with the input. Ctrl-C drops what was typed."""
    from afteraction.warehouse.sql.sandbox import ends_statement

    interactive, lines = sys.stdin.isatty(), list[str]()
    if interactive:
        # Loading it gives `input` history and line editing. Windows has none.
        with suppress(ImportError):
            import_module("readline")
        say(("End a query with ; and leave with Ctrl-D. SHOW TABLES; lists what there is.", "dim"))
    while True:
        try:
            lines.append(input(("...> " if lines else "sql> ") if interactive else ""))
        except EOFError:
            break
        except KeyboardInterrupt:
            if not interactive:
                raise
            print()
            lines = []
        if lines and ends_statement("\n".join(lines)):
            yield "\n".join(lines)
            lines = []
    if "".join(lines).strip():
        yield "\n".join(lines)


def _print_result(
    query: str, store: str | None, as_json: bool, as_csv: bool, limit: int, episode: str | None = None
) -> None:
    from afteraction.api.display import values_of
    from afteraction.api.stores import query_stream
    from afteraction.cli import rows

    if as_json and as_csv:
        raise UsageError("--json and --csv are two forms of output; give one")
    preview = rows.Preview(limit)
    with query_stream(query, store, [episode] if episode else None) as (batches, json_columns):
        preview.add(batches.schema.empty_table())
        if as_csv:
            write_csv(sys.stdout, [batches.schema.names])
        for batch in batches:
            if as_json:
                print_json(rows.records_of(batch, json_columns))
            elif as_csv:
                write_csv(sys.stdout, values_of(batch))
            else:
                preview.add(batch)
    if not (as_json or as_csv):
        preview.print()


def timeline(
    episode: options.Episode,
    store: options.Store = None,
    source: Annotated[list[str] | None, typer.Option(help="Only this kind of source. Repeatable.")] = None,
    kind: Annotated[list[str] | None, typer.Option(help="Only this kind of event, or input.*. Repeatable.")] = None,
    search: Annotated[str, typer.Option(help="Only events whose message holds this, in any case.")] = "",
    start: Annotated[float | None, typer.Option("--from", help="Only from this second of the episode.")] = None,
    end: Annotated[float | None, typer.Option("--to", help="Only up to this second.")] = None,
    log_lines: Annotated[bool, typer.Option("--log-lines", help="Show plain log lines too.")] = False,
    step: Annotated[int | None, typer.Option(min=1, help="Only during this step of the agent's.")] = None,
    as_json: options.Json = False,
    as_csv: options.Csv = False,
    limit: options.Limit = 200,
) -> None:
    """List an episode's events from every source, in order of time."""
    from afteraction.api.timelines import EventFilter, timeline_query

    only = EventFilter(source or (), kind or (), search, start, end, log_lines, step)
    _print_result(timeline_query(episode, only, store), store, as_json, as_csv, limit, episode)


def hunt(
    name: Annotated[str | None, typer.Argument(help="A saved query. Default: list them.")] = None,
    store: options.Store = None,
    show: Annotated[bool, typer.Option("--show", help="Print its SQL, and do not run it.")] = False,
    as_json: options.Json = False,
    as_csv: options.Csv = False,
    limit: options.Limit = 200,
) -> None:
    """Run a saved query that looks for what no policy catches yet. Its rows are leads, not verdicts."""
    found = afteraction.hunts(name)
    if name and show:
        print(found[0].sql)
    elif name:
        _print_result(found[0].sql, store, as_json, as_csv, limit)
    elif as_json:
        print_json(found)
    else:
        print_table(["hunt", "finds"], [[item.name, item.about] for item in found])
