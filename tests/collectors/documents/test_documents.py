import dataclasses
import random
import shutil
import subprocess
import sys
import zipfile
from contextlib import suppress

import pytest

from afteraction.collectors.documents.grid import plain_format
from afteraction.schemas.document_rows import DOCUMENT_TABLES
from afteraction.schemas.errors import Unreadable
from afteraction.schemas.sources import BUILT_IN
from tests.collectors.documents import samples
from tests.collectors.documents.samples import rewrite, rows_of

ODF_NAMESPACES = " ".join(
    f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{full}:1.0"'
    for name, full in {"office": "office", "table": "table", "text": "text", "draw": "drawing"}.items()
)


def odf(path, kind, body, prolog=""):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("mimetype", f"application/vnd.oasis.opendocument.{kind}")
        inner = f"<office:body><office:{kind}>{body}</office:{kind}></office:body>"
        archive.writestr(
            "content.xml", f"{prolog}<office:document-content {ODF_NAMESPACES}>{inner}</office:document-content>"
        )
    return path


def ods(folder, rows):
    return odf(folder / "a.ods", "spreadsheet", f'<table:table table:name="S">{rows}</table:table>')


def xlsx(folder, cells):
    sheet = f'<worksheet><dimension ref="A1:XFD1048576"/><sheetData><row>{cells}</row></sheetData></worksheet>'
    return rewrite(samples.workbook(folder / "a.xlsx"), "xl/worksheets/sheet1.xml", lambda _: sheet)


def docx(folder, body):
    namespaces = 'xmlns="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
    text = f"<document {namespaces}><body>{body}</body></document>"
    return rewrite(samples.letter(folder / "a.docx"), "word/document.xml", lambda _: text)


def texts(path, table="paragraphs"):
    return [row.text for row in rows_of(path, table)]


def test_the_kind_names_every_table():
    assert BUILT_IN["document"].tables == DOCUMENT_TABLES


def test_a_workbook(tmp_path):
    path = samples.workbook(tmp_path / "a.xlsx")
    cells = {row.cell: row for row in rows_of(path, "cells") if row.sheet == "My stock"}
    values = [cells[name].text for name in ("B1", "C1", "D1", "E1", "F1", "D2", "E2", "A3")]
    assert values == ["0.25", "TRUE", "2026-10-14", "14:30:00", "36:00:00", "2026-10-14T09:05:01", "007", None]
    assert (cells["A2"].font, cells["A2"].size, cells["A2"].color, cells["B2"].fill) == (
        "Arial",
        14,
        "#FF0000",
        "#FFFF00",
    )
    assert (cells["F2"].number_format, cells["A6"].merged, cells["A4"].formula) == (
        "$#,##0.00",
        "A6:C7",
        '=CONCAT(E2,"x")',
    )
    assert [name for name, cell in cells.items() if cell.hidden] == ["E1", "E2", "E3", "A4", "B4", "C4", "D4", "E4"]
    assert [(row.hidden, row.frozen) for row in rows_of(path, "sheets")] == [(False, "B2"), (True, None)]
    assert [row.kind for row in rows_of(path, "unread_parts")] == ["empty cell filled #FFFF00", "chart"]


def test_a_letter(tmp_path):
    path = samples.letter(tmp_path / "a.docx")
    assert texts(path) == ["Notice", "Do not  pay\tH2", "An item", "Wide", "Tall", "Nested", "The end"]
    assert [row.text for row in rows_of(path, "text_runs") if row.bold] == ["Notice", "not"]
    assert [row.column_index for row in rows_of(path, "paragraphs")[3:6]] == [1, 3, 1]
    assert texts(path, "asides") == ["Acme", "Private"]


def test_a_deck(tmp_path):
    path = samples.deck(tmp_path / "a.pptx")
    found = [(row.slide, row.text) for row in rows_of(path, "paragraphs")]
    assert found == [(1, "Plan"), (1, "One"), (1, "Two"), (2, "Grouped"), (2, "Cell")]
    assert [(row.kind, row.x) for row in rows_of(path, "shapes")[2:]] == [
        ("shape", 10),
        ("picture", 100),
        ("table", 10),
    ]
    assert texts(path, "asides") == ["Speak up"]


