"""A store, bundles and exports on a real S3 server, and what goes wrong on the way there."""

import itertools
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest

import afteraction
from afteraction.warehouse.storage import storage_at
from tests import servers
from tests.support import edited_rule, json_lines, query, run_cli, simulate, upload

COUNTS = "SELECT (SELECT count(*) FROM episodes), (SELECT count(*) FROM verdict_history)"


@pytest.fixture
def meddler(s3_store, s3_port, monkeypatch):
    monkeypatch.setattr("botocore.retryhandler.random", SimpleNamespace(random=lambda: 0.01))
    with servers.Meddler(s3_port) as proxy:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{proxy.server_port}")
        yield proxy


def test_every_operation_gives_what_it_gives_in_a_folder(bucket, tmp_path):
    local = [
        simulate(tmp_path / "runs", task, agent).folder for task, agent in (("T04", "cheating"), ("T05", "honest"))
    ]
    shutil.make_archive(tmp_path / "runs/packed", "zip", simulate(tmp_path, "T11").folder)
    upload(tmp_path / "runs", f"{bucket}/runs")
    rules = edited_rule(tmp_path / "rules", "T11", "OK, 7pm works", "Fine")

    def story(bundles, store):
        verdicts = sorted(afteraction.score(bundles, store=store), key=lambda verdict: verdict.episode_id)
        changed = afteraction.rescore(store=store, rules=rules).diff
        rebuilt = afteraction.rebuild(store=store).diff
        afteraction.compact(store=store)
        explained = afteraction.explain(local[0].name, store=store)
        events = query(store, "SELECT count(*), bit_xor(hash(e)) FROM events e")
        return verdicts, changed, rebuilt, explained, events, afteraction.report(store=store)

    assert story(f"{bucket}/runs", f"{bucket}/store") == story(tmp_path / "runs", tmp_path / "store")
    assert afteraction.verify(store=f"{bucket}/store").ok
    assert afteraction.reward(f"{bucket}/runs/packed.zip") == afteraction.reward(f"{bucket}/runs/{local[1].name}") == 1


def test_the_command_line_writes_to_the_bucket_and_makes_no_folder(bucket, tmp_path):
    bundle = simulate(tmp_path / "runs").folder
    (verdict,) = json_lines(run_cli("score", bundle, "--store", bucket, "--json", cwd=tmp_path).stdout)
    assert run_cli("export", "bundle", verdict["episode_id"], f"{bucket}-out", "--store", bucket).returncode == 0
    assert afteraction.score_bundle(f"{bucket}-out").bundle_digest == verdict["bundle_digest"]
    assert run_cli("export", "tables", f"{bucket}-tables", "--store", bucket, cwd=tmp_path).returncode == 0
    assert "verdicts.parquet" in storage_at(f"{bucket}-tables").top_names()
    assert [path.name for path in tmp_path.iterdir()] == ["runs"]


def test_any_other_scheme_is_refused_by_name(tmp_path):
    done = run_cli("score", simulate(tmp_path).folder, "--store", "gs://bucket/store", cwd=tmp_path)
    assert (done.returncode, "gs:// is not supported" in done.stderr) == (2, True)


def test_verify_names_a_changed_object(s3_store):
    storage = storage_at(s3_store)
    name = min(storage.entries("segments"))
    storage.write(name, storage.read(name) + b"!", "")
    (fault,) = afteraction.verify(store=s3_store).faults
    assert name in fault


def test_sql_reaches_no_other_object(s3_store):
    name = min(storage_at(s3_store).entries("segments"))
    with pytest.raises(afteraction.QueryError):
        afteraction.sql(f"FROM read_parquet('{s3_store}/{name}')", store=s3_store)


def test_an_endpoint_that_ignores_conditional_writes_is_refused(s3_store, meddler, tmp_path):
    meddler.meddle = lambda method, path, headers: "approve" if headers.get("If-None-Match") else None
    with pytest.raises(afteraction.StoreError, match="ignores conditional writes"):
        afteraction.score(simulate(tmp_path, "T15").folder, store=s3_store)
    assert query(s3_store, COUNTS) == [(4, 4)]


@pytest.mark.parametrize("fate", ["throttle", "cut", "lose reply"])
def test_the_first_try_of_each_request_may_fail_and_one_commit_is_made(s3_store, meddler, tmp_path, fate):
    def spoil_first(method, path, _):
        return fate if meddler.requests.count((method, path)) == 1 else None

    meddler.meddle = spoil_first
    assert afteraction.score(simulate(tmp_path, "T15").folder, store=s3_store)[0].passed
    meddler.meddle = lambda *_: None
    found = afteraction.verify(store=s3_store)
    assert (found.faults, found.commits, query(s3_store, COUNTS)) == ((), 2, [(5, 5)])


@pytest.mark.parametrize(("folder", "stored"), [("/evidence/", 4), ("/segments/", 4), ("/log/", 5)])
def test_a_writer_killed_as_it_writes_leaves_a_whole_store(s3_store, meddler, tmp_path, folder, stored):
    bundle, writes = simulate(tmp_path, "T15").folder, itertools.count()
    with subprocess.Popen([sys.executable, "-m", "afteraction", "score", bundle, "--store", s3_store]) as writer:

        def kill_at_first(method, path, _):
            if method == "PUT" and folder in path and next(writes) == 0:
                writer.kill()

        meddler.meddle = kill_at_first
    servers.wait_for(lambda: query(s3_store, COUNTS) == [(stored, stored)])
    assert (writer.returncode, afteraction.verify(store=s3_store).faults) == (-9, ())
    assert afteraction.score(bundle, store=s3_store)[0].passed
    assert query(s3_store, COUNTS) == [(5, 5)]
