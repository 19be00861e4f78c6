"""PowerPoint presentations (ECMA-376, PresentationML)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from afteraction.collectors.documents.content import Content, Span, Traits
from afteraction.collectors.documents.package import Element, Package, attributes, is_on, tag_of
from afteraction.collectors.documents.theme import Theme, millimetres, share_of
from afteraction.schemas.document_rows import Slide

_ROLES = {"title": "Title", "subTitle": "Subtitle", "body": "Outline"}
_MASTER_STYLES = {"title": "titleStyle", "subTitle": "bodyStyle", "body": "bodyStyle"}
_ALIGNMENTS = {"l": "left", "ctr": "center", "r": "right"}
_FLAGS = {"b": "bold", "i": "italic", "u": "underline", "strike": "strike"}
_OFF = ("0", "false", "none", "noStrike")
_DEFAULT_TABLE_STYLE = "{5C22544A-7EE6-4342-B048-85BDC9FD1C3A}"


def read(package: Package, content: Content) -> None:
    part = package.related("", "officeDocument")
    root = package.required_xml(part)
    relations = package.relations(part)
    size = attributes(root.find("{*}sldSz"))
    table_styles = {style.get("styleId", ""): style for style in package.xml(package.related(part, "tableStyles"))}
    shared_xml = cache(package.xml)
    # The order is this list's. The numbers in the parts' names stay as they were when a slide is moved.
    for number, listed in enumerate(root.iterfind("{*}sldIdLst/{*}sldId"), 1):
        slide_part = relations[_relation_id(listed)].target
        slide = package.required_xml(slide_part)
        layout_part = package.related(slide_part, "slideLayout")
        master_part = package.related(layout_part, "slideMaster")
        master = shared_xml(master_part)
        theme = Theme(shared_xml(package.related(master_part, "theme")), master.find("{*}clrMap"))
        content.add(
            Slide,
            f"slide {number}",
            str(number),
            slide=number,
            hidden=slide.get("show") in _OFF,
            background=theme.color_in(slide.find("{*}cSld/{*}bg/{*}bgPr/{*}solidFill")),
            width=millimetres(size.get("cx", 0)),
            height=millimetres(size.get("cy", 0)),
        )
        targets = {name: relation.target for name, relation in package.relations(slide_part).items()}
        for target in targets.values():
            content.show(target, str(number))
        for equation in slide.iter("{*}oMath"):
            content.unread("object", str(number), equation)
        reader = _SlideReader(
            package, content, number, targets, root, shared_xml(layout_part), master, theme, table_styles
        )
        for tree in slide.iterfind("{*}cSld/{*}spTree"):
            reader.read_shapes(tree, _Scale())
        for shape in package.xml(package.related(slide_part, "notesSlide")).iter("{*}sp"):
            if _role(shape) in ("body", None):
                content.aside("notes", str(number), _lines_in(shape))
        for effect in slide.iter("{*}transition", "{*}timing"):
            if len(effect) and (tag_of(effect) == "transition" or effect.find(".//{*}spTgt") is not None):
                content.unread("animation", str(number), effect)


def _relation_id(element: Element) -> str:
    """The `id` that has a namespace. A slide has a plain one too."""
    return {str(name).endswith("}id"): str(value) for name, value in element.items()}[True]


def _placeholder(shape: Element) -> Element | None:
    return shape.find("*/{*}nvPr/{*}ph")


def _role(shape: Element) -> str | None:
    """What a placeholder is for, or None for any other shape."""
    placeholder = _placeholder(shape)
    if placeholder is None:
        return None
    kind = placeholder.get("type", "body")
    return {"ctrTitle": "title", "obj": "body"}.get(kind, kind)


def _pieces(paragraph: Element) -> list[tuple[str, Element]]:
    """The text of each run, field and line break."""
    pieces = []
    for piece in paragraph.iterchildren("{*}r", "{*}fld", "{*}br"):
        text = "\n" if tag_of(piece) == "br" else piece.findtext("{*}t") or ""
        pieces.append(("{page}" if piece.get("type") == "slidenum" else text, piece))
    return pieces


def _lines_in(shape: Element) -> list[str]:
    lines = ["".join(text for text, _ in _pieces(paragraph)) for paragraph in shape.iterfind("{*}txBody/{*}p")]
    return [line for line in lines if line.strip()]


def _fitted(lineage: Sequence[Element]) -> str:
    fits, wraps = False, True
    for body in (body for shape in lineage for body in shape.iterfind("{*}txBody/{*}bodyPr")):
        for fit in body.iterchildren("{*}spAutoFit", "{*}normAutofit", "{*}noAutofit"):
            fits = tag_of(fit) == "spAutoFit"
        if "wrap" in body.attrib:
            wraps = body.get("wrap") != "none"
    if not fits:
        return ""
    return "height" if wraps else "width height"


def _pair(transform: Element, tag: str) -> tuple[float, float]:
    written = attributes(transform.find(f"{{*}}{tag}"))
    return float(written.get("x", written.get("cx", 0))), float(written.get("y", written.get("cy", 0)))


@dataclass(frozen=True)
class _Scale:
    """Turns a group's own coordinates into the slide's."""

    left: float = 0
    top: float = 0
    across: float = 1
    down: float = 1

    def box(self, transform: Element) -> Traits:
        (x, y), (width, height) = _pair(transform, "off"), _pair(transform, "ext")
        return {
            "x": millimetres(self.left + x * self.across),
            "y": millimetres(self.top + y * self.down),
            "width": millimetres(width * self.across),
            "height": millimetres(height * self.down),
        }

    def inside(self, transform: Element | None) -> "_Scale":
        if transform is None or not all(_pair(transform, "chExt")):
            return self
        (x, y), (width, height) = _pair(transform, "off"), _pair(transform, "ext")
        (inner_x, inner_y), (inner_width, inner_height) = _pair(transform, "chOff"), _pair(transform, "chExt")
        across, down = self.across * width / inner_width, self.down * height / inner_height
        left, top = self.left + x * self.across, self.top + y * self.down
        return _Scale(left - inner_x * across, top - inner_y * down, across, down)


@dataclass(frozen=True)
class _SlideReader:
    package: Package
    content: Content
    number: int
    targets: dict[str, str]
    presentation: Element
    layout: Element
    master: Element
    theme: Theme
    table_styles: dict[str, Element]

    def read_shapes(self, group: Element, scale: _Scale) -> None:
        for shape in group:
            tag = tag_of(shape)
            if tag == "grpSp":
                self.read_shapes(shape, scale.inside(shape.find("{*}grpSpPr/{*}xfrm")))
            elif tag == "AlternateContent" and len(shape):
                self.read_shapes(shape[0], scale)
            elif tag in ("sp", "cxnSp", "pic", "graphicFrame", "contentPart"):
                self._read_shape(shape, scale)

    def _lineage(self, shape: Element) -> list[Element]:
        """The placeholders of the master and the layout that a shape inherits from, and then the shape."""
        role = _role(shape)
        if role is None:
            return [shape]
        index = attributes(_placeholder(shape)).get("idx", "0")
        master_role = "body" if role == "subTitle" else role
        of_master = [other for other in self.master.iter("{*}sp") if _role(other) == master_role]
        of_layout = [other for other in self.layout.iter("{*}sp") if _role(other)]
        by_index = [other for other in of_layout if attributes(_placeholder(other)).get("idx", "0") == index]
        by_role = [other for other in of_layout if _role(other) == role]
        candidates = [other for other in by_index if other in by_role] or by_role or by_index
        return [*of_master[:1], *candidates[:1], shape]

    def _read_shape(self, shape: Element, scale: _Scale) -> None:
        lineage = self._lineage(shape)
        box: Traits = {"slide": self.number}
        for ancestor in lineage:
            for transform in (*ancestor.iterfind("{*}spPr/{*}xfrm"), *ancestor.iterfind("{*}xfrm")):
                box |= scale.box(transform)
        table = shape.find(".//{*}tbl")
        lines = _lines_in(shape)
        if table is not None:
            self._read_table(table, box)
        elif tag_of(shape) == "pic":
            target = self.targets.get(attributes(shape.find(".//{*}blip")).get("embed", ""), "")
            self.content.shape("picture", image=self.package.sha256(target), **box)
        elif tag_of(shape) in ("graphicFrame", "contentPart"):
            self.content.shape("object", **box)
        elif lines or _role(shape) is None:
            fill = self.theme.color_in(shape.find("{*}spPr/{*}solidFill"))
            self.content.shape(
                "shape", text="\n".join(lines), fill=fill, fitted=_fitted(lineage) if lines else "", **box
            )
            self._read_text(lineage, {"style": _ROLES.get(_role(shape) or "")}, self._shape_font(shape))

    def _shape_font(self, shape: Element) -> Traits:
        """What a drawn shape's style gives its text, which is white on most."""
        style = shape.find("{*}style/{*}fontRef")
        return {} if style is None or not len(style) else {"color": self.theme.color_in(style)}

    def _read_table(self, table: Element, box: Traits) -> None:
        index = self.content.next_number("table")
        rows = table.findall("{*}tr")
        settings, style_id = attributes(table.find("{*}tblPr")), table.findtext("{*}tblPr/{*}tableStyleId")
        self.content.shape("table", row_count=len(rows), column_count=len(table.findall("{*}tblGrid/*")), **box)
        for row_index, row in enumerate(rows, 1):
            cells = row.findall("{*}tc")
            for column_index, cell in enumerate(cells, 1):
                if not (is_on(cell.get("hMerge")) or is_on(cell.get("vMerge"))):
                    place = {"table_index": index, "row_index": row_index, "column_index": column_index}
                    is_at = {
                        "lastCol": column_index == len(cells),
                        "firstCol": column_index == 1,
                        "lastRow": row_index == len(rows),
                        "firstRow": row_index == 1,
                    }
                    regions = [region for region in is_at if is_at[region] and is_on(settings.get(region))]
                    self._read_text([cell], place, self._table_font(style_id, regions))

    def _table_font(self, style_id: str | None, regions: Sequence[str]) -> Traits:
        """What a table's style gives the text of a cell in these regions. A later region wins."""
        if not style_id:
            return {}
        if style_id not in self.table_styles:
            # A file may name a built-in style without holding it, as python-pptx does with the default one.
            is_default = style_id == _DEFAULT_TABLE_STYLE
            return {"color": self.theme.color("lt1" if regions else "dk1") if is_default else None}
        font: Traits = {}
        for region in ("wholeTbl", *regions):
            for text in self.table_styles[style_id].iterfind(f"{{*}}{region}/{{*}}tcTxStyle"):
                font |= {_FLAGS[flag]: text.get(flag) == "on" for flag in "bi" if text.get(flag, "def") != "def"}
                for color in text.iterchildren("{*}schemeClr", "{*}srgbClr"):
                    font["color"] = self.theme.color_of(color)
        return font

    def _read_text(self, lineage: Sequence[Element], columns: Traits, of_style: Traits) -> None:
        shape = lineage[-1]
        list_styles = self.presentation.findall("{*}defaultTextStyle")
        if master_style := _MASTER_STYLES.get(_role(shape) or ""):
            list_styles += self.master.findall(f"{{*}}txStyles/{{*}}{master_style}")
        for ancestor in lineage:
            list_styles += ancestor.findall("{*}txBody/{*}lstStyle")
        for paragraph in shape.iterfind("{*}txBody/{*}p"):
            level = int(attributes(paragraph.find("{*}pPr")).get("lvl", 0)) + 1
            layout: Traits = {"slide": self.number} | columns
            font: Traits = {}
            for list_style in list_styles:
                for settings in list_style.iterfind(f"{{*}}lvl{abs(level)}pPr"):
                    layout |= _layout(settings, level)
                    font |= self._font(settings.find("{*}defRPr"))
            font |= of_style
            for settings in paragraph.iterfind("{*}pPr"):
                layout |= _layout(settings, level)
            spans = [Span(text, font | self._font(piece.find("{*}rPr"))) for text, piece in _pieces(paragraph)]
            self.content.paragraph(spans, layout)

    def _font(self, settings: Element | None) -> Traits:
        if settings is None:
            return {}
        written = attributes(settings)
        font: Traits = {name: written[flag] not in _OFF for flag, name in _FLAGS.items() if flag in written}
        if "sz" in written:
            font["size"] = int(written["sz"]) / 100
        if raised := share_of(written.get("baseline", "0")):
            font["script"] = "super" if raised > 0 else "sub"
        for child in settings:
            tag = tag_of(child)
            if tag in ("solidFill", "highlight"):
                font["color" if tag == "solidFill" else "fill"] = self.theme.color_in(child)
            elif tag == "latin":
                of_theme = {"+mj-lt": self.theme.major_font, "+mn-lt": self.theme.minor_font}
                font["font"] = of_theme.get(child.get("typeface", ""), child.get("typeface"))
            elif tag == "hlinkClick":
                # A link is drawn so, whatever the run says.
                font |= {"underline": True, "color": self.theme.color("hlink")}
                font["link"] = self.targets.get(attributes(child).get("id", ""))
        return font


def _layout(settings: Element, level: int) -> Traits:
    layout: Traits = {}
    if written := settings.get("algn"):
        layout["align"] = _ALIGNMENTS.get(written, "justify")
    for child in settings:
        if tag_of(child) == "lnSpc":
            share = attributes(child.find("{*}spcPct")).get("val")
            layout["line_spacing"] = round(share_of(share), 2) if share else None
        elif tag_of(child) in ("buNone", "buChar", "buAutoNum", "buBlip"):
            layout["list_level"] = 0 if tag_of(child) == "buNone" else level
    return layout
