"""Opens one bundle: its manifest, its files with their hashes, and its digest."""

import hashlib
import os
import stat
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import orjson

from afteraction.collectors.generic.folder_survey import CAUSES, Entry, cause_of, with_backslashes
from afteraction.collectors.source import CapturedFile, CapturedFolder
from afteraction.collectors.sqlite import SIDE_FILES
from afteraction.pipelines.intake import archives
from afteraction.pipelines.intake.captures import Captures, is_clutter
from afteraction.pipelines.intake.folders import Contents, check_plain
from afteraction.pipelines.intake.locations import bundles_at
from afteraction.schemas import limits
from afteraction.schemas.errors import AfteractionError, BundleRejected, BundleUnfinished
from afteraction.schemas.manifest import MANIFEST_NAME, Manifest, parse_manifest
from afteraction.schemas.values import file_name_for
from afteraction.system.scratch import full_scratch_folder_named, scratch_folder
from afteraction.warehouse.storage import object_at, s3_url

if TYPE_CHECKING:
    from afteraction.warehouse.storage.s3 import Bucket

SEAL_NAME = "seal.json"


@dataclass(frozen=True)
class Bundle:
    """Files and folders are keyed by their path in the bundle, in NFC."""

    manifest: Manifest
    files: Mapping[str, CapturedFile]
    folders: Mapping[str, Path]
    sealed_by: str | None = None
    submitter: str | None = None
    # Of one that was restored from a store, which keeps the digest that it came in with.
    stored_digest: str | None = None

    def stored_name(self, path: str) -> str | None:
        """The name in the bundle of a listed path. Letter case is forgiven, as Windows and macOS forgive it."""
        if path in self.files or path in self.folders:
            return path
        matches = [name for name in (*self.files, *self.folders) if name.casefold() == path.casefold()]
        return matches[0] if len(matches) == 1 else None

    def why_unfit(self, path: str, *, is_folder: bool) -> str | None:
        """Why a snapshot may not be opened by its path: something else stands there, or a part of it was left out."""
        name = self.stored_name(path) or path
        if not is_folder:
            for part in (name + suffix for suffix in ("", *SIDE_FILES)):
                if part in self.folders:
                    return f"{part} is a folder, where a file should be"
        starts = tuple(f"{name}{suffix}~" for suffix in ("", *SIDE_FILES))
        for stand_in, cause in self._stand_ins.items():
            if stand_in.startswith((*starts, f"{name}/")):
                return f"{stand_in} stands for what was left out: {CAUSES[cause]}"
        return None

    @cached_property
    def _stand_ins(self) -> dict[str, str]:
        return {name: cause for name in self.files if (cause := cause_of(name))}

    def location(self, name: str) -> Path:
        return self.files[name].path if name in self.files else self.folders[name]

    def folder(self, path: str | None) -> CapturedFolder | None:
        name = self.stored_name(path) if path else None
        if name not in self.folders:
            return None
        prefix = f"{name}/"
        return CapturedFolder({p.removeprefix(prefix): file for p, file in self.files.items() if p.startswith(prefix)})

    def beside(self, name: str) -> CapturedFolder | None:
        """The files in and below the folder that holds a file."""
        parent = name.rpartition("/")[0]
        return self.folder(parent) if parent else CapturedFolder(dict(self.files))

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
        if self.stored_digest:
            return self.stored_digest
        listing = sorted((path, file.sha256) for path, file in self.files.items() if path != SEAL_NAME)
        return f"sha256:{hashlib.sha256(orjson.dumps([listing, self.empty_folders])).hexdigest()}"

    def earlier_digests(self) -> set[str]:
        """What earlier versions made of it. They passed over macOS's names, and in an archive split at backslashes."""
        in_folder = {with_backslashes(path): file for path, file in self.files.items() if not is_clutter(path)}
        in_archive = {path.replace("\\", "/"): file for path, file in in_folder.items()}
        return {replace(self, files=files).digest for files in (in_folder, in_archive)}


@contextmanager
def open_bundle(place: str | Path) -> Iterator[Bundle]:
    """Opens a folder, an archive, or either in S3. A folder is read in place and never written to.

    Raises BundleRejected.
    """
    with ExitStack() as cleanup:
        url = s3_url(place)
        with full_scratch_folder_named():
            path = _downloaded(url, cleanup.enter_context(scratch_folder())) if url else Path(place)
            folder = path if path.is_dir() else _unpacked(path, cleanup.enter_context(scratch_folder()))
        yield read_folder(folder)


def _unpacked(archive: Path, scratch: Path) -> Path:
    if not archive.is_file():
        raise BundleRejected("there is no such file or folder; check the path, and that every worker can see it")
    archives.unpack(archive, scratch)
    entries = list(scratch.iterdir())
    if not entries:
        raise BundleRejected("the archive is empty; pack the bundle's folder into it")
    top = entries[0] if len(entries) == 1 and entries[0].is_dir() else scratch
    inner = [] if (top / MANIFEST_NAME).exists() else bundles_at(top)
    if len(inner) > 1:
        raise BundleRejected(f"the archive holds {len(inner)} bundles; pack each by itself, or unpack it first")
    return top


def _downloaded(url: str, scratch: Path) -> Path:
    bucket, key = object_at(url)
    try:
        size = bucket.size(key) if key else None
        if size is not None:
            if size > limits.ARCHIVE_BYTES.value:
                raise BundleRejected(limits.ARCHIVE_BYTES.exceeded("the archive"))
            archive = scratch / file_name_for(key.rpartition("/")[2])
            bucket.download(key, archive)
            return archive
        _download_folder(bucket, key, scratch)
    except OSError as error:
        if error.errno:
            raise
        raise AfteractionError(f"{url} cannot be read: {error}") from None
    return scratch


def _download_folder(bucket: "Bucket", prefix: str, scratch: Path) -> None:
    objects = bucket.objects(prefix)
    if not objects:
        raise BundleRejected("there is no such object or prefix; check the URL")
    folders = {key.rpartition("/")[0] for key in objects}
    members = []
    # Some tools mark a folder with an empty object of its name.
    for key in sorted(objects.keys() - folders):
        # A key may have doubled slashes, which mean in a path what one does.
        if path := "/".join(step for step in key.removeprefix(prefix).split("/") if step):
            mode = stat.S_IFDIR if key.endswith("/") else stat.S_IFREG
            members.append(archives.Member(Entry(path, mode, 0, objects[key].size), partial(bucket.fetched, key)))
    archives.write_members(lambda: members, scratch, sum(member.entry.size for member in members))


def read_folder(root: Path) -> Bundle:
    manifests = sorted((name for name in os.listdir(root) if name.lower() == MANIFEST_NAME), reverse=True)  # noqa: PTH208
    if not manifests:
        raise BundleUnfinished(f"it has no {MANIFEST_NAME}; put one at its root, or inside its single top folder")
    path = root / manifests[0]
    check_plain(path, manifests[0], root.resolve())
    if path.is_dir():
        raise BundleRejected(f"{MANIFEST_NAME} is a folder; it must be a JSON file")
    if path.stat().st_size > limits.MANIFEST_BYTES.value:
        raise BundleRejected(limits.MANIFEST_BYTES.exceeded(MANIFEST_NAME))
    manifest = parse_manifest(path.read_bytes())
    found = Contents(root, Captures(manifest))
    return Bundle(manifest, {name: CapturedFile.of(found.files[name]) for name in sorted(found.files)}, found.folders)
