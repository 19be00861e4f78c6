"""A backup is a whole store, whatever happens to its source or to the process that makes it."""

import os
import shutil

import pytest

import afteraction
from tests.support import json_lines, query, simulate
from tests.warehouse.test_commits import WHOLE, at_each_step
from tests.warehouse.test_erasing import MARK, PRIVATE, amend, erase, holding, marked


def grow(store, folder, seed=0):
    """Adds two commits. The first names files that the second replaces."""
    afteraction.score(simulate(folder, "T15", seed=seed).folder, store=store)
    assert afteraction.compact(store=store).run


def files(store):
    return {
        path.relative_to(store) for name in ("evidence", "segments", "log") for path in store.glob(f"{name}/**/*.*")
    }


def test_a_second_backup_copies_what_is_new_and_drops_what_was_replaced(store, tmp_path, cli):
    target = tmp_path / "copy"
    (first,) = json_lines(cli("backup", target, "--store", store, "--json").out)
    assert first["head"] == afteraction.verify(store=store).head
    assert "Copied 0 files and 0 commits" in cli("backup", target, "--store", store).out
    grow(store, tmp_path)
    new = files(store) - files(target)
    second = afteraction.backup(target, store=store)
    assert (second.commits_copied, second.files_copied, files(target)) == (2, len(new) - 2, files(store))
    assert afteraction.verify(store=target, head=first["head"]).faults == ()
    assert query(target, WHOLE) == query(store, WHOLE)


def test_commits_and_compaction_during_a_backup_do_not_reach_it(store, tmp_path, monkeypatch):
    monkeypatch.setattr("afteraction.warehouse.backups._BATCH_FILES", 4)
    before, head = query(store, WHOLE), afteraction.verify(store=store).head

    def write_meanwhile(done, total):
        if done <= 8:
            grow(store, tmp_path, seed=done)

    made = afteraction.backup(tmp_path / "copy", store=store, progress=write_meanwhile)
    found = afteraction.verify(store=made.target)
    assert (found.faults, found.head, query(made.target, WHOLE)) == ((), head, before)
    assert afteraction.backup(made.target, store=store).commits_copied == 4
    assert (afteraction.verify(store=made.target).faults, query(made.target, WHOLE)) == ((), query(store, WHOLE))


def test_an_erasure_is_carried_over_and_a_kill_at_any_step_leaves_a_whole_backup(store, tmp_path, monkeypatch):
    target, steps, link = tmp_path / "copy", [], os.link
    afteraction.score(marked(tmp_path, 1), store=store)
    amend(store, PRIVATE, "disqualify", f"it says {MARK}")
    earlier = afteraction.backup(target, store=store).head
    assert {name.split("/")[0] for name in holding(target)} >= {"evidence", "segments", "log"}
    erase(store)

    def freeze(step):
        # One of each kind of step will do, but for the log's.
        if step != "fsync " and (step not in steps or step.endswith("log")):
            shutil.copytree(
                target, tmp_path / f"killed{len(steps)}", copy_function=link, ignore=shutil.ignore_patterns("locks")
            )
            (tmp_path / f"killed{len(steps)}/locks").mkdir()
            steps.append(step)

    with monkeypatch.context() as hooks:
        at_each_step(hooks, target, freeze)
        later = afteraction.backup(target, store=store).head
    assert (holding(target), files(target)) == (set(), files(store))
    assert (target / "store.json").read_text() == (store / "store.json").read_text()
    heads = set()
    for killed in tmp_path.glob("killed*"):
        found = afteraction.verify(store=killed)
        assert found.faults == ()
        heads.add(found.head)
        afteraction.backup(killed, store=store)
        assert (files(killed), list(killed.glob("staging/*"))) == (files(store), [])
        assert not any(MARK in path.read_text() for path in killed.glob("*/*.json"))
    assert heads == {earlier, later}


def test_an_erasure_during_a_backup_stops_it_and_the_next_one_succeeds(store, tmp_path):
    target = tmp_path / "copy"
    afteraction.score(marked(tmp_path, 1), store=store)
    with pytest.raises(afteraction.StoreError, match="during the backup"):
        afteraction.backup(target, store=store, progress=lambda done, total: done == total and erase(store))
    afteraction.backup(target, store=store)
    assert (afteraction.verify(store=target).faults, holding(target)) == ((), set())


def test_a_target_that_holds_anything_else_is_refused(store, tmp_path):
    other, written, home = tmp_path / "other", tmp_path / "written", tmp_path / "bundles"
    afteraction.score(simulate(home, "T15").folder, store=other)
    afteraction.backup(written, store=store)
    afteraction.compact(store=written)
    refusals = {other: "different store", written: "written to", home: "other files", store / "in": "inside it"}
    for target, cause in refusals.items():
        before = files(target)
        with pytest.raises(afteraction.AfteractionError, match=cause):
            afteraction.backup(target, store=store)
        assert files(target) == before


@pytest.mark.parametrize("folder", ["evidence", "segments"])
def test_damage_does_not_spread(store, tmp_path, folder):
    damaged = min(store.glob(f"{folder}/**/*.*"))
    damaged.write_bytes(damaged.read_bytes() + b"!")
    with pytest.raises(afteraction.StoreError, match=f"{damaged.name} was changed"):
        afteraction.backup(tmp_path / "copy", store=store)
    found = afteraction.verify(store=tmp_path / "copy")
    assert (found.faults, found.commits) == ((), 0)


def test_to_s3_and_back(store, bucket, tmp_path):
    afteraction.backup(bucket, store=store)
    grow(store, tmp_path)
    assert afteraction.backup(bucket, store=store).commits_copied == 2
    afteraction.backup(tmp_path / "restored", store=bucket)
    assert (afteraction.verify(store=bucket).faults, files(tmp_path / "restored")) == ((), files(store))
