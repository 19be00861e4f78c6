"""The pages that are about many episodes."""

from collections import Counter
from typing import Annotated, Any

from fastapi import APIRouter, Header, HTTPException, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse
from markupsafe import escape

from afteraction.api import history, reporting
from afteraction.api.catalogue import relations
from afteraction.api.hunts import hunts
from afteraction.api.reasons import comparison_in_words
from afteraction.schemas.errors import QueryError
from afteraction.verifiers.analysis.reports import summarise
from afteraction.verifiers.analysis.selection import Selection
from afteraction.verifiers.analysis.tallies import rows_of, tally
from afteraction.warehouse.store import Store
from afteraction.web import console, listing
from afteraction.web.listing import PAGE_ROWS, PageNumber
from afteraction.web.rendering import render
from afteraction.web.settings import CurrentServer
from afteraction.web.starters import STARTERS

router = APIRouter(include_in_schema=False, default_response_class=HTMLResponse)

_MOST_RUNS = 200


@router.get("/")
def overview(site: CurrentServer) -> str:
    with Store(site.store) as store:
        rows = reporting.all_tallies(store, Selection())
    agents, tasks, cells = (summarise(rows, by, 1, {}) for by in (["agent"], ["task"], ["agent", "task"]))
    grid = {(cell.group["agent"], cell.group["task"]): cell for cell in cells}
    return render("overview", agents=agents, tasks=tasks, grid=grid)


@router.get("/task")
def task_page(site: CurrentServer, id: str) -> str:
    select = Selection(tasks=[id])
    with Store(site.store) as store:
        agents = summarise(reporting.all_tallies(store, select), ["agent"], 1, {})
        credits = tally(store, select, by_milestone=True)
    if not agents:
        raise HTTPException(404, f"no episode is of the task {id!r}; check its id")
    cells = summarise(credits, ["agent", "milestone"], 1, {}, by_milestone=True)
    return render(
        "task",
        task=credits[0].task if credits else id,
        agents=agents,
        weights={row.milestone: row.weight for row in credits},
        grid={(cell.group["agent"], cell.group["milestone"]): cell for cell in cells},
        findings=reporting.audit(store=site.store, select=select),
    )


@router.get("/compare")
def compare(site: CurrentServer, first: str = "", second: str = "") -> str:
    with Store(site.store) as store:
        named = rows_of(store, "SELECT DISTINCT agent FROM episodes WHERE agent IS NOT NULL ORDER BY agent")
    found = reporting.compare(first, second, store=site.store) if first and second else None
    words = comparison_in_words(found) if found else None
    agents = [row["agent"] for row in named]
    pairs = sorted(found.tasks, key=lambda pair: -abs(pair.difference)) if found else []
    chosen = {"first": first, "second": second}
    return render("compare", agents=agents, chosen=chosen, found=found, pairs=pairs, words=words)


@router.get("/audit")
def audit(site: CurrentServer, kind: str = "") -> str:
    findings = reporting.audit(store=site.store)
    shown = [finding for finding in findings if kind in ("", finding.kind)]
    return render("audit", findings=shown, kind=kind, kinds=Counter(finding.kind for finding in findings))


@router.get("/episodes")
def episodes(
    site: CurrentServer,
    agent: str = "",
    task: str = "",
    status: str = "",
    search: str = "",
    lost: str = "",
    undecided: str = "",
    number: PageNumber = 1,
    rule: str = "",
    false_claim: str = "",
) -> str:
    wanted = listing.Filters(agent, task, status, search, lost, undecided, rule, false_claim)
    with Store(site.store) as store:
        rows, total = listing.episodes_on_page(store, wanted, number)
        choices = listing.choices(store)
    paging = {"rows": rows, "total": total, "number": number, "more": number * PAGE_ROWS < total}
    return render("episodes", choices=choices, filters=vars(wanted), **paging)


@router.get("/diff")
def diff(site: CurrentServer, before: int | None = None, after: int | None = None, number: PageNumber = 1) -> str:
    with Store(site.store) as store:
        runs = [commit for commit, _ in store.history() if commit.has_verdicts]
    judged_again = [run for run in runs if run.operation != "score"]
    if after is None:
        after = (judged_again or runs)[-1].number if runs else 0
    if before is None:
        before = max(0, after - 1)
    found = history.diff(before, after, store=site.store)
    total = len(found.episodes)
    paging: dict[str, Any] = {"total": total, "number": number, "more": number * PAGE_ROWS < total}
    # Thousands of uploads must not crowd the rescorings out of the list.
    listed = {run.number: run for run in (*judged_again[-_MOST_RUNS:], *runs[-_MOST_RUNS // 10 :])}
    return render(
        "diff",
        last_run=store.state.run,
        runs=[listed[run] for run in sorted(listed, reverse=True)],
        before=before,
        after=after,
        diff=found,
        rows=found.episodes[(number - 1) * PAGE_ROWS : number * PAGE_ROWS],
        **paging,
    )


def _require_own_site(sec_fetch_site: str) -> None:
    if sec_fetch_site not in ("same-origin", "none"):
        raise QueryError("this query came from another site, so it has not run; read it, then press Run")


@router.get("/sql")
async def sql_console(site: CurrentServer, q: str = "", sec_fetch_site: Annotated[str, Header()] = "none") -> Response:
    answer, fault = None, None
    try:
        if q.strip():
            _require_own_site(sec_fetch_site)
            answer = await console.ask(q, site)
    except QueryError as error:
        fault = str(error)
    # Escaped here, because the templates would write a tab as \t, and the query must come back as it was typed.
    typed = escape(q.replace("\r\n", "\n"))
    help_: dict[str, Any] = {"relations": await run_in_threadpool(relations), "hunts": hunts(), "starters": STARTERS}
    page = await run_in_threadpool(render, "sql", q=q, query=typed, answer=answer, fault=fault, **help_)
    return HTMLResponse(page, 400 if fault else 200)


@router.get("/sql/download")
async def download(
    site: CurrentServer, q: str, format: console.Format, sec_fetch_site: Annotated[str, Header()] = "none"
) -> Response:
    _require_own_site(sec_fetch_site)
    return await console.download(q, format, site)
