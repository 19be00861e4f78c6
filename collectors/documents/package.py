"""The ZIP of XML parts that every format is. Nothing outside it is opened, and no entity is expanded."""

import hashlib
import posixpath
import zipfile
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias
from urllib.parse import unquote

from lxml import etree

from afteraction.schemas import limits
from afteraction.schemas.errors import Unreadable

Element: TypeAlias = etree._Element

_SAFELY: dict[str, Any] = {"resolve_entities": False, "no_network": True, "remove_comments": True, "remove_pis": True}
_BLOCK_BYTES = 1 << 16
_ENCRYPTED_FLAG = 1


class Relation(NamedTuple):
    kind: str
    # The name of a part, or an address outside the package.
    target: str


def tag_of(element: Element) -> str:
    """An element's name without its namespace, which differs between Office's strict and usual formats."""
    return str(element.tag).rpartition("}")[2]


def attributes(element: Element | None) -> dict[str, str]:
    """An element's attributes by their names without namespaces. An absent element has none."""
    if element is None:
        return {}
    return {str(name).rpartition("}")[2]: str(value) for name, value in element.items()}


def is_on(value: str | None) -> bool:
    return value in ("1", "true", "on")


class Package:
    def __init__(self, archive: zipfile.ZipFile, name: str, packed_bytes: int) -> None:
        """Raises Unreadable if it is past a limit. zipfile gives no more of a part than the size that it states."""
        self.name = name
        self._archive = archive
        self._members = {member.filename.replace("\\", "/").lower(): member for member in archive.infolist()}
        self._hashes: dict[str, str] = {}
        # A part may be named many times, so this counts what is read, not what is stored.
        self._bytes_left = 2 * limits.DOCUMENT_BYTES.value
        unpacked_bytes = sum(member.file_size for member in archive.infolist())
        if len(self._members) < len(archive.infolist()):
            raise ValueError("two parts have the same name")
        if any(member.flag_bits & _ENCRYPTED_FLAG for member in archive.infolist()):
            raise self.encrypted()
        if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in archive.infolist()):
            raise ValueError("a part is not packed as office programs pack them")
        if any(member.header_offset < 0 for member in archive.infolist()):
            raise ValueError("its start is missing")
        if unpacked_bytes > limits.DOCUMENT_BYTES.value:
            raise Unreadable(limits.DOCUMENT_BYTES.exceeded(name))
        if fault := limits.expansion_fault(name, packed_bytes, unpacked_bytes):
            raise Unreadable(fault)

    def encrypted(self) -> Unreadable:
        return Unreadable(f"{self.name} is encrypted; save it without a password")

    def names(self) -> list[str]:
        return sorted(self._members)

    def has(self, part: str) -> bool:
        return part.lower() in self._members

    def _member(self, part: str) -> zipfile.ZipInfo:
        if not self.has(part):
            raise ValueError(f"it lacks the part {part}")
        member = self._members[part.lower()]
        self._bytes_left -= member.file_size
        if self._bytes_left < 0:
            raise Unreadable(limits.DOCUMENT_BYTES.exceeded(self.name))
        return member

    def read(self, part: str) -> bytes:
        return self._archive.read(self._member(part))

    def sha256(self, part: str) -> str | None:
        """The hash of a part, or None if the package does not hold it."""
        if part not in self._hashes and self.has(part):
            self._hashes[part] = hashlib.sha256(self.read(part)).hexdigest()
        return self._hashes.get(part)

    def xml(self, part: str) -> Element:
        """A part that may be absent, and then has no elements."""
        return self.required_xml(part) if self.has(part) else etree.Element("absent")

    def required_xml(self, part: str) -> Element:
        member = self._member(part)
        self._check_held(part, member.file_size)
        root = etree.fromstring(self._archive.read(member), etree.XMLParser(**_SAFELY))
        self._refuse_entities(root)
        return root

    def stream(self, part: str, *tags: str) -> Iterator[Element]:
        """Gives each element of these names as it ends, and then forgets it and those before it."""
        parser = etree.XMLPullParser(("end",), tag=[f"{{*}}{tag}" for tag in tags], **_SAFELY)
        held_bytes = 0
        with self._archive.open(self._member(part)) as stream:
            while block := stream.read(_BLOCK_BYTES):
                held_bytes += len(block)
                self._check_held(part, held_bytes)
                parser.feed(block)
                for _, element in parser.read_events():
                    if held_bytes:
                        self._refuse_entities(element)
                    held_bytes = 0
                    yield element
                    element.clear()
                    while element.getprevious() is not None:
                        del element.getparent()[0]
        parser.close()

    def _check_held(self, part: str, size: int) -> None:
        if size > limits.OFFICE_XML_BYTES.value:
            raise Unreadable(limits.OFFICE_XML_BYTES.exceeded(f"{part} in {self.name}"))

    def _refuse_entities(self, element: Element) -> None:
        declarations = element.getroottree().docinfo.internalDTD
        if declarations is not None and declarations.entities():
            raise Unreadable(f"{self.name} declares XML entities, which no office program writes; save it again")

    def relations(self, part: str) -> dict[str, Relation]:
        """What a part of an Office file refers to, by id. The package itself is the part with no name."""
        folder, name = posixpath.split(part)
        found = {}
        for element in self.xml(posixpath.join(folder, "_rels", f"{name}.rels")):
            target = element.get("Target", "")
            if element.get("TargetMode") != "External":
                target = posixpath.normpath(posixpath.join("/", folder, unquote(target))).lstrip("/")
            found[element.get("Id", "")] = Relation(element.get("Type", "").rpartition("/")[2], target)
        return found

    def related(self, part: str, kind: str) -> str:
        """The name of the first part of a kind that this one refers to; empty if there is none."""
        return next((relation.target for relation in self.relations(part).values() if relation.kind == kind), "")
