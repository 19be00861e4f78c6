"""A commit happens whole or not at all, whenever its writer dies and whoever writes beside it."""

import errno
import os
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import afteraction
from afteraction.pipelines import batch
from afteraction.pipelines.run import in_this_process
from tests.support import edited_rule, json_lines, query, run_cli, simulate

WHOLE = """
    SELECT (SELECT count(*) FROM episodes), (SELECT count(*) FROM verdicts), (SELECT sum(score) FROM verdicts),
        (SELECT count(*) FROM events), (SELECT count(*) FROM messages)"""


@pytest.fixture(params=["score", "rescore", "compact", "watch"])
def operation(request, tmp_path, monkeypatch):
    # A child's writes would pass these tests' hooks by.
    monkeypatch.setattr("afteraction.api.watching.in_pool", lambda *_: in_this_process)
    bundle, rules = (
        simulate(tmp_path / "inbox", "T15").folder,
        edited_rule(tmp_path / "r", "T11", "OK, 7pm works", "Fine"),
    )
    return {
        "score": lambda store: afteraction.score(bundle, store=store),
        "rescore": lambda store: afteraction.rescore(store=store, rules=rules),
        "watch": lambda store: list(afteraction.watch(bundle.parent, store=store, settle_s=0, once=True)),
        "compact": lambda store: afteraction.compact(store=store),
    }[request.param]


def at_each_step(monkeypatch, store, act):
    """Calls `act` before each rename, link, removal and flush, with a name for that kind of step."""
    lock = threading.Lock()

    def hooked(name, real):
        def call(*arguments, **options):
            paths = [str(argument) for argument in arguments if str(argument).startswith(str(store))]
            if paths or name == "fsync":
                with lock:
                    act(f"{name} {paths[-1].removeprefix(str(store)).split('/')[1] if paths else ''}")
            return real(*arguments, **options)

        return call

    for name in ("replace", "link", "unlink", "fsync"):
        monkeypatch.setattr(os, name, hooked(name, getattr(os, name)))


def turning_points(steps):
    """The first and last of each run of like steps. Those between them leave the same kind of state."""
    return [n for n, step in enumerate(steps) if {step} != set(steps[max(0, n - 1) : n + 2]) or n == 0]


def test_a_writer_killed_at_any_step_leaves_a_whole_store_that_a_second_run_finishes(
    store, operation, monkeypatch, tmp_path
):
    before, steps = query(store, WHOLE), []

    def freeze(step):
        # A copy holds no locks, so it is the store exactly as a kill at this moment would leave it.
        shutil.copytree(store, tmp_path / f"killed{len(steps)}")
        steps.append(step)

    with monkeypatch.context() as hooks:
        at_each_step(hooks, store, freeze)
        operation(store)
    after = query(store, WHOLE)
    assert {"link log", "replace segments"} <= set(steps)
    for killed in (tmp_path / f"killed{number}" for number in turning_points(steps)):
        assert (afteraction.verify(store=killed).faults, query(killed, WHOLE) in (before, after)) == ((), True)
        operation(killed)
        assert (query(killed, WHOLE), list(killed.glob("staging/*"))) == (after, [])
        assert afteraction.verify(store=killed).ok


@pytest.mark.parametrize("failing", ["replace staging", "fsync ", "replace segments", "link log"])
def test_a_full_disk_is_a_clear_error_that_changes_nothing(store, operation, monkeypatch, failing):
    def fill(step):
        if step == failing:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    before, head = query(store, WHOLE), afteraction.verify(store=store).head
    with monkeypatch.context() as hooks, pytest.raises(afteraction.StoreError, match="No space left"):
        at_each_step(hooks, store, fill)
        operation(store)
    found = afteraction.verify(store=store)
    assert (found.faults, found.head, query(store, WHOLE)) == ((), head, before)
    operation(store)
    assert afteraction.verify(store=store).commits == 2


