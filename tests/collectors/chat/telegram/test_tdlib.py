import gzip
import json
from contextlib import suppress
from dataclasses import asdict
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afteraction.collectors.chat import telegram
from afteraction.collectors.source import CapturedFolder, Notes
from afteraction.schemas.errors import Unreadable
from afteraction.schemas.tables import SNAPSHOT_TABLES
from tests.support import read_log, sample, source_of

ME, ANN, BEN = 700, 801, 802
T = 1_800_000_000


def us(seconds):
    return seconds * 1_000_000


def text(body):
    return {"@type": "messageText", "text": {"@type": "formattedText", "text": body, "entities": []}}


def message(id_, body="hi", *, date=T, chat=ANN, out=True, **more):
    sender = {"@type": "messageSenderUser", "user_id": ME if out else chat}
    fields = {"id": id_, "chat_id": chat, "sender_id": sender, "is_outgoing": out, "date": date, "edit_date": 0}
    return {"@type": "message", **fields, "content": text(body), **more}


def update(name, /, **fields):
    return {"@type": f"update{name}", **fields}


def new(*args, **more):
    return update("NewMessage", message=message(*args, **more))


def history(*messages):
    return {"@type": "messages", "total_count": len(messages), "messages": list(messages)}


def write(folder, *records, name="td.jsonl"):
    (folder / name).write_text("".join(f"{r if isinstance(r, str) else json.dumps(r)}\n" for r in records))
    return folder / name


def state(*paths, table="messages", **facts):
    notes = Notes()
    rows = [row for row in telegram.final_state([source_of(p, **facts) for p in paths], notes) if row.table == table]
    assert not any(problem.lost for problem in notes.problems)
    assert len({row.ref for row in rows}) == len(rows)
    SNAPSHOT_TABLES[table].from_rows([asdict(row) for row in rows])
    return rows


def spans(notes):
    return [(gap.start_us, gap.end_us) for gap in notes.gaps]


PENDING = new(1025, "hello", sending_state={"@type": "messageSendingStatePending"})
SUCCEEDED = update("MessageSendSucceeded", message=message(2048, "hello", date=T + 1), old_message_id=1025)
EDIT = update("MessageContent", chat_id=ANN, message_id=2048, new_content=text("hello!"))
EDIT_DATE = update("MessageEdited", chat_id=ANN, message_id=2048, edit_date=T + 5)
DELETE = update("DeleteMessages", chat_id=ANN, message_ids=[2048], is_permanent=True, from_cache=False)
PHOTO = {
    "@type": "messagePhoto",
    "caption": {"text": "view"},
    "photo": {"sizes": [{"photo": {"size": 1}}, {"photo": {"size": 3, "local": {"path": "/td/photos/a.jpg"}}}]},
}
LOG = [
    update("Option", name="authentication_token", value={"value": "s3cret"}),
    history(message(9, "old", date=T - 900, out=False), message(8, date=T - 950, content=PHOTO)),
    PENDING,
    SUCCEEDED,
    EDIT,
    EDIT_DATE,
    update("ChatLastMessage", chat_id=ANN, last_message=message(2048, "hello!", date=T + 1, edit_date=T + 5)),
    DELETE,
]
EXPORT = {
    "name": "Ann",
    "type": "personal_chat",
    "id": ANN,
    "messages": [
        {"id": 1, "type": "message", "date": "2021-07-01T12:00:00", "from_id": f"user{ANN}", "text": "plain"},
        {
            "id": 2,
            "type": "message",
            "date_unixtime": str(T),
            "from_id": f"user{ME}",
            "reply_to_message_id": 1,
            "text": ["see ", {"type": "text_link", "text": "this", "href": "https://example.org"}],
        },
        {"id": 3, "type": "unsupported"},
    ],
}


def test_each_record_and_each_listed_message_is_one_event(tmp_path):
    events, notes = read_log(telegram.read, write(tmp_path, *LOG))
    assert [(e["ref"], e["kind"], e["device_time"] and e["device_time"].timestamp() - T) for e in events] == [
        ("td.jsonl:1", "log", None),
        ("td.jsonl:2#/messages/0", "message.received", -900),
        ("td.jsonl:2#/messages/1", "message.sent", -950),
        ("td.jsonl:3", "log", 0),
        ("td.jsonl:4", "message.sent", 1),
        ("td.jsonl:5", "message.edited", 1),
        ("td.jsonl:6", "message.edited", 5),
        ("td.jsonl:7", "log", None),
        ("td.jsonl:8", "message.deleted", 5),
    ]
    assert (events[4]["message"], events[4]["app"]) == ("sent in chat 801: hello", "telegram")
    assert "s3cret" not in str(events)
    assert notes == Notes(resolution_ms=1000)


