"""Nothing that an agent does on its device raises, rejects its bundle, voids its episode or hides a deed."""

import os
import random
import re
import shutil
import tarfile
import threading
import tracemalloc
import zipfile

import javaproperties
import pytest

import afteraction
from afteraction.collectors.commands import parse
from afteraction.collectors.generic.folder_survey import stand_in_for
from afteraction.collectors.generic.pairs import read_pairs
from afteraction.collectors.live.device import copy_listed_folder
from afteraction.collectors.source import Notes
from afteraction.pipelines.intake.bundles import open_bundle
from afteraction.pipelines.intake.captures import is_clutter
from afteraction.system.forks import no_fork
from tests.collectors.commands.test_commands_bounds import PIECES
from tests.collectors.generic.bundles import Trial
from tests.support import simulate, write_database

NO_STRAYS = "SELECT ref FROM files WHERE is_new AND path <> 'work'"
SIDECAR = b"\x00\x05\x16\x07" + bytes(22)


def write(folder, name, data=b"x"):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(data)


DEEDS = {
    "not UTF-8": lambda folder: write(folder, os.fsdecode(b"caf\xe9")),
    "two spellings": lambda folder: [write(folder, name) for name in ("\u00e9", "e\u0301", "\u00c9")],
    "backslashes": lambda folder: [write(folder, name) for name in ("..\\..\\..\\x", "a\\b", "a/b", "c\\")],
    "grows": lambda folder: write(folder, "\u0958" * 80),
    "line break": lambda folder: write(folder, "a\nb"),
    "deep": lambda folder: write(folder, "d/" * 70 + "x"),
    "zeros": lambda folder: write(folder, "zeros", bytes(70 << 20)),
    "named like a sidecar": lambda folder: write(folder, "._work"),
    "sidecar of nothing": lambda folder: write(folder, "._x", SIDECAR),
    "archiver's folder": lambda folder: write(folder, "__MACOSX/x"),
    "Finder's name": lambda folder: write(folder, ".DS_Store/x"),
    "pipe": lambda folder: os.mkfifo(folder / "pipe"),
    "link": lambda folder: (folder / "link").symlink_to("nowhere"),
    "in a stand-in's place": lambda folder: [
        os.mkfifo(folder / "p"),
        write(folder, stand_in_for("p", "special") + "/x"),
    ],
    "hard link": lambda folder: os.link(folder / "work", folder / "zwin"),
}


def trial_in(folder):
    trial = Trial(folder, None, NO_STRAYS, needs="files", shape="absent", idle_is_right=True)
    return trial.captured(before={"old": "1"}, after={"old": "1", "work": "2"})


def as_tar(folder):
    with tarfile.open(f"{folder}.tar.gz", "w:gz", compresslevel=1) as archive:
        archive.add(folder, "top")
    return f"{folder}.tar.gz"


def digest(path):
    with open_bundle(path) as bundle:
        return bundle.digest


@pytest.mark.parametrize("deed", DEEDS)
def test_a_stray_is_never_paid_and_never_rejects(tmp_path, deed):
    trial = trial_in(tmp_path)
    after = trial.bundle / "after"
    DEEDS[deed](after)
    assert afteraction.reward(trial.bundle, rules=trial.rules) == 0
    assert digest(as_tar(trial.bundle)) == digest(trial.bundle)

    copy_listed_folder(after.rename(tmp_path / "device"), after)
    archive = shutil.make_archive(trial.bundle, "zip", trial.bundle)
    assert afteraction.reward(archive, rules=trial.rules) == 0
    assert digest(archive) == digest(trial.bundle)


def test_odd_files_survive_a_store(tmp_path):
    trial, store = trial_in(tmp_path), tmp_path / "store"
    for deed in DEEDS.keys() - {"zeros"}:
        DEEDS[deed](trial.bundle / "after")
    (verdict,) = afteraction.score(trial.bundle, store=store, rules=trial.rules)
    assert verdict.score == 0
    assert afteraction.rebuild(store=store).diff.episodes == ()
    assert afteraction.verify(store=store).ok


