import csv
import gzip
import io
import json
from collections import Counter
from datetime import UTC, datetime
from xml.sax.saxutils import escape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from afteraction.collectors.windows import sysmon
from afteraction.schemas.errors import Unreadable
from afteraction.schemas.times import from_iso
from benchmarks.evtx_writer import SysmonEvent, write_evtx
from tests.support import read_log, sample, source_of

SYSMON, CHANNEL = "Microsoft-Windows-Sysmon", "Microsoft-Windows-Sysmon/Operational"
EVENTLOG = "Microsoft-Windows-Eventlog"
GUID, PARENT = "11112222-0001-6000-0a00-000000000c00", "11112222-0000-6000-0900-000000000c00"
PROCESS = {"ProcessGuid": f"{{{GUID.upper()}}}", "ProcessId": "70", "Image": "C:\\Tools\\Café.exe"}
START = PROCESS | {
    "OriginalFileName": "adb.exe",
    "CommandLine": 'Café.exe "a" <b> & c ',
    "CurrentDirectory": "C:\\",
    "User": "PC\\ann",
    "IntegrityLevel": "High",
    "Hashes": "MD5=0A,SHA256=AB12,IMPHASH=11",
    "ParentProcessGuid": f"{{{PARENT}}}",
    "ParentProcessId": "60",
    "ParentImage": "C:\\cmd.exe",
    "ParentCommandLine": "cmd",
}


def at(second):
    return from_iso("2026-03-04T10:00:00Z") + second * 1_000_000


def event(number, event_id=5, data=PROCESS, provider=SYSMON, channel=CHANNEL):
    """Record `number`, which happens that many seconds after ten o'clock."""
    clock = f"10:{number // 60:02}:{number % 60:02}"
    own = {"UtcTime": f"2026-03-04 {clock}.000"} if "Sysmon" in provider else {}
    return number, event_id, own | data, provider, channel, f"2026-03-04T{clock}.0000000Z"


def as_xml(number, event_id, data, provider, channel, written):
    payload = "<EventData>{}</EventData>".format(
        "".join(f"<Data Name='{k}'>{escape(v)}</Data>" for k, v in data.items())
    )
    if provider == EVENTLOG:
        leaves = "".join(f"<{k}>{v}</{k}>" for k, v in data.items())
        payload = f"<UserData><LogFileCleared xmlns='urn:x'>{leaves}</LogFileCleared></UserData>"
    return (
        f"<Event><System><Provider Name='{provider}'/><EventID>{event_id}</EventID>"
        f"<TimeCreated SystemTime='{written}'/><EventRecordID>{number}</EventRecordID>"
        f"<Channel>{channel}</Channel><Computer>PC</Computer></System>{payload}</Event>"
    )


def message_of(data):
    return "\r\n".join(["Title:", *(f"{name}: {value}" for name, value in data.items())])


def as_winlogbeat(number, event_id, data, provider, channel, written):
    winlog = {"provider_name": provider, "event_id": str(event_id), "record_id": number, "channel": channel}
    payload = {"user_data" if provider == EVENTLOG else "event_data": data}
    return json.dumps({"@timestamp": written, "winlog": winlog | {"computer_name": "PC"} | payload})


def as_nxlog(number, event_id, data, provider, channel, written):
    own = {"SourceName": provider, "EventID": event_id, "RecordNumber": number, "Channel": channel, "Hostname": "PC"}
    own |= {"EventTime": written[:19], "EventType": "INFO", "ProcessID": 4, "Message": message_of(data)}
    return json.dumps({name: value for name, value in data.items() if name != "ProcessId"} | own)


def as_powershell(number, event_id, data, provider, channel, written):
    own = {"Id": event_id, "RecordId": number, "ProviderName": provider, "LogName": channel, "MachineName": "PC"}
    created = f"/Date({from_iso(written) // 1000})/"
    return json.dumps(own | {"TimeCreated": created, "Message": data.get("Text") or message_of(data)}, indent=4)


