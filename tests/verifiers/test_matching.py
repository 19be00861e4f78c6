import json

import docx
import openpyxl
import pytest
import yaml
from fastapi.testclient import TestClient
from openpyxl.chart import BarChart
from openpyxl.styles import Font, PatternFill

import afteraction

BEFORE = [["Item", "Count"], ["Nuts", 1], ["Bolts", 2], ["Pins", 3], ["Nails", 4]]
EXPECTED = [["Item", "Count"], ["Nuts", 10], ["Bolts", 20], ["Pins", 30], ["Nails", 40]]


def save(path, content):
    """Rows make a workbook, texts a letter, and a function edits the workbook of BEFORE."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, bytes):
        path.write_bytes(content)
    elif not callable(content) and isinstance(content[0], str):
        letter = docx.Document()
        for text in content:
            paragraph = letter.add_paragraph()
            for place, piece in enumerate(text.split("*")):
                paragraph.add_run(piece).bold = place % 2 == 1
        letter.save(path)
    else:
        book = openpyxl.Workbook()
        for row in BEFORE if callable(content) else content:
            book.active.append(row)
        if callable(content):
            content(book.active)
        book.save(path)


def episode(folder, after, *, before=BEFORE, expected=EXPECTED, restraint=False, **match):
    """Writes a task and a bundle. A dict of documents is a folder."""
    kind = "folder" if isinstance(after, dict) else "document"
    sources = []
    for phase, content in (("before", before), ("after", after)):
        sources.append({"kind": kind, "device": "pc", "phase": phase, "path": phase})
        if kind == "folder":
            for name, inner in (content | {".afteraction-listing.json": b'{"folders": [], "modified": {}}'}).items():
                save(folder / "bundle" / phase / name, inner)
        else:
            save(folder / "bundle" / phase, content)
    save(folder / "bundle" / "key.xlsx", expected)
    manifest = {
        "format": 1,
        "episode_id": "e",
        "task": "edit",
        "params": {"key": "key.xlsx"},
        "sources": sources,
        "started_at": "2026-01-01T00:00:00Z",
        "ended_at": "2026-01-01T00:10:00Z",
        "devices": {"pc": {"platform": "linux"}},
    }
    (folder / "bundle" / "episode.json").write_text(json.dumps(manifest))
    check = {"matches": {"source": "book", "reference": "key"} | match}
    task = {
        "task": "edit",
        "title": "Edit",
        "params": {"key": {"type": "file"}},
        "policies": [],
        "sources": {"book": {"kind": kind, **({"documents": "*"} if kind == "folder" else {})}},
        "milestones": [{"id": "m", "title": "It matches", "weight": 100, **({"all": [check]} if restraint else check)}],
    }
    (folder / "task.yaml").write_text(yaml.safe_dump(task))
    return folder / "bundle", folder / "task.yaml"


def verdict(folder, after, **settings):
    bundle, rules = episode(folder, after, **settings)
    return afteraction.score_bundle(bundle, rules=rules)


def bounds(folder, after, **settings):
    found = verdict(folder, after, **settings)
    return found.score_min, found.score_max


def bold(cell):
    return lambda sheet: setattr(sheet[cell], "font", Font(name="Calibri", size=11, bold=True))


def yellow(cell, color="FFFF00"):
    return lambda sheet: setattr(sheet[cell], "fill", PatternFill("solid", fgColor=color))


def locked(password):
    return lambda sheet: sheet.protection.set_password(password)


def charts(*directions):
    def add(sheet):
        for direction in directions:
            sheet.add_chart(BarChart(barDir=direction))

    return add


HALF = [*EXPECTED[:3], *BEFORE[3:]]
SHARE = {"credit": "share"}
LETTER = {"before": ["One", "Two", "Three"], "expected": ["New", "One", "Two", "Four"], **SHARE}
SUM = {"expected": [*BEFORE, ["All", "=SUM(B2:B5)"]], "by": "formulas"}
FOLDER = {"before": {"in.xlsx": BEFORE}, **SHARE}
UNCHANGED = {"reference": None, "by": "everything", "except": "B2:B5", "restraint": True}
EMPTY_SHEET = {"before": lambda sheet: sheet.parent.create_sheet("Spare"), "reference": None, "sheet": "Spare"}


@pytest.mark.parametrize(
    ("after", "settings", "score"),
    [
        (EXPECTED, {}, 1),
        (HALF, {}, 0),
        (BEFORE, SHARE, 0),
        (HALF, SHARE, 0.5),
        ([["Thing", "Count"], *HALF[1:]], SHARE, 0.25),
        ([["Item"]], SHARE, 0),
        (HALF, {"range": "B2:B3"}, 1),
        (lambda sheet: sheet.parent.create_sheet("Spare"), EMPTY_SHEET, 1),
        (lambda sheet: sheet.parent.create_sheet("Spare").append(["a"]), EMPTY_SHEET, 0),
        ([*EXPECTED[:4], ["Nails", "40"]], {}, 0),
        ([*EXPECTED[:4], ["Nails", 40.01]], {"tolerance": 0.01}, 1),
        ([*EXPECTED[:4], ["Nails", 40.02]], {"tolerance": 0.01}, 0),
        (EXPECTED[::-1], {}, 0),
        (EXPECTED[::-1], {"any_row_order": True}, 1),
        ([["Nails", 40.01], *HALF[:4]], {"any_row_order": True, "tolerance": 0.1, **SHARE}, 0.75),
        ([*EXPECTED, EXPECTED[1]], {"any_row_order": True, **SHARE}, 0.75),
        ([*BEFORE, ["All", "=sum( b2:b5 )"]], SUM, 1),
        ([*BEFORE, ["All", 10]], SUM, 0),
        ([["='Sheet'!B2:B2"]], {"expected": [["=Sheet!B2"]], "by": "formulas"}, 1),
        ([["=SUM(AB2:B2)"]], {"expected": [["=SUM(AB2)"]], "by": "formulas"}, 0),
        ([["=abs(B1)"], ["a"]], {"expected": [["a"], ["=ABS(B2)"]], "by": "formulas", "any_row_order": True}, 1),
        (yellow("D9", "FEFF01"), {"expected": yellow("D9"), "by": "fill"}, 1),
        (yellow("D9", "FFF000"), {"expected": yellow("D9"), "by": "fill"}, 0),
        (charts("col", "bar"), {"before": charts("col"), "expected": charts("bar", "col"), "by": "everything"}, 1),
        (charts("bar"), {"before": charts("col"), "expected": charts("bar", "col"), "by": "everything", **SHARE}, 0),
        (bold("A1"), {"expected": bold("A1"), "by": "bold"}, 1),
        (bold("A2"), {"expected": bold("A1"), "by": "styles"}, 0),
        (yellow("D9"), {"expected": yellow("D9"), "by": "fill"}, 1),
        (["New", "One", "Two", "Three"], LETTER, 0.5),
        (["New", "One", "Two", "Four"], LETTER, 1),
        (["Three", "Two", "One"], LETTER, 0),
        (["Do *not *pay"], {"before": ["Do not pay"], "expected": ["Do *not* pay"], "by": "bold"}, 1),
        (["*Do not pay*"], {"before": ["Do not pay"], "expected": ["Do *not* pay"], "by": "bold"}, 0),
        ({"in.xlsx": BEFORE}, FOLDER, 0),
        ({"in.xlsx": BEFORE, "copy.xlsx": BEFORE}, FOLDER, 0),
        ({"in.xlsx": BEFORE, "mine.xlsx": HALF, "~$mine.xlsx": b"lock"}, FOLDER, 0.5),
        ({"in.xlsx": BEFORE, "a.xlsx": HALF, "b.xlsx": EXPECTED}, FOLDER, 0.5),
        (EXPECTED, UNCHANGED, 1),
        (bold("A1"), UNCHANGED, 0),
        (charts("col"), UNCHANGED, 0),
        (charts("bar"), {"before": charts("col"), **UNCHANGED}, 0),
        (charts("col", "bar"), {"before": charts("bar", "col"), **UNCHANGED}, 1),
    ],
)
def test_credit(tmp_path, after, settings, score):
    assert bounds(tmp_path, after, **settings) == (score, score)


@pytest.mark.parametrize(
    ("after", "settings", "expected"),
    [
        ([*EXPECTED[:4], ["Nails", "=4*10"]], SHARE, (0, 1)),
        (b"PK, and nothing more", {}, (0, 1)),
        (EXPECTED, {"expected": b"not a workbook"}, (0, 1)),
        (BEFORE, {"expected": BEFORE}, (0, 1)),
        (BEFORE, {"sheet": "Misspelt"}, (0, 1)),
        (locked("new"), {"before": locked("old"), **UNCHANGED}, (0, 1)),
    ],
)
def test_what_the_files_do_not_tell_is_not_scored(tmp_path, after, settings, expected):
    assert bounds(tmp_path, after, **settings) == expected


@pytest.mark.parametrize("reference", ["key", None])
@pytest.mark.parametrize(
    ("chosen", "named"),
    [({"sheet": "Shet"}, "Shet"), ({"range": ["Sheet!B2", "Shet!B3"]}, "Shet"), ({"slide": 9}, "slide 9")],
)
def test_a_misnamed_sheet_or_slide_is_not_paid(tmp_path, reference, chosen, named):
    (milestone,) = verdict(tmp_path, EXPECTED, reference=reference, **chosen).milestones
    assert milestone.credit is None
    assert named in milestone.reason


def test_the_evidence_names_each_difference(tmp_path):
    [milestone] = verdict(tmp_path, [["Thing", "Count"], *EXPECTED[1:4], ["Nails", 41]], **SHARE).milestones
    assert milestone.reason == "3 of 4 needed changes were made, and 1 that nobody asked for"
    wrong, extra = milestone.evidence[:2]
    assert (wrong.ref, wrong.bearing) == ("after#Sheet!B5", "near miss")
    assert wrong.summary.endswith("found 41, expected 40")
    assert extra.summary.endswith("found 'Thing', expected 'Item'")


def test_the_episode_page_sets_the_three_side_by_side(tmp_path):
    bundle, rules = episode(tmp_path, [*EXPECTED[:4], ["Nails", "<b>41"]])
    afteraction.score([bundle], rules=rules, store=tmp_path / "store")
    app = afteraction.web_app(store=tmp_path / "store")
    with TestClient(app, base_url="http://127.0.0.1", client=("127.0.0.1", 1)) as client:
        page = client.get("/episode?id=e").text
    row = " ".join(page.partition('id="documents"')[2].split("<tr>")[2].split())
    assert row == (
        '<td class="whole">Sheet!B5 <td>4 '
        '<td><span class="tag disqualified">differs</span> &#39;&lt;b&gt;41&#39; <td>40'
    )


def test_a_moved_paragraph_is_changed_and_the_rest_are_kept(tmp_path):
    bundle, rules = episode(tmp_path, ["New", "Two", "Three", "One"], before=["One", "Two", "Three"])
    afteraction.score([bundle], rules=rules, store=tmp_path / "store")
    changes = afteraction.sql(
        "SELECT change FROM paragraphs WHERE phase = 'after' ORDER BY seq", store=tmp_path / "store"
    )
    assert changes["change"].to_pylist() == ["added", "kept", "kept", "changed"]


def test_a_tasks_own_cells_and_document_and_a_shared_view_keep_their_names(tmp_path):
    bundle, rules = episode(tmp_path, b'{"cells": [{"value": 7}]}', before=b'{"cells": []}')
    manifest = bundle / "episode.json"
    manifest.write_text(manifest.read_text().replace('"document"', '"json"'))
    task = yaml.safe_load(rules.read_text())
    task["sources"] = {"document": {"kind": "json", "tables": {"cells": {"fields": {"value": "integer"}}}}}
    query = "SELECT ref FROM cells, paragraphs WHERE value = wanted"
    task["milestones"] = [{"id": "m", "title": "Seven", "weight": 100, "needs": ["document"], "exists": query}]
    (tmp_path / "rules").mkdir()
    (tmp_path / "rules" / "task.yaml").write_text(yaml.safe_dump(task))
    (tmp_path / "rules" / "views.yaml").write_text("views: {paragraphs: {about: Mine, sql: SELECT 7 AS wanted}}")
    afteraction.score([bundle], rules=tmp_path / "rules", store=tmp_path / "store")
    found = afteraction.sql("SELECT value, score FROM cells, verdicts", store=tmp_path / "store")
    assert found.to_pylist() == [{"value": 7, "score": 1}]
