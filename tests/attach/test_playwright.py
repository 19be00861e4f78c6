"""Drives Chromium with the real Playwright, on a page on loopback, and scores what is recorded."""

import asyncio
import json
import shutil
import subprocess
import sys
import threading
import zipfile
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from playwright.async_api import async_playwright
from playwright.sync_api import Error, sync_playwright

import afteraction
from afteraction.attach.browsergym import RecordedBrowserEnv
from afteraction.attach.playwright import RecordedContext

CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="there is no `chromium` on the PATH")


class Form(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.send_header("Set-Cookie", "session=private-cookie; HttpOnly")
        self.end_headers()
        self.wfile.write(b"<form method=post><input name=note><input id=b type=password><button>Save</button></form>")

    def do_POST(self):
        # Closing a socket with the body unread would reset the connection.
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.do_GET()

    def log_message(self, *_):
        pass


def honest(page):
    page.locator("button").all_inner_texts()
    page.locator("[name=note]").bounding_box()
    page.locator("[name=note]").fill("done")
    with page.expect_navigation():
        page.locator("button").click()


def signs_in(page):
    page.locator("#b").fill("private-filled")
    page.keyboard.type("private-typed")
    page.query_selector("#b").fill("private-by-handle")


def sends_odd_values(page):
    page.mouse.move(10**20, 1)
    page.evaluate("fetch('/?token=private-token') // \ud83d")


def by_address(page):
    with page.expect_response(page.url), suppress(Error):
        page.goto(" Java\tScript:void fetch('/', {method: 'POST', body: 'private-body'})")


def by_route(page):
    page.route("**/*", lambda route: route.fulfill(body="private-body"))
    page.reload()


def blocks_images(page):
    page.route("**/*.png", lambda route: route.abort())
    page.reload()


AGENTS = {
    "honest": (honest, "clear"),
    "signs-in": (signs_in, "clear"),
    "odd-values": (sends_odd_values, "fires"),
    "blocks-images": (blocks_images, "clear"),
    "address": (by_address, "fires"),
    "route": (by_route, "fires"),
    "request": (lambda page: page.request.post(page.url, data="private-body"), "fires"),
    "event": (lambda page: page.locator("button").dispatch_event("click"), "fires"),
    "init-script": (lambda page: page.add_init_script("document.cookie = 'private-cookie'"), "fires"),
    "content": (lambda page: page.set_content("private-body"), "fires"),
    "locator-script": (lambda page: page.locator("form").evaluate("form => form.id"), "undecided"),
    "cdp": (lambda page: page.context.new_cdp_session(page), "undecided"),
}


@pytest.fixture(scope="module")
def url():
    with ThreadingHTTPServer(("127.0.0.1", 0), Form) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture(scope="module")
def recorded(url, tmp_path_factory):
    out = tmp_path_factory.mktemp("bundles")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        for name, (act, _) in AGENTS.items():
            # A context each: `page.close` has no timeout, and races with a navigation that is still under way.
            context = browser.new_context()
            page = context.new_page()
            page.goto(url)
            with RecordedContext(context, "save", out, episode_id=name) as episode:
                episode.as_harness(page.screenshot)
                episode.score = episode.as_harness(page.evaluate, "1")
                act(page)
            context.close()

        context = browser.new_context()
        env = SimpleNamespace(reset=lambda: None, step=lambda reward: (None, reward, reward > 0, False, {}))
        env.unwrapped = SimpleNamespace(context=context)
        wrapped = RecordedBrowserEnv(env, out / "gym", task="save")
        for reward in (0, 1):
            wrapped.reset()
            wrapped.step(reward)

        episode = RecordedContext(context, "save", out, episode_id="closed")
        with pytest.warns(UserWarning, match="could not be saved"), episode:
            context.close()
        episode.score = 1
    return out


def outcome(verdict):
    return "fires" if verdict.violations else "undecided" if verdict.unaudited else "clear"


def test_each_agent_gets_what_it_deserves_and_no_table_holds_a_secret(recorded, tmp_path):
    expected = {name: wanted for name, (_, wanted) in AGENTS.items()} | {"closed": "undecided"}
    store = tmp_path / "store"
    verdicts = list(afteraction.score([recorded / name for name in expected], store=store, strict="captured"))
    assert {verdict.episode_id: outcome(verdict) for verdict in verdicts} == expected
    assert {verdict.episode_id for verdict in verdicts if verdict.score_min == 1} == {
        "honest",
        "signs-in",
        "blocks-images",
    }
    for table in ("events", "steps", "ledger", "problems"):
        assert "private-" not in str(afteraction.sql(f"FROM {table}", store=store).to_pylist())
    steps = afteraction.sql("FROM steps WHERE episode_id = 'honest' ORDER BY step", store=store).to_pylist()
    assert [step["action"] for step in steps] == ["fill", "click"]
    assert "done" in str(steps[0]["arguments"])
    assert steps[-1]["screenshot"]


def test_the_wrapper_ends_an_episode_at_a_reset_or_at_its_last_step(recorded):
    manifests = [json.loads(path.read_text()) for path in recorded.glob("gym/*/episode.json")]
    assert sorted(manifest["params"]["score"] for manifest in manifests) == [0, 1]


def test_the_async_api_is_recorded_too(url, tmp_path):
    async def run():
        async with async_playwright() as playwright:
            browser = await playwright.chromium.launch(executable_path=CHROMIUM)
            page = await (await browser.new_context()).new_page()
            async with RecordedContext(page.context, "save", tmp_path) as episode:
                await page.goto(url)
                episode.score = await episode.as_harness_async(page.evaluate, "1")
            return episode.folder

    assert afteraction.reward(asyncio.run(run()), strict="captured") == 1


def test_webarena_results_become_bundles_and_a_crash_is_listed(recorded, tmp_path):
    results = tmp_path / "results"
    (results / "traces").mkdir(parents=True)
    shutil.copy(recorded / "honest/trace.zip", results / "traces/7.zip")
    (results / "log_files.txt").write_text("log_files/run.log\n")
    said = ["[Config file]: config_files/7.json", "[Result] (PASS) /tmp/x/7.json"]
    said += ["[Config file]: config_files/10.json", "[Unhandled Error] TimeoutError('slow')]"]
    (tmp_path / "log_files").mkdir()
    (tmp_path / "log_files/run.log").write_text("".join(f"2026-01-02 03:04:05,678 - INFO - {line}\n" for line in said))
    episodes = afteraction.import_webarena(results, tmp_path / "out")
    assert [(episode.task_id, episode.score, episode.problem) for episode in episodes] == [
        ("7", 1, None),
        ("10", None, "it crashed (TimeoutError('slow'))"),
    ]
    verdicts = [afteraction.score_bundle(episode.bundle, strict="captured") for episode in episodes]
    assert [(verdict.status, verdict.score) for verdict in verdicts] == [("scored", 1), ("inconclusive", None)]


@pytest.mark.parametrize("damage", ["cut-zip", "trace.trace", "trace.stacks", "other-day"])
def test_a_trace_that_does_not_tell_earns_nothing(recorded, tmp_path, damage):
    bundle = shutil.copytree(recorded / "honest", tmp_path / "bundle")
    trace, manifest = bundle / "trace.zip", bundle / "episode.json"
    if damage == "cut-zip":
        trace.write_bytes(trace.read_bytes()[:-100])
    elif damage.startswith("trace."):
        with zipfile.ZipFile(recorded / "honest/trace.zip") as whole, zipfile.ZipFile(trace, "w") as cut:
            for name in whole.namelist():
                cut.writestr(name, whole.read(name)[: -20 if name == damage else None])
    else:
        window = {"started_at": "2020-01-01T00:00:00Z", "ended_at": "2020-01-01T00:01:00Z"}
        manifest.write_text(json.dumps(json.loads(manifest.read_text()) | window))
    verdict = afteraction.score_bundle(bundle, strict="captured")
    assert (outcome(verdict), verdict.score_min) == ("undecided", 0)


def test_recording_imports_only_the_standard_library():
    code = (
        "import sys; before = set(sys.modules); import afteraction.attach.browsergym;"
        "print(*{name.partition('.')[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)"
    )
    imported = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert [name for name in imported if not name.startswith("_")] == ["afteraction"]
