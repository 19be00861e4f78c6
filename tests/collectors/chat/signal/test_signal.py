import json
from contextlib import suppress
from dataclasses import asdict

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afteraction.collectors.chat import signal
from afteraction.collectors.source import CapturedFolder, Notes
from afteraction.schemas.errors import Unreadable
from afteraction.schemas.tables import SNAPSHOT_TABLES
from tests.support import read_log, sample, source_of

ANN, ME = "+14155550111", "+14155550122"
T = 1_800_000_000_000


def us(offset_ms):
    return (T + offset_ms) * 1000


def envelope(at, number=ANN, uuid="uuid-ann", **fields):
    sender = {"source": number or uuid, "sourceNumber": number, "sourceUuid": uuid, "sourceName": "Ann"}
    return {"envelope": {**sender, "timestamp": T + at, **fields}, "account": ME}


def data(at, text=None, *, number=ANN, **fields):
    return envelope(at, number, dataMessage={"timestamp": T + at, "message": text, **fields})


def edit(at, target, text, **fields):
    changed = {"timestamp": T + at, "message": text, **fields}
    return envelope(at, editMessage={"targetSentTimestamp": T + target, "dataMessage": changed})


def synced(at, **fields):
    sent = {"destinationNumber": None, "destinationUuid": "uuid-ann", "timestamp": T + at, **fields}
    return envelope(at, ME, "uuid-me", syncMessage={"sentMessage": sent})


def reaction(at, emoji, *, remove=False):
    target = {"targetAuthorNumber": ME, "targetSentTimestamp": T}
    return data(at, reaction={"emoji": emoji, "isRemove": remove, **target})


def write(folder, *records, name="s.jsonl"):
    (folder / name).write_text("".join(f"{r if isinstance(r, str) else json.dumps(r)}\n" for r in records))
    return folder / name


def state(*paths, table="messages", **facts):
    notes = Notes()
    rows = [row for row in signal.final_state([source_of(p, **facts) for p in paths], notes) if row.table == table]
    assert not any(problem.lost for problem in notes.problems)
    assert len({row.ref for row in rows}) == len(rows)
    SNAPSHOT_TABLES[table].from_rows([asdict(row) for row in rows])
    return rows


def spans(notes):
    return [(gap.start_us, gap.end_us) for gap in notes.gaps]


RICH = data(
    6,
    "look",
    attachments=[{"contentType": "image/png", "filename": "a.png", "id": "a1.png", "size": 3, "caption": "cap"}],
    quote={"id": T, "authorNumber": ME, "text": "quoted", "attachments": [{"filename": "q", "thumbnail": {"id": "t"}}]},
    previews=[{"url": "https://example.org", "title": "title", "description": "about", "image": {"id": "p"}}],
    contacts=[{"name": {"given": "Cy"}, "phone": [{"value": "555", "type": "HOME"}], "organization": "Org"}],
    pollCreate={"question": "when?", "options": ["now", "later"]},
    mentions=[{"name": ME, "number": ME, "uuid": "uuid-me"}, {"name": "uuid-x", "uuid": "uuid-x"}],
    sticker={"packId": "ab", "stickerId": 1},
)
LOG = [
    synced(0, message="hello"),
    envelope(1, receiptMessage={"isRead": True}),
    envelope(2, typingMessage={"action": "STARTED"}),
    data(3, "first"),
    edit(4, 3, "second"),
    data(5, remoteDelete={"timestamp": T + 3}),
    RICH,
    reaction(7, "👍"),
    data(8, groupInfo={"groupId": "g=", "groupName": "Club", "type": "UPDATE"}),
    data(9, isExpirationUpdate=True, expiresInSeconds=60),
]


@pytest.mark.parametrize(
    "wrap",
    [
        lambda line: line,
        lambda line: {"jsonrpc": "2.0", "method": "receive", "params": line},
        lambda line: {"jsonrpc": "2.0", "method": "receive", "params": {"subscription": 0, "result": line}},
        lambda line: {"jsonrpc": "2.0", "id": 1, "result": [line]},
    ],
)
def test_each_envelope_is_one_event(tmp_path, wrap):
    path = write(tmp_path, *map(wrap, LOG))
    events, notes = read_log(signal.read, path)
    kinds = "sent log log received edited deleted received log log log"
    assert " ".join(event["kind"].removeprefix("message.") for event in events) == kinds
    assert (events[3]["message"], events[3]["app"]) == (f"received from {ANN}: first", "signal")
    assert (events[3]["device_time"].timestamp(), notes) == ((T + 3) / 1000, Notes())
    assert [row.kind for row in state(path)] == ["text", "text", "media", "reaction", "system", "system"]
    assert signal.looks_like(source_of(path))


