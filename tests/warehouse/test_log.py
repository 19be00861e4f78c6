"""The commit log, its writers and its check, on stores of a few bytes."""

import hashlib
import json
import shutil
from datetime import UTC, datetime
from pathlib import Path

import pytest

import afteraction
from afteraction.schemas.errors import StoreError
from afteraction.schemas.verdict import Amendment
from afteraction.schemas.version import VERSION
from afteraction.warehouse import integrity, layout, log
from afteraction.warehouse.checkpoints import read_checkpoint
from afteraction.warehouse.commits import Change, Overtaken, Transaction, begin_writing, writing
from afteraction.warehouse.log import Commit, Part, Retired, Segment, State
from afteraction.warehouse.results import Judgement
from afteraction.warehouse.storage.folder import Folder
from afteraction.warehouse.store import Store

NOON = datetime(2026, 1, 1, 12, tzinfo=UTC)


@pytest.fixture
def opened(tmp_path):
    with Store(tmp_path / "store", create=True) as store:
        yield store


def publish(transaction, data):
    with transaction.workspace() as space:
        sha256 = space.keep_bytes(data)
        space.publish(evidence=[sha256])
    return sha256


def add(store, data, **fields):
    """Commits one raw file."""
    with writing(store) as transaction:
        return transaction.commit(Change("score", evidence={publish(transaction, data)}, **fields))


def judged(transaction, *episodes, operation="score"):
    """A change that gives each episode a verdict, read at the commit that its store is at."""
    with transaction.workspace() as space:
        parts = space.write_results([Judgement({"episode_id": episode}) for episode in episodes], {"asked": "1"})
        space.publish(parts)
    return Change(operation, results=parts, read_at=dict.fromkeys(episodes, transaction.store.state.run))


def commit_file(store, number):
    return Path(store.location, layout.commit_name(number))


def rewrite(store, place, **fields):
    """Replaces a commit by one whose own digest is right."""
    commit, _ = log.read_commit(store.storage, place)
    commit_file(store, place).write_bytes(log.encode(commit.model_copy(update=fields)))


def faults(store, **options):
    return afteraction.verify(store=store.location, **options).faults


def draft(number, **fields):
    return Commit(number=number, previous=None, operation="score", at=NOON, scorer_version="1", **fields)


def amendment(episode, action):
    return Amendment(episode_id=episode, action=action, author="Ann", reason="asked")


def test_a_commit_is_two_lines_of_json_that_hold_its_digest():
    body = b'{"number":1,"previous":null,"operation":"score","at":"2026-01-01T12:00:00Z","scorer_version":"1"}'
    digest = f"sha256:{hashlib.sha256(body).hexdigest()}"
    data = log.encode(draft(1))
    assert data == b'{"commit":%s,\n"digest":"%s"}\n' % (body, digest.encode())
    assert log.decode(data, Commit) == (draft(1), digest)
    for place in range(len(data)):
        assert log.decode(data[:place] + b"~" + data[place + 1 :], Commit) is None, place
    assert log.decode(log.encode(Retired(run=1, at=NOON, names=())), Commit) is None


def test_the_state_is_the_sum_of_its_commits():
    rows, verdicts, merged = (Part(table="t", sha256=name, rows=1, memory_bytes=1) for name in "abc")
    first, second = Segment(id="first", parts=(rows,)), Segment(id="second", parts=())
    withdrawn, reinstated = amendment("e", "withdraw"), amendment("e", "reinstate")
    state = State()
    contents = {"segments": (first,), "results": (verdicts,), "amendments": (withdrawn,)}
    state.apply(draft(1, options={"roster": "x"}, remembered_rules="r", **contents), "one")
    assert (state.unindexed, state.live_names()) == ({"first", "b"}, {rows.name, verdicts.name})
    state.apply(draft(2, options={"roster": "y"}, amendments=(reinstated,)), "two")
    state.apply(draft(3, options={"roster": "x"}, segments=(second,), results=(merged,), retired=("first", "b")), "end")
    assert state == State(
        run=3,
        head="end",
        segments={"second": second},
        results={"c": merged},
        amendments={"e": [withdrawn, reinstated]},
        remembered_rules="r",
        rosters=["y", "x"],
        retired=[Retired(run=3, at=NOON, names=(rows.name, verdicts.name))],
        unindexed={"second", "c"},
    )


