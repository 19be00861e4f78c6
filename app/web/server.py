"""Puts the web app together, and runs it."""

import logging
import socket
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from afteraction.api.arguments import StrPath, admission, checked_overlay, read_models, store_location
from afteraction.api.display import visible
from afteraction.pipelines.pool import Pool
from afteraction.schemas.errors import AfteractionError, QueryError, UsageError
from afteraction.schemas.verdict import Strictness
from afteraction.schemas.version import VERSION
from afteraction.warehouse.store import Store
from afteraction.web import pages, routes
from afteraction.web.access import Access, Token, is_loopback
from afteraction.web.rendering import render
from afteraction.web.settings import Site

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}


def web_app(
    *,
    store: StrPath | None = None,
    rules: StrPath | None = None,
    strict: Strictness = False,
    roster: StrPath | None = None,
    trust: StrPath | Sequence[StrPath] = (),
    tokens: StrPath | None = None,
    allowed_hosts: Sequence[str] = (),
) -> FastAPI:
    """The pages and the HTTP API, as an ASGI app. With no `tokens` file it answers only clients on loopback."""
    overlay = checked_overlay(rules)
    access = Access(
        tuple(read_models(tokens, Token)) if tokens is not None else (), frozenset(map(str.lower, allowed_hosts))
    )
    terms = admission(overlay, strict, roster, trust)
    with Store(store_location(store), create=True) as opened:
        site = Site(opened.location, overlay, terms, access, Pool())
    # FastAPI's own pages for the schema load their scripts from the internet.
    app = FastAPI(title="afteraction", version=VERSION, docs_url=None, redoc_url=None)
    app.state.site = site
    app.include_router(routes.router)
    app.include_router(pages.router)
    app.mount("/static", StaticFiles(packages=[(__package__, "static")], follow_symlink=True))
    for kind in (HTTPException, RequestValidationError, AfteractionError):
        app.add_exception_handler(kind, _refusal)
    app.middleware("http")(_guard)
    return app


async def _guard(request: Request, call_next: Callable[[Request], Awaitable[Response]]) -> Response:
    try:
        request.state.token = request.app.state.site.access.check(request)
    except HTTPException as error:
        return JSONResponse({"detail": error.detail}, error.status_code, {**_HEADERS, **(error.headers or {})})
    response = await call_next(request)
    response.headers.update(_HEADERS)
    return response


def _refusal(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        status, message = error.status_code, error.detail
    elif isinstance(error, RequestValidationError):
        status, message = 400, "; ".join(f"{fault['loc'][-1]}: {fault['msg']}" for fault in error.errors())
    else:
        status, message = 400 if isinstance(error, UsageError | QueryError) else 500, str(error)
        token: Token | None = request.state.token
        if token and token.role == "upload":
            logging.getLogger("uvicorn.error").error("%s", visible(message))
            status, message = 500, "the server could not score it; ask the maintainer"
    if request.url.path.startswith("/api/"):
        return JSONResponse({"detail": message}, status)
    return HTMLResponse(render("error", message=message), status)


def serve(
    app: FastAPI, *, host: str = "127.0.0.1", port: int = 8765, ready: Callable[[str], None] | None = None
) -> None:
    """Runs a `web_app` until it is interrupted. `ready` is given its URL once it listens."""
    if not is_loopback(host) and not app.state.site.access.tokens:
        raise UsageError(f"{host} can be reached from other machines; give --tokens FILE, or leave --host out")
    family, shown = (socket.AF_INET6, f"[{host}]") if ":" in host else (socket.AF_INET, host)
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise UsageError(f"cannot listen on {shown}:{port} ({error.strerror}); try another --port") from None
    with listener, suppress(KeyboardInterrupt):
        if ready:
            ready(f"http://{shown}:{listener.getsockname()[1]}/")
        uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
