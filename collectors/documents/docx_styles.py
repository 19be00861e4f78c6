"""Word's styles, each with all that it inherits."""

from collections.abc import Sequence

from afteraction.collectors.documents.content import Traits
from afteraction.collectors.documents.package import Element, attributes, is_on, tag_of
from afteraction.collectors.documents.theme import Theme
from afteraction.schemas.document_rows import BLACK

_FLAGS = {"b": "bold", "i": "italic", "u": "underline", "strike": "strike", "vanish": "hidden"}
_OFF = ("0", "false", "off", "none")
_ALIGNMENTS = {"start": "left", "end": "right", "both": "justify", "distribute": "justify"}
_SCRIPTS = {"superscript": "super", "subscript": "sub"}
_HIGHLIGHTS = {
    "yellow": "#FFFF00",
    "green": "#00FF00",
    "cyan": "#00FFFF",
    "magenta": "#FF00FF",
    "blue": "#0000FF",
    "red": "#FF0000",
    "darkBlue": "#000080",
    "darkCyan": "#008080",
    "darkGreen": "#008000",
    "black": "#000000",
    "darkMagenta": "#800080",
    "darkRed": "#800000",
    "darkYellow": "#808000",
    "white": "#FFFFFF",
    "darkGray": "#808080",
    "lightGray": "#C0C0C0",
}
_SINGLE_SPACING_PT = 12
# The regions of a table's style that `tblLook` can turn on: each one's attribute, and its bit in older files' `val`.
_REGIONS = {
    "firstRow": ("firstRow", 0x20),
    "lastRow": ("lastRow", 0x40),
    "firstCol": ("firstColumn", 0x80),
    "lastCol": ("lastColumn", 0x100),
}

# A font, and a paragraph's layout.
Look = tuple[Traits, Traits]


def value_of(holder: Element, path: str) -> str | None:
    """The `val` of the element at a path of plain names, such as `pPr/pStyle`."""
    return attributes(holder.find("{*}" + path.replace("/", "/{*}"))).get("val")


def is_set(holder: Element, tag: str) -> bool:
    return any(attributes(flag).get("val") not in _OFF for flag in holder.iterfind(f"{{*}}{tag}"))


