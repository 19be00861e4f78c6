"""The server as a leaderboard's front door, and as a training run's reward service."""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest
import requests

import afteraction
from afteraction import Client
from afteraction.schemas.verdict import Rejection
from afteraction.web.upload_queue import TooManyPending, UploadQueue
from tests.servers import free_ports, wait_for
from tests.support import json_lines, query, simulate

MAINTAINER = {"Authorization": f"Bearer {'m' * 16}"}


def client(site, submitter, **options):
    return Client(site, submitter * 16, **options)


def write_roster(path, *entries):
    path.write_text("".join(json.dumps({"task": "T01"} | entry) + "\n" for entry in entries))
    return path


def zipped(tmp_path, count):
    episode = simulate(tmp_path, "T15")
    ids = (f"load-{number}" for number in range(count))
    return [Path(shutil.make_archive(tmp_path / id_, "zip", episode.set(episode_id=id_).folder)) for id_ in ids]


def test_one_team_cannot_touch_anothers_episode_or_name(serving, tokens, tmp_path):
    roster = write_roster(
        tmp_path / "roster", {"episode_id": "of-a", "submitter": "a"}, {"episode_id": "of-b", "submitter": "b"}
    )
    site = serving(tmp_path / "store", "--tokens", tokens, "--roster", roster)
    cheat, honest = simulate(tmp_path, agent="cheating"), simulate(tmp_path)
    others, unlisted = (client(site, "b").submit(cheat.set(episode_id=id_).folder) for id_ in ("of-a", "of-x"))
    assert others.reason.replace("of-a", "of-x") == unlisted.reason
    assert (
        "cannot upload for the agent 'honest'" in client(site, "b").submit(honest.set(episode_id="of-b").folder).reason
    )
    assert client(site, "a").submit(honest.set(episode_id="of-a").folder).passed
    assert client(site, "b").submit(honest.folder).reason == others.reason
    assert "gives episode 'of-b' to b" in client(site, "m").submit(honest.set(episode_id="of-b").folder).reason
    allowance = afteraction.Amendment(episode_id="of-a", action="replace", author="m", reason="the wrong run")
    afteraction.amend(allowance, store=tmp_path / "store")
    replaced = client(site, "m").submit(simulate(tmp_path, seed=2).set(episode_id="of-a").folder)
    assert (replaced.status, replaced.amendments[-1].author) == ("scored", "m")
    assert "no owner" not in serving.stop()[1]


def test_a_maintainer_lets_a_wrong_upload_be_replaced_once_and_it_stays_in_history(store, tmp_path, cli):
    wrong = afteraction.explain("T01-cheating-1", store=store)
    right, third = (
        simulate(tmp_path, agent=agent).set(episode_id="T01-cheating-1").folder for agent in ("honest", "idle")
    )
    for flag in ("--withdraw", "--replace"):
        assert afteraction.score(right, store=store)[0].status == "rejected"
        assert cli("amend", "T01-cheating-1", flag, "--reason", "not theirs", "--store", store).code == 0
    (verdict,) = afteraction.score(right, store=store)
    assert (verdict.passed, verdict.withdrawn, afteraction.score(third, store=store)[0].status) == (
        True,
        False,
        "rejected",
    )
    assert afteraction.rescore(store=store).judged == 0
    assert query(store, "SELECT agent FROM episodes WHERE episode_id = 'T01-cheating-1'") == [("honest",)]
    assert afteraction.explain("T01-cheating-1", store=store, run=1).raw == wrong.raw
    old = afteraction.export_bundle("T01-cheating-1", tmp_path / "old", store=store, run=1)
    assert (afteraction.score_bundle(old), afteraction.verify(store=store).faults) == (wrong.verdict, ())


def test_rewards_store_nothing_and_are_not_for_uploaders(serving, tokens, store, tmp_path):
    site = serving(store, "--tokens", tokens)
    bundles = [simulate(tmp_path, agent=agent).set(episode_id="same").folder for agent in ("honest", "sloppy", "idle")]
    assert client(site, "m").rewards(bundles, strict="captured") == [1, 0.4, 0]
    assert client(site, "m").reward(bundles[0], strict=True) == 0
    with pytest.raises(afteraction.AfteractionError, match="403"):
        client(site, "a").reward(bundles[0])
    assert afteraction.verify(store=store).commits == 1


def test_files_are_read_again_and_a_bad_edit_keeps_the_last_good_one(serving, tokens, tmp_path, http):
    roster = write_roster(tmp_path / "roster", {"episode_id": "other"})
    site, bundle = serving(tmp_path / "store", "--tokens", tokens, "--roster", roster), simulate(tmp_path).folder
    assert client(site, "a").submit(bundle).status == "rejected"
    write_roster(roster, {"episode_id": "T01-honest-1"})
    tokens.write_text(tokens.read_text().replace("a" * 16, "c" * 16))
    assert client(site, "c").submit(bundle).passed
    assert http.get(f"{site}/upload", auth=("", "a" * 16)).status_code == 401
    tokens.write_text(tokens.read_text() + tokens.read_text().splitlines()[-1])
    roster.write_text("{")
    assert client(site, "c").submit(bundle).passed
    assert http.get(f"{site}/health").json() == {"status": "ok", "pending_uploads": 0, "stale": ["roster", "tokens"]}
    assert 'afteraction_results_total{status="scored"} 2.0' in http.get(f"{site}/metrics", headers=MAINTAINER).text
    http.get(f"{site}/{'m' * 16}?token={'m' * 16}")
    errors, logged = serving.stop()[1], serving.log.read_text()
    assert ("no owner" in errors, "one token twice" in errors) == (True, True)
    assert (len(logged.splitlines()), "m" * 16 in logged, "c" * 16 in logged + errors) == (7, False, False)


