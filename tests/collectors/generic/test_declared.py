import gzip

import pytest
import yaml

import afteraction
from afteraction.schemas.errors import BadRules
from afteraction.schemas.rule import Task
from afteraction.verifiers.compiling.plans import declarations_digest
from tests.collectors.generic.bundles import Trial, task_of
from tests.support import run_cli

PREFERENCES = """
kind: xml
tables: {prefs: {from: map/*, id: name, fields: {name: text, value: {type: text, from: "@value|text()"}}}}
"""
PLACES = "{kind: xml, before: false, tables: {places: {from: gpx/wpt, fields: {name: text, lat: number}}}}"
SETTINGS = "{kind: keyvalue, tables: {settings: {}}}"
GPX = """<?xml version='1.0' encoding='UTF-8' standalone='yes' ?>
<gpx version="1.1" xmlns="http://www.topografix.com/GPX/1/1" xmlns:osmand="https://osmand.net">
  <metadata><name>favorites</name></metadata>
  <wpt lat="47.1069970" lon="9.5215">
    <name>Café Müller &amp; Söhne</name>
    <extensions><osmand:icon>special_star</osmand:icon></extensions>
  </wpt>
</gpx>
"""
SAVED_AS = {
    "utf-8": str.encode,
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "windows": lambda text: text.replace("\n", "\r\n").encode("cp1252"),
    "old adb": lambda text: text.replace("\n", "\r\r\n").encode(),
    "blank lines": lambda text: f"\n{text}\n\n".encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
}


def preferences(theme):
    return f"<map>\n<string name='theme'>{theme}</string>\n<int name='size' value='3' />\n<string name='no'/></map>"


def test_a_changed_preference_is_cited_by_its_line(tmp_path):
    query = (
        "SELECT ref, name = 'theme' AND value = 'dark' AS holds FROM prefs WHERE change <> 'kept' AND phase = 'after'"
    )
    trial = Trial(tmp_path, PREFERENCES, query, shape="only")
    trial.captured(before=preferences("light"), after=preferences("dark"))
    assert [row["value"] for row in trial.data()] == ["dark", "3", ""]
    assert afteraction.score(trial.bundle, store=tmp_path / "store", rules=trial.rules)[0].score == 1
    assert afteraction.explain("one", store=tmp_path / "store").raw["after:2:1"] == "<string name='theme'>dark</string>"


@pytest.mark.parametrize("saved", SAVED_AS)
@pytest.mark.parametrize(
    ("declaration", "text", "query"),
    [
        (PLACES, GPX, "FROM places WHERE name = 'Café Müller & Söhne' AND lat = 47.106997"),
        (
            "{kind: keyvalue, before: false, tables: {settings: {}}}",
            "wifi_on=1\ndevice_name=Café Müller\n",
            "FROM settings WHERE key = 'device_name' AND value = 'Café Müller'",
        ),
        (
            "{kind: text, before: false, tables: {clipboard: }}",
            "Café Müller\nat nine\n",
            "FROM clipboard WHERE text = 'Café Müller' || chr(10) || 'at nine'",
        ),
        (
            "{kind: json, before: false, tables: {result: {fields: {place: text}}}}",
            '{"place": "Café Müller"}\n',
            "FROM result WHERE place = 'Café Müller'",
        ),
    ],
    ids=["xml", "keyvalue", "text", "json"],
)
def test_an_after_only_document_scores_however_it_was_saved(tmp_path, declaration, text, query, saved):
    trial = Trial(tmp_path, declaration, f"SELECT ref {query}").captured(after=SAVED_AS[saved](text))
    assert trial.verdict().score == 1


def test_tracks_printed_one_after_another_keep_their_order_and_their_document(tmp_path):
    declaration = """
    kind: xml
    tables:
      trkpt:
        fields:
          lat: number
          track: {type: text, from: ../../name}
          tag: {type: text, from: name()}
          place: {type: integer, from: position()}
          file: {type: integer, from: document()}
    """
    track = "<?xml version='1.0'?><g:gpx><trk><name>{}</name><trkseg>{}</trkseg></trk></g:gpx>"
    text = track.format("é", '<trkpt lat="1"/><trkpt lat="2"/>') + track.format("b", '<g:trkpt lat="3"/>')
    trial = Trial(tmp_path, declaration).captured(after=text)
    assert [tuple(row.values()) for row in trial.data()] == [
        (1, "é", "trkpt", 5, 1),
        (2, "é", "trkpt", 6, 1),
        (3, "b", "trkpt", 11, 2),
    ]
    assert trial.tables()["app_rows"][2]["ref"] == f"after:1:{text.index('<g:trkpt') + 1}"