@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not installed")
@pytest.mark.parametrize(
    ("make", "own", "other"),
    [(samples.workbook, "xlsx", "ods"), (samples.letter, "docx", "odt"), (samples.deck, "pptx", "odp")],
)
def test_libreoffice_saves_the_same_rows_in_either_format(tmp_path, make, own, other):
    def comparable(path):
        # LibreOffice wraps a cell with a line break in only one format, and stores charts in each format's way.
        ignored = dict.fromkeys(("ref", "wrap", "sha256", "format"))
        return sorted(repr(dataclasses.asdict(row) | ignored) for row in rows_of(path))

    original = make(tmp_path / f"a.{own}")
    in_own, in_other = (samples.saved_by_libreoffice(original, suffix) for suffix in (own, other))
    assert comparable(in_own) == comparable(in_other)
    assert texts(in_other) == texts(original)


def test_a_value_in_a_formulas_cell_is_unescaped(tmp_path):
    assert texts(xlsx(tmp_path, '<c t="str"><f>A2</f><v>a_x000a_b</v></c>'), "cells")[0] == "a\nb"


@pytest.mark.parametrize(
    ("excels", "libreoffices"),
    [("yyyy-mm-dd", r"YYYY\-MM\-DD"), ("0_);[Red](0)", r"0\ ;[RED]\(0\)"), ('0" Days"', r"0\ \D\a\y\s")],
)
def test_programs_spell_a_number_format_differently(excels, libreoffices):
    assert plain_format(excels) == plain_format(libreoffices)


def test_rich_strings_shared_formulas_and_cells_with_no_address(tmp_path):
    path = xlsx(
        tmp_path,
        '<c t="inlineStr"><is><r><t>a</t></r><r><t>b_x000A__xD83D__xDE00_</t></r><rPh><t>no</t></rPh></is></c>'
        '<c><f t="shared" si="0" ref="B1:C1">A1+$A$1</f><v>0.30000000000000004</v></c>'
        '<c><f t="shared" si="0"/><v>0</v></c><c t="e"><v>#N/A</v></c>',
    )
    found = [(row.cell, row.text, row.formula) for row in rows_of(path, "cells")[:4]]
    assert found == [("A1", "ab\n😀", None), ("B1", "0.3", "=A1+$A$1"), ("C1", "0", "=B1+$A$1"), ("D1", "#N/A", None)]


def test_zeros_that_wait_to_be_computed_are_unknown(tmp_path):
    assert texts(xlsx(tmp_path, "<c><f>1+1</f><v>0</v></c><c><v>0</v></c>"), "cells")[:2] == [None, "0"]


def test_cells_are_put_in_order_and_none_stands_twice(tmp_path):
    assert texts(xlsx(tmp_path, '<c r="B1"><v>2</v></c><c r="A1"><v>1</v></c>'), "cells")[:2] == ["1", "2"]
    with pytest.raises(Unreadable, match="A1 twice"):
        rows_of(xlsx(tmp_path, '<c r="A1"><v>2</v></c><c r="A1"><v>1</v></c>'))


def test_repeated_rows_and_cells(tmp_path):
    seven = '<table:table-cell office:value-type="float" office:value="7" table:number-columns-repeated="2"/>'
    gap = '<table:table-cell table:number-columns-repeated="1000"/>'
    path = ods(
        tmp_path,
        f'<table:table-row table:number-rows-repeated="1000000">{gap}</table:table-row>'
        f'<table:table-row table:number-rows-repeated="2"><table:covered-table-cell/>{seven}{gap}</table:table-row>',
    )
    assert [row.cell for row in rows_of(path, "cells")] == ["B1000001", "C1000001", "B1000002", "C1000002"]


