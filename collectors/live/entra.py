"""Polls Microsoft Graph for a tenant's sign-ins."""

import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

import orjson
import requests
import tenacity

from afteraction.collectors.live.device import Device, Finding, Wanted
from afteraction.collectors.live.log import LiveLog, now
from afteraction.schemas.errors import CaptureError

# By default Graph gives interactive sign-ins only, and only beta takes the filter for the rest.
_SIGN_IN_TYPES = ("", " and signInEventTypes/any(t: t ne 'interactiveUser')")
_PERMISSIONS = (
    "grant AuditLog.Read.All and Directory.Read.All, give a signed-in user the Reports Reader role,"
    " and check that the tenant has a P1 or P2 licence"
)
_ATTEMPTS = 6
_LONGEST_WAIT_S = 120.0


class _Transient(Exception):
    """A failure that the same request may not meet again."""

    def __init__(self, cause: str, remedy: str, retry_after: str = "") -> None:
        super().__init__(cause)
        self.remedy = remedy
        self.retry_after = retry_after


@dataclass(kw_only=True)
class EntraTenant(Device):
    name: str = "tenant"
    platform: str = field(default="cloud", init=False)
    # Anything with azure-identity's `get_token`. Default: its DefaultAzureCredential.
    credential: Any = None
    endpoint: str = "https://graph.microsoft.com"
    interval_s: float = 30.0
    # How long a sign-in may take to appear. The recorder waits this long after the episode, and polls overlap by it.
    # The default is a guess: Microsoft promises no bound.
    delay_s: float = 600.0
    timeout_s: float = 60.0
    # The wait before a request's first retry. It doubles with each further one.
    backoff_s: float = 1.0

    def connect(self) -> None:
        address = urlsplit(self.endpoint)
        if address.scheme != "https" and address.hostname not in ("127.0.0.1", "::1", "localhost"):
            raise CaptureError(f"{self.endpoint} would get the token in the clear; use an https endpoint")
        if self.credential is None:
            try:
                from azure.identity import DefaultAzureCredential
            except ImportError:
                raise CaptureError("polling Entra needs azure-identity; install afteraction's `entra` extra") from None
            self.credential = DefaultAzureCredential()

    def read_clock(self) -> None:
        return None

    def logs(self, folder: Path, wanted: Wanted) -> list[LiveLog]:
        return [*super().logs(folder, wanted), _SignIns(folder / "signins.jsonl", self)]

    def examine(self, wanted: Wanted) -> Iterator[Finding]:
        try:
            self.connect()
            next(self.sign_ins(now()), None)
            yield Finding(self.name, "Graph gives sign-ins")
        except CaptureError as error:
            yield Finding(self.name, "Graph gives sign-ins", str(error))

    def sign_ins(self, since: datetime) -> Iterator[dict[str, Any]]:
        for kinds in _SIGN_IN_TYPES:
            query = urlencode({"$filter": f"createdDateTime ge {since:%Y-%m-%dT%H:%M:%SZ}{kinds}"})
            url: str | None = f"{self.endpoint}/beta/auditLogs/signIns?{query}"
            while url:
                page = self._page(url)
                yield from page["value"]
                url = page.get("@odata.nextLink")

    def _page(self, url: str) -> dict[str, Any]:
        if urlsplit(url)[:2] != urlsplit(self.endpoint)[:2]:
            raise CaptureError(
                f"a next link leads to {urlsplit(url).netloc}, and the token goes only to {self.endpoint}"
            )
        policy = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(_Transient),
            stop=tenacity.stop_after_attempt(_ATTEMPTS),
            wait=self._wait_s,
            reraise=True,
        )
        try:
            return policy(self._get, url)
        except _Transient as error:
            raise CaptureError(f"{error}, {_ATTEMPTS} times in a row; {error.remedy}") from None

    def _wait_s(self, state: tenacity.RetryCallState) -> float:
        error = state.outcome.exception() if state.outcome else None
        asked = error.retry_after if isinstance(error, _Transient) else ""
        # Graph may give a fraction, which HTTP does not allow.
        if asked.replace(".", "", 1).isdecimal():
            return min(float(asked), _LONGEST_WAIT_S)
        return tenacity.wait_exponential(self.backoff_s, max=_LONGEST_WAIT_S)(state)

    def _get(self, url: str) -> dict[str, Any]:
        headers = {"Authorization": f"Bearer {self._token()}", "Prefer": "include-unknown-enum-members"}
        try:
            reply = requests.get(url, headers=headers, timeout=self.timeout_s, allow_redirects=False)
            _check_status(reply)
            page = reply.json()
        except requests.RequestException as error:
            remedy = "check the network and the endpoint"
            raise _Transient(f"Graph could not be read ({type(error).__name__})", remedy) from None
        if not isinstance(page, dict) or not isinstance(page.get("value"), list):
            raise CaptureError(f"{self.endpoint} did not answer with a page of sign-ins; check the endpoint")
        return page

    def _token(self) -> str:
        try:
            return str(self.credential.get_token(f"{self.endpoint}/.default").token)
        except Exception as error:  # noqa: BLE001 - any credential may be passed in, with errors of its own
            raise CaptureError(f"the credential gave no token ({str(error).partition(chr(10))[0]})") from None


def _check_status(reply: requests.Response) -> None:
    answered = f"Graph answered {reply.status_code}"
    retry_after = reply.headers.get("Retry-After", "")
    if reply.status_code == HTTPStatus.TOO_MANY_REQUESTS:
        raise _Transient(answered, "poll less often", retry_after)
    if reply.status_code >= HTTPStatus.INTERNAL_SERVER_ERROR or reply.status_code == HTTPStatus.REQUEST_TIMEOUT:
        raise _Transient(answered, "the fault is the service's, so try again later", retry_after)
    if reply.status_code in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        raise CaptureError(f"{answered}; {_PERMISSIONS}")
    if reply.status_code != HTTPStatus.OK:
        raise CaptureError(f"{answered}; check the endpoint")


class _SignIns(LiveLog):
    def __init__(self, path: Path, tenant: EntraTenant) -> None:
        super().__init__("entra", path)
        self._tenant = tenant
        self._seen: set[str] = set()
        # A poll that is still retrying when the episode ends must not overlap the final one.
        self._polling = threading.Lock()

    def begin(self) -> None:
        self.open_piece()
        self.in_background(self._keep_polling)

    def _keep_polling(self) -> None:
        while not self.stopping.is_set():
            # The next poll starts from the last that succeeded, so only a failure of the final one loses anything.
            with suppress(CaptureError), self._polling:
                self._poll()
            self.stopping.wait(self._tenant.interval_s)

    def _poll(self) -> None:
        asked_at, delay = now(), timedelta(seconds=self._tenant.delay_s)
        found = self._tenant.sign_ins(self.pieces[0].ended_at - delay - timedelta(seconds=1))
        fresh = {key: item for item in found if (key := f"{item.get('id')} {item.get('status')}") not in self._seen}
        page = {
            "@odata.context": f"{self._tenant.endpoint}/beta/$metadata#auditLogs/signIns",
            "value": [*fresh.values()],
        }
        with self.path.open("ab") as file:
            file.write(orjson.dumps(page) + b"\n")
        self._seen |= fresh.keys()
        self.vouch(asked_at - delay)

    def end(self) -> None:
        self.stopping.set()
        self.join()
        time.sleep(self._tenant.delay_s)
        with self._polling:
            self._poll()
