import pytest
from hypothesis import given

from afteraction.collectors.android import blocked
from afteraction.schemas.errors import Unreadable
from tests.collectors.databases import DAMAGE, build, damage, pick, storable_refs, with_odd_values
from tests.support import read_snapshot, source_of

SCHEMA = {"blocked": "original_number e164_number"}
TABLES = {
    "blocked": [
        {"original_number": "(303) 555-0161", "e164_number": ""},
        {"original_number": "PRIZES"},
        {"original_number": "07400 123456", "e164_number": "+447400123456"},
        {"original_number": "+13035550161", "e164_number": "+13035550161"},
        {"original_number": " "},
    ]
}


def test_each_number_is_listed_once_under_its_normal_form(tmp_path):
    tables, notes = read_snapshot(blocked.read, build(tmp_path / "a.db", SCHEMA, **TABLES))
    numbers = ["+13035550161", "PRIZES", "+447400123456"]
    assert pick(tables["blocked_numbers"], "key", "number", "device_time") == [(n, n, None) for n in numbers]
    assert pick(notes.problems, "ref", "lost") == [("a.db#blocked/5", True)]


def test_another_database_is_refused(tmp_path):
    other = build(tmp_path / "other.db", {"blocked": "unrelated"})
    assert blocked.looks_like(source_of(build(tmp_path / "a.db", SCHEMA)))
    assert not blocked.looks_like(source_of(other))
    with pytest.raises(Unreadable, match=r"other\.db is not .* of a known schema"):
        read_snapshot(blocked.read, other)


@given(how=DAMAGE)
def test_damage_never_crashes(tmp_path, how):
    storable_refs(blocked.read, damage(build(tmp_path / "a.db", SCHEMA, **TABLES), how))


@given(tables=with_odd_values(TABLES))
def test_odd_values_give_a_row_or_a_problem(tmp_path, tables):
    assert storable_refs(blocked.read, build(tmp_path / "a.db", SCHEMA, **tables)) >= {"a.db#blocked/1"}
