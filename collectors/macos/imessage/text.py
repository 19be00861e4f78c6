"""Decodes the text of a Messages row: its `attributedBody`, and the edits and unsends in `message_summary_info`.

The typedstream format is described at https://github.com/dgelessus/python-typedstream
"""

import plistlib
import re
from dataclasses import dataclass, field
from typing import Any
from xml.parsers.expat import ExpatError

from afteraction.schemas.times import SECOND_US, Micros, from_unix

APPLE_EPOCH_S = 978_307_200
_ATTACHMENT_MARK = "\ufffc"
# The text is the archive's first value, after a short chain of class names. The attribute runs behind it are not
# needed, and leaving them unread keeps a corrupt archive from costing more than its length.
_BEFORE_TEXT = re.compile(rb"\x04\x0bstreamtyped.{0,64}?AttributedString.{0,128}?NSString.{1,16}?\x84\x01\+", re.DOTALL)
_LENGTH_BYTES = {0x81: 2, 0x82: 4}
_END_OF_OBJECT = b"\x86"
# Messages allows five edits. A binary plist can repeat one large entry at almost no cost, so there must be a bound.
_MOST_VERSIONS = 100
_PLIST_ERRORS = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError, ExpatError)


def archived_text(archive: bytes) -> str:
    """Gives the text of an archived NSAttributedString. Raises ValueError unless all of it is there."""
    header = _BEFORE_TEXT.match(archive)
    if not header or header.end() == len(archive):
        raise ValueError("it is not an archived attributed string")
    length, start = archive[header.end()], header.end() + 1
    if width := _LENGTH_BYTES.get(length):
        length, start = int.from_bytes(archive[start : start + width], "little"), start + width
    if not archive.startswith(_END_OF_OBJECT, start + length):
        raise ValueError("its text does not end where its length says")
    try:
        return archive[start : start + length].decode()
    except UnicodeDecodeError:
        raise ValueError("its text is not UTF-8") from None


def without_attachments(text: str) -> str:
    return text.replace(_ATTACHMENT_MARK, "")


@dataclass(frozen=True)
class Version:
    written_at: Micros
    text: str


@dataclass(frozen=True)
class History:
    """What happened to a message's parts, which are its attachments and the stretches of text between them."""

    # Of each edited part: the original first, the latest last.
    versions: dict[int, list[Version]] = field(default_factory=dict)
    unsent: frozenset[int] = frozenset()
    # Of every part, in UTF-16 units.
    original_lengths: dict[int, int] = field(default_factory=dict)

    @classmethod
    def of(cls, summary_info: bytes) -> "History":
        """Parses `message_summary_info`. Raises ValueError if the plist is damaged or of an unknown form."""
        try:
            summary = plistlib.loads(summary_info)
            return cls(
                _versions(summary.get("ec", {})),
                frozenset(int(part) for part in summary.get("rp", ())),
                {int(part): int(span["le"]) for part, span in summary.get("otr", {}).items()},
            )
        except _PLIST_ERRORS:
            raise ValueError("it is not a property list of a known form") from None

    @property
    def last_edit(self) -> Micros | None:
        return max((versions[-1].written_at for versions in self.versions.values()), default=None)

    def earlier_texts(self, current: str) -> list[str]:
        """Gives the whole text as it stood before each edit, oldest first. Unsent parts never edited are lost."""
        if not self.versions:
            return []
        parts = self._unedited_parts(current) | {part: versions[0].text for part, versions in self.versions.items()}
        edits = [(version, part) for part, versions in self.versions.items() for version in versions[1:]]
        texts = []
        for version, part in sorted(edits, key=lambda edit: edit[0].written_at):
            texts.append(_joined(parts))
            parts[part] = version.text
        if self.unsent & self.versions.keys():
            texts.append(_joined(parts))
        return texts

    def _unedited_parts(self, current: str) -> dict[int, str]:
        """Cuts the unedited parts out of the current text. There are none if the parts' lengths do not add up."""
        units = _utf16(current)
        parts, start = {}, 0
        for part in sorted((self.original_lengths.keys() | self.versions.keys()) - self.unsent):
            if part in self.versions:
                start += len(_utf16(self.versions[part][-1].text))
                continue
            end = start + 2 * max(self.original_lengths[part], 0)
            parts[part], start = units[start:end].decode("utf-16-le", "replace"), end
        return parts if start == len(units) else {}


def _versions(edited: dict[str, list[dict[str, Any]]]) -> dict[int, list[Version]]:
    if sum(map(len, edited.values())) > _MOST_VERSIONS:
        raise ValueError("too many versions")
    return {int(part): [_version(entry) for entry in entries] for part, entries in edited.items() if entries}


def _version(entry: dict[str, Any]) -> Version:
    return Version(from_unix(entry["d"] + APPLE_EPOCH_S, SECOND_US), archived_text(entry["t"]))


def _utf16(text: str) -> bytes:
    return text.encode("utf-16-le", "replace")


def _joined(parts: dict[int, str]) -> str:
    return without_attachments("".join(text for _, text in sorted(parts.items())))
