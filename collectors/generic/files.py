"""A captured folder, whose state is its files' names, sizes and hashes."""

from afteraction.collectors.source import CapturedFolder, Notes, Source
from afteraction.schemas.errors import Unreadable
from afteraction.schemas.rows import File, Row
from afteraction.schemas.values import base_name


def looks_like(source: Source) -> bool:
    return source.path.is_dir()


def read(source: Source, notes: Notes) -> list[Row]:
    if not source.path.is_dir():
        raise Unreadable(f"{source.name} is a file; a `files` source is a folder")
    return [
        File(
            ref=f"{source.name}/{path}",
            key=f"{path} {file.sha256}",
            path=path,
            name=base_name(path),
            hidden=any(part.startswith(".") for part in path.split("/")),
            size=file.size,
            sha256=file.sha256,
        )
        for path, file in (source.files or CapturedFolder.of(source.path)).files.items()
    ]
