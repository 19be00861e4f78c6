import hashlib
import json
import plistlib
import re
import sqlite3
from contextlib import closing, suppress
from dataclasses import asdict
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afteraction.collectors.macos import imessage
from afteraction.collectors.macos.imessage.text import History, archived_text
from afteraction.collectors.source import CapturedFolder
from afteraction.schemas.errors import Unreadable
from afteraction.schemas.tables import SNAPSHOT_TABLES
from afteraction.schemas.times import from_iso, to_datetime
from tests.support import read_snapshot, sample, source_of, write_database

NOON_S = 794_232_000
NOON_NS = NOON_S * 10**9
NOON_US = from_iso("2026-03-03T12:00:00Z")
MARK = "\ufffc"
ANN, ANN_MAIL, BOB = "+12025550101", "ann@example.com", "+12025550102"
SCHEMA = """
CREATE TABLE message (guid, text, attributedBody, date, is_from_me, handle_id, service, is_sent, is_delivered, error,
    item_type, cache_has_attachments, schedule_type, date_edited, date_retracted, message_summary_info, reply_to_guid,
    thread_originator_guid, associated_message_type, associated_message_guid, associated_message_emoji);
CREATE TABLE handle (id, person_centric_id);
CREATE TABLE chat (guid, style, chat_identifier, display_name);
CREATE TABLE chat_handle_join (chat_id, handle_id);
CREATE TABLE chat_message_join (chat_id, message_id);
CREATE TABLE chat_recoverable_message_join (chat_id, message_id);
CREATE TABLE attachment (guid, filename, mime_type, transfer_name, total_bytes, is_sticker, hide_attachment);
CREATE TABLE message_attachment_join (message_id, attachment_id);
INSERT INTO handle VALUES ('+12025550101', NULL), ('(202) 555-0101', 'P'), ('Ann@Example.com', 'P'),
    ('+12025550102', '');
INSERT INTO chat VALUES ('ann', 45, '+12025550101', ''), ('crew', 43, 'chat1', 'Crew'), ('torn', 43, 'chat2', NULL);
INSERT INTO chat_handle_join VALUES (1, 1), (2, 1), (2, 3), (2, 4), (3, 1), (3, 99);
"""
PLAIN = {"date": NOON_NS, "is_from_me": 1, "is_sent": 1, "handle_id": 0, "service": "iMessage"}


def archive(text):
    data = text.encode()
    width = 0 if len(data) < 128 else 2 if len(data) < 2**15 else 4
    length = bytes([0x80 + width // 2]) + len(data).to_bytes(width, "little") if width else bytes([len(data)])
    classes = b"\x84\x84\x84\x12NSAttributedString\0\x84\x84\x08NSObject\0\x85\x92\x84\x84\x84\x08NSString\x01\x94"
    return b"\x04\x0bstreamtyped\x81\xe8\x03\x84\x01@" + classes + b"\x84\x01+" + length + data + b"\x86\x86"


def summary(edits=None, unsent=(), lengths=()):
    versions = {
        str(part): [{"d": float(NOON_S + second), "t": archive(text)} for second, text in entries]
        for part, entries in (edits or {}).items()
    }
    spans = {str(part): {"le": length} for part, length in enumerate(lengths)}
    return plistlib.dumps({"ec": versions, "rp": list(unsent), "otr": spans}, fmt=plistlib.FMT_BINARY)


def write(folder, *messages, script=""):
    (folder / "chat.db").unlink(missing_ok=True)
    path = write_database(folder / "chat.db", f"BEGIN; {SCHEMA} {script} COMMIT;")
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("PRAGMA synchronous = OFF")
        for number, message in enumerate(messages, 1):
            row = PLAIN | {"guid": f"G{number}"} | message
            connection.execute(f"INSERT INTO message ({','.join(row)}) VALUES (:{',:'.join(row)})", row)
    return path


def read(folder, *messages, script="", **facts):
    return read_snapshot(imessage.read, write(folder, *messages, script=script), **facts)


def one(folder, message, **facts):
    return read(folder, message, **facts)[0]["messages"][0]


def test_a_message_and_its_chat(tmp_path):
    row = {"attributedBody": archive(f"{MARK}Hello "), "text": "stale", "reply_to_guid": "G0"}
    tables, notes = read(tmp_path, row, script="INSERT INTO chat_message_join VALUES (2, 1);")
    (message,) = tables["messages"]
    assert (message.ref, message.key, message.id, message.device_time) == ("chat.db#message/1", "G1", "G1", NOON_US)
    assert (message.direction, message.status, message.kind, message.service) == ("out", "sent", "text", "imessage")
    assert (message.body, message.reply_to, message.thread_root) == ("Hello ", None, None)
    assert (message.chat_id, message.chat_name, message.is_group) == ("crew", "Crew", True)
    assert (message.recipients, message.recipient_addresses) == ([ANN, BOB], [ANN, BOB, ANN_MAIL])
    assert [(chat.chat_id, chat.members) for chat in tables["chats"]] == [
        ("ann", [ANN]),
        ("crew", [ANN, BOB]),
        ("torn", None),
    ]
    assert not notes.problems


@pytest.mark.parametrize("length", [0, 127, 128, 300, 70_000])
def test_bodies_of_any_length_are_whole(length):
    assert archived_text(archive("x" * length)) == "x" * length


@pytest.mark.parametrize(("text", "body"), [(None, None), ("", None), ("kept", "kept")])
def test_a_body_that_cannot_be_decoded(tmp_path, text, body):
    tables, notes = read(tmp_path, {"attributedBody": archive("a long text")[:-6], "text": text})
    assert tables["messages"][0].body == body
    assert [problem.lost for problem in notes.problems] == [False]


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ({"date": NOON_S}, {"device_time": NOON_US, "ts_resolution_ms": 1000}),
        ({"date": NOON_NS + 999_999_999}, {"device_time": NOON_US + 999_999, "ts_resolution_ms": 1}),
        ({"date": 0}, {"device_time": None}),
        ({"error": 22}, {"status": "failed"}),
        ({"is_sent": 0}, {"status": "queued"}),
        ({"is_sent": 0, "is_delivered": 1}, {"status": "sent"}),
        ({"is_from_me": 0, "is_sent": 0, "handle_id": 2}, {"status": "received", "sender": ANN, "recipients": None}),
        ({"item_type": 2}, {"kind": "system"}),
        ({"thread_originator_guid": "R"}, {"thread_root": "R"}),
        ({"handle_id": 3}, {"chat_id": None, "recipients": [ANN_MAIL], "recipient_addresses": [ANN, ANN_MAIL]}),
        ({"handle_id": 99}, {"recipients": None, "recipient_addresses": None}),
        ({"schedule_type": 2}, {"status": "scheduled", "scheduled_for": NOON_US, "device_time": None}),
    ],
)
def test_columns(tmp_path, row, expected):
    message = one(tmp_path, row)
    assert {name: getattr(message, name) for name in expected} == expected


