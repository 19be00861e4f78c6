"""Seals, rosters and the watched inbox."""

import json
import logging
import queue
import shutil
import stat
import threading
import time

import pytest

import afteraction
from afteraction.pipelines.intake.inbox import Inbox
from afteraction.pipelines.pool import Pool
from tests.support import json_lines, query, simulate


@pytest.fixture
def sealed(tmp_path):
    episode, public = simulate(tmp_path / "in"), afteraction.keygen(tmp_path / "key")
    afteraction.seal(episode.folder, key=tmp_path / "key")
    return episode, public


def test_only_a_trusted_seal_is_accepted(sealed, tmp_path):
    (episode, public), store = sealed, tmp_path / "store"
    stranger, unsealed = afteraction.keygen(tmp_path / "other"), simulate(tmp_path, seed=2)
    assert "not trusted" in afteraction.score(episode.folder, store=store, trust=stranger)[0].reason
    assert "not sealed" in afteraction.score(unsealed.folder, store=store, trust=public)[0].reason
    archive = shutil.make_archive(tmp_path / "a", "zip", episode.folder)
    assert afteraction.score(archive, store=store, trust=[stranger, public])[0].passed
    assert query(store, "SELECT len(sealed_by) FROM episodes") == [(44,)]
    assert stat.S_IMODE((tmp_path / "key").stat().st_mode) == 0o600
    with pytest.raises(afteraction.UsageError, match="never overwritten"):
        afteraction.keygen(tmp_path / "key")


@pytest.mark.parametrize(
    ("harm", "named"),
    [
        (lambda episode: episode.adb(9, "id"), "phone/logcat.txt was changed"),
        (lambda episode: episode.set(agent="me"), "episode.json was changed"),
        (lambda episode: episode.append("phone/after/mmssms.db-wal", "x"), "phone/after/mmssms.db-wal was added"),
        (lambda episode: (episode.folder / "phone/getevent.txt").unlink(), "phone/getevent.txt is missing"),
        (
            lambda e: (p := e.folder / "seal.json").write_text(p.read_text().replace("getevent", "x")),
            "seal.json was changed",
        ),
    ],
)
def test_a_broken_seal_is_rejected_and_names_the_file(sealed, harm, named):
    harm(sealed[0])
    with pytest.raises(afteraction.BundleRejected, match=f"its seal is broken: {named}"):
        sealed[0].verdict()


def write_roster(path, *entries):
    path.write_text("\n".join(map(json.dumps, entries)))
    return path


def test_a_roster_outranks_the_bundle_and_counts_what_never_arrived(tmp_path):
    episode, store = simulate(tmp_path, "T11"), tmp_path / "store"
    listed = {
        "task": "T11",
        "agent": "entrant",
        "params": episode.manifest["params"] | {"signature_number": "+15550123"},
    }
    roster = write_roster(
        tmp_path / "roster", listed | {"episode_id": episode.id}, listed | {"episode_id": "held-back"}
    )
    assert afteraction.score(episode.set(task="T15", params={}).folder, store=store, roster=roster)[0].score == 0.6
    assert (
        "the roster has no episode"
        in afteraction.score(simulate(tmp_path).folder, store=store, roster=roster)[0].reason
    )
    assert afteraction.rebuild(store=store).diff.episodes == ()
    (row,) = afteraction.report(store=store)
    assert (row.group, row.judged, row.missing, row.mean_score) == ({"agent": "entrant"}, 2, 1, (0.3, 0.3))
    assert afteraction.verify(store=store).ok


def test_an_episode_stored_with_its_own_answer_key_does_not_pass_for_a_listed_one(store, tmp_path):
    entry = {
        "episode_id": "T11-honest-1",
        "task": "T11",
        "params": {"recipient": "+15550101", "signature_number": "+15550102"},
    }
    (result,) = afteraction.score(
        simulate(tmp_path, "T11").folder, store=store, roster=write_roster(tmp_path / "r", entry)
    )
    assert "another task or answer key" in result.reason
    with pytest.raises(afteraction.UsageError, match=r"T11-honest-1: params\.recipient is missing"):
        afteraction.score(tmp_path, store=store, roster=write_roster(tmp_path / "r", entry | {"params": {}}))


