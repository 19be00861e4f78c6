"""Opens Inspect's `.eval` logs: zip files with one JSON member for each sample, packed with deflate or zstd."""

import copy
import re
import struct
import zipfile
import zlib
from dataclasses import dataclass

import zstandard

from afteraction.collectors.json_records import decode_at
from afteraction.collectors.source import Source
from afteraction.collectors.trajectories.fields import Record
from afteraction.schemas import limits
from afteraction.schemas.errors import Unreadable

MAGIC = b"PK\x03\x04"
_ZIP_ZSTANDARD = 93
_HEADERS = frozenset({"header.json", "_journal/start.json"})
_SAMPLE = re.compile(r"samples/(.*)_epoch_([0-9]+)(?:\.json|/sample\.json)", re.DOTALL)
_ERRORS = (
    *(zipfile.BadZipFile, zlib.error, zstandard.ZstdError, struct.error),
    *(EOFError, NotImplementedError, RuntimeError, ValueError, OSError),
)


@dataclass(frozen=True)
class SampleKey:
    id: str
    epoch: str
    # The member's name in an archive, or the sample's index in a JSON log.
    place: str

    @property
    def label(self) -> str:
        return f"{self.id}_epoch_{self.epoch}"


def is_log(source: Source) -> bool:
    try:
        with zipfile.ZipFile(source.path) as archive:
            return not _HEADERS.isdisjoint(archive.namelist())
    except _ERRORS:
        return False


def sample_keys(source: Source) -> list[SampleKey]:
    try:
        with zipfile.ZipFile(source.path) as archive:
            names = archive.namelist()
    except _ERRORS as error:
        raise _damaged(source, error) from None
    if _HEADERS.isdisjoint(names):
        raise Unreadable(f"{source.name} is a zip file, but not an Inspect log; unpack it and list the trajectory")
    keys = []
    # A sample that was written again is in the archive twice, and zipfile opens the later one.
    for name in dict.fromkeys(names):
        if found := _SAMPLE.fullmatch(name):
            keys.append(SampleKey(found[1], found[2], name))
    return keys


def load(source: Source, member_name: str) -> Record:
    """The JSON object in one member. Raises Unreadable."""
    try:
        with zipfile.ZipFile(source.path) as archive:
            text = _unpacked(archive, archive.getinfo(member_name), source).decode(errors="replace")
        value, _ = decode_at(text.lstrip(), 0)
    except (KeyError, *_ERRORS) as error:
        raise _damaged(source, error) from None
    if not isinstance(value, dict):
        raise _damaged(source, f"{member_name} is not a JSON object")
    return value


def _unpacked(archive: zipfile.ZipFile, member: zipfile.ZipInfo, source: Source) -> bytes:
    what = f"a sample in {source.name}"
    if member.file_size > limits.DOCUMENT_BYTES.value:
        raise Unreadable(limits.DOCUMENT_BYTES.exceeded(what))
    if fault := limits.expansion_fault(what, source.path.stat().st_size, member.file_size):
        raise Unreadable(fault)
    if member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        with archive.open(member) as stream:
            return stream.read(member.file_size + 1)
    if member.compress_type != _ZIP_ZSTANDARD:
        raise ValueError("Inspect does not use its kind of compression")
    # zipfile has no zstd before Python 3.14, and then stops after one frame. So it only fetches the packed bytes.
    packed = copy.copy(member)
    packed.compress_type = zipfile.ZIP_STORED
    packed.file_size = member.compress_size
    del packed.CRC
    with archive.open(packed) as stream:
        data = zstandard.ZstdDecompressor().stream_reader(stream, read_across_frames=True).read(member.file_size + 1)
    if zlib.crc32(data) != member.CRC:
        raise ValueError("a sample's checksum is wrong")
    return data


def _damaged(source: Source, cause: object) -> Unreadable:
    return Unreadable(f"{source.name} is cut short or damaged ({str(cause)[:200]}); copy it again once the run is over")