def test_a_send_its_edit_and_its_deletion_are_one_row(tmp_path):
    photo, old, sent = state(write(tmp_path, *LOG))
    assert (photo.seq, old.seq, sent.seq) == (1, 2, 3)
    assert (old.direction, old.status, old.sender, old.recipients) == ("in", "received", "801", None)
    assert (sent.ref, sent.id, sent.status, sent.recipients) == ("td.jsonl:3", "2048", "sent", ["801"])
    assert (sent.body, sent.earlier_texts, sent.deleted) == ("hello!", ["hello"], True)
    assert (sent.device_time, sent.edited_at, sent.ts_resolution_ms) == (us(T + 1), us(T + 5), 1000)


@pytest.mark.parametrize(
    ("records", "status"),
    [
        ([PENDING], "queued"),
        ([PENDING, update("MessageSendFailed", message=message(1026), old_message_id=1025)], "failed"),
        ([PENDING, SUCCEEDED, PENDING, SUCCEEDED], "sent"),
        ([history(SUCCEEDED["message"]), PENDING, SUCCEEDED], "sent"),
        ([PENDING, SUCCEEDED, DELETE | {"message_ids": [1025]}], "sent"),
        ([SUCCEEDED, DELETE | {"from_cache": True}], "sent"),
        ([SUCCEEDED, DELETE | {"is_permanent": False}], "sent"),
        ([SUCCEEDED, DELETE | {"chat_id": BEN}], "sent"),
    ],
)
def test_status_of_a_send_that_was_not_deleted(tmp_path, records, status):
    [row] = state(write(tmp_path, *records))
    assert (row.status, row.deleted, row.ref.partition("#")[0]) == (status, False, "td.jsonl:1")


def test_a_temporary_id_may_be_used_again(tmp_path):
    again = new(1025, "next", date=T + 9, sending_state={"@type": "messageSendingStatePending"})
    rows = state(write(tmp_path, PENDING, SUCCEEDED, again))
    assert [(row.body, row.status) for row in rows] == [("hello", "sent"), ("next", "queued")]


def test_scheduled_message(tmp_path):
    [row] = state(write(tmp_path, new(4, date=0, scheduling_state={"send_date": T + 60})))
    assert (row.status, row.device_time, row.scheduled_for) == ("scheduled", None, us(T + 60))


def test_an_older_copy_in_a_later_file_does_not_undo_an_edit(tmp_path):
    edited = write(tmp_path, message(5, "right", edit_date=T + 3), name="a.json")
    [row] = state(edited, write(tmp_path, new(5, "wrong")))
    assert (row.ref, row.body, row.earlier_texts) == ("a.json:1", "right", ["wrong"])


def test_ids_are_unique_only_within_a_chat(tmp_path):
    path = write(tmp_path, new(5), new(5, chat=-42), update("NewChat", chat={"id": -42, "title": "Club"}))
    assert [(row.chat_id, row.chat_name) for row in state(path)] == [("801", None), ("-42", "Club")]
    assert [(chat.name, chat.is_group) for chat in state(path, table="chats")] == [(None, False), ("Club", True)]


ACROSS = {"chat_id": 0, "message_id": 0, "origin": {"sender_user_id": BEN}, "origin_send_date": T - 7}


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"reply_to": {"chat_id": ANN, "message_id": 3, "origin_send_date": 0}}, ("3", "801", None, None, [])),
        ({"reply_to": ACROSS | {"quote": {"text": {"text": "q"}}}}, (None, None, "802", us(T - 7), ["q"])),
        ({"reply_to": ACROSS | {"quote": {"text": "q"}}}, (None, None, "802", us(T - 7), ["q"])),
        ({"reply_to_message_id": 3, "reply_in_chat_id": BEN}, ("3", "802", None, None, [])),
        ({"reply_to_message_id": 3}, ("3", "801", None, None, [])),
        ({"reply_to_message_id": 0, "reply_in_chat_id": 0}, (None, None, None, None, [])),
    ],
)
def test_replies(tmp_path, fields, expected):
    [row] = state(write(tmp_path, new(5, **fields)))
    assert (row.reply_to, row.reply_to_chat, row.reply_to_sender, row.reply_to_time, row.other_texts) == expected