@pytest.mark.parametrize(
    ("place", "fields", "blamed"), [(1, {"operation": "amend"}, 2), (2, {"previous": None}, 2), (2, {"number": 3}, 2)]
)
def test_a_commit_that_was_replaced_by_a_sound_one_breaks_the_chain(opened, place, fields, blamed):
    add(opened, b"one")
    add(opened, b"two")
    rewrite(opened, place, **fields)
    (fault,) = faults(opened)
    assert fault.startswith(f"{commit_file(opened, blamed)} does not follow the commit before it")
    with pytest.raises(StoreError, match="does not follow"):
        Store(opened.location)


def test_verify_follows_the_chain_behind_a_checkpoint(opened):
    add(opened, b"one")
    add(opened, b"two")
    afteraction.compact(store=opened.location)
    assert faults(opened) == ()
    rewrite(opened, 1, operation="amend")
    (fault,) = faults(opened)
    assert "does not follow" in fault


def test_a_hole_in_the_log_is_not_taken_for_its_end(opened):
    add(opened, b"one")
    add(opened, b"two")
    commit_file(opened, 1).unlink()
    result = afteraction.verify(store=opened.location)
    assert (result.head, result.commits, result.files, len(result.faults)) == (None, 0, 0, 1)
    assert result.faults[0].startswith(f"{commit_file(opened, 1)} is missing")


def test_two_commits_that_land_during_a_read_are_no_hole(opened, monkeypatch):
    add(opened, b"one")
    add(opened, b"two")
    read, not_yet = opened.storage.read, [None]
    monkeypatch.setattr(opened.storage, "read", lambda name, **more: not_yet.pop() if not_yet else read(name, **more))
    assert [commit.number for commit, _ in log.commits_after(opened.storage, 0, None)] == [1, 2]


def test_a_damaged_commit_is_named(opened):
    add(opened, b"one")
    commit_file(opened, 1).write_bytes(b"{}")
    assert faults(opened)[0].startswith(f"{commit_file(opened, 1)} was changed")


def test_verify_knows_every_head_that_the_store_has_had(opened):
    add(opened, b"one")
    earlier = opened.state.head
    add(opened, b"two")
    head = json.loads(commit_file(opened, 2).read_text())["digest"]
    result = afteraction.verify(store=opened.location)
    assert (result.head, result.commits, result.files, result.faults) == (head, 2, 2, ())
    for kept in (head, earlier, f" {earlier.removeprefix('sha256:').upper()}\n"):
        assert faults(opened, head=kept) == ()
    for wrong, shown in ((head[:-1], head[:-1]), ("", "(empty)")):
        (fault,) = faults(opened, head=wrong)
        assert fault.startswith(f"no commit has the digest {shown}: history was rewritten")


def test_a_commit_holds_all_of_its_change(opened):
    fields = {"options": {"strict": True}, "remembered_rules": "r", "key": "k"}
    segment, withdrawn = Segment(id="s", parts=()), amendment("e", "withdraw")
    with writing(opened) as transaction:
        assert transaction.commit(Change("score")) is None
        assert transaction.commit(Change("score", segments=[segment])) == 1
        previous = opened.state.head
        change = Change("amend", evidence={"b", "a"}, retired=["s"], amendments=[withdrawn], **fields)
        assert transaction.commit(change) == 2
        assert transaction.commit(Change("score", evidence={"c"})) == 3
        assert transaction.committed_evidence == {"a", "b", "c"}
    first, second, _ = (commit for commit, _ in opened.history())
    assert (first.segments, second.at.tzinfo) == ((segment,), UTC)
    contents = {"evidence": ("a", "b"), "retired": ("s",), "amendments": (withdrawn,), **fields}
    assert second == Commit(
        number=2, previous=previous, operation="amend", at=second.at, scorer_version=VERSION, **contents
    )


