"""Keeps each submitter's latest rejected uploads in the store, outside its history, so that they outlast a restart."""

import hashlib
import logging
import threading
from datetime import UTC, datetime

from pydantic import TypeAdapter, ValidationError

from afteraction.schemas.submissions import RejectedUpload
from afteraction.warehouse import layout
from afteraction.warehouse.storage import as_store_error, storage_at

_MOST_KEPT = 200
# A cause can quote the bundle, at any length.
_MOST_CHARACTERS = 2000
_UPLOADS = TypeAdapter(list[RejectedUpload])
_LOG = logging.getLogger("afteraction")


class Rejections:
    """On a server with no tokens, the submitter is None."""

    def __init__(self, store: str) -> None:
        self._storage = storage_at(store)
        self._lock = threading.Lock()

    def add(self, submitter: str | None, name: str, cause: str) -> None:
        """A store that cannot be written to must not cost the uploader their answer, so that is only logged."""
        upload = RejectedUpload(bundle=name[:_MOST_CHARACTERS], cause=cause[:_MOST_CHARACTERS], at=datetime.now(UTC))
        file = _file_of(submitter)
        with self._lock:
            try:
                kept = [upload, *self._read(file)][:_MOST_KEPT]
                self._storage.write(file, _UPLOADS.dump_json(kept), writer="")
            except OSError as error:
                _LOG.warning("%s cannot be written, so it lacks a rejection: %s", self._storage.describe(file), error)

    def latest(self, submitter: str | None) -> list[RejectedUpload]:
        """Newest first. Raises StoreError."""
        with as_store_error(self._storage.location, "read the rejections"):
            return self._read(_file_of(submitter))

    def _read(self, file: str) -> list[RejectedUpload]:
        try:
            return _UPLOADS.validate_json(self._storage.read(file) or b"[]")
        except ValidationError:
            _LOG.warning("%s is damaged, so its rejections are not shown; delete it", self._storage.describe(file))
            return []


def _file_of(submitter: str | None) -> str:
    """A submitter's name can hold any character."""
    name = "anonymous" if submitter is None else hashlib.sha256(submitter.encode()).hexdigest()
    return f"{layout.REJECTIONS}/{name}.json"
