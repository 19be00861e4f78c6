"""Says in words what a chart or a sheet's rule does, since no two saves store one alike."""

from collections.abc import Iterable
from contextlib import suppress

from afteraction.collectors.documents.package import Element, attributes, is_on, tag_of
from afteraction.collectors.documents.xlsx_styles import RuleLooks

_CHART_TYPES = {"circle": "pie", "filled-radar": "radar"}
# What a condition means. Its other attributes hold messages, and numbers that a program gives out anew.
_SETTINGS = ("type", "operator", "text", "timePeriod", "rank", "percent", "bottom", "iconSet", "colId", "val")
# What Microsoft Office shows in a title that holds no text, and LibreOffice then stores.
_UNTITLED = ("", "Chart Title", "Axis Title")
_USUAL = ("", "0", "false", "between", "equal", "none")


def _chart(types: list[str], data: list[str], labels: list[str], titles: list[str]) -> str | None:
    if not types:
        return None
    words = f"{' and '.join(dict.fromkeys(types))} of {' '.join(data)}"
    if labels:
        words += f" by {' '.join(labels)}"
    return words + "".join(f"; title {title}" for title in sorted(titles) if title not in _UNTITLED)


def _plain_range(cells: str) -> str:
    return cells.replace("$", "").replace("'", "")


def _plain_value(stored: str) -> str:
    with suppress(ValueError):
        return f"{float(stored):.15g}"
    return stored


def _shown(holders: Iterable[Element], *, is_in_workbook: bool) -> list[str]:
    shown = []
    for holder in holders:
        cells = [_plain_range(found.text or "") for found in holder.iter("{*}f")] if is_in_workbook else []
        shown += cells or [_plain_value(found.text or "") for found in holder.iter("{*}v")]
    return shown


def of_office_chart(root: Element, *, is_in_workbook: bool) -> str | None:
    """A workbook's chart is told by the cells that it shows, and any other by its values."""
    types = []
    for plot in root.iterfind("{*}chart/{*}plotArea/*"):
        if not tag_of(plot).endswith("Chart"):
            continue
        name = tag_of(plot).removesuffix("Chart").removesuffix("3D")
        if attributes(plot.find("{*}barDir")).get("val") == "col":
            name = "column"
        is_stacked = attributes(plot.find("{*}grouping")).get("val") in ("stacked", "percentStacked")
        types.append(f"stacked {name}" if is_stacked else name)
    data = _shown(root.iter("{*}val", "{*}yVal"), is_in_workbook=is_in_workbook)
    # Each series repeats the labels.
    labels = _shown(list(root.iter("{*}cat", "{*}xVal"))[:1], is_in_workbook=is_in_workbook)
    titles = ["".join(text.text or "" for text in title.iter("{*}t", "{*}v")) for title in root.iter("{*}title")]
    return _chart(types, data, labels, titles + _automatic_title(root))


def _automatic_title(root: Element) -> list[str]:
    """A lone series gives a chart its name as the title, which LibreOffice then stores as if it were typed."""
    series = list(root.iter("{*}ser"))
    title = root.find("{*}chart/{*}title")
    is_wanted = title is not None or attributes(root.find("{*}chart/{*}autoTitleDeleted")).get("val") == "0"
    if len(series) != 1 or not is_wanted or root.find("{*}chart/{*}title/{*}tx") is not None:
        return []
    return [series[0].findtext("{*}tx//{*}v") or ""]


def _open_range(address: str) -> str:
    """Turns `Stock.B2:Stock.B9` into `Stock!B2:B9`."""
    ends = [end.rpartition(".") for end in address.split(":")]
    return _plain_range(f"{ends[0][0]}!" + ":".join(dict.fromkeys(cell for _, _, cell in ends)))


def of_open_chart(root: Element) -> str | None:
    """The same for OpenDocument, but a chart that holds its own data has no summary."""
    flags = [attributes(properties) for properties in root.iter("{*}chart-properties")]
    is_stacked = any(is_on(own.get("stacked")) or is_on(own.get("percentage")) for own in flags)
    is_lying = any(is_on(own.get("vertical")) for own in flags)
    names = _CHART_TYPES | ({} if is_lying else {"bar": "column"})
    if attributes(root.find("{*}body/{*}chart/{*}chart")).get("class") == "chart:ring":
        names |= {"circle": "doughnut", "ring": "doughnut"}
    types, data = [], []
    for series in map(attributes, root.iter("{*}series")):
        name = series.get("class", "").removeprefix("chart:")
        name = names.get(name, name)
        types.append(f"stacked {name}" if is_stacked else name)
        data.append(_open_range(series.get("values-cell-range-address", "")))
    if any(cells.startswith(("local-table!", "!")) for cells in data):
        return None
    axes = [*root.iter("{*}domain"), *root.iter("{*}categories")]
    labels = [_open_range(attributes(axis).get("cell-range-address", "")) for axis in axes[:1]]
    titles = ["".join(map(str, title.itertext())).strip() for title in root.iter("{*}title")]
    return _chart(types, data, labels, titles)


def of_sheet_rule(rule: Element, looks: RuleLooks) -> str | None:
    """The cells, conditions and looks of a filter, a validation or a conditional format in an Excel workbook."""
    cells = rule.get("sqref") or rule.get("ref")
    if not cells:
        return None
    words = [cells]
    is_between = rule.get("operator", "between") in ("between", "notBetween")
    has_two_bounds = is_between and rule.get("type") not in ("list", "custom")
    # LibreOffice writes a second bound for every validation.
    formulas = ("formula", "formula1", "formula2") if has_two_bounds else ("formula", "formula1")
    # Conditions apply in the order of their priorities, however they are stored.
    rule[:] = sorted(rule, key=lambda condition: int(condition.get("priority", 0)))
    for element in rule.iter("{*}*"):
        words += [f"{name}={element.get(name)}" for name in _SETTINGS if element.get(name, "") not in _USUAL]
        words.append(looks.of(element))
        if element.text and tag_of(element) in formulas:
            words.append(element.text.strip())
    return " ".join(filter(None, words))
