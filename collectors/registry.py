"""Finds the reader for a kind of source, and the kind of a file from its content."""

from collections.abc import Callable, Iterable, Iterator
from importlib import import_module
from types import ModuleType
from typing import Any

from afteraction.collectors.source import Notes, Source
from afteraction.schemas import limits
from afteraction.schemas.errors import ScratchError, Unreadable, UsageError
from afteraction.schemas.sources import SourceKind, all_kinds

_CATCH_ALL = "files"


def reader_of(kind: SourceKind) -> ModuleType:
    return import_module(kind.reader)


def detect(source: Source) -> SourceKind | None:
    kinds = sorted(all_kinds().values(), key=lambda kind: kind.name == _CATCH_ALL)
    return next((kind for kind in kinds if reader_of(kind).looks_like(source)), None)


def read(kind: SourceKind, source: Source, notes: Notes) -> Iterator[Any]:
    """A log's batches or a snapshot's rows. Whatever is wrong with the file comes out as Unreadable."""
    if source.path.is_dir() and not kind.is_folder:
        raise Unreadable(f"{source.name} is a folder; list each {kind.name} file in it by itself")
    reader = reader_of(kind)
    yield from guarded(kind, source, lambda: reader.read(source, notes))


def guarded(kind: SourceKind, source: Source, start: Callable[[], Iterable[Any]]) -> Iterator[Any]:
    try:
        yield from start()
    except Unreadable as error:
        raise Unreadable(f"{error}{_likelier_kind(kind, source)}") from None
    except (OSError, MemoryError, ScratchError, UsageError):
        # These are the machine's state, not the file's, and must not be stored as facts about the evidence.
        raise
    except Exception as error:  # noqa: BLE001 - one reader's bug must cost one source, not the whole batch
        cause = f"{type(error).__name__}: {error}"[:200]
        raise Unreadable(f"the {kind.name} reader failed on {source.name} ({cause}); {limits.REPORT_THIS}") from None


def _likelier_kind(kind: SourceKind, source: Source) -> str:
    other = detect(source)
    return f". It looks like {other.name}" if other and other.name not in (kind.name, _CATCH_ALL) else ""
