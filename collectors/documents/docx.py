"""Word documents (ECMA-376, WordprocessingML).

python-docx passes over tracked insertions, content controls, text boxes and notes, and repeats merged cells. Text
that is passed over would pay an agent that changed it, so the XML is walked here.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from afteraction.collectors.documents.content import Content, Span, Traits, text_of
from afteraction.collectors.documents.docx_styles import Look, Styles, is_set, value_of
from afteraction.collectors.documents.package import Element, Package, attributes, tag_of
from afteraction.collectors.documents.theme import Theme, millimetres
from afteraction.schemas.document_rows import AsideKind

_DELETED = ("del", "moveFrom")
# Deleted text, a drawing's second spelling for older programs, a phonetic guide, and properties.
_NOT_CONTENT = (*_DELETED, "Fallback", "rt", "pPr", "rPr", "sdtPr")
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "\u2011", "softHyphen": "\u00ad"}
_PAGE_FIELDS = {"PAGE": "{page}", "NUMPAGES": "{pages}"}
_NOTES: dict[str, AsideKind] = {
    "footnoteReference": "footnote",
    "endnoteReference": "endnote",
    "commentReference": "comment",
}
_DRAWINGS = ("drawing", "pict", "object")
_TRACKED = ("ins", "del", "moveFrom", "moveTo", "rPrChange", "pPrChange")


def read(package: Package, content: Content) -> None:
    part = package.related("", "officeDocument")
    root = package.required_xml(part)
    reader = _Reader(package, part, content)
    for body in root.iterfind("{*}body"):
        reader.read_blocks(body, {}, in_body=True)
    reader.read_margins(root)
    for change in root.iter(*(f"{{*}}{tag}" for tag in _TRACKED)):
        content.unread("tracked change", "", change)


def _standing(holder: Element, *tags: str) -> Iterator[Element]:
    """The outermost elements of these names that stand once changes are accepted, through any wrappers."""
    for child in holder:
        if tag_of(child) in tags:
            yield child
        elif tag_of(child) not in _NOT_CONTENT:
            yield from _standing(child, *tags)


def _shown_margins(root: Element, kind: AsideKind, *, has_even: bool) -> list[str]:
    """The ids of the headers or footers in use. Word keeps one for first or even pages after it is turned off."""
    shown = []
    # A section has the one before's, until it names its own.
    ids: dict[str, str] = {}
    for section in root.iter("{*}sectPr"):
        for reference in map(attributes, section.iterfind(f"{{*}}{kind}Reference")):
            pages = reference.get("type")
            ids[pages if pages in ("even", "first") else "default"] = reference["id"]
        is_shown = {"default": True, "even": has_even, "first": is_set(section, "titlePg")}
        shown += [ids[pages] for pages in is_shown if is_shown[pages] and pages in ids]
    return shown


@dataclass
class _Field:
    """A field that has begun. Its instruction comes first, and then the result that a reader sees."""

    instruction: str = ""
    shows_result: bool = False

    @property
    def stand_in(self) -> str | None:
        return _PAGE_FIELDS.get(self.instruction.strip().partition(" ")[0].upper())

    @property
    def link(self) -> str | None:
        name, _, rest = self.instruction.strip().partition(" ")
        if name != "HYPERLINK" or '"' not in rest:
            return None
        return ("#" if rest.lstrip().startswith("\\l") else "") + rest.split('"')[1]


@dataclass
class _Line:
    """A paragraph's text, and the notes and drawings that are anchored in it."""

    spans: list[Span] = field(default_factory=list)
    anchored: list[Element] = field(default_factory=list)
    breaks_before: bool = False
    breaks_after: bool = False