@pytest.mark.parametrize(("day", "is_sent", "status"), [(2, 1, "scheduled"), (4, 0, "scheduled"), (4, 1, "sent")])
def test_a_scheduled_message_has_gone_once_it_is_due_and_marked_sent(tmp_path, day, is_sent, status):
    row = {"schedule_type": 2, "is_sent": is_sent}
    assert one(tmp_path, row, near=datetime(2026, 3, day, tzinfo=UTC)).status == status


@pytest.mark.parametrize(("links", "recipients"), [("(1, 1), (2, 1)", [ANN, BOB]), ("(3, 1)", None)])
def test_recipients_are_everyone_in_its_chats_or_unknown(tmp_path, links, recipients):
    message = one(tmp_path, {"handle_id": 1}, script=f"INSERT INTO chat_message_join VALUES {links};")
    assert message.recipients == recipients


def test_a_recently_deleted_message_keeps_its_chat(tmp_path):
    message = one(tmp_path, {"text": "oops"}, script="INSERT INTO chat_recoverable_message_join VALUES (1, 1);")
    assert (message.deleted, message.chat_id, message.recipients, message.body) == (True, "ann", [ANN], "oops")


def test_the_latest_tapback_of_each_person_on_each_part_stands(tmp_path):
    def tapback(second, type_, target, **row):
        date = NOON_NS + second * 10**9
        return {"date": date, "associated_message_type": type_, "associated_message_guid": target} | row

    tables, _ = read(
        tmp_path,
        tapback(2, 3000, "p:0/A"),
        tapback(1, 2000, "p:0/A"),
        tapback(1, 2000, "p:1/A"),
        tapback(2, 3000, "p:1/A", error=4),
        tapback(1, 2001, "bp:B", is_from_me=0, handle_id=1),
        tapback(2, 2006, "B", is_from_me=0, handle_id=3, associated_message_emoji="\U0001f389"),
    )
    assert [(m.reaction, m.reply_to, *m.attrs.values(), m.reaction_stands) for m in tables["messages"]] == [
        ("love", "A", 0, True, False),
        ("love", "A", 0, False, False),
        ("love", "A", 1, False, True),
        ("love", "A", 1, True, False),
        ("like", "B", 0, False, False),
        ("\U0001f389", "B", 0, False, True),
    ]


EDITS = {0: [(0, "a"), (5, "b"), (9, "c")]}
TWO_PARTS = {0: [(0, "a"), (7, "aa")], 3: [(0, "z"), (3, "zz")]}


