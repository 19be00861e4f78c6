"""The cell styles of an Excel workbook."""

from typing import NamedTuple

from openpyxl.styles.colors import COLOR_INDEX
from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format, is_timedelta_format

from afteraction.collectors.documents.content import Traits
from afteraction.collectors.documents.grid import SIDES, plain_format
from afteraction.collectors.documents.package import Element, attributes, is_on, tag_of
from afteraction.collectors.documents.theme import Theme, relit
from afteraction.schemas.document_rows import BLACK

# These go by the reader's locale. 14 and 22 are given as Excel shows them in the US; the rest are East Asian.
_LOCAL_FORMATS = (
    {14: "m/d/yyyy", 22: "m/d/yyyy h:mm"}
    | dict.fromkeys((*range(27, 32), 36, *range(50, 59)), "yyyy/m/d")
    | dict.fromkeys(range(32, 36), "h:mm:ss")
)
_THEME_ORDER = ("lt1", "dk1", "lt2", "dk2", *(f"accent{number}" for number in range(1, 7)), "hlink", "folHlink")
_ALIGNMENTS = {"general": None, "centerContinuous": "center", "distributed": "justify"}


class CellStyle(NamedTuple):
    traits: Traits
    # A number is a date or a time only by its format.
    is_date: bool = False
    is_duration: bool = False


def cell_styles(root: Element, theme: Theme) -> list[CellStyle]:
    """The styles, in the order by which cells name them."""
    palette = _Palette(root, theme)
    fonts = [_font(font, palette) for font in _listed(root, "fonts")]
    fills = [_fill(fill, palette) for fill in _listed(root, "fills")]
    borders = [_borders(border) for border in _listed(root, "borders")]
    codes = BUILTIN_FORMATS | _LOCAL_FORMATS
    for custom in root.iterfind("{*}numFmts/{*}numFmt"):
        # Excel allows no longer code.
        codes[int(custom.attrib["numFmtId"])] = custom.get("formatCode", "")[:255]
    styles = []
    for style in _listed(root, "cellXfs"):
        code = codes.get(int(style.get("numFmtId", 0)), "General")
        traits = {"number_format": plain_format(code)} | _alignment(attributes(style.find("{*}alignment")))
        for listed, name in ((fonts, "fontId"), (fills, "fillId"), (borders, "borderId")):
            if listed:
                traits |= listed[int(style.get(name, 0))]
        styles.append(CellStyle(traits, is_date_format(code), is_timedelta_format(code)))
    return styles or [CellStyle({})]


def _listed(root: Element, name: str) -> list[Element]:
    """The entries of a list. Hancom Office writes some twice: in its own way, and then in the standard one."""
    entries: list[Element] = []
    for entry in root.iterfind(f"{{*}}{name}/*"):
        entries += entry.findall("{*}Fallback/*") if tag_of(entry) == "AlternateContent" else [entry]
    return entries


class _Palette:
    def __init__(self, root: Element, theme: Theme) -> None:
        self._theme = theme
        own = [color.get("rgb", "") for color in root.iterfind("{*}colors/{*}indexedColors/*")]
        self._indexed = own or list(COLOR_INDEX)

    def color(self, element: Element | None) -> str | None:
        written = attributes(element)
        color: str | None = BLACK
        if "rgb" in written:
            color = f"#{written['rgb'][-6:].upper()}"
        elif "theme" in written:
            color = self._theme.color(_THEME_ORDER[int(written["theme"])])
        elif "indexed" in written and int(written["indexed"]) < len(self._indexed):
            color = f"#{self._indexed[int(written['indexed'])][-6:].upper()}"
        tint = float(written.get("tint", 0))
        return color and relit(color, 1 - abs(tint), max(tint, 0))


class RuleLooks:
    """What conditional formats do to a cell, in words."""

    def __init__(self, root: Element, theme: Theme) -> None:
        self._palette = _Palette(root, theme)
        self._formats = {str(index): self._words(own) for index, own in enumerate(root.iterfind("{*}dxfs/{*}dxf"))}

    def of(self, element: Element) -> str:
        """The format that a condition names, or the colour of a scale or a bar. Else nothing."""
        if tag_of(element) == "color":
            return f"color={self._palette.color(element)}"
        return self._formats.get(element.get("dxfId", ""), "")

    def _words(self, differences: Element) -> str:
        words = []
        for font in differences.iterfind("{*}font"):
            traits = _font(font, self._palette)
            words += [name for name, value in traits.items() if value is True]
            if traits["color"] != BLACK:
                words.append(f"color={traits['color']}")
        # Here a plain fill is the background colour, though in a cell's own style it is the foreground.
        for color in differences.iterfind("{*}fill/{*}patternFill/{*}bgColor"):
            words.append(f"fill={self._palette.color(color)}")
        return " ".join(words)


def _font(font: Element, palette: _Palette) -> Traits:
    traits: Traits = {}
    for name, tag in (("bold", "b"), ("italic", "i"), ("underline", "u"), ("strike", "strike")):
        flag = font.find(f"{{*}}{tag}")
        traits[name] = flag is not None and flag.get("val") not in ("0", "false", "none")
    size = attributes(font.find("{*}sz")).get("val")
    traits["size"] = float(size) if size else None
    traits["font"] = attributes(font.find("{*}name")).get("val")
    traits["color"] = palette.color(font.find("{*}color"))
    return traits


def _fill(fill: Element, palette: _Palette) -> Traits:
    pattern = fill.find("{*}patternFill")
    if pattern is None or pattern.get("patternType", "none") == "none":
        return {}
    return {"fill": palette.color(pattern.find("{*}fgColor"))}


def _borders(border: Element) -> Traits:
    sides = [side for side in SIDES if attributes(border.find(f"{{*}}{side}")).get("style", "none") != "none"]
    return {"borders": " ".join(sides)}


def _alignment(written: dict[str, str]) -> Traits:
    horizontal = written.get("horizontal", "general")
    return {
        "align": _ALIGNMENTS.get(horizontal, horizontal),
        "valign": written.get("vertical", "bottom"),
        "wrap": is_on(written.get("wrapText")),
    }
