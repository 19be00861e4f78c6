"""Gives the characters of an XML file: in the encoding that it names, and with those that only Android writes."""

import codecs
import re

import webencodings

from afteraction.collectors.source import Notes, Source
from afteraction.collectors.streams import byte_chunks, head
from afteraction.schemas import limits
from afteraction.schemas.errors import Unreadable
from afteraction.schemas.text import to_text

# A declaration opens the file, or follows the end of the document before it.
_DOCUMENT_START = re.compile(rb"(?<=>)(?=\s*(?:\xef\xbb\xbf)?<\?xml\s)")
# A byte order mark outranks the declaration, so one that follows a mark does not match.
_DECLARED_ENCODING = re.compile(rb"""\s*<\?xml\s[^>]{0,100}?encoding\s*=\s*["']([\w.:-]{1,40})["']""")
# Programs write these whatever they save in, so the bytes are left to tell.
_USUAL_LABEL = re.compile(r"utf.*|ucs.*|unicode|(us-)?ascii", re.IGNORECASE)
# Python has codecs by these names, but they are no character sets, and some take quadratic time.
_NOT_CHARACTER_SETS = ("idna", "punycode", "raw-unicode-escape", "unicode-escape")
_LONGEST_CHARACTER_BYTES = 4
_LINE_END = re.compile(r"(?<!\r)\r+\n")

# Stands for the & of a reference that expat would refuse. It is one character, so columns stay as they are.
_MASK = "\ufdd0"
_NUMBER = r"#(?:x0*(?P<hex>[0-9a-fA-F]{1,4})|0*(?P<decimal>[0-9]{1,5}));"
_REFERENCE_OR_LITERAL_TEXT = re.compile(rf"<!\[CDATA\[.*?(?:\]\]>|\Z)|<!--.*?(?:-->|\Z)|&{_NUMBER}", re.DOTALL)
_MASKED_REFERENCE = re.compile(_MASK + _NUMBER)
_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def declares_encoding(source: Source) -> bool:
    return _label_of(head(source)) is not None


def in_declared_encoding(source: Source, notes: Notes) -> str | None:
    """The text of a file that names an encoding other than Unicode's, or else None."""
    data = bytearray()
    for chunk in byte_chunks(source, notes):
        data += chunk
        if len(data) > _LONGEST_CHARACTER_BYTES * limits.DECLARED_CHARACTERS.value:
            raise Unreadable(limits.DECLARED_CHARACTERS.exceeded(source.name))
    documents = _DOCUMENT_START.split(bytes(data), maxsplit=limits.XML_DOCUMENTS.value)
    labels = [_label_of(document) for document in documents]
    if not any(labels):
        return None
    texts = [_decoded(document, label, source.name) for document, label in zip(documents, labels, strict=True)]
    return _LINE_END.sub("\n", "".join(texts))


def _label_of(document: bytes) -> str | None:
    declared = _DECLARED_ENCODING.match(document)
    if not declared or _USUAL_LABEL.fullmatch(declared[1].decode()):
        return None
    return declared[1].decode()


def _decoded(document: bytes, label: str | None, name: str) -> str:
    if label is None:
        return to_text(document)
    try:
        return document.decode(_codec_of(label))
    except (UnicodeError, LookupError):
        raise Unreadable(f"{name} cannot be read as {label}, the encoding that it names; save it as UTF-8") from None


def _codec_of(label: str) -> str:
    # The web's table reads ISO-8859-1 as Windows-1252, and Shift_JIS as Windows has it, which is what programs mean.
    if encoding := webencodings.lookup(label):
        return str(encoding.codec_info.name)
    try:
        codec = codecs.lookup(label).name
    except LookupError:
        return "ascii"
    return "ascii" if codec in _NOT_CHARACTER_SETS else codec


def masked(text: str) -> str:
    """Hides from the parser each reference to a control character or a surrogate, which XML 1.0 forbids."""

    def mask(found: re.Match[str]) -> str:
        return _MASK + found[0][1:] if _forbidden_character(found) else found[0]

    return _REFERENCE_OR_LITERAL_TEXT.sub(mask, text) if "&#" in text else text


def unmasked(text: str) -> str:
    """Resolves those references in a parsed value. Two surrogates are one character, and one alone is U+FFFD."""
    if _MASK not in text:
        return text
    resolved = _MASKED_REFERENCE.sub(lambda found: _forbidden_character(found) or found[0], text)
    return resolved.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def _forbidden_character(reference: re.Match[str]) -> str | None:
    if not (reference["hex"] or reference["decimal"]):
        return None
    character = chr(int(reference["hex"], 16) if reference["hex"] else int(reference["decimal"]))
    return character if _FORBIDDEN.match(character) else None