@pytest.mark.parametrize(
    ("text", "info", "earlier", "edited_s", "deleted"),
    [
        ("c", summary(EDITS, lengths=[1]), ["a", "b"], 20, False),
        (
            f"aa{MARK}\U0001f600zz",
            summary(TWO_PARTS, lengths=[1, 1, 2, 1]),
            ["a\U0001f600z", "a\U0001f600zz"],
            20,
            False,
        ),
        ("", summary(unsent=[0], lengths=[4]), [], None, True),
        ("", summary(EDITS, unsent=[0], lengths=[1]), ["a", "b", "c"], 9, True),
        ("kept", summary(unsent=[1], lengths=[4, 1]), [], None, False),
        ("", None, [], None, True),
        ("new", b"bplist00 cut", [], 20, False),
    ],
    ids=["edited", "two parts", "unsent", "edited then unsent", "part unsent", "emptied", "damaged summary"],
)
def test_edits_and_unsends(tmp_path, text, info, earlier, edited_s, deleted):
    row = {"attributedBody": archive(text), "message_summary_info": info, "date_edited": NOON_NS + 20 * 10**9}
    message = one(tmp_path, row)
    assert (message.earlier_texts, message.deleted) == (earlier, deleted)
    assert message.edited_at == (edited_s and NOON_US + edited_s * 10**6)


def test_attachments(tmp_path):
    (tmp_path / "files/A").mkdir(parents=True)
    (tmp_path / "files/A/p.jpeg").write_bytes(b"photo")
    script = """
    INSERT INTO attachment VALUES ('a', '~/x/A/p.jpeg', 'image/jpeg', 'p.jpeg', 5, 0, 0),
        ('b', '~/x/B/p.jpeg', 'application/pdf', NULL, 0, 0, 0), ('c', NULL, NULL, NULL, 0, 1, 0),
        ('d', '~/x/D/1.pluginPayloadAttachment', NULL, NULL, 0, 0, 0), ('orphan', NULL, NULL, NULL, 0, 0, 0);
    INSERT INTO message_attachment_join VALUES (1, 1), (2, 2), (3, 3), (4, 4), (5, 1);
    """
    rows = [{"cache_has_attachments": 1}] * 6
    tables, notes = read(tmp_path, *rows, script=script, files=CapturedFolder.of(tmp_path / "files"))
    digest = hashlib.sha256(b"photo").hexdigest()
    assert [(file.key, file.usage, file.sha256) for file in tables["attachments"]] == [
        ("a G1", "attachment", digest),
        ("b G2", "attachment", None),
        ("c G3", "sticker", None),
        ("d G4", "preview", None),
        ("a G5", "attachment", digest),
        (" G6", "attachment", None),
    ]
    assert [message.kind for message in tables["messages"]] == ["media", "file", "media", "text", "media", "file"]
    assert [file.message_ref for file in tables["attachments"]] == [message.ref for message in tables["messages"]]
    assert len({file.ref for file in tables["attachments"]}) == 6
    assert {file.device_time for file in tables["attachments"]} == {NOON_US}
    assert [(p.ref, p.lost) for p in notes.problems] == [("chat.db#message/6", False), ("chat.db#attachment/5", False)]


def test_another_database_is_unreadable(tmp_path):
    path = write_database(tmp_path / "other.db", "CREATE TABLE message (_id, text_data);")
    assert not imessage.looks_like(source_of(path))
    with pytest.raises(Unreadable, match="has no column guid"):
        read_snapshot(imessage.read, path)


COLUMNS = re.findall(r"\w+", SCHEMA.split("(")[1].split(")")[0])
VALUES = st.none() | st.integers(-(2**63), 2**63 - 1) | st.floats() | st.text(max_size=5) | st.binary(max_size=5)


@given(rows=st.lists(st.dictionaries(st.sampled_from(COLUMNS), VALUES, max_size=3), max_size=5))
def test_every_row_gives_a_message_or_a_problem(tmp_path, rows):
    tables, notes = read(tmp_path, *rows)
    messages = tables.get("messages", [])
    assert len(messages) + sum(problem.lost for problem in notes.problems) == len(rows)
    SNAPSHOT_TABLES["messages"].from_rows([asdict(message) for message in messages])


@given(at=st.integers(0, 2000), junk=st.binary(min_size=1, max_size=3))
def test_corrupt_blobs_raise_only_value_error(at, junk):
    binary = summary(TWO_PARTS, [1], [1, 1, 2, 1])
    for blob in (binary, plistlib.dumps(plistlib.loads(binary)), archive("text")):
        start = at % len(blob)
        for damaged in (blob[:start], blob[:start] + junk + blob[start + len(junk) :]):
            with suppress(ValueError):
                History.of(damaged).earlier_texts("aazz")
            with suppress(ValueError):
                archived_text(damaged)