@pytest.mark.parametrize(("operation", "runs"), [("score", [1, None]), ("compact", [None, None])])
def test_only_new_verdicts_are_given_their_commits_number(opened, operation, runs):
    with writing(opened) as transaction:
        transaction.commit(judged(transaction, "e", operation=operation))
    assert [part.run for part in opened.state.results.values()] == runs


def test_a_writer_that_loses_the_race_for_a_number_takes_the_next(opened, monkeypatch):
    create, rivals = opened.storage.create, [b"rival"]

    def create_too_late(*arguments):
        if rivals:
            with Store(opened.location) as other:
                add(other, rivals.pop())
        return create(*arguments)

    monkeypatch.setattr(opened.storage, "create", create_too_late)
    assert (add(opened, b"own"), opened.state.run, faults(opened)) == (2, 2, ())


def test_a_writer_is_overtaken_only_for_episodes_judged_since_it_read_them(opened):
    with writing(opened) as slow, Store(opened.location) as other, writing(other) as quick:
        slow.commit(judged(slow, "a", "b"))
        stale, unrelated = judged(slow, "a", "b"), judged(slow, "b", "c")
        other.refresh()
        quick.commit(judged(quick, "a"))
        with pytest.raises(Overtaken) as overtaken:
            slow.commit(stale)
        assert (overtaken.value.episodes, opened.state.run) == ({"a"}, 2)
        assert slow.commit(unrelated) == 3


def test_a_file_is_retired_only_once(opened):
    with writing(opened) as transaction:
        transaction.commit(judged(transaction, "e"))
        first, second = opened.state.results
        assert transaction.commit(Change("compact", retired=[first])) == 2
        with pytest.raises(Overtaken):
            transaction.commit(Change("compact", retired=[second, first]))


def test_a_second_try_finds_its_commit_by_its_key(opened):
    for data, key in ((b"one", "first"), (b"two", "second"), (b"three", None)):
        add(opened, data, key=key)
    retry = Transaction(opened, "retry")
    for key, after in (("first", 1), ("other", 0), (None, 0), ("first", 9)):
        assert retry.find_commit(key, after) is None
    assert (retry.find_commit("first", 0), retry.committed_evidence) == (1, {hashlib.sha256(b"one").hexdigest()})
    add(opened, b"four", key="last")
    assert (retry.find_commit("last", 3), retry.find_commit("last", 4)) == (4, None)


def test_a_store_that_gave_no_lease_is_not_written(opened):
    opened.close()
    with pytest.raises(StoreError, match="cannot be written"):
        begin_writing(opened)


def test_a_writer_that_cannot_begin_names_the_store(opened):
    staging = Path(opened.location, layout.STAGING)
    shutil.rmtree(staging)
    staging.touch()
    with pytest.raises(StoreError, match="write to the store") as refused:
        begin_writing(opened)
    assert str(refused.value).startswith(f"{opened.location}: cannot write to the store: ")


def test_a_writer_ends_with_its_process_unless_it_asks_not_to(opened):
    with Store(opened.location) as other:
        brief, lasting = begin_writing(other), begin_writing(other, outlives_process=True)
    assert opened.storage.writers() == {brief: False, lasting: True}


def abandon(place, data):
    """Leaves a raw file behind, as a writer does that dies before its commit."""
    with Store(place) as store:
        return publish(Transaction(store, begin_writing(store)), data)


def test_tidying_spares_what_a_running_writer_has_yet_to_commit(opened):
    with writing(opened) as running:
        change = judged(running, "e")
        change.evidence.add(publish(running, b"pending"))
        with Store(opened.location) as other:
            add(other, b"meanwhile")
        running.commit(change)
    assert faults(opened) == ()


