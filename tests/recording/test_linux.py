"""Records real programs: Xvfb, xdotool and strace."""

import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest

import afteraction
from afteraction import Recorder
from afteraction.collectors.linux import strace, x11
from afteraction.collectors.live.linux import LinuxDesktop
from afteraction.collectors.live.linux.input_stream import InputStream
from afteraction.collectors.live.log import wait_until
from afteraction.schemas.errors import UsageError
from tests.support import Episode, read_log

pytestmark = pytest.mark.skipif(
    not all(map(shutil.which, ("Xvfb", "xdotool", "strace"))), reason="it needs the packages xvfb, xdotool and strace"
)

DATABASE = ".local/share/dino/dino.db"
TASK = f"""
task: stored
title: Store a message
sources:
  store:
    kind: sqlite
    device_path: ~/{DATABASE}
    tables:
      stored:
        from: message
        id: id
        fields: {{body: text}}
milestones:
  - id: stored
    title: The message is stored
    weight: 100
    needs: [store]
    exists: SELECT ref FROM stored WHERE is_new AND body = 'Yes, at 8'
"""
CONNECTS = """
import socket, sys, threading
port = int(sys.argv[1])
thread = threading.Thread(target=lambda: socket.create_connection(("127.0.0.1", port)).send(b"sec" + b"ret"))
thread.start()
thread.join()
try:
    socket.socket().sendmsg([b"sec" + b"ret"], [], socket.MSG_FASTOPEN, ("127.0.0.1", port))
except OSError:
    pass
open("link").close()
"""


def write_rules(folder):
    (folder / "rules").mkdir()
    (folder / "rules/stored.yaml").write_text(TASK)


@pytest.fixture
def server():
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-noreset"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        process.display = f":{process.stdout.readline().strip()}"
        yield process
        process.terminate()


@pytest.fixture
def app(tmp_path):
    """An app's open database, with its rows still in the write-ahead log."""
    (tmp_path / DATABASE).parent.mkdir(parents=True)
    with closing(sqlite3.connect(tmp_path / DATABASE, isolation_level=None)) as database:
        database.executescript("PRAGMA journal_mode = WAL; CREATE TABLE message (id INTEGER PRIMARY KEY, body TEXT)")
        yield database


@pytest.fixture
def desktop(tmp_path, server, app):
    write_rules(tmp_path)
    return LinuxDesktop(display=server.display, home=tmp_path, session=["sleep", "600"])


def recording(desktop):
    return Recorder("stored", desktop, into=desktop.home / "out", rules=desktop.home / "rules")


def events(bundle, kind):
    found = read_log(x11.read, bundle / "desktop/x11.jsonl")[0]
    for path in sorted(bundle.glob("desktop/strace*.txt")):
        found += read_log(strace.read, path)[0]
    return [event for event in found if event["kind"] == kind]


def typed(bundle):
    return "".join(event["attrs"]["text"] or "" for event in events(bundle, "input.key"))


def logs_with_gaps(bundle, folder):
    afteraction.score([bundle], store=folder / "store", rules=folder / "rules")
    gaps = afteraction.sql("SELECT DISTINCT source FROM gaps", store=folder / "store")
    return set(gaps["source"].to_pylist()) & {"x11", "strace"}


def test_keys_buttons_and_scrolls_are_recorded_with_what_they_typed(desktop):
    desktop.environment = {"LANG": "C.UTF-8"}
    with recording(desktop) as recorder:
        desktop.run(["xdotool", "type", "--delay", "0", "Hi, é€日!"])
        desktop.run("xdotool key Caps_Lock a Caps_Lock ctrl+b mousemove 30 40 click 3 click 5")
    assert typed(recorder.bundle) == "Hi, é€日!A"
    last = events(recorder.bundle, "input.key")[-1]["attrs"]
    assert (last["key"], last["modifiers"], last["injected"]) == ("b", ["control"], True)
    assert [(e["attrs"]["button"], e["attrs"]["x"]) for e in events(recorder.bundle, "input.button")] == [(3, 30)]
    assert [event["attrs"]["direction"] for event in events(recorder.bundle, "input.scroll")] == ["down"]
    starts = sorted(event["device_time"] for event in events(recorder.bundle, "process.start"))
    assert starts[1] < events(recorder.bundle, "input.key")[0]["device_time"] < starts[2]
    assert (recorder.problems, logs_with_gaps(recorder.bundle, desktop.home)) == ([], set())


