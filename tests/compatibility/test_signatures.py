"""Every call that a release allowed is still allowed, and means the same. surface.py says how to record a release."""

import json
import re
from pathlib import Path

import pytest

from afteraction.collectors.source import Notes
from afteraction.schemas.sources import SourceKind
from tests.compatibility.surface import describe

RELEASES = sorted(Path(__file__).with_name("releases").glob("*.json"))
# Differences that break no caller, each with its reason.
HARMLESS = {
    # The releases disagree here, so each constructor takes either. The last tests in this file show that.
    "afteraction.schemas.sources.SourceKind: position 12 was file_name, and is service",
    "afteraction.collectors.source.Notes: position 9 was extracted, and is before_marker_lines",
}


def split(parameters):
    """The names that can be given by position, and each name's default: empty if it is required."""
    names = [parameter.partition("=")[0] for parameter in parameters]
    defaults = {parameter.partition("=")[0]: parameter.partition("=")[2] for parameter in parameters}
    defaults.pop("*", None)
    return names[: names.index("*")] if "*" in names else names, defaults


def broken_calls(released, current):
    old_order, old_defaults = split(released)
    new_order, new_defaults = split(current)
    for position, name in enumerate(old_order):
        now = new_order[position] if position < len(new_order) else "gone"
        if now != name:
            yield f"position {position + 1} was {name}, and is {now}"
    for name, default in old_defaults.items():
        if name not in new_defaults:
            yield f"{name} is gone"
        elif default and default != new_defaults[name]:
            yield f"{name} defaulted to {default}, and now to {new_defaults[name] or 'nothing'}"
    for name, default in new_defaults.items():
        if not default and name not in old_defaults:
            yield f"{name} is new and required"


def broken_fields(released, current):
    kept = [name for name in current if name in released]
    if kept != released:
        yield f"were {', '.join(released)}, and of those are {', '.join(kept)}"


def breaks(released, current):
    for name, parameters in released.items():
        if name not in current:
            yield f"{name}: is gone"
            continue
        compare = broken_fields if name.endswith(" fields") else broken_calls
        for fault in compare(parameters, current[name]):
            yield f"{name}: {fault}"


def import_paths(surface):
    """The names that a user imports, without their members."""
    return [name for name in surface if re.fullmatch(r"afteraction(\.[a-z_]+)*(\.\w+)?", name)]


@pytest.mark.parametrize("record", RELEASES, ids=lambda record: record.stem)
def test_what_a_release_offered_is_still_offered(record):
    released = json.loads(record.read_text())
    found = [fault for fault in breaks(released, describe(import_paths(released))) if fault not in HARMLESS]
    assert not found, "\n".join(found)


@pytest.mark.parametrize(
    ("current", "faults"),
    [
        (["a", "b=1", "new=0", "*", "d=3", "c=2"], []),
        (["a=0", "b=1", "c=2"], []),
        (["a", "new=0", "b=1", "*", "c=2"], ["f: position 2 was b, and is new"]),
        (["a", "*", "b=1", "c=2"], ["f: position 2 was b, and is gone"]),
        (["a", "b=5", "*", "c"], ["f: b defaulted to 1, and now to 5", "f: c defaulted to 2, and now to nothing"]),
        (["a", "b=1", "*", "d"], ["f: c is gone", "f: d is new and required"]),
    ],
)
def test_the_comparison_tells_an_addition_from_a_break(current, faults):
    assert list(breaks({"f": ["a", "b=1", "*", "c=2"]}, {"f": current})) == faults


def test_the_comparison_sees_a_lost_name_and_reordered_fields():
    found = breaks({"f": [], "C fields": ["a", "b"]}, {"C fields": ["b", "new", "a"]})
    assert list(found) == ["f: is gone", "C fields: were a, b, and of those are b, a"]


@pytest.mark.parametrize(
    ("table", "rest", "named", "service", "file_name"),
    [
        ("events", ["diary.log"], {}, None, "diary.log"),
        ("events", ["diary"], {}, None, "diary"),
        ("messages", ["chat.db"], {}, None, "chat.db"),
        ("messages", [""], {}, None, ""),
        ("messages", ["sms"], {}, "sms", ""),
        ("events", [None], {}, None, ""),
        ("messages", ["chat.example", "chat_db"], {}, "chat.example", "chat_db"),
        ("messages", ["chat.example"], {"file_name": "chat.db"}, "chat.example", "chat.db"),
        ("messages", [], {"service": "chat.example"}, "chat.example", ""),
    ],
)
def test_a_source_kind_takes_its_fields_in_either_releases_order(table, rest, named, service, file_name):
    kind = SourceKind("diary", "A diary", "diary", (table,), None, {}, False, True, False, False, False, *rest, **named)
    assert (kind.service, kind.file_name, kind.ordered) == (service, file_name, True)


def test_notes_take_their_fields_in_either_releases_order():
    first_eight = ([], [], {"": None}, 1, None, None, False, None)
    assert Notes(*first_eight, {"hash": b"picture"}) == Notes(extracted={"hash": b"picture"})
    assert Notes(*first_eight, 7) == Notes(before_marker_lines=7)
