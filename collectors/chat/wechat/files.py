"""Finds the captured file that a WeChat file message stands for."""

import hashlib
import re
import unicodedata
from collections import defaultdict
from pathlib import Path

from afteraction.collectors.source import CapturedFile, CapturedFolder
from afteraction.schemas.values import base_name

# A second file of one name is saved as `name(1).ext`.
_COPY_NUMBER = re.compile(r" ?\([0-9]{1,4}\)(?=\.[^.]{1,16}$|$)")


class FileFinder:
    """Indexes the captured files by name and size."""

    def __init__(self, folder: CapturedFolder | None) -> None:
        self._folder = folder or CapturedFolder({})
        self._by_name: dict[str, list[CapturedFile]] = defaultdict(list)
        self._by_size: dict[int | None, list[CapturedFile]] = defaultdict(list)
        self._md5s: dict[Path, str] = {}
        for path, file in self._folder.files.items():
            self._by_name[_plain_name(path)].append(file)
            self._by_size[file.size].append(file)

    def find(
        self, *, title: str | None, stored_path: str | None, size: int | None, md5: str | None
    ) -> CapturedFile | None:
        """Gives the one file that fits all that a message says, or None. A name alone may be an older file's."""
        stored = self._folder.find(stored_path) if stored_path else None
        named = self._by_name.get(_plain_name(title), []) if title else []
        if md5:
            candidates = filter(None, [stored, *named, *self._by_size.get(size, [])])
            return next((file for file in candidates if self._md5(file) == md5), None)
        fitting = {file.sha256: file for file in ([stored] if stored else named) if size in (None, file.size)}
        return next(iter(fitting.values())) if len(fitting) == 1 else None

    def _md5(self, file: CapturedFile) -> str:
        if file.path not in self._md5s:
            with file.path.open("rb") as stream:
                digest = hashlib.file_digest(stream, lambda: hashlib.md5(usedforsecurity=False))
            self._md5s[file.path] = digest.hexdigest()
        return self._md5s[file.path]


def _plain_name(path: str) -> str:
    return _COPY_NUMBER.sub("", unicodedata.normalize("NFC", base_name(path)))