class Styles:
    def __init__(self, root: Element, theme: Theme) -> None:
        self._theme = theme
        self._styles = {attributes(style).get("styleId"): style for style in root.iterfind("{*}style")}
        self._resolved: dict[str | None, Look] = {}
        self._regions: dict[tuple[str | None, str | None], Look] = {}
        self._default_font = self._own_font(root.find("{*}docDefaults/{*}rPrDefault"))
        self._default_layout = _own_layout(root.find("{*}docDefaults/{*}pPrDefault"))
        self._default_id: str | None = "Normal"
        for style_id, style in self._styles.items():
            if attributes(style).get("type") == "paragraph" and is_on(attributes(style).get("default")):
                self._default_id = style_id
            for region in style.iterfind("{*}tblStylePr"):
                self._regions[style_id, attributes(region).get("type")] = self._own_font(region), _own_layout(region)

    def _inherited(self, style_id: str | None) -> Look:
        """The font and the layout that a style sets."""
        if style_id is None or style_id not in self._styles:
            return {}, {}
        if style_id not in self._resolved:
            # A style that is its own ancestor finds this.
            self._resolved[style_id] = {}, {}
            style = self._styles[style_id]
            font, layout = self._inherited(value_of(style, "basedOn"))
            self._resolved[style_id] = font | self._own_font(style), layout | _own_layout(style)
        return self._resolved[style_id]

    def of_table(self, table: Element, regions: Sequence[str]) -> Look:
        """What a table's style gives a cell in these regions, such as `firstRow`. A later region wins."""
        style_id = value_of(table, "tblPr/tblStyle")
        font, layout = self._inherited(style_id)
        for region in regions:
            if _is_turned_on(table, region) and (own := self._regions.get((style_id, region))):
                font, layout = font | own[0], layout | own[1]
        return font, layout

    def of_paragraph(self, paragraph: Element, of_table: Look) -> Look:
        """The font that a paragraph's runs start from, and its own columns."""
        style_id = value_of(paragraph, "pPr/pStyle")
        if style_id is None or style_id not in self._styles:
            style_id = self._default_id
        font, layout = self._inherited(style_id)
        # An id is in the language of the Word that wrote it. A built-in name is English, and may be in lower case.
        name = value_of(self._styles.get(style_id, paragraph), "name") or style_id or "Normal"
        named = {"style": name[:1].upper() + name[1:]}
        table_font, table_layout = of_table
        layout = self._default_layout | table_layout | layout | _own_layout(paragraph)
        return self._default_font | table_font | font, layout | named

    def of_run(self, run: Element, inherited: Traits) -> Traits:
        font, _ = self._inherited(value_of(run, "rPr/rStyle"))
        return inherited | font | self._own_font(run)

    def _own_font(self, holder: Element | None) -> Traits:
        font: Traits = {}
        for setting in () if holder is None else holder.iterfind("{*}rPr/*"):
            tag, written = tag_of(setting), attributes(setting)
            value = written.get("val", "")
            if tag in _FLAGS:
                font[_FLAGS[tag]] = value not in _OFF
            elif tag == "sz":
                font["size"] = _points(value, 2)
            elif tag == "color":
                font["color"] = _color(value) or BLACK
            elif tag == "highlight":
                font["fill"] = _HIGHLIGHTS.get(value)
            elif tag == "shd" and not font.get("fill"):
                font["fill"] = _color(written.get("fill", ""))
            elif tag == "vertAlign":
                # LibreOffice writes `baseline` after a `position`, and that leaves the text where it was moved to.
                font["script"] = _SCRIPTS.get(value, font.get("script"))
            elif tag == "position" and value.strip("-0.pt"):
                font["script"] = "sub" if value.startswith("-") else "super"
            elif tag == "rFonts" and "asciiTheme" in written:
                is_major = written["asciiTheme"].startswith("major")
                font["font"] = self._theme.major_font if is_major else self._theme.minor_font
            elif tag == "rFonts" and "ascii" in written:
                font["font"] = written["ascii"]
        return font


def _is_turned_on(table: Element, region: str) -> bool:
    written = attributes(table.find("{*}tblPr/{*}tblLook"))
    name, bit = _REGIONS[region]
    return is_on(written[name]) if name in written else bool(int(written.get("val", "04A0"), 16) & bit)


def _points(written: str, parts_in_point: int) -> float:
    """The strict format writes a length as `12pt`, and the usual one as a count of parts of a point."""
    return float(written[:-2]) if written.endswith("pt") else float(written) / parts_in_point


def _color(digits: str) -> str | None:
    return None if digits in ("", "auto") else f"#{digits.upper()}"


def _own_layout(holder: Element | None) -> Traits:
    layout: Traits = {}
    for setting in () if holder is None else holder.iterfind("{*}pPr/*"):
        tag, written = tag_of(setting), attributes(setting)
        value = written.get("val", "")
        if tag == "jc":
            layout["align"] = _ALIGNMENTS.get(value, value)
        elif tag == "pageBreakBefore":
            layout["page_break"] = value not in _OFF
        elif tag == "spacing" and "line" in written:
            is_in_lines = written.get("lineRule", "auto") == "auto"
            layout["line_spacing"] = (
                round(_points(written["line"], 20) / _SINGLE_SPACING_PT, 2) if is_in_lines else None
            )
        elif tag == "numPr":
            # With no id, it is a level in the list of the paragraph's style.
            is_listed = len(setting) > 0 and value_of(setting, "numId") != "0"
            layout["list_level"] = int(value_of(setting, "ilvl") or 0) + 1 if is_listed else 0
    return layout
