"""The HTTP API."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse
from starlette.requests import ClientDisconnect

from afteraction.api.scoring import score_apart
from afteraction.api.stores import stored_verdict
from afteraction.pipelines.intake.admission import Admission
from afteraction.pipelines.intake.locations import BundleLocation
from afteraction.schemas import limits
from afteraction.schemas.validation import Model
from afteraction.schemas.verdict import Rejection, Status, Verdict
from afteraction.verifiers.analysis.selection import Selection
from afteraction.warehouse.store import Store
from afteraction.web.access import UPLOAD_PATH, Token
from afteraction.web.settings import CurrentSite, Site

router = APIRouter()

_UPLOAD_NAME = "upload"
_BODY: dict[str, Any] = {
    "requestBody": {
        "required": True,
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    }
}


class Scores(Model):
    """What an upload-only token is told. It has no reasons, which can give the answer key away."""

    episode_id: str
    task: str
    status: Status
    passed: bool
    score: float | None
    score_min: float | None
    score_max: float | None
    bundle_digest: str


class VerdictPage(Model):
    total: int
    verdicts: list[Verdict]


@router.post(UPLOAD_PATH, response_model=Verdict | Scores, responses={422: {"model": Rejection}}, openapi_extra=_BODY)
async def post_bundle(request: Request, site: CurrentSite) -> JSONResponse:
    """Store and judge the archive that is the request's body. Posting it again is harmless."""
    token: Token | None = request.state.token
    upload_only = token is not None and token.role == "upload"
    terms = replace(site.admission, submitter=token.submitter if token else None, conceals_roster=upload_only)
    with tempfile.TemporaryDirectory(prefix="afteraction-") as scratch:
        path = Path(scratch, _UPLOAD_NAME)
        await _receive(request, path)
        result = await run_in_threadpool(_score, path, site, terms)
    if isinstance(result, Rejection):
        reason = result.reason.replace(str(path), _UPLOAD_NAME)
        return JSONResponse(Rejection(bundle=_UPLOAD_NAME, reason=reason).model_dump(), 422)
    return JSONResponse(result.model_dump(mode="json", include=set(Scores.model_fields) if upload_only else None))


async def _receive(request: Request, path: Path) -> None:
    too_large, declared = (
        HTTPException(413, limits.UPLOAD_BYTES.exceeded("the upload")),
        request.headers.get("content-length", ""),
    )
    if declared.isdecimal() and int(declared) > limits.UPLOAD_BYTES.value:
        raise too_large
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise HTTPException(415, "send the archive itself as the body, as with curl --data-binary @episode.zip")
    with path.open("wb") as file:
        try:
            async for chunk in request.stream():
                if file.tell() + len(chunk) > limits.UPLOAD_BYTES.value:
                    raise too_large
                await run_in_threadpool(file.write, chunk)
        except ClientDisconnect:
            raise HTTPException(400, "the upload was cut short; send it again") from None


def _score(path: Path, site: Site, terms: Admission) -> Verdict | Rejection:
    seconds = limits.UPLOAD_SECONDS.value
    return score_apart([BundleLocation(str(path))], site.store, site.overlay, terms, site.pool, seconds)[0]


@router.get("/api/v1/verdicts")
def list_verdicts(
    site: CurrentSite,
    task: Annotated[list[str] | None, Query()] = None,
    agent: Annotated[list[str] | None, Query()] = None,
    offset: Annotated[int, Query(ge=0)] = 0,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> VerdictPage:
    """The current verdicts, in order of episode id."""
    with Store(site.store) as store:
        ids = Selection(task or (), agent or ()).ids(store)
        page = ids[offset : offset + limit]
        texts = store.verdicts(page, ["verdict"]).sort_by("episode_id")["verdict"].to_pylist() if page else []
    return VerdictPage(total=len(ids), verdicts=list(map(Verdict.model_validate_json, texts)))


@router.get("/api/v1/verdicts/{episode_id:path}")
def get_verdict(episode_id: str, site: CurrentSite) -> Verdict:
    """One episode's current verdict."""
    with site.store_with(episode_id) as store:
        return stored_verdict(store, episode_id)
