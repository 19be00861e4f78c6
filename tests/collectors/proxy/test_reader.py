import gzip

import pytest

from afteraction.collectors.proxy import reader
from afteraction.schemas.errors import Unreadable
from tests.support import read_log, sample, source_of

SAMPLES = {
    "charles.har": (1, "2023-03-30T00:37:42.482000", "GET https://mitmproxy.org/?=", {200}),
    "corrupted_gzip_body.har": (1, "2024-11-14T14:59:42.210687", "GET http://127.0.0.1:5000/", {200}),
    "corrupted_gzip_body.mitm": (1, "2024-11-14T14:59:42.210687", "GET http://127.0.0.1:5000/", {200}),
    "dumpfile-19.mitm": (1, "2024-09-21T14:12:07.662844", "GET https://cloudflare-quic.com/", {200}),
    "dumpfile-7.mitm": (2, "2021-01-06T09:41:43.166591", "GET http://example.com/", {200}),
    "error_log.har": (2, "2023-07-25T11:03:15.216374", "GET http://163.com/", {None, 405}),
    "error_log.mitm": (2, "2023-07-25T11:03:15.216374", "GET http://163.com/", {None, 405}),
    "firefox.har": (14, "2023-03-29T23:58:59.303000", "GET https://mitmproxy.org/", {200, 304}),
    "http2-chrome.har": (11, "2016-01-24T14:41:45.818000", "GET https://run.sitespeed.io/", {200}),
    "incomplete_log.har": (4, "2023-07-17T13:04:44.056651", "GET https://example.com/", {None}),
    "incomplete_log.mitm": (4, "2023-07-17T13:04:44.056651", "GET https://example.com/", {None}),
    "squid-native-2006-head.log": (
        24,
        "2006-09-08T04:21:47.043000",
        "CONNECT login.yahoo.com:443",
        {200, 302, 304, 407},
    ),
    "squid-native-metron.log": (2, "2016-04-25T09:26:22.481000", "GET http://www.cnn.com/", {200}),
    "successful_log.har": (2, "2023-07-25T10:42:01.726810", "GET https://example.com/", {200}),
    "with-bom.har": (
        1,
        "2023-07-15T13:37:26.093000",
        "POST https://signal-metrics-collector-beta.s-onetag.com/metrics",
        {200},
    ),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_real_samples(name):
    rows, notes = read_log(reader.read, sample(f"proxy/{name}"))
    assert (
        len(rows),
        f"{rows[0]['device_time']:%Y-%m-%dT%H:%M:%S.%f}",
        f"{rows[0]['attrs']['method']} {rows[0]['url_full']}",
        {row["attrs"].get("status") for row in rows},
    ) == SAMPLES[name]
    assert all(row["kind"] == "http.request" and row["url_domain"] in row["attrs"]["hosts"] for row in rows)
    assert (notes.problems, notes.gaps) == ([], [])


def test_real_tunnels_and_denials():
    rows, _ = read_log(reader.read, sample("proxy/squid-native-2006-head.log"))
    assert sum(row["attrs"]["method"] == "CONNECT" for row in rows) == 3
    assert [row["attrs"]["status"] for row in rows if row["attrs"]["result"] == "TCP_DENIED"] == [407, 407]


def test_the_broken_sample_is_unreadable():
    with pytest.raises(Unreadable, match=r"broken\.har is not a valid HAR file"):
        read_log(reader.read, sample("proxy/broken.har"))


def test_only_its_own_samples_look_like_it():
    assert {path.name for path in sample("").rglob("*") if reader.looks_like(source_of(path))} == set(SAMPLES)


@pytest.mark.parametrize(
    "content",
    [b"\n", b"\x00\x01\x02", b"x^ prose", '10.0.0.1 - - [02/Mar/2025:09:00:00 +0000] "GET / HTTP/1.1" 200 5\n'],
)
def test_other_files_are_unreadable(read, content):
    with pytest.raises(Unreadable, match="check its kind"):
        read(content)


def test_a_cut_hides_requests_that_began_at_any_time(read):
    line = b"1740906000.000 5 10.0.0.1 TCP_MISS/200 9 GET http://a.example/ - HIER_DIRECT/10.9.9.9 -\n"
    rows, notes = read(gzip.compress(line)[:-4])
    assert (len(rows), [(gap.start_us, gap.end_us) for gap in notes.gaps]) == (1, [(None, None)])