@pytest.mark.parametrize(
    ("content", "kind", "body"),
    [
        (PHOTO, "media", "view"),
        ({"@type": "messageDocument", "document": {"file_name": "a.pdf"}}, "file", ""),
        ({"@type": "messageAnimatedEmoji", "emoji": "👍"}, "text", "👍"),
        ({"@type": "messagePinMessage"}, "system", ""),
        ({"@type": "messageChatChangeTitle", "title": "x"}, "system", ""),
        ({"@type": "messageUnsupported"}, "other", None),
        ({"@type": "messageOfTheFuture"}, None, None),
    ],
)
def test_kinds_of_content(tmp_path, content, kind, body):
    assert [(row.kind, row.body) for row in state(write(tmp_path, new(5, content=content)))] == [(kind, body)]


def test_a_photo_seen_twice_is_one_attachment(tmp_path):
    (tmp_path / "a.jpg").write_bytes(b"jpg")
    files = CapturedFolder.of(tmp_path)
    [file] = state(write(tmp_path, *[new(5, content=PHOTO)] * 2), table="attachments", files=files)
    assert (file.message_ref, file.size, file.sha256) == ("td.jsonl:1", 3, files.files["a.jpg"].sha256)


@pytest.mark.parametrize("bad", ['{"@type":"updateNewMes', {"other": 1}, new(6, date=10**15), new("six")])
def test_only_live_updates_bound_a_gap(tmp_path, bad):
    old = message(1, date=T - 900)
    last = update("ChatLastMessage", chat_id=ANN, last_message=old)
    path = write(tmp_path, new(5), history(old), bad, history(old), last, new(7, date=T + 30))
    _, notes = read_log(telegram.read, path)
    assert ([problem.ref for problem in notes.problems], spans(notes)) == (["td.jsonl:3"], [(us(T), us(T + 30))])
    assert [row.id for row in state(path)] == ["1", "5", "7"]


def test_a_late_arrival_does_not_close_a_gap(tmp_path):
    _, notes = read_log(telegram.read, write(tmp_path, new(5), "{", new(4, date=T - 9)))
    assert spans(notes) == [(us(T - 9), None)]


def test_a_cut_document_hides_all_time(tmp_path):
    events, notes = read_log(
        telegram.read, write(tmp_path, json.dumps(history(message(1), message(2)), indent=1)[:-60])
    )
    assert (events, spans(notes), notes.gaps[0].aspect) == ([], [(None, None)], "")


def test_a_cut_archive_is_lost_from_its_last_live_update(tmp_path):
    path = write(tmp_path, new(5), history(message(6, date=T + 50)))
    path.write_bytes(gzip.compress(path.read_bytes())[:-4])
    assert spans(read_log(telegram.read, path)[1]) == [(us(T), None)]


