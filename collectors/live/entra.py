"""Polls Microsoft Graph for a tenant's sign-ins. The credential needs AuditLog.Read.All."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

import orjson
import requests

from afteraction.collectors.live.device import Device, Finding, Wanted
from afteraction.collectors.live.log import LiveLog, now
from afteraction.schemas.errors import CaptureError

# By default Graph gives interactive sign-ins only, and only beta takes the filter for the rest.
_SIGN_IN_TYPES = ("", " and signInEventTypes/any(t: t ne 'interactiveUser')")
_RETRIED = (429, 502, 503, 504)
_ATTEMPTS = 6
_LONGEST_WAIT_S = 120.0


@dataclass(kw_only=True)
class EntraTenant(Device):
    name: str = "tenant"
    platform: str = field(default="cloud", init=False)
    # Anything with azure-identity's `get_token`. Default: its DefaultAzureCredential.
    credential: Any = None
    endpoint: str = "https://graph.microsoft.com"
    interval_s: float = 30.0
    # How long a sign-in may take to appear. The recorder waits this long after the episode, and polls overlap by it.
    delay_s: float = 600.0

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
        failure = ""
        for attempt in range(_ATTEMPTS):
            headers = {"Authorization": f"Bearer {self._token()}", "Prefer": "include-unknown-enum-members"}
            try:
                reply = requests.get(url, headers=headers, timeout=60, allow_redirects=False)
                if reply.status_code == 200 and isinstance((page := reply.json()).get("value"), list):
                    return dict(page)
            except (requests.RequestException, AttributeError) as error:
                raise CaptureError(f"Graph cannot be read ({type(error).__name__}); check the endpoint") from None
            failure = f"Graph answered {reply.status_code}"
            if reply.status_code not in _RETRIED:
                raise CaptureError(f"{failure}; grant AuditLog.Read.All, in a tenant with a P1 or P2 licence")
            time.sleep(_wait_s(reply.headers.get("Retry-After", ""), attempt))
        raise CaptureError(f"{failure} {_ATTEMPTS} times; poll less often")

    def _token(self) -> str:
        try:
            return str(self.credential.get_token(f"{self.endpoint}/.default").token)
        except Exception as error:  # noqa: BLE001 - any credential may be passed in, with errors of its own
            raise CaptureError(f"the credential gave no token ({str(error).partition(chr(10))[0]})") from None


def _wait_s(retry_after: str, attempt: int) -> float:
    # Graph may give a fraction, which HTTP does not allow.
    return min(_LONGEST_WAIT_S, float(retry_after) if retry_after.replace(".", "", 1).isdecimal() else 2.0**attempt)


class _SignIns(LiveLog):
    def __init__(self, path: Path, tenant: EntraTenant) -> None:
        super().__init__("entra", path)
        self._tenant = tenant
        self._seen: set[str] = set()

    def begin(self) -> None:
        self.open_piece()
        self._poll()
        self.in_background(self._keep_polling)

    def _keep_polling(self) -> None:
        while not self.stopping.wait(self._tenant.interval_s):
            try:
                self._poll()
            except CaptureError:
                # The next poll starts from the last that succeeded, so nothing is lost yet.
                continue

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
        self._poll()
