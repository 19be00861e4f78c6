import pytest
from hypothesis import given

from afteraction.collectors.android import bugle
from afteraction.schemas.errors import Unreadable
from tests.collectors.databases import DAMAGE, build, damage, pick, storable_refs, with_odd_values
from tests.support import read_snapshot, source_of

SCHEMA = {
    "conversations": "name archive_status",
    "participants": "sub_id normalized_destination is_spam",
    "conversation_participants": "conversation_id participant_id",
    "messages": "conversation_id sender_id received_timestamp message_protocol message_status sms_message_uri",
    "parts": "message_id text uri content_type",
}
MESSAGE = {"conversation_id": 1, "sender_id": 1, "received_timestamp": 1_800_000_000_123, "message_protocol": 0}
PEOPLE = [
    {"sub_id": 1, "normalized_destination": "+13035550100"},
    {"sub_id": -2, "normalized_destination": "3035550161"},
]
TABLES = {
    "conversations": [{"name": "Margit", "archive_status": 0}],
    "participants": PEOPLE,
    "conversation_participants": [{"conversation_id": 1, "participant_id": n} for n in (1, 2)],
    "messages": [
        MESSAGE | {"sender_id": 2, "message_status": 100, "sms_message_uri": "content://sms/4"},
        MESSAGE | {"message_status": 2, "message_protocol": 3},
    ],
    "parts": [
        {"message_id": 1, "text": "Seen it?", "content_type": "text/plain"},
        {"message_id": 2, "uri": "content://mms/part/3", "content_type": "image/png"},
    ],
}


def store(tmp_path, schema=SCHEMA, **changes):
    return read_snapshot(bugle.read, build(tmp_path / "a.db", schema, **TABLES | changes))[0]


def test_messages(tmp_path):
    tables = store(tmp_path)
    assert pick(tables["messages"], "service", "kind", "body", "sender", "recipients", "copy_of") == [
        ("sms", "text", "Seen it?", "+13035550161", None, "sms/4"),
        ("rcs", "media", "", None, ["+13035550161"], None),
    ]
    assert tables["messages"][0].device_time == 1_800_000_000_123_000
    assert pick(tables["attachments"], "message_ref", "mime_type", "sha256") == [("a.db#messages/2", "image/png", None)]


def test_statuses(tmp_path):
    tables = store(tmp_path, messages=[MESSAGE | {"message_status": code} for code in (1, 3, 4, 7, 8, 55)])
    expected = ["sent", "draft", "queued", "queued", "failed", None]
    assert pick(tables["messages"], "direction", "status") == [("out", status) for status in expected]


@pytest.mark.parametrize(
    ("folder", "mark", "archived", "spam"),
    [(0, 0, False, False), (2, 0, True, False), (3, 0, False, True), (4, 1, False, True)],
)
def test_spam_by_either_mark(tmp_path, folder, mark, archived, spam):
    people = [PEOPLE[0], PEOPLE[1] | {"is_spam": mark}]
    tables = store(tmp_path, conversations=[{"archive_status": folder}], participants=people)
    assert pick(tables["chats"], "members", "archived", "spam") == [(["+13035550161"], archived, spam)]


def test_spam_is_unknown_where_the_schema_has_no_mark(tmp_path):
    assert store(tmp_path, SCHEMA | {"participants": "sub_id normalized_destination"})["chats"][0].spam is None


def test_another_database_is_refused(tmp_path):
    other = build(tmp_path / "other.db", {"messages": "unrelated"})
    assert bugle.looks_like(source_of(build(tmp_path / "a.db", SCHEMA)))
    assert not bugle.looks_like(source_of(other))
    with pytest.raises(Unreadable, match=r"other\.db is not .* of a known schema"):
        read_snapshot(bugle.read, other)


@given(how=DAMAGE)
def test_damage_never_crashes(tmp_path, how):
    storable_refs(bugle.read, damage(build(tmp_path / "a.db", SCHEMA, **TABLES), how))


@given(tables=with_odd_values(TABLES))
def test_odd_values_give_a_row_or_a_problem(tmp_path, tables):
    assert storable_refs(bugle.read, build(tmp_path / "a.db", SCHEMA, **tables)) >= {
        "a.db#messages/1",
        "a.db#messages/2",
    }


def test_googles_further_statuses(tmp_path):
    expected = {11: "sent", 10: "queued", 13: "failed", 18: "failed", 16: "scheduled", 108: "received", 14: None}
    tables = store(tmp_path, messages=[MESSAGE | {"message_status": code} for code in expected])
    assert [row.status for row in tables["messages"]] == list(expected.values())


def test_a_notice_was_sent_by_nobody(tmp_path):
    tables = store(tmp_path, messages=[MESSAGE | {"message_status": 213}])
    assert pick(tables["messages"], "kind", "direction", "status", "recipients") == [("system", None, None, None)]


@pytest.mark.parametrize(
    ("uri", "copy_of"), [("content://mms/3", "mms/3"), ("content://sms/sent/12", "sms/12"), ("content://rcs/1", None)]
)
def test_only_a_row_of_mmssms_is_a_copy(tmp_path, uri, copy_of):
    tables = store(tmp_path, messages=[MESSAGE | {"message_status": 1, "sms_message_uri": uri}])
    assert tables["messages"][0].copy_of == copy_of


def test_unknown_codes_are_null_with_notes(tmp_path):
    message = MESSAGE | {"message_status": 77, "message_protocol": 9}
    changes = {"messages": [message], "conversations": [{"archive_status": 8}]}
    tables, notes = read_snapshot(bugle.read, build(tmp_path / "a.db", SCHEMA, **TABLES | changes))
    assert pick(tables["messages"], "status", "service") == [(None, None)]
    assert pick(tables["chats"], "archived", "spam") == [(None, None)]
    assert [problem.lost for problem in notes.problems] == [False] * 3
