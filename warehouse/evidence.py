"""Raw files, compressed and named by their SHA-256, so that a file shared by many episodes is kept once."""

import hashlib
import io
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import zstandard

from afteraction.schemas.errors import StoreError
from afteraction.warehouse import files

# Some bits of a zstd frame can change without changing what it unpacks to. So each file ends in the hash of its
# packed bytes, as a skippable frame, which zstd's own tools pass over.
_TRAILER_HEAD = b"\x50\x2a\x4d\x18\x20\x00\x00\x00"
_TRAILER_BYTES = len(_TRAILER_HEAD) + 32


@dataclass(frozen=True)
class Vault:
    """The evidence of a store, and what one writer has staged for it. It can be sent to workers."""

    root: Path
    staging: Path | None = None

    def keep_file(self, path: Path, sha256: str, is_unchanged: Callable[[], bool]) -> bool:
        """Stages a file that was hashed earlier. False, with nothing staged, if it has changed since."""
        if not self._lacks(sha256):
            return is_unchanged()
        with path.open("rb") as stream:
            draft = self._packed(stream)
        if not is_unchanged():
            return False
        draft.replace(self._staged(sha256))
        return True

    def keep_bytes(self, data: bytes) -> str:
        sha256 = hashlib.sha256(data).hexdigest()
        if self._lacks(sha256):
            self._packed(io.BytesIO(data)).replace(self._staged(sha256))
        return sha256

    def _lacks(self, sha256: str) -> bool:
        return not self._staged(sha256).exists() and not (self.root / files.evidence_name(sha256)).exists()

    def _staged(self, sha256: str) -> Path:
        return (self.staging or self.root / "staging") / f"{sha256}.zst"

    def _packed(self, stream: BinaryIO) -> Path:
        draft = self._staged(uuid.uuid4().hex)
        with draft.open("w+b") as packed:
            zstandard.ZstdCompressor(level=1).copy_stream(stream, packed)
            packed.seek(0)
            packed.write(_TRAILER_HEAD + hashlib.file_digest(packed, "sha256").digest())
        return draft

    def chunks(self, sha256: str) -> Iterator[bytes]:
        """The file's bytes. Raises StoreError, at the latest after the last chunk, if they are not the stored ones."""
        path = self._staged(sha256)
        path = path if self.staging and path.exists() else self.root / files.evidence_name(sha256)
        digest, packed_digest = hashlib.sha256(), hashlib.sha256()
        unpacker = zstandard.ZstdDecompressor().decompressobj()
        try:
            with path.open("rb") as packed:
                left = path.stat().st_size - _TRAILER_BYTES
                while left > 0 and (piece := packed.read(min(left, 1 << 14))):
                    left -= len(piece)
                    packed_digest.update(piece)
                    chunk = unpacker.decompress(piece)
                    digest.update(chunk)
                    yield chunk
                is_whole = packed.read() == _TRAILER_HEAD + packed_digest.digest()
        except FileNotFoundError:
            raise StoreError(f"{path} is missing; restore it from a backup") from None
        except zstandard.ZstdError:
            raise StoreError(f"{path} was changed; restore it from a backup") from None
        if digest.hexdigest() != sha256 or not is_whole:
            raise StoreError(f"{path} was changed; restore it from a backup")

    def read(self, sha256: str) -> bytes:
        return b"".join(self.chunks(sha256))

    def restore(self, sha256: str, target: Path) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("wb") as stream:
            stream.writelines(self.chunks(sha256))
