"""Documents that other libraries write, with something of everything that the readers know."""

import io
import subprocess
import zipfile
from datetime import date, datetime, time, timedelta

import docx
import openpyxl
import pptx
import pytest
from docx.enum.text import WD_ALIGN_PARAGRAPH
from openpyxl.chart import BarChart, Reference
from openpyxl.comments import Comment
from openpyxl.styles import Alignment, Border, Font, PatternFill, Side
from PIL import Image
from pptx.util import Mm, Pt

from afteraction.collectors import documents
from afteraction.collectors.source import Notes, Source


def rows_of(path, table=None):
    return [row for row in documents.read(Source(path=path, name=path.name), Notes()) if table in (None, row.table)]


def rewrite(path, part, change):
    """Puts `change(text)` in place of one part of a document."""
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    parts[part] = change(parts.get(part, b"").decode()).encode()
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in parts.items():
            archive.writestr(name, data)
    return path


def saved_by_libreoffice(path, suffix):
    out = path.parent / "out"
    profile = f"-env:UserInstallation={(path.parent / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", suffix, "--outdir", out, path]
    subprocess.run(command, capture_output=True, check=False, timeout=120)
    saved = out / f"{path.stem}.{suffix}"
    if not saved.exists():
        pytest.skip(f"this LibreOffice lacks the app for .{suffix}")
    return saved


def picture():
    data = io.BytesIO()
    Image.new("RGB", (40, 20), "red").save(data, "PNG")
    return io.BytesIO(data.getvalue())


def workbook(path):
    book = openpyxl.Workbook()
    sheet = book.active
    sheet.title = "My stock"
    sheet.append(["  Two  spaces\nand a line", 0.25, True, date(2026, 10, 14), time(14, 30), timedelta(hours=36)])
    sheet.append([7, 7, 7, datetime(2026, 10, 14, 9, 5, 1), "007", 1234.5])
    sheet.append(["=SUM(A2:C2)", '=IF(A2>1,"a;[.b]","")', "=1/0", "=Other!$A$1*2", "=VLOOKUP(7,A2:C2,2,FALSE)"])
    sheet.append(['=_xlfn.CONCAT(E2,"x")', "=SUM(Other!A:A)", "=SUM({1,2;3,4})", '=""', "=A2>1"])
    sheet["B1"].number_format = "0.00%"
    sheet["F2"].number_format = '"$"#,##0.00'
    sheet["A2"].font = Font(name="Arial", size=14, bold=True, italic=True, underline="single", color="FF0000")
    sheet["B2"].fill = sheet["H2"].fill = PatternFill("solid", fgColor="FFFF00")
    sheet["C2"].alignment = Alignment(horizontal="center", vertical="top", wrap_text=True)
    sheet["C2"].border = Border(bottom=Side("thin"))
    sheet["E2"].comment = Comment("Check this", "Ana")
    sheet["A6"] = "Merged"
    sheet.merge_cells("A6:C7")
    sheet.row_dimensions[4].hidden = sheet.column_dimensions["E"].hidden = True
    sheet.freeze_panes = "B2"
    chart = BarChart()
    chart.add_data(Reference(sheet, 1, 2, 3, 2))
    sheet.add_chart(chart, "J9")
    other = book.create_sheet("Other")
    other.append([21, "='My stock'!A2"])
    other.sheet_state = "hidden"
    book.save(path)
    return path


def letter(path):
    document = docx.Document()
    document.sections[0].header.paragraphs[0].text = "Acme"
    document.sections[0].footer.paragraphs[0].text = "Private"
    document.add_heading("Notice", 1)
    paragraph = document.add_paragraph("Do ")
    paragraph.add_run("n").bold = paragraph.add_run("ot").bold = True
    paragraph.add_run("  pay\tH")
    paragraph.add_run("2").font.subscript = True
    paragraph.alignment = WD_ALIGN_PARAGRAPH.CENTER
    paragraph.paragraph_format.line_spacing = 2
    document.add_paragraph()
    document.add_paragraph("An item", "List Bullet")
    table = document.add_table(2, 3)
    table.cell(0, 0).merge(table.cell(0, 1)).text = "Wide"
    table.cell(0, 2).merge(table.cell(1, 2)).text = "Tall"
    table.cell(1, 1).add_table(1, 1).cell(0, 0).text = "Nested"
    document.add_picture(picture(), width=Mm(40))
    document.add_page_break()
    document.add_paragraph("The end")
    document.save(path)
    return path


def deck(path):
    presentation = pptx.Presentation()
    first = presentation.slides.add_slide(presentation.slide_layouts[1])
    first.shapes.title.text = "Plan"
    first.placeholders[1].text = "One\nTwo"
    first.notes_slide.notes_text_frame.text = "Speak up"
    second = presentation.slides.add_slide(presentation.slide_layouts[6])
    second.background.fill.solid()
    second.background.fill.fore_color.rgb = pptx.dml.color.RGBColor(0, 0, 255)
    box = second.shapes.add_group_shape().shapes.add_textbox(Mm(10), Mm(20), Mm(50), Mm(30))
    box.text_frame.word_wrap = True
    run = box.text_frame.paragraphs[0].add_run()
    run.text, run.font.bold, run.font.size = "Grouped", True, Pt(30)
    second.shapes.add_picture(picture(), Mm(100), Mm(20), Mm(40))
    second.shapes.add_table(2, 2, Mm(10), Mm(90), Mm(100), Mm(30)).table.cell(1, 1).text = "Cell"
    presentation.save(path)
    return path
