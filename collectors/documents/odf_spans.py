"""The text inside one OpenDocument paragraph, which cells, letters and slides all hold alike."""

import re
from dataclasses import dataclass, field

from afteraction.collectors.documents.content import Content, Span, text_of
from afteraction.collectors.documents.odf_styles import Properties, Styles, laid_over
from afteraction.collectors.documents.package import Element, attributes, tag_of

_WHITE_SPACE = re.compile(r"[ \t\r\n]+")
_CHARACTERS = {"tab": "\t", "line-break": "\n", "page-number": "{page}", "page-count": "{pages}"}
# A list's label and a phonetic guide.
_NOT_TEXT = ("number", "ruby-text")
_DRAWING = "{urn:oasis:names:tc:opendocument:xmlns:drawing:1.0}"


def is_drawing(element: Element) -> bool:
    return str(element.tag).startswith(_DRAWING)


@dataclass
class Line:
    """A paragraph's text, and the notes, comments and drawings that are anchored in it."""

    content: Content
    # Without styles, only the text is worked out.
    styles: Styles | None = None
    # Calc writes some of a cell's spaces as they are, and reads them back so.
    keeps_spaces: bool = False
    spans: list[Span] = field(default_factory=list)
    anchored: list[Element] = field(default_factory=list)
    # White space in the XML counts as one space, and as none at the start. Real spaces are elements.
    _is_after_space: bool = True

    def read(self, element: Element, properties: Properties, link: str | None = None) -> "Line":
        font = self.styles.run(properties) | {"link": link} if self.styles else {}
        self._add(element.text, font)
        for child in element:
            tag, written = tag_of(child), attributes(child)
            if is_drawing(child) or tag in ("note", "annotation"):
                self.anchored.append(child)
            elif tag == "s" or tag in _CHARACTERS:
                count = max(0, int(written.get("c", 1)))
                self.content.spend(characters=count)
                self.spans.append(Span(_CHARACTERS.get(tag) or " " * count, font))
                self._is_after_space = False
            elif tag not in _NOT_TEXT:
                own = self.styles.of("text", written.get("style-name")) if self.styles else {}
                self.read(child, laid_over(properties, own), written.get("href", link))
            self._add(child.tail, font)
        return self

    def _add(self, text: str | None, font: dict[str, object]) -> None:
        if text and not self.keeps_spaces:
            text = _WHITE_SPACE.sub(" ", text)
            text = text.removeprefix(" ") if self._is_after_space else text
        if text:
            self.spans.append(Span(text, font))
            self._is_after_space = text.endswith(" ")


def plain_text(paragraph: Element, content: Content, *, keeps_spaces: bool = False) -> str:
    return text_of(Line(content, keeps_spaces=keeps_spaces).read(paragraph, {}).spans)


def lines_in(holder: Element, content: Content) -> list[str]:
    return [plain_text(paragraph, content) for paragraph in holder.iter("{*}p", "{*}h")]
