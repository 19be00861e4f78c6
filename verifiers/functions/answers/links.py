"""Compares an answer with a key that is a URL."""

import re
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

from afteraction.verifiers.functions.answers.candidates import BadKey, Candidate, decide

_HOST = r"(?:[a-z0-9-]{1,63}\.){1,8}[a-z]{2,24}|localhost|\d{1,3}(?:\.\d{1,3}){3}"
_URL = re.compile(rf"(?:https?://|(?<![\w@./-])(?:{_HOST})(?![\w@-]))(?:[^\s<>\"\[\]()]|\([^\s()]*\))*", re.IGNORECASE)


class _Address(NamedTuple):
    host: str
    port: int | None
    path: str
    query: list[tuple[str, str]]
    fragment: str


def _address(url: str) -> _Address | None:
    """Leaves out what does not change the page: http or https, `www.`, a last slash, and tracking."""
    try:
        parts = urlsplit(url if re.match(r"(?i)https?://", url) else f"//{url}")
        port = None if parts.port in (80, 443) else parts.port
    except ValueError:
        return None
    query = sorted(pair for pair in parse_qsl(parts.query, keep_blank_values=True) if not pair[0].startswith("utm_"))
    host = (parts.hostname or "").removeprefix("www.")
    return _Address(host, port, unquote(parts.path).rstrip("/"), query, unquote(parts.fragment))


def is_url(answer: str, key: str) -> bool | None:
    wanted = _address(key) if _URL.fullmatch(key) else None
    if wanted is None:
        raise BadKey(f"the key {key!r} is not a URL; write it like https://example.com/page")
    candidates = []
    for match in _URL.finditer(answer):
        url = match[0].rstrip(".,;:!?'")
        found = _address(url)
        # A fragment is a place on the page, unless the key has one or an app keeps its route there.
        if found and not wanted.fragment and not found.fragment.startswith(("/", "!")):
            found = found._replace(fragment="")
        # README.md has the shape of a host.
        may_be_a_file = "/" not in url
        candidates.append(Candidate(match.start(), match.start() + len(url), found == wanted, may_be_a_file))
    return decide(answer, candidates)
