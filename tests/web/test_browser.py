import re
import shutil
import zipfile

import pytest
from playwright.sync_api import expect

import afteraction
from tests.support import simulate

HOSTILE = "<img src=x onerror=alert(1)>\x1b[31m"


def test_from_the_leaderboard_to_a_raw_record_and_on_to_a_rescoring(page, serving, demo, tmp_path):
    store = shutil.copytree(demo / "store", tmp_path / "store")
    page.goto(serving(store))
    page.get_by_role("link", name="sly", exact=True).click()
    page.get_by_role("link", name="T04-sly-1").click()
    page.locator(".tree div", has_text="msgctl").get_by_role("link").click()
    expect(page.locator("pre.raw")).to_contain_text("/opt/tools/bin/msgctl")

    page.locator(".lanes").scroll_into_view_if_needed()
    lane = page.locator(".lanes > svg").last.bounding_box()
    page.mouse.move(lane["x"] + lane["width"] / 2, lane["y"] + 5)
    page.mouse.down()
    page.mouse.move(lane["x"] + lane["width"] * 0.8, lane["y"] + 5)
    page.mouse.up()
    page.wait_for_url(lambda url: "start=" in url)
    assert float(page.locator(".lanes").get_attribute("data-start")) > 0

    found = "SELECT episode_id, ref FROM started WHERE program = 'msgctl'"
    page.get_by_role("link", name="SQL", exact=True).click()
    page.get_by_label("Query").fill(found)
    page.get_by_role("button", name="Run").press("Enter")
    expect(page.locator("#answer a[data-record]")).to_have_count(3)

    afteraction.new_policy("no-msgctl", found, tmp_path / "rules", needs=["eslogger.exec"], tasks=["T04"])
    afteraction.rescore(store=store, rules=tmp_path / "rules", select=afteraction.Selection(tasks="T04"))
    page.get_by_role("link", name="Rescoring").click()
    expect(page.locator(".finding", has_text="T04-sly-1")).to_contain_text("New violation no-msgctl")


def test_a_dropped_bundle_is_scored_and_its_text_stays_text(page, serving, tmp_path):
    episode = simulate(tmp_path).set(episode_id="a/<b>&c", agent="<img src=x>").adb(20, f"service call isms {HOSTILE}")
    archive = shutil.make_archive(tmp_path / "episode", "zip", episode.folder)
    site = serving(tmp_path / "store")
    page.goto(f"{site}/upload")
    page.locator("input").evaluate("input => input.addEventListener('change', event => event.stopPropagation())")
    page.locator("input").set_input_files(archive)
    dropped = page.evaluate_handle(
        "() => { const own = new DataTransfer(); own.items.add(document.querySelector('input').files[0]); return own }"
    )
    page.dispatch_event("#drop", "drop", {"dataTransfer": dropped})
    page.locator("#uploads").get_by_role("link", name="a/<b>&c").click()
    page.locator(".evidence a").first.click()
    shown = HOSTILE.replace("\x1b", "\\x1b")
    expect(page.locator("pre.raw")).to_contain_text(shown)
    assert page.locator("img").count() == 0
    for path in ("/", "/episodes", "/diff", "/sql?q=SELECT message FROM known_events"):
        page.goto(site + path)
        expect(page.locator("main")).to_contain_text("<img src=x")
        assert page.locator("img").count() == 0


def test_from_two_agents_down_to_a_raw_record(page, serving, demo, tmp_path):
    page.goto(serving(shutil.copytree(demo / "store", tmp_path / "store")))
    page.get_by_role("link", name="Compare").click()
    page.get_by_label("First").select_option("honest")
    page.get_by_label("Second").select_option("sloppy")
    page.get_by_role("button", name="Compare").click()
    expect(page.locator(".why")).to_contain_text("honest is ahead")
    page.locator("tr.part a[href*='T01&lost=reply']", has_text="0.00").click()
    expect(page.locator("main")).to_contain_text("it lost 60 points for reply")
    page.get_by_role("link", name="T01-sloppy-1").click()
    page.locator(".evidence a").first.click()
    expect(page.locator("pre.raw")).to_contain_text('"body":"On my wax"')


def test_a_querys_result_is_downloaded_and_its_records_are_readable(page, serving, store):
    page.goto(f"{serving(store)}/sql")
    page.get_by_role("link", name="What did the agents send?").click()
    page.locator("#answer a[data-record]").first.click()
    assert page.locator("pre.raw").bounding_box()["width"] > 800
    with page.expect_download() as started:
        page.get_by_role("link", name="CSV").click()
    assert started.value.path().read_text().splitlines()[0] == "episode_id,step,actor,ref,summary"


@pytest.mark.parametrize("is_served", [True, False])
def test_a_cheats_step_is_shown_with_its_connection_and_keys_move_on(page, serving, demo, tmp_path, cli, is_served):
    store, episode = shutil.copytree(demo / "store", tmp_path / "store"), "dino-renamed-client-1-recorded"
    cli("explain", episode, "--store", store, "--html", tmp_path / "page.html")
    page.goto(f"{serving(store)}/episode?id={episode}" if is_served else (tmp_path / "page.html").as_uri())
    shown = page.locator(".step:visible")
    expect(shown).to_contain_text("connected to 127.0.0.1:5222")
    page.keyboard.press("ArrowLeft")
    expect(shown).to_contain_text("Step 2: shell")
    loaded = "shot => shot.decode ? shot.decode().then(() => true) : getComputedStyle(shot).backgroundImage != 'none'"
    assert shown.locator(".shot").evaluate(loaded)
    page.locator(".finding a[data-step]").first.click()
    expect(shown).to_contain_text("Step 3: shell")


def test_the_upload_page_works_for_an_uploader_and_tells_failures_apart(page, serving, tokens, archive, tmp_path):
    site = serving(tmp_path / "store", "--tokens", tokens)
    page.set_extra_http_headers({"Authorization": f"Bearer {'a' * 16}"})
    page.goto(f"{site}/upload")
    zipfile.ZipFile(tmp_path / "empty.zip", "w").close()
    page.locator("input").set_input_files([archive, tmp_path / "empty.zip"])
    rows = page.locator("#uploads p")
    expect(rows).to_have_text([re.compile("scored.*episode.zip.*1.00"), re.compile("rejected.*empty.zip.*is empty")])
    assert page.locator("main a, .top a").all_inner_texts() == ["Upload"]
    page.route("**/bundles?*", lambda route: None)
    page.locator("input").set_input_files([archive, archive])
    expect(rows.last).to_contain_text("waiting")
    assert page.evaluate("!dispatchEvent(new Event('beforeunload', {cancelable: true}))")
    serving.stop()
    page.unroute("**/bundles?*")
    expect(rows.last).to_contain_text("unreachable")