def test_a_writers_folder_that_goes_while_it_is_listed_does_not_stop_verify(store, monkeypatch):
    drafts = store / "staging" / "writer" / "drafts"
    drafts.mkdir(parents=True)
    scandir = os.scandir

    def removing_first(path):
        if str(path) == str(drafts):
            drafts.rmdir()
        return scandir(path)

    monkeypatch.setattr(os, "scandir", removing_first)
    assert afteraction.verify(store=store).ok
    assert not drafts.exists()


def test_a_real_kill_in_the_middle_of_a_batch(store, demo):
    bundles = sorted((demo / "bundles").glob("T0[237]-*"))
    with subprocess.Popen([sys.executable, "-m", "afteraction", "score", *bundles, "--store", store]) as writer:
        while writer.poll() is None and not any(store.glob("staging/*/*/*.zst")):
            time.sleep(0.01)
        writer.kill()
    assert (afteraction.verify(store=store).ok, query(store, "SELECT count(*) FROM episodes")) == (True, [(4,)])
    assert len(json_lines(run_cli("score", *bundles, "--store", store, "--json").stdout)) == 18
    assert list(store.glob("staging/*")) == []


def after_the_next_batch(monkeypatch, act):
    process = batch.process

    def overtaken(*arguments):
        receipt = process(*arguments)
        monkeypatch.setattr(batch, "process", process)
        act()
        return receipt

    monkeypatch.setattr(batch, "process", overtaken)


@pytest.mark.parametrize(("agent", "status"), [("honest", "scored"), ("idle", "rejected")])
def test_a_writer_that_is_overtaken_with_the_same_id_doubles_nothing(any_store, tmp_path, monkeypatch, agent, status):
    store = any_store
    first, second = (
        simulate(tmp_path / "a", "T15").set(),
        simulate(tmp_path / "b", "T15", agent).set(episode_id="T15-honest-1"),
    )
    after_the_next_batch(monkeypatch, lambda: afteraction.score(first.folder, store=store))
    results = afteraction.score([second.folder, simulate(tmp_path, "T07").folder], store=store)
    assert [result.status for result in results] == [status, "scored"]
    assert query(store, "SELECT count(*), count(DISTINCT episode_id) FROM verdict_history") == [(6, 6)]
    assert query(store, "SELECT count(*) FROM sent WHERE episode_id = 'T15-honest-1'") == [(1,)]
    assert afteraction.verify(store=store).ok


def test_an_amendment_made_during_a_rescoring_is_not_lost(any_store, monkeypatch):
    store = any_store
    amendment = afteraction.Amendment(episode_id="T01-honest-1", action="disqualify", author="a", reason="r")
    after_the_next_batch(monkeypatch, lambda: afteraction.amend(amendment, store=store))
    afteraction.rescore(store=store, afresh=True)
    assert query(store, "SELECT status, run FROM verdicts WHERE episode_id = 'T01-honest-1'") == [("disqualified", 3)]


def test_two_writers_a_compactor_and_a_reader_at_once(any_store, tmp_path):
    store = any_store
    bundles = [simulate(tmp_path, "T15", seed=seed).folder for seed in range(3)]

    def write(order):
        return [run_cli("score", bundle, "--store", store).returncode for bundle in order]

    with ThreadPoolExecutor(3) as pool:
        runs = [pool.submit(write, bundles), pool.submit(write, bundles[::-1])]
        runs.append(pool.submit(lambda: [run_cli("compact", "--store", store).returncode for _ in range(3)]))
        while not all(run.done() for run in runs):
            episodes, verdicts, *_ = query(store, WHOLE)[0]
            assert episodes == verdicts
    assert [run.result() for run in runs] == [[0, 0, 0]] * 3
    assert query(store, "SELECT count(*), count(DISTINCT episode_id) FROM verdict_history") == [(7, 7)]
    assert afteraction.verify(store=store).ok
