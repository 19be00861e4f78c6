"""The pages."""

import math
from collections.abc import Sequence
from typing import Annotated, Any

from fastapi import APIRouter, Header, HTTPException, Query
from fastapi.responses import HTMLResponse
from markupsafe import escape

from afteraction.api import history
from afteraction.api.catalogue import relations
from afteraction.api.hunts import hunts
from afteraction.api.stores import sql, stored_records, stored_verdict
from afteraction.api.timelines import EventFilter, timeline_query
from afteraction.schemas.errors import QueryError
from afteraction.schemas.snapshot_tables import SNAPSHOT_TABLES
from afteraction.warehouse.store import Store
from afteraction.web import console, lanes
from afteraction.web.rendering import render
from afteraction.web.settings import CurrentSite

router = APIRouter(include_in_schema=False, default_response_class=HTMLResponse)

PageNumber = Annotated[int, Query(alias="page", ge=1, le=10**9)]

_PAGE_ROWS = 50
_MOST_LISTED = 300
_LISTED = ("task", "agent", "status", "passed", "score_min", "score_max", "unaudited_rules", "withdrawn")
_DESCRIBING = ("body", "text", "name", "number", "address", "title", "path", "url", "summary")


def _paged(rows: Sequence[Any], number: int) -> dict[str, Any]:
    shown = rows[(number - 1) * _PAGE_ROWS : number * _PAGE_ROWS]
    return {"rows": shown, "total": len(rows), "number": number, "more": number < math.ceil(len(rows) / _PAGE_ROWS)}


@router.get("/")
def overview(site: CurrentSite) -> str:
    agents, tasks = (history.report(store=site.store, by=[name]) for name in ("agent", "task"))
    return render("overview", agents=agents, tasks=tasks)


@router.get("/episodes")
def episodes(
    site: CurrentSite, agent: str = "", task: str = "", status: str = "", search: str = "", number: PageNumber = 1
) -> str:
    with Store(site.store) as store:
        rows = store.verdicts(None, _LISTED).sort_by("episode_id").to_pylist()
    rows = [row | {"agent": row["agent"] or "(none)"} for row in rows]
    choices = {name: sorted({row[name] for row in rows}) for name in ("agent", "task", "status")}
    choices["status"].insert(0, "passed")
    chosen = [
        row
        for row in rows
        if agent in ("", row["agent"])
        and task in ("", row["task"])
        and status in ("", row["status"], "passed" * row["passed"])
        and search.lower() in row["episode_id"].lower()
    ]
    filters = {"agent": agent, "task": task, "status": status, "search": search}
    return render("episodes", choices=choices, filters=filters, **_paged(chosen, number))


@router.get("/episode")
def episode(
    site: CurrentSite,
    episode_id: Annotated[str, Query(alias="id")],
    start: float | None = None,
    end: float | None = None,
    search: str = "",
    log_lines: bool = False,
    number: PageNumber = 1,
) -> str:
    with site.store_with(episode_id) as store:
        verdict, facts = stored_verdict(store, episode_id), store.read("episodes", [episode_id]).to_pylist()[0]
        query = timeline_query(episode_id, EventFilter((), (), search, start, end, log_lines), site.store)
        events = sql(f"{query} LIMIT {_PAGE_ROWS + 1} OFFSET {(number - 1) * _PAGE_ROWS}", store=site.store).to_pylist()
        return render(
            "episode",
            verdict=verdict,
            facts=facts,
            chart=lanes.chart(store, facts, verdict, start, end),
            view={"id": episode_id, "start": start, "end": end, "search": search, "log_lines": log_lines or None},
            events=events[:_PAGE_ROWS],
            number=number,
            more=len(events) > _PAGE_ROWS,
            most=_MOST_LISTED,
            processes=_process_tree(store, episode_id),
            changes=_changes(store, episode_id),
            coverage=[row for row in store.read("coverage", [episode_id]).to_pylist() if row["status"] != "complete"],
            problems=store.read("problems", [episode_id]).slice(0, _MOST_LISTED + 1).to_pylist(),
        )


def _process_tree(store: Store, episode_id: str) -> list[dict[str, Any]]:
    """Each process after its parent, with its `depth` among those that were seen."""
    rows = store.read("processes", [episode_id]).sort_by("ts").to_pylist()
    order = {(row["device"], row["process_id"]): place for place, row in enumerate(rows)}
    for row in rows:
        line = [(row["device"], own) for own in (*reversed(row["ancestors"] or ()), row["process_id"])]
        row["path"] = [order[key] for key in line if key in order]
        row["depth"] = len(row["path"]) - 1
    return sorted(rows, key=lambda row: (row["device"], row["path"]))


def _changes(store: Store, episode_id: str) -> list[dict[str, Any]]:
    """The rows that differ between `before` and `after`."""
    changes = []
    for name, table in SNAPSHOT_TABLES.items():
        describing = [column for column in _DESCRIBING if column in table.schema.names][:1] or ["key"]
        for row in store.read(
            name, [episode_id], ["episode_id", "device", "ref", "phase", "change", *describing]
        ).to_pylist():
            if row["change"] not in (None, "kept"):
                changes.append(row | {"table": name, "what": row[describing[0]]})
    return changes


@router.get("/record")
def record(site: CurrentSite, episode_id: Annotated[str, Query(alias="id")], ref: str) -> str:
    with site.store_with(episode_id) as store:
        raw = stored_records(store, episode_id, {ref}).get(ref)
    if raw is None:
        raise HTTPException(404, f"{ref} names no single record of {episode_id}; `export bundle` gives its files")
    return render("record", episode_id=episode_id, ref=ref, raw=raw)


@router.get("/diff")
def diff(site: CurrentSite, before: int | None = None, after: int | None = None, number: PageNumber = 1) -> str:
    with Store(site.store) as store:
        runs = [commit for commit, _ in store.history() if commit.has_verdicts]
    if after is None:
        judged_again = [run for run in runs if run.operation != "score"] or runs
        after = judged_again[-1].number if runs else 0
    if before is None:
        before = max(0, after - 1)
    found = history.diff(before, after, store=site.store)
    return render(
        "diff", runs=store.state.run, before=before, after=after, diff=found, **_paged(found.episodes, number)
    )


@router.get("/sql")
def sql_console(site: CurrentSite, q: str = "", sec_fetch_site: Annotated[str, Header()] = "none") -> HTMLResponse:
    answer, fault = None, None
    try:
        if q.strip() and sec_fetch_site not in ("same-origin", "none"):
            raise QueryError("this query came from another site, so it has not run; read it, then press Run")
        answer = console.ask(q, site.store) if q.strip() else None
    except QueryError as error:
        fault = str(error)
    # Escaped here, because the templates would write a tab as \t, and the query must come back as it was typed.
    typed = escape(q.replace("\r\n", "\n"))
    page = render("sql", query=typed, answer=answer, fault=fault, relations=relations(), hunts=hunts())
    return HTMLResponse(page, 400 if fault else 200)


@router.get("/upload")
def upload() -> str:
    return render("upload")
