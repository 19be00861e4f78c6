"""What a submitter may know of their own uploads, and the page that shows it."""

from collections.abc import Collection, Sequence

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from afteraction.pipelines.intake.admission import name_key
from afteraction.pipelines.intake.rosters import stored_roster
from afteraction.pipelines.jobs.replacements import open_places
from afteraction.schemas.roster import Roster
from afteraction.schemas.submissions import ExpectedEpisode, OwnEpisode, Standing, Submissions
from afteraction.verifiers.analysis.reports import ReportRow
from afteraction.verifiers.analysis.selection import Selection
from afteraction.warehouse.store import Store
from afteraction.web.agent_names import all_holders, holders_by_upload, names_of
from afteraction.web.listing import PAGE_ROWS, PageNumber, verdict_texts
from afteraction.web.rendering import render
from afteraction.web.settings import CurrentServer, ServerState
from afteraction.web.tokens import Token

router = APIRouter(include_in_schema=False, default_response_class=HTMLResponse)


@router.get("/upload")
def upload(request: Request, site: CurrentServer, number: PageNumber = 1) -> str:
    own = submissions(site, request.state.token, Selection(), (number - 1) * PAGE_ROWS, PAGE_ROWS)
    return render("upload", own=own, number=number, more=number * PAGE_ROWS < own.total)


def submissions(site: ServerState, token: Token | None, select: Selection, offset: int, limit: int) -> Submissions:
    """`select`, `offset` and `limit` choose among the episodes. The other parts are always whole."""
    submitter = token.submitter if token else None
    expected, standings = [], []
    with Store(site.store) as store:
        if token and token.role == "upload":
            roster = site.admission.roster or stored_roster(store)
            names = names_of(token.submitter, all_holders(holders_by_upload(store), site.access.tokens, roster))
            ids = _episodes_of(token.submitter, store, roster, site.access.tokens)
            expected = _expected_of(token.submitter, names, store, roster)
            standings = _standings(names, site.leaderboard(store))
        else:
            ids = set(site.latest_uploads[submitter].copy())
        chosen = [episode_id for episode_id in select.ids(store) if episode_id in ids]
        texts = verdict_texts(store, chosen[offset : offset + limit])
        replaceable = open_places(store)
    # The model takes its own fields from each verdict, and leaves the reasons out.
    episodes = map(OwnEpisode.model_validate_json, texts)
    return Submissions(
        submitter=submitter,
        total=len(chosen),
        verdicts=[row.model_copy(update={"replaceable": row.episode_id in replaceable}) for row in episodes],
        rejections=site.rejections.latest(submitter),
        expected=expected,
        standings=standings,
    )


def _episodes_of(submitter: str, store: Store, roster: Roster, tokens: Sequence[Token]) -> set[str]:
    """Those that the submitter uploaded, and those of theirs on the roster that a maintainer put in for them."""
    maintainers = {None, *(token.submitter for token in tokens if token.role == "maintainer")}
    own = set()
    for row in store.read("episodes", columns=["episode_id", "submitter"]).to_pylist():
        entry = roster.get(row["episode_id"])
        is_listed = entry is not None and entry.submitter == submitter
        if row["submitter"] == submitter or (is_listed and row["submitter"] in maintainers):
            own.add(row["episode_id"])
    return own


def _expected_of(submitter: str, names: Collection[str], store: Store, roster: Roster) -> list[ExpectedEpisode]:
    """The roster's episodes that have not arrived, and are the submitter's, or have no owner and are their agent's."""
    arrived = store.bundle_digests(roster.keys())
    expected = []
    for episode_id, entry in sorted(roster.items()):
        is_of_own_agent = entry.submitter is None and entry.agent is not None and name_key(entry.agent) in names
        if episode_id not in arrived and (entry.submitter == submitter or is_of_own_agent):
            expected.append(ExpectedEpisode(episode_id=episode_id, task=entry.task, agent=entry.agent))
    return expected


def _standings(names: Collection[str], rows: Sequence[ReportRow]) -> list[Standing]:
    ranked_agents = sum(row.rank is not None for row in rows)
    standings = []
    for row in rows:
        agent = row.group["agent"]
        if agent is not None and name_key(agent) in names:
            standings.append(Standing.model_validate(dict(row) | {"agent": agent, "ranked_agents": ranked_agents}))
    return standings