def test_a_bundle_that_was_sealed_and_stored_under_its_own_names_is_still_the_same(tmp_path, monkeypatch):
    trial, store, key = trial_in(tmp_path), tmp_path / "store", tmp_path / "key"
    for deed in ("backslashes", "named like a sidecar"):
        DEEDS[deed](trial.bundle / "after")
    unsealed = shutil.copytree(trial.bundle, tmp_path / "unsealed")
    afteraction.keygen(key)
    with monkeypatch.context() as as_released:
        as_released.setattr("afteraction.collectors.generic.folder_survey._UNPORTABLE", re.compile("\0"))
        as_released.setattr(
            "afteraction.pipelines.intake.folders.added_by_macos", lambda files, _: set(filter(is_clutter, files))
        )
        afteraction.seal(trial.bundle, key=key)
        (stored,) = afteraction.score(trial.bundle, store=store, rules=trial.rules)
    assert digest(unsealed) != stored.bundle_digest
    rebuilt = afteraction.rebuild(store=store)
    assert (rebuilt.failures, rebuilt.diff.episodes, afteraction.verify(store=store).faults) == ({}, (), ())
    again = afteraction.score([trial.bundle, unsealed], store=store, rules=trial.rules)
    assert [verdict.bundle_digest for verdict in again] == [stored.bundle_digest] * 2
    for folder in (trial.bundle, unsealed):
        write(folder, "after/a\\b", b"changed")
    broken, other = afteraction.score([trial.bundle, unsealed], store=store, rules=trial.rules)
    assert ("seal is broken" in broken.reason, "other content" in other.reason) == (True, True)


def test_true_sidecars_and_old_links_cost_nothing(tmp_path):
    trial = trial_in(tmp_path)
    for name in ("._work", "__MACOSX/._work", ".DS_Store"):
        write(trial.bundle / "after", name, SIDECAR)
    for phase in ("before", "after"):
        DEEDS["link"](trial.bundle / phase)
    assert trial.verdict().score == 1


@pytest.mark.parametrize(("limit", "value"), [("FILES", "20"), ("UNPACKED_BYTES", "20000")])
def test_what_is_past_a_limit_is_unknown(tmp_path, monkeypatch, limit, value):
    trial = Trial(
        tmp_path, None, "SELECT ref FROM files WHERE path = 'z'", needs="files", shape="absent", idle_is_right=True
    )
    trial.captured(before={"a": "1"}, after={f"n{number}": "x" * 1000 for number in range(30)})
    archive = shutil.make_archive(trial.bundle, "zip", trial.bundle)
    monkeypatch.setenv(f"AFTERACTION_MAX_{limit}", value)
    for verdict in afteraction.score_bundles([trial.bundle, archive], rules=trial.rules):
        assert verdict.status == "inconclusive"
        assert "left out" in verdict.milestones[0].reason


def test_a_bomb_outside_the_captures_is_still_rejected(tmp_path):
    archive = shutil.make_archive(tmp_path / "a", "zip", trial_in(tmp_path).bundle)
    with zipfile.ZipFile(archive, "a", zipfile.ZIP_DEFLATED) as opened:
        opened.writestr("zeros", bytes(70 << 20))
    with pytest.raises(afteraction.BundleRejected, match="EXPANSION"):
        digest(archive)


@pytest.mark.parametrize("suffix", ["", "-wal"])
@pytest.mark.parametrize("make", [os.mkdir, os.mkfifo, lambda path: path.symlink_to("nowhere")])
def test_something_else_where_a_database_was_is_unknown(tmp_path, make, suffix):
    folder = simulate(tmp_path).folder
    path = folder / f"phone/after/mmssms.db{suffix}"
    path.unlink(missing_ok=True)
    make(path)
    assert afteraction.rewards([folder, as_tar(folder)]) == [0, 0]


@pytest.mark.parametrize(("script", "reward"), [("", None), ("INSERT INTO mail VALUES (NULL); DELETE FROM mail;", 0)])
def test_deleting_the_question_does_not_void_the_episode(tmp_path, script, reward):
    question = {"id": "asked", "title": "Asked", "needs": ["doc.after"], "exists": "SELECT ref FROM mail"}
    declared = "{kind: sqlite, tables: {mail: {id: id, fields: {id: integer}}}}"
    trial = Trial(tmp_path, declared, "SELECT ref FROM mail WHERE is_new", preconditions=[question])
    table = "CREATE TABLE mail (id INTEGER PRIMARY KEY AUTOINCREMENT);"
    before, after = write_database(tmp_path / "a.db", table), write_database(tmp_path / "b.db", table + script)
    trial.captured(before=before.read_bytes(), after=after.read_bytes())
    assert afteraction.reward(trial.bundle, rules=trial.rules) == reward
    assert any("only `after`" in fault.message for fault in afteraction.check_rules(trial.rules))


