"""The places that can hold a store: a folder, or a prefix of an S3 bucket."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from afteraction.schemas.errors import StoreError, UsageError
from afteraction.warehouse.storage.base import Storage
from afteraction.warehouse.storage.folder import Folder

if TYPE_CHECKING:
    from afteraction.warehouse.storage.s3 import Bucket

# pathlib turns the two slashes of a URL into one. A single letter is a Windows drive.
_URL = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+):/{1,2}(.*)", re.DOTALL)


def s3_url(place: str | os.PathLike[str]) -> str | None:
    """Gives a place as an `s3://` URL, or None if it is a path. Raises UsageError for a URL of any other scheme."""
    found = _URL.fullmatch(os.fspath(place))
    if found is None:
        return None
    if found[1].lower() != "s3":
        raise UsageError(f"{os.fspath(place)}: the scheme {found[1]}:// is not supported; give a path or an s3:// URL")
    if not found[2].partition("/")[0]:
        raise UsageError(f"{os.fspath(place)} names no bucket; write it like s3://bucket/prefix")
    return f"s3://{found[2].rstrip('/')}"


def bucket_at(url: str) -> "Bucket":
    try:
        from afteraction.warehouse.storage.s3 import Bucket
    except ImportError:
        raise UsageError(
            f"{url} needs the package boto3; install afteraction's `s3` extra, as with pip install '.[s3]'"
        ) from None
    return Bucket(url)


def object_at(url: str) -> tuple["Bucket", str]:
    """The bucket of a URL, and the key in it."""
    bucket, _, key = url.removeprefix("s3://").partition("/")
    return bucket_at(f"s3://{bucket}"), key


def storage_at(place: str | os.PathLike[str]) -> Storage:
    url = s3_url(place)
    return bucket_at(url) if url else Folder(Path(place))


@contextmanager
def as_store_error(location: object, doing: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = f"{error.strerror or error}{f' ({error.filename})' if error.filename else ''}"
        raise StoreError(f"{location}: cannot {doing}: {cause}. Mend that and run the command again") from None
