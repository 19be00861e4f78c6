import codecs
import json

import pytest

from afteraction import BundleRejected
from afteraction.schemas.manifest import parse_manifest

MANIFEST = {
    "format": 1,
    "episode_id": "é1",
    "task": "T01",
    "started_at": "2026-10-14T15:00:00Z",
    "ended_at": "2026-10-14T11:03:00-04:00",
    "devices": {"phone": {"platform": "android", "timezone": "America/New_York"}},
    "sources": [{"kind": "logcat", "device": "phone", "path": "phone/logcat.txt"}],
}
TEXT = json.dumps(MANIFEST, indent=1, ensure_ascii=False)


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + TEXT.replace("\n", "\r\n").encode(),
        TEXT.encode("utf-16"),
        TEXT.encode("utf-16-le"),
        TEXT.encode("cp1252"),
        f"\n\n{TEXT}\n\n".encode(),
        TEXT.replace("android", "Android").replace('"kind"', '"Kind"').replace("New_York", "new_york").encode(),
        TEXT.replace("phone/logcat", ".\\\\phone\\\\logcat").encode(),
        json.dumps(MANIFEST | {"score": 1, "rules": "mine.yaml", "labels": None}).encode(),
    ],
)
def test_it_reads_the_same_however_it_was_saved(saved):
    assert parse_manifest(saved) == parse_manifest(TEXT.encode())


def source(**fields):
    return {"sources": [MANIFEST["sources"][0] | fields]}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": 2, "devices": 7}, "format 2, and only 1 is known; upgrade afteraction$"),
        ({"format": True}, "not a format"),
        ({"started_at": "2026-10-14T15:00:00"}, "started_at: .* has no offset"),
        ({"started_at": 1791990000}, "is not a time"),
        ({"ended_at": "2026-10-14T14:00:00Z"}, "ended_at is before started_at"),
        ({"episode_id": 7}, "episode_id is 7"),
        ({"devices": {"phone": {"platform": "android", "timezone": "EDT+"}}}, "not a time zone"),
        ({"devices": {"phone": {"platform": "android", "time_zone": "UTC"}}}, "did you mean timezone"),
        ({"harness": [{"device": "pc", "at": "2026-10-14T15:00:00Z", "command": "x"}]}, "undeclared device 'pc'"),
        (source(kind="logkat"), "did you mean logcat"),
        (source(files="/tmp"), "absolute"),
        (source(covers=["2026-10-14T15:01:00Z", "2026-10-14T15:00:00Z"]), "ends before it starts"),
        ({"params": {"a": json.loads("[" * 80 + "]" * 80)}}, "AFTERACTION_MAX_NESTING"),
        ({"agent": "\ud800"}, "cannot be stored"),
    ],
)
def test_a_bad_one_is_rejected_with_the_cause(change, cause):
    with pytest.raises(BundleRejected, match=f"^episode.json: .*{cause}"):
        parse_manifest(json.dumps(MANIFEST | change).encode())


def test_a_key_given_twice_is_rejected():
    with pytest.raises(BundleRejected, match="'task' is given twice"):
        parse_manifest(TEXT.replace("{", '{"task": "T02",', 1).encode())


@pytest.mark.parametrize(
    ("text", "cause"),
    [("", "is empty"), ("```json\n{}\n```", "fence"), ("// run 7\n{}", "comment"), ('{"a": 1,\n}', "the comma")],
)
def test_text_that_is_nearly_json_is_refused_with_its_cause(text, cause):
    with pytest.raises(BundleRejected, match=cause):
        parse_manifest(text.encode())
