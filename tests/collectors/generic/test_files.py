import json
import shutil

import pytest

import afteraction
from afteraction.collectors.generic.folder_listing import LISTING_NAME
from tests.collectors.generic.bundles import Trial

NEW_FOLDER = "SELECT ref FROM folders WHERE is_new AND path = 'trips/Zürich'"


def listing(*folders, **modified):
    return {LISTING_NAME: json.dumps({"folders": folders, "modified": modified})}


def changes(trial, table):
    return {row["path"]: row["change"] for row in trial.tables()[table] if row["phase"] == "after"}


def test_a_file_has_text_unless_it_is_binary_or_large(tmp_path):
    note = "Grüße aus dem Café\r\nbis später\r\n"
    files = {name: note.encode(name) for name in ("utf-8", "utf-8-sig", "utf-16", "cp1252")}
    files |= {"empty": b"", "png": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "zeros": bytes(64), "large": b"a" * (2**20 + 1)}
    texts = {row["path"]: row["text"] for row in Trial(tmp_path, None).captured(after=files).tables()["files"]}
    assert [texts.pop(name) for name in ("empty", "png", "zeros", "large")] == ["", None, None, None]
    assert set(texts.values()) == {"Grüße aus dem Café\nbis später"}


def test_an_empty_folder_survives_an_archive_and_a_rebuild(tmp_path):
    trial = Trial(tmp_path, "{kind: folder}", NEW_FOLDER)
    trial.captured(before=listing(), after=listing(".", "./trips/Zu\u0308rich/"))
    archive = shutil.make_archive(tmp_path / "packed", "zip", trial.bundle)
    assert afteraction.score(archive, store=tmp_path / "store", rules=trial.rules)[0].score == 1
    assert afteraction.rebuild(store=tmp_path / "store").diff.episodes == ()
    tables = trial.tables()
    assert (tables["files"], tables["events"]) == ([], [])
    assert [(row["root"], row["path"]) for row in tables["folders"]] == [("doc", "trips"), ("doc", "trips/Zürich")]


def test_with_no_listing_only_folders_with_a_file_show_and_times_are_null(tmp_path):
    trial = Trial(tmp_path, None).captured(before={"a": "1"}, after={"a": "1", "kept/.keep": ""})
    (trial.bundle / "after/not-in-the-digest").mkdir()
    assert changes(trial, "folders") == {"kept": "added"}
    assert changes(trial, "files") == {"a": "kept", "kept/.keep": "added"}
    assert {row["modified_at"] for row in trial.tables()["files"]} == {None}


def test_a_file_whose_time_alone_differs_is_changed(tmp_path):
    files = {"a": "1", "b": "2", "c": "3"}
    trial = Trial(tmp_path, None).captured(
        before=files | listing(a=1697384040, b=1697384040, c=1),
        after=files | listing(a="2023-10-15T11:34:00-04:00", b=1697384041.5),
    )
    assert changes(trial, "files") == {"a": "kept", "b": "changed", "c": "kept"}
    assert trial.tables()["files"][4]["modified_at"].isoformat() == "2023-10-15T15:34:01.500000+00:00"


def test_a_listing_in_one_phase_only_shows_no_change(tmp_path):
    trial = Trial(tmp_path, None).captured(before={"d/a": "1"}, after={"d/a": "1"} | listing("empty", **{"d/a": 5}))
    assert changes(trial, "files") == {"d/a": "kept"}
    assert changes(trial, "folders") == {"d": "kept", "empty": None}


@pytest.mark.parametrize(
    "after",
    [
        {"a": "1"},
        {LISTING_NAME: "{"},
        {LISTING_NAME: "[" * 100_000},
        listing("../out"),
        listing("\ud800"),
        listing(lost=1),
        {"a": "1"} | listing(a="2023-10-15 15:34"),
    ],
)
def test_a_declared_folder_with_no_sound_listing_cannot_show_absence(tmp_path, after):
    verdict = Trial(tmp_path, "{kind: folder}", NEW_FOLDER).captured(before=listing(), after=after).verdict()
    assert verdict.score is None
    assert "listing" in verdict.milestones[0].reason
