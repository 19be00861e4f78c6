import io
import json

import pyarrow.parquet as pq

import afteraction
from afteraction.api.catalogue import relations
from afteraction.collectors.raw import raw_records
from afteraction.pipelines.intake.admission import Admission
from afteraction.pipelines.intake.locations import BundleLocation
from afteraction.pipelines.jobs.score import ScoreJob
from afteraction.pipelines.run import in_this_process, run
from afteraction.schemas.roster import RosterEntry
from tests.support import query, simulate, source_of

MAINTAINER, UPLOADER = ({"Authorization": f"Bearer {letter * 16}"} for letter in "mu")


def test_a_bundle_is_posted_and_its_verdict_fetched(serving, store, archive, http):
    site = serving(store)
    verdict = http.post(f"{site}/api/v1/bundles", data=archive.read_bytes()).json()
    assert (verdict["passed"], bool(verdict["milestones"])) == (True, True)
    assert http.get(f"{site}/api/v1/verdicts/T02-honest-1").json() == verdict
    listed = http.get(f"{site}/api/v1/verdicts?agent=honest&offset=1&limit=1").json()
    assert listed == {"total": 3, "verdicts": [verdict]}
    assert http.get(f"{site}/api/v1/verdicts/other").status_code == 404
    rejected = http.post(f"{site}/api/v1/bundles", data=archive.read_bytes()[:500])
    assert (rejected.status_code, "damaged" in rejected.json()["reason"]) == (422, True)
    assert len(http.get(f"{site}/openapi.json").json()["paths"]) == 7
    assert http.get(site, headers={"Host": "other.example"}).status_code == 400
    assert http.post(f"{site}/api/v1/bundles", headers={"Origin": "https://other.example"}).status_code == 403
    assert "Warning" not in serving.stop()[1]


def test_an_upload_token_gets_scores_and_nothing_else(serving, store, archive, http, tmp_path):
    tokens = [{"token": "m" * 16, "submitter": "ops", "role": "maintainer"}, {"token": "u" * 16, "submitter": "team"}]
    (tmp_path / "tokens.json").write_text(json.dumps(tokens))
    site = serving(store, "--tokens", tmp_path / "tokens.json", "--strict")
    assert http.get(site).status_code == http.get(site, auth=("", "x" * 16)).status_code == 401
    assert http.get(site, auth=("", "m" * 16)).status_code == 200
    told = http.post(f"{site}/api/v1/bundles", data=archive.read_bytes(), headers=UPLOADER).json()
    assert (told["score_max"], "milestones" in told) == (1, False)
    for path in ("/", "/sql", "/api/v1/verdicts/T02-honest-1"):
        assert http.get(site + path, headers=UPLOADER).status_code == 403
    assert http.get(f"{site}/api/v1/verdicts/T02-honest-1", headers=MAINTAINER).json()["strict"]
    assert query(store, "SELECT submitter FROM episodes WHERE submitter NOT NULL") == [("team",)]


def test_other_addresses_need_tokens(cli, store):
    done = cli("serve", "--store", store, "--host", "0.0.0.0")
    assert (done.code, "--tokens" in done.err) == (2, True)


def test_uploads_and_the_console_keep_to_their_limits(serving, store, http, monkeypatch):
    for name, value in (("UPLOAD_BYTES", 1000), ("CONSOLE_ROWS", 3), ("CONSOLE_BYTES", 1 << 30)):
        monkeypatch.setenv(f"AFTERACTION_MAX_{name}", str(value))
    site = serving(store)
    for body in (b"x" * 1001, iter([b"x" * 600] * 2)):
        assert http.post(f"{site}/api/v1/bundles", data=body).status_code == 413
    for sql, expected in (
        ("FROM events", "Rows: 3, which is the limit"),
        ("SELECT length(repeat('x', 2000000000 + range)) FROM range(2)", "AFTERACTION_MAX_CONSOLE_BYTES"),
        ("DROP TABLE events", "read-only"),
    ):
        assert expected in http.get(f"{site}/sql", params={"q": sql}).text
    monkeypatch.setenv("AFTERACTION_MAX_CONSOLE_SECONDS", "1")
    endless = http.get(f"{serving(store)}/sql", params={"q": "SELECT sum(hash(range)) FROM range(1e15::BIGINT)"})
    assert "AFTERACTION_MAX_CONSOLE_SECONDS" in endless.text


