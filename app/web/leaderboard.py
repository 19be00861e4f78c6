"""The leaderboard, as a page of the server and as one file. It names agents, and no task or episode."""

from pathlib import Path

from fastapi import APIRouter
from fastapi.responses import HTMLResponse
from markupsafe import Markup

from afteraction.api.arguments import StrPath, store_location
from afteraction.api.reporting import report
from afteraction.schemas.errors import UsageError
from afteraction.verifiers.analysis.selection import Selection
from afteraction.warehouse.store import Store
from afteraction.web.access import LEADERBOARD_PATH
from afteraction.web.rendering import render, static_text
from afteraction.web.settings import CurrentServer

router = APIRouter(include_in_schema=False, default_response_class=HTMLResponse)


@router.get(LEADERBOARD_PATH)
def leaderboard(site: CurrentServer) -> str:
    with Store(site.store) as store:
        return render("leaderboard", rows=site.leaderboard(store), style=None)


def export_leaderboard(file: StrPath, *, store: StrPath | None = None, select: Selection | None = None) -> int:
    """Writes the leaderboard as one HTML file that loads nothing, and gives the number of agents on it."""
    rows = report(store=store_location(store), select=select)
    page = render("leaderboard", rows=rows, style=Markup(static_text("style.css")))
    try:
        Path(file).write_text(page, encoding="utf-8")
    except OSError as error:
        raise UsageError(f"{file} cannot be written ({error.strerror}); give a file in a folder that exists") from None
    return len(rows)
