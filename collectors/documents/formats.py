"""Tells a document's format from its content, and hands it to that format's reader."""

import zipfile
import zlib
from collections.abc import Callable

from lxml import etree

from afteraction.collectors.documents import docx, odf_text, ods, pptx, xlsx
from afteraction.collectors.documents.content import Content
from afteraction.collectors.documents.package import Package, tag_of
from afteraction.collectors.documents.unread import list_unread
from afteraction.collectors.source import CapturedFile, Source
from afteraction.schemas.document_rows import Document, DocumentRow
from afteraction.schemas.errors import Unreadable

_READERS: dict[str, Callable[[Package, Content], None]] = {
    "xlsx": xlsx.read,
    "docx": docx.read,
    "pptx": pptx.read,
    "ods": ods.read,
    "odt": odf_text.read_text,
    "odp": odf_text.read_presentation,
}
_BY_MIME_TYPE = {"spreadsheet": "ods", "text": "odt", "presentation": "odp"}
_BY_ROOT = {"workbook": "xlsx", "document": "docx", "presentation": "pptx"}
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"
# What a broken archive raises, and what a missing or malformed value in its XML does.
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError),
    *(etree.XMLSyntaxError, ValueError, LookupError, ArithmeticError, RecursionError),
)


def read_document(source: Source, path: str, most_rows: int) -> list[DocumentRow]:
    """Raises Unreadable."""
    with source.path.open("rb") as stream:
        if stream.read(len(_COMPOUND_FILE)) == _COMPOUND_FILE:
            remedy = "save it without a password, as .xlsx, .docx or .pptx"
            raise Unreadable(f"{source.name} is encrypted, or in a binary format such as .xls; {remedy}")
    content = Content(source.name, source.declared[0] if source.declared else "document", path, most_rows)
    try:
        with zipfile.ZipFile(source.path) as archive:
            package = Package(archive, source.name, source.path.stat().st_size)
            format_name = _format_of(package)
            content.add(Document, "", "", format=format_name, sha256=CapturedFile.of(source.path).sha256)
            _READERS[format_name](package, content)
            list_unread(package, content)
    except _DAMAGE as error:
        cause = f"{type(error).__name__}: {error}"[:200]
        raise Unreadable(f"{source.name} is damaged, or is no document ({cause}); save or copy it again") from None
    return content.rows


def _format_of(package: Package) -> str:
    if package.has("content.xml"):
        if package.xml("META-INF/manifest.xml").find(".//{*}encryption-data") is None:
            kind = package.read("mimetype").decode().strip().rpartition(".")[2]
            found = _BY_MIME_TYPE.get(kind.removesuffix("-template"))
        else:
            raise package.encrypted()
    elif package.has("encrypted-package"):
        raise package.encrypted()
    else:
        found = _BY_ROOT.get(tag_of(package.xml(package.related("", "officeDocument"))))
    if found is None:
        raise Unreadable(f"{package.name} is none of {', '.join(_READERS)}; save it as one of them")
    return found
