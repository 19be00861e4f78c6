import os
import shutil
import signal
import subprocess
import sys
import tarfile

import pytest
import zstandard

import afteraction
from afteraction import Execution
from tests.servers import wait_for
from tests.support import json_lines, query, run_cli, simulate, write_rules

READER = """
import os, signal
from afteraction.collectors.batches import Record, batches
from afteraction.schemas.sources import SourceKind
from afteraction.schemas.times import from_iso

KIND = SourceKind("diary", "A line for each entry", __name__)

def looks_like(source):
    return source.path.suffix == ".diary"

def read(source, notes):
    print("a reader that prints", flush=True)
    time, _, text = source.path.read_text().partition(" ")
    if text == "crash":
        os.kill(os.getpid(), signal.SIGKILL)
    if text == "hang":
        signal.pause()
    return batches([Record(f"{source.name}:1", "diary.entry", text, device_time=from_iso(time))], notes)
"""


def installed(site, name, code):
    """The environment in which a reader is installed through its entry point."""
    (site / f"{name}-1.dist-info").mkdir(parents=True)
    (site / f"{name}-1.dist-info/METADATA").write_text(f"Name: {name}\nVersion: 1\n")
    (site / f"{name}-1.dist-info/entry_points.txt").write_text(f"[afteraction.sources]\n{name} = {name}:KIND\n")
    (site / f"{name}.py").write_text(code)
    return os.environ | {"PYTHONPATH": os.pathsep.join([str(site), *filter(None, sys.path)])}


def with_diary(episode, text):
    (episode.folder / "a.diary").write_text(f"2026-10-14T15:00:09Z {text}")
    return episode.set(sources=[*episode.manifest["sources"], {"kind": "diary", "device": "phone", "path": "a.diary"}])


def test_a_reader_from_an_entry_point_works_and_its_crash_costs_one_bundle(tmp_path):
    environment = installed(tmp_path / "site", "diary", READER)
    for seed, text in enumerate(("calm", "crash", "quiet")):
        with_diary(simulate(tmp_path / "bundles", seed=seed), text)
    done = run_cli("score", tmp_path / "bundles", "--store", tmp_path / "store", "--json", env=environment)
    results = json_lines(done.stdout)
    assert (done.returncode, [result["status"] for result in results]) == (1, ["scored", "rejected", "scored"])
    assert "crashed the worker" in results[1]["reason"]
    entries = query(tmp_path / "store", "SELECT message FROM events WHERE source = 'diary' AND in_window ORDER BY 1")
    assert entries == [("calm",), ("quiet",)]


def test_a_runner_that_fails_is_a_plain_error_and_stores_nothing(store, tmp_path):
    with pytest.raises(afteraction.AfteractionError, match="the Nonesuch runner failed"):
        afteraction.score(simulate(tmp_path, "T15").folder, store=store, execution=Execution("Nonesuch"))
    assert afteraction.verify(store=store).commits == 1


OWN_TABLE = """
from dataclasses import dataclass
from afteraction.schemas.functions import Function
from afteraction.schemas.rows import Row
from afteraction.schemas.sources import SourceKind
from afteraction.schemas.times import from_iso

KIND = SourceKind("bank", "A line for each payment", __name__, ("payments",), functions=__name__)
FUNCTIONS = {"in_cents": Function({"amount": "DOUBLE"}, "BIGINT", "In cents.", lambda amount: round(amount * 100))}

@dataclass(kw_only=True)
class Payment(Row):
    table = "payments"
    noun = "payment"
    amount: float

    def is_effect(self):
        return True

def looks_like(source):
    return False

def read(source, notes):
    for number, line in enumerate(source.path.read_text().splitlines(), 1):
        time, amount = line.split()
        yield Payment(ref=f"{source.name}:{number}", key=line, device_time=from_iso(time), amount=float(amount))
"""
PAYING = """
    task: pay
    title: Pay
    milestones:
      - id: paid
        title: Paid
        weight: 100
        needs: [bank]
        exists: SELECT ref FROM payments WHERE is_new AND in_cents(amount) = 950
"""


