import hashlib
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afteraction.collectors.chat import whatsapp
from afteraction.collectors.source import CapturedFolder
from afteraction.schemas.errors import Unreadable
from tests.collectors.databases import DAMAGE, build, damage, pick, storable_refs, with_odd_values
from tests.support import read_snapshot, sample, source_of

STORE = {
    "jid": "user server raw_string",
    "jid_map": "lid_row_id jid_row_id",
    "chat": "jid_row_id hidden subject created_timestamp archived ephemeral_expiration",
    "group_participant_user": "group_jid_row_id user_jid_row_id rank pending",
    "message": "chat_row_id from_me key_id sender_jid_row_id status origination_flags timestamp "
    "receipt_server_timestamp message_type text_data starred sort_id",
    "message_forwarded": "message_row_id forward_score",
    "message_quoted": "message_row_id chat_row_id key_id text_data",
    "message_media": "message_row_id file_path mime_type",
    "message_edit_info": "message_row_id original_key_id edited_timestamp",
    "message_revoked": "message_row_id revoked_key_id",
    "message_system": "message_row_id action_type",
    "message_system_photo_change": "message_row_id new_photo",
    "message_add_on": "chat_row_id from_me key_id sender_jid_row_id parent_message_row_id timestamp status",
    "message_add_on_reaction": "message_add_on_row_id reaction",
}
LEGACY = {
    "messages": "key_remote_jid key_from_me key_id status data timestamp media_wa_type media_caption remote_resource "
    "starred forwarded quoted_row_id",
    "messages_quotes": "key_id data",
    "chat_list": "key_remote_jid subject creation",
    "group_participants": "gjid jid admin",
}
WA = {
    "wa_contacts": "jid number display_name wa_name thumb_ts",
    "wa_group_descriptions": "jid description",
    "wa_group_admin_settings": "jid restrict_mode creator_jid",
}
SETTINGS = {"settings": "jid pinned mute_end"}

ME, ANN = "+13035550100", "+13035550161"
GROUP, ANN_JID = "4242@g.us", "13035550161@s.whatsapp.net"
NOW_MS = 1_800_000_000_000
JIDS = [GROUP, ANN_JID, "701@lid", "702@lid", "@status_me"]
IN = {"chat_row_id": 1, "from_me": 0, "key_id": "A", "sender_jid_row_id": 3, "timestamp": NOW_MS, "message_type": 0}
OUT = IN | {"from_me": 1, "sender_jid_row_id": 0, "status": 5}


def member(row_id, rank=0, pending=0):
    return {"group_jid_row_id": 1, "user_jid_row_id": row_id, "rank": rank, "pending": pending}


BASE = {
    "jid": [dict(zip(("user", "server"), jid.split("@"), strict=True)) for jid in JIDS],
    "jid_map": [{"lid_row_id": 3, "jid_row_id": 2}],
    "chat": [
        {"jid_row_id": 1, "subject": "Choir", "created_timestamp": NOW_MS, "ephemeral_expiration": 86400},
        {"jid_row_id": 2, "created_timestamp": NOW_MS - 5, "hidden": 1},
        {"jid_row_id": 3, "created_timestamp": NOW_MS, "archived": 1},
    ],
    "group_participant_user": [member(5, rank=2), member(3), member(4)],
}
RICH = BASE | {
    "message": [IN | {"text_data": "Tenors?", "starred": 1, "sort_id": 9}, OUT | {"key_id": "B", "message_type": 1}],
    "message_forwarded": [{"message_row_id": 2, "forward_score": 1}],
    "message_quoted": [{"message_row_id": 2, "chat_row_id": 1, "key_id": "A", "text_data": "Tenors?"}],
    "message_media": [{"message_row_id": 2, "file_path": "Media/Images/a.jpg", "mime_type": "image/jpeg"}],
    "message_edit_info": [{"message_row_id": 2, "original_key_id": "B0", "edited_timestamp": NOW_MS + 7}],
    "message_add_on": [{"chat_row_id": 1, "from_me": 1, "key_id": "R", "parent_message_row_id": 1, "status": 4}] * 2,
    "message_add_on_reaction": [{"message_add_on_row_id": 1, "reaction": "🎵"}],
}
CONTACTS = [{"jid": "701@lid"}, {"jid": ANN_JID, "display_name": "Ann"}, {"jid": GROUP}]
FULL_WA = {
    "wa_contacts": CONTACTS,
    "wa_group_descriptions": [{"jid": GROUP, "description": "Mondays"}],
    "wa_group_admin_settings": [{"jid": GROUP, "restrict_mode": 1, "creator_jid": "701@lid"}],
}


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "db"


