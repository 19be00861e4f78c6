"""What the proxy formats share: one shape for a request, which keeps to an allow-list of fields."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from afteraction.collectors.batches import Record
from afteraction.schemas import values

# More lenient than urlsplit, which refuses a whole URL over one odd character in its user name.
_AUTHORITY = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://([^/?#]*)")
_IP_ADDRESS = re.compile(r"[0-9.]+|.*:.*")
# mitmproxy's errors quote the bytes that it could not parse, which can be a header or a body.
_QUOTED_BYTES = re.compile(r"\b(?:bytearray\()?b['\"]")
_LONGEST_QUERY = 2048
_LONGEST_ERROR = 300
_LONGEST_URL_IN_MESSAGE = 200
_LARGEST_NUMBER = 2**53


@dataclass(kw_only=True, slots=True)
class Request:
    """One request or connection. `target` is a URL, or `host:port` for a tunnel."""

    started_us: int
    kind: str = "http.request"
    method: str | None = None
    target: str | None = None
    # What else it called its target, as `host` or `host:port`, the most telling first.
    other_names: Iterable[str | None] = ()
    status: float | None = None
    error: str | None = None
    duration_ms: float | None = None
    reply_bytes: float | None = None
    result: str | None = None
    client: str | None = None
    server: str | None = None
    user_agent: str | None = None
    user: str | None = None

    def record(self, ref: str) -> Record:
        hosts = self._hosts()
        # Behind a transparent proxy the target is an address, and only the other names tell whose it is.
        domain = next((host for host in hosts if not is_address(host)), hosts[0] if hosts else None)
        url = _public_target(self.target) if self.target else None
        attrs = self._attrs(hosts)
        outcome = (attrs.get("status"), self.result, attrs.get("error"))
        words = (self.method or self.kind, (url or domain or "")[:_LONGEST_URL_IN_MESSAGE], *outcome)
        message = " ".join(" ".join(str(word) for word in words if word).split())
        return Record(
            ref,
            self.kind,
            message,
            url_domain=domain,
            url_full=url if self.kind == "http.request" else None,
            user_name=self.user,
            attrs=attrs,
            device_time=self.started_us,
        )

    def _hosts(self) -> list[str]:
        names = [self._target_authority(), *self.other_names]
        hosts = (values.domain(name.rpartition("@")[2]) for name in names if name)
        return list(dict.fromkeys(host for host in hosts if host))

    def _target_authority(self) -> str | None:
        if url := _AUTHORITY.match(self.target or ""):
            return url[1]
        return self.target if self.method == "CONNECT" else None

    def _attrs(self, hosts: list[str]) -> dict[str, Any]:
        attrs = {
            "method": self.method,
            "status": int(self.status) if self.status else None,
            "error": _QUOTED_BYTES.split(self.error[:_LONGEST_ERROR])[0].strip(" :") if self.error else None,
            "duration_ms": None if self.duration_ms is None else round(self.duration_ms, 3),
            "bytes": None if self.reply_bytes is None else int(self.reply_bytes),
            "result": self.result,
            "client": self.client,
            "server": self.server,
            "user_agent": self.user_agent,
            "hosts": hosts or None,
        }
        return {name: value for name, value in attrs.items() if value not in (None, "")}


def is_address(host: str) -> bool:
    return bool(_IP_ADDRESS.fullmatch(host))


def _public_target(target: str) -> str:
    if target[:5].lower() == "data:":
        # The rest is a body.
        return target[:_LONGEST_URL_IN_MESSAGE].partition(",")[0]
    if "/" not in target:
        return target.partition("?")[0].rpartition("@")[2]
    start, mark, query = target.partition("?")
    return values.public_url(start + mark + query[:_LONGEST_QUERY])


def mapping(value: object) -> dict[str, Any]:
    """A part of a record that should be a mapping; empty if it is missing or something else."""
    return value if isinstance(value, dict) else {}


def text(value: object) -> str | None:
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    return value if isinstance(value, str) and value else None


def amount(value: object) -> float | None:
    """A count or duration. HAR writes -1 for one that is not known."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return value if 0 <= value < _LARGEST_NUMBER else None


def header_values(headers: Iterable[tuple[object, object]]) -> tuple[list[str], str | None]:
    """The names that a request's headers give for its target, and its user agent. No other header is read."""
    names, user_agent = [], None
    for name, value in headers:
        lowered = (text(name) or "").lower()
        if lowered in ("host", ":authority") and (host := text(value)):
            names.append(host)
        elif lowered == "user-agent":
            user_agent = user_agent or text(value)
    return names, user_agent
