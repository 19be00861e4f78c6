import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import requests
from playwright.sync_api import expect, sync_playwright

from tests.support import simulate


class Serving:
    """Starts `serve` on a free loopback port, and gives its URL. The last one's request log is in `log`."""

    def __init__(self, folder):
        self.log = folder / "requests.log"
        self.processes = []

    def __call__(self, store, *options, **more):
        command = [sys.executable, "-m", "afteraction", "serve", "--port", "0", "--store", store, *options]
        with self.log.open("w") as log:
            self.processes.append(subprocess.Popen(command, stdout=log, stderr=subprocess.PIPE, text=True, **more))
        first = self.processes[-1].stderr.readline()
        assert first.startswith("Serving "), first + self.processes[-1].stderr.read()
        return first.split()[1].rstrip("/")

    def stop(self, ending=signal.SIGINT):
        """Ends the last server. Gives its exit status, and what it complained of."""
        server = self.processes.pop()
        server.send_signal(ending)
        errors = server.communicate(timeout=120)[1]
        assert "Traceback" not in errors, errors
        return server.returncode, errors


@pytest.fixture
def serving(tmp_path):
    servers = Serving(tmp_path)
    yield servers
    while servers.processes:
        servers.stop()


@pytest.fixture
def http():
    with requests.Session() as session:
        session.trust_env = False
        yield session


@pytest.fixture
def tokens(tmp_path):
    """A tokens file. Each token is its submitter's letter, sixteen times."""
    lines = [{"submitter": "m", "role": "maintainer"}, {"submitter": "a"}, {"submitter": "b", "agents": ["cheating"]}]
    (tmp_path / "tokens.jsonl").write_text(
        "".join(json.dumps(line | {"token": line["submitter"] * 16}) + "\n" for line in lines)
    )
    return tmp_path / "tokens.jsonl"


@pytest.fixture
def archive(tmp_path):
    """An episode that the small store does not have, as a zip."""
    return Path(shutil.make_archive(tmp_path / "episode", "zip", simulate(tmp_path / "new", "T02").folder))


@pytest.fixture
def page():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("there is no `chromium` on the PATH; on Debian, apt-get install chromium")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page, faults = browser.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        yield page
        browser.close()
    assert [fault for fault in faults if "Failed to load resource" not in str(fault) or "404" in str(fault)] == []
