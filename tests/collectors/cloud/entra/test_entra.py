import json
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from afteraction.collectors.cloud import entra
from afteraction.schemas.errors import Unreadable
from tests.support import read_log, sample, source_of

SIGNIN = {
    "id": "s1",
    "createdDateTime": "2026-03-04T10:00:01Z",
    "userPrincipalName": "Ann@Example.org",
    "appId": "AB-12",
    "appDisplayName": "CLI",
    "resourceId": "r1",
    "ipAddress": "192.0.2.1",
    "authenticationProtocol": "deviceCode",
    "originalTransferMethod": "deviceCodeFlow",
    "status": {"errorCode": 50126},
}
DIAGNOSTIC = {"time": "2026-03-04T10:03:00Z", "resourceId": "/tenants/t", "properties": SIGNIN}
ROW = {name[0].upper() + name[1:]: value for name, value in SIGNIN.items()} | {
    "TimeGenerated": "2026-03-04T10:03:00Z",
    "ResourceId": "/tenants/t",
    "ResourceIdentity": "r1",
    "Status": '{"errorCode": 50126}',
}
HEADER = (
    '"Date (UTC)","Request ID","Username","Application","Application ID ","Resource ID ","IP  address",'
    '"Authentication Protocol","Original transfer method","Status","Sign-in error code","Status","Latency"\r\n'
)
LINE = '"2026-03-04T10:00:01Z","s1","Ann@Example.org","CLI","AB-12","r1","192.0.2.1","Device Code","Device code flow",'
LINE += '"Failure","50126","","5"\r\n'
MORE = {"@odata.nextLink": "https://graph.example/next"}


def page(items, **more):
    return json.dumps({"@odata.context": "$metadata#auditLogs/signIns", **more, "value": items}, indent=2)


def table(count):
    columns = [{"name": name, "type": "string"} for name in ROW]
    return json.dumps({"tables": [{"columns": columns, "rows": [list(ROW.values())] * count}]})


FORMS = {
    "page": (lambda count: page([SIGNIN] * count), "log:1#/value/0"),
    "pages": (lambda count: "\n".join([page([SIGNIN], **MORE)] * count + [page([])]), "log:1#/value/0"),
    "array": (lambda count: json.dumps([SIGNIN] * count, indent=1), "log:2:2"),
    "lines": (lambda count: f"{json.dumps(DIAGNOSTIC)}\n" * count, "log:1"),
    "records": (lambda count: json.dumps({"records": [DIAGNOSTIC] * count}), "log:1#/records/0"),
    "rows": (lambda count: f"{json.dumps(ROW)}\n" * count, "log:1"),
    "table": (table, "log:1#/tables/0/rows/0"),
    "csv": (lambda count: HEADER + LINE * count, "log:2"),
    "cr": (lambda count: (HEADER + LINE * count).replace("\n", ""), "log:2"),
    "semicolons": (lambda count: "sep=;\n" + (HEADER + LINE * count).replace(",", ";"), "log:3"),
    "tabs": (lambda count: "Title\n\n" + (HEADER.upper() + LINE * count).replace(",", "\t").replace('"', ""), "log:4"),
}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("entra") / "log"

    def read(content, **facts):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_log(entra.read, path, **facts)

    read.path = path
    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_signin(read, form, encoding):
    write, ref = FORMS[form]
    [row], notes = read(write(1).encode(encoding))
    assert {name: value for name, value in row.items() if value is not None} == {
        "ref": ref,
        "kind": "auth.signin",
        "message": "ann@example.org failed to sign in with CLI from 192.0.2.1 (error 50126)",
        "user_name": "ann@example.org",
        "app": "ab-12",
        "device_time": datetime(2026, 3, 4, 10, 0, 1, tzinfo=UTC),
        "attrs": {
            "id": "s1",
            "app_name": "CLI",
            "resource_id": "r1",
            "ip": "192.0.2.1",
            "error_code": 50126,
            "succeeded": False,
            "protocol": "deviceCode",
            "transfer_method": "deviceCodeFlow",
        },
    }
    assert (notes.gaps, notes.continued, notes.resolution_ms) == ([], False, 1000)
    assert entra.looks_like(source_of(read.path))


@pytest.mark.parametrize(
    ("fields", "signin_type", "interactive"),
    [
        ({"signInEventTypes": ["nonInteractiveUser"]}, "nonInteractiveUser", False),
        ({"category": "ServicePrincipalSignInLogs"}, "servicePrincipal", False),
        ({"isInteractive": True}, "interactiveUser", True),
        ({"isInteractive": False}, None, False),
    ],
)
def test_type_of_signin(read, fields, signin_type, interactive):
    [row], _ = read(json.dumps(SIGNIN | fields))
    assert (row["attrs"].get("signin_type"), row["attrs"]["interactive"]) == (signin_type, interactive)


@pytest.mark.parametrize(
    ("written", "first"),
    [
        (["3/4/2026, 1:00:01.000 PM"], "2026-03-04T13:00:01Z"),
        (["04/03/2026 10:00", "13/03/2026 10:00"], "2026-03-04T10:00:00Z"),
        (["03/04/2026 10:00", "03/13/2026 10:00"], "2026-03-04T10:00:00Z"),
        (["04.03.2026 10:00:01"], "2026-03-04T10:00:01Z"),
        (["03/04/2026 10:00:01"], None),
        (["2026-03-04"], None),
        (["9999-03-04T10:00:01Z"], None),
        ([""], None),
    ],
)
def test_a_date_is_read_or_left_null_with_a_reason(read, written, first):
    rows, notes = read(HEADER + "".join(LINE.replace("2026-03-04T10:00:01Z", text) for text in written))
    assert rows[0]["device_time"] == (first and datetime.fromisoformat(first))
    assert [problem.ref for problem in notes.problems] == ([] if first else ["log:2"])


