"""Who may use the server, and for what."""

import base64
import hmac
import ipaddress
from dataclasses import dataclass
from typing import Annotated, Literal
from urllib.parse import urlsplit

from fastapi import HTTPException, Request
from pydantic import Field

from afteraction.api.arguments import StrPath, read_models
from afteraction.schemas.errors import UsageError
from afteraction.schemas.validation import ONE_OR_MORE, Model
from afteraction.web.reloading import Reloaded

UPLOAD_PATH = "/api/v1/bundles"
HEALTH_PATH = "/health"
_OPEN_TO_UPLOADERS = frozenset(
    {("POST", UPLOAD_PATH), ("GET", "/upload"), ("GET", "/static/style.css"), ("GET", "/static/upload.js")}
)


class Token(Model):
    """A line of the tokens file."""

    token: Annotated[str, Field(min_length=16, repr=False)]
    submitter: str
    role: Literal["upload", "maintainer"] = "upload"
    # The only agents whose bundles it may upload. Default: any.
    agents: Annotated[tuple[str, ...], ONE_OR_MORE, Field(min_length=1)] | None = None


def read_tokens(path: StrPath) -> tuple[Token, ...]:
    """Raises UsageError. A token that is listed twice could act as either of its lines."""
    owners: dict[str, Token] = {}
    for token in read_models(path, Token):
        if (first := owners.setdefault(token.token, token)) is not token:
            names = f"for {first.submitter} and for {token.submitter}"
            raise UsageError(f"{path} lists one token twice, {names}; give each line a token of its own")
    return tuple(owners.values())


def route_path(request: Request) -> str:
    """The request's path, less the prefix at which the app is mounted."""
    path: str = request.scope["path"]
    return path.removeprefix(request.scope.get("root_path", "")) or "/"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@dataclass(frozen=True)
class Access:
    token_file: Reloaded[tuple[Token, ...]] | None
    hosts: frozenset[str]

    @property
    def tokens(self) -> tuple[Token, ...]:
        return self.token_file.current() if self.token_file else ()

    def check(self, request: Request) -> Token | None:
        """The request's token, or None if the server has no tokens. Raises HTTPException."""
        if request.scope["path"] == HEALTH_PATH:
            return None
        host = request.headers.get("host", "")
        if not self._is_own(host):
            raise HTTPException(400, "this server is not known by that Host; add the name with --allow-host")
        origin = request.headers.get("origin")
        if origin is not None and origin.partition("://")[2].lower() != host.lower():
            raise HTTPException(403, "requests from other sites are refused")
        if not self.token_file:
            if not (request.client and is_loopback(request.client.host)):
                raise HTTPException(403, "this server has no tokens, so it answers on loopback only")
            return None
        offered = _secret(request.headers.get("authorization", ""))
        token = next((own for own in self.tokens if hmac.compare_digest(own.token.encode(), offered)), None)
        if token is None:
            # Basic makes a browser ask for the token, as the password.
            challenge = {"WWW-Authenticate": 'Basic realm="afteraction"'}
            raise HTTPException(401, "give a token, as `Authorization: Bearer TOKEN` or as the password", challenge)
        if token.role == "upload" and (request.method, request.scope["path"]) not in _OPEN_TO_UPLOADERS:
            raise HTTPException(403, f"this token may only POST to {UPLOAD_PATH}, or use the page /upload")
        return token

    def _is_own(self, host: str) -> bool:
        """Any address will do: it takes a name to point another site's page at this server."""
        try:
            name = urlsplit(f"//{host}").hostname or ""
            return name == "localhost" or name in self.hosts or bool(ipaddress.ip_address(name))
        except ValueError:
            return False


def _secret(authorization: str) -> bytes:
    scheme, _, value = authorization.partition(" ")
    if scheme.lower() != "basic":
        return value.strip().encode("latin-1")
    try:
        return base64.b64decode(value).partition(b":")[2]
    except ValueError:
        return b""
