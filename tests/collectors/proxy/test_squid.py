import pytest
from hypothesis import given
from hypothesis import strategies as st

END = 1740906000
NATIVE = f"{END}.500  60250 10.0.0.1 TCP_TUNNEL/200 812 CONNECT A.example:443 ann HIER_DIRECT/10.9.9.9 -"
COMMON = (
    '10.0.0.1 - ann [02/Mar/2025:10:00:00 +0100] "GET http://u:SECRET@a.example/x? HTTP/1.1" '
    "403 77 TCP_DENIED:HIER_NONE"
)
COMBINED = COMMON.replace(" TCP_", ' "http://SECRET.example/" "odd "agent" 200 1" TCP_')
DUMPS = r" [Cookie: SECRET\r\nHost: b.example\r\n] [HTTP/1.1 200 OK\r\n\r]"


def spans(notes):
    return [tuple(us and us / 1e6 for us in (gap.start_us, gap.end_us)) for gap in notes.gaps]


def test_a_native_tunnel_is_dated_by_its_start(read):
    [row], notes = read(NATIVE)
    assert (row["ref"], row["kind"], row["url_domain"], row["user_name"]) == ("p:1", "http.request", "a.example", "ann")
    assert (row["device_time"].timestamp(), notes.resolution_ms) == (END - 59.75, 1)
    assert row["attrs"] == {
        "method": "CONNECT",
        "status": 200,
        "duration_ms": 60250,
        "bytes": 812,
        "result": "TCP_TUNNEL",
        "client": "10.0.0.1",
        "server": "10.9.9.9",
        "hosts": ["a.example"],
    }


@pytest.mark.parametrize(("line", "more"), [(COMMON, {}), (COMBINED, {"user_agent": 'odd "agent" 200 1'})])
def test_common_and_combined_give_only_the_end(read, line, more):
    [row], notes = read(line)
    assert (row["url_full"], row["device_time"].timestamp(), notes.resolution_ms) == ("http://a.example/x?", END, 1000)
    assert row["attrs"] == {
        "method": "GET",
        "status": 403,
        "bytes": 77,
        "result": "TCP_DENIED",
        "client": "10.0.0.1",
        "hosts": ["a.example"],
        **more,
    }
    assert "SECRET" not in str(row)


@pytest.mark.parametrize("line", [NATIVE, COMMON, COMBINED])
@pytest.mark.parametrize(
    "form",
    [
        "Mar  2 09:00:00 gate squid[71]: {}",
        "<134>Mar 12 09:00:00 (squid-1): {}",
        "2025-03-02T09:00:00.5+00:00 gate (squid-1)[71]: {}",
        '<134>1 2025-03-02T09:00:00Z gate squid 71 - [meta id="1"] {}',
        "\ufeff{}\r\n\r\n",
        "{}" + DUMPS,
    ],
)
def test_what_surrounds_a_line_changes_nothing(read, line, form):
    assert read(form.format(line)) == read(line)


@pytest.mark.parametrize(
    "line",
    [
        f"{END}.500 0 10.0.0.1 NONE_NONE/000 0 - error:invalid-request - HIER_NONE/- -",
        f"{END}.500 0 10.0.0.1 TAG_NONE/400 3 NONE error:invalid-request - NONE/- text/html",
        '10.0.0.1 - - [02/Mar/2025:10:00:00 +0100] "NONE error:invalid-request HTTP/0.0" 400 3 NONE:HIER_NONE',
    ],
)
def test_placeholders_are_not_requests(read, line):
    [row], notes = read(line)
    assert (row["kind"], row["url_domain"], row["attrs"]["error"]) == ("log", None, "invalid-request")
    assert notes.problems == []


def test_a_lost_request_began_before_the_next_line_ended(read):
    rows, notes = read(f"$ cat access.log\n{NATIVE[9:60]}\nSECRET\n{NATIVE}\n{COMMON[:50]}\n{COMMON}\n{NATIVE[:70]}")
    assert (len(rows), spans(notes)) == (2, [(None, END + 0.501), (None, END + 1), (None, None)])
    assert [problem.ref for problem in notes.problems if problem.lost] == ["p:2", "p:5", "p:7"]
    assert "SECRET" not in str(notes)


@pytest.mark.parametrize("line", [NATIVE, COMMON, COMBINED])
def test_half_a_line_that_runs_into_the_next_is_loss(read, line):
    for length in range(30, len(line), 7):
        assert read(f"{line}\n{line[:length]}{line}\n")[1].gaps


LOG = f"{NATIVE}\n{COMBINED}{DUMPS}\n{COMMON}\n".encode()


@given(st.integers(0, len(LOG)), st.binary(max_size=6), st.integers(0, 9), st.integers(1, 200))
def test_damage_is_accounted_for_whatever_the_block_size(read, at, inserted, removed, block_bytes):
    damaged = f"{NATIVE}\n".encode() + LOG[:at] + inserted + LOG[at + removed :]
    rows, notes = read(damaged)
    assert len(rows) == 4 or notes.gaps
    assert read(damaged, block_bytes=block_bytes) == (rows, notes)
