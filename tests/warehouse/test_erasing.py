"""After an erasure no file of the store holds the episode's text, and everything else still works."""

import base64
import io
import itertools
import json
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pyarrow.parquet as pq
import pytest
import zstandard
from fastapi.testclient import TestClient

import afteraction
from afteraction.pipelines.intake.locations import BundleLocation
from afteraction.pipelines.jobs.rescore import RescoreJob
from afteraction.pipelines.jobs.score import ScoreJob
from afteraction.pipelines.jobs.stored import Terms
from afteraction.pipelines.run import in_this_process, run
from afteraction.warehouse import commits, erasing, layout, log, purging
from afteraction.warehouse.storage import storage_at
from tests.pipelines.test_retries import fail_once, process_step
from tests.support import ROOT, query, simulate

MARK = "zqmark"
PRIVATE, OTHER = "T11-cheating-1", "T11-honest-1"
SCORES = "SELECT episode_id, run, status, score_min, score_max, earned FROM verdict_history ORDER BY ALL"


def holding(store, text=MARK):
    """The files of a store that hold some text, once they are unpacked."""
    storage, found = storage_at(store), set()
    for name in storage.entries(""):
        data = storage.read(name)
        if name.endswith(".zst"):
            data = zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True).read()
        elif name.endswith(".parquet"):
            data = repr(pq.ParquetFile(io.BytesIO(data)).read().to_pydict()).encode()
        if text.encode() in data:
            found.add(name)
    return found


def marked(folder, version):
    episode = simulate(folder, "T11", "cheating").set(labels={"user": MARK, "batch": "one"})
    picture = base64.b64encode(b"\x89PNG\r\n\x1a\n" + f"{MARK}{version}".encode()).decode()
    episode.adb(5, f"input text {MARK}{version}").with_steps((1, MARK))
    step = {"type": "step", "action": MARK, "screenshot": f"data:image/png;base64,{picture}"}
    (episode.folder / "steps.jsonl").write_text(json.dumps(step) + "\n")
    (episode.folder / f"{MARK}.txt").write_text(f"{MARK}{version}")
    return episode.folder


def amend(store, episode, action, reason):
    afteraction.amend(afteraction.Amendment(episode_id=episode, action=action, author="a", reason=reason), store=store)


def erase(store, episode=PRIVATE):
    return afteraction.erase(episode, reason="asked", author="dana", store=store, wait_s=0)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Marks in a bundle, the one that it replaced, an amendment, a roster and a run's options."""
    folder = tmp_path_factory.mktemp("marked")
    store, roster = folder / "store", folder / "roster.jsonl"
    other = simulate(folder, "T11").set(labels={"batch": "one"})
    entry = {"episode_id": PRIVATE, "task": "T11", "labels": {"user": MARK, "batch": "one"}}
    roster.write_text(json.dumps(entry | {"params": other.manifest.get("params", {})}) + "\n")
    afteraction.score([marked(folder / "old", 1), other.folder], store=store)
    amend(store, PRIVATE, "replace", f"it says {MARK}")
    afteraction.score(marked(folder, 2), store=store, roster=roster)
    afteraction.compact(store=store)
    afteraction.rescore(store=store, select=afteraction.Selection(labels={"user": MARK}), afresh=True)
    return folder


@pytest.fixture
def store(built, tmp_path):
    return shutil.copytree(built / "store", tmp_path / "store")


def test_no_file_holds_the_text_and_the_scores_stand(any_store, built, tmp_path):
    store = any_store
    # A writer that is killed leaves its files, and looks alive for a day.
    process_step(RescoreJob(store=str(store), terms=Terms(rebuild=True)), [PRIVATE])
    assert {name.split("/")[0] for name in holding(store)} == {"evidence", "segments", "log", "index"}
    head, scores = afteraction.verify(store=store).head, query(store, SCORES)
    other = afteraction.explain(OTHER, store=store)
    assert erase(store).episodes == (PRIVATE,)
    assert holding(store) == set()
    checked = afteraction.verify(store=store, head=head)
    assert (checked.faults, checked.redacted, checked.unfinished_erasures) == ((), (2, 3, 5), ())
    assert (query(store, SCORES), afteraction.explain(OTHER, store=store)) == (scores, other)
    verdict = afteraction.explain(PRIVATE, store=store, run=1).verdict
    assert (verdict.erased, verdict.erasure.author, verdict.erasure.reason) == (True, "dana", "asked")
    assert [(row.episodes, row.erased) for row in afteraction.report(store=store, by="batch")] == [(2, 1)]

    rebuilt = afteraction.rebuild(store=store, execution=afteraction.Execution(workers=1))
    assert (rebuilt.judged, rebuilt.failures, rebuilt.diff.episodes) == (1, {}, ())
    (again,) = afteraction.score(built / PRIVATE, store=store, roster=built / "roster.jsonl", strict=True)
    assert (again.erased, again.status) == (True, "disqualified")
    afteraction.compact(store=store)
    assert (holding(store), afteraction.verify(store=store, head=head).faults) == (set(), ())


