"""OpenDocument texts and presentations, which are made of the same paragraphs, lists, tables and frames."""

from dataclasses import dataclass, field, replace

from lxml import etree

from afteraction.collectors.documents import summaries
from afteraction.collectors.documents.content import Content, Traits
from afteraction.collectors.documents.odf_boxes import box_of
from afteraction.collectors.documents.odf_spans import Line, is_drawing, lines_in, plain_text
from afteraction.collectors.documents.odf_styles import Properties, Styles, alignment, color_of, laid_over, millimetres
from afteraction.collectors.documents.package import Element, Package, attributes, is_on, tag_of
from afteraction.schemas.document_rows import AsideKind, Slide

# Deleted text, and the templates and declarations from which other text is made.
_NOT_CONTENT = ("tracked-changes", "-source", "-decls", "forms")
_ROLES = {"title": "Title", "subtitle": "Subtitle", "outline": "Outline"}
_ROW_GROUPS = ("table-header-rows", "table-rows", "table-row-group")
_OBJECTS = ("object", "object-ole", "plugin", "applet", "floating-frame")


def read_text(package: Package, content: Content) -> None:
    reader = _Reader(package, content)
    for body in reader.root.iterfind("{*}body/{*}text"):
        reader.read_blocks(body, _Setting(in_body=True))
        for change in body.iterfind("{*}tracked-changes/*"):
            content.unread("tracked change", "", change)
    # The body's automatic styles may have the same names as those of headers and footers.
    common_styles = Styles()
    common_styles.learn(list(reader.common))
    for part in reader.common.iterfind("{*}master-styles/{*}master-page/*"):
        if attributes(part).get("display") == "false":
            continue
        if tag_of(part).startswith(("header", "footer")):
            kind: AsideKind = "header" if tag_of(part).startswith("header") else "footer"
            content.aside(kind, "", lines_in(part, content), _first_alignment(part, common_styles, content))
            for frame in part.iter("{*}frame"):
                list_drawing(frame, "", package, content)


def _first_alignment(margin: Element, styles: Styles, content: Content) -> str:
    for paragraph in margin.iter("{*}p", "{*}h"):
        if plain_text(paragraph, content).strip():
            return alignment(styles.with_defaults("paragraph", attributes(paragraph).get("style-name"))) or "left"
    return "left"


def read_presentation(package: Package, content: Content) -> None:
    reader = _Reader(package, content)
    sizes = _slide_sizes(reader.common)
    for number, page in enumerate(reader.root.iterfind("{*}body/{*}presentation/{*}page"), 1):
        written = attributes(page)
        properties = reader.styles.of("drawing-page", written.get("style-name"))
        content.add(
            Slide,
            f"slide {number}",
            str(number),
            slide=number,
            hidden=properties.get("drawing-page.visibility") == "hidden",
            background=_fill(properties, "drawing-page"),
            **sizes.get(written.get("master-page-name", ""), {}),
        )
        for child in page:
            if is_drawing(child):
                reader.read_drawing(child, _Setting({"slide": number}))
            elif tag_of(child) == "notes":
                for frame in child.iterfind("{*}frame"):
                    if attributes(frame).get("class", "notes") == "notes":
                        content.aside("notes", str(number), lines_in(frame, content))
            elif tag_of(child) == "annotation":
                content.unread("comment", str(number), child)
            elif (
                child.find(".//*[@{urn:oasis:names:tc:opendocument:xmlns:smil-compatible:1.0}targetElement]")
                is not None
            ):
                content.unread("animation", str(number), child)


def _slide_sizes(common: Element) -> dict[str, Traits]:
    """The width and height of slides, by the name of their master."""
    layouts = {}
    for layout in common.iterfind("{*}automatic-styles/{*}page-layout"):
        written = attributes(layout.find("{*}page-layout-properties"))
        size = {side: millimetres(written.get(f"page-{side}")) or 0.0 for side in ("width", "height")}
        layouts[attributes(layout).get("name")] = size
    masters = map(attributes, common.iterfind("{*}master-styles/{*}master-page"))
    return {master["name"]: layouts.get(master.get("page-layout-name"), {}) for master in masters}


def _fill(properties: Properties, group: str) -> str | None:
    return color_of(properties.get(f"{group}.fill-color")) if properties.get(f"{group}.fill") == "solid" else None


def _fitted(properties: Properties) -> str:
    if not is_on(properties.get("graphic.auto-grow-height")):
        return ""
    widens = is_on(properties.get("graphic.auto-grow-width")) or properties.get("graphic.wrap-option") == "no-wrap"
    return "width height" if widens else "height"


def _target(element: Element) -> str:
    return attributes(element).get("href", "").removeprefix("./")


def list_drawing(drawing: Element, place: str, package: Package, content: Content, cell: str = "") -> None:
    """Lists a chart, a picture or another drawing as something that is not read. A cell may be its anchor."""
    inner = next((child for child in drawing if tag_of(child) in (*_OBJECTS, "image")), None)
    position = f"{cell} {box_of(attributes(drawing))}".encode()
    if inner is None:
        content.unread("drawing", place, drawing)
    elif package.has(part := f"{_target(inner).rstrip('/')}/content.xml"):
        root = package.xml(part)
        kind = "object" if root.find("{*}body/{*}chart") is None else "chart"
        summary = summaries.of_open_chart(root)
        if summary:
            # This is a copy of the cells that it shows.
            etree.strip_elements(root, "{*}table")
        content.unread(kind, place, etree.tostring(root) + position, summary)
    else:
        stored = package.read(_target(inner)) if package.has(_target(inner)) else etree.tostring(inner)
        content.unread("picture" if tag_of(inner) == "image" else "object", place, stored + position)


