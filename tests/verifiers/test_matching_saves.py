"""What a program's save changes is no work of the agent's, and what the agent changes next to it still shows."""

import io
import shutil

import docx
import openpyxl
import pptx
import pytest
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from openpyxl.chart import BarChart, DoughnutChart, LineChart, Reference
from openpyxl.formatting.rule import CellIsRule, DataBarRule
from openpyxl.styles import Font, PatternFill
from openpyxl.worksheet.datavalidation import DataValidation
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE
from pptx.enum.text import MSO_AUTO_SIZE
from pptx.util import Mm, Pt

from tests.collectors.documents.samples import rewrite, rows_of, saved_by_libreoffice
from tests.verifiers.test_matching import bounds, verdict

UNCHANGED = {"reference": None, "by": "everything", "restraint": True}
needs_libreoffice = pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")


def stored(document):
    data = io.BytesIO()
    document.save(data)
    return data.getvalue()


def workbook(column=2, labels=1, fill="FF0000", choices="a,b"):
    book = openpyxl.Workbook()
    sheet = book.active
    for row in (["Two\nlines", 1, 4], ["Nuts", 2, 5], ["Pins", 3, 6]):
        sheet.append(row)
    sheet["A2"].font = Font(bold=True)
    for chart in (LineChart(), DoughnutChart(), BarChart(barDir="bar", grouping="stacked")):
        chart.add_data(Reference(sheet, column, 1, column, 3))
        chart.set_categories(Reference(sheet, labels, 1, labels, 3))
        chart.title = "It's $5"
        sheet.add_chart(chart)
    sheet.conditional_formatting.add("C1:C3", DataBarRule("min", None, "max", None, "00AA00"))
    sheet.conditional_formatting.add("B1:B3", CellIsRule("greaterThan", ["2"], fill=PatternFill(bgColor=fill)))
    sheet.add_data_validation(DataValidation("list", f'"{choices}"', sqref="D1:D3"))
    return stored(book)


def letter(footer=WD_ALIGN_PARAGRAPH.RIGHT, table_after=0, lowered=None):
    document = docx.Document()
    document.sections[0].footer.paragraphs[0].text = "Private"
    document.sections[0].footer.paragraphs[0].alignment = footer
    for index, text in enumerate(("Dear Sir", "Water is H")):
        paragraph = document.add_paragraph(text)
        if index == table_after:
            table = document.add_table(2, 2, "Medium Shading 1 Accent 1")
    digit = paragraph.add_run("2")
    digit.font.subscript = lowered == "as a subscript" or None
    if lowered == "by hand":
        digit.font.size = Pt(6.5)
        digit.element.rPr.append(OxmlElement("w:position", {qn("w:val"): "-7"}))
    if not table_after and not lowered:
        for row, column in ((0, 1), (1, 0), (1, 1)):
            table.cell(row, column).text = f"Cell {row} {column}"
    return stored(document)


def deck(left=20, width=100, fits=True):
    presentation = pptx.Presentation()
    shapes = presentation.slides.add_slide(presentation.slide_layouts[6]).shapes
    frame = shapes.add_textbox(Mm(left), Mm(10), Mm(width), Mm(30)).text_frame
    frame.text, frame.word_wrap = "A caption", not fits
    frame.auto_size = MSO_AUTO_SIZE.SHAPE_TO_FIT_TEXT if fits else MSO_AUTO_SIZE.NONE
    table = shapes.add_table(2, 1, Mm(10), Mm(50), Mm(100), Mm(30)).table
    table.cell(0, 0).text, table.cell(1, 0).text = "Head", "Body"
    # Programs disagree on whether the default style makes it bold.
    table.cell(0, 0).text_frame.paragraphs[0].runs[0].font.bold = True
    data = CategoryChartData()
    data.categories = ["May", "June"]
    data.add_series("Sales", [1.5, 2])
    shapes.add_chart(XL_CHART_TYPE.COLUMN_CLUSTERED, Mm(10), Mm(90), Mm(100), Mm(80), data)
    return stored(presentation)


