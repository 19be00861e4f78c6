"""Puts the web app together, and runs it."""

import logging
import signal
import socket
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from afteraction.api.arguments import StrPath, admission, checked_overlay, store_location
from afteraction.api.display import visible
from afteraction.pipelines.jobs.score import ScoreJob
from afteraction.schemas.errors import AfteractionError, QueryError, UsageError
from afteraction.schemas.verdict import Strictness
from afteraction.schemas.version import VERSION
from afteraction.warehouse.store import Store
from afteraction.web import entrants, episode_pages, leaderboard, pages, routes
from afteraction.web.access import VERDICTS_PATH, Access, is_loopback, route_path
from afteraction.web.loopholes import loopholes
from afteraction.web.reloading import Reloaded
from afteraction.web.rendering import VIEWER, Viewer, render
from afteraction.web.settings import ServerState
from afteraction.web.tokens import Token, TokenFile

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}
_LOG = logging.getLogger("afteraction")
_REQUEST_LOG = logging.getLogger("afteraction.requests")
_FOR_PROGRAMS = ("/api/", "/health", "/metrics", "/openapi.json")
# One for a token that is busy, and one for whoever comes next.
_WARM_WORKERS = 2


def web_app(
    *,
    store: StrPath | None = None,
    rules: StrPath | None = None,
    strict: Strictness = False,
    roster: StrPath | None = None,
    trust: StrPath | Sequence[StrPath] = (),
    tokens: StrPath | None = None,
    allowed_hosts: Sequence[str] = (),
    open_leaderboard: bool = False,
) -> FastAPI:
    """The pages and the HTTP API, as an ASGI app. With no `tokens` file it answers only clients on loopback.

    A proxy on the same machine is such a client. `open_leaderboard` lets upload tokens see the leaderboard.
    """
    overlay = checked_overlay(rules)
    token_file = None if tokens is None else TokenFile(Path(tokens))
    access = Access(token_file, frozenset(map(str.lower, allowed_hosts)), open_leaderboard)
    read_terms = partial(admission, overlay, strict, roster, trust)
    terms = read_terms() if roster is None else Reloaded(Path(roster), read_terms)
    with Store(store_location(store), create=True) as opened:
        site = ServerState(opened.location, overlay, terms, access)
    # FastAPI's own pages for the schema load their scripts from the internet.
    app = FastAPI(title="afteraction", version=VERSION, docs_url=None, redoc_url=None, lifespan=_running)
    app.state.site = site
    for router in (routes.router, entrants.router, leaderboard.router, pages.router, episode_pages.router):
        app.include_router(router)
    app.mount("/static", StaticFiles(packages=[(__package__, "static")], follow_symlink=True))
    for kind in (HTTPException, RequestValidationError, AfteractionError):
        app.add_exception_handler(kind, _refusal)
    app.middleware("http")(_guard)
    return app


@asynccontextmanager
async def _running(app: FastAPI) -> AsyncIterator[None]:
    site: ServerState = app.state.site
    for warning in loopholes(site):
        _LOG.warning("%s", visible(warning))
    site.pool.warm(_WARM_WORKERS, ScoreJob.__module__)
    try:
        yield
    finally:
        site.close()


async def _guard(request: Request, call_next: Callable[[Request], Awaitable[Response]]) -> Response:
    site: ServerState = request.app.state.site
    began = time.monotonic()
    request.state.token = None
    VIEWER.set(Viewer())
    try:
        token = request.state.token = site.access.identify(request)
        role = token.role if token else "maintainer"
        VIEWER.set(Viewer(role, site.access.open_leaderboard, tuple(site.access.unguarded_hosts)))
        is_entrant_arriving = role == "upload" and route_path(request) == "/" and _is_from_browser(request)
        if not is_entrant_arriving:
            site.access.authorise(token, request)
    except HTTPException as error:
        response = _refusal(request, error)
    else:
        response = RedirectResponse("./upload", 303) if is_entrant_arriving else await call_next(request)
    _make_redirect_relative(request, response)
    response.headers.update(_HEADERS)
    if route_path(request) in ("/upload", VERDICTS_PATH):
        # Otherwise Back shows the list as it was before the uploads.
        response.headers["Cache-Control"] = "no-store"
    _note(request, response.status_code, time.monotonic() - began)
    return response