@dataclass(frozen=True)
class _Setting:
    """Where paragraphs stand: the columns that this gives them, and the style of the shape around them."""

    columns: Traits = field(default_factory=dict)
    properties: Properties = field(default_factory=dict)
    in_body: bool = False
    list_level: int = 0


class _Reader:
    def __init__(self, package: Package, content: Content) -> None:
        self._package = package
        self._content = content
        self.common = package.xml("styles.xml")
        self.root = package.required_xml("content.xml")
        self.styles = Styles()
        self.styles.learn([*self.common, *self.root])

    def read_blocks(self, holder: Element, setting: _Setting) -> None:
        for block in holder:
            tag = tag_of(block)
            if tag in ("p", "h"):
                self._read_paragraph(block, setting)
            elif tag == "table":
                self._read_table(block, setting, {})
            elif tag == "list":
                self.read_blocks(block, replace(setting, list_level=setting.list_level + 1))
            elif is_drawing(block):
                self.read_drawing(block, setting)
            elif not tag.endswith(_NOT_CONTENT):
                self.read_blocks(block, setting)

    def _read_paragraph(self, paragraph: Element, setting: _Setting) -> None:
        written = attributes(paragraph)
        name = written.get("style-name")
        layout: Traits = {"list_level": setting.list_level}
        if "slide" in setting.columns:
            properties = laid_over(setting.properties, self.styles.of("paragraph", name))
        else:
            properties = self.styles.with_defaults("paragraph", name or "Standard")
            is_heading = tag_of(paragraph) == "h"
            unnamed = f"Heading {written.get('outline-level', 1)}" if is_heading else "Normal"
            layout["style"] = self.styles.paragraph_style_name(name) or unnamed
        spacing = properties.get("paragraph.line-height", "100%").replace("normal", "100%")
        layout["line_spacing"] = round(float(spacing[:-1]) / 100, 2) if spacing.endswith("%") else None
        layout["align"] = alignment(properties) or "left"
        layout["page_break"] = properties.get("paragraph.break-before") == "page"
        line = Line(self._content, self.styles).read(paragraph, properties)
        self._content.paragraph(line.spans, layout | setting.columns, in_body=setting.in_body)
        if properties.get("paragraph.break-after") == "page":
            self._content.break_page()
        for anchored in line.anchored:
            if is_drawing(anchored):
                self.read_drawing(anchored, setting)
            elif tag_of(anchored) == "annotation":
                self._content.aside("comment", "", lines_in(anchored, self._content))
            else:
                is_endnote = attributes(anchored).get("note-class") == "endnote"
                lines = map(str.strip, lines_in(anchored, self._content))
                self._content.aside("endnote" if is_endnote else "footnote", "", lines)

    def _read_table(self, table: Element, setting: _Setting, box: Traits) -> None:
        index = self._content.next_number("table")
        rows = self._repeated(_rows_of(table), "number-rows-repeated")
        cells = [self._repeated(list(row), "number-columns-repeated") for row in rows]
        self._content.shape("table", row_count=len(rows), column_count=max(map(len, cells), default=0), **box)
        for row_index, row in enumerate(cells, 1):
            for column_index, cell in enumerate(row, 1):
                if tag_of(cell) == "table-cell":
                    place = {"table_index": index, "row_index": row_index, "column_index": column_index}
                    self.read_blocks(cell, _Setting(setting.columns | place, setting.properties))

    def _repeated(self, elements: list[Element], attribute: str) -> list[Element]:
        repeated = []
        for element in elements:
            count = max(1, int(attributes(element).get(attribute, 1)))
            self._content.spend(rows=count if count == 1 else count * sum(1 for _ in element.iter()))
            repeated += [element] * count
        return repeated

    def read_drawing(self, drawing: Element, setting: _Setting) -> None:
        written = attributes(drawing)
        if tag_of(drawing) in ("g", "a"):
            for member in filter(is_drawing, drawing):
                self.read_drawing(member, setting)
            return
        if is_on(written.get("placeholder")):
            return
        slide = setting.columns.get("slide")
        box = box_of(written) | {"slide": slide}
        if not slide:
            box |= {"x": None, "y": None}
        # A frame's later children stand in for its first, as a picture of a table does.
        inner = next(iter(drawing), drawing) if tag_of(drawing) == "frame" else drawing
        if tag_of(inner) == "table":
            self._read_table(inner, replace(setting, properties=self.styles.with_defaults("graphic", "standard")), box)
        elif tag_of(inner) == "image":
            self._content.shape("picture", image=self._package.sha256(_target(inner)), **box)
        elif tag_of(inner) in _OBJECTS:
            self._content.shape("object", **box)
            list_drawing(drawing, str(slide or ""), self._package, self._content)
        else:
            self._read_shape(inner, written, box)

    def _read_shape(self, holder: Element, written: dict[str, str], box: Traits) -> None:
        name = written.get("style-name")
        properties = laid_over(self.styles.with_defaults("graphic", name), self.styles.of("presentation", name))
        text = "\n".join(line for line in lines_in(holder, self._content) if line.strip())
        fitted = _fitted(properties) if text and box["slide"] else ""
        self._content.shape("shape", text=text, fill=_fill(properties, "graphic"), fitted=fitted, **box)
        columns = {"slide": box["slide"], "style": _ROLES.get(written.get("class", ""))} if box["slide"] else {}
        for geometry in holder.findall("{*}enhanced-geometry"):
            holder.remove(geometry)
        self.read_blocks(holder, _Setting(columns, properties))


def _rows_of(holder: Element) -> list[Element]:
    rows = []
    for child in holder:
        if tag_of(child) == "table-row":
            rows.append(child)
        elif tag_of(child) in _ROW_GROUPS:
            rows += _rows_of(child)
    return rows
