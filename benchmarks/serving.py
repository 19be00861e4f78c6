"""Starts `serve` on loopback, and times its answers."""

import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import requests

from benchmarks.measuring import MEGABYTE


@dataclass(frozen=True)
class Server:
    url: str
    pid: int

    def seconds(self, path: str, body: Path | None = None, token: str | None = None) -> float:
        """The time of one GET, or of one POST of that file."""
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        method, data = ("POST", body.read_bytes()) if body else ("GET", None)
        with requests.Session() as http:
            http.trust_env = False
            start = time.perf_counter()
            http.request(method, self.url + path, data=data, headers=headers).raise_for_status()
            return time.perf_counter() - start

    def page_seconds(self, path: str, rounds: int = 5, token: str | None = None) -> float:
        return statistics.median(self.seconds(path, token=token) for _ in range(rounds))

    def post_seconds(self, archive: Path, token: str | None = None) -> float:
        return self.seconds("/api/v1/bundles", archive, token)

    def peak_mb(self) -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / MEGABYTE


@contextmanager
def served(store: Path, *options: str | Path) -> Iterator[Server]:
    command = [sys.executable, "-m", "afteraction", "serve", "--port", "0", "--store", store, *options]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield Server(process.stderr.readline().split()[1].rstrip("/"), process.pid)
        finally:
            process.terminate()