@pytest.mark.parametrize("text", [page([]), "[]", '{"records": []}', HEADER, table(0)])
def test_an_empty_export_vouches_for_the_window(read, text):
    rows, notes = read(text)
    assert (rows, notes.problems, notes.aspects) == ([], [], {"": None})


def test_only_the_last_page_says_whether_more_follow(read):
    assert read(page([]) + "\n" + page([], **MORE))[1].continued


def test_an_error_response_names_its_code(read):
    error = json.dumps({"error": {"code": "TooManyRequests"}})
    with pytest.raises(Unreadable, match="TooManyRequests"):
        read(error)
    rows, notes = read(f"{page([SIGNIN], **MORE)}\n{error}")
    assert len(rows) == 1 and "TooManyRequests" in notes.gaps[0].reason


@pytest.mark.parametrize(
    "text", ["\n", "a,b\n1,2\n", '{"a": 1}', '{"category": "AuditLogs"}', '{"@odata.context": "#users", "value": []}']
)
def test_other_files_are_unreadable(read, text):
    with pytest.raises(Unreadable, match="log"):
        read(text)
    assert not entra.looks_like(source_of(read.path))


def test_another_log_in_the_stream_is_no_loss(read):
    rows, notes = read(json.dumps({"records": [{"category": "AuditLogs"}, DIAGNOSTIC]}))
    assert (len(rows), notes.gaps, [problem.lost for problem in notes.problems]) == (1, [], [False])


@pytest.mark.parametrize("form", ["page", "array", "lines", "records", "csv", "tabs"])
def test_a_cut_file_gives_its_whole_records_and_an_open_gap(read, form):
    rows, notes = read(FORMS[form][0](3)[:-40])
    assert (len(rows), {(gap.start_us, gap.end_us) for gap in notes.gaps}) == (2, {(None, None)})


def test_a_csv_without_application_ids_cannot_vouch(read):
    rows, notes = read(HEADER.replace("Application ID", "Other") + LINE)
    assert (rows[0]["app"], len(notes.gaps)) == (None, 1)


def outcome(read, content, **facts):
    try:
        return read(content, **facts)
    except Unreadable:
        return None


@settings(max_examples=100)
@given(
    st.sampled_from(list(FORMS)), st.integers(0, 2000), st.integers(0, 40), st.binary(max_size=4), st.integers(1, 99)
)
def test_damage_is_accounted_for_whatever_the_block_size(read, form, start, length, junk, block_bytes):
    whole = FORMS[form][0](3).encode()
    start %= len(whole)
    damaged = whole[:start] + junk + whole[start + length :]
    result = outcome(read, damaged)
    assert result == outcome(read, damaged, block_bytes=block_bytes)
    if result:
        assert len({row["ref"] for row in result[0]}) == len(result[0])
        assert len(result[0]) == 3 or result[1].gaps


@pytest.mark.parametrize(
    ("name", "count", "time", "error_code"),
    [
        ("diag-created-vs-time", 2, "2026-07-10T20:01:51.924876Z", 0),
        ("diag-interactive", 2, "2022-01-24T05:10:08.681666Z", 0),
        ("diag-service-principal", 1, "2021-07-30T11:29:26.673366Z", 7000222),
        ("diag-time-formats", 11, "2007-01-09T09:41:00Z", None),
        ("loganalytics-row-no-time", 1, "2025-07-01T10:45:17.582421Z", None),
    ],
)
def test_samples(name, count, time, error_code):
    path = sample(f"entra/{name}.jsonl")
    rows, notes = read_log(entra.read, path)
    assert (len(rows), rows[0]["device_time"]) == (count, datetime.fromisoformat(time))
    assert (rows[0]["attrs"].get("error_code"), notes.problems) == (error_code, [])
    assert entra.looks_like(source_of(path))


def test_every_real_spelling_of_time():
    times = [row["device_time"] for row in read_log(entra.read, sample("entra/diag-time-formats.jsonl"))[0]]
    assert {time.replace(microsecond=0) for time in times} == {datetime(2007, 1, 9, 9, 41, tzinfo=UTC)}
    assert [time.microsecond // 1000 for time in times] == [0] * 6 + [220, 681, 535, 992, 0]


@pytest.mark.parametrize(
    ("label", "written", "zone", "expected"),
    [
        ("Local Time", "7/14/2026, 1:00:05.000 PM", "Europe/Berlin", "2026-07-14T11:00:05Z"),
        ("Amsterdam, Berlin, Bern", "7/14/2026, 1:00:05.000 PM", "Europe/Berlin", "2026-07-14T11:00:05Z"),
        ("UTC", "7/14/2026, 1:00:05.000 PM", "Europe/Berlin", "2026-07-14T13:00:05Z"),
        ("Local Time", "7/14/2026, 1:00:05.000 PM", None, None),
        ("Local Time", "10/25/2026, 2:30:00.000 AM", "Europe/Berlin", None),
    ],
)
def test_local_time_needs_a_zone_in_which_it_is_one_instant(read, label, written, zone, expected):
    text = f'"TimeGenerated [{label}]",UserPrincipalName,AppId\n"{written}",ann@example.org,ab-12\n'
    [row], notes = read(text, timezone=zone and ZoneInfo(zone))
    assert row["device_time"] == (expected and datetime.fromisoformat(expected))
    assert len(notes.problems) == (expected is None)


def test_an_unknown_protocol_is_null_with_a_note(read):
    [row], notes = read(json.dumps(SIGNIN | {"authenticationProtocol": "unknownFutureValue"}))
    assert (row["attrs"].get("protocol"), [problem.lost for problem in notes.problems]) == (None, [False])
