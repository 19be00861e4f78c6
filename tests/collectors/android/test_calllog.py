import pytest
from hypothesis import given

from afteraction.collectors.android import calllog
from afteraction.schemas.errors import Unreadable
from tests.collectors.databases import DAMAGE, build, damage, pick, storable_refs, with_odd_values
from tests.support import read_snapshot, sample, source_of

SCHEMA = {"calls": "number presentation date duration type normalized_number logtype"}
CALL = {"number": "303-555-0161", "presentation": 1, "date": 1_800_000_000_123, "duration": 12, "type": 2}
TABLES = {"calls": [CALL, CALL | {"type": 3}]}


def calls(tmp_path, *changes):
    tables, notes = read_snapshot(calllog.read, build(tmp_path / "a.db", SCHEMA, calls=[CALL | c for c in changes]))
    return tables.get("calls", []), notes


def test_a_call_goes_by_its_number_not_the_cached_one(tmp_path):
    (call,), _ = calls(tmp_path, {"normalized_number": "+13035550199"})
    assert (call.ref, call.number, call.device_time) == ("a.db#calls/1", "+13035550161", 1_800_000_000_123_000)
    assert (call.duration_s, call.attrs) == (12, {"number_as_stored": "303-555-0161", "type_code": 2})


def test_types(tmp_path):
    rows, _ = calls(tmp_path, *({"type": code} for code in (1, 2, 3, 4, 5, 6, 7)))
    assert " ".join(row.type for row in rows) == "incoming outgoing missed voicemail rejected blocked elsewhere"
    assert len({row.key for row in rows}) == 7


def test_an_unknown_type_is_null_with_a_note(tmp_path):
    rows, notes = calls(tmp_path, {"type": 100})
    assert (pick(rows, "type"), pick(notes.problems, "ref", "lost")) == ([(None,)], [("a.db#calls/1", False)])


def test_a_text_in_samsungs_log_is_no_call(tmp_path):
    rows, notes = calls(tmp_path, {"logtype": 100}, {"logtype": 300})
    assert (pick(rows, "ref"), pick(notes.problems, "ref", "lost")) == ([("a.db#calls/1",)], [("a.db#calls/2", False)])


def test_withheld_numbers(tmp_path):
    rows, _ = calls(tmp_path, {"presentation": 2}, {"number": "-1"}, {"number": ""})
    assert [(r.number, r.attrs.get("withheld")) for r in rows] == [
        (None, "restricted"),
        (None, "unknown"),
        (None, None),
    ]


def test_the_key_ignores_the_row_id(tmp_path):
    (first, second), _ = calls(tmp_path, {}, {"_id": 9})
    assert first.key == second.key


def test_an_impossible_date_is_a_problem(tmp_path):
    rows, notes = calls(tmp_path, {"date": 10**18})
    assert (rows, pick(notes.problems, "ref", "lost")) == ([], [("a.db#calls/1", True)])


def test_plaso_sample_in_contacts2():
    tables, notes = read_snapshot(calllog.read, sample("android/plaso_contacts2.db"))
    assert pick(tables["calls"], "type", "duration_s") == [("missed", 0), ("outgoing", 126), ("incoming", 639)]
    assert pick(tables["calls"], "number", "device_time")[0] == ("+15404561685", 1_383_772_636_690_000)
    assert not notes.problems


def test_another_database_is_refused(tmp_path):
    other = build(tmp_path / "other.db", {"calls": "unrelated"})
    assert calllog.looks_like(source_of(build(tmp_path / "a.db", SCHEMA)))
    assert not calllog.looks_like(source_of(other))
    with pytest.raises(Unreadable, match=r"other\.db is not .* of a known schema"):
        read_snapshot(calllog.read, other)


@given(how=DAMAGE)
def test_damage_never_crashes(tmp_path, how):
    storable_refs(calllog.read, damage(build(tmp_path / "a.db", SCHEMA, **TABLES), how))


@given(tables=with_odd_values(TABLES))
def test_odd_values_give_a_row_or_a_problem(tmp_path, tables):
    assert storable_refs(calllog.read, build(tmp_path / "a.db", SCHEMA, **tables)) >= {"a.db#calls/1", "a.db#calls/2"}
