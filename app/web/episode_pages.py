"""The pages that are about one episode."""

from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Response
from fastapi.responses import HTMLResponse
from pydantic import BeforeValidator

from afteraction.api.deeds import deeds_of
from afteraction.api.stores import episode_sql, stored_records, stored_verdict
from afteraction.api.timelines import EventFilter, timeline_query
from afteraction.collectors.raw import CUT_MARK
from afteraction.warehouse.store import Store
from afteraction.web import lanes, steps
from afteraction.web.changes import changes_of, incomplete_sources
from afteraction.web.documents import documents_of
from afteraction.web.listing import PAGE_ROWS, PageNumber
from afteraction.web.rendering import render
from afteraction.web.settings import CurrentServer

router = APIRouter(include_in_schema=False, default_response_class=HTMLResponse)

EpisodeId = Annotated[str, Query(alias="id")]
# A form sends a field that was left empty too.
Seconds = Annotated[float | None, BeforeValidator(lambda given: given or None), Query()]

_MOST_LISTED = 300


@router.get("/episode")
def episode(
    site: CurrentServer,
    episode_id: EpisodeId,
    start: Seconds = None,
    end: Seconds = None,
    search: str = "",
    log_lines: bool = False,
    step: int | None = None,
    number: PageNumber = 1,
) -> str:
    with site.store_with(episode_id) as store:
        verdict = stored_verdict(store, episode_id)
        if verdict.erased:
            return render("erased", verdict=verdict)
        facts = store.read("episodes", [episode_id]).to_pylist()[0]
        query = timeline_query(episode_id, EventFilter((), (), search, start, end, log_lines), site.store)
        paged = f"{query} LIMIT {PAGE_ROWS + 1} OFFSET {(number - 1) * PAGE_ROWS}"
        events = episode_sql(paged, episode_id, site.store).to_pylist()
        strip = steps.strip_of(store, verdict)
        chosen = steps.details(store, verdict, step or strip.first_shown) if strip.steps else []
        return render(
            "episode",
            verdict=verdict,
            facts=facts,
            chart=lanes.chart(store, facts, verdict, strip, start, end),
            answers=store.read("answers", [episode_id]).to_pylist(),
            strip=strip,
            chosen=chosen,
            view={"id": episode_id, "start": start, "end": end, "search": search, "log_lines": log_lines or None},
            events=events[:PAGE_ROWS],
            number=number,
            more=len(events) > PAGE_ROWS,
            most=_MOST_LISTED,
            processes=_process_tree(store, episode_id),
            deeds=deeds_of(store, episode_id),
            documents=documents_of(store, episode_id),
            changes=changes_of(store, episode_id),
            incomplete=incomplete_sources(store, episode_id, facts["started_at"]),
            problems=store.read("problems", [episode_id]).slice(0, _MOST_LISTED + 1).to_pylist(),
        )


def _process_tree(store: Store, episode_id: str) -> list[dict[str, Any]]:
    """Each process after its parent, with its actor, and its `depth` among those that were seen."""
    rows: list[dict[str, Any]] = store.read("processes", [episode_id]).sort_by("ts").to_pylist()
    order = {(row["device"], row["process_id"]): place for place, row in enumerate(rows)}
    actors = {(row["device"], row["process_id"]): row for row in store.read("actors", [episode_id]).to_pylist()}
    for row in rows:
        row |= actors.get((row["device"], row["process_id"]), {"actor": None, "reason": ""})
        line = [(row["device"], own) for own in (*reversed(row["ancestors"] or ()), row["process_id"])]
        row["path"] = [order[key] for key in line if key in order]
        row["depth"] = len(row["path"]) - 1
    return sorted(rows, key=lambda row: (row["device"], row["path"]))


@router.get("/step")
def step_panel(site: CurrentServer, episode_id: EpisodeId, step: int) -> str:
    """The part of the episode page that shows one step."""
    with site.store_with(episode_id) as store:
        chosen = steps.details(store, stored_verdict(store, episode_id), step)
    if not chosen:
        raise HTTPException(404, f"{episode_id} has no step {step}")
    return render("step", episode_id=episode_id, chosen=chosen)


@router.get("/screenshot")
def screenshot(site: CurrentServer, episode_id: EpisodeId, sha256: str) -> Response:
    with site.store_with(episode_id) as store:
        is_own = sha256 in store.read("steps", [episode_id], ["episode_id", "screenshot"])["screenshot"].to_pylist()
        image = steps.image(store, sha256) if is_own else None
    if image is None:
        raise HTTPException(404, f"{episode_id} has no such screenshot")
    return Response(image.data, media_type=image.media_type, headers={"Cache-Control": "private, max-age=86400"})


@router.get("/record")
def record(site: CurrentServer, episode_id: EpisodeId, ref: str, full: bool = False) -> str:
    with site.store_with(episode_id) as store:
        raw = stored_records(store, episode_id, {ref}, full=full).get(ref)
    if raw is None:
        raise HTTPException(404, f"{ref} names no single record of {episode_id}; `export bundle` gives its files")
    return render("record", episode_id=episode_id, ref=ref, raw=raw, is_cut=not full and raw.endswith(CUT_MARK))
