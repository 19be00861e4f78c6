import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import simulate


@pytest.fixture
def serving():
    """Starts `serve` on a free loopback port, and gives its URL."""
    servers = []

    def start(store, *options):
        command = [sys.executable, "-m", "afteraction", "serve", "--port", "0", "--store", store, *options]
        servers.append(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        first = servers[-1].stderr.readline()
        assert first.startswith("Serving "), first + servers[-1].stderr.read()
        return first.split()[1].rstrip("/")

    yield start
    for server in servers:
        server.send_signal(signal.SIGINT)
        assert "Traceback" not in server.communicate(timeout=30)[1]


@pytest.fixture
def archive(tmp_path):
    """An episode that the small store does not have, as a zip."""
    return Path(shutil.make_archive(tmp_path / "episode", "zip", simulate(tmp_path / "new", "T02").folder))