def test_a_dead_writers_raw_file_stays_while_another_writer_may_count_on_it(opened):
    abandon(opened.location, b"shared")
    with writing(opened) as running:
        # The file is there already, so this writer neither copies it nor lists it as its own.
        sha256 = publish(running, b"shared")
        with Store(opened.location) as other:
            add(other, b"meanwhile")
        running.commit(Change("score", evidence={sha256}))
    assert (opened.vault.read(sha256), faults(opened)) == (b"shared", ())


def test_a_dead_writers_raw_file_goes_once_nobody_else_is_writing(opened):
    path = Path(opened.location, layout.evidence_name(abandon(opened.location, b"orphan")))
    assert path.exists()
    add(opened, b"later")
    assert (path.exists(), opened.storage.writers()) == (False, {})


@pytest.fixture
def checkpointed(opened):
    """A store with a raw file, two files of results, and a checkpoint with its index."""
    add(opened, b"one")
    with writing(opened) as transaction:
        transaction.commit(judged(transaction, "e", "d"))
    afteraction.compact(store=opened.location)
    return opened


@pytest.mark.parametrize("pattern", ["evidence/*/*", "segments/*", "index/*.parquet"])
def test_verify_names_a_file_that_differs_from_its_commit(checkpointed, pattern):
    remedy = "delete the folder `index`" if pattern.startswith("index") else "restore it from a backup"
    for path in Path(checkpointed.location).glob(pattern):
        data = path.read_bytes()
        path.write_bytes(b"other")
        (changed,) = faults(checkpointed)
        path.unlink()
        (missing,) = faults(checkpointed)
        path.write_bytes(data)
    assert changed.startswith(f"{path} was changed; {remedy}")
    assert missing.startswith(f"{path} is missing; {remedy}")


@pytest.mark.parametrize("fields", [{"remembered_rules": "other"}, {"index": ()}, None])
def test_verify_does_not_trust_the_checkpoint(checkpointed, fields):
    path = Path(checkpointed.location, layout.CHECKPOINT)
    checkpoint = read_checkpoint(checkpointed.storage)
    path.write_bytes(log.encode(checkpoint.model_copy(update=fields)) if fields else b"{}")
    (fault,) = faults(checkpointed)
    assert fault.startswith(f"{path} does not agree with the log" if fields else f"{path} was changed")


@pytest.mark.parametrize("name", ["log/00000000.json", "log/00000003.json.bak", "segments/x", "evidence/x", "x"])
def test_verify_names_a_file_that_no_commit_does(opened, name):
    add(opened, b"one")
    Path(opened.location, name).touch()
    assert faults(opened) == (f"{Path(opened.location, name)} was added: no commit names it",)


def test_verify_compares_the_checkpoint_with_its_own_commit_and_not_a_later_one(checkpointed):
    add(checkpointed, b"later")
    assert faults(checkpointed) == ()


def test_verify_is_not_misled_by_writers_that_work_meanwhile(opened, monkeypatch):
    add(opened, b"one")
    given_up = Path(opened.location, layout.SEGMENTS, "given-up")
    given_up.touch()
    entries = Folder.entries

    def entries_while_others_write(storage, folder):
        if folder == layout.STAGING and given_up.exists():
            given_up.unlink()
            add(opened, b"two")
        return entries(storage, folder)

    monkeypatch.setattr(Folder, "entries", entries_while_others_write)
    result = afteraction.verify(store=opened.location)
    assert (result.commits, result.faults) == (2, ())


def test_verify_counts_the_files_as_it_goes(opened):
    add(opened, b"one")
    add(opened, b"two")
    reported = []
    integrity.verify(opened.location, None, lambda done, total: reported.append((done, total)))
    assert reported == [(1, 2), (2, 2)]


def test_a_store_that_cannot_be_read_is_named_in_an_error(opened):
    marker = Path(opened.location, layout.MARKER)
    marker.unlink()
    marker.mkdir()
    with pytest.raises(StoreError) as refused:
        afteraction.verify(store=opened.location)
    assert str(refused.value).startswith(f"{opened.location}: cannot verify the store: ")