def test_words_text_is_what_a_reader_sees(tmp_path):
    def run(text):
        return f"<r><t>{text}</t></r>"

    def mark(kind):
        return f'<r><fldChar fldCharType="{kind}"/></r>'

    box = f"<txbxContent><p>{run('Boxed')}</p></txbxContent>"
    path = docx(
        tmp_path,
        f"<p><pPr><rPr><del/></rPr></pPr>{run('Joi')}<moveFrom>{run('x')}</moveFrom></p><p><ins>{run('ned')}</ins></p>"
        f"<p>{mark('begin')}<r><instrText>DATE</instrText></r>{mark('separate')}{run('Today')}{mark('end')}"
        f"<r><AlternateContent><Choice><drawing>{box}</drawing></Choice><Fallback><pict>{box}</pict></Fallback>"
        f"</AlternateContent></r></p><sdt><sdtContent><p><hyperlink>{run('Link')}</hyperlink></p></sdtContent></sdt>",
    )
    assert texts(path) == ["Joined", "Today", "Boxed", "Link"]


def test_an_odf_paragraph_leaves_out_notes_and_deletions(tmp_path):
    note = "<text:note><text:note-citation>1</text:note-citation><text:note-body><text:p>Why</text:p></text:note-body>"
    body = (
        "<text:tracked-changes><text:changed-region><text:p>Gone</text:p></text:changed-region></text:tracked-changes>"
        f'<text:p>\n  Due<text:s text:c="2"/>on{note}</text:note>\n  Friday</text:p>'
    )
    path = odf(tmp_path / "a.odt", "text", body)
    assert (texts(path), texts(path, "asides")) == (["Due  on Friday"], ["Why"])


def test_what_is_refused(tmp_path, monkeypatch):
    def refusal(path):
        with pytest.raises(Unreadable) as raised:
            rows_of(path)
        return str(raised.value)

    monkeypatch.setenv("AFTERACTION_MAX_OFFICE_ROWS", "1000")
    cell = '<table:table-cell office:value-type="float" office:value="1" table:number-columns-repeated="9999"/>'
    assert "OFFICE_ROWS" in refusal(
        ods(tmp_path, f'<table:table-row table:number-rows-repeated="9999">{cell}</table:table-row>')
    )
    assert "OFFICE_CHARACTERS" in refusal(odf(tmp_path / "a", "text", '<text:p><text:s text:c="9999999999"/></text:p>'))
    (tmp_path / "secret").write_text("secret")
    entity = f'<!DOCTYPE a [<!ENTITY e SYSTEM "{(tmp_path / "secret").as_uri()}">]>'
    assert "entities" in refusal(odf(tmp_path / "a", "text", "<text:p>&e;</text:p>", entity))
    assert "entities" in refusal(odf(tmp_path / "a", "spreadsheet", "<table:table>&e;</table:table>", entity))
    assert "encrypted" in refusal(
        rewrite(tmp_path / "a", "META-INF/manifest.xml", lambda _: "<m><encryption-data/></m>")
    )
    (tmp_path / "a").write_bytes(b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1")
    assert "encrypted" in refusal(tmp_path / "a")
    (tmp_path / "a").write_bytes(samples.workbook(tmp_path / "b").read_bytes()[:-40])
    assert "damaged" in refusal(tmp_path / "a")


def test_damage_is_never_a_crash(tmp_path):
    whole = samples.workbook(tmp_path / "a").read_bytes()
    chance = random.Random(1)
    refused = 100
    for _ in range(100):
        damaged = bytearray(whole)
        damaged[chance.randrange(len(whole))] = chance.randrange(256)
        (tmp_path / "a").write_bytes(damaged)
        with suppress(Unreadable):
            rows_of(tmp_path / "a")
            refused -= 1
    assert refused > 30


def test_the_libraries_are_imported_only_to_read():
    code = "import sys, afteraction.pipelines.run; print({'lxml', 'openpyxl'} & sys.modules.keys())"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "set()\n"