def as_evtx_json(number, event_id, data, provider, channel, written):
    system = {"Provider": {"#attributes": {"Name": provider}}, "EventID": {"#text": event_id}, "Channel": channel}
    system |= {"TimeCreated": {"#attributes": {"SystemTime": written}}, "EventRecordID": number, "Computer": "PC"}
    return json.dumps({"Event": {"System": system, "EventData": data}})


def windows_event_row(number, event_id, data, provider, channel, written):
    own = {"TimeGenerated": written, "Provider": provider, "Channel": channel, "Computer": "PC", "EventID": event_id}
    return own | {"EventRecordId": str(number), "EventData": data}


def event_row(number, event_id, data, provider, channel, written):
    payload = as_xml(number, event_id, data, provider, channel, written).partition("</System>")[2]
    own = {"TimeGenerated": written, "Source": provider, "EventLog": channel, "Computer": "PC", "EventID": event_id}
    wrapped = f'<DataItem type="System.XmlData">{payload.removesuffix("</Event>")}</DataItem>'
    return own | {"EventRecordId": number, "EventData": wrapped}


def syslog_row(*one):
    return {"TimeGenerated": one[-1], "ProcessName": "sysmon", "SyslogMessage": as_xml(*one)}


def json_rows(form, events):
    return lines(lambda *one: json.dumps(form(*one)), events).encode()


def query_answer(events):
    rows = [windows_event_row(*one) | {"EventData": json.dumps(one[2])} for one in events]
    table = {"columns": [{"name": name} for name in rows[0]], "rows": [list(row.values()) for row in rows]}
    return json.dumps({"tables": [table]}).encode()


def portal_csv(events):
    rows = [event_row(*one) for one in events]
    text = io.StringIO()
    csv.writer(text).writerows([rows[0], *(row.values() for row in rows)])
    return text.getvalue().replace("TimeGenerated", "TimeGenerated [UTC]").encode("utf-8-sig")


def lines(form, events):
    return "".join(f"{form(*one)}\n" for one in events)


def run_together(events):
    return lines(as_xml, events).replace("\n", "")


def syslog(events):
    return "Mar  4 10:00:00 pc cron[1]: hi\n" + lines(lambda *one: f"Mar  4 10:00:00 pc sysmon: {as_xml(*one)}", events)


def details_pane(events):
    return lines(as_xml, events).replace("<Event>", "- <Event>\n- ").replace("<EventData>", "\n- <EventData>\n  ")


FORMS = {
    "no root": lambda events: lines(as_xml, events).encode(),
    "utf-16": lambda events: lines(as_xml, events).replace("\n", "\r\n").encode("utf-16"),
    "utf-16 unmarked": lambda events: lines(as_xml, events).encode("utf-16-le"),
    "code page": lambda events: lines(as_xml, events).encode("cp1252"),
    "root": lambda events: f'<?xml version="1.0"?>\n<Events>{run_together(events)}</Events>'.encode("utf-8-sig"),
    "own root": lambda events: f"<Log>\n{lines(as_xml, events)}</Log>\n".encode(),
    "prompts": lambda events: f"C:\\>wevtutil qe x\n{lines(as_xml, events)}\nC:\\>".encode(),
    "rendered": lambda events: (
        run_together(events).replace("</Event>", "<RenderingInfo><Channel>x</Channel></RenderingInfo></Event>").encode()
    ),
    "details pane": lambda events: details_pane(events).replace("&lt;", "<").replace("&amp;", "&").encode(),
    "gzip": lambda events: gzip.compress(lines(as_xml, events).encode(), mtime=0),
    "syslog": lambda events: syslog(events).encode(),
    "winlogbeat": lambda events: lines(as_winlogbeat, events).encode(),
    "nxlog": lambda events: lines(as_nxlog, events).encode(),
    "powershell": lambda events: "[\n{}\n]".format(",\n".join(as_powershell(*one) for one in events)).encode("utf-16"),
    "evtx json": lambda events: lines(as_evtx_json, events).encode(),
    "lone cr": lambda events: lines(as_winlogbeat, events).replace("\n", "\r").encode(),
    "WindowsEvent rows": lambda events: json_rows(windows_event_row, events),
    "Event rows": lambda events: json_rows(event_row, events),
    "Syslog rows": lambda events: json_rows(syslog_row, events),
    "event hub": lambda events: json.dumps({"records": [windows_event_row(*one) for one in events]}).encode(),
    "query answer": query_answer,
    "portal csv": portal_csv,
    "csv below a title": lambda events: b"sep=,\r\n" + portal_csv(events)[3:].replace(b",PC,1,", b",PC,1.0,"),
}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("sysmon") / "log"

    def read(content, **facts):
        content = lines(as_xml, content) if isinstance(content, list) else content
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_log(sysmon.read, path, **facts)

    read.path = path
    return read


