"""Bounds on untrusted input. Each is well above real use, and an environment variable changes it."""

import os
from dataclasses import dataclass

from afteraction.schemas.errors import UsageError

MIB = 1 << 20
GIB = 1 << 30
# Ends the message of a failure that is a bug of ours.
REPORT_THIS = "please report this"
_VARIABLE_PREFIX = "AFTERACTION_MAX_"


@dataclass(frozen=True)
class Limit:
    name: str
    default: int
    about: str

    @property
    def variable(self) -> str:
        return _VARIABLE_PREFIX + self.name

    @property
    def value(self) -> int:
        setting = os.environ.get(self.variable)
        if setting is None:
            return self.default
        if not setting.isdecimal() or int(setting) < 1:
            raise UsageError(f"{self.variable} is {setting!r}; set it to a whole number above 0, or unset it")
        return int(setting)

    def exceeded(self, what: str) -> str:
        """The message for `what` being past this limit."""
        return f"{what} is past the limit of {self.value:,} {self.about}; if it is genuine, raise {self.variable}"


ARCHIVE_BYTES = Limit("ARCHIVE_BYTES", 8 * GIB, "bytes in an archive")
UNPACKED_BYTES = Limit("UNPACKED_BYTES", 32 * GIB, "bytes in a bundle or a log once unpacked")
EXPANSION = Limit("EXPANSION", 500, "times its packed size, for anything that unpacks to over 64 MiB")
REPETITIVE_BYTES = Limit("REPETITIVE_BYTES", GIB, "bytes of an archive's snapshots that may expand further than that")
FILES = Limit("FILES", 100_000, "files in a bundle")
MANIFEST_BYTES = Limit("MANIFEST_BYTES", 16 * MIB, "bytes in a manifest or rule file")
LINE_BYTES = Limit("LINE_BYTES", 16 * MIB, "bytes in a line of a log")
DOCUMENT_BYTES = Limit("DOCUMENT_BYTES", 512 * MIB, "bytes in a document that is read whole, such as a HAR file")
NESTING = Limit("NESTING", 64, "levels of nesting")
FILE_TEXT_BYTES = Limit("FILE_TEXT_BYTES", MIB, "bytes in a file whose `text` is kept")
FOLDER_TEXT_BYTES = Limit("FOLDER_TEXT_BYTES", 256 * MIB, "bytes of `text` kept from one captured folder")
DECLARED_CHARACTERS = Limit("DECLARED_CHARACTERS", 32 * MIB, "characters in an `xml`, `keyvalue` or `text` source")
XML_ELEMENTS = Limit("XML_ELEMENTS", 1_000_000, "elements in an `xml` source")
XML_DEPTH = Limit("XML_DEPTH", 256, "levels of elements in an `xml` source")
XML_DOCUMENTS = Limit("XML_DOCUMENTS", 1000, "documents in an `xml` source")
OFFICE_ROWS = Limit("OFFICE_ROWS", 2_000_000, "cells, paragraphs and other rows in a `document`, or a folder's")
OFFICE_CHARACTERS = Limit("OFFICE_CHARACTERS", 256 * MIB, "characters in the rows of a `document`")
OFFICE_XML_BYTES = Limit("OFFICE_XML_BYTES", 32 * MIB, "bytes of a `document`'s XML held at once; sheets go by rows")
TRAJECTORY_RECORDS = Limit("TRAJECTORY_RECORDS", 1_000_000, "lines, steps, calls and events in a trajectory")
IMAGE_PIXELS = Limit("IMAGE_PIXELS", 120_000_000, "pixels in an image")
SQLITE_SECONDS = Limit("SQLITE_SECONDS", 120, "seconds' worth of work on a SQLite file, at 5 million steps each")
SQLITE_BYTES = Limit("SQLITE_BYTES", GIB, "bytes of values read from a SQLite file")
QUERY_SECONDS = Limit("QUERY_SECONDS", 600, "seconds for a query")
QUERY_BYTES = Limit("QUERY_BYTES", 8 * GIB, "bytes of memory for a query")
UPLOAD_BYTES = Limit("UPLOAD_BYTES", 2 * GIB, "bytes in an upload")
UPLOAD_SECONDS = Limit("UPLOAD_SECONDS", 3600, "seconds to score an upload")
PENDING_UPLOADS = Limit("PENDING_UPLOADS", 256, "uploads of one token that wait or are being scored")
CONSOLE_SECONDS = Limit("CONSOLE_SECONDS", 30, "seconds for a query in the web console")
CONSOLE_BYTES = Limit("CONSOLE_BYTES", 2 * GIB, "bytes of memory for a query in the web console")
CONSOLE_ROWS = Limit("CONSOLE_ROWS", 1000, "rows shown in the web console")
DOWNLOAD_BYTES = Limit("DOWNLOAD_BYTES", GIB, "bytes in a query's result that the server gives as a file")
RETAIN_SECONDS = Limit("RETAIN_SECONDS", 86_400, "seconds for which S3 keeps replaced files, and a silent writer's")

ALL = tuple(limit for limit in list(globals().values()) if isinstance(limit, Limit))

# Small files of zeros, such as a nearly empty database, pack a thousandfold and are harmless.
_FREE_EXPANSION_BYTES = 64 * MIB


def is_down_to_us(reason: str) -> bool:
    """Whether a problem comes from a limit or a bug, and so may be gone the next time that the file is read."""
    return _VARIABLE_PREFIX in reason or REPORT_THIS in reason


def expansion_fault(what: str, packed_bytes: int, unpacked_bytes: int) -> str | None:
    """Why `what` may not be unpacked any further, or None."""
    if unpacked_bytes > UNPACKED_BYTES.value:
        return UNPACKED_BYTES.exceeded(what)
    if unpacked_bytes > max(_FREE_EXPANSION_BYTES, packed_bytes * EXPANSION.value):
        return EXPANSION.exceeded(what)
    return None
