"""A Dask cluster on loopback, for tests and for `make cluster`, which starts an S3 server beside it."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from tests import servers

# Gives a process a mount namespace in which the folder $0 is empty.
HIDING = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"']
ON_LOOPBACK = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]


def can_hide(folder):
    try:
        return subprocess.run([*HIDING, folder, "true"], check=False, capture_output=True).returncode == 0
    except FileNotFoundError:
        return False


def kill_with_children(process):
    """Ends a worker as the loss of its machine would."""
    if process.poll() is None:
        parent = psutil.Process(process.pid)
        for member in [parent, *parent.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                member.kill()


class Cluster(ExitStack):
    """A scheduler, to which workers are added. Where the system allows, each sees an empty `folder` of its own."""

    def __init__(self, folder):
        super().__init__()
        self.folder = Path(folder)
        self.scheduler_file = self.folder / "scheduler.json"
        self.address = None

    def start_scheduler(self):
        self._start([], ["scheduler", "--port", "0", "--scheduler-file", self.scheduler_file], {})
        servers.wait_for(lambda: self.scheduler_file.exists() and self.scheduler_file.read_text().endswith("}"))
        self.address = json.loads(self.scheduler_file.read_text())["address"]

    def add_worker(self, s3_port):
        wrapper = [*HIDING, self.folder] if can_hide(self.folder) else []
        arguments = ["worker", self.address, "--nthreads", "1", "--no-nanny"]
        return self._start(wrapper, arguments, servers.s3_variables(s3_port))

    def client(self, workers):
        """A client, once that many workers have joined."""
        from distributed import Client

        client = Client(self.address, set_as_default=False)
        client.wait_for_workers(workers, timeout=120)
        return client

    def _start(self, wrapper, arguments, variables):
        command = [*wrapper, sys.executable, "-m", "dask", *arguments, *ON_LOOPBACK]
        environment = os.environ | variables | {"TMPDIR": str(self.folder)}
        process = self.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL, env=environment))
        self.callback(kill_with_children, process)
        return process


def main():
    if not servers.find_weed():
        sys.exit("the S3 server, SeaweedFS's `weed`, is not on PATH; install conda-forge's seaweedfs")
    stopped = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopped.set())
    with tempfile.TemporaryDirectory() as folder, servers.seaweed(folder) as s3_port, Cluster(folder) as cluster:
        cluster.start_scheduler()
        workers = [cluster.add_worker(s3_port) for _ in range(2)]
        cluster.client(workers=2).close()
        print(f"Two workers are up, as processes {workers[0].pid} and {workers[1].pid}. In another shell, run:\n")
        for name, value in servers.s3_variables(s3_port).items():
            print(f"export {name}={value}")
        store, runner = f"s3://{servers.BUCKET}/store", f"--runner dask --scheduler {cluster.address} --workers 2"
        print(f"afteraction score BUNDLES --store {store} {runner}")
        print("\nCtrl-C stops the cluster and deletes the store.", flush=True)
        stopped.wait()


if __name__ == "__main__":
    main()