def _is_from_browser(request: Request) -> bool:
    return "text/html" in request.headers.get("accept", "")


def _way_up(request: Request) -> str:
    """The relative path from the request's own to the site's top level."""
    return "../" * (route_path(request).count("/") - 1)


def _make_redirect_relative(request: Request, response: Response) -> None:
    """The router redirects `/sql/` to `/sql` by a whole URL, which lacks a proxy's scheme and prefix."""
    target = urlsplit(response.headers.get("location", ""))
    if target.netloc:
        path = target.path.removeprefix(request.scope.get("root_path", ""))
        query = f"?{target.query}" if target.query else ""
        response.headers["location"] = f"{_way_up(request)}.{path}{query}"


def _note(request: Request, status: int, seconds: float) -> None:
    """Logs and counts a request. Its query string and headers are left out, since they could hold a token."""
    site: ServerState = request.app.state.site
    route = getattr(request.scope.get("route"), "path", "other")
    site.metrics.requests.labels(route, status).inc()
    site.metrics.latency.labels(route).observe(seconds)
    token: Token | None = request.state.token
    path = request.scope["path"]
    for known in site.access.tokens:
        path = path.replace(known.token, "(token)")
    who = visible(token.submitter) if token else "-"
    _REQUEST_LOG.info("%s %s %s %d %.0f ms", who, request.method, visible(path), status, seconds * 1000)


def _refusal(request: Request, error: Exception) -> Response:
    headers = None
    if isinstance(error, HTTPException):
        status, message, headers = error.status_code, error.detail, error.headers
    elif isinstance(error, RequestValidationError):
        status, message = 400, "; ".join(f"{fault['loc'][-1]}: {fault['msg']}" for fault in error.errors())
    else:
        status, message = 400 if isinstance(error, UsageError | QueryError) else 500, str(error)
        token: Token | None = request.state.token
        if token and token.role == "upload":
            _LOG.error("%s", visible(message))
            status, message = 500, "the server could not do that; ask the maintainer"
    is_sign_in = status == 401 and _is_from_browser(request)
    if route_path(request).startswith(_FOR_PROGRAMS) and not is_sign_in:
        return JSONResponse({"detail": message.encode(errors="replace").decode()}, status, headers)
    return HTMLResponse(render("error", message=message, status=status, up=_way_up(request)), status, headers)


def serve(
    app: FastAPI, *, host: str = "127.0.0.1", port: int = 8765, ready: Callable[[str], None] | None = None
) -> None:
    """Runs a `web_app` until Ctrl-C or SIGTERM, and then finishes the requests that it has accepted.

    `ready` is given its URL once it listens.
    """
    if not is_loopback(host) and not app.state.site.access.tokens:
        raise UsageError(f"{host} can be reached from other machines; give --tokens FILE, or leave --host out")
    family, shown = (socket.AF_INET6, f"[{host}]") if ":" in host else (socket.AF_INET, host)
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise UsageError(f"cannot listen on {shown}:{port} ({error.strerror}); try another --port") from None
    # Without it, each small answer on a kept connection waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
    with listener, suppress(KeyboardInterrupt), _stopping_on_sigterm(server):
        if ready:
            ready(f"http://{shown}:{listener.getsockname()[1]}/")
        server.run([listener])


@contextmanager
def _stopping_on_sigterm(server: uvicorn.Server) -> Iterator[None]:
    """uvicorn raises the signal again once it has stopped, which would make an orderly end look like a failure."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    earlier = signal.signal(signal.SIGTERM, lambda *_: setattr(server, "should_exit", True))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, earlier)
