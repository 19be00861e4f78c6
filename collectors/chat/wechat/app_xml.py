"""Reads the XML in WeChat's app messages: files, quoted replies, links and merged chat records.

WeChat publishes no format. Field names follow https://github.com/sjzar/chatlog (internal/model/mediamessage.go).
"""

from typing import NoReturn
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from afteraction.schemas import limits

# The items of a record are numbered unlike messages.
_TEXT_ITEM = "1"
_ITEM_LABELS = {
    "2": "[image]",
    "3": "[voice]",
    "4": "[video]",
    "5": "[link]",
    "6": "[location]",
    "8": "[file]",
    "17": "[record]",
    "37": "[sticker]",
}
_TITLED_ITEMS = ("5", "8")
# WeChat writes control characters that XML forbids. They pass the parser as private-use characters.
_HIDDEN = {code: 0x10FF00 + code for code in range(32) if chr(code) not in "\t\n\r"}
_RESTORED = {hidden: code for code, hidden in _HIDDEN.items()}


class _Builder:
    """Builds the tree, and refuses one that is nested too deeply."""

    def __init__(self) -> None:
        self.tree = TreeBuilder()
        self._levels_left = limits.NESTING.value

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self._levels_left -= 1
        if self._levels_left < 0:
            raise ValueError(limits.NESTING.exceeded("its XML"))
        self.tree.start(tag, attributes)

    def end(self, tag: str) -> None:
        self._levels_left += 1
        self.tree.end(tag)

    def data(self, text: str) -> None:
        self.tree.data(text.translate(_RESTORED))


def _refuse_doctype(*_: object) -> NoReturn:
    raise ValueError("its XML has a DOCTYPE, whose entities are never expanded")


def parse(text: str) -> Element:
    """Gives the root element. Raises ValueError."""
    builder = _Builder()
    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartDoctypeDeclHandler = _refuse_doctype
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.CharacterDataHandler = builder.data
    try:
        parser.Parse(text.strip("\0\ufeff \t\r\n").translate(_HIDDEN), True)
    except expat.ExpatError as error:
        raise ValueError(f"its XML is damaged ({error})") from None
    return builder.tree.close()


def app_message(text: str) -> Element:
    """Gives the `appmsg` element. Raises ValueError."""
    root = parse(text)
    app = root if root.tag == "appmsg" else root.find("appmsg")
    if app is None:
        raise ValueError("its XML has no appmsg")
    return app


def number(element: Element, path: str) -> int | None:
    text = (element.findtext(path) or "").strip()
    return int(text) if text.isascii() and text.isdecimal() and len(text) <= 18 else None


def record_items(app: Element) -> list[str]:
    """Lists every item of a merged record, in order. `des` is only a preview, and is never used. Raises ValueError."""
    holder = app.find("recorditem")
    if holder is None:
        raise ValueError("the record has no recorditem")
    # The record is a second document, as CDATA or escaped text.
    listing = (holder[0] if len(holder) else parse(holder.text or "")).find("datalist")
    if listing is None:
        raise ValueError("the record has no datalist")
    items = [_item(item) for item in listing.findall("dataitem")]
    count = listing.get("count", "")
    if count.isdecimal() and int(count) > len(items):
        raise ValueError(f"the record holds only {len(items)} of its {count} items")
    return items


def _item(item: Element) -> str:
    """Gives an item's text, or a label such as `[image]`."""
    datatype = (item.get("datatype") or item.findtext("datatype") or "").strip()
    if datatype == _TEXT_ITEM and (text := item.findtext("datadesc")) is not None:
        return text
    if datatype in (_TEXT_ITEM, ""):
        raise ValueError("an item of the record has no type, or no text")
    label = _ITEM_LABELS.get(datatype, "[other]")
    title = item.findtext("datatitle") if datatype in _TITLED_ITEMS else None
    return f"{label} {title}" if title else label
