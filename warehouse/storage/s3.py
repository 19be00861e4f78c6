"""A store, or any other files, below a prefix of an S3 bucket.

obstore writes, since it has conditional puts. Parquet is read through pyarrow's own S3 client, which DuckDB's scans
can call without Python. Both are set up by the usual AWS_* variables.
"""

import os
import re
import time
import uuid
from collections.abc import Collection, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from datetime import timedelta
from functools import cache, cached_property
from pathlib import Path
from typing import IO, Any, cast

import obstore
from obstore.exceptions import AlreadyExistsError, BaseError, PreconditionError
from obstore.store import S3Store

from afteraction.schemas import limits
from afteraction.schemas.errors import StoreError
from afteraction.system.scratch import scratch_folder
from afteraction.warehouse import layout
from afteraction.warehouse.storage.base import Entry, Lease, Located, Storage

_REQUESTS_AT_ONCE = 16
_RETRIES = 8
_ONE_REQUEST_BYTES = 64 << 20


def _settings() -> tuple[tuple[str, str], ...]:
    return tuple(sorted((name, value) for name, value in os.environ.items() if name.startswith("AWS_")))


def _endpoint() -> str | None:
    return os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")


def _region() -> str:
    return os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION") or "us-east-1"


@cache
def _client(bucket: str, pid: int, settings: object) -> S3Store:
    """One for each process and each setting of the variables, so that connections are used again."""
    config: dict[str, Any] = {"region": _region()}
    if endpoint := _endpoint():
        config["endpoint"] = endpoint
    return S3Store(
        bucket,
        client_options={"allow_http": bool(endpoint and endpoint.startswith("http:")), "timeout": timedelta(minutes=5)},
        retry_config={"max_retries": _RETRIES},
        **config,
    )


@cache
def _filesystem(pid: int, settings: object) -> Any:
    from pyarrow import fs

    return fs.S3FileSystem(
        access_key=os.environ.get("AWS_ACCESS_KEY_ID"),
        secret_key=os.environ.get("AWS_SECRET_ACCESS_KEY"),
        session_token=os.environ.get("AWS_SESSION_TOKEN"),
        region=_region(),
        endpoint_override=_endpoint(),
        retry_strategy=fs.AwsStandardS3RetryStrategy(max_attempts=_RETRIES),
    )


@contextmanager
def _as_os_errors() -> Iterator[None]:
    try:
        yield
    except BaseError as error:
        # obstore appends a dump of its error's structure.
        cause = re.sub(r"\s+", " ", str(error).partition("\n\nDebug source")[0])[:400]
        raise OSError(f"{cause}; check the bucket and the AWS_* variables") from None


class Bucket(Storage):
    def __init__(self, url: str) -> None:
        self.location = url.rstrip("/")
        self._bucket, _, prefix = self.location.removeprefix("s3://").partition("/")
        self._prefix = f"{prefix}/" if prefix else ""

    @cached_property
    def _client(self) -> S3Store:
        with _as_os_errors():
            return _client(self._bucket, os.getpid(), _settings())

    def read(self, name: str, *, last_bytes: int | None = None) -> bytes | None:
        options: Any = {"range": {"suffix": last_bytes}} if last_bytes else {}
        with _as_os_errors(), suppress(FileNotFoundError):
            return bytes(obstore.get(self._client, self._prefix + name, options=options).bytes())
        return None

    def open(self, name: str) -> AbstractContextManager[IO[bytes]]:
        path, filesystem = self.locate(name)
        stream = filesystem.open_input_stream(path, compression=None, buffer_size=1 << 20)
        return cast(AbstractContextManager[IO[bytes]], stream)

    def download(self, name: str, target: Path) -> None:
        with _as_os_errors(), target.open("wb") as file:
            file.writelines(obstore.get(self._client, self._prefix + name).stream())

    def size(self, name: str) -> int | None:
        with _as_os_errors(), suppress(FileNotFoundError):
            return obstore.head(self._client, self._prefix + name)["size"]
        return None

    def locate(self, name: str) -> Located:
        return Located(f"{self._bucket}/{self._prefix}{name}", _filesystem(os.getpid(), _settings()))

    def entries(self, folder: str) -> dict[str, Entry]:
        found = {}
        with _as_os_errors():
            for page in obstore.list(self._client, (self._prefix + folder).rstrip("/") or None, chunk_size=1000):
                for item in page:
                    name = item["path"].removeprefix(self._prefix)
                    found[name] = Entry(item["size"], item["last_modified"].timestamp())
        return found

    def top_names(self) -> set[str]:
        with _as_os_errors():
            listed = obstore.list_with_delimiter(self._client, self._prefix.rstrip("/") or None)
        paths = [*listed["common_prefixes"], *(item["path"] for item in listed["objects"])]
        return {path.removeprefix(self._prefix) for path in paths if path.startswith(self._prefix)} - {""}

    def is_known_to_hold(self, name: str) -> bool:
        return False

    def prepare(self) -> None:
        """A prefix needs no making."""

    def _put_if_absent(self, name: str, data: bytes) -> bool:
        with _as_os_errors(), suppress(AlreadyExistsError, PreconditionError):
            obstore.put(self._client, self._prefix + name, data, mode="create")
            return True
        return False

    def create(self, name: str, data: bytes, writer: str) -> bool:
        failure = OSError(f"{name} was said to exist, and could not be read")
        for _ in range(_RETRIES):
            try:
                if self._put_if_absent(name, data):
                    return True
            except OSError as error:
                failure = error
            # If the reply to a write is lost, the write may have happened all the same. Only its bytes can tell.
            if (stored := self.read(name)) is not None:
                return stored == data
        raise failure

    def write(self, name: str, data: bytes, writer: str) -> None:
        with _as_os_errors():
            obstore.put(self._client, self._prefix + name, data, use_multipart=False)

    def put(self, files: Mapping[str, Path]) -> None:
        def upload(name: str) -> None:
            is_large = files[name].stat().st_size > _ONE_REQUEST_BYTES
            obstore.put(self._client, self._prefix + name, files[name], use_multipart=is_large)

        with _as_os_errors(), ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
            list(pool.map(upload, files))

    def remove(self, names: Iterable[str]) -> None:
        if paths := [self._prefix + name for name in names]:
            with _as_os_errors():
                obstore.delete(self._client, paths)

    def drafts(self, writer: str) -> AbstractContextManager[Path]:
        return scratch_folder()

    def begin_writing(self, writer: str) -> None:
        name = f"{layout.STAGING}/{writer}/started"
        self.write(name, b"{}", writer)
        if self.create(name, b"again", writer):
            self.remove([name])
            raise StoreError(
                f"{self.location}: this endpoint ignores conditional writes (If-None-Match), so one writer could"
                " overwrite another's commit; use an endpoint that honours them"
            )

    def remove_writer(self, writer: str) -> None:
        self.remove(self.entries(f"{layout.STAGING}/{writer}"))

    def writers(self) -> dict[str, bool]:
        at_work: dict[str, bool] = {}
        for name, entry in self.entries(layout.STAGING).items():
            writer = name.split("/")[1]
            at_work[writer] = at_work.get(writer, False) or not _is_old(entry.modified)
        return at_work

    def lease(self, run: int) -> Lease:
        return Lease(uuid.uuid4().hex)

    def may_delete(self, retired: Collection[tuple[int, float]], own: Lease | None) -> int:
        return max((run for run, at in retired if _is_old(at)), default=0)

    def tidying(self) -> AbstractContextManager[object]:
        return nullcontext()


def _is_old(moment: float) -> bool:
    return moment < time.time() - limits.RETAIN_SECONDS.value
