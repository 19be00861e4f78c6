"""Real servers on loopback, for tests and benchmarks: SeaweedFS as S3, and a proxy that counts and spoils requests."""

import http.client
import json
import os
import shutil
import socket
import subprocess
import threading
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

BUCKET = "episodes"
KEYS = {"accessKey": "made-up", "secretKey": "made-up-too"}


def find_weed():
    return shutil.which("weed") or shutil.which("weed", path="/opt/seaweedfs/bin")


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def free_ports(count):
    with ExitStack() as cleanup:
        sockets = [cleanup.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in sockets]


def s3_variables(port):
    """An explicit endpoint and keys, so that no default credential chain is asked."""
    return {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": KEYS["accessKey"],
        "AWS_SECRET_ACCESS_KEY": KEYS["secretKey"],
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


@contextmanager
def seaweed(folder):
    """Runs an S3 server with one empty bucket, and gives its port."""
    identity = {"name": "tests", "credentials": [KEYS], "actions": ["Admin", "Read", "Write", "List"]}
    Path(folder, "s3.json").write_text(json.dumps({"identities": [identity]}))
    names = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    command = [find_weed(), "server", "-s3", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3.ip.bind=127.0.0.1"]
    command += [f"-dir={folder}", f"-s3.config={folder}/s3.json", "-s3.port.iceberg=0", "-master.telemetry=false"]
    command += ["-volume.max=64", "-master.volumeSizeLimitMB=256", "-volume.minFreeSpace=0", "-master.raftHashicorp"]
    command += [f"-{name}={port}" for name, port in ports.items()]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, cwd=folder) as server:
        try:
            wait_for(lambda: _has_made_bucket(ports["s3.port"]))
            yield ports["s3.port"]
        finally:
            server.kill()


def _has_made_bucket(port):
    from pyarrow import fs

    os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        keys = {"access_key": KEYS["accessKey"], "secret_key": KEYS["secretKey"], "region": "us-east-1"}
        client = fs.S3FileSystem(endpoint_override=f"http://127.0.0.1:{port}", allow_bucket_creation=True, **keys)
        client.create_dir(BUCKET)
        with client.open_output_stream(f"{BUCKET}/ready") as file:
            file.write(b"yes")
        return True
    return False


class Meddler(ThreadingHTTPServer):
    """Passes requests on to a port. `meddle(method, path, headers)` may answer `throttle`, `cut` or `lose reply`."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.target = port
        self.requests = []
        self.meddle = lambda method, path, headers: None

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Clients are killed in mid-request on purpose."""


class _Relay(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.command, self.path))
        fate = self.server.meddle(self.command, self.path, self.headers)
        if fate == "throttle":
            error = b"<Error><Code>SlowDown</Code><Message>Reduce your request rate.</Message></Error>"
            return self.answer(503, [("Content-Length", str(len(error)))], b"" if self.command == "HEAD" else error)
        if fate != "cut":
            with closing(http.client.HTTPConnection("127.0.0.1", self.server.target)) as onward:
                onward.request(self.command, self.path, body, dict(self.headers))
                reply = onward.getresponse()
                status, headers, data = reply.status, reply.getheaders(), reply.read()
            if fate == "approve":
                return self.answer(200, [("Content-Length", "0"), ("ETag", '"0"')], b"")
            if fate != "lose reply":
                return self.answer(status, headers, data)
        self.close_connection = True
        return None

    def answer(self, status, headers, data):
        self.send_response_only(status)
        for name, value in headers:
            is_chunked = name.lower() == "transfer-encoding"
            self.send_header(*(("Content-Length", str(len(data))) if is_chunked else (name, value)))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_PUT = do_POST = do_HEAD = do_DELETE = relay

    def log_message(self, *_):
        """It would only fill the test's output."""
