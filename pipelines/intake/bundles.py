"""Finds bundles, and opens one: its manifest, its files with their hashes, and its digest."""

import hashlib
import os
import tempfile
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import orjson

from afteraction.collectors.source import CapturedFile, CapturedFolder
from afteraction.pipelines.intake import archives
from afteraction.schemas import limits
from afteraction.schemas.errors import BundleRejected, BundleUnfinished
from afteraction.schemas.manifest import MANIFEST_NAME, Manifest, parse_manifest
from afteraction.warehouse.files import MARKER

SEAL_NAME = "seal.json"


@dataclass(frozen=True)
class Bundle:
    """Files and folders are keyed by their path in the bundle, in NFC."""

    manifest: Manifest
    files: Mapping[str, CapturedFile]
    folders: Mapping[str, Path]
    sealed_by: str | None = None
    submitter: str | None = None

    def stored_name(self, path: str) -> str | None:
        """The name in the bundle of a listed path. Letter case is forgiven, as Windows and macOS forgive it."""
        if path in self.files or path in self.folders:
            return path
        matches = [name for name in (*self.files, *self.folders) if name.casefold() == path.casefold()]
        return matches[0] if len(matches) == 1 else None

    def location(self, name: str) -> Path:
        return self.files[name].path if name in self.files else self.folders[name]

    def folder(self, path: str | None) -> CapturedFolder | None:
        name = self.stored_name(path) if path else None
        if name not in self.folders:
            return None
        prefix = f"{name}/"
        return CapturedFolder({p.removeprefix(prefix): file for p, file in self.files.items() if p.startswith(prefix)})

    @cached_property
    def empty_folders(self) -> list[str]:
        """Listed folders with nothing in them. One that is there is evidence; one that an archive dropped is not."""
        listed = {path for source in self.manifest.sources for path in (source.path, source.files) if path}
        return sorted(
            f"{self.stored_name(path)}/" for path in listed if (folder := self.folder(path)) and not folder.files
        )

    @cached_property
    def digest(self) -> str:
        """Sealing a bundle does not make it another one."""
        listing = sorted((path, file.sha256) for path, file in self.files.items() if path != SEAL_NAME)
        return f"sha256:{hashlib.sha256(orjson.dumps([listing, self.empty_folders])).hexdigest()}"


def find_bundles(paths: Iterable[Path]) -> list[Path]:
    """Each path, or the bundles in it if it is a folder of them. A path that gives none stays, to be refused."""
    found = []
    for path in paths:
        if path.name.lower() == MANIFEST_NAME and path.is_file():
            found.append(path.parent)
        else:
            found += (list(_search(path)) if path.is_dir() else []) or [path]
    return found


def is_store(folder: Path) -> bool:
    return (folder / MARKER).exists() and (folder / "segments").is_dir() and not (folder / MANIFEST_NAME).exists()


def _search(top: Path) -> Iterator[Path]:
    for folder, subfolders, names in os.walk(top):
        if any(name.lower() == MANIFEST_NAME for name in names):
            subfolders.clear()
            yield Path(folder)
        elif is_store(Path(folder)):
            subfolders.clear()
        else:
            subfolders[:] = sorted(name for name in subfolders if not name.startswith((".", "__MACOSX")))
            # The walk does not follow links, which could form a loop, but a link to one bundle is a bundle.
            linked = (Path(folder, name) for name in subfolders if Path(folder, name).is_symlink())
            yield from (link for link in linked if (link / MANIFEST_NAME).is_file())
            visible = (name for name in sorted(names) if not name.startswith("."))
            yield from (Path(folder, name) for name in visible if name.lower().endswith(archives.SUFFIXES))


def weight(path: Path) -> int:
    """Roughly the bytes that a bundle unpacks to, for sharing out work."""
    try:
        if not path.is_dir():
            return path.stat().st_size * 10
        return sum(Path(folder, name).lstat().st_size for folder, _, names in os.walk(path) for name in names)
    except OSError:
        return 0


@contextmanager
def open_bundle(path: Path) -> Iterator[Bundle]:
    """A folder is read in place and never written to. Raises BundleRejected."""
    if path.is_dir():
        yield read_folder(path)
    elif not path.is_file():
        raise BundleRejected("there is no such file or folder; check the path")
    else:
        with tempfile.TemporaryDirectory(prefix="afteraction-") as scratch:
            archives.unpack(path, Path(scratch))
            entries = list(Path(scratch).iterdir())
            yield read_folder(entries[0] if len(entries) == 1 and entries[0].is_dir() else Path(scratch))


def read_folder(root: Path) -> Bundle:
    manifests = sorted((name for name in os.listdir(root) if name.lower() == MANIFEST_NAME), reverse=True)  # noqa: PTH208
    if not manifests:
        raise BundleUnfinished(f"it has no {MANIFEST_NAME}; put one at its root, or inside its single top folder")
    paths: dict[str, Path] = {}
    folders: dict[str, Path] = {}
    _walk(root, "", root.resolve(), paths, folders)
    if manifests[0] not in paths:
        raise BundleRejected(f"{MANIFEST_NAME} is a folder; it must be a JSON file")
    sizes = {name: path.stat().st_size for name, path in paths.items()}
    if sizes[manifests[0]] > limits.MANIFEST_BYTES.value:
        raise BundleRejected(limits.MANIFEST_BYTES.exceeded(MANIFEST_NAME))
    if sum(sizes.values()) > limits.UNPACKED_BYTES.value:
        raise BundleRejected(limits.UNPACKED_BYTES.exceeded("the bundle"))
    manifest = parse_manifest(paths[manifests[0]].read_bytes())
    return Bundle(manifest, {name: CapturedFile.of(paths[name]) for name in sorted(paths)}, folders)


def _walk(folder: Path, prefix: str, root: Path, paths: dict[str, Path], folders: dict[str, Path]) -> None:
    if prefix.count("/") > limits.NESTING.value:
        raise BundleRejected(limits.NESTING.exceeded(f"the folder {prefix[:60]!r}"))
    with os.scandir(folder) as entries:
        for entry in entries:
            name = prefix + unicodedata.normalize("NFC", entry.name)
            if archives.is_clutter(entry.name):
                continue
            _check_entry(entry, name, root)
            if name in paths or name in folders:
                raise BundleRejected(f"it holds {name!r} twice, in two Unicode spellings; remove one")
            (folders if entry.is_dir() else paths)[name] = Path(entry.path)
            if len(paths) + len(folders) > limits.FILES.value:
                raise BundleRejected(limits.FILES.exceeded("the bundle"))
            if entry.is_dir():
                _walk(folders[name], f"{name}/", root, paths, folders)


def _check_entry(entry: os.DirEntry[str], name: str, root: Path) -> None:
    if not name.isascii() and any("\ud800" <= character <= "\udfff" for character in name):
        raise BundleRejected(f"the name {name!a} is not UTF-8; rename it")
    if entry.is_symlink():
        target = Path(os.path.realpath(entry.path))
        if not (target.is_relative_to(root) and target.is_file()):
            raise BundleRejected(f"{name!r} is a link to a folder or out of the bundle; copy its target in instead")
    elif not (entry.is_file() or entry.is_dir()):
        raise BundleRejected(f"{name!r} is a device, pipe or socket; a bundle holds only files and folders")
