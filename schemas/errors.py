"""Errors that a user can act on. Each message names the file, the cause and the remedy."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal


class AfteractionError(Exception):
    """Base of every error that is reported as a message, without a traceback."""


class UsageError(AfteractionError):
    """An argument or setting is wrong."""


class BundleRejected(AfteractionError):
    """A bundle cannot be accepted, and nothing of it is stored."""


class BundleUnfinished(BundleRejected):
    """A bundle looks as one does whose copy has not ended."""


class Unreadable(AfteractionError):
    """An evidence file cannot be read as the kind that it is listed as."""


class CaptureError(AfteractionError):
    """Evidence cannot be taken from a live device."""


class StoreError(AfteractionError):
    """The store cannot be opened, read or written."""


class ScratchError(AfteractionError):
    """The temporary folder is full, or cannot be written. That is no fault of the bundle or the store."""


class QueryError(AfteractionError):
    """A query is not allowed, is not valid, or failed while it ran."""


@dataclass(frozen=True, order=True)
class Fault:
    """One thing wrong with a rule file. An error stops scoring; a warning does not."""

    file: str
    line: int
    message: str
    severity: Literal["error", "warning"] = "error"

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.severity}: {self.message}"


class BadRules(UsageError):
    """Rule files have errors, all of which are in `faults`."""

    def __init__(self, faults: Sequence[Fault]) -> None:
        super().__init__(faults)
        self.faults = tuple(faults)

    def __str__(self) -> str:
        return "\n".join(map(str, self.faults))
