import pytest
from hypothesis import given

from afteraction.collectors.android import contacts
from afteraction.schemas.errors import Unreadable
from tests.collectors.databases import DAMAGE, build, damage, pick, storable_refs, with_odd_values
from tests.support import read_snapshot, sample, source_of, write_database

SCHEMA = {
    "contacts": "name_raw_contact_id",
    "raw_contacts": "contact_id deleted display_name sort_key",
    "mimetypes": "mimetype",
    "data": "raw_contact_id mimetype_id data1 data2 data3 data4",
    "groups": "title deleted",
}
KINDS = ["group_membership", "contact_event", "organization", "email_v2", "phone_v2", "name"]


def detail(raw_id, kind, *values):
    numbered = {f"data{number}": value for number, value in enumerate(values, 1)}
    return {"raw_contact_id": raw_id, "mimetype_id": KINDS.index(kind) + 1} | numbered


TABLES = {
    "contacts": [{"_id": 7, "name_raw_contact_id": 2}],
    "raw_contacts": [
        {"contact_id": 7, "display_name": "Mags"},
        {"contact_id": 7, "display_name": "Margit Sol"},
        {"contact_id": 7, "display_name": "Gone", "deleted": 1},
        {"display_name": "Not yet aggregated"},
    ],
    "mimetypes": [{"mimetype": f"vnd.android.cursor.item/{kind}"} for kind in KINDS],
    "groups": [{"title": "choir"}, {"title": "choir"}, {"title": "old", "deleted": 1}],
    "data": [
        detail(1, "name", "Mags", "Mags"),
        detail(2, "name", "Margit Sol", "Margit", "Sol"),
        detail(1, "phone_v2", "(303) 555-0161", "3", None, "+13035550100"),
        detail(2, "phone_v2", "+1 303 555 0161", "1"),
        detail(2, "phone_v2", "555-0162", "2"),
        detail(3, "phone_v2", "555-0163", "2"),
        detail(2, "email_v2", " Margit@Example.org"),
        detail(2, "organization", "Sol & Co"),
        detail(1, "contact_event", "2011-06-05", "1"),
        detail(2, "contact_event", "--03-09", "3"),
        detail(1, "group_membership", "1"),
        detail(2, "group_membership", "2"),
        detail(2, "group_membership", "3"),
    ],
}


def book(tmp_path, **changes):
    tables, notes = read_snapshot(contacts.read, build(tmp_path / "a.db", SCHEMA, **TABLES | changes))
    return tables["contacts"], notes


def test_merged_raw_contacts_are_one_and_deleted_ones_none(tmp_path):
    (merged, lone), notes = book(tmp_path)
    assert (merged.ref, merged.id, merged.key) == ("a.db#contacts/7", "7", "1")
    assert (merged.name, merged.given_name, merged.family_name) == ("Margit Sol", "Margit", "Sol")
    assert (merged.numbers, merged.mobile_numbers) == (["+13035550161", "+15550162"], ["+15550162"])
    assert (merged.emails, merged.companies) == (["margit@example.org"], ["Sol & Co"])
    assert (merged.labels, merged.birthdays) == (["choir"], ["03-09"])
    assert (lone.ref, lone.labels, notes.problems) == ("a.db#raw_contacts/4", [], [])


@pytest.mark.parametrize(
    "written", ["1992-02-29", "--02-29", "19920229", "--0229", "1992-02-29T23:30:00.000Z", "--02-29T00:00:00.000+0100"]
)
def test_birthday_spellings(tmp_path, written):
    assert book(tmp_path, data=[detail(1, "contact_event", written, "3")])[0][0].birthdays == ["02-29"]


@pytest.mark.parametrize("written", ["03/04/1992", "--02-30", "spring"])
def test_an_unreadable_birthday_is_unknown_and_noted(tmp_path, written):
    rows, notes = book(tmp_path, data=[detail(1, "contact_event", written, "3")])
    assert (rows[0].birthdays, pick(notes.problems, "ref", "lost")) == (None, [("a.db#data/1", False)])


def test_an_index_with_androids_own_collation(tmp_path):
    path = build(tmp_path / "a.db", SCHEMA, **TABLES)
    write_database(
        path,
        """CREATE INDEX by_name ON raw_contacts (sort_key COLLATE NOCASE); PRAGMA writable_schema = ON;
        UPDATE sqlite_master SET sql = replace(sql, 'NOCASE', 'PHONEBOOK')""",
    )
    assert len(read_snapshot(contacts.read, path)[0]["contacts"]) == 2


def test_plaso_sample_has_no_contacts():
    with pytest.raises(Unreadable, match="no table raw_contacts"):
        read_snapshot(contacts.read, sample("android/plaso_contacts2.db"))


def test_another_database_is_refused(tmp_path):
    other = build(tmp_path / "other.db", {"raw_contacts": "unrelated"})
    assert contacts.looks_like(source_of(build(tmp_path / "a.db", SCHEMA)))
    assert not contacts.looks_like(source_of(other))
    with pytest.raises(Unreadable, match=r"other\.db is not .* of a known schema"):
        read_snapshot(contacts.read, other)


@given(how=DAMAGE)
def test_damage_never_crashes(tmp_path, how):
    storable_refs(contacts.read, damage(build(tmp_path / "a.db", SCHEMA, **TABLES), how))


@given(tables=with_odd_values(TABLES))
def test_odd_values_give_a_row_or_a_problem(tmp_path, tables):
    assert storable_refs(contacts.read, build(tmp_path / "a.db", SCHEMA, **tables)) >= {"a.db#raw_contacts/4"}


def test_a_renamed_contact_is_the_same_contact(tmp_path):
    renamed = [raw | {"display_name": "Plumber"} for raw in TABLES["raw_contacts"]]
    assert pick(book(tmp_path, raw_contacts=renamed)[0], "key", "id") == pick(book(tmp_path)[0], "key", "id")