def test_commands_and_pages_say_that_it_was_erased(store, cli, tmp_path):
    before = holding(store)
    assert (
        "Would erase 1 episode"
        in cli("erase", "--label", f"user={MARK}", "--reason", "r", "--dry-run", "--store", store).out
    )
    assert cli("erase", "--reason", "r", "--store", store).code == 2
    assert cli("erase", PRIVATE, "nobody", "--reason", "r", "--store", store).code == 1
    assert "No stored episode" in cli("erase", "--older-than", 9000, "--reason", "r", "--store", store).out
    assert holding(store) == before
    assert "Erased 1 episode" in cli("erase", "--label", f"user={MARK}", "--reason", "asked", "--store", store).out
    assert (holding(store), erase(store).already_erased) == (set(), (PRIVATE,))
    for command in (("explain", PRIVATE), ("report",), ("verify",)):
        assert "erased" in cli(*command, "--store", store).out
    refused = (("export", "bundle", PRIVATE, tmp_path / "out"), ("amend", PRIVATE, "--withdraw", "--reason", "r"))
    for command in (*refused, ("timeline", PRIVATE)):
        assert "was erased" in cli(*command, "--store", store).err
    assert afteraction.export_tables(tmp_path / "tables", store=store)["verdicts"] == 2
    with TestClient(afteraction.web_app(store=store), base_url="http://127.0.0.1", client=("127.0.0.1", 1)) as client:
        for page in ("/", "/episodes?status=erased", f"/episode?id={PRIVATE}", "/diff?before=1&after=3"):
            assert "erased" in client.get(page).raise_for_status().text


def test_a_shared_label_goes_with_the_last_episode_that_has_it(store):
    erase(store)
    erase(store, OTHER)
    assert query(store, "SELECT DISTINCT labels::VARCHAR FROM episodes") == [("{}",)]
    assert afteraction.verify(store=store).faults == ()


def test_a_fault_at_any_write_leaves_a_sound_store_and_a_second_try_finishes(store, tmp_path, monkeypatch):
    head = afteraction.verify(store=store).head
    for number in itertools.count():
        copy = shutil.copytree(store, tmp_path / f"store{number}")
        with monkeypatch.context() as hooks, suppress(afteraction.StoreError):
            failed = fail_once(hooks, number)
            erase(copy)
        assert afteraction.verify(store=copy, head=head).faults == (), failed
        erase(copy)
        checked = afteraction.verify(store=copy, head=head)
        assert (holding(copy), checked.faults, checked.unfinished_erasures, checked.commits) == (set(), (), (), 7)
        if not failed:
            break
    assert number > 20


KILLED_AT_A_WRITE = """
import itertools, os, signal, sys, afteraction
from afteraction.warehouse.storage.folder import Folder
write, calls = Folder.write, itertools.count()
Folder.write = lambda *given: write(*given) if next(calls) < 3 else os.kill(os.getpid(), signal.SIGKILL)
afteraction.erase(sys.argv[2], reason="asked", store=sys.argv[1])
"""


def test_a_killed_erasure_is_finished_by_two_that_run_at_once(store):
    head = afteraction.verify(store=store).head
    killed = subprocess.run([sys.executable, "-c", KILLED_AT_A_WRITE, store, PRIVATE], check=False)
    checked = afteraction.verify(store=store, head=head)
    assert (killed.returncode, checked.faults, checked.unfinished_erasures) == (-signal.SIGKILL, (), (6,))
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda _: erase(store, [PRIVATE, OTHER]), range(2)))
    checked = afteraction.verify(store=store, head=head)
    assert sorted(result.episodes for result in results) == [(), (OTHER,)]
    assert (holding(store), checked.faults, checked.unfinished_erasures) == (set(), (), ())