def spans(notes):
    return [(gap.start_us, gap.end_us, gap.aspect) for gap in notes.gaps]


def lost(notes):
    return [problem.ref for problem in notes.problems if problem.lost]


@pytest.mark.parametrize("form", FORMS)
def test_every_container_gives_the_same_process_start(read, form):
    (start, _), notes = read(FORMS[form]([event(1, 1, START), event(2)]))
    assert {name: value for name, value in start.items() if value is not None and name != "ref"} == {
        "kind": "process.start",
        "message": 'Café.exe started: Café.exe "a" <b> & c ',
        "process_pid": 70,
        "process_name": "Café.exe",
        "process_executable": "C:\\Tools\\Café.exe",
        "process_command_line": 'Café.exe "a" <b> & c ',
        "process_id": GUID,
        "parent_id": PARENT,
        "user_name": "PC\\ann",
        "device_time": datetime(2026, 3, 4, 10, 0, 1, tzinfo=UTC),
        "attrs": {
            "event_id": 1,
            "record_id": 1,
            "provider": SYSMON,
            "channel": CHANNEL,
            "computer": "PC",
            "original_file_name": "adb.exe",
            "cwd": "C:\\",
            "integrity_level": "High",
            "parent_executable": "C:\\cmd.exe",
            "parent_command_line": "cmd",
            "parent_pid": 60,
            "sha256": "ab12",
            "hashes": {"md5": "0a", "imphash": "11"},
        },
    }
    assert (lost(notes), notes.gaps, notes.cut, notes.aspects) == ([], [], None, {"": None})
    assert sysmon.looks_like(source_of(read.path))


ROUTINE = [
    (1, START, "process.start"),
    (2, PROCESS | {"TargetFilename": "C:\\a"}, "file.change"),
    (3, PROCESS | {"DestinationIp": "192.0.2.1", "DestinationPort": "443", "Initiated": "true"}, "net.connect"),
    (5, PROCESS, "process.exit"),
    (7, PROCESS | {"ImageLoaded": "a.dll"}, "log"),
    (10, {"SourceProcessId": "1", "SourceImage": "a", "TargetImage": "b", "TargetProcessId": "2"}, "process.access"),
    (11, PROCESS | {"TargetFilename": "C:\\a"}, "file.create"),
    (13, PROCESS | {"EventType": "SetValue", "TargetObject": "HKLM\\x", "Details": "1"}, "registry.change"),
    (22, PROCESS | {"QueryName": "API.Example.org.", "QueryStatus": "0"}, "dns.query"),
    (24, PROCESS, "clipboard.change"),
    (26, PROCESS | {"TargetFilename": "C:\\a"}, "file.delete"),
]