@pytest.mark.parametrize(
    "printed", ["{}UI hierchary dumped to: /dev/tty\n", "UI hierchary dumped to: /sdcard/a.xml\n{}"]
)
def test_a_screen_dump_gives_each_nested_node_once(tmp_path, printed):
    declaration = """
    kind: xml
    tables:
      screen: {from: "//node//node[@resource-id='a:id/b']", fields: {text: text, checked: boolean}}
    """
    inner = '<node text="Wi-Fi &#128512;" resource-id="a:id/b" checked="true"/><node text="x" resource-id=""/>'
    dump = f"<?xml version='1.0' ?><hierarchy><node><node>{inner}</node></node></hierarchy>"
    assert Trial(tmp_path, declaration).captured(after=printed.format(dump)).data() == [
        {"text": "Wi-Fi 😀", "checked": True}
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (GPX[:-10], "cut short"),
        (GPX + "error: closed", "not valid XML"),
        ("\n", "not valid XML"),
        ("<html/>", "has the root <html>"),
        ("<gpx><wpt latitude='1'><name>a</name></wpt></gpx>", "has 'lat'"),
        ("<gpx><wpt lat='north'><name>a</name></wpt></gpx>", "not number"),
        ('<!DOCTYPE gpx [<!ENTITY a "b">]><gpx>&a;</gpx>', "DTD"),
        ('<!DOCTYPE gpx SYSTEM "gpx.dtd"><gpx>&a;</gpx>', "DTD"),
        ("<gpx>" * 300 + "</gpx>" * 300, "AFTERACTION_MAX_XML_DEPTH"),
        ("<gpx/>" * 1001, "AFTERACTION_MAX_XML_DOCUMENTS"),
        ("ABX\0\x10\x32\xff\xff", "abx2xml"),
    ],
    ids=range(11),
)
def test_bad_xml_is_unknown_and_never_an_empty_document(tmp_path, text, cause):
    verdict = Trial(tmp_path, PLACES, "SELECT ref FROM places WHERE name = 'Home'").captured(after=text).verdict()
    assert verdict.score is None
    assert cause in verdict.milestones[0].reason


@pytest.mark.parametrize(
    ("syntax", "text", "pairs"),
    [
        ("", "a=b=c\\n\nempty=\nunset=null\n", {"a": "b=c\\n", "empty": "", "unset": "null"}),
        ("", 'a={\n "b": "c=d"\n}\nnext=1', {"a": '{\n "b": "c=d"\n}', "next": "1"}),
        ("", "[a.b]: [1]\n[c]: []\n[d]: [x,1\ny=2]\n", {"a.b": "1", "c": "", "d": "x,1\ny=2"}),
        ("syntax: properties,", "! c\na\\ b : caf\\u00e9 \\\n  x\nc=1\nc 2\n", {"a b": "café x", "c": "2"}),
    ],
)
def test_each_way_of_writing_pairs_is_read(tmp_path, syntax, text, pairs):
    trial = Trial(tmp_path, f"{{kind: keyvalue, {syntax} tables: {{settings: }}}}").captured(after=text)
    assert {row["key"]: row["value"] for row in trial.data()} == pairs
    assert trial.tables()["problems"] == []


@pytest.mark.parametrize("after", ["cmd: Can't find service: settings\n", "a=1\nerror: closed\n", "[a]: [1]\n[b]: [2"])
def test_what_is_not_a_pair_leaves_absence_unknown(tmp_path, after):
    trial = Trial(tmp_path, SETTINGS, "SELECT ref FROM settings WHERE key = 'b'")
    assert trial.captured(before="a=1", after=after).verdict().score is None


def test_keys_can_be_the_typed_fields_of_one_row(tmp_path):
    declaration = '{kind: keyvalue, tables: {radio: {from: "", fields: {wifi_on: boolean, level: integer}}}}'
    trial = Trial(tmp_path, declaration).captured(after="wifi_on=1\nother=x\nlevel = 255\n")
    assert trial.data() == [{"wifi_on": True, "level": 255}]


def test_rows_with_no_id_are_paired_by_content_and_a_repeat_is_new(tmp_path):
    trial = Trial(tmp_path, "{kind: json, tables: {items: {fields: {name: text}}}}")
    trial.captured(before='{"items": [{"name": "a"}, {"name": "b"}]}', after='[{"name": "b"}, {"name": "b"}]')
    assert [row["change"] for row in trial.tables()["app_rows"]] == ["removed", "kept", "kept", "added"]


@pytest.mark.parametrize(
    ("declaration", "options", "cause"),
    [
        (PLACES, {"needs": "doc.before"}, "before: false"),
        (PLACES.replace("gpx/wpt", "'gpx/wpt[1]'"), {}, "not a path in XML"),
        ("{kind: keyvalue, tables: {a: {fields: {wifi_on: text}}}}", {}, "only key and value"),
        ("{kind: sqlite, command: ls, tables: {a: {fields: {b: text}}}}", {}, "can fill only"),
        ("{kind: text, command: ls, device_path: /a, tables: {a: }}", {}, "keep one"),
        ("{kind: text}", {}, "add a table"),
    ],
)
def test_a_declaration_that_cannot_work_is_refused(tmp_path, declaration, options, cause):
    with pytest.raises(BadRules, match=cause):
        Trial(tmp_path, declaration, **options).captured(after="x").verdict()


def test_an_after_only_table_cannot_be_asked_what_is_new(tmp_path):
    trial = Trial(tmp_path, PLACES, "SELECT ref FROM places WHERE is_new")
    checked = run_cli("rules", "check", "--rules", trial.rules)
    assert checked.returncode != 0
    assert "is_new" in checked.stdout + checked.stderr


def test_the_digest_of_a_declaration_of_the_first_release_is_unchanged():
    source = yaml.safe_load("{kind: json, device_path: /a, tables: {notes: {id: _id, fields: {title: text}}}}")
    task = Task.model_validate(task_of({"doc": source}, "SELECT ref FROM notes"))
    assert declarations_digest(task) == "sha256:9aa72339d688ca6f36994e51ce026840edd04a9d3a3a400b1033b83fa8c600ca"
