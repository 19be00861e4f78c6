import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

import afteraction
from tests.support import simulate

HOSTILE = "<img src=x onerror=alert(1)>\x1b[31m"


@pytest.fixture
def page():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("there is no `chromium` on the PATH; on Debian, apt-get install chromium")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page, faults = browser.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        yield page
        browser.close()
    assert faults == []


def test_from_the_leaderboard_to_a_raw_record_and_on_to_a_rescoring(page, serving, demo, tmp_path):
    store = shutil.copytree(demo / "store", tmp_path / "store")
    page.goto(serving(store))
    page.get_by_role("link", name="sly").click()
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
    page.get_by_role("link", name="a/<b>&c").click()
    page.locator(".evidence a").first.click()
    shown = HOSTILE.replace("\x1b", "\\x1b")
    expect(page.locator("pre.raw")).to_contain_text(shown)
    assert page.locator("img").count() == 0
    for path in ("/", "/episodes", "/diff", "/sql?q=SELECT message FROM known_events"):
        page.goto(site + path)
        expect(page.locator("main")).to_contain_text("<img src=x")
        assert page.locator("img").count() == 0
