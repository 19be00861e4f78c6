"""Things that files from Microsoft Office and other programs hold, each rebuilt here."""

import zipfile

import openpyxl
import pptx
import pytest
from openpyxl.styles import Border, PatternFill, Side
from pptx.enum.shapes import MSO_SHAPE
from pptx.util import Mm

from afteraction.collectors.documents.grid import as_typed
from afteraction.collectors.documents.odf_boxes import box_of
from afteraction.collectors.documents.odf_formats import excel_formula
from tests.collectors.documents import samples
from tests.collectors.documents.samples import rewrite, rows_of
from tests.collectors.documents.test_documents import docx, texts, xlsx

SLIDE = "ppt/slides/slide1.xml"


def test_the_main_part_may_have_any_name(tmp_path):
    parts = {
        "_rels/.rels": '<r><r Id="1" Type="x/officeDocument" Target="book.xml"/></r>',
        "_rels/book.xml.rels": '<r><r Id="1" Type="x/worksheet" Target="/a b.xml"/></r>',
        "book.xml": '<workbook><sheets><sheet name="S" id="1"/><sheet name="Module" id=""/></sheets></workbook>',
        "a b.xml": "<worksheet><sheetData><row><c><v>7</v></c></row></sheetData></worksheet>",
    }
    with zipfile.ZipFile(tmp_path / "a", "w") as archive:
        for name, text in parts.items():
            archive.writestr(name, text)
    assert texts(tmp_path / "a", "cells") == ["7"]
    assert [row.kind for row in rows_of(tmp_path / "a", "unread_parts")] == ["macro"]


def test_a_font_that_is_written_in_two_ways_counts_once(tmp_path):
    twice = "<AlternateContent><Choice><font/></Choice><Fallback><font><i/></font></Fallback></AlternateContent>"
    fonts = f"<fonts>{twice}<font><b/></font></fonts>"
    styles = f'<styleSheet>{fonts}<cellXfs><xf fontId="0"/><xf fontId="1"/></cellXfs></styleSheet>'
    path = rewrite(xlsx(tmp_path, '<c><v>1</v></c><c s="1"><v>2</v></c>'), "xl/styles.xml", lambda _: styles)
    assert [(row.italic, row.bold) for row in rows_of(path, "cells")[:2]] == [(True, False), (False, True)]


def test_a_merged_cell_has_the_borders_of_the_cells_it_covers_and_a_link_covers_its_range(tmp_path):
    book = openpyxl.Workbook()
    sheet = book.active
    sheet["A1"], sheet["A3"], sheet["B3"] = "Wide", "One", "Two"
    sheet["B1"].border = Border(right=Side("thin"))
    sheet["B1"].fill = PatternFill("solid", fgColor="FFFF00")
    book.save(tmp_path / "a")
    more = '<mergeCell ref="A1:B1"/><hyperlink ref="A3:B3" location="Sheet!A1"/>'
    rewrite(tmp_path / "a", "xl/worksheets/sheet1.xml", lambda text: text.replace("<pageM", f"{more}<pageM"))
    found = [(row.borders, row.link) for row in rows_of(tmp_path / "a", "cells")]
    assert found == [("right", None), ("", "#Sheet!A1"), ("", "#Sheet!A1")]
    assert rows_of(tmp_path / "a", "unread_parts") == []


def test_a_name_whose_cells_are_gone(tmp_path):
    names = '<definedNames><definedName name="Old">sheet!#ref!</definedName></definedNames></workbook>'
    path = rewrite(xlsx(tmp_path, ""), "xl/workbook.xml", lambda text: text.replace("</workbook>", names))
    assert [row.summary for row in rows_of(path, "unread_parts") if row.place == "Old"] == ["#REF!"]


def test_errors_in_formulas():
    assert (as_typed("=#N/A"), as_typed("=#REF!")) == (None, "=#REF!")
    assert excel_formula("of:=IF([.A1];#DIV/0!;#REF!)") == "=IF(A1,#DIV/0!,#REF!)"


def test_word_stores_an_emoji_as_a_symbol(tmp_path):
    emoji = '<AlternateContent><Choice><symEx char="1F60A"/></Choice><Fallback><t>😊</t></Fallback></AlternateContent>'
    assert texts(docx(tmp_path, f"<p><r><t>Thanks </t></r><r>{emoji}</r></p>")) == ["Thanks 😊"]


@pytest.mark.parametrize(("flag", "shown"), [("", ["Private"]), ("<w:titlePg/>", ["Acme", "Private"])])
def test_a_first_pages_header_counts_only_if_it_is_turned_on(tmp_path, flag, shown):
    def change(text):
        text = text.replace('<w:headerReference w:type="default"', '<w:headerReference w:type="first"')
        return text.replace("</w:sectPr>", f"{flag}</w:sectPr>")

    assert texts(rewrite(samples.letter(tmp_path / "a"), "word/document.xml", change), "asides") == shown


def test_the_strict_format_writes_units(tmp_path):
    [paragraph] = rows_of(docx(tmp_path, '<p><pPr><spacing line="18pt"/></pPr><r><t>A</t></r></p>'), "paragraphs")
    assert paragraph.line_spacing == 1.5
    spacing = '<a:pPr><a:lnSpc><a:spcPct val="90%"/></a:lnSpc></a:pPr>'
    color = '<a:solidFill><a:srgbClr val="FFFFFF"><a:lumMod val="50%"/></a:srgbClr></a:solidFill>'
    strict = f'{spacing}<a:r><a:rPr baseline="0%">{color}</a:rPr><a:t>Plan'
    path = rewrite(samples.deck(tmp_path / "a"), SLIDE, lambda text: text.replace("<a:r><a:t>Plan", strict))
    run = rows_of(path, "text_runs")[0]
    assert (rows_of(path, "paragraphs")[0].line_spacing, run.color, run.script) == (0.9, "#808080", None)


def test_the_colours_that_a_slides_text_gets_from_its_theme(tmp_path):
    deck = pptx.Presentation()
    slide = deck.slides.add_slide(deck.slide_layouts[0])
    slide.shapes.title.text, slide.placeholders[1].text = "Link", "Tinted"
    slide.shapes.title.text_frame.paragraphs[0].runs[0].hyperlink.address = "https://example.org/"
    slide.shapes.add_shape(MSO_SHAPE.OVAL, 0, 0, Mm(50), Mm(50)).text = "Drawn"
    deck.save(tmp_path / "a")
    found = [(run.color, run.underline, run.link) for run in rows_of(tmp_path / "a", "text_runs")]
    assert found == [("#0000FF", True, "https://example.org"), ("#8B8B8B", False, None), ("#FFFFFF", False, None)]


def test_an_equation_on_a_slide_is_listed(tmp_path):
    path = rewrite(samples.deck(tmp_path / "a"), SLIDE, lambda text: text.replace("</a:p>", "<oMath/></a:p>", 1))
    assert [(row.kind, row.place) for row in rows_of(path, "unread_parts")] == [("object", "1")]


@pytest.mark.parametrize(
    "written",
    [
        {"x1": "5cm", "y1": "2cm", "x2": "1cm", "y2": "4cm"},
        {"width": "4cm", "height": "2cm", "transform": "rotate (-1.5707963) translate (4cm 1cm)"},
    ],
)
def test_a_line_and_a_turned_shape_have_a_box(written):
    assert box_of(written) == {"x": 10, "y": 20, "width": 40, "height": 20}
