import json
import zlib
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afteraction.collectors.source import Notes, Source
from afteraction.collectors.streams import whole_text
from afteraction.schemas.errors import Unreadable


def entry(url="https://a.example/", headers=(), **fields):
    request = {"method": "GET", "url": url, "headers": [{"name": name, "value": value} for name, value in headers]}
    response = {"status": 200, "bodySize": 9, "content": {"text": "SECRET"}}
    return {
        "startedDateTime": "2025-03-02T02:00:00.250-07:00",
        "time": 5.5,
        "request": request,
        "response": response,
    } | fields


def har(*entries, indent=None):
    return json.dumps({"log": {"version": "1.2", "entries": list(entries), "comment": ""}}, indent=indent)


def hosts(rows):
    return [row["url_domain"] for row in rows]


def spans(notes):
    return [(gap.start_us, gap.end_us) for gap in notes.gaps]


THREE = [entry(f"https://{name}.example/") for name in "abc"]


def test_an_entry_gives_its_start_and_every_name_but_no_secret(read):
    headers = [
        *((":authority", "B.example:8443"), ("user-agent", "curl/8"), ("Cookie", "SECRET")),
        *(("Authorization", "SECRET"), ("Referer", "https://SECRET.example/")),
    ]
    [row], notes = read(har(entry("https://me:SECRET@10.0.0.9/x?token=SECRET&q=1#SECRET", headers)))
    assert (row["ref"], row["kind"], row["url_domain"]) == ("p:1#/log/entries/0", "http.request", "b.example")
    assert row["message"] == "GET https://10.0.0.9/x?token=REDACTED&q=1 200"
    assert row["device_time"] == datetime(2025, 3, 2, 9, 0, 0, 250000, UTC)
    assert row["attrs"] == {
        "method": "GET",
        "status": 200,
        "duration_ms": 5.5,
        "bytes": 9,
        "user_agent": "curl/8",
        "hosts": ["10.0.0.9", "b.example"],
    }
    assert "secret" not in str((row, notes)).lower()


def test_a_failed_request_is_still_a_request(read):
    [row], _ = read(har(entry(time=-1, response={"status": 0, "bodySize": -1, "_error": "net::ERR_FAILED"})))
    assert row["attrs"] == {"method": "GET", "error": "net::ERR_FAILED", "hosts": ["a.example"]}


def test_odd_urls(read):
    rows, _ = read(har(entry("data:text/plain,SECRET"), entry("http://[x@A.example./"), entry("http://[::1]:80/")))
    assert (hosts(rows), rows[0]["url_full"]) == ([None, "a.example", "::1"], "data:text/plain")


def test_no_entries_vouch_for_the_window(read):
    rows, notes = read(har())
    assert (rows, notes.problems, notes.gaps) == ([], [], [])


@pytest.mark.parametrize("saved", [har(*THREE).encode("utf-8-sig"), har(*THREE, indent=2).encode("utf-16")])
@pytest.mark.parametrize("pack", [bytes, zlib.compress])
def test_how_it_was_saved_does_not_matter(read, saved, pack):
    assert read(pack(saved)) == read(har(*THREE))


def test_text_around_joined_documents_is_no_loss(read):
    rows, notes = read(f"$ cat *.har\n{har(THREE[0])}\n {har(THREE[1])}\n$ ")
    assert [row["ref"] for row in rows] == ["p:2#/log/entries/0", "p:3:2#/log/entries/0"]
    assert ([problem.lost for problem in notes.problems], notes.gaps) == ([False, False], [])


@pytest.mark.parametrize("bad", [7, entry(None), entry(startedDateTime="0001-01-01T00:00:00Z"), entry(request=[])])
def test_an_unreadable_entry_could_be_of_any_time(read, bad):
    rows, notes = read(har(THREE[0], bad, THREE[2]))
    assert (hosts(rows), spans(notes)) == (["a.example", "c.example"], [(None, None)])
    assert [problem.ref for problem in notes.problems] == ["p:1#/log/entries/1"]


@pytest.mark.parametrize("indent", [None, 2])
def test_entries_after_damage_are_kept(read, indent):
    rows, notes = read(har(*THREE, indent=indent).replace('b.example/"', "b.exa"))
    assert [(row["ref"][-1], row["url_domain"]) for row in rows] == [("0", "a.example"), ("2", "c.example")]
    assert spans(notes) == [(None, None)]


@pytest.mark.parametrize("text", ['{"log": {"version": "1.2"}}', '{"log": {"entries": 3}}', '{"other": 1}'])
def test_json_without_entries_is_unreadable(read, text):
    with pytest.raises(Unreadable, match="p is not a valid HAR file"):
        read(text)


def test_a_packed_file_is_bounded_and_can_be_cut(read, monkeypatch):
    packed = zlib.compress(har(*THREE).encode())
    assert (None, None) in spans(read(packed[:-2])[1])
    monkeypatch.setenv("AFTERACTION_MAX_DOCUMENT_BYTES", "400")
    with pytest.raises(Unreadable, match="AFTERACTION_MAX_DOCUMENT_BYTES"):
        read(packed)


TEXT = har(*THREE)
FIRST_ENTRY = TEXT.index("[") + 1


@given(st.integers(FIRST_ENTRY, len(TEXT) - 1))
def test_a_cut_keeps_the_entries_before_it(read, length):
    rows, notes = read(TEXT[:length])
    assert len(rows) == TEXT[:length].count('"SECRET"}}}')
    assert set(spans(notes)) == {(None, None)}


@given(st.integers(FIRST_ENTRY, len(TEXT)), st.binary(max_size=6), st.integers(0, 9), st.integers(1, 200))
def test_damage_is_accounted_for_whatever_the_block_size(read, at, inserted, removed, block_bytes):
    damaged = TEXT.encode()[:at] + inserted + TEXT.encode()[at + removed :]
    rows, notes = read(damaged)
    assert len(rows) == 3 or notes.gaps
    assert read(damaged, block_bytes=block_bytes) == (rows, notes)


def test_a_document_of_one_line_past_the_limit_names_the_limit(tmp_path, monkeypatch):
    monkeypatch.setenv("AFTERACTION_MAX_DOCUMENT_BYTES", "100000")
    (tmp_path / "a.har").write_text(json.dumps({"log": {"entries": [{"comment": "x" * 100}] * 2000}}))
    with pytest.raises(Unreadable, match=r"a\.har is past the limit"):
        whole_text(Source(path=tmp_path / "a.har", name="a.har"), Notes())