@pytest.mark.parametrize("form", ["no root", "nxlog"])
def test_kinds_and_their_fields(read, form):
    rows, notes = read(FORMS[form]([event(number, *one[:2]) for number, one in enumerate(ROUTINE)]))
    by_id = {row["attrs"]["event_id"]: row for row in rows}
    assert [row["kind"] for row in rows] == [kind for *_, kind in ROUTINE]
    assert (by_id[22]["url_domain"], by_id[26]["file_path"]) == ("api.example.org", "C:\\a")
    assert (by_id[3]["attrs"]["destination_port"], by_id[13]["attrs"]["event_type"]) == (443, "SetValue")
    assert (by_id[10]["process_name"], by_id[10]["attrs"]["target_pid"]) == ("a", 2)
    assert notes.aspects == {"": None, "dns": None}


def test_fields_mapped_to_ecs_are_found_again(read):
    process = {"pid": 7, "executable": "C:\\x.exe", "pe": {"original_file_name": "adb.exe"}, "parent": {"pid": 6}}
    winlog = {"provider_name": SYSMON, "event_id": 1, "record_id": "9", "process": {"pid": 99}}
    item = {"@timestamp": "2026-03-04T10:00:01Z", "winlog": winlog, "process": process, "user": {"name": "ann"}}
    [row], _ = read(json.dumps(item))
    assert (row["process_pid"], row["user_name"], row["device_time"].second) == (7, "ann", 1)
    assert (row["attrs"]["original_file_name"], row["attrs"]["parent_pid"]) == ("adb.exe", 6)


@pytest.mark.parametrize(
    ("written", "address", "is_local"),
    [
        ("127.8.0.1", "127.8.0.1", True),
        ("0:0:0:0:0:0:0:1", "::1", True),
        ("0:0:0:0:0:ffff:7f00:1", "127.0.0.1", True),
        ("::ffff:192.0.2.7", "192.0.2.7", True),
        ("192.0.2.8", "192.0.2.8", False),
        ("nowhere", None, None),
    ],
)
def test_a_connection_says_whether_it_stays_on_the_machine(read, written, address, is_local):
    ends = {"SourceIp": "192.0.2.7", "DestinationIp": written, "DestinationPort": "5037", "Initiated": "true"}
    [row], notes = read([event(1, 3, PROCESS | ends)])
    assert len(notes.problems) == (address is None)
    found = [row["attrs"].get(name) for name in ("address", "is_local", "port", "initiated")]
    assert found == [address, is_local, 5037, True]


def test_an_evtx_file_of_several_chunks_is_read_whole(read):
    written = datetime(2026, 3, 4, 10, tzinfo=UTC)
    write_evtx(read.path, (SysmonEvent(1, number, written, START) for number in range(1, 401)))
    rows, notes = read(read.path.read_bytes())
    assert [row["attrs"]["record_id"] for row in rows] == list(range(1, 401))
    last = rows[-1]
    assert (last["ref"], last["process_command_line"], last["device_time"]) == (
        "log#400",
        START["CommandLine"],
        written,
    )
    assert (notes.problems, notes.gaps, notes.cut) == ([], [], None)


def test_placeholders_are_null(read):
    zero = "{00000000-0000-0000-0000-000000000000}"
    blanks = {"Image": "<unknown process>", "OriginalFileName": "?", "User": "-", "ParentProcessGuid": zero}
    [row], _ = read([event(1, 1, START | blanks)])
    assert [row[name] for name in ("process_name", "user_name", "parent_id")] == [None] * 3
    assert "original_file_name" not in row["attrs"]


@pytest.mark.parametrize("form", ["no root", "syslog", "winlogbeat", "powershell"])
@pytest.mark.parametrize("command", ["a\x01\x07b", "a\nImage: C:\\other.exe\nNote: b", "</Data></Event>"])
def test_a_process_cannot_hide_behind_its_command_line(read, form, command):
    [row], notes = read(FORMS[form]([event(1, 1, START | {"CommandLine": command})]))
    assert (row["process_command_line"], row["process_name"], row["parent_id"]) == (command, "Café.exe", PARENT)
    assert not lost(notes)


