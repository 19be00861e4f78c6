"""What a store needs of the place that holds its files."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, ClassVar, NamedTuple


class Located(NamedTuple):
    """Where pyarrow finds a file. No file system means the local one."""

    path: str
    filesystem: Any = None


class Entry(NamedTuple):
    size: int
    # In seconds since 1970.
    modified: float


@dataclass(frozen=True)
class Lease:
    """Says that a process is using the store. This one leaves it to files' age when they may go."""

    protects_files: ClassVar[bool] = False

    name: str

    def end(self) -> None:
        """Lets files go that only this process needed."""


class Storage(ABC):
    """Files are named by their path below `location`, with forward slashes. Every method may raise OSError."""

    # An absolute path, or a URL.
    location: str

    def describe(self, name: str) -> str:
        return f"{self.location}/{name}"

    @abstractmethod
    def read(self, name: str, *, last_bytes: int | None = None) -> bytes | None:
        """Gives a file's bytes, or None if there is no such file."""

    @abstractmethod
    def open(self, name: str) -> AbstractContextManager[IO[bytes]]:
        """Opens a file to be read in pieces. Raises FileNotFoundError."""

    @abstractmethod
    def locate(self, name: str) -> Located: ...

    @abstractmethod
    def entries(self, folder: str) -> dict[str, Entry]:
        """Every file below a folder."""

    @abstractmethod
    def top_names(self) -> set[str]:
        """The files and folders directly in `location`."""

    @abstractmethod
    def is_known_to_hold(self, name: str) -> bool:
        """Whether a file is there. False may also mean that asking costs as much as storing it again."""

    @abstractmethod
    def prepare(self) -> None:
        """Readies an empty place to become a store."""

    @abstractmethod
    def create(self, name: str, data: bytes, writer: str) -> bool:
        """Makes a file appear whole and durable, or gives False if it exists."""

    @abstractmethod
    def write(self, name: str, data: bytes, writer: str) -> None:
        """Makes a file appear whole, in place of any of that name."""

    @abstractmethod
    def put(self, files: Mapping[str, Path]) -> None:
        """Moves local files in, durably. They are named by their content."""

    @abstractmethod
    def remove(self, names: Iterable[str]) -> None: ...

    def claiming(self, names: Collection[str]) -> AbstractContextManager[object]:
        """Says that these raw files may be about to be deleted. It is needed only where `tidying` is no lock.

        One side claims and then looks for writers, and the other begins writing and then looks for claims. So at
        least one of them sees the other.
        """
        return nullcontext()

    def await_claims(self, names: Collection[str]) -> None:  # noqa: B027 - only S3 has claims
        """Returns once no claim covers any of these files. A writer calls it before it puts them."""

    @abstractmethod
    def drafts(self, writer: str) -> AbstractContextManager[Path]:
        """A local folder in which a writer makes files for `put`."""

    @abstractmethod
    def begin_writing(self, writer: str) -> None:
        """Makes a writer's folder in `staging`, which tells others that it is at work."""

    @abstractmethod
    def remove_writer(self, writer: str) -> None: ...

    @abstractmethod
    def writers(self) -> dict[str, bool]:
        """Each writer that has a folder in `staging`, and whether it may still be at work."""

    @abstractmethod
    def lease(self, run: int) -> Lease | None:
        """Says that this process may read the store as it stood at that run or later. None on read-only media."""

    @abstractmethod
    def may_delete(self, retired: Collection[tuple[int, float]], own: Lease | None) -> int:
        """Of these runs, each with its time, gives the last whose retired files no other process can need, or 0."""

    @abstractmethod
    def tidying(self) -> AbstractContextManager[object]:
        """Keeps other writers from starting or tidying meanwhile, where that is possible. Readers never ask for it."""