def test_rows(tmp_path):
    path = write(tmp_path, *LOG)
    sent, received, *_ = state(path)
    assert (sent.direction, sent.status, sent.sender, sent.recipients) == ("out", "sent", None, [ANN])
    assert (received.ref, received.id, received.device_time) == ("s.jsonl:4", str(T + 3), us(3))
    assert (received.sender, received.chat_id, received.attrs["sender_uuid"]) == (ANN, ANN, "uuid-ann")
    assert (received.body, received.earlier_texts) == ("second", ["first"])
    assert (received.edited_at, received.deleted) == (us(4), True)
    chats = [(chat.chat_id, chat.name, chat.is_group, chat.timer_s) for chat in state(path, table="chats")]
    assert chats == [(ANN, "Ann", False, 60), ("g=", "Club", True, None)]


def test_every_text_and_picture_of_every_version_is_kept(tmp_path):
    (tmp_path / "a1.png").write_bytes(b"png")
    files = CapturedFolder.of(tmp_path)
    path = write(tmp_path, RICH, edit(7, 6, "clean", previews=[{"title": "newer"}]))
    [row] = state(path)
    carried = f"a.png cap quoted q https://example.org title about Cy 555 Org when? now later {ME} newer"
    assert (row.body, row.kind, row.other_texts) == ("clean", "media", carried.split())
    assert (row.reply_to, row.reply_to_sender, row.reply_to_time) == (str(T), ME, us(0))
    assert [(file.usage, file.sha256, file.message_ref) for file in state(path, table="attachments", files=files)] == [
        ("attachment", files.files["a1.png"].sha256, row.ref),
        ("sticker", None, row.ref),
        ("preview", None, row.ref),
        ("preview", None, row.ref),
    ]


def test_a_hidden_number_comes_from_another_line(tmp_path):
    hidden = write(tmp_path, data(1, "a", number=None), name="a.jsonl")
    assert state(hidden)[0].sender == "uuid-ann"
    assert state(hidden, write(tmp_path, envelope(2, typingMessage={})))[0].sender == ANN


def test_edits_chain_across_overlapping_files_in_any_order(tmp_path):
    later = write(tmp_path, edit(2, 1, "b"), edit(3, 2, "c"), name="later.jsonl")
    [row] = state(later, write(tmp_path, data(1, "a"), data(1, "a"), edit(2, 1, "b")))
    assert (row.ref, row.body, row.earlier_texts, row.edited_at) == ("later.jsonl:1", "c", ["a", "b"], us(3))


def test_an_edit_of_the_accounts_own_message(tmp_path):
    change = edit(2, 1, "b")["envelope"]["editMessage"]
    [row] = state(write(tmp_path, synced(1, message="a"), synced(2, editMessage=change)))
    assert (row.direction, row.body, row.earlier_texts) == ("out", "b", ["a"])


def test_changes_to_messages_from_before_the_log(tmp_path):
    edited, deleted = state(write(tmp_path, edit(5, -9, "b"), data(6, remoteDelete={"timestamp": T - 8})))
    assert (edited.device_time, edited.edited_at, edited.body) == (us(-9), us(5), "b")
    assert (deleted.device_time, deleted.deleted, deleted.body) == (us(-8), True, None)
    assert edited.attrs["original_missing"]


def test_nobody_deletes_anothers_message(tmp_path):
    forged = envelope(2, "+14155550133", "uuid-cy", dataMessage={"remoteDelete": {"timestamp": T + 1}})
    assert not state(write(tmp_path, data(1, "a"), forged))[0].deleted


def test_only_the_latest_reaction_stands(tmp_path):
    first = [reaction(1, "👍"), reaction(2, "🎉")]
    rows = state(write(tmp_path, *first))
    assert [(row.reaction, row.reaction_stands) for row in rows] == [("👍", False), ("🎉", True)]
    assert not any(row.reaction_stands for row in state(write(tmp_path, *first, reaction(3, "🎉", remove=True))))


def test_a_story_is_a_message(tmp_path):
    [row] = state(write(tmp_path, envelope(1, storyMessage={"textAttachment": {"text": "news"}})))
    assert (row.kind, row.body) == ("other", "news")


WHOLE = "é" * 1500 + " end"


@pytest.mark.parametrize(
    ("inline", "stored", "body", "truncated"),
    [
        (WHOLE[:1000], WHOLE, WHOLE, False),
        (WHOLE[:1000], None, WHOLE[:1000], True),
        (WHOLE[:1000], WHOLE[:1200], WHOLE[:1200], True),
        (WHOLE, None, WHOLE, False),
    ],
    ids=["captured", "not captured", "captured in part", "whole in the line"],
)
def test_long_text(tmp_path, inline, stored, body, truncated):
    if stored:
        (tmp_path / "long").write_bytes(stored.encode())
    attachment = {"contentType": "text/x-signal-plain", "id": "long", "size": len(WHOLE.encode())}
    path = write(tmp_path, data(1, inline, attachments=[attachment]))
    [row] = state(path, files=CapturedFolder.of(tmp_path))
    assert (row.kind, row.body, row.truncated, state(path, table="attachments")) == ("text", body, truncated, [])