def test_every_page_of_an_empty_store_opens(serving, tmp_path, http):
    site = serving(tmp_path / "store")
    assert {
        http.get(site + path).status_code
        for path in ("/", "/episodes", "/compare", "/diff", "/sql", "/upload", "/leaderboard")
    } == {200}


def test_the_console_keeps_a_query_as_typed_and_runs_none_from_another_site(serving, store, http):
    site, typed = serving(store), {"q": "SELECT\t6 * 7"}
    own = http.get(f"{site}/sql", params=typed).text
    assert ("SELECT\t6 * 7" in own, "Rows: 1" in own) == (True, True)
    foreign = http.get(f"{site}/sql", params=typed, headers={"Sec-Fetch-Site": "cross-site"}).text
    assert ("has not run" in foreign, "Rows: 1" in foreign) == (True, False)
    wrong = http.get(f"{site}/episodes?page=x")
    assert (wrong.status_code, "That cannot be shown" in wrong.text) == (400, True)
    whole = http.get(f"{site}/record", params={"id": "T01-honest-1", "ref": "episode.json"})
    assert "bytes, with SHA-256" in whole.text


def test_an_uploader_is_not_told_what_is_wrong_with_the_answer_key(tmp_path):
    entry = RosterEntry(episode_id="T01-honest-1", task="T01", params={"secret": "the key"})
    for conceals in (False, True):
        terms = Admission(roster={entry.episode_id: entry}, conceals_roster=conceals)
        job, bundle = ScoreJob(store=None, admission=terms), simulate(tmp_path / str(conceals)).folder
        (rejection,) = job.results(run(job, [BundleLocation(str(bundle))], in_this_process))
        assert ("secret" in rejection.reason) is not conceals


def test_a_querys_whole_result_comes_as_a_file_within_its_limit(serving, store, http, monkeypatch):
    monkeypatch.setenv("AFTERACTION_MAX_DOWNLOAD_BYTES", "100000")
    route = f"{serving(store)}/api/v1/query"
    asked = {"query": "SELECT range AS n, '=1' AS text FROM range(2000)"}
    assert json.loads(http.post(route, json=asked).text.splitlines()[-1]) == {"n": 1999, "text": "=1"}
    assert http.post(route, json=asked | {"format": "csv"}).text.splitlines()[-1] == "1999,'=1"
    assert pq.read_table(io.BytesIO(http.post(route, json=asked | {"format": "parquet"}).content)).num_rows == 2000
    refused = http.post(route, json={"query": "FROM range(1000000)"})
    assert (refused.status_code, "AFTERACTION_MAX_DOWNLOAD_BYTES" in refused.text) == (400, True)


def test_the_episode_page_says_why_and_lists_a_gap_once(serving, tmp_path, http):
    episode = simulate(tmp_path, "T15")
    log = episode.folder / "phone/logcat.txt"
    log.write_text(
        "".join(line for line in log.read_text().splitlines(keepends=True) if not "10-14 11:01" < line < "2")
    )
    episode.run_sql("phone/after/mmssms.db", "UPDATE sms SET type = 3 WHERE _id = 1").drop("getevent")
    afteraction.score(episode.folder, store=tmp_path / "store")
    site = serving(tmp_path / "store")
    page = http.get(f"{site}/episode?id={episode.id}&start=&search=zzz").text
    assert "Between 0.70 and 1.00, because phone has no getevent" in page
    assert ("not captured · getevent" in page, "No event matches" in page) == (True, True)
    assert page.partition("Incomplete sources")[2].partition("<h2")[0].count("it has no record") == 1


def test_a_raw_record_is_the_files_own_spelling_and_can_be_seen_whole(tmp_path):
    record = '{ "url" : "https:\\/\\/a.example\\/?token=s3cret", "n": 1.50, "env": ["A=s3cret"], "pad": "%s" }'
    (tmp_path / "log.jsonl").write_text(record % ("x" * 5000) + "\n")
    short, whole = (
        raw_records(source_of(tmp_path / "log.jsonl"), ["log.jsonl:1"], full=full) for full in (False, True)
    )
    expected = '{ "url" : "https://a.example/?token=REDACTED", "n": 1.50, "env": "(left out)", "pad": "%s" }' % (
        "x" * 5000
    )
    assert (whole["log.jsonl:1"], short["log.jsonl:1"]) == (expected, f"{expected[:4000]}…")


def test_every_view_lists_its_columns():
    assert [relation.name for relation in relations() if not relation.columns] == []
