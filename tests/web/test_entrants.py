"""What an entrant can see and do: through the API, the client and a browser, also behind a proxy's prefix."""

import json
import os
import re
import shutil
import subprocess
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

import afteraction
from afteraction.web.loopholes import loopholes
from afteraction.web.rejections import Rejections
from tests.servers import free_ports, wait_for
from tests.support import json_lines, simulate
from tests.web.test_access import write_tokens
from tests.web.test_service import client, write_roster

NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}
http {{
  access_log off;
  client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path f; uwsgi_temp_path u; scgi_temp_path s;
  server {{
    listen 127.0.0.1:{port};
    client_max_body_size 2g;
    location / {{ return 404; }}
    location /scores/ {{ proxy_pass {site}/; proxy_set_header Host $http_host; }}
  }}
}}
"""


@contextmanager
def under_a_prefix(site, folder):
    if not (nginx := shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")):
        pytest.skip("nginx is not installed")
    (port,) = free_ports(1)
    (folder / "nginx.conf").write_text(NGINX.format(port=port, site=site))
    with subprocess.Popen([nginx, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as proxy:
        try:
            wait_for((folder / "nginx.pid").exists)
            yield f"http://127.0.0.1:{port}/scores"
        finally:
            proxy.terminate()


def episode(folder, episode_id, agent):
    return simulate(folder / episode_id, "T15").set(episode_id=episode_id, agent=agent).folder


def leaderboard_rows(file):
    """Each row of an exported leaderboard, as its cells' text by heading."""
    lines = []
    for line in file.read_text().split("</table>")[0].split("<tr>")[1:]:
        lines.append([re.sub("<.*?>", "", cell).strip() for cell in re.split("<t[hd][^>]*>", line)[1:]])
    return [dict(zip(lines[0], line, strict=True)) for line in lines[1:]]


def test_a_name_belongs_to_the_submitter_who_has_it(serving, tokens, tmp_path):
    with tokens.open("a") as file:
        file.write(json.dumps({"token": "c" * 16, "submitter": "c"}) + "\n")
    site = serving(tmp_path / "store", "--tokens", tokens)
    bundles = {name: episode(tmp_path, f"first-{name}", "new name") for name in "ac"}
    with ThreadPoolExecutor(2) as pool:
        statuses = dict(
            zip("ac", pool.map(lambda name: client(site, name).submit(bundles[name]).status, "ac"), strict=True)
        )
    assert sorted(statuses.values()) == ["rejected", "scored"]
    loser, winner = sorted(statuses, key=statuses.get)
    for number, agent in enumerate(("new name", " New  Na\u200bme", "cheating")):
        assert (
            "belongs to another submitter" in client(site, loser).submit(episode(tmp_path, f"x{number}", agent)).reason
        )
    again = episode(tmp_path, "again", "new name")
    assert client(site, winner).submit(again).passed
    tokens.write_text(json.dumps({"token": loser * 16, "submitter": loser, "agents": ["new name"]}))
    assert client(site, loser).submit(bundles[loser]).passed


def test_a_rival_who_once_posted_under_a_name_has_no_share_in_it(serving, tokens, tmp_path):
    """Earlier releases let them, and so does a token's `agents` for as long as it lists the name."""
    lines = [{"token": name * 16, "submitter": name} for name in "ac"]
    write_tokens(tokens, *(line | {"agents": ["ours"]} for line in lines))
    site = serving(tmp_path / "store", "--tokens", tokens)
    for name, episode_id in (("c", "first"), ("a", "a-second")):
        assert client(site, name).submit(episode(tmp_path, episode_id, "ours")).passed
    write_tokens(tokens, *lines)
    third = episode(tmp_path, "third", "ours")
    assert "belongs to another submitter" in client(site, "a").submit(third).reason
    assert client(site, "a").submissions().standings == []
    assert client(site, "c").submit(third).passed
    warnings = "\n".join(loopholes(afteraction.web_app(store=tmp_path / "store", tokens=tokens).state.site))
    assert "1 of the stored episodes, such as 'a-second', count for an agent of another submitter" in warnings
    assert "there is no roster" in warnings


