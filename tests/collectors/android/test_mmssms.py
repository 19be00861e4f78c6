import pytest
from hypothesis import given

from afteraction.collectors.android import mmssms
from afteraction.collectors.source import CapturedFolder
from afteraction.schemas.errors import Unreadable
from tests.collectors.databases import DAMAGE, build, damage, pick, storable_refs, with_odd_values
from tests.support import read_snapshot, sample, source_of

SCHEMA = {
    "sms": "thread_id address date type status read body creator",
    "pdu": "thread_id date msg_box m_type resp_st sub creator",
    "addr": "msg_id address type",
    "part": "mid seq ct cl text _data",
    "threads": "recipient_ids archived",
    "canonical_addresses": "address",
}
ANN, BO = "+13035550161", "+13035550162"
SMS = {"thread_id": 1, "address": "303-555-0161", "date": 1_800_000_000_123, "type": 2, "body": " On my way"}
PDU = {"thread_id": 1, "date": 1_800_000_000, "msg_box": 2, "m_type": 128, "resp_st": 128}
TABLES = {
    "sms": [SMS],
    "pdu": [PDU],
    "addr": [
        {"msg_id": 1, "address": address, "type": role}
        for address, role in [
            ("insert-address-token", 137),
            (ANN, 151),
            ("3035550161", 130),
            (BO, 129),
            ("insert-address-token", 151),
        ]
    ],
    "part": [
        {"mid": 1, "seq": -1, "ct": "application/smil", "text": "<smil/>"},
        {"mid": 1, "seq": 2, "ct": "text/plain", "text": "second"},
        {"mid": 1, "seq": 1, "ct": "Text/Plain; charset=utf-8", "text": "first"},
        {"mid": 1, "ct": "image/png", "cl": "cat.png", "_data": "/data/x/app_parts/PART_1"},
    ],
    "threads": [{"recipient_ids": "1 2", "archived": 1}, {"recipient_ids": "1 9"}],
    "canonical_addresses": [{"address": "(303) 555-0161"}, {"address": BO}],
}


def store(tmp_path, files=None, **tables):
    return read_snapshot(mmssms.read, build(tmp_path / "a.db", SCHEMA, **tables), files=files)


def captured(tmp_path, content):
    (tmp_path / "files").mkdir()
    (tmp_path / "files" / "PART_1").write_bytes(content)
    return CapturedFolder.of(tmp_path / "files")


def test_sms(tmp_path):
    tables, _ = store(tmp_path, sms=[SMS | {"creator": "com.android.shell"}, SMS | {"type": 1, "address": "BANK"}])
    assert pick(tables["messages"], "sender", "recipients", "recipient_addresses", "creator", "seq") == [
        (None, [ANN], [ANN], "com.android.shell", 1),
        ("BANK", None, None, None, 2),
    ]
    assert pick(tables["messages"], "body", "device_time", "chat_id")[0] == (" On my way", 1_800_000_000_123_000, "1")


def test_boxes(tmp_path):
    tables, notes = store(tmp_path, sms=[SMS | {"type": box} for box in range(1, 8)])
    assert [row.status for row in tables["messages"]] == [
        "received",
        "sent",
        "draft",
        "queued",
        "failed",
        "queued",
        None,
    ]
    assert pick(notes.problems, "ref", "lost") == [("a.db#sms/7", False)]


def test_keys_go_by_content_as_row_ids_are_reused(tmp_path):
    def key(change):
        return store(tmp_path, sms=[SMS | change])[0]["messages"][0].key

    assert key({}) == key({"_id": 5, "read": 1, "thread_id": 3}) == key({"type": 4})
    assert len({key(change) for change in ({}, {"body": "x"}, {"date": 1}, {"address": BO}, {"type": 3})}) == 5


