"""Parses untrusted XML into a tree without namespaces, and follows a task's paths through it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from io import StringIO
from xml.parsers import expat

import orjson

from afteraction.collectors.generic.xml_text import masked, unmasked
from afteraction.schemas import limits
from afteraction.schemas.errors import Unreadable
from afteraction.schemas.xml_paths import ANY_TAG, PARENT, Step, parse_field

# `uiautomator dump` prints this, so misspelt, before or after the XML that a command then shows.
_DUMP_NOTICE = rb"(?:UI hier\w+ dumped to: [^\n<]*)?"
_BETWEEN_DOCUMENTS = re.compile(rb"\s*" + _DUMP_NOTICE + rb"\s*")
_AFTER_THE_END = expat.errors.codes[expat.errors.XML_ERROR_JUNK_AFTER_DOC_ELEMENT]
# Android's collections, each with the tags that its members have.
_ANDROID_ARRAYS = ("string-array", "int-array", "long-array", "double-array", "boolean-array")
_MEMBER_TAGS = {"set": ("string", "null")} | dict.fromkeys(_ANDROID_ARRAYS, ("item",))
# Rows inside rows each hold the text below them, which could multiply a file's size by its depth.
_MOST_COPIES_OF_TEXT = 8


@dataclass(eq=False, slots=True)
class Element:
    tag: str
    attributes: dict[str, str]
    parent: "Element | None"
    # Where it starts in the file, as `line:column`.
    place: str
    # Its number among all the elements of the file, and its document's number in the file. Both count from 1.
    position: int
    document: int
    # Where its text, with that of the elements in it, starts and ends in all the text of the file.
    text_start: int = 0
    text_end: int = 0
    children: list["Element"] = field(default_factory=list)


class Tree:
    """The documents of one file. There are several where a command printed one after another."""

    def __init__(self, text: str, name: str) -> None:
        """Raises Unreadable unless all of the text is well-formed XML within the limits."""
        builder = _Builder(name)
        # expat takes the byte order mark of a second document for a fault in the first.
        unmarked = text.replace("\ufeff<?xml", "<?xml")
        self._top = builder.build(masked(unmarked).encode())
        self._text = builder.text.getvalue()
        self._characters_left = _MOST_COPIES_OF_TEXT * limits.DECLARED_CHARACTERS.value
        self._name = name
        self._reached: dict[tuple[Element, tuple[Step, ...]], Element | None] = {}

    def rows(self, steps: Sequence[Step]) -> list[Element]:
        """The elements at a path. Raises Unreadable for another kind of document, which would pass for an empty one."""
        first = steps[0]
        for root in self._top.children:
            if not first.at_any_depth and first.tag not in (ANY_TAG, root.tag):
                remedy = "start the task's `from` with the root element, or with //"
                raise Unreadable(f"{self._name} has the root <{root.tag}>, not <{first.tag}>; {remedy}")
        return _follow(self._top, steps)

    def value(self, element: Element, written: str) -> str | None:
        """A field of a row, or None if the row has none."""
        for path in parse_field(written):
            target = self._first(element, path.steps)
            if target is None:
                continue
            if path.attribute is None:
                return self._called(path.function, target)
            if path.attribute in target.attributes:
                return target.attributes[path.attribute]
        return None

    def _first(self, start: Element, steps: tuple[Step, ...]) -> Element | None:
        while steps and steps[0].tag == PARENT and start.parent:
            start, steps = start.parent, steps[1:]
        if not steps:
            return start
        # Every point of a track may ask for its track's name, which must not cost a search each time.
        if (start, steps) not in self._reached:
            self._reached[start, steps] = next(iter(_follow(start, steps)), None)
        return self._reached[start, steps]

    def _called(self, function: str, element: Element) -> str:
        if function == "name":
            return element.tag
        if function == "position":
            return str(element.position)
        if function == "document":
            return str(element.document)
        self._characters_left -= element.text_end - element.text_start + len(element.children)
        if self._characters_left < 0:
            raise Unreadable(limits.DECLARED_CHARACTERS.exceeded(f"the text in the rows of {self._name}"))
        if function == "own-text":
            return self._own_text(element)
        if _is_android_collection(element) and not self._own_text(element).strip():
            return self._members(element)
        return self._all_text(element)

    def _all_text(self, element: Element) -> str:
        return unmasked(self._text[element.text_start : element.text_end])

    def _own_text(self, element: Element) -> str:
        pieces = []
        start = element.text_start
        for child in element.children:
            pieces.append(self._text[start : child.text_start])
            start = child.text_end
        pieces.append(self._text[start : element.text_end])
        return unmasked("".join(pieces))

    def _members(self, collection: Element) -> str:
        """Its members as a JSON list. Android saves a set in any order, so that is sorted."""
        members = [child.attributes.get("value", self._all_text(child)) for child in collection.children]
        return orjson.dumps(sorted(members) if collection.tag == "set" else members).decode()


def _is_android_collection(element: Element) -> bool:
    member_tags = _MEMBER_TAGS.get(element.tag, ())
    return bool(element.children) and all(child.tag in member_tags for child in element.children)


def _follow(start: Element, steps: Sequence[Step]) -> list[Element]:
    current = [start]
    for step in steps:
        reached = {element for element in _candidates(current, step) if _fits(element, step)}
        current = sorted(reached, key=lambda element: element.position)
    return current


def _candidates(elements: Iterable[Element], step: Step) -> Iterator[Element]:
    if step.tag == PARENT:
        yield from (element.parent for element in elements if element.parent)
        return
    pending = list(elements)
    visited = set(pending)
    while pending:
        for child in pending.pop().children:
            yield child
            if step.at_any_depth and child not in visited:
                pending.append(child)


def _fits(element: Element, step: Step) -> bool:
    if step.tag not in (PARENT, ANY_TAG, element.tag):
        return False
    return step.attribute is None or element.attributes.get(step.attribute) == step.value


def _local_name(name: str) -> str:
    return name.rpartition(":")[2]


class _Builder:
    """Drives expat, which fetches nothing unless it is given a handler that does."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._top = Element("", {}, None, "1:1", position=0, document=0)
        self._open = [self._top]
        self.text = StringIO(newline="")
        self._count = 0
        self._most_elements = limits.XML_ELEMENTS.value
        self._deepest = limits.XML_DEPTH.value
        # How many lines, and characters of its first line, come before the document that is being parsed.
        self._lines_before = 0
        self._columns_before = 0

    def build(self, data: bytes) -> Element:
        start = self._skip_to_document(data, 0, 0)
        while start < len(data) or not self._top.children:
            if len(self._top.children) >= limits.XML_DOCUMENTS.value:
                raise Unreadable(limits.XML_DOCUMENTS.exceeded(self._name))
            end = start + self._parse_document(memoryview(data)[start:])
            start = self._skip_to_document(data, start, end)
        return self._top

    def _skip_to_document(self, data: bytes, counted_to: int, end: int) -> int:
        between = _BETWEEN_DOCUMENTS.match(data, end)
        start = between.end() if between else end
        lines = data[counted_to:start].decode(errors="replace").split("\n")
        if len(lines) > 1:
            self._lines_before += len(lines) - 1
            self._columns_before = 0
        self._columns_before += len(lines[-1])
        return start

    def _parse_document(self, data: memoryview) -> int:
        """Adds the first document in the bytes to the tree, and gives its length."""
        # The text has been decoded already, whatever encoding its first line names.
        self._parser = parser = expat.ParserCreate("utf-8")
        parser.buffer_text = True
        parser.StartElementHandler = self._start
        parser.EndElementHandler = self._end
        parser.CharacterDataHandler = self.text.write
        parser.StartDoctypeDeclHandler = self._check_doctype
        parser.SkippedEntityHandler = self._refuse_entities
        try:
            parser.Parse(data, True)
        except expat.ExpatError as error:
            if error.code == _AFTER_THE_END:
                return parser.ErrorByteIndex
            cause = f"{expat.ErrorString(error.code)} on line {self._lines_before + error.lineno}"
            raise Unreadable(f"{self._name} is not valid XML, or is cut short ({cause}); copy it again") from None
        return len(data)

    def _start(self, tag: str, written: dict[str, str]) -> None:
        self._count += 1
        if self._count > self._most_elements:
            raise Unreadable(limits.XML_ELEMENTS.exceeded(self._name))
        if len(self._open) > self._deepest:
            raise Unreadable(limits.XML_DEPTH.exceeded(self._name))
        attributes = {}
        for name, value in written.items():
            # Of `android:id` and `id`, the one with no prefix is meant.
            if not name.startswith("xmlns:"):
                attributes[_local_name(name)] = unmasked(written.get(_local_name(name), value))
        parent = self._open[-1]
        document = parent.document or len(parent.children) + 1
        element = Element(_local_name(tag), attributes, parent, self._place(), self._count, document, self.text.tell())
        parent.children.append(element)
        self._open.append(element)

    def _end(self, _tag: str) -> None:
        self._open.pop().text_end = self.text.tell()

    def _place(self) -> str:
        line = self._parser.CurrentLineNumber
        column = self._parser.CurrentColumnNumber + 1
        if line == 1:
            column += self._columns_before
        return f"{self._lines_before + line}:{column}"

    def _check_doctype(self, _name: str, _system_id: str | None, _public_id: str | None, has_subset: int) -> None:
        if has_subset:
            self._refuse_entities()

    def _refuse_entities(self, *_details: object) -> None:
        raise Unreadable(f"{self._name} relies on a DTD or its entities, which are never read; save it without them")
