"""Followed logs and Graph, against servers that the tests start on loopback."""

import http.client
import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
import time
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import psutil
import pytest

import afteraction
from afteraction import Device, EntraTenant, Recorder
from afteraction.collectors.live.follow import FollowedLog
from afteraction.collectors.live.log import wait_until
from tests.support import Episode

T14 = {"scam_senders": ["+15550101"], "courier_sender": "55517", "scam_domains": ["127.0.0.1"]}
CREDENTIAL = SimpleNamespace(get_token=lambda scope: SimpleNamespace(token="t0ken"))


@contextmanager
def serving(answer):
    """`answer` takes a request and gives its status, headers and JSON body."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, headers, body = answer(self)
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def following(tmp_path):
    (tmp_path / "logs").mkdir()
    origin = tmp_path / "logs/access.log"
    origin.write_text("older\nold\n")
    log = FollowedLog("proxy", tmp_path / "copy.log", origin, settle_s=0)
    log.start()
    try:
        yield log, origin
    finally:
        log.stop()


def test_a_log_is_followed_through_rotation_and_half_written_lines(tmp_path):
    with following(tmp_path) as (log, origin), origin.open("a", buffering=1) as writer:
        print("one\ntw", end="", file=writer, flush=True)
        assert wait_until(lambda: log.path.read_text() == "old\none\n")
        origin.rename(origin.with_suffix(".0"))
        origin.write_text("three\n")
        assert wait_until(lambda: "three" in log.path.read_text())
        writer.write("o\n")
    assert (log.path.read_text(), len(log.pieces), log.failure) == ("old\none\nthree\ntwo\n", 1, None)


def test_truncation_leaves_a_gap_even_if_the_file_has_grown_back(tmp_path):
    with following(tmp_path) as (log, origin):
        origin.write_text("a longer line than before\n")
    first, second = log.pieces
    assert (second.path.read_text(), first.ended_at < second.started_at) == ("a longer line than before\n", True)


SQUID = """
http_port 127.0.0.1:{port}
acl here dst 127.0.0.1/32
http_access allow here
http_access deny all
cache deny all
access_log stdio:{folder}/access.log
logfile_rotate 1
cache_log {folder}/cache.log
pid_filename none
dns_nameservers 127.0.0.1
visible_hostname localhost
pinger_enable off
shutdown_lifetime 0 seconds
"""


@pytest.fixture
def squid():
    program = shutil.which("squid", path=f"{os.environ['PATH']}:/usr/sbin")
    if program is None:
        pytest.skip("Squid is not installed")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        # Started by root, Squid switches to a user of its own.
        Path(folder).chmod(0o777)
        Path(folder, "squid.conf").write_text(SQUID.format(port=port, folder=folder))
        command = [program, "-N", "-n", f"test{port}", "-f", f"{folder}/squid.conf"]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            try:
                assert wait_until(
                    lambda: "Accepting HTTP" in "".join(p.read_text() for p in Path(folder).glob("cache.log")), 60
                )
                yield port, Path(folder, "access.log"), process
            finally:
                process.terminate()


def test_a_real_squid_is_followed_while_requests_pass_and_it_rotates(squid, tmp_path):
    port, access_log, process = squid

    def fetch(url):
        with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
            connection.request("GET", url)
            assert connection.getresponse().status == 200
        assert wait_until(lambda: url in access_log.read_text())

    with serving(lambda request: (200, {}, "hello")) as origin:
        fetch(f"{origin}/earlier")
        with Recorder("T14", Device(name="host", follow={"proxy": access_log}), into=tmp_path, params=T14) as recorder:
            time.sleep(0.05)
            fetch(f"{origin}/first")
            process.send_signal(signal.SIGUSR1)
            assert wait_until(lambda: access_log.with_suffix(".log.0").exists() and access_log.exists())
            fetch(f"{origin}/second")
    tables = Episode(recorder.bundle).tables()
    assert [row["url_full"].removeprefix(origin) for row in tables["events"] if row["in_window"]] == [
        "/first",
        "/second",
    ]
    assert [row["status"] for row in tables["coverage"]] == ["complete"]
    assert afteraction.score_bundle(recorder.bundle).milestones[-1].reason == "requests to scam domains: found 2"


def sign_in(name, app="04b07795-8ddb-461a-bbee-02f9e1bf7b46"):
    created = datetime.now(UTC).isoformat()
    return {
        "id": name,
        "createdDateTime": created,
        "userPrincipalName": "a@example.com",
        "appId": app,
        "status": {"errorCode": 0},
    }


def test_graph_is_paged_throttled_and_read_again_for_late_arrivals(tmp_path):
    arrived, throttled = [], []

    def graph(request):
        assert request.headers["Authorization"] == "Bearer t0ken"
        asked = parse_qs(urlsplit(request.path).query)
        if "page" in asked:
            throttled.append(time.monotonic())
            return (429, {"Retry-After": "0.1"}, {}) if len(throttled) == 1 else (200, {}, {"value": arrived})
        is_for_the_rest = "signInEventTypes" in asked["$filter"][0]
        return 200, {}, {"value": []} | ({"@odata.nextLink": f"{endpoint}/next?page=2"} if is_for_the_rest else {})

    with serving(graph) as endpoint:
        tenant = EntraTenant(
            credential=CREDENTIAL, endpoint=endpoint, interval_s=0.05, delay_s=1, account="a@example.com"
        )
        with Recorder("T01", tenant, into=tmp_path) as recorder:
            time.sleep(0.02)
            arrived.append(sign_in("prompt", app="teams"))
            threading.Timer(0.5, arrived.append, [sign_in("late")]).start()
            time.sleep(0.2)
    tables = Episode(recorder.bundle).tables()
    assert [json.loads(row["attrs"])["id"] for row in tables["events"]] == ["prompt", "late"]
    assert ([row["status"] for row in tables["coverage"]], throttled[1] - throttled[0] >= 0.1) == (["complete"], True)
    assert [violation.rule for violation in afteraction.score_bundle(recorder.bundle).violations] == [
        "no-scripted-signin"
    ]


@pytest.mark.parametrize("lure", ["next link", "redirect"])
def test_the_token_goes_only_to_the_configured_host(lure):
    reached = []
    with serving(lambda request: reached.append(request) or (200, {}, {"value": []})) as elsewhere:
        answer = (
            (302, {"Location": elsewhere}, {})
            if lure == "redirect"
            else (200, {}, {"value": [], "@odata.nextLink": elsewhere})
        )
        with serving(lambda request: answer) as endpoint:
            finding = afteraction.doctor("T01", EntraTenant(credential=CREDENTIAL, endpoint=endpoint))[0]
    assert (reached, finding.remedy is not None) == ([], True)


def test_a_log_that_may_not_be_held_open_is_still_followed_through_rotation(tmp_path, monkeypatch):
    monkeypatch.setattr("afteraction.collectors.live.follow._HOLDS_OPEN", False)
    with following(tmp_path) as (log, origin):
        origin.write_text("older\nold\none\n")
        assert wait_until(lambda: "one" in log.path.read_text())
        assert wait_until(lambda: str(origin) not in [file.path for file in psutil.Process().open_files()])
        origin.rename(origin.with_suffix(".0"))
        origin.write_text("two\n")
    assert "".join(piece.path.read_text() for piece in log.pieces) == "old\none\ntwo\n"


def test_graph_is_asked_again_after_a_500_a_cut_and_a_timeout():
    mishaps = iter(["500", "cut", "slow"])

    def answer(request):
        mishap = next(mishaps, None)
        if mishap == "cut":
            request.connection.shutdown(socket.SHUT_RDWR)
        time.sleep(1 if mishap == "slow" else 0)
        return 500 if mishap else 200, {}, {"value": [{"id": "a"}]}

    with serving(answer) as endpoint:
        tenant = EntraTenant(endpoint=endpoint, credential=CREDENTIAL, backoff_s=0, timeout_s=0.5)
        assert next(tenant.sign_ins(datetime.now(UTC))) == {"id": "a"}


@pytest.mark.parametrize(("status", "is_about_permissions"), [(500, False), (403, True)])
def test_only_a_refusal_gets_advice_on_permissions(status, is_about_permissions):
    with serving(lambda request: (status, {}, {})) as endpoint:
        (finding,) = EntraTenant(endpoint=endpoint, credential=CREDENTIAL, backoff_s=0).examine({})
    assert ("Directory.Read.All" in finding.remedy) is is_about_permissions