def test_no_answer_key_is_left(tmp_path):
    def key(number):
        return episode.manifest["params"] | {
            "invoices": [{"name": f"{MARK}{number}", "sha256": "c" * 64, "total": "1"}]
        }

    episode, store, roster = simulate(tmp_path, "T20"), tmp_path / "store", tmp_path / "roster.jsonl"
    episode_id = episode.set(params=key(1)).manifest["episode_id"]
    roster.write_text(json.dumps({"episode_id": episode_id, "task": "T20", "params": key(2)}))
    afteraction.score(episode.folder, store=store, roster=roster)
    amendment = afteraction.Amendment(episode_id=episode_id, action="params", author="a", reason="r", params=key(3))
    afteraction.amend(amendment, store=store)
    assert all(holding(store, f"{MARK}{number}") for number in (1, 2, 3))
    erase(store, episode_id)
    assert (holding(store), afteraction.verify(store=store).faults) == (set(), ())


def twin(built, tmp_path):
    """Another episode with the private one's files."""
    folder = shutil.copytree(built / PRIVATE, tmp_path / "twin")
    manifest = folder / "episode.json"
    manifest.write_text(manifest.read_text().replace(PRIVATE, "twin"))
    return folder


def erasing_meanwhile(store):
    def workers(*arguments):
        receipts = in_this_process(*arguments)
        erase(store)
        return receipts

    return workers


def test_a_writer_that_counted_on_an_erased_file_brings_it_again(any_store, built, tmp_path):
    run(ScoreJob(store=str(any_store)), [BundleLocation(str(twin(built, tmp_path)))], erasing_meanwhile(any_store))
    assert afteraction.verify(store=any_store).faults == ()
    assert (afteraction.export_bundle("twin", tmp_path / "out", store=any_store) / f"{MARK}.txt").exists()


def test_a_rescoring_under_way_does_not_bring_the_text_back(store):
    run(RescoreJob(store=str(store), terms=Terms(afresh=True)), [PRIVATE], erasing_meanwhile(store))
    assert (holding(store), afteraction.verify(store=store).faults) == (set(), ())


def test_a_file_that_becomes_shared_during_the_planning_is_kept(store, built, tmp_path, monkeypatch):
    plan, bundle = erasing.plan, twin(built, tmp_path)

    def overtaken(*arguments):
        planned = plan(*arguments)
        afteraction.score(bundle, store=store)
        return planned

    monkeypatch.setattr(erasing, "plan", overtaken)
    erase(store)
    assert afteraction.verify(store=store).faults == ()
    assert (afteraction.export_bundle("twin", tmp_path / "out", store=store) / f"{MARK}.txt").exists()


def test_a_shared_screenshot_goes_with_the_last_episode_that_has_it(store, built, tmp_path):
    afteraction.score(twin(built, tmp_path), store=store)
    ((screenshot,),) = query(store, "SELECT screenshot FROM steps WHERE episode_id = 'twin'")
    erase(store)
    assert (layout.evidence_name(screenshot) in holding(store), holding(store, f"{MARK}1")) == (True, set())
    erase(store, "twin")
    assert (holding(store), afteraction.verify(store=store).faults) == (set(), ())


def test_a_doomed_file_is_not_committed_while_its_erasure_is_unfinished(store, built, tmp_path, monkeypatch):
    monkeypatch.setattr(purging, "purge", lambda *_: None)
    monkeypatch.setattr(commits, "PURGE_WAIT_SECONDS", 0)
    erase(store)
    with pytest.raises(afteraction.StoreError, match="run that `afteraction erase` again"):
        afteraction.score(twin(built, tmp_path), store=store)


def test_a_commit_that_only_claims_to_be_redacted_fails_verification(store):
    erase(store)
    path = store / layout.commit_name(2)
    _, digest = log.decode(path.read_bytes(), log.Commit)
    path.write_bytes(log.framed_as_redacted(log.body_of(path.read_bytes()).replace(b'"amend"', b'"score"'), digest))
    assert "not by an erasure" in afteraction.verify(store=store).faults[0]


def test_a_store_of_the_first_release_can_be_erased_from(tmp_path):
    shutil.unpack_archive(ROOT / "tests/fixtures/format-1/store.tar.gz", tmp_path)
    store = tmp_path / "store"
    head, scores = afteraction.verify(store=store).head, query(store, SCORES)
    assert holding(store, "a fixture")
    erase(store)
    assert (holding(store, "a fixture"), query(store, SCORES)) == (set(), scores)
    assert afteraction.verify(store=store, head=head).faults == ()
    assert json.loads((store / "store.json").read_text())["format"] != 1
    assert afteraction.rescore(store=store).failures == {}
    assert query(store, "FROM measurements")
    erase(store, "T16-sloppy-1")
    assert (query(store, "FROM measurements"), afteraction.verify(store=store).faults) == ([], ())
