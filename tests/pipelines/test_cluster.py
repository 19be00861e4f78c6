"""Jobs on a real Dask cluster whose two workers share only an S3 server, and die in the middle of their work."""

import os
import threading
from contextlib import contextmanager

import pytest

import afteraction
from afteraction import Execution
from tests.cluster import Cluster, can_hide, kill_with_children
from tests.servers import Meddler
from tests.support import edited_rule, query, upload

distributed = pytest.importorskip("distributed", reason="the dask extra is not installed")


class WatchedCluster(Cluster):
    """Each worker reaches S3 through a proxy of its own, which shows when it writes."""

    def __init__(self, folder, s3_port):
        super().__init__(folder)
        self.s3_port = s3_port
        self.workers = {}
        # How many workers had begun a batch when one was killed.
        self.were_busy = 0

    def bring_up_to_two_workers(self):
        while len(self.workers) < 2:
            proxy = self.enter_context(Meddler(self.s3_port))
            self.workers[proxy] = self.add_worker(proxy.server_port)
        with self.client(workers=2) as client:
            sees_our_disk = client.run(os.path.exists, str(self.scheduler_file))
        assert list(sees_our_disk.values()) == [False, False]

    @contextmanager
    def losing_a_worker(self):
        """Kills the first worker that has sent a table of its batch, as it goes to write the next file."""
        self.bring_up_to_two_workers()
        first = threading.Lock()

        def fate_behind(proxy):
            def fate(method, path, headers):
                tables = [name for verb, name in proxy.requests[:-1] if verb == "PUT" and ".parquet" in name]
                is_midway = method == "PUT" and tables
                if is_midway and first.acquire(blocking=False):
                    self.were_busy = sum(bool(other.requests) for other in self.workers)
                    kill_with_children(self.workers.pop(proxy))
                    return "cut"
                return None

            return fate

        for proxy in self.workers:
            proxy.requests.clear()
            proxy.meddle = fate_behind(proxy)
        yield
        assert len(self.workers) == 1, "no worker was killed"


@pytest.fixture
def cluster(tmp_path, s3_port):
    if not can_hide(tmp_path):
        pytest.skip("this system allows no mount namespaces")
    with WatchedCluster(tmp_path, s3_port) as cluster:
        cluster.start_scheduler()
        yield cluster


def test_jobs_that_lose_a_worker_give_the_verdicts_of_a_local_run(demo, tmp_path, bucket, cluster):
    bundles = sorted((demo / "bundles").glob("T1[1-3]-*"))
    for bundle in bundles:
        upload(bundle, f"{bucket}/runs/{bundle.name}")
    rules = edited_rule(tmp_path / "rules", "T11", "OK, 7pm works", "Fine")
    local, remote = tmp_path / "store", f"{bucket}/store"
    on_dask = Execution("dask", cluster.address, workers=2)

    def verdicts(store):
        return [afteraction.explain(bundle.name, store=store).verdict for bundle in bundles]

    with cluster.losing_a_worker():
        scored = afteraction.score(f"{bucket}/runs", store=remote, execution=on_dask)
    assert cluster.were_busy == 2
    assert scored == afteraction.score(bundles, store=local) == verdicts(remote)
    assert query(remote, "SELECT count(*) FROM verdict_history") == [(len(bundles),)]

    with cluster.losing_a_worker():
        afteraction.rescore(store=remote, rules=rules, afresh=True, execution=on_dask)
    afteraction.rescore(store=local, rules=rules, afresh=True)
    assert verdicts(remote) == verdicts(local) != scored

    rebuilt = afteraction.rebuild(store=remote, execution=on_dask, select=afteraction.Selection(tasks="T11"))
    assert (rebuilt.judged, rebuilt.diff.episodes) == (6, ())
    assert query(remote, "SELECT operation FROM runs ORDER BY run") == [("score",), ("rescore",), ("rebuild",)]
    assert afteraction.verify(store=remote).ok
    with pytest.raises(ValueError, match="No clients found"):
        distributed.default_client()
