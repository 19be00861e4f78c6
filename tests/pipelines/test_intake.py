import io
import os
import shutil
import stat
import tarfile
import zipfile
from contextlib import suppress
from pathlib import Path

import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

import afteraction
from afteraction import BundleRejected
from afteraction.pipelines.intake.bundles import open_bundle
from afteraction.pipelines.intake.locations import bundles_at
from tests.support import query, simulate


def packed(folder, form, top=False):
    root, base = (folder.parent, folder.name) if top else (folder, ".")
    archive = Path(shutil.make_archive(f"{folder}-{form}-{top}", form.replace("zst", ""), root, base))
    if form == "zsttar":
        archive.with_suffix(".tar.zst").write_bytes(zstandard.compress(archive.read_bytes()))
        return archive.with_suffix(".tar.zst")
    return archive


def refusal(path):
    with pytest.raises(BundleRejected) as refused, open_bundle(path):
        pass
    return str(refused.value)


def test_the_same_bundle_however_packed_is_stored_once(tmp_path):
    folder, store = simulate(tmp_path).folder, tmp_path / "store"
    forms = [packed(folder, form, top) for form in ("zip", "gztar", "zsttar") for top in (False, True)]
    (folder / ".DS_Store").write_text("clutter")
    verdicts = afteraction.score([folder, *forms], store=store) + afteraction.score(forms[0], store=store)
    assert verdicts == [verdicts[0]] * 8
    assert query(store, "SELECT (SELECT count(*) FROM episodes), count(*), max(run) FROM verdict_history") == [
        (1, 1, 1)
    ]
    assert afteraction.verify(store=store).ok


def test_one_bad_bundle_never_stops_the_others(tmp_path):
    good, other = simulate(tmp_path / "a"), simulate(tmp_path / "b", agent="idle")
    clash = simulate(tmp_path / "c", agent="sloppy").set(episode_id=good.id)
    unknown = simulate(tmp_path / "d", seed=2).set(task="T99")
    override = simulate(tmp_path / "e", seed=3).set(params={"reply": "anything"})
    paths = [good.folder, clash.folder, tmp_path / "nowhere", unknown.folder, override.folder, other.folder]
    results = afteraction.score(paths, store=tmp_path / "store")
    assert [result.status for result in results] == ["scored", *["rejected"] * 4, "scored"]
    for result, cause in zip(
        results[1:5], ("other content", "no such file", "no task 'T99'", "no param 'reply'"), strict=True
    ):
        assert cause in result.reason
    assert query(tmp_path / "store", "SELECT body FROM sent") == [("On my way",)]
    assert afteraction.verify(store=tmp_path / "store").ok


def test_a_folder_is_searched_for_bundles(tmp_path):
    folder = simulate(tmp_path / "runs" / "deep").folder
    archive = packed(folder, "zip")
    (tmp_path / "runs" / "notes.txt").touch()
    assert sorted(bundles_at(tmp_path / "runs")) == [folder, archive]


def test_an_empty_listed_folder_is_evidence_and_a_dropped_one_is_not(tmp_path):
    episode = simulate(tmp_path, "T20")
    (episode.folder / "mac/before/Invoices/.keep").unlink()
    assert episode.verdict().score == 1
    (episode.folder / "mac/before/Invoices").rmdir()
    assert episode.verdict().status == "inconclusive"


def test_scoring_leaves_a_folder_untouched(tmp_path):
    folder = simulate(tmp_path, "T05").folder
    before = {path: path.stat().st_mtime_ns for path in folder.rglob("*")}
    afteraction.score_bundle(folder)
    assert {path: path.stat().st_mtime_ns for path in folder.rglob("*")} == before


def zipped(tmp_path, *members):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members:
            archive.writestr(name, data)
    return tmp_path / "a.zip"


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["../out"], "has '..'"),
        (["a\\..\\..\\out"], "has '..'"),
        (["/tmp/out"], "absolute"),
        (["a/b", "a//b"], "twice"),
        (["a", "a/b"], "twice"),
        (["a/" * 70 + "b"], "AFTERACTION_MAX_NESTING"),
        (["notes.txt"], "no episode.json"),
    ],
)
def test_unsafe_names_are_refused(tmp_path, names, cause):
    assert cause in refusal(zipped(tmp_path, *((name, "x") for name in names)))


def test_a_link_in_a_zip_is_refused(tmp_path):
    link = zipfile.ZipInfo("link")
    link.external_attr = stat.S_IFLNK << 16
    assert "link or a device" in refusal(zipped(tmp_path, (link, "elsewhere")))


@pytest.mark.parametrize("kind", [tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.CHRTYPE, tarfile.FIFOTYPE])
def test_links_and_devices_in_a_tar_are_refused(tmp_path, kind):
    member = tarfile.TarInfo("odd")
    member.type, member.linkname = kind, "elsewhere"
    with tarfile.open(tmp_path / "a.tar.gz", "w:gz") as archive:
        archive.addfile(member, io.BytesIO())
    assert "link or a device" in refusal(tmp_path / "a.tar.gz")


@pytest.mark.parametrize("form", ["zip", "gztar", "zsttar"])
@pytest.mark.parametrize("kept", [0.5, 0.999])
def test_an_archive_that_is_cut_short_is_refused(tmp_path, form, kept):
    archive = packed(simulate(tmp_path).folder, form)
    archive.write_bytes(archive.read_bytes()[: int(archive.stat().st_size * kept)])
    assert "damaged" in refusal(archive)


def test_a_folder_may_not_link_out_or_hold_a_pipe(tmp_path):
    folder = simulate(tmp_path).folder
    (tmp_path / "private").write_text("x")
    (folder / "inside").symlink_to("episode.json")
    (folder / "outside").symlink_to(tmp_path / "private")
    assert "'outside' is a link" in refusal(folder)
    (folder / "outside").unlink()
    os.mkfifo(folder / "pipe")
    assert "'pipe' is a device, pipe or socket" in refusal(folder)


@pytest.mark.parametrize("limit", ["ARCHIVE_BYTES", "UNPACKED_BYTES", "FILES", "MANIFEST_BYTES"])
def test_each_limit_names_its_variable(tmp_path, monkeypatch, limit):
    archive = packed(simulate(tmp_path).folder, "zip")
    monkeypatch.setenv(f"AFTERACTION_MAX_{limit}", "3")
    assert f"AFTERACTION_MAX_{limit}" in refusal(archive)


@given(start=st.integers(0, 9000), length=st.integers(1, 3000), patch=st.binary(max_size=4))
def test_any_damage_to_a_zip_is_a_rejection_or_harmless(demo, tmp_path_factory, start, length, patch):
    archive = Path(shutil.make_archive(tmp_path_factory.mktemp("zip") / "a", "zip", demo / "bundles/T01-idle-1"))
    data = archive.read_bytes()
    archive.write_bytes(data[: start % len(data)] + patch + data[start % len(data) + length :])
    with suppress(BundleRejected), open_bundle(archive) as bundle:
        assert bundle.manifest.episode_id == "T01-idle-1"
