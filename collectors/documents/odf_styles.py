"""OpenDocument's styles, each with all that it inherits."""

import re
from collections.abc import Iterable

from afteraction.collectors.documents.content import Traits
from afteraction.collectors.documents.grid import SIDES
from afteraction.collectors.documents.odf_formats import format_code
from afteraction.collectors.documents.package import Element, attributes, tag_of
from afteraction.schemas.document_rows import BLACK

_MM_PER_UNIT = {"mm": 1, "cm": 10, "in": 25.4, "pt": 25.4 / 72, "pc": 25.4 / 6, "px": 25.4 / 96}
_ALIGNMENTS = {"start": "left", "end": "right"}
_NAMES_IN_WORD = {"Standard": "Normal", "Text body": "Body Text", "Quotations": "Quote"}
_BOLD_WEIGHTS = ("bold", "600", "700", "800", "900")

# A style's attributes. Each is named after its group too, as in `text.color` or `table-cell.background-color`.
Properties = dict[str, str]


def millimetres(length: str | None) -> float | None:
    if not length or length[-2:] not in _MM_PER_UNIT:
        return None
    return round(float(length[:-2]) * _MM_PER_UNIT[length[-2:]], 1)


def color_of(written: str | None) -> str | None:
    return written.upper() if written and written.startswith("#") else None


class Styles:
    def __init__(self) -> None:
        self._styles: dict[tuple[str, str], Element] = {}
        self._automatic: set[tuple[str, str]] = set()
        self._resolved: dict[tuple[str, str], Properties] = {}
        self._fonts: dict[str, str] = {}
        self._number_styles: dict[str, Element] = {}

    def learn(self, groups: Iterable[Element]) -> None:
        """Takes the styles in those of these elements that hold any. They replace others of the same name."""
        self._resolved.clear()
        for group in groups:
            for style in group if tag_of(group) in ("styles", "automatic-styles", "font-face-decls") else ():
                written = attributes(style)
                name = written.get("name", "")
                if tag_of(style) == "font-face":
                    self._fonts[name] = written.get("font-family", name)
                elif "family" in written:
                    self._styles[written["family"], name] = style
                    if tag_of(group) == "automatic-styles":
                        self._automatic.add((written["family"], name))
                else:
                    self._number_styles[name] = style

    def of(self, family: str, name: str | None) -> Properties:
        """A style over its ancestors, without the family's defaults."""
        key = (family, name or "")
        if not name or key not in self._styles:
            return {}
        if key not in self._resolved:
            # A style that is its own ancestor finds this.
            self._resolved[key] = {}
            parent = attributes(self._styles[key]).get("parent-style-name")
            self._resolved[key] = laid_over(self.of(family, parent), _properties(self._styles[key]))
        return self._resolved[key]

    def with_defaults(self, family: str, name: str | None) -> Properties:
        defaults = self._styles.get((family, ""))
        return laid_over({} if defaults is None else _properties(defaults), self.of(family, name))

    def paragraph_style_name(self, name: str | None) -> str | None:
        """The name that a user sees. Formatting by hand makes an automatic style, whose parent is the chosen one."""
        key = ("paragraph", name or "")
        if key in self._automatic:
            name = attributes(self._styles[key]).get("parent-style-name")
        if not name:
            return None
        shown = attributes(self._styles.get(("paragraph", name))).get("display-name", name.replace("_20_", " "))
        return _NAMES_IN_WORD.get(shown) or shown[:1].upper() + shown[1:]

    def font(self, properties: Properties) -> Traits:
        family = self._fonts.get(name := properties.get("text.font-name", ""), name)
        size = properties.get("text.font-size", "")
        is_automatic = properties.get("text.use-window-font-color") == "true"
        return {
            "bold": properties.get("text.font-weight") in _BOLD_WEIGHTS,
            "italic": properties.get("text.font-style", "normal") != "normal",
            "underline": properties.get("text.text-underline-style", "none") != "none",
            "strike": properties.get("text.text-line-through-style", "none") != "none",
            "font": family.strip("'\"") or None,
            "size": float(size[:-2]) if size.endswith("pt") else None,
            "color": BLACK if is_automatic else color_of(properties.get("text.color", BLACK)),
        }

    def run(self, properties: Properties) -> Traits:
        position = properties.get("text.text-position", "0").partition(" ")[0].rstrip("%")
        script = None
        if position != "0":
            script = "sub" if position == "sub" or position.startswith("-") else "super"
        return self.font(properties) | {
            "fill": color_of(properties.get("text.background-color")),
            "hidden": properties.get("text.display") == "none",
            "script": script,
        }

    def cell(self, name: str | None) -> Traits:
        properties = self.with_defaults("table-cell", name or "Default")
        is_aligned = properties.get("table-cell.text-align-source") != "value-type"
        vertical = properties.get("table-cell.vertical-align", "")
        all_sides = properties.get("table-cell.border", "none")
        sides = [side for side in SIDES if properties.get(f"table-cell.border-{side}", all_sides) != "none"]
        return self.font(properties) | {
            "fill": color_of(properties.get("table-cell.background-color")),
            "number_format": format_code(properties.get("data-style-name", ""), self._number_styles),
            "align": alignment(properties) if is_aligned else None,
            "valign": {"top": "top", "middle": "center"}.get(vertical, "bottom"),
            "wrap": properties.get("table-cell.wrap-option") == "wrap",
            "borders": " ".join(sides),
        }


def alignment(properties: Properties) -> str | None:
    written = properties.get("paragraph.text-align")
    return written and _ALIGNMENTS.get(written, written)


def laid_over(inherited: Properties, own: Properties) -> Properties:
    merged = inherited | own
    size, inherited_size = own.get("text.font-size", ""), inherited.get("text.font-size", "")
    if size.endswith("%") and inherited_size.endswith("pt"):
        merged["text.font-size"] = f"{float(inherited_size[:-2]) * float(size[:-1]) / 100:.1f}pt"
    return merged


def _properties(style: Element) -> Properties:
    properties = {name: value for name, value in attributes(style).items() if name == "data-style-name"}
    for group in style:
        prefix = tag_of(group).removesuffix("-properties")
        for name, value in attributes(group).items():
            properties[f"{prefix}.{name}"] = value
    # Each of these pairs says one thing in two ways, and a style's own way must outrank its parent's other way.
    if "text.font-family" in properties:
        properties.setdefault("text.font-name", re.split(r"[,;]", properties["text.font-family"])[0])
    if "text.color" in properties:
        properties.setdefault("text.use-window-font-color", "false")
    if "paragraph.text-align" in properties:
        properties.setdefault("table-cell.text-align-source", "fix")
    return properties