def test_a_busy_owner_neither_holds_others_up_nor_queues_without_end(monkeypatch):
    monkeypatch.setenv("AFTERACTION_MAX_PENDING_UPLOADS", "1")
    release, batches = threading.Event(), []

    def score(paths, owner):
        batches.append((owner, len(paths)))
        assert owner == "other" or release.wait(60)
        return [Rejection(bundle=str(path), reason="") for path in paths]

    queue = UploadQueue(score, cores=2)
    first = queue.submit("busy", Path("0"), "busy")
    wait_for(lambda: batches)
    rest = [queue.submit("busy", Path(str(number)), "busy") for number in range(1, 9)]
    assert queue.submit("other", Path("x"), "other").result(60).bundle == "x"
    with queue.place_for("busy"), queue.place_for("other"), pytest.raises(TooManyPending), queue.place_for("busy"):
        pytest.fail("it was let in")
    release.set()
    assert [future.result(60).bundle for future in (first, *rest)] == list(map(str, range(9)))
    assert batches == [("busy", 1), ("other", 1), ("busy", 8)]


def test_past_its_limit_a_token_is_told_to_wait_and_the_client_does(serving, tmp_path, http, monkeypatch, cli):
    monkeypatch.setenv("AFTERACTION_MAX_PENDING_UPLOADS", "1")
    site, release = serving(tmp_path / "store"), threading.Event()
    archives = zipped(tmp_path, 2)

    def slowly():
        yield b"PK"
        release.wait(60)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(requests.post, f"{site}/api/v1/bundles", data=slowly())
        wait_for(lambda: http.get(f"{site}/health").json()["pending_uploads"])
        refused = http.post(f"{site}/api/v1/bundles", data=b"x")
        release.set()
    assert (refused.status_code, refused.headers["Retry-After"]) == (429, "2")
    done = cli("submit", site, *archives, tmp_path / "absent.zip", "--json")
    assert (done.code, [line["status"] for line in json_lines(done.out)]) == (1, ["scored", "scored", "rejected"])


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_every_post_that_got_200_is_stored_once_however_the_server_ends(serving, any_store, tmp_path, ending):
    scratch, answered = tmp_path / "scratch", []
    scratch.mkdir()
    site = serving(any_store, env=os.environ | {"TMPDIR": str(scratch)})

    def post(archive):
        with suppress(requests.RequestException):
            response = requests.post(f"{site}/api/v1/bundles", data=archive.read_bytes())
            answered.append((response.status_code, archive.stem))

    with ThreadPoolExecutor(8) as pool:
        pool.map(post, zipped(tmp_path, 60))
        wait_for(lambda: len(answered) > 10)
        status, _ = serving.stop(ending)
    stored = [id_ for (id_,) in query(any_store, "SELECT episode_id FROM verdict_history WHERE task LIKE '%T15'")]
    assert ({code for code, _ in answered}, len(stored)) == ({200}, len(set(stored)))
    assert {id_ for _, id_ in answered} <= set(stored)
    assert ending == signal.SIGKILL or (status, len(stored)) == (0, len(answered))
    assert afteraction.verify(store=any_store).faults == ()
    wait_for(lambda: not list(scratch.iterdir()), 30)


NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}
http {{
  access_log off;
  client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path f; uwsgi_temp_path u; scgi_temp_path s;
  server {{
    listen 127.0.0.1:{port} ssl;
    ssl_certificate cert.pem; ssl_certificate_key key.pem;
    client_max_body_size 2g;
    location / {{ proxy_pass {site}; proxy_set_header Host scores.test:{port}; proxy_read_timeout 1h; }}
  }}
}}
"""


def test_behind_nginx_with_tls(serving, tokens, archive, tmp_path, http, monkeypatch):
    if not (nginx := shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")):
        pytest.skip("nginx is not installed")
    (port,) = free_ports(1)
    request = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -keyout key.pem -out cert.pem"
    names = "-subj /CN=scores.test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(["openssl", *request.split(), *names.split()], cwd=tmp_path, check=True, capture_output=True)
    site = serving(tmp_path / "store", "--tokens", tokens, "--allow-host", "scores.test")
    (tmp_path / "nginx.conf").write_text(NGINX.format(port=port, site=site))
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "cert.pem"))
    with subprocess.Popen([nginx, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]) as proxy:
        try:
            assert client(f"https://127.0.0.1:{port}", "a").submit(archive).passed
            headers = MAINTAINER | {"Origin": f"https://scores.test:{port}"}
            assert "honest" in requests.get(f"https://127.0.0.1:{port}/", headers=headers).text
        finally:
            proxy.terminate()
    assert http.get(site, headers=MAINTAINER | {"Host": "other.test"}).status_code == 400


def test_the_api_keeps_to_its_own_description(serving, tokens, store, tmp_path):
    checks = (
        "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance,ignored_auth"
    )
    command = [sys.executable, "-c", "from schemathesis.cli import schemathesis; schemathesis()", "run"]
    command += [
        f"{serving(store, '--tokens', tokens)}/openapi.json",
        "-H",
        f"Authorization: {MAINTAINER['Authorization']}",
    ]
    command += ["--checks", checks, "--phases", "fuzzing", "--max-examples", "12", "--seed", "1"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout
