"""A store that grows by single uploads: its files, its checkpoints, and what other tools read of it."""

import os
import subprocess
import sys

import duckdb
import polars
import pytest

import afteraction
from afteraction.warehouse.storage.folder import Folder
from afteraction.warehouse.store import Store
from tests.support import edited_rule, query, simulate

UPLOADS = 20


def grow(store, tmp_path):
    episode = simulate(tmp_path, "T15")
    for number in range(UPLOADS):
        afteraction.score(episode.set(episode_id=f"upload-{number}").folder, store=store)


def test_single_uploads_are_merged_and_indexed_by_themselves(any_store, tmp_path):
    grow(any_store, tmp_path)
    with Store(any_store) as opened:
        assert len(opened.state.segments) <= UPLOADS // 2
        assert opened.state.run - opened.state.checkpoint_run < 16
    assert all(afteraction.explain(f"upload-{number}", store=any_store).verdict.passed for number in (0, UPLOADS - 1))
    assert query(any_store, "SELECT count(*), count(DISTINCT episode_id) FROM verdict_history") == [(24, 24)]
    assert afteraction.verify(store=any_store).faults == ()


def test_opening_reads_no_old_commit_and_a_retired_file_is_deleted_once(store, tmp_path, monkeypatch):
    removed, remove = [], Folder.remove
    monkeypatch.setattr(Folder, "remove", lambda folder, names: (removed.extend(names), remove(folder, names)))
    grow(store, tmp_path)
    assert len(removed) == len(set(removed)) > 0
    (store / "log/00000002.json").write_text("damaged")
    assert afteraction.explain("upload-0", store=store).verdict.passed
    assert not afteraction.verify(store=store).ok


@pytest.mark.parametrize("pattern", ["checkpoint.json", "*.parquet"])
def test_a_lost_checkpoint_or_index_costs_no_episode(store, tmp_path, pattern):
    grow(store, tmp_path)
    for path in (store / "index").glob(pattern):
        path.unlink()
    assert afteraction.explain("upload-3", store=store).verdict.passed
    assert afteraction.score(simulate(tmp_path, "T07").folder, store=store)[0].passed
    assert query(store, "SELECT count(*) FROM verdicts") == [(25,)]


def test_other_tools_read_exported_tables_by_name(store, tmp_path):
    afteraction.rescore(store=store, afresh=True)
    written = afteraction.export_tables(tmp_path / "out", store=store)
    assert (written["verdicts"], written["verdict_history"], written["steps"]) == (4, 8, 0)
    for name, rows in written.items():
        assert polars.read_parquet(tmp_path / f"out/{name}.parquet").height == rows
    plain = duckdb.sql(f"SELECT count(*), count(DISTINCT kind) FROM '{tmp_path}/out/events.parquet'").fetchall()
    assert plain == query(store, "SELECT count(*), count(DISTINCT kind) FROM events")


def test_a_dry_run_works_on_a_read_only_store(store, tmp_path):
    mounting = [
        "unshare",
        "--user",
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        'mount -o bind,ro "$0" "$0" && exec "$@"',
        store,
    ]
    if os.name == "nt" or subprocess.run([*mounting, "true"], check=False, capture_output=True).returncode:
        pytest.skip("this system allows no mount namespaces")
    rules = edited_rule(tmp_path / "rules", "T11", "OK, 7pm works", "Fine")
    command = [*mounting, sys.executable, "-m", "afteraction", "rescore", "--store", store, "--rules", rules]
    dry, real = (
        subprocess.run([*command, *more], capture_output=True, text=True, check=False) for more in (["--dry-run"], [])
    )
    assert (dry.returncode, "1 changed" in dry.stdout) == (0, True)
    assert (real.returncode, "cannot be written" in real.stderr) == (1, True)
