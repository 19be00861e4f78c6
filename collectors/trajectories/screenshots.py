"""Finds the image that a step names. A path is only ever a key among the bundle's captured files."""

import base64
import posixpath
import re

from afteraction.collectors.source import CapturedFile
from afteraction.collectors.trajectories.fields import Fields

_SIGNATURES = {
    ".png": re.compile(rb"\x89PNG\r\n\x1a\n"),
    ".jpg": re.compile(rb"\xff\xd8\xff"),
    ".gif": re.compile(rb"GIF8[79]a"),
    ".webp": re.compile(rb"RIFF....WEBP", re.DOTALL),
}
_SIGNATURE_BYTES = 12
_ABSOLUTE = re.compile(r"/|[A-Za-z]:/|file:")
_LONGEST_PATH = 4096
_NOT_AN_IMAGE = "is not a PNG, JPEG, GIF or WebP image"


def image_suffix(data: bytes) -> str | None:
    """The usual file suffix for an image, by its first bytes. None if it is no image."""
    for suffix, signature in _SIGNATURES.items():
        if signature.match(data):
            return suffix
    return None


def data_url(encoded: object) -> str | None:
    """A data URL for an image that a file keeps as bare base64."""
    return f"data:;base64,{encoded}" if isinstance(encoded, str) and encoded else None


class Screenshots:
    """Turns one file's image paths and data URLs into hashes."""

    def __init__(self, fields: Fields) -> None:
        self._fields = fields
        self._known: dict[str, str] = {}

    def digest(self, ref: str, written: object) -> str | None:
        """The image's SHA-256. None if the step names none, and with a remark if it cannot be had."""
        if written is None or written == "":
            return None
        if not isinstance(written, str):
            self._fields.notes.remark(ref, "the screenshot is neither a path nor a data URL")
            return None
        written = self._fields.resolved(written)
        if written in self._known:
            return self._known[written]
        digest = self._inline(ref, written) if written.startswith("data:") else self._captured(ref, written)
        if digest:
            self._known[written] = digest
        return digest

    def _inline(self, ref: str, url: str) -> str | None:
        self._fields.budget.count_bytes(len(url))
        try:
            data = base64.b64decode(url.partition(";base64,")[2])
        except ValueError:
            data = b""
        if image_suffix(data) is None:
            self._fields.notes.remark(ref, f"the inline screenshot is damaged, or {_NOT_AN_IMAGE}")
            return None
        return self._fields.notes.extract(data)

    def _captured(self, ref: str, path: str) -> str | None:
        file = self._find(path) if len(path) <= _LONGEST_PATH else None
        if file is None:
            self._fields.notes.remark(ref, f"the screenshot {path[:200]!r} was not captured")
            return None
        with file.path.open("rb") as stream:
            if image_suffix(stream.read(_SIGNATURE_BYTES)):
                return file.sha256
        self._fields.notes.remark(ref, f"the screenshot {path[:200]!r} {_NOT_AN_IMAGE}")
        return None

    def _find(self, written: str) -> CapturedFile | None:
        source = self._fields.source
        path = posixpath.normpath(written.replace("\\", "/"))
        for folder in (source.files, source.beside):
            if folder and path in folder.files:
                return folder.files[path]
        if source.files and (file := source.files.find(path)):
            return file
        # A relative path that is absent beside the file is not searched for: a namesake may be another run's.
        if source.beside and _ABSOLUTE.match(path):
            return source.beside.find(path)
        return None
