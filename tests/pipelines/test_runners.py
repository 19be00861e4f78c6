"""The pipeline on other runners, and in a user's own pipeline."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

import apache_beam as beam
import psutil
import pytest
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.testing.util import assert_that, equal_to

import afteraction
from afteraction import Execution
from afteraction.beam import Commit, RebuildEpisodes, RescoreEpisodes, ScoreBundles, rescore_job, score_job
from tests.servers import wait_for
from tests.support import edited_rule, query, simulate, upload

# Gives a process a mount namespace in which the folder $0 is empty.
HIDING = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"']


def in_memory():
    return beam.Pipeline(options=PipelineOptions(["--runner=FnApiRunner", "--direct_running_mode=in_memory"]))


def test_the_transforms_work_in_a_pipeline_of_ones_own(tmp_path):
    paths = [simulate(tmp_path, "T11", agent).folder for agent in ("honest", "cheating")] + [tmp_path / "none"]
    store, rules = tmp_path / "store", edited_rule(tmp_path / "rules", "T11", "OK, 7pm works", "Fine")
    for job in (score_job(workers=1), score_job(store=store, workers=1)):
        with in_memory() as pipeline:
            results = pipeline | beam.Create(paths) | ScoreBundles(job) | Commit(job)
            assert_that(results | beam.Map(lambda item: item.status), equal_to(["scored", "disqualified", "rejected"]))
    for transform, rebuild in ((RescoreEpisodes, False), (RebuildEpisodes, True)):
        job = rescore_job(store=store, rules=rules, rebuild=rebuild, workers=1)
        with in_memory() as pipeline:
            results = pipeline | beam.Create(["T11-honest-1", "nope"]) | transform(job) | Commit(job)
            scores = results | beam.Map(lambda item: getattr(item, "score", item.status))
            assert_that(scores, equal_to([0.6, "rejected"]))
    assert query(store, "SELECT operation FROM runs ORDER BY run") == [("score",), ("rescore",), ("rebuild",)]
    assert afteraction.verify(store=store).ok


@pytest.fixture
def cluster(tmp_path, bucket):
    """A Dask scheduler and two workers on loopback. Each worker has its own empty folder in place of the test's."""
    distributed = pytest.importorskip("distributed", reason="the dask extra is not installed")
    if subprocess.run([*HIDING, tmp_path, "true"], check=False, capture_output=True).returncode:
        pytest.skip("this system allows no mount namespaces")
    found_at = tmp_path / "scheduler.json"
    local = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
    with ExitStack() as cleanup:

        def start(wrapper, *arguments):
            command = [*wrapper, sys.executable, "-m", "dask", *arguments, *local]
            environment = os.environ | {"TMPDIR": str(tmp_path)}
            process = cleanup.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL, env=environment))
            cleanup.callback(process.kill)
            return process

        start([], "scheduler", "--port", "0", "--scheduler-file", found_at)
        wait_for(lambda: found_at.exists() and found_at.read_text().endswith("}"))
        address = json.loads(found_at.read_text())["address"]
        workers = [start([*HIDING, tmp_path], "worker", address, "--nthreads", "1", "--no-nanny") for _ in range(2)]
        with distributed.Client(address) as client:
            client.wait_for_workers(2, timeout=120)
            assert list(client.run(os.path.exists, str(found_at)).values()) == [False, False]
        yield Execution("dask", address, workers=2), workers


def test_dask_needs_no_shared_disk_and_survives_a_killed_worker(demo, tmp_path, bucket, cluster):
    execution, workers = cluster
    names = sorted(bundle.name for bundle in (demo / "bundles").glob("T1[1-3]-*"))
    for name in names:
        upload(demo / "bundles" / name, f"{bucket}/runs/{name}")
    store = f"{bucket}/store"

    def busy():
        return [worker for worker in workers if psutil.Process(worker.pid).children()]

    with ThreadPoolExecutor(1) as pool:
        scoring = pool.submit(afteraction.score, f"{bucket}/runs", store=store, execution=execution)
        wait_for(lambda: scoring.done() or busy())
        busy()[0].kill()
    assert scoring.result() == [afteraction.explain(name, store=demo / "store").verdict for name in names]
    assert query(store, "SELECT count(*) FROM verdict_history") == [(len(names),)]
    rules = edited_rule(tmp_path / "rules", "T11", "OK, 7pm works", "Fine")
    for again, changed in ((partial(afteraction.rescore, rules=rules), True), (afteraction.rebuild, False)):
        result = again(store=store, execution=execution, select=afteraction.Selection(tasks="T11"))
        assert (result.judged, bool(result.diff.episodes)) == (6, changed)
    with pytest.raises(ValueError, match="No clients found"):
        pytest.importorskip("distributed").default_client()
    assert afteraction.verify(store=store).ok


JOB_SERVICE = """
import sys
from apache_beam.runners.portability.local_job_service import LocalJobServicer

class OnLoopback(LocalJobServicer):
    def get_bind_address(self):
        return "127.0.0.1"

    get_service_address = get_bind_address

print(OnLoopback().start_grpc_server(0), flush=True)
sys.stdin.read()
"""


def test_the_portable_runner_gives_the_local_verdicts(demo, tmp_path):
    bundles = sorted((demo / "bundles").glob("T1[12]-*"))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    with subprocess.Popen([sys.executable, "-c", JOB_SERVICE], **pipes) as service:
        try:
            endpoint = f"127.0.0.1:{int(service.stdout.readline())}"
            # Beam's other environments listen on every interface.
            options = (f"--job_endpoint={endpoint}", "--environment_type=beam:env:embedded_python:v1")
            execution = Execution("PortableRunner", workers=2, options=(*options, "--sdk_location=container"))
            verdicts = afteraction.score(bundles, store=tmp_path / "store", execution=execution)
            listening = [item for item in psutil.Process(service.pid).net_connections() if item.status == "LISTEN"]
        finally:
            service.kill()
    assert verdicts == [afteraction.explain(bundle.name, store=demo / "store").verdict for bundle in bundles]
    assert {item.laddr.ip.removeprefix("::ffff:") for item in listening} == {"127.0.0.1"}