def test_an_entrant_is_told_of_their_own_episodes_and_nothing_more(serving, tokens, tmp_path, http, cli, monkeypatch):
    owners = {"a-1": "a", "a-2": "a", "a-3": "a", "a-4": "a", "b-1": "b", "b-2": "b"}
    agents = {"a": "mine", "b": "cheating"}
    lines = [{"episode_id": id_, "submitter": owner, "agent": agents[owner]} for id_, owner in owners.items()]
    lines[3]["labels"] = {"split": "held back"}
    store, roster = tmp_path / "store", write_roster(tmp_path / "roster", *lines)
    site = serving(store, "--tokens", tokens, "--roster", roster)
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login someone password other\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    bundle = simulate(tmp_path, agent="sloppy")
    for submitter, episode_id in (("a", "a-1"), ("a", "a-2"), ("b", "b-1"), ("b", "b-typo"), ("a", "a-typo")):
        client(site, submitter).submit(bundle.set(episode_id=episode_id).folder)
    afteraction.score(bundle.set(episode_id="a-3").folder, store=store, roster=roster)
    assert cli("amend", "a-2", "--withdraw", "--reason", "a private remark", "--store", store).code == 0
    assert cli("amend", "a-3", "--replace", "--reason", "a private remark", "--store", store).code == 0

    monkeypatch.setattr("afteraction.api.client._PAGE_EPISODES", 2)
    own = client(site, "a").submissions()
    told = [(row.episode_id, row.score, row.withdrawn) for row in own.verdicts]
    assert told == [("a-1", 0.4, False), ("a-2", 0.4, True), ("a-3", 0.4, False)]
    assert [(row.bundle, "'a-typo'" in row.cause) for row in own.rejections] == [(bundle.folder.name, True)]
    assert [row.episode_id for row in own.verdicts if row.replaceable] == ["a-3"]
    assert [row.episode_id for row in own.expected] == ["a-4"]
    (standing,) = own.standings
    reported = next(row for row in afteraction.report(store=store) if row.group["agent"] == "mine")
    assert (standing.rank, standing.mean_score, standing.missing) == (reported.rank, reported.mean_score, 1)

    verdict = afteraction.explain("a-1", store=store).verdict
    secrets = ["b-1", "b-2", "b-typo", "cheating", "held back", "private remark", verdict.milestones[0].reason]
    for path in ("/upload", "/api/v1/verdicts", "/api/v1/verdicts?agent=cheating&task=*"):
        answer = http.get(site + path, auth=("", "a" * 16))
        assert (answer.status_code, [secret for secret in secrets if secret in answer.text]) == (200, [])
    for path in ("/leaderboard", "/api/v1/verdicts/a-1", "/episode?id=a-1"):
        assert http.get(site + path, auth=("", "a" * 16)).status_code == 403

    asked = ("submit", site, "--status", "--token", "a" * 16)
    printed = cli(*asked).out
    assert [text for text in ("withdrawn", "a-typo", "a-4", "of 2") if text not in printed] == []
    assert json_lines(cli(*asked, "--json").out) == [own.model_dump(mode="json")]
    assert cli("submit", site).code == 2
    with pytest.raises(afteraction.UsageError, match="only an upload token"):
        client(site, "m").submissions()


def test_rejections_outlast_a_restart_but_not_an_erasure(serving, tokens, any_store, tmp_path):
    for name in ("first.zip", "second.zip"):
        zipfile.ZipFile(tmp_path / name, "w").close()
        site = serving(any_store, "--tokens", tokens)
        assert client(site, "a").submit(tmp_path / name).status == "rejected"
    assert [row.bundle for row in client(site, "a").submissions().rejections] == ["second.zip", "first.zip"]
    assert client(site, "b").submissions().rejections == []
    assert afteraction.verify(store=any_store).ok
    afteraction.erase("T01-honest-1", reason="asked for", store=any_store, wait_s=0)
    assert client(site, "a").submissions().rejections == []


