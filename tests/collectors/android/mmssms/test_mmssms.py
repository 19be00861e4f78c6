import pytest
from hypothesis import given

from afteraction.collectors.android import mmssms
from afteraction.collectors.source import CapturedFolder
from afteraction.schemas.errors import Unreadable
from tests.collectors.databases import DAMAGE, build, damage, pick, storable_refs, with_odd_values
from tests.support import read_snapshot, sample, source_of

SCHEMA = {
    "sms": "thread_id address date type status read body creator",
    "pdu": "thread_id date msg_box m_type resp_st sub sub_cs creator",
    "addr": "msg_id address type",
    "part": "mid seq ct cl chset text _data",
    "threads": "recipient_ids archived",
    "canonical_addresses": "address",
    "im": "thread_id address date type body content_type",
    "ft": "thread_id address date type file_name content_type",
    "spam_sms": "thread_id address date type body",
    "bin_sms": "thread_id address date type body",
    "spam_pdu": "thread_id date msg_box",
    "raw": "address date message_body",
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

    assert key({}) == key({"_id": 5, "read": 1, "thread_id": 3}) == key({"type": 4}) == key({"address": None})
    assert len({key(change) for change in ({}, {"body": "x"}, {"date": 1}, {"type": 3})}) == 4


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


THREADS = {
    "threads": [{"recipient_ids": "1"}, {"recipient_ids": "1 2"}],
    "canonical_addresses": [{"address": ANN}, {"address": BO}],
}


@pytest.mark.parametrize(
    ("written", "thread_id", "recipients"),
    [
        ("3035550161 3035550162", None, [ANN, BO]),
        ("303-555-0161;303-555-0162", None, [ANN, BO]),
        ("+1 303 555 0161 +1 303 555 0162", None, [ANN, BO]),
        ("303 555 0161 303 555 0162", 2, [ANN, BO]),
        ("303 555 0161 303 555 0162", None, None),
        ("1 303-555-0161", 2, [ANN]),
        ("Bank, Inc", None, ["Bank, Inc"]),
        (None, 1, [ANN]),
        ("", 2, None),
        (None, None, None),
    ],
)
def test_recipients_come_from_the_address_or_else_the_thread(tmp_path, written, thread_id, recipients):
    tables, _ = store(tmp_path, sms=[SMS | {"address": written, "thread_id": thread_id}], **THREADS)
    assert tables["messages"][0].recipients == recipients


def test_a_blanked_sender_is_read_from_the_thread(tmp_path):
    tables, _ = store(tmp_path, sms=[SMS | {"address": None, "type": 1}], **THREADS)
    assert tables["messages"][0].sender == ANN


def test_a_joined_row_is_a_copy_only_of_rows_for_everyone(tmp_path):
    joined = SMS | {"address": f"{ANN} {BO}"}
    tables, _ = store(tmp_path, sms=[SMS, SMS | {"address": BO}, joined, joined])
    assert pick(tables["messages"], "provider_id", "copy_of")[2:] == [("sms/3", "sms/1"), ("sms/4", None)]
    assert store(tmp_path, sms=[SMS, joined])[0]["messages"][1].copy_of is None


def test_threads_and_addresses_without_a_message(tmp_path):
    addresses = [*THREADS["canonical_addresses"], {"address": "3035550163"}]
    tables, _ = store(tmp_path, sms=[SMS], **THREADS | {"canonical_addresses": addresses})
    assert pick(tables["chats"], "key", "members", "has_messages") == [
        ("1", [ANN], True),
        ("2", [ANN, BO], False),
        ("address/3", ["+13035550163"], False),
    ]


def test_samsungs_tables(tmp_path):
    photo = {"address": BO, "date": 1, "type": 2, "file_name": "a.jpg", "content_type": "image/jpeg"}
    tables, notes = store(tmp_path, im=[SMS], ft=[photo], spam_sms=[SMS | {"type": 1}], bin_sms=[SMS])
    assert pick(tables["messages"], "provider_id", "service", "kind", "status", "deleted") == [
        ("im/1", "rcs", "text", "sent", False),
        ("ft/1", "rcs", "media", "sent", False),
        ("spam_sms/1", "sms", "text", "received", False),
        ("bin_sms/1", "sms", "text", "sent", True),
    ]
    assert (pick(tables["attachments"], "name"), notes.problems) == ([("a.jpg",)], [])


def test_a_table_of_messages_that_is_not_read_is_a_problem(tmp_path):
    tables, notes = store(tmp_path, spam_pdu=[{"date": 1}], raw=[{"date": 1}], **THREADS)
    assert pick(notes.problems, "ref", "lost") == [("a.db#spam_pdu", True)]
    assert pick(tables["chats"], "has_messages") == [(None,), (None,)]


@pytest.mark.parametrize(
    ("subject", "charset", "codec"),
    [("Grüße", 106, "utf-8"), ("領収書", 17, "shift_jis"), ("Счёт", 1015, "utf-16-be"), ("Grüße", 4, "latin-1")],
)
def test_a_subject_is_stored_as_its_bytes_or_as_text(tmp_path, subject, charset, codec):
    as_bytes = PDU | {"sub": subject.encode(codec).decode("latin-1"), "sub_cs": charset}
    tables, _ = store(tmp_path, pdu=[as_bytes, PDU | {"sub": subject, "sub_cs": 106}])
    assert pick(tables["messages"], "other_texts") == [([subject],), ([subject],)]


def test_a_text_file_is_read_in_its_charset(tmp_path):
    part = {"mid": 1, "ct": "text/plain", "chset": 17, "_data": "/data/x/app_parts/PART_1"}
    tables, _ = store(tmp_path, captured(tmp_path, "領収書".encode("shift_jis")), pdu=[PDU], part=[part])
    assert tables["messages"][0].body == "領収書"


def test_marked_plain_text_to_one_person_is_rcs(tmp_path):
    marked = PDU | {"sub": "proto:CgA="}
    addressees = [(1, ANN), (2, ANN), (3, ANN), (3, BO)]
    addr = [{"msg_id": pdu, "address": address, "type": 151} for pdu, address in addressees]
    tables, _ = store(tmp_path, pdu=[marked, PDU, marked], addr=addr)
    assert pick(tables["messages"], "provider_id", "service") == [("mms/1", "rcs"), ("mms/2", "mms"), ("mms/3", "mms")]


def test_the_address_of_an_rcs_conversation_is_nobody(tmp_path):
    opaque = {"address": "abc123@rcs.google.com"}
    addr = [opaque | {"msg_id": 1, "type": 151}]
    tables, _ = store(tmp_path, pdu=[PDU], addr=addr, threads=[{"recipient_ids": "1"}], canonical_addresses=[opaque])
    assert pick(tables["messages"], "service", "recipients", "is_group") == [("rcs", None, None)]
    assert pick(tables["chats"], "members", "is_group") == [(None, None)]


def test_an_unknown_pdu_type_is_null_with_a_note(tmp_path):
    tables, notes = store(tmp_path, pdu=[PDU | {"m_type": 0}])
    assert (tables["messages"][0].kind, pick(notes.problems, "ref", "lost")) == (None, [("a.db#pdu/1", False)])


def test_an_mms_that_was_restored_with_milliseconds(tmp_path):
    tables, _ = store(tmp_path, pdu=[PDU | {"date": 1_800_000_000_123}])
    assert pick(tables["messages"], "device_time", "ts_resolution_ms") == [(1_800_000_000_123_000, 1)]