class _Reader:
    def __init__(self, package: Package, part: str, content: Content) -> None:
        self._package = package
        self._content = content
        self._relations = package.relations(part)
        theme = Theme(package.xml(package.related(part, "theme")))
        self._styles = Styles(package.xml(package.related(part, "styles")), theme)
        self._settings = package.xml(package.related(part, "settings"))
        self._notes: dict[tuple[str, str | None], Element] = {}
        for kind in _NOTES.values():
            for note in package.xml(package.related(part, f"{kind}s")):
                self._notes[kind, attributes(note).get("id")] = note
        # A field, such as a table of contents, can run through many paragraphs.
        self._fields: list[_Field] = []

    def read_blocks(
        self, holder: Element, columns: Traits, *, in_body: bool = False, of_table: Look = ({}, {})
    ) -> None:
        line = _Line()
        blocks = list(_standing(holder, "p", "tbl", "altChunk"))
        for block, following in zip(blocks, [*blocks[1:], holder], strict=False):
            if tag_of(block) == "tbl":
                self._read_table(block)
            elif tag_of(block) == "altChunk":
                self._content.unread("object", "", block)
            else:
                font, layout = self._styles.of_paragraph(block, of_table)
                self._read_inline(block, font, line)
                # A paragraph whose end was deleted runs on into the next.
                is_end_deleted = any(tag_of(mark) in _DELETED for mark in block.iterfind("{*}pPr/{*}rPr/*"))
                if not (is_end_deleted and tag_of(following) == "p"):
                    self._end_paragraph(line, layout | columns, in_body=in_body)
                    line = _Line()

    def _end_paragraph(self, line: _Line, layout: Traits, *, in_body: bool) -> None:
        if line.breaks_before:
            layout = layout | {"page_break": True}
        self._content.paragraph(line.spans, layout, in_body=in_body)
        if line.breaks_after:
            self._content.break_page()
        for anchored in line.anchored:
            if kind := _NOTES.get(tag_of(anchored)):
                note = self._notes.pop((kind, attributes(anchored).get("id")), None)
                self._content.aside(kind, "", () if note is None else map(str.strip, self._lines_in(note)))
            else:
                self._read_drawing(anchored)

    def _read_inline(self, holder: Element, font: Traits, line: _Line) -> None:
        for child in _standing(holder, "r", "hyperlink", "fldSimple", "oMath"):
            tag, written = tag_of(child), attributes(child)
            if tag == "r":
                self._read_run(child, self._styles.of_run(child, font), line)
            elif tag == "oMath":
                self._content.unread("object", "", child)
            elif tag == "hyperlink":
                target = self._relations[written["id"]].target if written.get("id") in self._relations else ""
                anchor = f"#{written['anchor']}" if "anchor" in written else ""
                self._read_inline(child, font | {"link": target + anchor}, line)
            else:
                self._fields.append(_Field(written.get("instr", ""), shows_result=True))
                self._read_inline(child, font, line)
                self._end_field(font, line)

    def _read_run(self, run: Element, font: Traits, line: _Line) -> None:
        for child in _standing(run, "t", "sym", "symEx", "fldChar", "instrText", *_CHARACTERS, *_NOTES, *_DRAWINGS):
            tag, written = tag_of(child), attributes(child)
            if tag == "fldChar":
                self._mark_field(written.get("fldCharType"), font, line)
            elif tag == "instrText":
                for current in self._fields[-1:]:
                    current.instruction += child.text or ""
            elif tag in _NOTES or tag in _DRAWINGS:
                line.anchored.append(child)
            elif tag == "br" and written.get("type") == "page":
                line.breaks_after |= bool(line.spans)
                line.breaks_before |= not line.spans
            elif tag in ("sym", "symEx"):
                # Word stores a typed emoji as `symEx`.
                self._add(chr(int(written["char"], 16)).encode(errors="replace").decode(), font, line)
            else:
                self._add(_CHARACTERS.get(tag) or child.text or "", font, line)

    def _add(self, text: str, font: Traits, line: _Line) -> None:
        self._content.spend(characters=len(self._fields))
        for current in self._fields:
            if not current.shows_result or current.stand_in:
                return
            if current.link:
                font = font | {"link": current.link}
        if text:
            line.spans.append(Span(text, font))

    def _mark_field(self, mark: str | None, font: Traits, line: _Line) -> None:
        if mark == "begin":
            self._fields.append(_Field())
        elif mark == "separate" and self._fields:
            self._fields[-1].shows_result = True
        elif mark == "end":
            self._end_field(font, line)

    def _end_field(self, font: Traits, line: _Line) -> None:
        if self._fields:
            self._add(self._fields.pop().stand_in or "", font, line)

    def _read_table(self, table: Element) -> None:
        index = self._content.next_number("table")
        rows = [row for row in _standing(table, "tr") if row.find("{*}trPr/{*}del") is None]
        self._content.shape("table", row_count=len(rows), column_count=len(table.findall("{*}tblGrid/{*}gridCol")))
        for row_index, row in enumerate(rows, 1):
            column_index = 1 + int(value_of(row, "trPr/gridBefore") or 0)
            cells = list(_standing(row, "tc"))
            for cell in cells:
                merges = [*cell.iterfind("{*}tcPr/{*}vMerge"), *cell.iterfind("{*}tcPr/{*}hMerge")]
                if all(attributes(merge).get("val") == "restart" for merge in merges):
                    edges = {"firstCol": cells[0], "lastCol": cells[-1], "firstRow": rows[0], "lastRow": rows[-1]}
                    regions = [region for region, edge in edges.items() if edge in (cell, row)]
                    place = {"table_index": index, "row_index": row_index, "column_index": column_index}
                    self.read_blocks(cell, place, of_table=self._styles.of_table(table, regions))
                column_index += int(value_of(cell, "tcPr/gridSpan") or 1)

    def _read_drawing(self, drawing: Element) -> None:
        extent = attributes(drawing.find("*/{*}extent"))
        box = {"width": millimetres(extent["cx"]), "height": millimetres(extent["cy"])} if extent else {}
        inner = list(_standing(drawing, "txbxContent", "blip", "imagedata"))
        for element in inner:
            if tag_of(element) == "txbxContent":
                text = "\n".join(line for line in self._lines_in(element) if line.strip())
                self._content.shape("shape", text=text, **box)
                self.read_blocks(element, {})
            else:
                relation = self._relations.get(attributes(element).get("embed") or attributes(element).get("id", ""))
                self._content.shape("picture", image=relation and self._package.sha256(relation.target), **box)
        if not inner:
            self._content.shape("shape" if drawing.find(".//{*}chart") is None else "object", **box)

    def _lines_in(self, holder: Element) -> list[str]:
        lines = []
        for paragraph in _standing(holder, "p"):
            line = _Line()
            self._read_inline(paragraph, {}, line)
            lines.append(text_of(line.spans))
            for anchored in line.anchored:
                lines += self._lines_in(anchored)
        return lines

    def _first_alignment(self, margin: Element) -> str:
        for paragraph in margin.iter("{*}p"):
            has_field = paragraph.find("{*}fldSimple") is not None
            if has_field or "".join(map(str, paragraph.itertext())).strip():
                _, layout = self._styles.of_paragraph(paragraph, ({}, {}))
                return str(layout.get("align", "left"))
        return "left"

    def read_margins(self, root: Element) -> None:
        """Reads the headers and footers that sections show."""
        self._fields.clear()
        kinds: tuple[AsideKind, ...] = ("header", "footer")
        for kind in kinds:
            ids = _shown_margins(root, kind, has_even=is_set(self._settings, "evenAndOddHeaders"))
            for part in dict.fromkeys(self._relations[relation_id].target for relation_id in ids):
                margin = self._package.required_xml(part)
                self._content.aside(kind, "", self._lines_in(margin), self._first_alignment(margin))
                for relation in self._package.relations(part).values():
                    if relation.kind == "image" and self._package.has(relation.target):
                        self._content.unread("picture", "", self._package.read(relation.target))