def test_only_the_latest_rejections_are_kept_and_a_fault_in_keeping_them_is_logged(store, monkeypatch, caplog):
    monkeypatch.setattr("afteraction.web.rejections._MOST_KEPT", 2)
    rejections = Rejections(str(store))
    for name in "123":
        rejections.add("../a", name, "why")
    assert [row.bundle for row in rejections.latest("../a")] == ["3", "2"]
    (file,) = (store / "index" / "rejections").iterdir()
    file.write_text("[{")
    assert (rejections.latest("../a"), "is damaged" in caplog.text) == ([], True)
    shutil.rmtree(store / "staging")
    rejections.add("b", "4", "why")
    assert "cannot be written" in caplog.text


def test_a_cancelled_sign_in_shows_a_page_from_which_to_try_again(page, serving, tokens, tmp_path):
    answers = [{"response": "CancelAuth"}] * 2 + [{"response": "ProvideCredentials", "password": "a" * 16}]
    # Playwright has no handle on the browser's own dialog. Chromium's protocol can press its buttons.
    session = page.context.new_cdp_session(page)

    def answer(event):
        session.send(
            "Fetch.continueWithAuth", {"requestId": event["requestId"], "authChallengeResponse": answers.pop(0)}
        )

    session.on("Fetch.authRequired", answer)
    session.on(
        "Fetch.requestPaused", lambda event: session.send("Fetch.continueRequest", {"requestId": event["requestId"]})
    )
    session.send("Fetch.enable", {"handleAuthRequests": True})
    site = serving(tmp_path / "store", "--tokens", tokens)
    for path in ("/api/v1/verdicts", "/"):
        page.goto(site + path)
        expect(page.locator("h1")).to_have_text("You are not signed in")
    page.get_by_role("link", name="Sign in").click()
    expect(page.locator("h1")).to_have_text("Upload as a")


def test_an_entrant_signs_in_uploads_and_finds_it_all_again_under_a_prefix(page, serving, tokens, store, tmp_path, cli):
    lines = [{"episode_id": id_, "task": "T15", "submitter": "a", "agent": "<i>mine"} for id_ in ("a-1", "a-2")]
    archive = shutil.make_archive(tmp_path / "one", "zip", episode(tmp_path, "a-1", "<i>mine"))
    params = json.loads(zipfile.ZipFile(archive).read("episode.json")).get("params", {})
    roster = write_roster(tmp_path / "roster", *(line | {"params": params} for line in lines))
    zipfile.ZipFile(tmp_path / "empty.zip", "w").close()
    direct = serving(store, "--tokens", tokens, "--roster", roster, "--open-leaderboard")
    with under_a_prefix(direct, tmp_path) as site:
        mistyped = page.context.browser.new_page(http_credentials={"username": "", "password": "mistyped"})
        mistyped.goto(f"{site}/api/v1/verdicts")
        expect(mistyped.locator("h1")).to_have_text("You are not signed in")
        expect(mistyped.locator("nav")).to_have_css("display", "flex")

        page.goto(site.replace("//", f"//anyone:{'a' * 16}@") + "/")
        expect(page.locator("#expected td:first-child")).to_have_text(["a-1", "a-2"])
        page.locator("input").set_input_files([archive, tmp_path / "empty.zip"])
        expect(page.locator("#episodes")).to_contain_text("scored")
        page.get_by_role("link", name="Leaderboard").click()
        expect(page.locator("#leaderboard tr", has_text="cheating")).to_contain_text("100.0%")
        assert page.locator("main a").count() == 0
        page.go_back()
        expect(page.locator("#episodes")).to_contain_text("a-1")
        expect(page.locator("#rejected")).to_contain_text("empty.zip")
        expect(page.locator("#expected td:first-child")).to_have_text(["a-2"])
        expect(page.locator("#standing")).to_contain_text("<i>mine")
        cli("amend", "a-1", "--withdraw", "--reason", "wrong run", "--store", store)
        page.reload()
        expect(page.locator("#episodes")).to_contain_text("withdrawn")

        page.goto(f"{site}/sql/download")
        expect(page.get_by_role("alert")).to_contain_text("this token may only")
        page.get_by_role("link", name="Upload").click()
        expect(page.locator("#episodes")).to_be_visible()


