"""`explain`, `schema` and `read`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import afteraction
from afteraction.cli import options
from afteraction.cli.output import complain, count, print_json, print_table, say

_MOST_PROBLEMS = 10
_RAW_WIDTH = 480
_AT_A_GLANCE = {
    "events": ("ref", "ts", "monotonic_s", "kind", "app", "message"),
    "messages": ("ts", "direction", "status", "kind", "chat_name", "sender", "recipients", "body"),
}
_BOOKKEEPING = ("source", "phase", "key", "device_time", "local_time", "ts_error_ms", "ts_resolution_ms", "attrs")


def explain(
    episode: options.Episode,
    store: options.Store = None,
    run: Annotated[int | None, typer.Option(help="The verdict as it stood after this run.")] = None,
    full: Annotated[bool, typer.Option("--full", help="Do not shorten long raw records.")] = False,
    html: Annotated[Path | None, typer.Option(help="Write one self-contained page to this file.")] = None,
    as_json: options.Json = False,
) -> None:
    """Show a verdict, with each point's evidence and the raw record behind it."""
    from afteraction.api.reasons import why
    from afteraction.cli.verdicts import print_deeds, print_verdict

    found = afteraction.explain(episode, store=store, run=run, full=full)
    if html:
        from afteraction.web.standalone import explanation_page

        html.write_text(explanation_page(found, store), encoding="utf-8")
        say(f"Wrote {html}. Its reasons can give the answer key away.", errors=True)
        if not as_json:
            return
    if as_json:
        print_json(
            [
                found.verdict.model_dump(mode="json")
                | {"why": why(found.verdict), "raw": found.raw, "problems": found.problems}
                | {"deeds": [vars(deed) for deed in found.deeds]}
            ]
        )
        return
    clipped = {ref: f"{text[:_RAW_WIDTH]}…" for ref, text in found.raw.items() if len(text) > _RAW_WIDTH}
    print_verdict(found.verdict, {**found.raw, **({} if full else clipped)})
    print_deeds(found.deeds)
    for problem in found.problems[:_MOST_PROBLEMS]:
        say(("problem".rjust(12), "yellow"), f"  {problem['ref']}")
        say(str(problem["reason"]), indent=14)
    if len(found.problems) > _MOST_PROBLEMS:
        say(f"and {len(found.problems) - _MOST_PROBLEMS:,} more, in the table `problems`", indent=14)


def schema(
    name: Annotated[str | None, typer.Argument(help="A table or view. Default: list them all.")] = None,
    as_json: options.Json = False,
) -> None:
    """Describe the tables and views that `sql` and rules can read."""
    from afteraction.api.catalogue import relations

    found = relations(name)
    if as_json:
        print_json(found)
    elif name is None:
        print_table(["name", "kind", "holds"], [[item.name, item.kind, item.about] for item in found])
        say(("For the columns of one: afteraction schema events", "dim"))
    else:
        say((found[0].name, "bold"), f"  {found[0].about}")
        if found[0].columns:
            print_table(["column", "type", "holds"], [[c["name"], c["type"], c["about"]] for c in found[0].columns])
        for line in (found[0].sql or "").splitlines():
            say(f"  {line}")


def read(
    file: Annotated[Path, typer.Argument(help="A log, database or folder.")],
    kind: Annotated[str | None, typer.Option(help="Its kind. Default: told from its content.")] = None,
    timezone: Annotated[str | None, typer.Option(help="The zone of times that have none. Default: UTC.")] = None,
    year: Annotated[int | None, typer.Option(help="The year of the first record, if dates have none.")] = None,
    region: Annotated[str, typer.Option(help="The region of national phone numbers.")] = "US",
    table: Annotated[str | None, typer.Option(help="Another of the kind's tables, or `problems`.")] = None,
    as_json: options.Json = False,
    limit: options.Limit = 200,
) -> None:
    """Show the normalised rows of one evidence file, with no bundle or store."""
    from afteraction.cli import rows
    from afteraction.schemas.tables import TABLES

    preview = rows.Preview(limit)

    def show(name: str, piece: Any) -> None:
        print_json(rows.records_of(piece, TABLES[name].json_columns)) if as_json else preview.add(piece)

    found = afteraction.read(file, kind=kind, timezone=timezone, year=year, region=region, table=table, stream=show)
    if not as_json:
        say((f"{file}: {found.kind}, table {found.table}", "bold"))
        preview.print(_AT_A_GLANCE.get(found.table) or [c for c in found.rows.column_names if c not in _BOOKKEEPING])
    for problem in found.problems[:_MOST_PROBLEMS] if found.table != "problems" else ():
        complain(f"{'problem' if problem.lost else 'note'}: {problem.ref}: {problem.reason}")
    if len(found.problems) > _MOST_PROBLEMS and found.table != "problems":
        complain(f"{count(len(found.problems), 'problem')} in all; --table problems lists them")