def test_a_group_mms_is_dated_in_seconds(tmp_path):
    files = captured(tmp_path, b"picture")
    tables, notes = store(tmp_path, files, **TABLES)
    mms = tables["messages"][1]
    assert (mms.service, mms.kind, mms.body, mms.is_group) == ("mms", "media", "first\nsecond", True)
    assert (mms.device_time, mms.ts_resolution_ms, mms.recipients) == (1_800_000_000_000_000, 1000, [ANN, BO])
    assert pick(tables["attachments"], "message_ref", "name", "size", "sha256") == [
        ("a.db#pdu/1", "cat.png", 7, files.files["PART_1"].sha256)
    ]
    assert pick(tables["chats"], "members", "archived", "device_time") == [([ANN, BO], True, None), (None, None, None)]
    assert not notes.problems


def test_a_file_that_was_not_captured_has_no_hash(tmp_path):
    assert pick(store(tmp_path, **TABLES)[0]["attachments"], "size", "sha256") == [(None, None)]


def test_one_mms_to_one_member_of_a_thread_is_no_group_message(tmp_path):
    mms = store(tmp_path, **TABLES | {"addr": TABLES["addr"][:2]})[0]["messages"][1]
    assert (mms.recipients, mms.is_group) == ([ANN], False)


def test_rcs_among_the_mms_rows(tmp_path):
    tables, _ = store(
        tmp_path,
        pdu=[PDU | {"msg_box": 1, "m_type": 132, "sub": "proto:CgA="}],
        addr=[{"msg_id": 1, "address": BO, "type": 137}],
        part=TABLES["part"][:2],
    )
    assert pick(tables["messages"], "kind", "sender", "body", "other_texts") == [("text", BO, "second", [])]


def test_reports_notices_and_refusals(tmp_path):
    changes = [{"m_type": 134, "msg_box": 1}, {"m_type": 135}, {"m_type": 130, "msg_box": 1}, {"resp_st": 225}]
    tables, _ = store(tmp_path, pdu=[PDU | change for change in changes])
    assert pick(tables["messages"], "kind", "status", "body") == [
        ("system", "received", ""),
        ("system", "sent", ""),
        ("other", "received", None),
        ("text", "failed", ""),
    ]


def test_text_that_is_kept_in_a_file(tmp_path):
    tables = {"pdu": [PDU], "part": [{"mid": 1, "ct": "text/plain", "_data": "/data/x/app_parts/PART_1"}]}
    (known,) = store(tmp_path, captured(tmp_path, b"long"), **tables)[0]["messages"]
    (unknown,) = store(tmp_path, **tables)[0]["messages"]
    assert (known.body, unknown.body, known.key) == ("long", None, unknown.key)


def test_plaso_sample():
    tables, notes = read_snapshot(mmssms.read, sample("android/plaso_mmssms.db"))
    first, *_, last = messages = tables["messages"]
    assert sorted(row.status for row in messages) == ["received"] * 4 + ["sent"] * 5
    assert (first.device_time, last.device_time) == (1_383_065_788_038_000, 1_383_066_977_250_000)
    assert (first.body, first.recipients, first.creator) == ("Yo Fred this is my new number.", ["+15555215554"], None)
    assert (len(tables["chats"]), notes.problems) == (1, [])


def test_another_database_is_refused(tmp_path):
    other = build(tmp_path / "other.db", {"sms": "unrelated"})
    assert mmssms.looks_like(source_of(build(tmp_path / "a.db", SCHEMA)))
    assert not mmssms.looks_like(source_of(other))
    with pytest.raises(Unreadable, match=r"other\.db is not .* of a known schema"):
        read_snapshot(mmssms.read, other)


@given(how=DAMAGE)
def test_damage_never_crashes(tmp_path, how):
    storable_refs(mmssms.read, damage(build(tmp_path / "a.db", SCHEMA, **TABLES), how))


@given(tables=with_odd_values(TABLES))
def test_odd_values_give_a_row_or_a_problem(tmp_path, tables):
    assert storable_refs(mmssms.read, build(tmp_path / "a.db", SCHEMA, **tables)) >= {
        "a.db#sms/1",
        "a.db#pdu/1",
        "a.db#threads/1",
    }