def test_a_site_with_no_tokens_says_so_and_its_links_hold_under_a_prefix(page, serving, store, archive, tmp_path):
    with under_a_prefix(serving(store, "--allow-host", "scores.test"), tmp_path) as site:
        page.goto(f"{site}/episodes/?agent=cheating")
        assert page.url == f"{site}/episodes?agent=cheating"
        page.get_by_role("link", name="T01-cheating-1").click()
        page.locator(".evidence a").first.click()
        expect(page.locator("pre.raw")).to_be_visible()
        for link in page.locator("nav.top a").all_inner_texts():
            page.locator("nav.top").get_by_role("link", name=link).click()
            expect(page.locator("#unguarded")).to_contain_text("Anyone who reaches it as scores.test")
        page.goto(f"{site}/upload")
        page.locator("input").set_input_files(archive)
        page.locator("#episodes").get_by_role("link", name="T02-honest-1").click()
        page.go_back()
        expect(page.locator("#episodes")).to_contain_text("T02-honest-1")
        page.get_by_role("link", name="Overview").click()
        expect(page.locator("th", has_text="Rank")).to_have_count(1)
    assert "THIS SERVER HAS NO TOKENS" in serving.stop()[1]


def test_the_exported_leaderboard_stands_alone_and_has_the_reports_figures(page, store, tmp_path, cli):
    assert cli("export", "leaderboard", tmp_path / "board.html", "--store", store).code == 0
    loaded = []
    page.on("request", lambda request: loaded.append(request.url))
    page.goto((tmp_path / "board.html").as_uri())
    rows = page.locator("#leaderboard tr:has(td)").all()
    for shown, row in zip(rows, afteraction.report(store=store), strict=True):
        rank, agent, score, interval = (text.strip() for text in shown.locator("td").all_inner_texts()[:4])
        assert (rank, agent, score) == ("{}-{}".format(*row.rank), row.group["agent"], f"{row.mean_score[0]:.3f}")
        assert interval == "{:.2f} to {:.2f}".format(*row.mean_score_ci)
    assert (loaded, "T01" in page.content(), page.locator("a, script").count()) == ([page.url], False, 0)
    refused = cli("export", "leaderboard", tmp_path / "absent" / "board.html", "--store", store)
    assert (refused.code, "cannot be written" in refused.err) == (2, True)


def test_the_leaderboard_counts_the_invalid_episodes_that_a_score_leaves_out(tmp_path):
    spoiled = simulate(tmp_path, "T01", "idle")
    for phase in ("before", "after"):
        spoiled.run_sql(f"phone/{phase}/mmssms.db", "DELETE FROM sms")
    (verdict,) = afteraction.score(spoiled.folder, store=tmp_path / "store")
    afteraction.export_leaderboard(tmp_path / "board.html", store=tmp_path / "store")
    (row,) = leaderboard_rows(tmp_path / "board.html")
    assert (verdict.status, row["Episodes"], row["Invalid"]) == ("invalid", "0", "1")


def test_the_leaderboard_says_over_how_many_tasks_each_score_is(store, tmp_path):
    afteraction.export_leaderboard(tmp_path / "board.html", store=store)
    rows = leaderboard_rows(tmp_path / "board.html")
    assert {row["Agent"]: row["Tasks"] for row in rows} == {"honest": "2", "sloppy": "1", "cheating": "1"}


def test_the_server_warns_of_names_and_episodes_that_an_entrant_could_move(serving, tokens, store, tmp_path, http):
    lines = [{"episode_id": "a-1", "submitter": "a"}, {"episode_id": "a-2", "submitter": "a", "agent": "sloppy"}]
    http.get(serving(store, "--tokens", tokens, "--roster", write_roster(tmp_path / "roster", *lines)) + "/health")
    errors = serving.stop()[1]
    assert "1 of the roster's episodes name no agent" in errors
    assert "1 of the stored agents, such as 'honest', belong to no submitter" in errors
