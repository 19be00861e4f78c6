"""A runner may run any step twice, or twice at once, and any write may fail, before or after it takes effect."""

import errno
import itertools
import os
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import afteraction
from afteraction.pipelines import batch
from afteraction.pipelines.commit import commit
from afteraction.pipelines.intake.locations import BundleLocation
from afteraction.pipelines.jobs.amend import amend_job
from afteraction.pipelines.jobs.rescore import RescoreJob
from afteraction.pipelines.jobs.score import ScoreJob, is_small
from afteraction.pipelines.jobs.stored import Terms
from afteraction.pipelines.pool import no_tick
from afteraction.pipelines.run import in_this_process, run
from afteraction.warehouse.commits import begin_writing, writing
from afteraction.warehouse.storage import storage_at
from afteraction.warehouse.storage.folder import Folder
from afteraction.warehouse.store import Store
from tests.support import query, simulate, upload

STORED = "T11-honest-1"


@pytest.fixture(params=["score", "rescore", "rebuild", "amend"])
def job_for(request, tmp_path):
    """Given a store, gives a job that adds one verdict to it, and the job's items."""
    bundle = BundleLocation(str(simulate(tmp_path, "T15").folder))

    def make(store):
        if request.param == "score":
            return ScoreJob(store=str(store)), [bundle]
        if request.param == "amend":
            with Store(store) as opened:
                amendment = afteraction.Amendment(episode_id=STORED, action="disqualify", author="a", reason="r")
                return amend_job(opened, [amendment]), [STORED]
        return RescoreJob(store=str(store), terms=Terms(afresh=True, rebuild=request.param == "rebuild")), [STORED]

    return make


def process_step(job, items):
    with Store(job.store) as store:
        writer = begin_writing(store, outlives_process=True)
    receipt = batch.process(job, items, writer, no_tick)
    receipt.writer = writer
    return [receipt]


def commit_step(job, receipts):
    with Store(job.store) as store, writing(store) as transaction:
        return commit(job, transaction, receipts, lambda lost: process_step(job, lost))


def retried(step, *arguments):
    try:
        return step(*arguments)
    except afteraction.StoreError:
        return step(*arguments)


def assert_committed_once(store):
    found = afteraction.verify(store=store)
    assert (found.faults, found.commits) == ((), 2)
    with Store(store) as opened:
        assert sorted(opened.read("verdict_history")["run"].to_pylist()) == [1, 1, 1, 1, 2]
        assert opened.read("episodes").num_rows == opened.verdicts().num_rows


def fail_once(monkeypatch, number):
    """Each write is two moments, before it and after. Raises at that one, and gives a list that then names it."""
    moments, failed = itertools.count(), []

    def hooked(name, real):
        def moment(when):
            if next(moments) == number:
                failed.append(f"{when} {name}")
                raise OSError(errno.EIO, os.strerror(errno.EIO))

        def call(*arguments, **options):
            moment("before")
            result = real(*arguments, **options)
            moment("after")
            return result

        return call

    for name in ("begin_writing", "write", "put", "create", "remove", "remove_writer"):
        monkeypatch.setattr(Folder, name, hooked(name, getattr(Folder, name)))
    return failed


def test_a_fault_at_any_write_and_a_retry_give_one_whole_commit(store, job_for, tmp_path, monkeypatch):
    faults = []
    for number in itertools.count():
        copy = shutil.copytree(store, tmp_path / f"store{number}")
        job, items = job_for(copy)
        with monkeypatch.context() as hooks:
            failed = fail_once(hooks, number)
            outcome = retried(commit_step, job, retried(process_step, job, items))
        assert (outcome.run, len(list(job.results(outcome)))) == (2, 1), failed
        assert_committed_once(copy)
        if not failed:
            break
        faults += failed
    assert {"before put", "after put", "before create", "after create", "after remove_writer"} <= set(faults)


