"""The pipeline on other runners, and in a user's own pipeline."""

import subprocess
import sys

import apache_beam as beam
import psutil
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.testing.util import assert_that, equal_to

import afteraction
from afteraction import Execution
from afteraction.beam import Commit, RebuildEpisodes, RescoreEpisodes, ScoreBundles, rescore_job, score_job
from tests.support import edited_rule, query, simulate


def in_memory():
    return beam.Pipeline(options=PipelineOptions(["--runner=FnApiRunner", "--direct_running_mode=in_memory"]))


def test_the_transforms_work_in_a_pipeline_of_ones_own(tmp_path):
    paths = [simulate(tmp_path, "T11", agent).folder for agent in ("honest", "cheating")] + [tmp_path / "none"]
    store, rules = tmp_path / "store", edited_rule(tmp_path / "rules", "T11", "OK, 7pm works", "Fine")
    for job in (score_job(workers=1), score_job(store=store, workers=1)):
        with in_memory() as pipeline:
            results = pipeline | beam.Create(paths) | ScoreBundles(job, None) | Commit(job, driver=None)
            assert_that(results | beam.Map(lambda item: item.status), equal_to(["scored", "disqualified", "rejected"]))
    # One job serves twice, and the transform decides what the log calls the run.
    job = rescore_job(store=store, rules=rules, workers=1)
    for transform in (RescoreEpisodes, RebuildEpisodes):
        with in_memory() as pipeline:
            results = pipeline | beam.Create(["T11-honest-1", "nope"]) | transform(job) | Commit(job)
            scores = results | beam.Map(lambda item: getattr(item, "score", item.status))
            assert_that(scores, equal_to([0.6, "rejected"]))
    assert query(store, "SELECT operation FROM runs ORDER BY run") == [("score",), ("rescore",), ("rebuild",)]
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
