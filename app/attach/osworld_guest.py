"""Runs the guest recorder through the server that OSWorld has in its guest."""

import json
import shutil
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, timezone
from http.client import HTTPException, HTTPResponse
from importlib import resources
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import urlencode
from urllib.request import Request, urlopen

from afteraction.schemas.errors import CaptureError

# The server gives up on a command after two minutes.
_TIMEOUT_S = 130


@dataclass(frozen=True)
class Reading:
    """The two clocks at one instant."""

    host: datetime
    wall: datetime
    error_ms: float
    # The command that read the guest's clock, which no other is like.
    command: str


@dataclass(frozen=True)
class Started:
    server_pid: int
    home: str
    why_no_input: str | None


class Guest:
    """One recording in one guest."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._folder = f"/tmp/afteraction-{uuid.uuid4().hex}"
        self._recorder = f"{self._folder}/guest_recorder.py"

    def start(self, sudo_password: str | None) -> Started:
        pid, _, home = self._run("sh", "-c", 'echo "$PPID $HOME"').strip().partition(" ")
        self._upload(self._recorder, resources.files(__package__).joinpath("guest_recorder.py").read_bytes())
        password = [] if sudo_password is None else [f"SUDO_PASSWORD={sudo_password}"]
        # `python` is what runs the actions, so it is the one that has python-xlib.
        said = self._run("env", *password, "python", self._recorder, "start", self._folder)
        status: dict[str, str] = json.loads(said)
        return Started(int(pid), home, status.get("no_input"))

    def read_clock(self) -> Reading:
        command = ("date", f"+%s.%N/{uuid.uuid4().hex[:12]}")
        asked_s = time.time()
        answer = self._run(*command)
        answered_s = time.time()
        try:
            wall = _moment(float(answer.partition("/")[0]))
        except ValueError:
            raise CaptureError(f"`date` in the guest at {self._url} gave {answer[:80]!r}, which is no time") from None
        return Reading(_moment((asked_s + answered_s) / 2), wall, (answered_s - asked_s) * 500, " ".join(command))

    def stop_and_fetch(self, targets: Iterable[Path]) -> None:
        """Fetches logs, each to a path that has its name. It may be called again if it fails."""
        self._run("python", self._recorder, "stop", self._folder)
        for target in targets:
            form = urlencode({"file_path": str(PurePosixPath(self._folder, target.name))}).encode()
            with self._post("/file", form, "application/x-www-form-urlencoded") as answer, target.open("wb") as file:
                shutil.copyfileobj(answer, file)
        # Not every reset reverts the guest. Logs that belong to root stay.
        with suppress(CaptureError):
            self._run("rm", "-rf", self._folder)

    def _run(self, *command: str) -> str:
        body = json.dumps({"command": command, "shell": False}).encode()
        with self._post("/execute", body, "application/json") as answer:
            result: dict[str, Any] = json.load(answer)
        if result.get("returncode") != 0:
            raise CaptureError(f"in the guest at {self._url}: {str(result.get('error')).strip()}")
        return str(result["output"])

    def _upload(self, path: str, content: bytes) -> None:
        boundary = uuid.uuid4().hex
        part = f"--{boundary}\r\nContent-Disposition: form-data; name="
        head = f'{part}"file_path"\r\n\r\n{path}\r\n{part}"file_data"; filename="upload"\r\n\r\n'
        body = head.encode() + content + f"\r\n--{boundary}--\r\n".encode()
        with self._post("/setup/upload", body, f"multipart/form-data; boundary={boundary}"):
            pass

    @contextmanager
    def _post(self, route: str, body: bytes, content_type: str) -> Iterator[HTTPResponse]:
        request = Request(self._url + route, body, {"Content-Type": content_type})
        try:
            with urlopen(request, timeout=_TIMEOUT_S) as answer:
                yield answer
        except (OSError, HTTPException, ValueError) as error:
            raise CaptureError(f"{request.full_url} failed ({error}); check that the guest's server is up") from None


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, timezone.utc)