def test_a_reader_declares_its_own_table_function_and_effect(tmp_path):
    environment = installed(tmp_path / "site", "bank", OWN_TABLE)
    episode = simulate(tmp_path, agent="idle").set(task="pay")
    (episode.folder / "bank.txt").write_text("2026-10-14T15:00:09Z 9.50")
    episode.set(sources=[*episode.manifest["sources"], {"kind": "bank", "device": "phone", "path": "bank.txt"}])
    options = ("--store", tmp_path / "store", "--json")
    rules = write_rules(tmp_path / "rules", pay=PAYING)
    (verdict,) = json_lines(run_cli("score", episode.folder, "--rules", rules, *options, env=environment).stdout)
    assert (verdict["earned"], [item["rule"] for item in verdict["violations"]]) == (1, ["input-before-effect"])
    assert verdict["milestones"][0]["evidence"][0]["summary"] == "payment amount=9.5"
    assert json_lines(run_cli("sql", "SELECT amount FROM payments", *options, env=environment).stdout) == [
        {"amount": 9.5}
    ]


def test_watch_outlives_a_lone_upload_that_crashes_its_reader(tmp_path):
    environment = installed(tmp_path / "site", "diary", READER)
    with_diary(simulate(tmp_path / "inbox"), "crash")
    done = run_cli("watch", tmp_path / "inbox", "--once", "--settle", 0, "--store", tmp_path / "store", env=environment)
    assert (done.returncode, "crashed the worker" in done.stdout) == (1, True)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_ended_command_leaves_no_evidence_in_the_temporary_folder(tmp_path, ending):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    environment = installed(tmp_path / "site", "diary", READER) | {"TMPDIR": str(scratch)}
    archive = shutil.make_archive(tmp_path / "bundle", "zip", with_diary(simulate(tmp_path), "hang").folder)
    command = [sys.executable, "-m", "afteraction", "score", archive, "--store", tmp_path / "store"]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as scoring:
        scoring.stdout.readline()
        assert list(scratch.rglob("a.diary"))
        scoring.send_signal(ending)
    wait_for(lambda: not list(scratch.iterdir()), 30)


UNDER_A_CAP = """
import os, resource
# Arrow's own allocator reserves a gigabyte that it never touches, and the cap would count it.
os.environ.update(ARROW_DEFAULT_MEMORY_POOL="system", OPENBLAS_NUM_THREADS="1")
resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
from afteraction.cli import main
main()
"""


def test_bombs_are_refused_under_a_memory_cap(tmp_path):
    def capped(*arguments):
        command = [sys.executable, "-c", UNDER_A_CAP, *map(str, arguments), "--store", tmp_path / "store", "--json"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert done.stdout, done.stderr
        return done

    frame = zstandard.compress(b"a" * (64 << 20))
    episode = simulate(tmp_path)
    (episode.folder / "phone/logcat.txt").write_bytes(frame * 64)
    (episode.folder / "phone/getevent.txt").write_bytes(b"a" * (20 << 20))
    assert json_lines(capped("score", episode.folder).stdout)[0]["status"] == "inconclusive"
    reasons = " ".join(reason for (reason,) in query(tmp_path / "store", "SELECT reason FROM problems"))
    assert ("AFTERACTION_MAX_EXPANSION" in reasons, "AFTERACTION_MAX_LINE_BYTES" in reasons) == (True, True)

    member = tarfile.TarInfo("big")
    member.size = 4 << 30
    (tmp_path / "a.tar.zst").write_bytes(zstandard.compress(member.tobuf()) + frame * 64)
    assert "AFTERACTION_MAX_EXPANSION" in json_lines(capped("score", tmp_path / "a.tar.zst").stdout)[0]["reason"]
