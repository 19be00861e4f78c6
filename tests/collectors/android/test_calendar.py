import pytest
from hypothesis import given

from afteraction.collectors.android import calendar
from afteraction.schemas.errors import Unreadable
from tests.collectors.databases import DAMAGE, build, damage, pick, storable_refs, with_odd_values
from tests.support import read_snapshot, source_of

SCHEMA = {
    "Events": "title eventLocation description eventStatus dtstart dtend duration allDay rrule deleted lastSynced"
}
START_MS = 1_800_000_000_000
EVENT = {"title": "Choir", "eventLocation": "Hall 2", "dtstart": START_MS, "dtend": START_MS + 60_000}
TABLES = {"Events": [EVENT, EVENT | {"dtend": None, "duration": "P1D", "eventStatus": 1, "allDay": 1}]}


def events(tmp_path, *changes):
    tables, notes = read_snapshot(calendar.read, build(tmp_path / "a.db", SCHEMA, Events=[EVENT | c for c in changes]))
    return tables.get("calendar_events", []), notes


def test_events(tmp_path):
    rows, _ = events(tmp_path, {}, {"eventStatus": 2, "eventLocation": None}, {"allDay": 1, "rrule": "FREQ=YEARLY"})
    assert pick(rows, "location", "cancelled", "all_day", "recurrence") == [
        ("Hall 2", False, False, None),
        ("", True, False, None),
        ("Hall 2", False, True, "FREQ=YEARLY"),
    ]
    assert pick(rows, "starts_at", "ends_at", "device_time")[0] == (START_MS * 1000, (START_MS + 60_000) * 1000, None)


def test_deleted_events_and_sync_copies_do_not_count(tmp_path):
    assert events(tmp_path, {"deleted": 1}, {"lastSynced": 1})[0] == []


def test_cancelling_keeps_the_key_and_a_reused_id_does_not(tmp_path):
    keys = [events(tmp_path, change)[0][0].key for change in ({}, {"eventStatus": 2}, {"title": "Gym"})]
    assert keys[0] == keys[1] != keys[2]


@pytest.mark.parametrize(
    ("duration", "seconds"), [("P3600S", 3600), ("PT1H30M", 5400), ("P1DT1S", 86401), ("+P2W", 1209600)]
)
def test_the_end_of_a_recurring_event(tmp_path, duration, seconds):
    (event,), _ = events(tmp_path, {"dtend": None, "duration": duration})
    assert event.ends_at - event.starts_at == seconds * 1_000_000


@pytest.mark.parametrize("duration", ["P", "an hour", "P99999999999W"])
def test_an_unreadable_duration_leaves_the_end_unknown(tmp_path, duration):
    (event,), notes = events(tmp_path, {"dtend": None, "duration": duration})
    assert (event.ends_at, pick(notes.problems, "lost")) == (None, [(False,)])


def test_another_database_is_refused(tmp_path):
    other = build(tmp_path / "other.db", {"Events": "unrelated"})
    assert calendar.looks_like(source_of(build(tmp_path / "a.db", SCHEMA)))
    assert not calendar.looks_like(source_of(other))
    with pytest.raises(Unreadable, match=r"other\.db is not .* of a known schema"):
        read_snapshot(calendar.read, other)


@given(how=DAMAGE)
def test_damage_never_crashes(tmp_path, how):
    storable_refs(calendar.read, damage(build(tmp_path / "a.db", SCHEMA, **TABLES), how))


@given(tables=with_odd_values(TABLES))
def test_odd_values_give_a_row_or_a_problem(tmp_path, tables):
    assert storable_refs(calendar.read, build(tmp_path / "a.db", SCHEMA, **tables)) >= {
        "a.db#Events/1",
        "a.db#Events/2",
    }


def test_an_unknown_status_may_be_a_cancellation(tmp_path):
    (event,), notes = events(tmp_path, {"eventStatus": 9})
    assert (event.cancelled, [problem.lost for problem in notes.problems]) == (None, [False])
