"""Raw files, compressed and named by their SHA-256, so that a file shared by many episodes is kept once."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import zstandard

from afteraction.schemas.errors import StoreError
from afteraction.warehouse import layout
from afteraction.warehouse.storage.base import Storage

# Some bits of a zstd frame can change without changing what it unpacks to. So each file ends in the hash of its
# packed bytes, as a skippable frame, which zstd's own tools pass over.
_TRAILER_HEAD = b"\x50\x2a\x4d\x18\x20\x00\x00\x00"
_TRAILER_BYTES = len(_TRAILER_HEAD) + 32
# zstd's decompressor takes no limit on its output, so it is fed in small pieces.
_PIECE_BYTES = 1 << 14


def pack(stream: IO[bytes], target: Path, compressor: zstandard.ZstdCompressor) -> None:
    """Writes a raw file as the store keeps it."""
    with target.open("w+b") as packed:
        compressor.copy_stream(stream, packed)
        packed.seek(0)
        packed.write(_TRAILER_HEAD + hashlib.file_digest(packed, "sha256").digest())


@dataclass(frozen=True)
class Vault:
    """Reads the raw files of a store."""

    storage: Storage

    def chunks(self, sha256: str) -> Iterator[bytes]:
        """The file's bytes. Raises StoreError, at the latest after the last chunk, if they are not the stored ones."""
        name = layout.evidence_name(sha256)
        changed = StoreError(f"{self.storage.describe(name)} was changed; restore it from a backup")
        digest, packed_digest = hashlib.sha256(), hashlib.sha256()
        unpacker = zstandard.ZstdDecompressor().decompressobj()
        held_back = b""
        try:
            with self.storage.open(name) as packed:
                while data := packed.read(_PIECE_BYTES):
                    held_back += data
                    piece, held_back = held_back[:-_TRAILER_BYTES], held_back[-_TRAILER_BYTES:]
                    packed_digest.update(piece)
                    chunk = unpacker.decompress(piece) if piece else b""
                    digest.update(chunk)
                    yield chunk
        except FileNotFoundError:
            raise StoreError(f"{self.storage.describe(name)} is missing; restore it from a backup") from None
        except zstandard.ZstdError:
            raise changed from None
        if digest.hexdigest() != sha256 or held_back != _TRAILER_HEAD + packed_digest.digest():
            raise changed

    def fault(self, sha256: str) -> str | None:
        """What is wrong with a file, if anything is."""
        try:
            for _ in self.chunks(sha256):
                pass
        except StoreError as error:
            return str(error)
        return None

    def read(self, sha256: str) -> bytes:
        return b"".join(self.chunks(sha256))

    def restore(self, sha256: str, target: Path) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("wb") as stream:
            stream.writelines(self.chunks(sha256))