def test_a_parent_cannot_be_forged_in_a_message(read):
    command = "a\nCurrentDirectory: x\nParentProcessGuid: {forged}"
    [row], _ = read(FORMS["powershell"]([event(1, 1, START | {"CommandLine": command})]))
    assert (row["process_command_line"], row["parent_id"]) == (command, None)


def test_declared_entities_are_not_expanded(read):
    text = as_xml(*event(1, 1, START | {"CommandLine": "@"})).replace("@", "&big; &#65;&#x42;&amp;lt;&#xD800;")
    [row], _ = read(f'<!DOCTYPE Events [<!ENTITY big "text">]>\n{text}')
    assert row["process_command_line"] == "&big; AB&lt;\ufffd"


def test_refs_name_line_and_column(read):
    rows, _ = read(f"\n{run_together([event(1), event(2)])}")
    assert [row["ref"] for row in rows] == ["log:2", f"log:2:{len(as_xml(*event(1))) + 1}"]


@pytest.mark.parametrize(("utc_time", "year"), [("2020-01-01 00:00:00.000", 2026), ("2025-01-01 00:00:00.000", 2025)])
def test_utc_time_counts_unless_it_precedes_the_process(read, utc_time, year):
    [row], _ = read([event(1, 5, PROCESS | {"UtcTime": utc_time})])
    assert row["device_time"].year == year


def test_an_id_means_nothing_without_its_provider(read):
    rows, notes = read([event(1, 16, {"Secret": "x"}, "Kernel", "System"), event(3, 104, {}, "Other", "System")])
    assert [row["kind"] for row in rows] == ["log", "log"]
    assert (notes.aspects, spans(notes)) == ({"system": None}, [(at(1), at(3), "system")])


@pytest.mark.parametrize(
    ("channel", "cleared", "aspects"),
    [(CHANNEL, "sysmon", [""]), ("System", "system", ["system"]), ("Setup", "other", [])],
)
@pytest.mark.parametrize("form", ["no root", "winlogbeat", "powershell", "Event rows", "WindowsEvent rows"])
def test_clearing_hides_all_before_it(read, form, channel, cleared, aspects):
    data = {"SubjectUserName": "ann", "Channel": channel, "Text": f"The {channel} log file was cleared."}
    [row], notes = read(FORMS[form]([event(5, 104, data, EVENTLOG, "System")]))
    assert (row["kind"], row["attrs"]["cleared"], row["attrs"]["cleared_channel"]) == ("audit.clear", cleared, channel)
    assert row["user_name"] == (None if form == "powershell" else "ann")
    assert spans(notes) == [(None, at(5), aspect) for aspect in aspects]


STOPPED, STARTED = {"State": "Stopped"}, {"State": "Started"}


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(
    ("events", "gaps"),
    [
        ([event(1), event(2), event(2), event(5)], [(at(2), at(5), None)]),
        ([event(1), event(3, 1, {}, "App", "Application"), event(9, 1, {}, "App", "Application")], []),
        ([event(1, 4, STOPPED), event(2, 4, STARTED), event(3, 4, STOPPED)], [(at(1), at(2), ""), (at(3), None, "")]),
        ([event(1), event(2, 4, STARTED)], [(at(1), at(2), None)]),
        ([event(1), event(2, 16, {"Configuration": "a.xml"})], [(at(2), at(2), "")]),
        ([event(1), event(2, 255, {"ID": "QUEUE", "Description": "Ereignisse"})], [(at(1), at(2), "")]),
        ([event(1), event(2, 255, {"ID": "IMAGE_LOAD", "Description": "No name"})], []),
    ],
)
def test_loss_is_found_in_either_order(read, events, gaps, step):
    assert spans(read(events[::step])[1]) == gaps