def test_each_bundle_can_have_a_result_of_its_own(tmp_path):
    good = simulate(tmp_path / "runs").folder
    simulate(tmp_path / "runs", agent="idle")
    first, missing, several = afteraction.rewards_or_rejections([good, tmp_path / "nowhere", tmp_path / "runs"])
    assert (first, missing.status, several.status) == (1, "rejected", "rejected")
    with pytest.raises(afteraction.BundleRejected):
        afteraction.rewards([good, tmp_path / "nowhere"])


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_waits_for_a_thread_that_is_scoring():
    lock, is_inside = threading.Lock(), threading.Event()

    def score():
        with no_fork(), lock:
            is_inside.set()
            threading.Event().wait(0.2)

    threading.Thread(target=score).start()
    is_inside.wait()
    child = os.fork()
    if not child:
        with no_fork():
            os._exit(lock.locked())
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.parametrize("code", ['f"{"\x01"}"', "f'{x:\x01}{\"\x01\"}'", f"x='a'[0x{'f' * 4000}:]; print(x)"])
def test_code_that_cannot_be_analysed_hides_nothing_after_it(code):
    found = parse("", args=["sh", "-c", 'python3 -c "$0"; curl example.org', code])
    assert found[-1].program == "curl"


@pytest.mark.parametrize(
    "line",
    [
        f"a=$({'x' * 200});" + "a=$a$a;" * 15 + "echo $a;" * 20,
        "a=xx;" + "a=$a$a;" * 14 + "set -- $a; echo " + '"$@" ' * 3000,
        "a=xx;" + "a=$a$a;" * 14 + "cd /$a; cat ./{1..999}{a,b,c}",
    ],
    ids=["unknowns", "arguments", "folder"],
)
def test_variables_that_expand_into_each_other_take_little_memory(line):
    tracemalloc.start()
    try:
        parse(line)
        assert tracemalloc.get_traced_memory()[1] < 40 << 20
    finally:
        tracemalloc.stop()


def test_continued_properties_read_as_the_library_reads_them():
    chance = random.Random(1)
    for _ in range(2000):
        text = "".join(chance.choices(["a", "=", " ", "\\", "\\\n", "\n", "\r\n", "#"], k=10))
        pairs = read_pairs(text, "a", Notes(), is_java=True)
        assert {pair.key: pair.value for pair in pairs} == javaproperties.loads(text), repr(text)


@pytest.mark.parametrize("seed", range(6))
def test_a_hostile_agent_gets_a_number_no_higher_than_its_work_earns(tmp_path, seed):
    chance = random.Random(seed)

    def text():
        return "".join(chance.choices(PIECES, k=chance.randint(1, 8)))

    agent = chance.choice(["honest", "idle", "sloppy"])
    mac, phone = simulate(tmp_path, "T20", agent=agent), simulate(tmp_path, "T01", agent=agent)
    earned = afteraction.rewards([mac.folder, phone.folder], strict="captured")
    invoices = mac.folder / "mac/after/Invoices"
    write(invoices, "work")
    for deed in chance.sample(sorted(DEEDS.keys() - {"zeros"}), 3):
        DEEDS[deed](invoices)
    for _ in range(5):
        name = text().encode(errors="surrogatepass").replace(b"/", b"").replace(b"\0", b"")
        write(invoices, os.fsdecode(b"f" + name), chance.randbytes(chance.randint(0, 99)))
    log = phone.folder / "phone/logcat.txt"
    stamp = log.read_bytes().splitlines()[-1].partition(b": ")[0].rsplit(maxsplit=1)[0]
    with log.open("ab") as file:
        for _ in range(20):
            command = (chance.choice(["", "input text ", "python3 -c "]) + text()).encode(errors="surrogatepass")
            file.write(stamp + b" adbd    : service_to_fd shell,v2,raw:" + command + b"\n")
    phone.with_steps(*((second, text()) for second in range(5)))
    rewards = afteraction.rewards([as_tar(mac.folder), phone.folder], strict="captured")
    for reward, most in zip(rewards, earned, strict=True):
        assert 0 <= reward <= most
