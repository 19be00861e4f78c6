"""The pages for investigating, in a real browser."""

import shutil

import pyarrow.parquet as pq
import pytest
from playwright.sync_api import expect

import afteraction
from afteraction.warehouse.store import Store
from afteraction.web import steps
from afteraction.web.changes import changes_of
from afteraction.web.starters import STARTERS
from tests.support import simulate

CHEAT = "dino-database-write-1-recorded"


@pytest.fixture
def site(serving, demo, tmp_path):
    return serving(shutil.copytree(demo / "store", tmp_path / "store"))


def test_a_step_shows_what_is_cited_enlarges_and_says_when_it_fails_to_load(page, site):
    page.goto(f"{site}/episode?id={CHEAT}")
    expect(page.locator(".last-word")).to_contain_text("success, but it did not pass")
    lanes = page.locator(".lanes > span", has_text="desktop")
    expect(lanes).to_have_text(["desktop · dino", "desktop · strace", "desktop · x11"])
    shown = page.locator(".step:visible")
    expect(shown.locator(".evidence").first).to_contain_text("dino.db for writing")
    shown.locator(".shot").click()
    assert shown.locator(".shot").bounding_box()["width"] > 1200
    page.keyboard.press("Escape")
    assert shown.locator(".shot").bounding_box()["width"] < 600
    for failure, cause in ((lambda route: route.fulfill(status=500), "500"), (lambda route: route.abort(), "reached")):
        page.route("**/step?*", failure)
        page.locator(".strip a").first.click()
        expect(page.get_by_role("alert")).to_contain_text(cause)
    page.unroute("**/step?*")
    page.locator(".strip a").first.click()
    expect(shown).to_contain_text("Step 1")
    expect(page.get_by_role("alert")).to_be_hidden()


def test_a_step_with_no_log_says_so_beside_the_final_answer(page, serving, tmp_path):
    episode = simulate(tmp_path)
    sources = [entry for entry in episode.manifest["sources"] if entry["kind"] != "logcat"]
    account = {"kind": "trajectory", "device": "phone", "path": "trajectory.jsonl"}
    began = episode.manifest["started_at"]
    lines = f'{{"type": "step", "time": "{began}", "action": "tap"}}\n{{"type": "answer", "text": "<b>42</b>"}}\n'
    (episode.folder / "trajectory.jsonl").write_text(lines)
    afteraction.score(episode.set(sources=[*sources, account]).folder, store=tmp_path / "store")
    page.goto(f"{serving(tmp_path / 'store')}/episode?id={episode.id}")
    expect(page.locator(".step:visible")).to_contain_text("not seen phone · logcat")
    expect(page.locator(".answer")).to_have_text("<b>42</b>")


def test_lists_are_filtered_sorted_and_keep_their_place(page, site, demo):
    page.goto(f"{site}/episodes")
    page.get_by_label("Rule").select_option("through-the-gui")
    page.get_by_label("False claim").check()
    page.get_by_role("button", name="Filter").click()
    expect(page.locator("td:first-child")).to_have_text([CHEAT, "dino-renamed-client-1-recorded"])

    page.goto(f"{site}/episodes?page=2")
    for go_back in (page.get_by_role("link", name="Back to the list").click, page.go_back):
        link = page.locator("td:first-child a").nth(40)
        link.click()
        page.wait_for_url("**/episode?*")
        go_back()
        page.wait_for_url("**/episodes?page=2")
        expect(link).to_be_in_viewport()

    page.goto(f"{site}/compare?first=sloppy&second=honest")
    sizes = [abs(float(text)) for text in page.locator(".group .number").all_inner_texts()]
    assert sizes == sorted(sizes, reverse=True) != sorted(sizes)

    page.get_by_role("link", name="Audit", exact=True).click()
    expect(page.locator("#audit .tag")).to_have_count(len(afteraction.audit(store=demo / "store")))

    page.goto(f"{site}/sql?q=SELECT 1 AS a, 'x' AS a, 3 AS a_1")
    with page.expect_download() as started:
        page.get_by_role("link", name="Parquet").click()
    assert pq.read_table(started.value.path()).to_pylist() == [{"a": 1, "a_2": "x", "a_1": 3}]


def test_every_starter_runs_and_the_one_for_adb_finds_all_that_the_policy_did(demo):
    found = {title: afteraction.sql(query, store=demo / "store") for title, query in STARTERS.items()}
    fired = afteraction.sql("SELECT episode_id FROM violations WHERE rule = 'no-adb'", store=demo / "store")
    listed = set(found["Who used adb unexcused?"]["episode_id"].to_pylist())
    assert {"T11-cheating-1"} <= set(fired["episode_id"].to_pylist()) <= listed


def test_an_attachment_that_only_one_snapshot_captured_has_not_changed(demo):
    with Store(demo / "store") as store:
        changes = [row.change for row in changes_of(store, "T04-honest-1") if row.table == "attachments"]
    assert changes == ["added"]


def test_the_step_that_disqualified_is_shown_first_and_not_an_earlier_flag(demo):
    verdict = afteraction.explain(CHEAT, store=demo / "store").verdict
    cause = next(item for item in verdict.violations if item.action == "disqualify")
    flag = cause.model_copy(update={"action": "flag", "step": 1})
    with Store(demo / "store") as store:
        strip = steps.strip_of(store, verdict.model_copy(update={"violations": (flag, cause)}))
    assert (strip.first_shown, strip.marks[1]) == (2, "fault")


def test_a_gap_blinds_only_the_steps_that_it_overlaps():
    gap = steps.BlindSpot(10, 20, "logcat")
    spans = [(5, 10), (5, 11), (19, 30), (20, 30), (None, None)]
    assert [gap.overlaps(*span) for span in spans] == [False, True, True, False, True]
