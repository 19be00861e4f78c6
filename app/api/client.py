"""A client for a server's HTTP API. Posting a bundle again is harmless, so whatever may pass is tried again."""

import os
import tarfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import requests
import tenacity
from pydantic import BaseModel, ValidationError

from afteraction.schemas.errors import AfteractionError, BundleRejected, UsageError
from afteraction.schemas.submissions import Submissions
from afteraction.schemas.verdict import Rejection, Scores, Strictness, Verdict
from afteraction.system.scratch import scratch_folder

StrPath = str | os.PathLike[str]
Result = Verdict | Scores | Rejection
M = TypeVar("M", bound=BaseModel)

_PAGE_EPISODES = 1000
_PASSING_STATUSES = frozenset({429, 500, 502, 503, 504})
_BACKOFF = tenacity.wait_random_exponential(multiplier=0.5, max=30)


@dataclass(frozen=True)
class Client:
    """Threads may share it. Its calls raise AfteractionError if the server refuses the token or stays out of reach."""

    url: str
    token: str | None = field(default=None, repr=False)
    attempts: int = 8
    # How long to wait for each answer.
    timeout_s: float = 3600
    # How many bundles of a list are sent at once. The server judges those that wait together as one batch.
    connections: int = 8

    def __post_init__(self) -> None:
        if not self.url.lower().startswith(("http://", "https://")):
            raise UsageError(f"{self.url} is not a server's URL; write it like http://localhost:8765")

    def submit(self, bundle: StrPath) -> Result:
        """Has a bundle stored and judged. An upload token gets `Scores`, and a maintainer's the whole `Verdict`."""
        return self._post("bundles", Path(bundle), {"name": Path(bundle).name.encode(errors="replace").decode()})

    def submit_all(self, bundles: Iterable[StrPath]) -> Iterator[Result]:
        with ThreadPoolExecutor(self.connections) as pool:
            yield from pool.map(self.submit, bundles)

    def submissions(self) -> Submissions:
        """An upload token's own episodes, its latest rejections, what the roster still expects, and its standing."""
        found = page = self._submissions_from(0)
        while page.verdicts and len(found.verdicts) < page.total:
            page = self._submissions_from(len(found.verdicts))
            found = page.model_copy(update={"verdicts": found.verdicts + page.verdicts})
        return found

    def _submissions_from(self, offset: int) -> Submissions:
        query = {"offset": str(offset), "limit": str(_PAGE_EPISODES)}
        response = self._persist(lambda: self._request("GET", "verdicts", query))
        fields = self._accepted(response, "your submissions")
        if "verdicts" in fields and "submitter" not in fields:
            raise UsageError("only an upload token has submissions of its own; a maintainer can use `report`")
        return self._parsed(Submissions, fields)

    def reward(self, bundle: StrPath, *, strict: Strictness | None = None) -> float | None:
        """As `afteraction.reward`, with nothing stored. It takes a maintainer's token. Raises BundleRejected."""
        result = self._post("rewards", Path(bundle), {} if strict is None else {"strict": str(strict).lower()})
        if isinstance(result, Rejection):
            raise BundleRejected(f"{result.bundle}: {result.reason}")
        return result.score_min

    def rewards(self, bundles: Iterable[StrPath], *, strict: Strictness | None = None) -> list[float | None]:
        with ThreadPoolExecutor(self.connections) as pool:
            return list(pool.map(lambda bundle: self.reward(bundle, strict=strict), bundles))

    def _post(self, route: str, bundle: Path, query: dict[str, str]) -> Result:
        if not bundle.exists():
            return Rejection(bundle=str(bundle), reason="there is no such file or folder; check the path")
        with _as_archive(bundle) as archive:
            response = self._persist(lambda: self._send(route, archive, query))
        if response.status_code in (413, 422):
            return Rejection(bundle=str(bundle), reason=_complaint(response))
        fields = self._accepted(response, str(bundle))
        return self._parsed(Verdict, fields) if "milestones" in fields else self._parsed(Scores, fields)

    def _persist(self, attempt: Callable[[], requests.Response]) -> requests.Response:
        retrying = tenacity.Retrying(
            stop=tenacity.stop_after_attempt(self.attempts),
            wait=_pause_s,
            retry=tenacity.retry_if_exception(_may_pass)
            | tenacity.retry_if_result(lambda response: response.status_code in _PASSING_STATUSES),
            retry_error_callback=lambda state: state.outcome and state.outcome.result(),
        )
        try:
            return retrying(attempt)
        except requests.RequestException as error:
            raise AfteractionError(f"{self.url} cannot be reached ({error}); check the URL and the server") from None

    def _send(self, route: str, archive: Path, query: dict[str, str]) -> requests.Response:
        with archive.open("rb") as body:
            return self._request("POST", route, query, body)

    def _request(self, method: str, route: str, query: dict[str, str], body: Any = None) -> requests.Response:
        url = f"{self.url.rstrip('/')}/api/v1/{route}"
        # Given as a mere header, the token would be overwritten by an entry in ~/.netrc.
        auth = self._with_token if self.token else None
        return requests.request(
            method, url, data=body, params=query, auth=auth, timeout=self.timeout_s, allow_redirects=False
        )

    def _with_token(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        token = (self.token or "").strip()
        if not (token.isprintable() and token.isascii()):
            raise UsageError("the token has a line break or a character that is not ASCII; copy it again")
        request.headers["Authorization"] = f"Bearer {token}"
        return request

    def _accepted(self, response: requests.Response, subject: str) -> dict[str, Any]:
        if response.status_code == 401 and not self.token:
            raise AfteractionError(f"{self.url} needs a token; set AFTERACTION_TOKEN, or in Python pass `token`")
        if response.status_code != 200:
            raise AfteractionError(f"{self.url} answered {response.status_code} for {subject}: {_complaint(response)}")
        return _fields(response)

    def _parsed(self, model: type[M], fields: dict[str, Any]) -> M:
        try:
            return model.model_validate(fields)
        except ValidationError:
            raise AfteractionError(f"{self.url} did not answer as afteraction does; check the URL") from None


def _fields(response: requests.Response) -> dict[str, Any]:
    try:
        return dict(response.json())
    except (ValueError, TypeError):
        return {}


def _complaint(response: requests.Response) -> str:
    fields = _fields(response)
    return str(fields.get("reason") or fields.get("detail") or response.reason)


def _may_pass(error: BaseException) -> bool:
    passing = (requests.ConnectionError, requests.Timeout, requests.exceptions.ChunkedEncodingError)
    return isinstance(error, passing) and not isinstance(error, requests.exceptions.SSLError)


def _pause_s(state: tenacity.RetryCallState) -> float:
    asked = state.outcome.result().headers.get("Retry-After", "") if state.outcome and not state.outcome.failed else ""
    return _BACKOFF(state) + (min(int(asked), 300) if asked.isdecimal() else 0)


@contextmanager
def _as_archive(bundle: Path) -> Iterator[Path]:
    if not bundle.is_dir():
        yield bundle
        return
    with scratch_folder() as scratch:
        # A tar keeps a link as a link. A zip would send whatever file of this machine it leads to.
        with tarfile.open(scratch / "bundle.tar.gz", "w:gz", compresslevel=1) as archive:
            archive.add(bundle.resolve(), "bundle")
        yield scratch / "bundle.tar.gz"