def read(folder, facts=None, **tables):
    build(folder / "msgstore.db", STORE, **BASE | tables)
    return read_snapshot(whatsapp.read, folder, **{"account": ME} | (facts or {}))


def messages(folder, *rows, **tables):
    return read(folder, message=rows, **tables)[0]["messages"]


def group(folder, facts=None, **tables):
    return read(folder, facts, **tables)[0]["chats"][0]


def captured(tmp_path, files):
    for name, content in files.items():
        (path := tmp_path / "files" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return {"files": CapturedFolder.of(tmp_path / "files")}


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def test_a_group_conversation(folder, tmp_path):
    tables, _ = read(folder, captured(tmp_path, {"Images/a.jpg": b"photo"}), **RICH)
    asked, answer, reaction = tables["messages"]
    assert (asked.ref, asked.id, asked.seq, asked.sender) == ("db/msgstore.db#message/1", "A", 9, ANN)
    assert (asked.chat_id, asked.chat_name, asked.is_group) == (GROUP, "Choir", True)
    assert (asked.body, asked.starred, asked.forwarded, asked.ts_resolution_ms) == ("Tenors?", True, False, 1000)
    assert (answer.kind, answer.body, answer.other_texts, answer.reply_to) == ("media", "", ["Tenors?"], "A")
    assert (answer.recipients, answer.forwarded, answer.edited_at) == ([ANN, "702@lid"], True, (NOW_MS + 7) * 1000)
    assert (reaction.kind, reaction.reaction, reaction.reply_to, reaction.reaction_stands) == (
        "reaction",
        "🎵",
        "A",
        True,
    )
    assert pick(tables["attachments"], "message_ref", "sha256") == [(answer.ref, sha256(b"photo"))]


def test_a_persons_lid_and_number_are_one_chat(folder):
    rows = [IN | {"chat_row_id": 3, "sender_jid_row_id": 0}, OUT | {"chat_row_id": 2}, IN | {"sender_jid_row_id": 4}]
    tables, _ = read(folder, message=rows)
    assert pick(tables["messages"], "chat_id", "sender", "recipients") == [
        (ANN_JID, ANN, None),
        (ANN_JID, None, [ANN]),
        (GROUP, "702@lid", None),
    ]
    assert pick(tables["chats"][1:], "chat_id", "archived", "device_time") == [(ANN_JID, True, (NOW_MS - 5) * 1000)]


def test_the_key_outlasts_a_star_an_edit_and_a_deletion(folder):
    (plain,) = messages(folder, OUT | {"text_data": "first"})
    renamed = OUT | {"_id": 4, "key_id": "Z", "starred": 1}
    (edited,) = messages(folder, renamed, message_edit_info=[{"message_row_id": 4, "original_key_id": "A"}])
    (deleted,) = messages(folder, renamed, message_revoked=[{"message_row_id": 4, "revoked_key_id": "A"}])
    assert plain.key == edited.key == deleted.key
    assert (deleted.deleted, deleted.status, deleted.kind) == (True, "sent", "other")


def test_kinds_and_the_dummy_row(folder):
    rows = [OUT | {"message_type": code} for code in (0, 3, 9, 66, 15, 7)]
    found = messages(folder, IN | {"chat_row_id": -1}, *rows, OUT | {"status": 6})
    assert [row.kind for row in found] == ["text", "media", "file", "other", "other", "system", "system"]
    assert [row.deleted for row in found].index(True) == 4


def test_whether_a_message_went_out(folder):
    changes = [{"status": 0}, {"status": 4}, {"status": 77}, {"status": 77, "receipt_server_timestamp": NOW_MS}]
    assert [row.status for row in messages(folder, *(OUT | c for c in changes))] == ["queued", "sent", None, "sent"]


def test_times(folder):
    found = messages(folder, *(IN | {"timestamp": value} for value in (NOW_MS + 1, 0, -1)))
    assert pick(found, "device_time", "ts_resolution_ms") == [((NOW_MS + 1) * 1000, 1), (None, 1), (None, 1)]


def test_the_flag_alone_marks_a_forward(folder):
    found = messages(folder, IN | {"origination_flags": 1}, IN | {"origination_flags": 256})
    assert [row.forwarded for row in found] == [True, False]


def test_a_message_whose_chat_is_missing_is_kept_with_a_problem(folder):
    tables, notes = read(folder, message=[OUT | {"chat_row_id": 99}])
    assert pick(tables["messages"], "chat_id", "recipients") == [(None, None)]
    assert [problem.ref for problem in notes.problems if problem.lost] == ["db/msgstore.db#message/1"]


def test_members(folder):
    assert pick([group(folder)], "members", "owner", "timer_s") == [([ME, ANN, "702@lid"], ME, 86400)]
    assert pick([group(folder, {"account": None})], "members", "owner") == [(None, None)]
    assert group(folder, group_participant_user=[member(3), member(4, pending=1)]).members == [ANN]
    assert group(folder, group_participant_user=[member(3), member(99)]).members is None
    assert group(folder, group_participant_user=[]).members is None


def test_settings_from_the_other_databases(folder):
    build(folder / "wa.db", WA, **FULL_WA)
    build(
        folder / "chatsettings.db", SETTINGS, settings=[{"jid": GROUP, "pinned": 1}, {"jid": "701@lid", "mute_end": -1}]
    )
    tables, notes = read(folder, group_participant_user=[member(3)])
    assert pick(tables["chats"], "description", "only_admins_edit", "owner", "pinned", "muted") == [
        ("Mondays", True, ANN, True, False),
        (None, None, None, False, True),
    ]
    assert pick(tables["contacts"], "id", "name", "numbers") == [(ANN_JID, "Ann", [ANN])]
    assert not notes.problems
    alone, _ = read_snapshot(whatsapp.read, folder / "msgstore.db")
    assert pick(alone["chats"][:1], "description", "only_admins_edit", "pinned") == [(None, None, None)]


@pytest.mark.parametrize(("year", "muted"), [(2026, True), (2028, False), (None, None)])
def test_a_mute_runs_out(folder, year, muted):
    build(folder / "chatsettings.db", SETTINGS, settings=[{"jid": GROUP, "mute_end": NOW_MS}])
    assert group(folder, {"near": year and datetime(year, 1, 1, tzinfo=UTC)}).muted is muted


@pytest.mark.parametrize(("contacts", "expected"), [(CONTACTS, ("", False)), ([], (None, None))])
def test_a_blanked_backup_proves_no_absence(folder, contacts, expected):
    build(folder / "wa.db", WA, wa_contacts=contacts)
    assert pick([group(folder)], "description", "only_admins_edit") == [expected]


@pytest.mark.parametrize("broken", ["wa.db", "wa.db-wal"])
def test_a_fault_in_another_database_is_only_a_remark(folder, broken):
    build(folder / "wa.db", WA, **FULL_WA)
    (folder / broken).write_bytes(b"adb: error")
    tables, notes = read(folder, message=[IN])
    assert pick(tables["chats"][:1], "description", "only_admins_edit", "pinned") == [(None, None, None)]
    assert pick(notes.problems, "ref", "lost") == [(f"db/{broken}", False), ("db/chatsettings.db", False)]
    assert (len(tables["messages"]), notes.unreliable) == (1, None)


@pytest.mark.parametrize(
    ("files", "pictures", "expected"),
    [
        ({f"Avatars/{GROUP}.j": b"avatar"}, [b"blob"], sha256(b"avatar")),
        (None, [b"old", b"new"], sha256(b"new")),
        (None, [b"old", None], None),
        (None, [], None),
        ({"Avatars/1@g.us.j": b"other"}, [], ""),
        ({".keep": b""}, [], ""),
        ({"Avatars/.keep": b""}, [None], None),
        ({f"Avatars/{GROUP}.j": b""}, [], None),
        ({"Media/a.jpg": b"photo"}, [], None),
    ],
)
def test_icons(folder, tmp_path, files, pictures, expected):
    build(folder / "wa.db", WA, **FULL_WA)
    numbered = list(enumerate(pictures, 1))
    tables, notes = read(
        folder,
        files and captured(tmp_path, files),
        message=[IN | {"message_type": 7} for _ in pictures],
        message_system=[{"message_row_id": n, "action_type": 6} for n, _ in numbered],
        message_system_photo_change=[{"message_row_id": n, "new_photo": blob} for n, blob in numbered if blob],
    )
    assert tables["chats"][0].icon_sha256 == expected
    assert list(notes.extracted.values()) == ([b"new"] if expected == sha256(b"new") else [])


def test_without_wa_db_a_picture_is_never_known_to_be_absent(folder, tmp_path):
    assert group(folder, captured(tmp_path, {"Avatars/.keep": b""})).icon_sha256 is None


def test_a_picture_that_wa_db_knows_of_is_not_absent(folder, tmp_path):
    build(folder / "wa.db", WA, wa_contacts=[{"jid": GROUP, "thumb_ts": 1_700_000_000}])
    assert group(folder, captured(tmp_path, {"Avatars/.keep": b""})).icon_sha256 is None


OLD = {"key_remote_jid": GROUP, "key_from_me": 0, "key_id": "A", "timestamp": NOW_MS, "remote_resource": ANN_JID}
OLD_TABLES = {
    "messages": [
        OLD | {"data": "Tenors?", "media_wa_type": "0", "starred": 1},
        OLD
        | {
            "key_id": "B",
            "key_from_me": 1,
            "status": 13,
            "media_wa_type": "1",
            "media_caption": "Here",
            "quoted_row_id": 1,
            "forwarded": 1,
        },
        OLD | {"key_id": "C", "media_wa_type": "15"},
        OLD | {"key_id": "D", "status": 6},
        {"key_remote_jid": "-1", "key_id": "-1"},
    ],
    "messages_quotes": [{"key_id": "A", "data": "Tenors?"}],
    "chat_list": [{"key_remote_jid": GROUP, "subject": "Choir", "creation": NOW_MS}],
    "group_participants": [{"gjid": GROUP, "jid": "", "admin": 2}, {"gjid": GROUP, "jid": ANN_JID}],
}


def test_the_legacy_schema(folder):
    tables, notes = read_snapshot(whatsapp.read, build(folder / "msgstore.db", LEGACY, **OLD_TABLES), account=ME)
    assert pick(tables["messages"], "kind", "body", "sender", "recipients", "starred", "forwarded", "deleted") == [
        ("text", "Tenors?", ANN, None, True, False, False),
        ("media", "Here", None, [ANN], False, True, False),
        ("other", "", ANN, None, False, False, True),
        ("system", "", ANN, None, False, False, False),
    ]
    assert (tables["messages"][1].other_texts, len(tables["attachments"]), notes.problems) == (["Tenors?"], 1, [])
    assert pick(tables["chats"], "name", "members", "owner", "timer_s") == [("Choir", [ME, ANN], ME, None)]


def test_a_message_in_both_schemas_counts_once(folder):
    path = build(folder / "msgstore.db", STORE | LEGACY, **BASE, **OLD_TABLES, message=[IN])
    assert [row.id for row in read_snapshot(whatsapp.read, path)[0]["messages"]] == ["A", "B", "C", "D"]


def test_what_is_not_a_message_store(folder):
    other = build(folder / "other.db", {"message": "text"})
    for path, cause in ((folder, "has no msgstore.db"), (other, "has no column chat_row_id")):
        assert not whatsapp.looks_like(source_of(path))
        with pytest.raises(Unreadable, match=cause):
            read_snapshot(whatsapp.read, path)
    build(folder / "msgstore.db", STORE)
    assert whatsapp.looks_like(source_of(folder))


def test_sample_of_2023():
    tables, notes = read_snapshot(whatsapp.read, sample("android/chm_whatsapp_2023-10_msgstore.db"))
    last = tables["messages"][1]
    assert (len(tables["messages"]), last.body, last.device_time) == (4, "Last group message", 1_661_417_508_000_000)
    assert (last.status, last.forwarded, last.edited_at) == ("sent", True, 1_661_417_955_000_000)
    assert (pick(tables["chats"], "name", "timer_s"), notes.problems) == ([("My Group", 0), (None, 86400)], [])


def test_sample_of_2026():
    tables, notes = read_snapshot(whatsapp.read, sample("android/chm_whatsapp_2026-05_msgstore.db"))
    album, _, _, own, _ = tables["messages"]
    assert (album.device_time, own.device_time, own.direction) == (1_776_594_122_000_000, 1_777_808_710_229_000, "out")
    assert (len(tables["chats"]), notes.problems) == (2, [])


@pytest.mark.parametrize("month", ["2023-10", "2026-05"])
def test_samples_of_wa_db_give_contacts_and_vouch_for_no_messages(month):
    tables, notes = read_snapshot(whatsapp.read, sample(f"android/chm_whatsapp_{month}_wa.db"))
    assert [row.id for row in tables["contacts"]] == ["00000@s.whatsapp.net", "11111@s.whatsapp.net"]
    assert notes.unreliable


def test_sample_with_only_status_updates():
    tables, notes = read_snapshot(whatsapp.read, sample("android/wacrypttools_msgstore_empty.db"))
    assert (tables, [problem.lost for problem in notes.problems]) == ({}, [False] * 8)


@given(how=DAMAGE, file=st.sampled_from(["msgstore.db", "wa.db"]))
def test_damage_never_crashes(folder, how, file):
    build(folder / "msgstore.db", STORE | LEGACY, **RICH, **OLD_TABLES)
    build(folder / "wa.db", WA, **FULL_WA)
    damage(folder / file, how)
    assert storable_refs(whatsapp.read, folder) or file == "msgstore.db"


@given(tables=with_odd_values(RICH | OLD_TABLES))
def test_odd_values_give_a_row_or_a_problem(folder, tables):
    refs = storable_refs(whatsapp.read, build(folder / "msgstore.db", STORE | LEGACY, **tables))
    real = [n for n, row in enumerate(tables["message"], 1) if row["chat_row_id"] != -1]
    assert refs >= {f"msgstore.db#message/{n}" for n in real}


def test_only_an_incoming_message_is_dated_by_the_server(folder):
    tables, _ = read(folder, message=[IN, OUT])
    assert pick(tables["messages"], "direction", "is_host_time") == [("in", True), ("out", False)]


def test_an_unknown_type_is_null_with_a_note(folder):
    tables, notes = read(folder, message=[OUT | {"message_type": 777}])
    assert pick(tables["messages"], "kind", "body") == [(None, None)]
    assert ("db/msgstore.db#message/1", False) in pick(notes.problems, "ref", "lost")


def test_a_table_of_messages_that_is_not_read_is_a_problem(folder):
    schema = STORE | {"message_v2": "chat_row_id timestamp text_data"}
    _, notes = read_snapshot(
        whatsapp.read, build(folder / "msgstore.db", schema, **BASE, message_v2=[{"timestamp": 1}])
    )
    assert pick(notes.problems, "ref", "lost") == [("msgstore.db#message_v2", True)]


def test_a_contact_ties_a_members_address_to_every_saved_number(folder):
    jid = "5215555550114@s.whatsapp.net"
    build(folder / "wa.db", WA, wa_contacts=[{"jid": jid, "number": "+52 55 5555 0114"}, {"jid": jid, "number": None}])
    tables, _ = read(folder, jid=[*BASE["jid"], {"raw_string": jid}], group_participant_user=[member(6)])
    (address,) = tables["chats"][0].members
    assert pick(tables["contacts"], "address", "numbers") == [(address, [address, "+525555550114"])]


def test_a_group_without_a_subject_takes_its_name_from_wa_db(folder):
    build(folder / "wa.db", WA, wa_contacts=[{"jid": GROUP, "display_name": "Choir"}])
    assert read(folder, chat=[{"jid_row_id": 1}])[0]["chats"][0].name == "Choir"


def test_a_chat_is_changed_by_a_new_setting_but_not_by_a_message_or_a_new_security_code(folder):
    later = [OUT | {"timestamp": NOW_MS + offset_ms, "message_type": 7} for offset_ms in (1000, 2000)]
    notices = [{"message_row_id": 1, "action_type": 27}, {"message_row_id": 2, "action_type": 18}]
    tables, _ = read(folder, message=[*later, IN | {"timestamp": NOW_MS + 3000}], message_system=notices)
    assert tables["chats"][0].changed_at == (NOW_MS + 1000) * 1000
    assert read(folder)[0]["chats"][0].changed_at == NOW_MS * 1000
