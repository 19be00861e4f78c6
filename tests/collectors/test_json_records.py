import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afteraction.collectors.json_records import Damage, decode_at, json_records
from afteraction.collectors.source import Notes
from afteraction.schemas.errors import Unreadable
from tests.support import source_of

A, B = {"a": 1}, {"b": 2}
DAMAGE = "damage"


def found(folder, text, **facts):
    (folder / "f").write_text(text, encoding="utf-8")
    notes = Notes()
    records = json_records(source_of(folder / "f", **facts), notes)
    return [(ref, DAMAGE if isinstance(value, Damage) else value) for ref, value in records], notes


@pytest.mark.parametrize("block_bytes", [1, 4096])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", []),
        ('{"a":1}\n\n{"b":2}', [("f:1", A), ("f:3", B)]),
        ('{"a":1}{"b":2}\n', [("f:1", A), ("f:1:8", B)]),
        ('{"a":1},\n{"b":2},\n', [("f:1", A), ("f:2", B)]),
        ('{\n "a": 1\n}\n{\n "b": 2\n}', [("f:1", A), ("f:4", B)]),
        ('{\n "a": 1\n}{\n "b": 2\n}', [("f:1", A), ("f:3:2", B)]),
        ('[{"a":1},{"b":2}]', [("f:1:2", A), ("f:1:10", B)]),
        ('[\n  {"a":1},\n  {"b":2}\n]', [("f:2:3", A), ("f:3:3", B)]),
        ('[{"a":1},\n{"b":2}\n]', [("f:1:2", A), ("f:2", B)]),
        ('{"value":[\n{"a":1}\n]}', [("f:1", {"value": [A]})]),
        ('{"value":[\n{"a":1},\n{"b":2}]}', [("f:1", {"value": [A, B]})]),
        ('{"x":{"a":1}\n,"b":2}', [("f:1", {"x": A, "b": 2})]),
        ('{"a":1}\n{"b":\n{"b":2}\n', [("f:1", A), ("f:2", DAMAGE), ("f:3", B)]),
        ('{"a":[\n{"a":1}\n{"b":2}\n', [("f:1", DAMAGE), ("f:2", A), ("f:3", B)]),
        ('ail":1}\n{"b":2}\n', [("f:1", DAMAGE), ("f:2", B)]),
        ('{"a":1}\n7\nKilled\n', [("f:1", A), ("f:2", DAMAGE), ("f:3", DAMAGE)]),
        ('{\n "a": \n{\n "b": 2\n}\n{\n "a": 1\n}', [("f:1", DAMAGE), ("f:3", B), ("f:6", A)]),
        ('[\n {"a":1},\n', [("f:2:2", A), ("f:2", DAMAGE)]),
    ],
)
def test_layouts_and_damage(tmp_path, text, expected, block_bytes):
    assert found(tmp_path, text, block_bytes=block_bytes) == (expected, Notes())


def test_a_prompt_above_the_records_is_no_loss(tmp_path):
    records, notes = found(tmp_path, '\ufeff$ capture\r\n\r\n{"a":1}\r\n')
    assert records == [("f:3", A)]
    assert [(problem.ref, problem.lost) for problem in notes.problems] == [("f:1", False)]


def test_prose_alone_is_loss(tmp_path):
    records, notes = found(tmp_path, "permission denied\n")
    assert (records, len(notes.gaps)) == ([], 1)


def test_control_characters_and_lone_surrogates_do_not_hide_a_record(tmp_path):
    records, _ = found(tmp_path, '{"a":"\x01\\ud800","n":18446744073709551615}\n')
    assert records == [("f:1", {"a": "\x01\ufffd", "n": 2**64 - 1})]


def test_endless_nesting_is_an_error_like_any_other():
    with pytest.raises(ValueError, match="nested too deeply"):
        decode_at("[" * 100_000, 0)


def test_the_document_limit_applies_to_each_pretty_printed_object(tmp_path, monkeypatch):
    monkeypatch.setenv("AFTERACTION_MAX_DOCUMENT_BYTES", "40")
    assert len(found(tmp_path, '{\n "a": 1\n}\n' * 50)[0]) == 50
    with pytest.raises(Unreadable, match="AFTERACTION_MAX_DOCUMENT_BYTES"):
        found(tmp_path, json.dumps([A] * 50, indent=1))


VALUES = st.recursive(st.integers(0, 9) | st.text(max_size=3), lambda inner: st.lists(inner, max_size=2), max_leaves=4)
OBJECTS = st.lists(st.dictionaries(st.sampled_from("abc"), VALUES | st.just(A), min_size=1), min_size=1, max_size=4)


@given(objects=OBJECTS, indent=st.sampled_from([None, 0, 2]), as_array=st.booleans())
def test_whatever_is_written_is_found(tmp_path, objects, indent, as_array):
    text = "\n".join(json.dumps(value, indent=indent) for value in ([objects] if as_array else objects))
    records, _ = found(tmp_path, text)
    assert [value for _, value in records] == objects
    assert len(dict(records)) == len(objects)


PIECES = st.sampled_from(["{", "}", "[", "]", "\n", "\n" * 70, ",", '"a":', '{"a":1}', "\n}\n{", '"', " ", "x"])


@given(pieces=st.lists(PIECES, max_size=25), block_bytes=st.integers(1, 40))
def test_any_text_reads_the_same_in_any_block_size(tmp_path, pieces, block_bytes):
    text = "".join(pieces)
    assert found(tmp_path, text, block_bytes=block_bytes) == found(tmp_path, text)
