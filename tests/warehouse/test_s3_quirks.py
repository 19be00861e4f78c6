"""What S3 documents and a folder does not do: throttling, expiring keys, odd keys, and having no locks."""

import json
import re
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import parse_qs, unquote, urlsplit

import pytest

import afteraction
from afteraction.warehouse import garbage, layout
from afteraction.warehouse.commits import Change, writing
from afteraction.warehouse.storage import s3, storage_at
from afteraction.warehouse.store import Store
from tests import servers
from tests.pipelines.test_hostile_agent import DEEDS, trial_in
from tests.support import simulate


class _Objects(BaseHTTPRequestHandler):
    """Lists and serves keys exactly as given. SeaweedFS would tidy their slashes, and Amazon does not."""

    def do_GET(self):
        url, objects = urlsplit(self.path), self.server.objects
        data = objects.get(unquote(url.path).removeprefix("/bucket/"))
        if "list-type" in url.query:
            prefix = parse_qs(url.query)["prefix"][0]
            item = "<Contents><Key>{}</Key><Size>{}</Size><LastModified>2026-01-01T00:00:00Z</LastModified></Contents>"
            items = [item.format(key, len(objects[key])) for key in objects if key.startswith(prefix)]
            data = f"<ListBucketResult>{''.join(items)}</ListBucketResult>".encode()
        self.send_response_only(404 if data is None else 200)
        self.send_header("Content-Length", str(len(data or b"")))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(data or b"")

    do_HEAD = do_GET


@pytest.fixture
def objects(monkeypatch):
    """A read-only bucket behind a proxy."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Objects) as server, servers.Meddler(server.server_port) as proxy:
        server.objects = proxy.objects = {"file": b"text"}
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        for name, value in servers.s3_variables(proxy.server_port).items():
            monkeypatch.setenv(name, value)
        yield proxy
        server.shutdown()


def read_with_both_clients():
    storage = storage_at("s3://bucket")
    with storage.open("file") as stream:
        return storage.read("file"), stream.read()


def test_folder_markers_and_doubled_slashes_read_as_the_folder_does(objects, tmp_path):
    folder = simulate(tmp_path, "T15").folder
    (folder / "empty").mkdir()
    objects.objects |= {"runs/": b"", "runs/nothing/": b"", "runs//one/": b"", "runs//notes.txt": b"hello"}
    for path in folder.rglob("*"):
        key = "runs//one//" + "//".join(path.relative_to(folder).parts)
        objects.objects |= {f"{key}/": b""} if path.is_dir() else {key: path.read_bytes()}
    assert afteraction.score_bundles("s3://bucket/runs/") == [afteraction.score_bundle(folder)]


def test_odd_keys_in_a_captured_folder_read_as_the_folder_does(objects, tmp_path):
    trial = trial_in(tmp_path)
    for deed in ("two spellings", "backslashes", "grows", "deep", "named like a sidecar", "archiver's folder"):
        DEEDS[deed](trial.bundle / "after")
    for path in filter(Path.is_file, trial.bundle.rglob("*")):
        objects.objects[f"runs/one/{path.relative_to(trial.bundle)}"] = path.read_bytes()
    in_bucket, in_folder = afteraction.score_bundles(["s3://bucket/runs/", trial.bundle], rules=trial.rules)
    assert (in_bucket, in_bucket.score_min) == (in_folder, 0)


def test_many_requests_at_once_each_wait_minutes_for_a_slowdown_to_end(objects, monkeypatch):
    waits = []
    monkeypatch.setattr("botocore.endpoint.time", SimpleNamespace(sleep=waits.append))
    monkeypatch.setattr("botocore.retryhandler.random", SimpleNamespace(random=lambda: 0.5))
    objects.meddle = lambda *request: "throttle" if objects.requests.count(request[:2]) <= 9 else None
    objects.objects |= {str(number): b"text" for number in range(16)}
    with ThreadPoolExecutor(16) as pool:
        assert set(pool.map(storage_at("s3://bucket").read, map(str, range(16)))) == {b"text"}
    assert sum(waits) / 16 > 180
    objects.meddle = lambda *_: "throttle"
    with pytest.raises(afteraction.StoreError, match="SlowDown"):
        afteraction.verify(store="s3://bucket")


def test_the_parquet_client_retries_a_slowdown_too(objects):
    objects.meddle = lambda *_: "throttle" if len(objects.requests) <= 4 else None
    assert read_with_both_clients() == (b"text", b"text")


def test_both_clients_follow_a_profile_and_its_renewed_keys(objects, tmp_path, monkeypatch):
    issued, used = tmp_path / "issued.json", set()
    (tmp_path / "config").write_text(
        f"[profile work]\nregion = eu-west-1\ncredential_process = {sys.executable} -m json.tool {issued}\n"
    )
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_REGION"):
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "none"))
    monkeypatch.setenv("AWS_PROFILE", "work")
    objects.meddle = lambda method, path, headers: used.add(
        re.search(r"Credential=(\w+)/\d+/([\w-]+)", headers["Authorization"]).groups()
    )
    for key, minutes in (("expiring", 5), ("renewed", 60)):
        expiry = (datetime.now(UTC) + timedelta(minutes=minutes)).isoformat()
        issued.write_text(json.dumps({"Version": 1, "AccessKeyId": key, "SecretAccessKey": "s", "Expiration": expiry}))
        used.clear()
        assert (read_with_both_clients(), used) == ((b"text", b"text"), {(key, "eu-west-1")})


def test_a_file_is_not_lost_to_a_writer_that_tidies_up_as_another_brings_it(bucket, monkeypatch):
    def bring():
        with Store(bucket) as store, writing(store) as transaction, transaction.workspace() as space:
            space.publish(evidence=[space.keep_bytes(b"shared")])
            transaction.commit(Change("score", evidence={sha256}))

    def remove_late(storage, names):
        if name in names:
            # The last check is over. The other writer goes as far as it can before the file is deleted.
            bringing.append(pool.submit(bring))
            servers.wait_for(lambda: is_waiting.is_set() or bringing[0].done())
        remove(storage, names)

    remove, bringing, is_waiting = s3.Bucket.remove, [], threading.Event()
    with Store(bucket, create=True) as store, ThreadPoolExecutor(1) as pool:
        with pytest.raises(KeyboardInterrupt), writing(store) as failing, failing.workspace() as space:
            sha256 = space.keep_bytes(b"shared")
            space.publish(evidence=[sha256])
            raise KeyboardInterrupt
        name = layout.evidence_name(sha256)
        assert store.vault.read(sha256) == b"shared"
        writers = s3.Bucket.writers
        monkeypatch.setattr(s3.Bucket, "writers", lambda storage: writers(storage) | {failing.writer: False})
        monkeypatch.setattr(s3.Bucket, "remove", remove_late)
        clocks = {"time": s3.time.time, "monotonic": s3.time.monotonic}
        monkeypatch.setattr(s3, "time", SimpleNamespace(sleep=lambda _: is_waiting.set(), **clocks))
        garbage.collect(store, "tidier", (), ())
        bringing[0].result()
    found = afteraction.verify(store=bucket)
    assert (found.faults, found.commits) == ((), 1)
