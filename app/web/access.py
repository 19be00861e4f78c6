"""Who may use the server, and for what."""

import base64
import hmac
import ipaddress
from dataclasses import dataclass
from urllib.parse import urlsplit

from fastapi import HTTPException, Request

from afteraction.web.tokens import Token, TokenFile

UPLOAD_PATH = "/api/v1/bundles"
VERDICTS_PATH = "/api/v1/verdicts"
HEALTH_PATH = "/health"
LEADERBOARD_PATH = "/leaderboard"
# The page that asks for a token needs the style sheet.
_OPEN_TO_ALL = frozenset({HEALTH_PATH, "/static/style.css"})
_OPEN_TO_UPLOADERS = frozenset(
    {("POST", UPLOAD_PATH), ("GET", VERDICTS_PATH), ("GET", "/upload"), ("GET", "/static/upload.js")}
)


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
    token_file: TokenFile | None
    hosts: frozenset[str]
    open_leaderboard: bool = False

    @property
    def tokens(self) -> tuple[Token, ...]:
        return self.token_file.current() if self.token_file else ()

    @property
    def unguarded_hosts(self) -> list[str]:
        """The names under which a proxy can pass anyone in. Its requests come from loopback, so they need no token."""
        return [] if self.token_file else sorted(host for host in self.hosts if not is_loopback(host))

    def identify(self, request: Request) -> Token | None:
        """The request's token, or None if it needs none. Raises HTTPException."""
        if route_path(request) in _OPEN_TO_ALL:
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
        return self.token_for(_secret(request.headers.get("authorization", "")))

    def token_for(self, secret: bytes) -> Token:
        """The line that has this token now. Raises HTTPException."""
        for token in self.tokens:
            if hmac.compare_digest(token.token.encode(), secret):
                return token
        # Basic makes a browser ask for the token, as the password.
        challenge = {"WWW-Authenticate": 'Basic realm="afteraction"'}
        raise HTTPException(401, "give a valid token, as `Authorization: Bearer TOKEN` or as the password", challenge)

    def authorise(self, token: Token | None, request: Request) -> None:
        """Raises HTTPException if the token's role does not reach what is asked for."""
        asked = (request.method, route_path(request))
        if token is None or token.role == "maintainer" or asked in _OPEN_TO_UPLOADERS:
            return
        if asked != ("GET", LEADERBOARD_PATH):
            allowed = f"POST to {UPLOAD_PATH}, GET {VERDICTS_PATH}, or use the page /upload"
            raise HTTPException(403, f"this token may only {allowed}")
        if not self.open_leaderboard:
            raise HTTPException(403, "the maintainer has not opened the leaderboard to entrants")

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