@given(at=st.integers(0, 36_000), junk=st.binary(min_size=1, max_size=30))
def test_a_corrupt_file_gives_rows_or_is_unreadable(tmp_path, at, junk):
    path = write(tmp_path, {"text": "hello"})
    whole = path.read_bytes()
    path.write_bytes(whole[:at] + junk + whole[at + len(junk) :])
    with suppress(Unreadable):
        read_snapshot(imessage.read, path)


def listed_samples(folder):
    """Each sample of a folder, with what the manifest expects of it."""
    rows = [line.split("\t") for line in sample("MANIFEST.tsv").read_text(encoding="utf-8").splitlines()]
    listed = [(sample(row[0]), row[6]) for row in rows if row[0].startswith(folder)]
    assert listed
    return listed


def test_real_typedstreams():
    for path, expected in listed_samples("typedstream/"):
        if expected.startswith("malformed"):
            with pytest.raises(ValueError, match="length"):
                archived_text(path.read_bytes())
            continue
        text = archived_text(path.read_bytes())
        assert f"; {len(text.encode())} UTF-8 bytes" in expected
        assert f"text {json.dumps(text)};" in expected or hashlib.sha256(text.encode()).hexdigest() in expected


def test_real_summaries():
    for path, expected in listed_samples("summary_info/"):
        history = History.of(path.read_bytes())
        edits = [
            f"part {part} history "
            + ", ".join(f'{to_datetime(v.written_at):%Y-%m-%dT%H:%M:%SZ} "{v.text}"' for v in versions)
            for part, versions in history.versions.items()
        ]
        parts = f"{len(history.original_lengths)} part(s); unsent parts {sorted(history.unsent)}"
        assert f"{parts}; {'; '.join(edits) or 'no edit history'}" == expected


def test_a_real_database():
    tables, notes = read_snapshot(imessage.read, sample("chatdb/macos15_schema_one_message.db"))
    (message,) = tables.pop("messages")
    assert (message.body, message.status, message.recipients) == ("Oh it translated what I sent!", "sent", None)
    assert (message.seq, message.device_time) == (548216, from_iso("2025-09-13T21:06:10.623827Z"))
    assert (tables, [problem.lost for problem in notes.problems]) == ({}, [False] * 3)


@pytest.mark.parametrize("release", ["monterey", "ventura"])
def test_real_schemas(tmp_path, release):
    schema = re.sub(r"CREATE TABLE sqlite_[^;]*;", "", sample(f"chatdb/schema-{release}.sql").read_text())
    row = f"INSERT INTO message (guid, text, date) VALUES ('G', 'hi', {NOON_NS});"
    tables, _ = read_snapshot(imessage.read, write_database(tmp_path / "chat.db", f"BEGIN; {schema}; {row} COMMIT;"))
    assert [(m.body, m.status, m.device_time) for m in tables["messages"]] == [("hi", "received", NOON_US)]


def test_only_chat_db_looks_like_it():
    paths = sample("chatdb").parent.rglob("*")
    assert [path.name for path in paths if imessage.looks_like(source_of(path))] == ["macos15_schema_one_message.db"]


@pytest.mark.parametrize(
    "handle", [f"{BOB}(smsft)", f"{BOB}(smsfp)", f"{BOB}(smsft_fi)", f"{BOB}(filtered)", f"p:{BOB}"]
)
def test_what_messages_adds_to_a_handle_is_no_part_of_the_address(tmp_path, handle):
    script = f"INSERT INTO handle VALUES ('{handle}', NULL); INSERT INTO chat VALUES ('c', 45, '{handle}', NULL);"
    tables, _ = read(tmp_path, {"is_from_me": 0, "handle_id": 5}, script=script)
    assert (tables["messages"][0].sender, tables["chats"][-1].members) == (BOB, [BOB])


@pytest.mark.parametrize(("association", "kind"), [(1000, "media"), (3, "other"), (2500, None)])
def test_whatever_is_put_on_a_message_names_it(tmp_path, association, kind):
    tables, notes = read(tmp_path, {"associated_message_type": association, "associated_message_guid": "p:1/G0"})
    assert [(row.kind, row.reply_to, row.attrs["part"]) for row in tables["messages"]] == [(kind, "G0", 1)]
    assert len(notes.problems) == (kind is None)


def test_a_message_deleted_for_good_leaves_its_guid(tmp_path):
    script = """
        CREATE TABLE deleted_messages (guid); INSERT INTO deleted_messages VALUES ('gone'), ('G1');
        CREATE TABLE sync_deleted_messages (guid); INSERT INTO sync_deleted_messages VALUES ('gone'), ('lost');
    """
    tables, _ = read(tmp_path, {"text": "still here"}, script=script)
    assert [(row.key, row.deleted, row.direction, row.body) for row in tables["messages"]] == [
        ("G1", False, "out", "still here"),
        ("gone", True, None, None),
        ("lost", True, None, None),
    ]
