"""The colours and fonts that an Office file names through its theme."""

import colorsys

from afteraction.collectors.documents.package import Element, attributes, tag_of

_EMU_PER_MM = 36_000
_USUAL_NAMES = {"tx1": "dk1", "bg1": "lt1", "tx2": "dk2", "bg2": "lt2"}
_WHOLE = 100_000
# Colours are mixed as light. This is the curve with which LibreOffice does it.
_GAMMA = 2.3


def millimetres(emu: float | str) -> float:
    return round(float(emu) / _EMU_PER_MM, 1)


def share_of(written: str) -> float:
    """A percentage as a share of 1. The strict format writes `75%`, and the usual one `75000`."""
    return float(written[:-1]) / 100 if written.endswith("%") else float(written) / _WHOLE


def relit(color: str, factor: float, offset: float) -> str:
    """A colour whose lightness is multiplied, and then added to."""
    if (factor, offset) == (1, 0):
        return color
    hue, lightness, saturation = colorsys.rgb_to_hls(*(part / 255 for part in bytes.fromhex(color[1:])))
    parts = colorsys.hls_to_rgb(hue, min(1, max(0, lightness * factor + offset)), saturation)
    return "#" + bytes(round(part * 255) for part in parts).hex().upper()


def _mixed(color: str, share: float, light: float) -> str:
    """A share of a colour, with white or black for the rest."""
    parts = [(part / 255) ** _GAMMA * share + light * (1 - share) for part in bytes.fromhex(color[1:])]
    return "#" + bytes(int(min(1, max(0, part)) ** (1 / _GAMMA) * 255) for part in parts).hex().upper()


class Theme:
    def __init__(self, root: Element, color_map: Element | None = None) -> None:
        self._names = _USUAL_NAMES | attributes(color_map)
        self._colors = {}
        for color in root.iterfind("{*}themeElements/{*}clrScheme/*"):
            written = attributes(color.find("*"))
            self._colors[tag_of(color)] = "#" + written.get("lastClr", written.get("val", "")).upper()
        self.major_font = attributes(root.find(".//{*}majorFont/{*}latin")).get("typeface")
        self.minor_font = attributes(root.find(".//{*}minorFont/{*}latin")).get("typeface")

    def color(self, name: str) -> str | None:
        return self._colors.get(self._names.get(name, name))

    def color_in(self, holder: Element | None) -> str | None:
        """The colour in an element of a drawing, such as `solidFill`."""
        choice = None if holder is None else holder.find("*")
        return None if choice is None else self.color_of(choice)

    def color_of(self, choice: Element) -> str | None:
        if tag_of(choice) == "schemeClr":
            color = self.color(choice.get("val", ""))
        else:
            digits = choice.get("val") if tag_of(choice) == "srgbClr" else choice.get("lastClr")
            color = digits and f"#{digits.upper()}"
        changes = {tag_of(change): change.get("val", "0") for change in choice}
        if not color or changes.keys() - {"lumMod", "lumOff", "tint", "shade", "alpha"}:
            return None
        if "tint" in changes:
            color = _mixed(color, share_of(changes["tint"]), light=1)
        if "shade" in changes:
            color = _mixed(color, share_of(changes["shade"]), light=0)
        return relit(color, share_of(changes.get("lumMod", "100%")), share_of(changes.get("lumOff", "0%")))
