"""The HTTP API."""

import asyncio
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse, PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import ConfigDict
from starlette.requests import ClientDisconnect

from afteraction.api.stores import stored_verdict
from afteraction.schemas import limits
from afteraction.schemas.errors import StoreError
from afteraction.schemas.submissions import Submissions
from afteraction.schemas.validation import Model
from afteraction.schemas.verdict import Rejection, Scores, Strictness, Verdict
from afteraction.system.scratch import full_scratch_folder_named, scratch_folder
from afteraction.verifiers.analysis.selection import Selection
from afteraction.warehouse.store import Store
from afteraction.web import console, entrants
from afteraction.web.access import HEALTH_PATH, UPLOAD_PATH, VERDICTS_PATH
from afteraction.web.listing import verdict_texts
from afteraction.web.settings import CurrentServer, ServerState, UploadTerms
from afteraction.web.tokens import Token
from afteraction.web.upload_queue import TooManyPending


class Refusal(Model):
    detail: str


class Health(Model):
    status: Literal["ok", "store unreadable"]
    pending_uploads: int
    # Those of `roster` and `tokens` whose last edit was bad. The last good roster is in force, and only valid tokens.
    stale: list[str]


class VerdictPage(Model):
    total: int
    verdicts: list[Verdict]


class QueryRequest(Model):
    # FastAPI hides a warning of pydantic's while it builds a body's validator, but not if that is put off.
    model_config = ConfigDict(defer_build=False)

    query: str
    format: console.Format = "json"


def _refusals(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": Refusal} for status in statuses}


router = APIRouter(responses=_refusals(400, 401, 403, 404, 500))

_UPLOAD_NAME = "upload"
_RETRY_AFTER_S = 2
_STRICTNESS: dict[str | None, Strictness | None] = {"true": True, "false": False, "captured": "captured", None: None}
_TAKES_AN_ARCHIVE: dict[str, Any] = {
    "responses": {422: {"model": Rejection}} | _refusals(413, 415, 429),
    "openapi_extra": {
        "requestBody": {
            "required": True,
            "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
        }
    },
}


@router.post(UPLOAD_PATH, response_model=Verdict | Scores, **_TAKES_AN_ARCHIVE)
async def post_bundle(request: Request, site: CurrentServer, name: str = _UPLOAD_NAME) -> JSONResponse:
    """Store and judge the archive that is the request's body. Posting it again is harmless.

    `name` is what to call the file, if it is rejected.
    """
    token: Token | None = request.state.token
    submitter = token.submitter if token else None
    try:
        result = await _judged(request, site, UploadTerms(token, is_kept=True), name)
    except HTTPException as error:
        if error.status_code in (413, 415):
            await run_in_threadpool(site.rejections.add, submitter, name, error.detail)
        raise
    if isinstance(result, Rejection):
        await run_in_threadpool(site.rejections.add, submitter, name, result.reason)
    else:
        site.latest_uploads[submitter].append(result.episode_id)
    return _answer(result, token)


@router.post("/api/v1/rewards", response_model=Verdict, **_TAKES_AN_ARCHIVE)
async def post_reward(
    request: Request,
    site: CurrentServer,
    strict: Annotated[Literal["true", "false", "captured"] | None, Query()] = None,
) -> JSONResponse:
    """Judge the archive that is the request's body, and store nothing. It is not for upload tokens."""
    terms = UploadTerms(request.state.token, is_kept=False, strict=_STRICTNESS[strict])
    return _answer(await _judged(request, site, terms, _UPLOAD_NAME), terms.token)


async def _judged(request: Request, site: ServerState, terms: UploadTerms, name: str) -> Verdict | Rejection:
    token: Token | None = terms.token
    owner = token.token if token else None
    try:
        with site.uploads.place_for(owner), scratch_folder() as scratch:
            path = scratch / _UPLOAD_NAME
            await _receive(request, path)
            result = await asyncio.wrap_future(site.uploads.submit(owner, path, terms))
    except TooManyPending:
        reason = limits.PENDING_UPLOADS.exceeded("this upload")
        raise HTTPException(429, reason, {"Retry-After": str(_RETRY_AFTER_S)}) from None
    if isinstance(result, Rejection):
        return Rejection(bundle=name, reason=result.reason.replace(str(path), name))
    return result


def _answer(result: Verdict | Rejection, token: Token | None) -> JSONResponse:
    if isinstance(result, Rejection):
        return JSONResponse(result.model_dump(), 422)
    told = set(Scores.model_fields) if token and token.role == "upload" else None
    return JSONResponse(result.model_dump(mode="json", include=told))


async def _receive(request: Request, path: Path) -> None:
    too_large = HTTPException(413, limits.UPLOAD_BYTES.exceeded("the upload"))
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and int(declared) > limits.UPLOAD_BYTES.value:
        raise too_large
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise HTTPException(415, "send the archive itself as the body, as with curl --data-binary @episode.zip")
    with full_scratch_folder_named(), path.open("wb") as file:
        try:
            async for chunk in request.stream():
                if file.tell() + len(chunk) > limits.UPLOAD_BYTES.value:
                    raise too_large
                file.write(chunk)
        except ClientDisconnect:
            raise HTTPException(400, "the upload was cut short; send it again") from None


@router.post("/api/v1/query", response_class=Response, responses={200: {"content": console.CONTENT}})
async def post_query(asked: QueryRequest, site: CurrentServer) -> Response:
    """Run one read-only query over the store, and give its whole result as JSON Lines, CSV or Parquet."""
    return await console.download(asked.query, asked.format, site)


@router.head(HEALTH_PATH, include_in_schema=False)
@router.get(HEALTH_PATH, responses={503: {"model": Health}})
def health(site: CurrentServer, response: Response) -> Health:
    """Whether the server can work. It needs no token."""
    try:
        Store(site.store).close()
    except StoreError:
        response.status_code = 503
    status: Any = "store unreadable" if response.status_code == 503 else "ok"
    return Health(status=status, pending_uploads=site.uploads.pending, stale=site.stale_files())


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(site: CurrentServer) -> Response:
    """Queue, latency and statuses, for Prometheus."""
    return Response(generate_latest(site.metrics.registry), media_type=CONTENT_TYPE_LATEST)


@router.get(VERDICTS_PATH)
def list_verdicts(
    request: Request,
    site: CurrentServer,
    task: Annotated[list[str] | None, Query()] = None,
    agent: Annotated[list[str] | None, Query()] = None,
    offset: Annotated[int, Query(ge=0)] = 0,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> VerdictPage | Submissions:
    """The current verdicts, in order of episode id.

    An upload token gets its submitter's own, as scores only, with their rejections, expected episodes and standing.
    """
    select = Selection(task or (), agent or ())
    token: Token | None = request.state.token
    if token and token.role == "upload":
        return entrants.submissions(site, token, select, offset, limit)
    with Store(site.store) as store:
        ids = select.ids(store)
        texts = verdict_texts(store, ids[offset : offset + limit])
    return VerdictPage(total=len(ids), verdicts=list(map(Verdict.model_validate_json, texts)))


@router.get("/api/v1/verdicts/{episode_id:path}")
def get_verdict(episode_id: str, site: CurrentServer) -> Verdict:
    """One episode's current verdict."""
    with site.store_with(episode_id) as store:
        return stored_verdict(store, episode_id)