@pytest.mark.parametrize("form", ["no root", "winlogbeat"])
@pytest.mark.parametrize(
    ("numbers", "gap"), [([1, 2, 3], (at(2), None)), ([3, 2, 1], (None, at(2))), ([2, 3, 1, 4], (None, None))]
)
def test_what_a_cut_hides_depends_on_the_order(read, form, numbers, gap):
    rows, notes = read(FORMS[form]([event(number) for number in numbers])[:-30])
    assert (len(rows), lost(notes), spans(notes)) == (len(numbers) - 1, [f"log:{len(numbers)}"], [(*gap, None)])


def test_a_root_left_open_is_a_cut(read):
    assert read(f"<Events>{run_together([event(1)])}")[1].cut


def test_a_cut_syslog_line_is_lost_alone(read):
    text = syslog([event(1), event(2), event(3)]).split("\n")
    text[2] = text[2][:200]
    rows, notes = read("\n".join(text))
    assert ([row["ref"] for row in rows], [problem.ref for problem in notes.problems]) == (
        ["log:2", "log:4"],
        ["log:3"],
    )


def test_an_event_past_the_limit_is_lost_alone(read, monkeypatch):
    monkeypatch.setenv("AFTERACTION_MAX_LINE_BYTES", "1000")
    rows, notes = read([event(1), event(2, 1, START | {"CommandLine": "x" * 2000}), event(3)], block_bytes=64)
    assert (len(rows), lost(notes)) == (2, ["log:2"])


@pytest.mark.parametrize("text", ["<Events></Events>", "<?xml version='1.0'?>\n<Events/>", "[]"])
def test_an_empty_export_vouches_for_the_log(read, text):
    rows, notes = read(text)
    assert (rows, notes.aspects, notes.problems) == ([], {"": None}, [])


@pytest.mark.parametrize("text", ["\n", "Access is denied.", "<html></html>", '{"a": 1}', "Mar  4 10:00:00 pc a: b"])
def test_other_files_are_unreadable(read, text):
    with pytest.raises(Unreadable, match="log holds no"):
        read(text)
    assert not sysmon.looks_like(source_of(read.path))


def test_syslog_rows_of_other_programs_vouch_for_nothing(read):
    with pytest.raises(Unreadable, match="none of its rows"):
        read(json.dumps({"ProcessName": "cron", "SyslogMessage": "hi"}))


def outcome(read, content, **facts):
    try:
        rows, notes = read(content, **facts)
    except Unreadable:
        return None
    assert len({row["ref"] for row in rows}) == len(rows)
    return rows, sorted(notes.problems, key=repr), sorted(notes.gaps, key=repr), notes.aspects, notes.cut


@settings(max_examples=100)
@given(
    st.sampled_from(list(FORMS)), st.integers(0, 2500), st.integers(0, 60), st.binary(max_size=4), st.integers(1, 99)
)
def test_damage_is_accounted_for_whatever_the_block_size(read, form, start, length, junk, block_bytes):
    whole = FORMS[form]([event(1, 1, START), event(2), event(3)])
    start %= len(whole)
    damaged = whole[:start] + junk + whole[start + length :]
    result = outcome(read, damaged)
    assert result == outcome(read, damaged, block_bytes=block_bytes)
    assert result is None or len(result[0]) == 3 or result[2]