def test_one_bad_message_does_not_lose_its_list(tmp_path):
    events, notes = read_log(telegram.read, write(tmp_path, history(message(1), 7, None, message(2)), history()))
    assert [event["ref"] for event in events] == ["td.jsonl:1#/messages/0", "td.jsonl:1#/messages/3", "td.jsonl:2"]
    assert [problem.ref for problem in notes.problems] == ["td.jsonl:1#/messages/1"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_people_save_it(tmp_path, encoding):
    path = tmp_path / "td.json"
    path.write_text("$ dump\n\n" + json.dumps(LOG, indent=2), encoding, newline="\r\n")
    events, notes = read_log(telegram.read, path)
    assert (len(events), [problem.lost for problem in notes.problems], notes.gaps) == (9, [False], [])
    assert telegram.looks_like(source_of(path))


@pytest.mark.parametrize("other", ['{"envelope": {"timestamp": 1}}', '{"@type": "Person"}', "words", ""])
def test_another_kind_of_file_is_unreadable(tmp_path, other):
    path = write(tmp_path, other)
    with pytest.raises(Unreadable, match=r"td\.jsonl holds no TDLib"):
        read_log(telegram.read, path)
    assert (state(path), telegram.looks_like(source_of(path)), telegram.looks_like(source_of(tmp_path))) == (
        [],
        False,
        False,
    )


def test_export(tmp_path):
    plain, reply, unsupported = state(write(tmp_path, EXPORT), account=str(ME), timezone=ZoneInfo("Europe/Berlin"))
    assert (plain.id, plain.direction, plain.device_time) == ("1048576", "in", us(1625133600))
    assert (plain.attrs, reply.attrs) == ({"reply_unknown": True}, {})
    assert (reply.body, reply.other_texts, reply.direction) == ("see this", ["https://example.org"], "out")
    assert (reply.reply_to, reply.reply_to_chat) == ("1048576", "801")
    assert (unsupported.body, unsupported.direction, unsupported.device_time) == (None, None, None)


@pytest.mark.parametrize("account", [None, "+15550100", "15550100"])
def test_an_export_does_not_guess_whose_it_is(tmp_path, account):
    row = state(write(tmp_path, EXPORT), account=account)[1]
    assert (row.direction, row.status, row.sender) == (None, None, "700")


def test_an_export_does_not_erase_a_reply_that_tdlib_shows(tmp_path):
    row = state(write(tmp_path, new(1 << 20, "plain", reply_to=ACROSS)), write(tmp_path, EXPORT, name="e.json"))[0]
    assert (row.reply_to_sender, "reply_unknown" in row.attrs) == ("802", False)


@pytest.mark.parametrize(
    ("name", "chats", "messages", "service", "first"),
    [
        ("chm_2024-01", 1, 2, 1, (11111, 1665499755, "My reply to a channel post!")),
        ("chm_2023-11", 1, 1, 0, (11111, 1665499755, "This has blockquote!My blockquote text")),
        ("chm_2025-12", 2, 6, 2, (11111, 1665499751, "")),
        ("langchain_single_chat", 1, 4, 0, (1, 1692821483, "i refuse to converse with you")),
    ],
)
def test_real_exports(name, chats, messages, service, first):
    path = sample(f"telegram_export/{name}.json")
    events, notes = read_log(telegram.read, path)
    rows = {row.ref: row for row in state(path)}
    assert (len(events), len(rows), len(state(path, table="chats")), notes.problems) == (messages, messages, chats, [])
    assert sum(row.kind == "system" for row in rows.values()) == service
    row = rows[events[0]["ref"]]
    assert (int(row.id) >> 20, row.device_time // 10**6, row.body) == first
    assert telegram.looks_like(source_of(path))


def test_real_reply_to_a_channel():
    row = state(sample("telegram_export/chm_2024-01.json"))[0]
    assert (row.reply_to, row.reply_to_chat, row.direction) == (str(1234567 << 20), "-1009876543210", "out")


@given(st.integers(0, 4000), st.binary(max_size=4), st.booleans(), st.integers(1, 300))
def test_damage_is_accounted_for_at_any_block_size(tmp_path, position, noise, cut, block_bytes):
    path = write(tmp_path, *LOG, EXPORT)
    whole = path.read_bytes()
    position %= len(whole)
    path.write_bytes(whole[:position] + noise + (b"" if cut else whole[position + len(noise) :]))
    with suppress(Unreadable):
        events, notes = read_log(telegram.read, path)
        assert (events, notes) == read_log(telegram.read, path, block_bytes=block_bytes)
        assert bool(notes.gaps) == any(problem.lost for problem in notes.problems)
        assert cut or notes.problems or len(events) >= 11
    state(path)


def with_each_value_replaced(value, odd):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        for replacement in (odd, *with_each_value_replaced(value[key], odd)):
            changed = value.copy()
            changed[key] = replacement
            yield changed


@pytest.mark.parametrize("odd", [None, "x", 2**64 - 1, -1.5, [[]], {"a": 1}])
def test_any_field_of_the_wrong_type_is_an_event_or_a_problem(tmp_path, odd):
    originals = [*LOG, EXPORT, new(5, reply_to=ACROSS)]
    records = [changed for record in originals for changed in with_each_value_replaced(record, odd)]
    path = write(tmp_path, *records)
    events, notes = read_log(telegram.read, path)
    refs = [event["ref"] for event in events] + [problem.ref for problem in notes.problems if problem.lost]
    assert (len(set(refs)), len({ref.partition("#")[0] for ref in refs})) == (len(refs), len(records))
    for table in ("messages", "attachments", "chats"):
        state(path, table=table)


def gaps_of(folder, *records):
    notes = Notes()
    telegram.final_state([source_of(write(folder, *records))], notes)
    return spans(notes)


def test_a_deletion_lies_between_its_neighbours_and_is_no_loss(tmp_path):
    records = (new(2048), DELETE, history(message(1, date=T - 99)), new(4096, date=T + 9))
    events, notes = read_log(telegram.read, write(tmp_path, *records))
    assert [event["ref"] for event in events] == ["td.jsonl:1", "td.jsonl:2", "td.jsonl:3#/messages/0", "td.jsonl:4"]
    assert events[1]["device_time"] == events[0]["device_time"]
    assert (events[1]["attrs"]["not_before_us"], events[1]["attrs"]["not_after_us"]) == (us(T), us(T + 9))
    assert (notes.gaps, gaps_of(tmp_path, *records)) == ([], [])


@pytest.mark.parametrize(
    ("records", "span"),
    [
        ([new(1024), new(4096, date=T + 9), DELETE], (us(T), us(T + 10))),
        ([new(4096, chat=BEN), DELETE], (None, us(T + 1))),
        ([new(4096, chat=-1_000_000_000_007), DELETE], (None, None)),
        ([new(4096, chat=BEN), new(1024, date=T + 9), DELETE], (us(T + 9), None)),
        ([new(1024), EDIT, EDIT_DATE], (us(T), us(T + 6))),
    ],
)
def test_a_changed_message_that_the_log_lacks_lies_between_its_neighbours_by_id(tmp_path, records, span):
    assert gaps_of(tmp_path, *records) == [span]


def test_unknown_codes_are_null_with_notes(tmp_path):
    path = write(tmp_path, new(1, content={"@type": "messageHologram"}, sending_state={"@type": "somethingNew"}))
    assert [(row.kind, row.body, row.status, row.is_host_time) for row in state(path)] == [(None, None, None, True)]
    assert [problem.lost for problem in read_log(telegram.read, path)[1].problems] == [False, False]


def test_a_rich_message_is_read_as_its_text(tmp_path):
    def plain(words):
        return {"@type": "richTextPlain", "text": words}

    link = {"@type": "richTextUrl", "text": plain("here"), "url": "https://example.org"}
    paragraph = {"@type": "pageBlockParagraph", "text": {"@type": "richTexts", "texts": [plain("Pay "), link]}}
    item = {"@type": "pageBlockListItem", "blocks": [{"@type": "pageBlockParagraph", "text": plain("today")}]}
    rich = {
        "@type": "richMessage",
        "blocks": [paragraph, {"@type": "pageBlockList", "items": [item]}],
        "is_full": False,
    }
    (row,) = state(write(tmp_path, new(1, content={"@type": "messageRichMessage", "message": rich})))
    assert (row.kind, row.body, row.truncated) == ("text", "Pay here\ntoday", True)
    assert row.other_texts == ["https://example.org"]


def one_chat(**fields):
    exported = {"id": 1, "type": "message", "date_unixtime": str(T), "from_id": f"user{ANN}", "text": "hi"}
    return json.dumps({"type": "personal_chat", "id": ANN, "messages": [exported | fields]}, indent=1)


def test_an_exports_hex_escapes_are_control_characters(tmp_path):
    path = write(tmp_path, one_chat(text="a\x0bb \\x41").replace("\\u000b", "\\x0B"))
    assert [row.body for row in state(path)] == ["a\x0bb \\x41"]


@pytest.mark.parametrize(
    ("reacted", "edited_at"), [("2027-01-15T09:05:00", None), ("2027-01-15T09:01:00", us(T + 300))]
)
def test_a_reaction_is_no_edit(tmp_path, reacted, edited_at):
    edited = {"edited": "2027-01-15T09:05:00", "edited_unixtime": str(T + 300)}
    path = write(tmp_path, one_chat(reactions=[{"recent": [{"date": reacted}]}], **edited))
    assert state(path)[0].edited_at == edited_at
