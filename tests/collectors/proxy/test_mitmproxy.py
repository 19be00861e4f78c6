import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afteraction.collectors.proxy import reader
from tests.support import source_of

START = 1740906000.25


def encoded(value, text_tag=b";"):
    if isinstance(value, dict | list):
        items = [item for pair in value.items() for item in pair] if isinstance(value, dict) else value
        payload, tag = b"".join(encoded(item, text_tag) for item in items), b"}" if isinstance(value, dict) else b"]"
    elif isinstance(value, bytes | str):
        payload, tag = (value, b",") if isinstance(value, bytes) else (value.encode(), text_tag)
    else:
        payload = b"" if value is None else str(value).lower().encode()
        tag = {type(None): b"~", bool: b"!", int: b"#", float: b"^"}[type(value)]
    return b"%d:%s%s" % (len(payload), payload, tag)


def flow(request=None, **fields):
    plain = {"method": b"GET", "scheme": b"https", "host": "a.example", "port": 443, "path": b"/x", "headers": []}
    return {
        "version": 99,
        "type": "http",
        "request": plain | {"timestamp_start": START, "content": b"SECRET"} | (request or {}),
        "response": {"status_code": 200, "timestamp_end": START + 0.5, "content": b"SECRET"},
        "client_conn": {"peername": ["10.0.0.1", 5000], "timestamp_start": START - 9},
        "server_conn": {"peername": ["10.9.9.9", 443]},
        "metadata": {"proxyauth": ["me", "SECRET"]},
    } | fields


def test_a_transparent_flow_gives_every_name_but_no_secret(read, log_path):
    headers = [[b"Host", b"c.example"], [b"Cookie", b"SECRET"], [b"User-Agent", b"curl/8"], [b"Referer", b"SECRET"]]
    request = {"host": "10.9.9.9", "authority": b"B.example:443", "headers": headers, "path": b"/x?key=SECRET"}
    server = {"address": ["e.example", 443], "sni": "d.example", "peername": ["10.9.9.9", 443]}
    [row], notes = read(encoded(flow(request, server_conn=server)))
    assert (row["ref"], row["url_domain"], row["url_full"]) == ("p#1", "b.example", "https://b.example/x?key=REDACTED")
    assert (row["device_time"].timestamp(), notes.problems) == (START, [])
    assert row["attrs"] == {
        "method": "GET",
        "status": 200,
        "duration_ms": 500,
        "bytes": 6,
        "user_agent": "curl/8",
        "client": "10.0.0.1",
        "server": "10.9.9.9",
        "hosts": ["b.example", "10.9.9.9", "c.example", "d.example", "e.example"],
    }
    raw = reader.raw_record(source_of(log_path), 1)
    assert json.loads(raw)["started"] == "2025-03-02T09:00:00.250000Z"
    assert "SECRET" not in f"{row}{raw}"
    assert [reader.raw_record(source_of(log_path), number) for number in (0, 2)] == [None, None]


def test_a_failed_attempt_counts_and_its_error_quotes_nothing(read):
    failed = flow({"method": b"CONNECT", "path": b""}, response=None, error={"msg": "Bad header: b'Cookie SECRET'"})
    [row], _ = read(encoded(failed))
    assert (row["kind"], row["message"]) == ("http.request", "CONNECT a.example:443 Bad header")


def test_the_oldest_layout(read):
    client = {"address": {"address": ["10.0.0.1", 5000], "use_ipv6": False}, "sni": True}
    [row], _ = read(encoded(flow({"port": 8443}, version=[0, 11], client_conn=client, response={"code": 404}), b","))
    assert (row["message"], row["attrs"]["client"]) == ("GET https://a.example:8443/x 404", "10.0.0.1")


def test_flows_that_are_not_http(read):
    server = {"address": ["10.9.9.9", 53], "sni": "b.example"}
    tcp = {"type": "tcp", "client_conn": {"timestamp_start": START}, "server_conn": server}
    dns = {"type": "dns", "timestamp_created": START, "request": {"questions": [{"name": "Q.example."}]}}
    rows, _ = read(encoded(tcp) + encoded(tcp | dns) + b"\n")
    assert [(row["kind"], row["url_domain"], row["attrs"]["hosts"]) for row in rows] == [
        ("net.connect", "b.example", ["b.example", "10.9.9.9"]),
        ("dns.query", "q.example", ["q.example"]),
    ]


def nested(levels):
    return [nested(levels - 1)] if levels else []


@pytest.mark.parametrize(
    "bad",
    [
        encoded(flow({"timestamp_start": None})),
        encoded(flow({"timestamp_start": 1e14})),
        encoded(flow({"host": None})),
        encoded(flow({"headers": nested(70)})),
        encoded(flow()).replace(b"3:443#", b"3:4x3#"),
        b"7:4:type;}",
    ],
)
def test_an_unreadable_flow_could_be_of_any_time(read, bad):
    rows, notes = read(encoded(flow()) + bad + encoded(flow()))
    assert ([row["ref"] for row in rows], [problem.ref for problem in notes.problems]) == (["p#1", "p#3"], ["p#2"])
    assert [(gap.start_us, gap.end_us) for gap in notes.gaps] == [(None, None)]


def test_a_huge_length_is_not_believed(read):
    rows, notes = read(encoded(flow()) + b"999999999999:4:type;")
    assert len(rows) == 1
    assert "AFTERACTION_MAX_DOCUMENT_BYTES" in notes.cut


ONE = encoded(flow())
THREE = ONE * 3


@given(st.integers(20, len(THREE)))
def test_a_cut_keeps_the_flows_before_it(read, length):
    rows, notes = read(THREE[:length])
    assert (len(rows), bool(notes.gaps)) == (length // len(ONE), length % len(ONE) > 0)


@given(st.integers(20, len(THREE)), st.binary(min_size=1, max_size=3), st.integers(1, 200))
def test_damage_is_accounted_for_whatever_the_block_size(read, at, written, block_bytes):
    damaged = THREE[:at] + written + THREE[at + len(written) :]
    rows, notes = read(damaged)
    assert len(rows) == 3 or notes.gaps
    assert read(damaged, block_bytes=block_bytes) == (rows, notes)