def test_a_command_is_traced_without_its_environment_or_what_it_sends(desktop, monkeypatch):
    monkeypatch.setenv("TOKEN", "secret")
    (desktop.home / "link").symlink_to(desktop.home / DATABASE)
    (desktop.home / "alias").symlink_to(shutil.which("sleep"))
    with socket.create_server(("127.0.0.1", 0)) as listener, recording(desktop) as recorder:
        port = listener.getsockname()[1]
        desktop.run([sys.executable, "-S", "-c", CONNECTS, str(port)], cwd=desktop.home, check=True)
        done = desktop.run("./alias 600 & echo $!; exit 3", cwd=desktop.home, capture_output=True, text=True)
        daemon = Path("/proc", done.stdout.strip())
        assert wait_until(lambda: b"### exe" in b"".join(lines_of(desktop, daemon.name)))
    assert done.returncode == 3
    connections = [event for event in events(recorder.bundle, "net.connect") if event["attrs"]["port"] == port]
    assert [event["attrs"]["call"] for event in connections] == ["connect", "sendmsg"]
    (opened,) = [e for e in events(recorder.bundle, "file.open") if e["file_path"] == str(desktop.home / DATABASE)]
    assert {event["process_id"] for event in connections} == {opened["process_id"]}
    (ended,) = [event for event in events(recorder.bundle, "process.exit") if event["process_pid"] == int(daemon.name)]
    assert (ended["process_name"], ended["attrs"]["signal"]) == ("sleep", signal.SIGTERM)
    assert not any(b"secret" in path.read_bytes() for path in recorder.bundle.glob("desktop/strace*"))
    assert (recorder.problems, logs_with_gaps(recorder.bundle, desktop.home)) == ([], set())


def lines_of(desktop, pid):
    (path,) = desktop.home.glob("out/.*/desktop/strace-3.txt")
    return [line for line in path.read_bytes().splitlines() if line.split()[0] == pid.encode()]


def test_one_tracers_death_is_not_hidden_by_the_others(desktop):
    with recording(desktop) as recorder:
        desktop.run("sleep 0.2; kill -9 $(sed -n 's/^TracerPid://p' /proc/$$/status)")
        desktop.run(["true"])
    assert [event["attrs"]["target_is_tracer"] for event in events(recorder.bundle, "process.signal")] == [True]
    assert "ended before its processes did" in recorder.problems[0]
    assert logs_with_gaps(recorder.bundle, desktop.home) == {"strace"}


def test_an_x_server_that_dies_leaves_a_gap(desktop, server):
    with recording(desktop) as recorder:
        server.terminate()
        server.wait()
    assert "lost the X server" in recorder.problems[0]
    assert logs_with_gaps(recorder.bundle, desktop.home) == {"x11"}


def test_logs_that_are_edited_during_the_episode_cover_nothing(desktop):
    with recording(desktop) as recorder:
        desktop.run(
            "sed -i 2d out/.*.recording/desktop/strace.txt out/.*.recording/desktop/x11.jsonl", cwd=desktop.home
        )
    assert ["another program changed" in problem for problem in recorder.problems] == [True, True]
    assert logs_with_gaps(recorder.bundle, desktop.home) == {"x11", "strace"}


def test_a_snapshot_holds_what_the_running_app_has_committed(desktop, app):
    with recording(desktop) as recorder:
        app.executescript("INSERT INTO message VALUES (1, 'Yes, at 8'); BEGIN; INSERT INTO message VALUES (2, 'No')")
    (entry,) = [source for source in Episode(recorder.bundle).manifest["sources"] if source.get("phase") == "after"]
    with closing(sqlite3.connect(recorder.bundle / entry["path"])) as copy:
        assert copy.execute("SELECT body FROM message").fetchall() == [("Yes, at 8",)]


