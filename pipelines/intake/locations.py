"""Finds bundles, on a disk or in S3, and says enough about each to share out the work."""

import os
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import orjson

from afteraction.pipelines.intake import archives
from afteraction.schemas.errors import AfteractionError
from afteraction.schemas.manifest import MANIFEST_NAME
from afteraction.warehouse import layout
from afteraction.warehouse.storage import object_at, s3_url

# Roughly what an archive of evidence unpacks to, and what any bundle costs whatever its size.
_PACKING_RATIO = 10
_LEAST_WEIGHT = 100 << 10
_PEEKED_BYTES = 1 << 16


@dataclass(frozen=True)
class BundleLocation:
    # A path, or an s3:// URL.
    where: str
    # Its place in the caller's list. Of two bundles of one episode, the earlier is taken.
    place: int = 0
    # Roughly the bytes that it unpacks to.
    weight: int = 0
    # What its manifest seems to name. It only decides which bundles share a batch.
    task: str = ""
    is_surveyed: bool = False


def find_bundles(places: Iterable[str | os.PathLike[str]]) -> list[BundleLocation]:
    """Each place, or the bundles in it if it is a folder of them. A place that gives none stays, to be refused."""
    found: list[BundleLocation] = []
    for place in places:
        if url := s3_url(place):
            found += _search_bucket(url) or [BundleLocation(url)]
        else:
            found += [BundleLocation(str(path)) for path in bundles_at(Path(place))]
    return [replace(location, place=number) for number, location in enumerate(found)]


def is_missing(location: BundleLocation) -> bool:
    """Whether there is surely nothing at a place that `find_bundles` gave."""
    if not s3_url(location.where):
        return not os.path.exists(location.where)  # noqa: PTH110
    # What a listing turned up was weighed then.
    if location.weight:
        return False
    bucket, key = object_at(location.where)
    try:
        is_object = bool(key) and bucket.size(key) is not None
        return not is_object and not bucket.entries(key)
    except OSError:
        return False


def bundles_at(path: Path) -> list[Path]:
    if path.name.lower() == MANIFEST_NAME and path.is_file():
        return [path.parent]
    return (list(_search(path)) if path.is_dir() else []) or [path]


def is_store(folder: Path) -> bool:
    has_layout = (folder / layout.MARKER).exists() and (folder / layout.SEGMENTS).is_dir()
    return has_layout and not (folder / MANIFEST_NAME).exists()


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "__MACOSX"))


def _search(top: Path) -> Iterator[Path]:
    for folder, subfolders, names in os.walk(top):
        if any(name.lower() == MANIFEST_NAME for name in names):
            subfolders.clear()
            yield Path(folder)
        elif is_store(Path(folder)):
            subfolders.clear()
        else:
            subfolders[:] = sorted(name for name in subfolders if not _is_hidden(name))
            # The walk does not follow links, which could form a loop, but a link to one bundle is a bundle.
            linked = (Path(folder, name) for name in subfolders if Path(folder, name).is_symlink())
            yield from (link for link in linked if (link / MANIFEST_NAME).is_file())
            visible = (name for name in sorted(names) if not _is_hidden(name))
            yield from (Path(folder, name) for name in visible if name.lower().endswith(archives.SUFFIXES))


def _search_bucket(url: str) -> list[BundleLocation]:
    bucket, prefix = object_at(url)
    if prefix.lower().rpartition("/")[2] == MANIFEST_NAME:
        prefix = prefix.rpartition("/")[0].rstrip("/")
    try:
        entries = {} if prefix.lower().endswith(archives.SUFFIXES) else bucket.entries(prefix)
    except OSError as error:
        raise AfteractionError(f"{url} cannot be listed: {error}") from None
    manifests = [name for name in entries if name.rpartition("/")[2].lower() == MANIFEST_NAME]
    roots = {name.rpartition("/")[0].rstrip("/") for name in manifests}
    weights: dict[str, int] = {}
    for name, entry in sorted(entries.items()):
        steps = name.split("/")
        if any(map(_is_hidden, name.removeprefix(prefix).split("/"))):
            continue
        folders = ("/".join(steps[:depth]) for depth in range(len(steps)))
        root = next((folder for folder in folders if folder in roots), None)
        if root is not None:
            weights[root] = weights.get(root, 0) + entry.size
        elif name.lower().endswith(archives.SUFFIXES):
            weights[name] = entry.size * _PACKING_RATIO
    return [BundleLocation(bucket.describe(key), weight=weight) for key, weight in weights.items()]


def surveyed(location: BundleLocation) -> BundleLocation:
    """The location with its weight and its task, as far as a glance tells. Whatever is wrong with it shows later."""
    if location.is_surveyed:
        return location
    if s3_url(location.where):
        return replace(location, weight=location.weight + _LEAST_WEIGHT, is_surveyed=True)
    path = Path(location.where)
    return replace(location, weight=_weight(path) + _LEAST_WEIGHT, task=_task_named_in(path), is_surveyed=True)


def _weight(path: Path) -> int:
    try:
        if not path.is_dir():
            return path.stat().st_size * _PACKING_RATIO
        return sum(Path(folder, name).lstat().st_size for folder, _, names in os.walk(path) for name in names)
    except (OSError, RecursionError):
        return 0


def _task_named_in(path: Path) -> str:
    try:
        if (path / MANIFEST_NAME).is_file():
            with (path / MANIFEST_NAME).open("rb") as manifest:
                return str(orjson.loads(manifest.read(_PEEKED_BYTES))["task"])
        if not path.is_file():
            return ""
        with zipfile.ZipFile(path) as archive:
            member = next(item for item in archive.infolist() if item.filename.endswith(MANIFEST_NAME))
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                return ""
            with archive.open(member) as packed:
                return str(orjson.loads(packed.read(_PEEKED_BYTES))["task"])
    except Exception:  # noqa: BLE001 - a bundle can be wrong in any way, and opening it properly says how
        return ""