def written(path, content):
    path.write_bytes(content)
    return path


def summaries(path, kind):
    return sorted(row.summary for row in rows_of(path, "unread_parts") if row.kind == kind)


@needs_libreoffice
@pytest.mark.parametrize(("make", "suffix"), [(workbook, "xlsx"), (letter, "docx"), (letter, "odt"), (deck, "pptx")])
def test_a_save_by_libreoffice_changes_nothing(tmp_path, make, suffix):
    original = written(tmp_path / f"a.{suffix.replace('odt', 'docx')}", make())
    saved = saved_by_libreoffice(original, suffix).read_bytes()
    [milestone] = verdict(tmp_path, saved, before=original.read_bytes(), **UNCHANGED).milestones
    assert milestone.reason == "nothing differs", milestone.evidence


@pytest.mark.parametrize(
    ("make", "before", "after"),
    [
        (workbook, {}, {"column": 3}),
        (workbook, {}, {"labels": 3}),
        (workbook, {}, {"fill": "00FF00"}),
        (workbook, {}, {"choices": "a,c"}),
        (letter, {}, {"footer": WD_ALIGN_PARAGRAPH.LEFT}),
        (letter, {"lowered": "by hand"}, {"lowered": "by hand", "table_after": 1}),
        (deck, {}, {"left": 25}),
        (deck, {"fits": False}, {"fits": False, "width": 60}),
    ],
)
def test_a_real_change_shows(tmp_path, make, before, after):
    assert bounds(tmp_path, make(**after), before=make(**before), **UNCHANGED) == (0, 0)


def test_text_that_is_lowered_by_hand_is_a_subscript(tmp_path):
    settings = {"before": letter(lowered="not"), "expected": letter(lowered="as a subscript"), "by": "styles"}
    assert bounds(tmp_path, letter(lowered="by hand"), **settings) == (1, 1)


def test_summaries(tmp_path):
    path = written(tmp_path / "a.xlsx", workbook())
    shown = "of Sheet!B1:B3 by Sheet!A1:A3; title It's $5"
    assert summaries(path, "chart") == [f"{kind} {shown}" for kind in ("doughnut", "line", "stacked bar")]
    assert summaries(path, "validation") == ['D1:D3 type=list "a,b"']
    assert summaries(path, "conditional format")[0] == "B1:B3 type=cellIs operator=greaterThan fill=#FF0000 2"


@needs_libreoffice
def test_a_chart_has_one_summary_in_either_format(tmp_path):
    path = written(tmp_path / "a.xlsx", workbook())
    assert summaries(saved_by_libreoffice(path, "ods"), "chart") == summaries(path, "chart")


def test_a_charts_value_need_not_be_a_number(tmp_path):
    path = written(tmp_path / "a.pptx", deck())
    rewrite(path, "ppt/charts/chart1.xml", lambda text: text.replace(">1.5<", ">#N/A<"))
    assert summaries(path, "chart") == ["column of #N/A 2 by May June; title Sales"]


def test_a_slides_table_takes_its_fonts_from_a_style_that_the_file_holds(tmp_path):
    head = '<firstRow><tcTxStyle i="on"><srgbClr val="FF0000"/></tcTxStyle></firstRow>'
    style = f'<tblStyleLst><tblStyle styleId="{{5C22544A-7EE6-4342-B048-85BDC9FD1C3A}}">{head}</tblStyle></tblStyleLst>'
    path = rewrite(written(tmp_path / "a.pptx", deck()), "ppt/tableStyles.xml", lambda _: style)
    fonts = [(run.text, run.bold, run.italic, run.color) for run in rows_of(path, "text_runs")[1:]]
    assert fonts == [("Head", True, True, "#FF0000"), ("Body", False, False, "#000000")]
