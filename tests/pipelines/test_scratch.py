"""The temporary folder, which holds private evidence while a bundle is read."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.servers import wait_for
from tests.support import query, simulate

HOLDING = """
from afteraction.system.scratch import scratch_folder
with scratch_folder() as folder:
    (folder / "private").write_text("secret")
    print(flush=True)
    input()
"""
# Runs a command with a TMPDIR of 16 kB, and replaces that with a large one when a line comes in.
CRAMPED = """
mount -t tmpfs -o size=16k none "$TMPDIR" || exit
"$@" &
read _
mount -t tmpfs none "$TMPDIR"
read _
kill $!
wait
"""


def test_a_killed_process_leaves_no_evidence_behind(tmp_path):
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLDING], env=environment, **pipes) as process:
        process.stdout.readline()
        assert len(list(tmp_path.glob("*/private"))) == 1
        process.kill()
    wait_for(lambda: not list(tmp_path.iterdir()))


def test_watch_names_a_full_temporary_folder_and_goes_on_once_there_is_room(store, tmp_path):
    private = ["unshare", "--user", "--map-root-user", "--mount"]
    if subprocess.run([*private, "true"], check=False, capture_output=True).returncode:
        pytest.skip("this system allows no mount namespaces")
    for name in ("inbox", "small"):
        (tmp_path / name).mkdir()
    shutil.make_archive(tmp_path / "inbox/new", "zip", simulate(tmp_path / "new", "T02").folder)
    watching = [sys.executable, "-m", "afteraction", "watch", tmp_path / "inbox", "--store", store, "--settle", "0.1"]
    environment = os.environ | {"TMPDIR": str(tmp_path / "small")}
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*private, "sh", "-c", CRAMPED, "sh", *watching], env=environment, **pipes) as shell:
        complaint = next(line for line in shell.stderr if "small" in line)
        assert "cannot hold temporary files" in complaint
        print(file=shell.stdin, flush=True)
        wait_for(lambda: query(store, "SELECT count(*) FROM verdicts") == [(5,)])
    assert not (tmp_path / "inbox/rejected").exists()
