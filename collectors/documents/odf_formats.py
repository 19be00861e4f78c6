"""Spells OpenDocument's number formats and formulas as Excel does."""

import re
from collections.abc import Mapping

from afteraction.collectors.documents.grid import as_typed
from afteraction.collectors.documents.package import Element, attributes, tag_of

# The short and the long code of each part of a date or time.
_DATE_CODES = {
    "year": ("yy", "yyyy"),
    "month": ("m", "mm"),
    "day": ("d", "dd"),
    "day-of-week": ("ddd", "dddd"),
    "hours": ("h", "hh"),
    "minutes": ("m", "mm"),
    "seconds": ("s", "ss"),
    "am-pm": ("AM/PM", "AM/PM"),
}
_COLOR_CODES = {"#ff0000": "[Red]", "#0000ff": "[Blue]", "#00ff00": "[Green]"}
_MOST_DIGITS = 30
_NAMESPACE = re.compile(r"^[a-z]+:(?==)")
_TOKEN = re.compile(r""""[^"]*"|#[A-Z/0]+!|\[((?:'[^']*'|[^\]'\[])*)\]|[;|~!]""")
_SEPARATORS = {";": ",", "|": ";", "~": ",", "!": " "}
_CORNER = re.compile(r"((?:'[^']*'|[^.:'])*)\.([^:]*)")


def format_code(name: str, styles: Mapping[str, Element]) -> str:
    """The code of a number style. Its sections for other signs are styles of their own, and come first."""
    if name not in styles:
        return "General"
    others = [attributes(rule).get("apply-style-name", "") for rule in styles[name].iterfind("{*}map")]
    sections = [_section(styles[section]) for section in (*others[:3], name) if section in styles]
    code = ";".join(sections)
    return "General" if code in ("", "TRUE;TRUE;FALSE") else code


def _section(style: Element) -> str:
    codes = [_code(part) for part in style]
    if attributes(style).get("truncate-on-overflow") == "false" and codes:
        codes[0] = f"[{codes[0]}]"
    return "".join(codes)


def _code(part: Element) -> str:
    tag, written = tag_of(part), attributes(part)
    decimals = _decimals(written)
    if tag in _DATE_CODES:
        code = _DATE_CODES[tag][written.get("style") == "long"]
        return ("mm" if written.get("textual") == "true" else "") + code + decimals
    if tag == "number" and "decimal-places" not in written:
        return "General"
    if tag in ("number", "scientific-number"):
        digits = _zeros(written.get("min-integer-digits", "0")) or "#"
        if written.get("grouping") == "true":
            digits = digits.rjust(4, "#")
            digits = f"{digits[:-3]},{digits[-3:]}"
        exponent = f"E+{_zeros(written.get('min-exponent-digits', '2'))}" if tag == "scientific-number" else ""
        return digits + decimals + exponent
    if tag == "text-properties":
        return _COLOR_CODES.get(written.get("color", ""), "")
    return {"text-content": "@", "fraction": "# ?/?"}.get(tag) or part.text or ""


def _zeros(count: str) -> str:
    return "0" * min(int(count), _MOST_DIGITS)


def _decimals(written: Mapping[str, str]) -> str:
    most = written.get("decimal-places", "0")
    digits = _zeros(written.get("min-decimal-places", most)).ljust(len(_zeros(most)), "#")
    return digits and f".{digits}"


def excel_formula(stored: str) -> str | None:
    """Turns `of:=SUM([$Stock.B1:.B2];1)` into `=SUM(Stock!B1:B2,1)`."""
    formula = _NAMESPACE.sub("", stored)
    if not stored.startswith("msoxl:"):
        formula = _TOKEN.sub(_excel_token, formula)
    return as_typed(formula if formula.startswith("=") else f"={formula}")


def _excel_token(token: re.Match[str]) -> str:
    if token[1] is None:
        return _SEPARATORS.get(token[0], token[0])
    corners = _CORNER.findall(token[1])
    if not corners:
        return token[1]
    sheets = dict.fromkeys(sheet.removeprefix("$") for sheet, _ in corners if sheet)
    cells = ":".join(cell for _, cell in corners)
    return f"{':'.join(sheets)}!{cells}" if sheets else cells
