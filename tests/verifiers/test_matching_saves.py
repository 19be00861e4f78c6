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
from docx.shared import RGBColor
from openpyxl.chart import BarChart, DoughnutChart, LineChart, Reference
from openpyxl.drawing.image import Image
from openpyxl.formatting.rule import CellIsRule, DataBarRule
from openpyxl.styles import Font, PatternFill
from openpyxl.worksheet.datavalidation import DataValidation
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE
from pptx.enum.text import MSO_AUTO_SIZE
from pptx.util import Mm, Pt

from tests.collectors.documents.samples import picture, rewrite, rows_of, saved_by_libreoffice
from tests.verifiers.test_matching import bounds, save, verdict

UNCHANGED = {"reference": None, "by": "everything", "restraint": True}
needs_libreoffice = pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")


def stored(document):
    data = io.BytesIO()
    document.save(data)
    return data.getvalue()


def workbook(column=2, labels=1, fill="FF0000", choices="a,b", color="0000FF", chart_at="E15", picture_at="E1"):
    book = openpyxl.Workbook()
    sheet = book.active
    for row in (["Two\nlines", 1, 4], ["Nuts", 2, 5], ["Pins", 3, 6]):
        sheet.append(row)
    sheet["A2"].font = Font(bold=True)
    for chart in (LineChart(), DoughnutChart(), BarChart(barDir="bar", grouping="stacked")):
        chart.add_data(Reference(sheet, column, 1, column, 3))
        chart.set_categories(Reference(sheet, labels, 1, labels, 3))
        chart.title = "It's $5"
        chart.series[0].graphicalProperties.solidFill = color
        sheet.add_chart(chart, chart_at)
    sheet.add_image(Image(picture()), picture_at)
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
    assert milestone.reason.endswith("nothing differs"), milestone.evidence
    # Another program stores charts and pictures in its own way, so those alone are in doubt.
    assert all(found.summary.startswith(("chart", "picture")) for found in milestone.evidence), milestone.evidence


@needs_libreoffice
def test_libreoffice_stores_its_own_charts_alike(tmp_path):
    path = written(tmp_path / "a.xlsx", workbook())
    for _ in range(3):
        before = path.read_bytes()
        written(path, saved_by_libreoffice(path, "xlsx").read_bytes())
    assert bounds(tmp_path, path.read_bytes(), before=before, **UNCHANGED) == (1, 1)


@pytest.mark.parametrize("change", [{"color": "FF0000"}, {"chart_at": "K30"}, {"picture_at": "K1"}])
@pytest.mark.parametrize("scope", [{}, {"sheet": "Sheet"}])
def test_a_change_that_no_summary_shows_is_not_paid(tmp_path, change, scope):
    assert bounds(tmp_path, workbook(**change), before=workbook(), **UNCHANGED, **scope) == (0, 1)


def test_a_chart_that_was_asked_for_may_have_any_look(tmp_path):
    settings = {"before": workbook(column=3), "expected": workbook(), "by": "unread_parts"}
    assert bounds(tmp_path, workbook(color="FF0000", chart_at="K30"), **settings) == (1, 1)


def test_a_slides_chart_is_compared_with_its_slide(tmp_path):
    changed = rewrite(written(tmp_path / "a", deck()), "ppt/charts/chart1.xml", lambda text: text.replace("May", "No"))
    assert bounds(tmp_path, changed.read_bytes(), before=deck(), **UNCHANGED, slide=1) == (0, 0)


@pytest.mark.parametrize(("before", "score"), [([["Nuts"]], 1), ([["Nuts", "Pins"]], 0)])
@pytest.mark.parametrize("any_row_order", [False, True])
def test_a_formula_that_gives_no_text_is_a_blank_cell(tmp_path, before, score, any_row_order):
    cells = '<c t="inlineStr"><is><t>Nuts</t></is></c><c t="str"><f>""</f><v></v></c>'
    save(tmp_path / "a", before)
    sheet = f"<worksheet><sheetData><row>{cells}</row></sheetData></worksheet>"
    after = rewrite(tmp_path / "a", "xl/worksheets/sheet1.xml", lambda _: sheet).read_bytes()
    settings = {"reference": None, "restraint": True, "any_row_order": any_row_order}
    assert bounds(tmp_path, after, before=before, **settings) == (score, score)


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


@pytest.mark.parametrize(("color", "score"), [("FF0000", 1), ("FE0000", 1), ("00FF00", 0), ("000000", 0)])
def test_colours_are_compared_stretch_by_stretch(tmp_path, color, score):
    def warning(digits):
        document = docx.Document()
        document.add_paragraph("Do ").add_run("not").font.color.rgb = RGBColor.from_string(digits)
        return stored(document)

    assert bounds(tmp_path, warning(color), before=warning("FF0000"), **UNCHANGED) == (score, score)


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


def test_an_empty_title_is_none(tmp_path):
    path = written(tmp_path / "a.xlsx", workbook())
    rewrite(path, "xl/charts/chart1.xml", lambda text: text.replace("It's $5", "Chart Title"))
    assert "line of Sheet!B1:B3 by Sheet!A1:A3" in summaries(path, "chart")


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
