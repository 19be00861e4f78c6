"""The tasks in examples/documents pass their own cases, and judge real files."""

import json

import docx
import openpyxl
import pptx
import pytest
from docx.enum.text import WD_ALIGN_PARAGRAPH
from openpyxl.chart import BarChart, Reference

import afteraction
from afteraction.pipelines.timeline.scenes import stage
from afteraction.verifiers.authoring import cases, lint
from afteraction.verifiers.judging.batch import Settings
from afteraction.verifiers.loading.rule_files import read_folder
from afteraction.verifiers.loading.rulebook import rulebook
from tests.support import ROOT

EXAMPLES = ROOT / "examples/documents"


def rainfall(steps):
    book = openpyxl.Workbook()
    sheet = book.active
    sheet.title = "Rain"
    for row in (["Station", "Q1", "Q2", "Q3", "Q4", "Year"], ["Hill", 210, 200, 150, 250], ["Bay", 145, 200, 100, 200]):
        sheet.append(row)
    if steps > 0:
        sheet["F2"], sheet["F3"] = 810, 645
    if steps > 1:
        chart = BarChart()
        chart.add_data(Reference(sheet, 6, 1, 6, 3), titles_from_data=True)
        chart.set_categories(Reference(sheet, 1, 2, 1, 3))
        sheet.add_chart(chart)
    return book


def renewal(steps):
    letter = docx.Document()
    for start in ("Your lease ends on", "Please sign by"):
        letter.add_paragraph(f"{start} 1 {'June' if steps else 'May'}.")
    footer = letter.sections[0].footer.paragraphs[0]
    footer.text = "Lettings office"
    if steps > 1:
        footer.alignment = WD_ALIGN_PARAGRAPH.CENTER
    return letter


def briefing(steps):
    deck = pptx.Presentation()
    for title in ("Spring briefing", "Budget"):
        deck.slides.add_slide(deck.slide_layouts[0]).shapes.title.text = title
    if steps > 0:
        deck.slides[0].notes_slide.notes_text_frame.text = "Spring briefing"
    if steps > 1:
        deck.slides[1].element.set("show", "0")
    return deck


def test_they_are_clean_and_pass_their_cases():
    overlay = read_folder(EXAMPLES)
    book = rulebook(overlay)
    assert lint.lint(book, stage, set(overlay)) == []
    runner = cases.CaseRunner(book, stage, Settings())
    results = [result for name in book.tasks if name.startswith("doc-") for result in runner.run_task(book.tasks[name])]
    assert [(result.case, result.failure) for result in results if result.failure] == []
    assert len(results) >= 15


@pytest.mark.parametrize(("make", "halfway"), [(rainfall, 0.7), (renewal, 0.7), (briefing, 0.6)])
def test_they_judge_real_files(tmp_path, make, halfway):
    make(0).save(tmp_path / "before")
    make(2).save(tmp_path / "solved")
    manifest = {
        "format": 1,
        "episode_id": "e",
        "task": f"doc-{make.__name__}",
        "params": {} if make is briefing else {"solved": "solved"},
        "sources": [{"kind": "document", "device": "pc", "phase": name, "path": name} for name in ("before", "after")],
        "started_at": "2026-01-01T00:00:00Z",
        "ended_at": "2026-01-01T00:10:00Z",
        "devices": {"pc": {"platform": "linux"}},
    }
    (tmp_path / "episode.json").write_text(json.dumps(manifest))
    scores = []
    for steps in range(3):
        make(steps).save(tmp_path / "after")
        scores.append(afteraction.score_bundle(tmp_path, rules=EXAMPLES).score)
    assert scores == pytest.approx([0, halfway, 1])
