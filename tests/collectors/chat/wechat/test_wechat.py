import hashlib
import sqlite3
from contextlib import closing, suppress
from dataclasses import asdict
from xml.sax.saxutils import escape

import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from afteraction.collectors.chat import wechat
from afteraction.collectors.source import CapturedFolder
from afteraction.schemas.errors import Unreadable
from afteraction.schemas.tables import SNAPSHOT_TABLES
from tests.support import read_snapshot, source_of

ME, ANN, CLUB = "wxid_me", "wxid_ann", "123@chatroom"
T = 1_800_000_000
APP = 49


def md5(data):
    return hashlib.md5(data).hexdigest()


def database(path, **tables):
    """Each table is a list of rows, as dicts with the same keys."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("PRAGMA synchronous = OFF")
        for name, rows in tables.items():
            connection.execute(f"CREATE TABLE {name} ({', '.join(rows[0])})")
            marks = ", ".join("?" * len(rows[0]))
            connection.executemany(f"INSERT INTO {name} VALUES ({marks})", [tuple(row.values()) for row in rows])
    return path


def on_phone(content, **fields):
    row = {"msgSvrId": 0, "type": 1, "status": 3, "isSend": 0, "createTime": T * 1000, "talker": ANN}
    return row | {"content": content} | fields


def android(folder, *messages, **tables):
    contact = {"username": ANN, "alias": "ann", "nickname": "Ann", "conRemark": None, "type": 0x803}
    contacts = [contact | {"contactLabelIds": "12,1"}, contact | {"username": CLUB, "type": 2, "contactLabelIds": ""}]
    labels = [{"labelID": 1, "labelName": "Work"}, {"labelID": 12, "labelName": "Home"}]
    return database(folder / "EnMicroMsg.db", message=messages, rcontact=contacts, ContactLabel=labels, **tables)


def on_desktop(content, **fields):
    row = {"server_id": 0, "local_type": 1, "sort_seq": T * 1000, "real_sender_id": 1, "create_time": T, "status": 2}
    return row | {"message_content": content, "WCDB_CT_message_content": 0} | fields


def shard(folder, number, chats, names=(ANN, ME, CLUB)):
    tables = {f"Msg_{md5(chat.encode())}": rows for chat, rows in chats.items()}
    return database(folder / f"message/message_{number}.db", Name2Id=[{"user_name": n} for n in names], **tables)


def person(username, **fields):
    row = {"username": username, "alias": "", "nick_name": "N", "remark": "", "flag": 3, "delete_flag": 0}
    return row | {"chat_room_notify": 0, "extra_buffer": None} | fields


def address_book(folder, *contacts):
    labels = [{"label_id_": 1, "label_name_": "Work"}, {"label_id_": 12, "label_name_": "Home"}]
    return database(folder / "contact/contact.db", contact=contacts or [person(ANN)], contact_label=labels)


def desktop(folder, chats, *contacts):
    shard(folder, 0, chats)
    address_book(folder, *contacts)
    return folder


def read(path, **facts):
    tables, notes = read_snapshot(wechat.read, path, **facts)
    for name, rows in tables.items():
        assert len({row.ref for row in rows}) == len(rows)
        SNAPSHOT_TABLES[name].from_rows([asdict(row) for row in rows])
    return tables, notes


def app(subtype, inner="", title="t"):
    return f'\n<?xml version="1.0"?><msg><appmsg><title>{title}</title><type>{subtype}</type>{inner}</appmsg></msg>'


def record(items, count=1, wrap=lambda inner: f"<![CDATA[{inner}]]>", prolog=""):
    inner = f'{prolog}<recordinfo><datalist count="{count}">{items}</datalist></recordinfo>'
    return app(19, f"<des>preview</des><recorditem>{wrap(inner)}</recorditem>")


def item(datatype, inner=""):
    return f'<dataitem datatype="{datatype}">{inner}</dataitem>'


def test_android_messages(tmp_path):
    path = android(
        tmp_path / "deep/er",
        on_phone("hi", msgSvrId=77),
        on_phone("Note:\nmine", isSend=1, status=2, talker=CLUB),
        on_phone(f"{ANN}:\nNote:\nhers", talker=CLUB),
        on_phone(f"{ANN}:900:0", talker=CLUB, type=34),
        on_phone("a", isSend=1, status=5),
        on_phone("b", isSend=1, status=1),
        on_phone(b"\xed\xa0\xbd\xed\xb1\x8d", talker="filehelper"),
        on_phone(b"caf\xe9", isSend=None),
    )
    tables, notes = read(path)
    assert [(m.direction, m.status, m.kind, m.body, m.sender, m.recipients) for m in tables["messages"]] == [
        ("in", "received", "text", "hi", ANN, None),
        ("out", "sent", "text", "Note:\nmine", None, [CLUB]),
        ("in", "received", "text", "Note:\nhers", ANN, None),
        ("in", "received", "media", "", ANN, None),
        ("out", "failed", "text", "a", None, [ANN]),
        ("out", "queued", "text", "b", None, [ANN]),
        ("in", "received", "text", "👍", "filehelper", None),
        (None, None, "text", "caf\ufffd", None, None),
    ]
    first = tables["messages"][0]
    assert (first.ref, first.id, first.device_time) == ("EnMicroMsg.db#message/1", "77", T * 10**6)
    assert [(c.id, c.alias, c.remark, c.labels) for c in tables["contacts"]] == [(ANN, "ann", "", ["Home", "Work"])]
    chats = [(chat.chat_id, chat.pinned, chat.muted) for chat in tables["chats"]]
    assert chats == [(ANN, True, False), (CLUB, False, None), ("filehelper", None, None)]
    assert read(tmp_path)[0]["messages"][0].ref == f"{tmp_path.name}/deep/er/EnMicroMsg.db#message/1"
    assert not notes.problems
    assert wechat.looks_like(source_of(path))
    assert wechat.looks_like(source_of(tmp_path))


def test_what_an_official_account_posts_is_no_message_of_a_person(tmp_path):
    path = android(
        tmp_path,
        on_phone("Thanks for following", talker="gh_0a1b2c"),
        on_phone(app(5, title="Sale"), talker="gh_0a1b2c", type=APP),
        on_phone("~SEMI_XML~", talker="dailynews", type=285212721),
        on_phone("not XML", talker="dailynews", type=318767153),
        on_phone("Stop", talker="gh_0a1b2c", isSend=1, status=2),
        on_phone(app(5, title="Read this"), type=APP),
    )
    tables, notes = read(path)
    assert [row.kind for row in tables["messages"]] == ["system"] * 4 + ["text", "other"]
    assert (tables["messages"][1].other_texts, notes.problems) == (["Sale"], [])


def test_an_official_account_is_known_by_its_flag_or_its_shard(tmp_path):
    names = ("dailynews", ME, "shop")
    shard(tmp_path, 1, {"shop": [on_desktop("Sale", real_sender_id=3)]}, names).rename(
        tmp_path / "message/biz_message_0.db"
    )
    shard(tmp_path, 0, {"dailynews": [on_desktop("News"), on_desktop("Stop", real_sender_id=2)]}, names)
    address_book(tmp_path, person("dailynews", verify_flag=24))
    kinds = {row.body: row.kind for row in read(tmp_path)[0]["messages"]}
    assert kinds == {"Sale": "system", "News": "system", "Stop": "text"}


def test_keys_do_not_rest_on_local_ids(tmp_path):
    before = read(android(tmp_path, on_phone("gone"), on_phone("kept")))[0]["messages"]
    after = read(android(tmp_path, on_phone("kept"), on_phone("new")))[0]["messages"]
    assert before[1].key == after[0].key
    assert after[1].key not in (before[0].key, before[1].key)


def test_a_bad_row_is_a_problem(tmp_path):
    tables, notes = read(android(tmp_path, on_phone("a", createTime=2**62), on_phone("<msg", type=APP), on_phone("b")))
    assert [message.body for message in tables["messages"]] == [None, "b"]
    assert [(problem.ref[-1], problem.lost) for problem in notes.problems] == [("1", True), ("2", True)]


def test_recalls(tmp_path):
    notice = "<sysmsg><revokemsg><newmsgid>5</newmsgid></revokemsg></sysmsg>"
    rows = [on_phone("a", msgSvrId=5), on_phone(notice, type=10002), on_phone("Ann recalled a message", type=268445456)]
    messages = read(android(tmp_path, *rows, on_phone("Ann joined", type=10000), on_phone(notice)))[0]["messages"]
    expected = [("text", True), ("system", True), ("system", True), ("system", False), ("text", False)]
    assert [(message.kind, message.deleted) for message in messages] == expected


def test_quoted_reply(tmp_path):
    quote = f"<type>1</type><svrid>5</svrid><fromusr>{CLUB}</fromusr><chatusr>{ME}</chatusr><content>q</content>"
    content = f"{ANN}:\n" + app(57, f"<refermsg>{quote}</refermsg>", "yes")
    [row] = read(android(tmp_path, on_phone(content, type=822083633, talker=CLUB)))[0]["messages"]
    assert (row.kind, row.body, row.other_texts, row.reply_to, row.reply_to_sender) == ("text", "yes", ["q"], "5", ME)


@pytest.mark.parametrize("wrap", [escape, lambda inner: f"<![CDATA[\n{inner}]]>"])
def test_merged_record(tmp_path, wrap):
    text = item(1, "<datadesc>a &amp;lt; b&#x21;\n\x14好</datadesc>")
    nested = item(17, f"<recordxml><recordinfo><datalist>{text}</datalist></recordinfo></recordxml>")
    items = text + item(2) + item(37) + item(8, "<datatitle>a.pdf</datatitle>") + nested + item(99)
    [row] = read(android(tmp_path, on_phone(record(items, 6, wrap), type=APP)))[0]["messages"]
    assert (row.kind, row.body) == ("record", "")
    assert row.items == ["a &lt; b!\n\x14好", "[image]", "[sticker]", "[file] a.pdf", "[record]", "[other]"]


@pytest.mark.parametrize(
    "content",
    [
        record(item(2))[:-40],
        record(item(2), count=2),
        record(item(1)),
        record(item(1, "<datadesc>&e;</datadesc>"), prolog='<!DOCTYPE r [<!ENTITY e "x">]>'),
        record(item(2, "<a>" * 70 + "</a>" * 70)),
        app(19),
    ],
    ids=["cut", "items missing", "text missing", "entity", "deep", "empty"],
)
def test_a_record_that_cannot_be_read_has_unknown_items(tmp_path, content):
    tables, notes = read(android(tmp_path, on_phone(content, type=APP)))
    assert [(row.kind, row.items) for row in tables["messages"]] == [("record", None)]
    assert [problem.lost for problem in notes.problems] == [False]


@pytest.mark.parametrize(
    ("files", "has_md5", "found"),
    [
        ({"a.pdf": b"new"}, True, True),
        ({"a.pdf": b"old", "a(1).pdf": b"new"}, True, True),
        ({"x/a.pdf": b"old", "y/a.pdf": b"new"}, True, True),
        ({"a.pdf": b"old"}, True, False),
        ({}, True, False),
        ({"a.pdf": b"new"}, False, True),
        ({"a.pdf": b"longer"}, False, False),
        ({"a.pdf": b"old", "a(1).pdf": b"new"}, False, False),
    ],
)
def test_the_file_of_a_message(tmp_path, files, has_md5, found):
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    captured = CapturedFolder.of(tmp_path)
    inner = f"<appattach><totallen>3</totallen></appattach><md5>{md5(b'new').upper() if has_md5 else ''}</md5>"
    tables, _ = read(android(tmp_path, on_phone(app(6, inner, "a.pdf"), type=1090519089)), files=captured)
    [file], [message] = tables["attachments"], tables["messages"]
    assert (message.kind, file.message_ref, file.name, file.size) == ("file", message.ref, "a.pdf", 3)
    assert file.sha256 == (hashlib.sha256(b"new").hexdigest() if found else None)


def test_a_file_is_found_by_its_stored_path(tmp_path):
    (tmp_path / "stored").write_bytes(b"new")
    path = android(tmp_path, on_phone(app(6), type=APP), appattach=[{"msgInfoId": 1, "fileFullPath": "/sd/stored"}])
    [file] = read(path, files=CapturedFolder.of(tmp_path))[0]["attachments"]
    assert (file.stored_path, file.sha256) == ("/sd/stored", hashlib.sha256(b"new").hexdigest())


@pytest.mark.parametrize("account", [ME, "my_alias", "+15550100", None])
def test_desktop_messages(tmp_path, account):
    packed = zstandard.compress(f"{ANN}:\n{record(item(2))}".encode())
    in_club = [
        on_desktop(packed, local_type=APP + (19 << 32), WCDB_CT_message_content=4),
        on_desktop("Note:\nmine", real_sender_id=2),
    ]
    twice = on_desktop("second", server_id=9, sort_seq=T * 1000 + 2)
    desktop(tmp_path, {ANN: [twice], CLUB: in_club}, person(ME, alias="my_alias"))
    moved = [twice | {"real_sender_id": 2}, on_desktop("first", sort_seq=T * 1000 + 1, status=5)]
    shard(tmp_path, 1, {ANN: moved}, names=(ME, ANN))
    database(tmp_path / "message/message_fts.db", other=[{"a": 1}])
    tables, notes = read(tmp_path, account=account)
    assert [(m.chat_id, m.status, m.sender, m.body, m.items, m.seq - T * 1000) for m in tables["messages"]] == [
        (CLUB, "received", ANN, "", ["[image]"], 0),
        (CLUB, "sent", None, "Note:\nmine", None, 1),
        (ANN, "failed", None, "first", None, 1),
        (ANN, "received", ANN, "second", None, 2),
    ]
    assert (tables["messages"][0].ts_resolution_ms, notes.problems, notes.unreliable) == (1000, [], None)
    assert wechat.looks_like(source_of(tmp_path))


def test_direction_and_chat_stay_unknown_where_nothing_tells(tmp_path):
    chats = {CLUB: [on_desktop("x", real_sender_id=2)], "unlisted": [on_desktop("y", real_sender_id=9)]}
    tables, notes = read(desktop(tmp_path, chats))
    assert {(message.chat_id, message.direction) for message in tables["messages"]} == {(CLUB, None), (None, None)}
    assert [problem.lost for problem in notes.problems] == [False]
    database(tmp_path / "session/session.db", SessionTable=[{"username": "unlisted"}])
    assert {message.chat_id for message in read(tmp_path)[0]["messages"]} == {CLUB, "unlisted"}


@pytest.mark.parametrize("packed", [zstandard.compress(b"some text")[:-3], zstandard.compress(b"a" * 999), b"plain"])
def test_a_body_that_cannot_be_unpacked_is_unknown(tmp_path, monkeypatch, packed):
    monkeypatch.setenv("AFTERACTION_MAX_LINE_BYTES", "100")
    tables, notes = read(desktop(tmp_path, {ANN: [on_desktop(packed, WCDB_CT_message_content=4)]}))
    assert (tables["messages"][0].body, [problem.lost for problem in notes.problems]) == (None, [False])


def test_desktop_contacts_and_settings(tmp_path):
    decoy = b"\x58\xf2\x01\x22\x04\xf2\x01\x011"
    contacts = [
        person(ANN, flag=0xA03, remark="Landlady", extra_buffer=decoy + b"\xf2\x01\x0312,"),
        person("plain", extra_buffer=decoy),
        person("cut", extra_buffer=b"\xf2\x01\x091"),
        person("unnamed", extra_buffer=b"\xf2\x01\x017", flag=None),
        person("gone", delete_flag=1),
        person(CLUB),
        person("4@chatroom", chat_room_notify=1, flag=0x802),
    ]
    tables, _ = read(desktop(tmp_path, {}, *contacts))
    labelled = [(contact.remark, contact.labels) for contact in tables["contacts"]]
    assert labelled == [("Landlady", ["Home"]), ("", []), ("", None), ("", None)]
    settings = [(chat.pinned, chat.muted) for chat in tables["chats"]]
    assert settings == [(True, True), (False, False), (False, False), (None, None), (False, True), (True, False)]


@pytest.mark.parametrize(
    ("damage", "left"),
    [
        (lambda folder: (folder / "message/message_1.db").write_bytes(b"\x91" * 4096), {"messages", "contacts"}),
        (lambda folder: shard(folder, 1, {ANN: [{"other": 1}]}), {"messages", "contacts"}),
        (lambda folder: (folder / "contact/contact.db").unlink(), {"messages"}),
        (lambda folder: (folder / "message/message_0.db").unlink(), {"contacts"}),
    ],
)
def test_a_missing_part_makes_the_rest_unreliable(tmp_path, damage, left):
    damage(desktop(tmp_path, {ANN: [on_desktop("a")]}))
    tables, notes = read(tmp_path)
    assert (set(tables) - {"chats"}, [problem.reason for problem in notes.problems]) == (left, [notes.unreliable])


@pytest.mark.parametrize(
    ("names", "reason"),
    [
        (["Msg/MicroMsg.db", "Msg/Multi/MSG0.db"], "WeChat 3.x"),
        (["Message/msg_0.db"], "WeChat 3.x"),
        (["msgstore.db"], "no WeChat database"),
        (["a/EnMicroMsg.db", "b/EnMicroMsg.db"], "several"),
        (["EnMicroMsg.db"], "no table message"),
        (["contact/contact.db"], "no table contact"),
    ],
)
def test_other_layouts_are_unreadable(tmp_path, names, reason):
    for name in names:
        database(tmp_path / name, other=[{"a": 1}])
    with pytest.raises(Unreadable, match=reason):
        read(tmp_path)
    assert not wechat.looks_like(source_of(tmp_path))


@given(st.integers(1, 4), st.integers(1, 400), st.binary(min_size=1, max_size=8), st.booleans())
def test_damaged_files_never_crash(tmp_path, page, from_its_end, noise, cut):
    path = android(tmp_path, on_phone("a"), on_phone(record(item(2)), type=APP))
    whole, position = path.read_bytes(), page * 4096 - from_its_end
    path.write_bytes(whole[:position] + (b"" if cut else noise + whole[position + len(noise) :]))
    wechat.looks_like(source_of(path))
    with suppress(Unreadable):
        read(path)


@pytest.mark.parametrize("odd", [None, "", "x", b"\x28\xb5\x2f\xfd\xff", 2**63 - 1, -(2**63), 1.5])
def test_any_value_in_any_column_is_a_row_or_a_problem(tmp_path, odd):
    def varied(row):
        return [row | {column: odd} for column in row]

    in_phone = varied(on_phone(app(6), type=APP))
    in_shard = varied(on_desktop(app(57), local_type=APP))
    paths = android(tmp_path / "a", *in_phone), desktop(tmp_path / "d", {CLUB: in_shard}, *varied(person(ANN)))
    for path, rows in zip(paths, (in_phone, in_shard), strict=True):
        tables, notes = read(path)
        refs = {one.ref for one in (*tables["messages"], *notes.problems) if "contact.db" not in one.ref}
        assert len(refs) == len(rows)


@pytest.mark.parametrize("full_type", [570425393, 603979825])
def test_a_groups_notice_is_no_app_message(tmp_path, full_type):
    notice = on_phone(f'{CLUB}:\n<sysmsg type="sysmsgtemplate"/>', type=full_type, talker=CLUB)
    tables, notes = read_snapshot(wechat.read, android(tmp_path, notice))
    assert ([(row.kind, row.sender) for row in tables["messages"]], notes.problems) == ([("system", None)], [])


@pytest.mark.parametrize("full_type", [777, -1879048191, APP])
def test_an_unknown_type_is_null_with_a_note(tmp_path, full_type):
    message = on_phone("<msg><appmsg><type>777</type></appmsg></msg>", type=full_type)
    tables, notes = read_snapshot(wechat.read, android(tmp_path, message))
    assert [(row.kind, row.body) for row in tables["messages"]] == [(None, None)]
    assert [problem.lost for problem in notes.problems] == [False]


def test_a_table_of_messages_that_is_not_read_is_a_problem(tmp_path):
    _, notes = read_snapshot(wechat.read, android(tmp_path, on_phone("hi"), bizchatmessage=[on_phone("hidden")]))
    assert [(problem.ref, problem.lost) for problem in notes.problems] == [("EnMicroMsg.db#bizchatmessage", True)]