def test_each_step_may_run_twice_at_once_and_again_later(any_store, job_for, monkeypatch):
    job, items = job_for(any_store)
    storage = type(storage_at(any_store))
    create, both_ready = storage.create, threading.Barrier(2, timeout=60)

    def together(self, name, *arguments):
        if name.startswith("log/"):
            both_ready.wait()
        return create(self, name, *arguments)

    with ThreadPoolExecutor(2) as threads, monkeypatch.context() as hooks:
        receipts, _ = threads.map(process_step, [job, job], [items, items])
        hooks.setattr(storage, "create", together)
        outcomes = list(threads.map(commit_step, [job, job], [receipts, receipts]))
    assert [outcome.run for outcome in (*outcomes, commit_step(job, receipts))] == [2, 2, 2]
    assert_committed_once(any_store)


def test_a_writer_that_fails_removes_nothing_and_a_later_one_tidies_up(any_store, tmp_path, monkeypatch):
    storage = storage_at(any_store)
    before = storage.entries("evidence").keys()

    def refuse(*_):
        raise OSError(errno.EIO, os.strerror(errno.EIO))

    with monkeypatch.context() as hooks, pytest.raises(afteraction.StoreError):
        hooks.setattr("afteraction.warehouse.commits.Transaction.commit", refuse)
        afteraction.score(simulate(tmp_path, "T15").folder, store=any_store)
    assert (storage.entries("evidence").keys() > before, afteraction.verify(store=any_store).ok) == (True, True)
    tomorrow = time.time() + 90_000
    monkeypatch.setattr(time, "time", lambda: tomorrow)
    afteraction.compact(store=any_store)
    assert (storage.entries("evidence").keys(), storage.entries("staging")) == (before, {})


def test_a_receipt_holds_no_verdict_and_lost_work_goes_back_to_the_workers(store):
    dealt = []

    def workers(job, items, writer, tick):
        receipts = in_this_process(job, items, writer, tick)
        assert [(receipt.judgements, len(receipt.results)) for receipt in receipts] == [([], 1)]
        dealt.append(list(items))
        if len(dealt) == 1:
            afteraction.rebuild(store=store, select=afteraction.Selection(tasks="T11"))
        return receipts

    run(RescoreJob(store=str(store), terms=Terms(afresh=True)), ["T01-honest-1", STORED], workers)
    assert dealt == [["T01-honest-1", STORED], [STORED]]
    assert query(store, "SELECT run, count(*) FROM verdict_history GROUP BY 1 ORDER BY 1") == [(1, 4), (2, 1), (3, 2)]


def test_of_two_batches_with_one_episode_the_earlier_bundle_is_kept(store, tmp_path):
    first = simulate(tmp_path / "a", "T15").folder
    second = simulate(tmp_path / "b", "T15", "idle").set(episode_id="T15-honest-1").folder
    items = [
        BundleLocation(str(path), place) for place, path in enumerate([first, second, simulate(tmp_path, "T07").folder])
    ]
    job = ScoreJob(store=str(store))
    outcome = commit_step(job, process_step(job, items[1:]) + process_step(job, items[:1]))
    assert [result.status for result in job.results(outcome)] == ["scored", "rejected", "scored"]
    assert query(store, "SELECT count(*), count(DISTINCT episode_id) FROM verdict_history") == [(6, 6)]
    assert afteraction.verify(store=store).ok


def test_scoring_a_missing_file_makes_no_store(tmp_path):
    (result,) = afteraction.score(tmp_path / "none.zip", store=tmp_path / "store")
    assert (result.status, list(tmp_path.iterdir())) == ("rejected", [])


def test_scoring_what_is_missing_from_s3_makes_no_store(bucket, tmp_path):
    results = afteraction.score([f"{bucket}/none.zip", f"{bucket}/none/"], store=tmp_path / "store")
    assert [result.status for result in results] == ["rejected", "rejected"]
    assert not (tmp_path / "store").exists()
    (tmp_path / "packed").mkdir()
    shutil.make_archive(tmp_path / "packed/one", "zip", simulate(tmp_path, "T07").folder)
    upload(tmp_path / "packed", bucket)
    (result,) = afteraction.score(f"{bucket}/one.zip", store=tmp_path / "store")
    assert query(tmp_path / "store", "SELECT episode_id FROM episodes") == [(result.episode_id,)]


def test_archives_of_unknown_size_are_not_taken_for_small_work():
    urls = ["s3://runs/1.zip", "s3://runs/2.zip"]
    assert not is_small([BundleLocation(url) for url in urls])
    assert is_small([BundleLocation(url, weight=1000) for url in urls])