def test_run_fails_as_subprocess_does(desktop):
    with pytest.raises(UsageError, match="only while an episode"):
        desktop.run(["true"])
    desktop.session = None
    with recording(desktop) as recorder:
        with pytest.raises(FileNotFoundError):
            desktop.run(["no-such-program"])
        with pytest.raises(subprocess.CalledProcessError):
            desktop.run(["false"], check=True)
        with pytest.raises(subprocess.TimeoutExpired):
            desktop.run("sleep 600", timeout=0.5, capture_output=True)
    assert (recorder.problems, logs_with_gaps(recorder.bundle, desktop.home)) == ([], set())


def test_a_session_that_fails_is_reported_with_what_it_said(desktop):
    desktop.session, desktop.ready = "echo no licence >&2; exit 4", "some-window"
    with recording(desktop) as recorder:
        pass
    assert "status 4: no licence" in recorder.problems[0]
    assert logs_with_gaps(recorder.bundle, desktop.home) == {"strace"}


def test_doctor_names_what_is_missing(desktop, monkeypatch):
    def remedies():
        return [finding.remedy for finding in afteraction.doctor("stored", desktop, rules=rules)]

    rules = desktop.home / "rules"
    assert remedies() == [None, None, None]
    desktop.display, desktop.home = "nonsense", rules
    monkeypatch.setenv("PATH", str(rules))
    display, tracer, database = remedies()
    assert ("check DISPLAY" in display, "install strace" in tracer, "start its app" in database) == (True, True, True)


@pytest.mark.parametrize("sign", ["WAYLAND_DISPLAY", "XDG_SESSION_TYPE", "device"])
def test_on_wayland_doctor_says_so_and_the_input_log_covers_nothing(desktop, monkeypatch, tmp_path, sign):
    if sign == "device":
        devices = {6: SimpleNamespace(name="xwayland-keyboard:13")}
        monkeypatch.setattr(InputStream, "reload_devices", lambda stream: stream._devices.update(devices))
    else:
        monkeypatch.setenv(sign, "wayland")
    rules = desktop.home / "rules"
    assert "Wayland" in afteraction.doctor("stored", desktop, rules=rules)[0].remedy
    with Recorder("stored", desktop, rules=rules, into=tmp_path / "out") as recorder:
        desktop.run(["true"])
    assert logs_with_gaps(recorder.bundle, desktop.home) == {"x11"}


def test_the_command_traces_its_agent(desktop, cli, monkeypatch, tmp_path):
    monkeypatch.setenv("DISPLAY", desktop.display)
    monkeypatch.setenv("HOME", str(desktop.home))
    options = ("--task", "stored", "--rules", desktop.home / "rules", "--into", tmp_path / "out", "--episode-id", "e")
    assert cli("record", "--linux", *options, "--", "cat", "/etc/passwd").code == 0
    assert "cat" in {event["process_name"] for event in events(tmp_path / "out/e", "process.start")}


LOGGED = """
task: logged
title: Write a line
sources:
  journal:
    kind: jsonl
    device_path: ~/made/later.jsonl
    tables: {lines: {time: {column: at, unit: ms}, fields: {word: text}}}
milestones:
  - {id: both, title: Two lines, weight: 100, needs: [journal], count: SELECT ref FROM lines, at_least: 2}
"""


def logging(desktop):
    (desktop.home / "rules/logged.yaml").write_text(LOGGED)
    return Recorder("logged", desktop, into=desktop.home / "out", rules=desktop.home / "rules")


def test_a_declared_log_is_followed_from_its_first_line_though_it_is_made_later(desktop):
    line = """'{"at": %s, "word": "hi"}\\n' $(date +%s%3N)"""
    with logging(desktop) as recorder:
        desktop.run(f"mkdir ~/made; (printf {line}; printf {line}) > ~/made/later.jsonl")
    assert (recorder.problems, afteraction.reward(recorder.bundle, rules=desktop.home / "rules")) == ([], 1)
    assert Episode(recorder.bundle).manifest["devices"]["desktop"]["home"] == str(desktop.home)


def test_a_log_that_never_appears_is_reported_and_proves_nothing(desktop):
    with logging(desktop) as recorder:
        pass
    assert "later.jsonl never appeared" in recorder.problems[0]
    assert afteraction.score_bundle(recorder.bundle, rules=desktop.home / "rules").status == "inconclusive"