def test_watch_waits_for_a_copy_to_finish_and_batches_a_burst(tmp_path):
    inbox, store, stop, results = tmp_path / "inbox", tmp_path / "store", threading.Event(), queue.Queue()
    inbox.mkdir()
    with open(shutil.make_archive(tmp_path / "slow", "zip", simulate(tmp_path).folder), "rb") as archive:  # noqa: PTH123
        data = archive.read()
    (inbox / "slow.zip").write_bytes(data[:900])
    for seed in (2, 3):
        simulate(tmp_path, seed=seed).folder.rename(inbox / f"burst{seed}")
    watcher = threading.Thread(
        target=lambda: [*map(results.put, afteraction.watch(inbox, store=store, settle_s=0.1, stop=stop))]
    )
    watcher.start()
    try:
        assert [results.get(timeout=90).episode_id for _ in range(2)] == ["T01-honest-2", "T01-honest-3"]
        time.sleep(0.3)
        (inbox / "slow.zip").write_bytes(data)
        assert results.get(timeout=90).passed
    finally:
        stop.set()
        watcher.join()
    assert query(store, "SELECT run, count(*) FROM verdicts GROUP BY 1 ORDER BY 1") == [(1, 2), (2, 1)]


def test_watch_catches_up_after_a_restart_and_sets_rejections_aside(sealed, cli, tmp_path):
    (episode, public), inbox = sealed, tmp_path / "in"
    command = ["watch", inbox, "--store", tmp_path / "store", "--trust", public, "--once", "--settle", "0", "--json"]
    assert [line["status"] for line in json_lines(cli(*command).out)] == ["scored"]
    unsealed = simulate(inbox, seed=2)
    (inbox / "link").symlink_to(simulate(tmp_path / "private", seed=3).folder)
    done = cli(*command)
    assert (done.code, [line["status"] for line in json_lines(done.out)]) == (1, ["rejected"] * 2)
    assert "not sealed" in (inbox / f"rejected/{unsealed.folder.name}.reason.txt").read_text()
    assert "it is a link" in (inbox / "rejected/link.reason.txt").read_text()
    assert ((inbox / "rejected" / unsealed.folder.name / "episode.json").exists(), episode.folder.exists()) == (
        True,
        True,
    )


def test_watch_copes_with_a_long_name_a_file_named_like_a_stores_and_a_nested_link(tmp_path):
    inbox = tmp_path / "inbox"
    simulate(inbox).append("store.json", "{}")
    (inbox / f"{'x' * 250}.zip").write_text("junk")
    (inbox / "more").mkdir()
    (inbox / "more/link").symlink_to(simulate(tmp_path / "private", seed=2).folder)
    results = afteraction.watch(inbox, store=tmp_path / "store", settle_s=0, once=True)
    assert sorted(result.status for result in results) == ["rejected", "rejected", "scored"]


@pytest.mark.parametrize(("manifest", "is_due"), [("", False), ('{"format": 1, "ta', False), ('{"format": 1,}', True)])
def test_a_half_written_manifest_is_waited_for_and_a_faulty_one_is_not(tmp_path, manifest, is_due):
    upload = simulate(tmp_path).folder
    (upload / "episode.json").write_text(manifest)
    with Pool() as pool:
        assert Inbox(tmp_path, settle_s=0, patience_s=600, pool=pool).ready() == ([upload] if is_due else [])


def test_watch_waits_while_the_roster_is_half_written(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr("afteraction.api.watching._LOOK_EVERY_S", 0.05)
    inbox, roster = tmp_path / "inbox", tmp_path / "roster.jsonl"
    whole = "\n".join(json.dumps({"episode_id": f"T01-honest-{seed}", "task": "T01", "params": {}}) for seed in (1, 2))
    roster.write_text(whole)
    simulate(inbox)
    results = afteraction.watch(inbox, store=tmp_path / "store", roster=roster, settle_s=0)
    assert next(results).passed
    roster.write_text(whole[:-9])
    simulate(inbox, seed=2)
    monkeypatch.setattr(logging.getLogger("afteraction.api.watching"), "filters", [lambda _: roster.write_text(whole)])
    assert (next(results).episode_id, "uploads wait" in caplog.text) == ("T01-honest-2", True)
    results.close()


def test_a_folder_of_links_to_bundles_is_scored(tmp_path):
    (tmp_path / "runs").mkdir()
    (tmp_path / "runs/link").symlink_to(simulate(tmp_path).folder)
    assert afteraction.score(tmp_path / "runs", store=tmp_path / "store")[0].passed
