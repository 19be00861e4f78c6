import os
import subprocess
import sys
import tarfile

import pytest
import zstandard

import afteraction
from afteraction import Execution
from tests.support import json_lines, query, run_cli, simulate

READER = """
import os, signal
from afteraction.collectors.batches import Record, batches
from afteraction.schemas.sources import SourceKind
from afteraction.schemas.times import from_iso

KIND = SourceKind("diary", "A line for each entry", __name__)

def looks_like(source):
    return source.path.suffix == ".diary"

def read(source, notes):
    print("a reader that prints")
    time, _, text = source.path.read_text().partition(" ")
    if text == "crash":
        os.kill(os.getpid(), signal.SIGKILL)
    return batches([Record(f"{source.name}:1", "diary.entry", text, device_time=from_iso(time))], notes)
"""


def test_a_reader_from_an_entry_point_works_and_its_crash_costs_one_bundle(tmp_path):
    (tmp_path / "site/diary-1.dist-info").mkdir(parents=True)
    (tmp_path / "site/diary-1.dist-info/METADATA").write_text("Name: diary\nVersion: 1\n")
    (tmp_path / "site/diary-1.dist-info/entry_points.txt").write_text("[afteraction.sources]\ndiary = diary:KIND\n")
    (tmp_path / "site/diary.py").write_text(READER)
    for seed, text in enumerate(("calm", "crash", "quiet")):
        episode = simulate(tmp_path / "bundles", seed=seed)
        (episode.folder / "a.diary").write_text(f"2026-10-14T15:00:09Z {text}")
        episode.set(sources=[*episode.manifest["sources"], {"kind": "diary", "device": "phone", "path": "a.diary"}])
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path / "site"), *filter(None, sys.path)])}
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
