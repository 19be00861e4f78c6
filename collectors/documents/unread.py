"""Lists the parts of a package that no reader opens, each with the sheet or slide that shows it."""

from lxml import etree

from afteraction.collectors.documents import summaries
from afteraction.collectors.documents.content import Content, Showing
from afteraction.collectors.documents.package import Element, Package

# What the names of parts that no reader opens hold, in lower case.
_UNREAD = {
    "vbaproject.bin": "macro",
    "macrosheets/": "macro",
    "scripts/": "macro",
    "basic/": "macro",
    "/charts/chart": "chart",
    "/pivottables/": "pivot table",
    "/externallinks/": "external link",
    "/connections.xml": "external link",
    "/diagrams/data": "diagram",
    "/embeddings/": "object",
    "/activex/": "control",
    "/ctrlprops/": "control",
    "xl/media/": "picture",
    "xl/tables/": "table",
    "ppt/comments/": "comment",
}
# Relationships, and the lists of Basic libraries that LibreOffice writes even where there is no macro.
_BOOKKEEPING = ("/", ".rels", "script-lc.xml", "script-lb.xml")


def list_unread(package: Package, content: Content) -> None:
    charts = [name for name in package.names() if "/charts/chart" in name and name.endswith(".xml")]
    # A chart's own workbook repeats the values in its summary, and LibreOffice drops it.
    charts_workbooks = {package.related(chart, "package").lower() for chart in charts}
    for name in package.names():
        kind = next((kind for mark, kind in _UNREAD.items() if mark in name), None)
        if not kind or name.endswith(_BOOKKEEPING) or name in charts_workbooks:
            continue
        for place, position in content.showings.get(name, [Showing("")]):
            stored, summary = package.read(name), None
            if kind == "chart" and name.endswith(".xml"):
                chart = package.xml(name)
                summary = summaries.of_office_chart(chart, is_in_workbook=name.startswith("xl/"))
                stored = _steady_form(chart, is_in_workbook=name.startswith("xl/"))
            elif kind == "table":
                summary = package.xml(name).get("ref")
            content.unread(kind, place, stored + position.encode(), summary)


def _steady_form(chart: Element, *, is_in_workbook: bool) -> bytes:
    """A chart without its axes' ids, which each save draws by lot, and without its copy of a workbook's cells."""
    etree.strip_elements(chart, "{*}axId", "{*}crossAx")
    if is_in_workbook:
        etree.strip_elements(chart, "{*}numCache", "{*}strCache", "{*}multiLvlStrCache")
    return bytes(etree.tostring(chart))