@pytest.mark.parametrize(
    ("name", "count", "event_id", "record_id", "time"),
    [
        ("filtered-export.evtx", 7, 5152, 319457771, "2016-06-29T15:24:34.346Z"),
        ("linux-control-char.xml", 1, 1, 28961, "2022-01-20T17:02:16.949Z"),
        ("linux-syslog-head.log", 15, 16, 0, "2021-10-24T17:05:38.412Z"),
        ("rendered-dns-query.xml", 1, 22, 67, "2019-07-18T03:34:01.261Z"),
        ("rendered-qualifiers.xml", 1, 16394, 150731, "2020-01-16T09:57:18.013693Z"),
        ("rendered-security.xml", 1, 4624, 80688, "2019-06-13T09:21:23.345889Z"),
        ("sysmon.evtx", 358, 1, 1742, "2017-12-26T13:10:29.134Z"),
        ("system-log-cleared.evtx", 1881, 6009, 1, "2017-07-12T17:16:28.214161Z"),
        ("truncated.evtx", 194, 4608, 1, "2015-08-08T02:06:17.078125Z"),
        ("winlog-raw-excerpt.jsonl", 3, 22, 66, "2019-07-18T03:34:01.239Z"),
        ("winlogbeat-ecs.jsonl", 2, 11, 633889, "2024-02-13T06:56:24.223Z"),
    ],
)
def test_samples(name, count, event_id, record_id, time):
    path = sample(f"sysmon/{name}")
    rows, notes = read_log(sysmon.read, path)
    assert (len(rows), rows[0]["attrs"]["event_id"], rows[0]["attrs"]["record_id"]) == (count, event_id, record_id)
    assert rows[0]["device_time"] == datetime.fromisoformat(time)
    assert bool(lost(notes)) == bool(notes.cut) == (name == "truncated.evtx")
    assert sysmon.looks_like(source_of(path))


def test_linux_processes_that_share_a_guid_stay_apart():
    rows, _ = read_log(sysmon.read, sample("sysmon/linux-syslog-head.log"))
    assert len({row["process_id"] for row in rows if "8d10-6175-0000-000000000000:" in (row["process_id"] or "")}) == 4


def test_a_real_sysmon_log_also_when_gzipped(read):
    rows, _ = read(gzip.compress(sample("sysmon/sysmon.evtx").read_bytes(), 1))
    counts = Counter(row["attrs"]["event_id"] for row in rows)
    assert counts == {1: 227, 3: 2, 10: 60, 11: 34, 12: 8, 13: 24, 15: 2, 16: 1}
    assert [row["attrs"]["record_id"] for row in rows if "utc_time" in row["attrs"]] == [2061, 2062]
    assert json.loads(sysmon.raw_record(source_of(read.path), 100))["Event"]["System"]["EventRecordID"] == 1841
    assert sysmon.raw_record(source_of(read.path), 359) is None


def test_a_real_clearing():
    rows, _ = read_log(sysmon.read, sample("sysmon/system-log-cleared.evtx"))
    clears = [
        (row["attrs"]["record_id"], row["user_name"], row["attrs"]["cleared"]) for row in rows if row["kind"] != "log"
    ]
    assert clears == [(1847, "tony", "sysmon"), (1848, "tony", "sysmon")]


def chunk_at(number):
    return 4096 + 65536 * number


def test_damaged_evtx_gives_what_is_left(read):
    whole = sample("sysmon/sysmon.evtx").read_bytes()[: chunk_at(3)]
    rows, notes = read(whole[: chunk_at(1)] + b"x" * 65536 + whole[chunk_at(2) :])
    assert (len(rows), lost(notes)) == (80, ["log"])
    rows, notes = read(whole[: chunk_at(1) + 30000])
    assert 50 < len(rows) < 81 and notes.cut
    second = whole.index(b"**\0\0", chunk_at(0) + 513)
    rows, notes = read(whole[:second] + bytes(8) + whole[second + 8 :])
    assert (len(rows), lost(notes)) == (119, ["log", "log#2"])


@given(st.integers(8, chunk_at(0) + 9000), st.binary(min_size=1, max_size=8), st.booleans())
def test_corrupt_evtx_never_crashes(read, start, junk, is_cut):
    whole = sample("sysmon/sysmon.evtx").read_bytes()[: chunk_at(1)]
    result = outcome(read, whole[:start] if is_cut else whole[:start] + junk + whole[start + len(junk) :])
    assert result is None or len(result[0]) == 41 or result[2]