@pytest.mark.parametrize(
    ("bad", "span"),
    [
        ('{"envelope":{"sour', (us(1), us(9))),
        (data(5, ["not text"]), (us(1), us(9))),
        ({"account": ME, "exception": {"type": "ProtocolNoSessionException"}}, (us(1), us(9))),
        (envelope(5, serverReceivedTimestamp=T + 6) | {"exception": {"type": "X"}}, (us(6), us(7))),
    ],
)
def test_loss(tmp_path, bad, span):
    path = write(tmp_path, data(1, "a"), bad, data(9, "b"))
    events, notes = read_log(signal.read, path)
    assert ([problem.ref for problem in notes.problems], spans(notes)) == (["s.jsonl:2"], [span])
    assert (len(events), len(state(path))) == (2, 2)


@pytest.mark.parametrize("other", ['{"@type": "ok"}', "Envelope from: +14155550111"])
def test_another_kind_of_file_is_unreadable(tmp_path, other):
    path = write(tmp_path, other)
    with pytest.raises(Unreadable, match=r"s\.jsonl holds no signal-cli"):
        read_log(signal.read, path)
    assert not signal.looks_like(source_of(path))


def test_real_man_page():
    received, sent = state(sample("signal/signal-cli_manpage.jsonl"))
    assert (received.body, received.device_time, received.sender) == ("foobar", 1631458508784000, "+33123456789")
    assert (sent.body, sent.direction, sent.recipients) == ("j", "out", ["+33123456789"])


def test_real_envelopes():
    path = sample("signal/signalbot_envelopes.jsonl")
    events, notes = read_log(signal.read, path)
    rows = {int(row.ref.rpartition(":")[2]): row for row in state(path)}
    assert (len(events), notes.problems) == (9, [])
    assert (rows[2].body, rows[2].device_time, rows[9].kind) == ("Uhrzeit", 1632576001632000, "system")
    [file] = state(path, table="attachments")
    assert (file.stored_path, file.size, file.message_ref) == ("1qeCjjWOOo9Gxv8pfdCw.png", 12005, rows[5].ref)


@given(st.integers(0, 4000), st.binary(max_size=4), st.booleans(), st.integers(1, 300))
def test_damage_is_accounted_for_at_any_block_size(tmp_path, position, noise, cut, block_bytes):
    path = write(tmp_path, *LOG)
    whole = path.read_bytes()
    position %= len(whole)
    path.write_bytes(whole[:position] + noise + (b"" if cut else whole[position + len(noise) :]))
    with suppress(Unreadable):
        events, notes = read_log(signal.read, path)
        assert (events, notes) == read_log(signal.read, path, block_bytes=block_bytes)
        assert bool(notes.gaps) == any(problem.lost for problem in notes.problems)
        assert cut or notes.problems or len(events) == len(LOG)
    state(path)


def with_each_value_replaced(value, odd):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        for replacement in (odd, *with_each_value_replaced(value[key], odd)):
            changed = value.copy()
            changed[key] = replacement
            yield changed


@pytest.mark.parametrize("odd", [None, "", "x", 2**64 - 1, -1.5, [[]], {"a": 1}])
def test_any_field_of_the_wrong_type_is_an_event_or_a_problem(tmp_path, odd):
    records = [changed for record in LOG for changed in with_each_value_replaced(record, odd)]
    path = write(tmp_path, *records)
    events, notes = read_log(signal.read, path)
    assert len(events) + len(notes.problems) == len(records)
    for table in ("messages", "attachments", "chats"):
        state(path, table=table)


def by_server(record, at):
    record["envelope"]["serverReceivedTimestamp"] = T + at
    return record


def test_the_server_dates_a_message_whatever_its_senders_clock_says(tmp_path):
    path = write(tmp_path, by_server(data(300_000, "a"), 5), by_server(edit(301_000, 300_000, "b"), 1005))
    (message,) = state(path)
    assert (message.id, message.device_time, message.edited_at) == (str(T + 300_000), us(5), us(1005))
    assert message.is_host_time
    events, _ = read_log(signal.read, path)
    assert [round(event["device_time"].timestamp() * 1000) for event in events] == [T + 5, T + 1005]
    assert not state(write(tmp_path, data(0, "from an old version")))[0].is_host_time


def test_a_change_of_a_message_that_the_log_lacks_is_a_gap_at_that_messages_time(tmp_path):
    late_edit = by_server(edit(360_000, 330_000, "b"), 60_000)
    deletion = data(70_000, remoteDelete={"timestamp": T - 86_400_000})
    notes = Notes()
    signal.final_state([source_of(write(tmp_path, data(0, "a"), edit(1, 0, "c"), late_edit, deletion))], notes)
    assert spans(notes) == [(us(-86_402_000), us(-86_398_000)), (us(28_000), us(32_000))]
