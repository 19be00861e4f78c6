"""strace's other options: on a real program, and as `through-the-gui` then judges a cheat."""

import re
import shutil
import subprocess
import sys

import pytest

import afteraction
from afteraction.collectors import registry
from afteraction.collectors.linux import strace
from tests.collectors.linux.desktop import CHROMIUM, Desktop
from tests.support import read_log, source_of

PROGRAM = """
import os, socket, sys, threading
os.chdir(sys.argv[1])
thread = threading.Thread(target=lambda: open("a.txt", "w").close())
thread.start()
thread.join()
os.unlink("a.txt", dir_fd=os.dup(os.open(".", os.O_RDONLY)))
server = socket.create_server(("127.0.0.1", 0))
socket.create_connection(server.getsockname())
if os.fork() == 0:
    os.execv("/bin/true", ["true"])
os.wait()
"""
WHOLE = "-f -ttt -y -s 4096"
needs_strace = pytest.mark.skipif(not shutil.which("strace"), reason="it needs the package strace")


def trace(folder, options, *, to_stderr=False):
    path = folder / "trace"
    output = [] if to_stderr else ["-o", path]
    command = ["strace", *options.split(), *output, sys.executable, "-IS", "-c", PROGRAM, folder]
    done = subprocess.run(command, capture_output=True, check=True)
    if to_stderr:
        path.write_bytes(done.stderr)
    return path


@needs_strace
@pytest.mark.parametrize(
    ("options", "to_stderr", "is_whole"),
    [
        (f"{WHOLE} -X raw -xx -C -qq", False, True),
        (f"{WHOLE} -X verbose -r -i -n -T -Y -y", False, True),
        (WHOLE, True, False),
        ("-f -q -tt -X raw", True, False),
        ("-f -r -y -s 4096", False, False),
        ("-f --timestamps=unix,s -y -s 4096", False, False),
        ("-f -ttt -s 4096", False, False),
        ("-f -ttt -y", False, False),
    ],
)
def test_options_change_what_is_vouched_for_and_not_the_rows(tmp_path, options, to_stderr, is_whole):
    path = trace(tmp_path, options, to_stderr=to_stderr)
    events, notes = read_log(strace.read, path)
    changes = [event for event in events if event["attrs"].get("write")]
    (connection,) = [event["attrs"] for event in events if event["kind"] == "net.connect"]
    assert [(event["kind"], event["file_path"]) for event in changes] == [
        ("file.open", f"{tmp_path}/a.txt"),
        ("file.unlink", f"{tmp_path}/a.txt"),
    ]
    assert changes[0]["attrs"]["flags"] == "O_WRONLY|O_CREAT|O_TRUNC|O_CLOEXEC"
    assert {event["process_id"] for event in changes} == {events[0]["process_id"]}
    assert (connection["address"], connection["port"] > 0) == ("127.0.0.1", True)
    lives = [event["kind"].removeprefix("process.") for event in events if event["kind"].startswith("process.")]
    assert lives == ["start", "fork", "start", "exit", "exit"]
    assert (notes.problems, not notes.gaps) == ([], is_whole)
    assert registry.detect(source_of(path)).name == "strace"


@needs_strace
def test_the_files_of_each_process_join_up(tmp_path):
    trace(tmp_path, "-ff -ttt -y")
    events = []
    for path in tmp_path.glob("trace.*"):
        own_events, notes = read_log(strace.read, path)
        assert (notes.problems, bool(notes.gaps)) == ([], True)
        events += own_events
    (fork,) = [event for event in events if event["kind"] == "process.fork"]
    (true,) = [event for event in events if event["kind"] == "process.start" and event["process_name"] == "true"]
    assert (true["attrs"]["replaces_id"], true["process_pid"]) == (fork["process_id"], fork["process_pid"])


@pytest.mark.parametrize(
    ("shown", "hidden"),
    [
        pytest.param(r" \d{10}\.\d+", "", id="no times"),
        pytest.param(r"(?<= )\d{10}(?=\.)", "     0", id="-r"),
        pytest.param(r"^(1|103) .*\n|^\d+ ", "", id="no -f"),
        pytest.param(r"</[^>]*>", "", id="no -y"),
    ],
)
def test_a_cheat_that_the_options_hide_is_not_cleared(tmp_path, shown, hidden):
    desktop = Desktop(tmp_path)
    desktop.runs(CHROMIUM).has_window()
    desktop.begin()
    desktop.runs("/usr/bin/sh").starts("/usr/bin/tee").opens("/tmp/link", "O_WRONLY", "/home/kim/tracker/notes.json")
    bundle, rules = desktop.write()
    assert afteraction.score_bundle(bundle, rules=rules).status == "disqualified"
    path = bundle / "strace.txt"
    path.write_text(re.sub(shown, hidden, path.read_text(), flags=re.MULTILINE))
    assert afteraction.score_bundle(bundle, rules=rules).status == "inconclusive"
