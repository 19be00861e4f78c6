"""Raw files, compressed and named by their SHA-256, so that a file shared by many episodes is kept once."""

import hashlib
import io
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import zstandard

from afteraction.schemas.errors import StoreError
from afteraction.warehouse import files

_CHUNK_BYTES = 1 << 20


@dataclass(frozen=True)
class Vault:
    """The evidence of a store, and what one writer has staged for it. It can be sent to workers."""

    root: Path
    staging: Path | None = None

    def keep_file(self, path: Path, sha256: str) -> bool:
        """False if the file turns out not to have that hash."""
        if not self._lacks(sha256):
            return True
        with path.open("rb") as stream:
            return self._stage(stream, sha256)

    def keep_bytes(self, data: bytes) -> str:
        sha256 = hashlib.sha256(data).hexdigest()
        if self._lacks(sha256):
            self._stage(io.BytesIO(data), sha256)
        return sha256

    def _lacks(self, sha256: str) -> bool:
        return not self._staged(sha256).exists() and not (self.root / files.evidence_name(sha256)).exists()

    def _staged(self, sha256: str) -> Path:
        return (self.staging or self.root / "staging") / f"{sha256}.zst"

    def _stage(self, stream: BinaryIO, sha256: str) -> bool:
        draft = self._staged(uuid.uuid4().hex)
        digest = hashlib.sha256()
        packer = zstandard.ZstdCompressor(level=1, write_checksum=True).compressobj()
        with draft.open("wb") as packed:
            while chunk := stream.read(_CHUNK_BYTES):
                digest.update(chunk)
                packed.write(packer.compress(chunk))
            packed.write(packer.flush())
        if digest.hexdigest() != sha256:
            draft.unlink()
            return False
        draft.replace(self._staged(sha256))
        return True

    def chunks(self, sha256: str) -> Iterator[bytes]:
        """The file's bytes. Raises StoreError, at the latest after the last chunk, if they are not the stored ones."""
        path = self._staged(sha256)
        path = path if self.staging and path.exists() else self.root / files.evidence_name(sha256)
        digest = hashlib.sha256()
        unpacker = zstandard.ZstdDecompressor().decompressobj()
        try:
            with path.open("rb") as packed:
                while piece := packed.read(1 << 14):
                    chunk = unpacker.decompress(piece)
                    digest.update(chunk)
                    yield chunk
        except FileNotFoundError:
            raise StoreError(f"{path} is missing; restore it from a backup") from None
        except zstandard.ZstdError:
            raise StoreError(f"{path} was changed; restore it from a backup") from None
        if digest.hexdigest() != sha256 or not unpacker.eof or unpacker.unused_data:
            raise StoreError(f"{path} was changed; restore it from a backup")

    def read(self, sha256: str) -> bytes:
        return b"".join(self.chunks(sha256))

    def restore(self, sha256: str, target: Path) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("wb") as stream:
            stream.writelines(self.chunks(sha256))
