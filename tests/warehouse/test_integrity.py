import json
import shutil
import stat

import pytest

import afteraction
from afteraction.warehouse.store import Store
from tests.support import ROOT, query, simulate

FIXTURES = ROOT / "tests" / "fixtures" / "format-1"


def flip(path, place=None):
    data = bytearray(path.read_bytes())
    data[len(data) // 2 if place is None else place] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize("pattern", ["evidence/*/*", "segments/*", "log/*"])
@pytest.mark.parametrize("harm", ["change", "extend", "remove", "add"])
def test_verify_names_a_changed_missing_or_added_file(store, pattern, harm):
    afteraction.rescore(store=store, afresh=True)
    assert afteraction.verify(store=store).ok
    path = min(store.glob(pattern))
    if harm == "change":
        flip(path)
    elif harm == "extend":
        path.write_bytes(path.read_bytes() + b"\0")
    elif harm == "remove":
        path.unlink()
    else:
        path = shutil.copy(path, path.with_name(f"x{path.name}"))
    (fault,) = afteraction.verify(store=store).faults
    assert str(path) in fault


def test_verify_sees_a_change_to_any_byte_of_a_packed_file(store):
    path = min(store.glob("evidence/*/*"), key=lambda path: path.stat().st_size)
    for place in range(12):
        flip(path, place)
        assert not afteraction.verify(store=store).ok, place
        flip(path, place)


def test_a_head_kept_elsewhere_proves_history_and_exposes_a_cut(store):
    first = afteraction.verify(store=store).head
    afteraction.rescore(store=store, afresh=True)
    second = afteraction.verify(store=store, head=first)
    assert (second.ok, second.head != first) == (True, True)
    (store / "log/00000002.json").unlink()
    assert "history was rewritten or cut" in afteraction.verify(store=store, head=second.head).faults[-1]


@pytest.mark.parametrize("name", ["T05-honest-1", "T20-cheating-1"])
def test_an_exported_bundle_is_the_original_and_scores_the_same(demo, tmp_path, name):
    def files(folder):
        return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    exported = afteraction.export_bundle(name, tmp_path / "out", store=demo / "store")
    assert files(exported) == files(demo / "bundles" / name)
    assert afteraction.score(exported, store=tmp_path / "new") == [
        afteraction.explain(name, store=demo / "store").verdict
    ]


def test_a_store_is_private_and_never_takes_over_a_folder(tmp_path):
    bundle = simulate(tmp_path).folder
    afteraction.score(bundle, store=tmp_path / "store")
    assert stat.S_IMODE((tmp_path / "store").stat().st_mode) == 0o700
    with pytest.raises(afteraction.StoreError, match="holds other files"):
        afteraction.score(bundle, store=bundle)


def test_a_newer_format_is_refused_by_name(store):
    (store / "store.json").write_text('{"format": 2}')
    with pytest.raises(afteraction.StoreError, match="store of format 2"):
        afteraction.sql("SELECT 1", store=store)


def test_compaction_keeps_every_row_and_spares_a_readers_files(store, tmp_path):
    afteraction.score(simulate(tmp_path, "T07").folder, store=store)
    everything = "SELECT (SELECT bit_xor(hash(e)) FROM events e), (SELECT bit_xor(hash(v)) FROM verdict_history v)"
    rows = query(store, everything)
    with Store(store) as reader:
        result = afteraction.compact(store=store)
        assert reader.read("episodes").num_rows == 5
    assert result.files_after < result.files_before
    assert afteraction.verify(store=store).ok
    assert afteraction.compact(store=store).run is None
    assert (len(list(store.glob("segments/*"))), query(store, everything)) == (result.files_after, rows)


def test_a_store_and_a_bundle_of_format_1_still_open(tmp_path):
    shutil.unpack_archive(FIXTURES / "store.tar.gz", tmp_path)
    store, expected = tmp_path / "store", json.loads((FIXTURES / "expected.json").read_text())
    assert afteraction.verify(store=store, head=expected["head"]).ok
    for table, count in expected["rows"].items():
        assert query(store, f"SELECT count(*) FROM {table}") == [(count,)], table
    scores = [tuple(pair) for pair in expected["scores"]]
    assert query(store, "SELECT episode_id, score FROM verdicts ORDER BY 1") == scores
    assert afteraction.explain("T11-cheating-1", store=store).verdict.waived
    afteraction.rescore(store=store, afresh=True)
    afteraction.rebuild(store=store)
    assert query(store, "SELECT episode_id, score FROM verdicts ORDER BY 1") == scores
    assert afteraction.score_bundle(FIXTURES / "bundle.zip").passed
