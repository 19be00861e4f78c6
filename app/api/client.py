"""A client for a server's HTTP API. Posting a bundle again is harmless, so whatever may pass is tried again."""

import os
import tarfile
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import requests
import tenacity
from pydantic import ValidationError

from afteraction.schemas.errors import AfteractionError, BundleRejected, UsageError
from afteraction.schemas.verdict import Rejection, Scores, Strictness, Verdict
from afteraction.system.scratch import scratch_folder

StrPath = str | os.PathLike[str]
Result = Verdict | Scores | Rejection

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
        return self._post("bundles", Path(bundle), {})

    def submit_all(self, bundles: Iterable[StrPath]) -> Iterator[Result]:
        with ThreadPoolExecutor(self.connections) as pool:
            yield from pool.map(self.submit, bundles)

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
        retrying = tenacity.Retrying(
            stop=tenacity.stop_after_attempt(self.attempts),
            wait=_pause_s,
            retry=tenacity.retry_if_exception(_may_pass)
            | tenacity.retry_if_result(lambda response: response.status_code in _PASSING_STATUSES),
            retry_error_callback=lambda state: state.outcome and state.outcome.result(),
        )
        try:
            with _as_archive(bundle) as archive:
                response = retrying(self._send, route, archive, query)
        except requests.RequestException as error:
            raise AfteractionError(f"{self.url} cannot be reached ({error}); check the URL and the server") from None
        return self._read(response, bundle)

    def _send(self, route: str, archive: Path, query: dict[str, str]) -> requests.Response:
        headers = {"Authorization": f"Bearer {self.token.strip()}"} if self.token else {}
        with archive.open("rb") as body:
            url = f"{self.url.rstrip('/')}/api/v1/{route}"
            return requests.post(
                url, body, params=query, headers=headers, timeout=self.timeout_s, allow_redirects=False
            )

    def _read(self, response: requests.Response, bundle: Path) -> Result:
        try:
            fields = dict(response.json())
        except (ValueError, TypeError):
            fields = {}
        said = str(fields.get("reason") or fields.get("detail") or response.reason)
        if response.status_code in (413, 422):
            return Rejection(bundle=str(bundle), reason=said)
        if response.status_code == 401 and not self.token:
            raise AfteractionError(f"{self.url} needs a token; set AFTERACTION_TOKEN, or in Python pass `token`")
        if response.status_code != 200:
            raise AfteractionError(f"{self.url} answered {response.status_code} for {bundle}: {said}")
        try:
            return (Verdict if "milestones" in fields else Scores).model_validate(fields)
        except ValidationError:
            raise AfteractionError(f"{self.url} did not answer as afteraction does; check the URL") from None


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
