"""A store, or any other files, below a prefix of an S3 bucket."""

import io
import shutil
import tempfile
import time
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO, Any, cast

import orjson
from botocore.exceptions import IncompleteReadError, ResponseStreamingError
from tenacity import retry, retry_if_exception_type, stop_after_attempt

from afteraction.schemas import limits
from afteraction.schemas.errors import StoreError
from afteraction.system.scratch import scratch_folder
from afteraction.warehouse import layout
from afteraction.warehouse.storage.aws import REQUESTS_AT_ONCE, as_os_errors, connection
from afteraction.warehouse.storage.base import Entry, Lease, Located, Storage

_TRIES = 8
_ONE_REQUEST_BYTES = 64 << 20
_CLAIM_ENDING = ".removing"
_CLAIM_WAIT_SECONDS = 300


class Bucket(Storage):
    def __init__(self, url: str) -> None:
        self.location = url.rstrip("/")
        self._bucket, _, prefix = self.location.removeprefix("s3://").partition("/")
        self._prefix = f"{prefix}/" if prefix else ""

    @property
    def _client(self) -> Any:
        return connection().client

    def _object(self, name: str) -> dict[str, str]:
        return {"Bucket": self._bucket, "Key": self._prefix + name}

    # boto3's own retries end once a reply has begun.
    @retry(
        retry=retry_if_exception_type((IncompleteReadError, ResponseStreamingError)),
        stop=stop_after_attempt(_TRIES),
        reraise=True,
    )
    def _fetch(self, name: str, target: IO[bytes], **options: str) -> None:
        target.seek(0)
        target.truncate()
        shutil.copyfileobj(self._client.get_object(**self._object(name), **options)["Body"], target)

    def read(self, name: str, *, last_bytes: int | None = None) -> bytes | None:
        options = {"Range": f"bytes=-{last_bytes}"} if last_bytes else {}
        with suppress(FileNotFoundError), as_os_errors(), io.BytesIO() as data:
            self._fetch(name, data, **options)
            return data.getvalue()
        return None

    def open(self, name: str) -> AbstractContextManager[IO[bytes]]:
        path, filesystem = self.locate(name)
        stream = filesystem.open_input_stream(path, compression=None, buffer_size=1 << 20)
        return cast(AbstractContextManager[IO[bytes]], stream)

    def download(self, name: str, target: Path) -> None:
        with target.open("xb") as file, as_os_errors():
            self._fetch(name, file)

    def fetched(self, name: str) -> IO[bytes]:
        """A local copy, which is gone once it is closed."""
        file = tempfile.TemporaryFile()  # noqa: SIM115
        with as_os_errors():
            self._fetch(name, file)
        file.seek(0)
        return file

    def size(self, name: str) -> int | None:
        with suppress(FileNotFoundError), as_os_errors():
            return int(self._client.head_object(**self._object(name))["ContentLength"])
        return None

    def locate(self, name: str) -> Located:
        with as_os_errors():
            return Located(f"{self._bucket}/{self._prefix}{name}", connection().filesystem())

    def _pages(self, folder: str, **options: str) -> Iterator[dict[str, Any]]:
        prefix = f"{self._prefix}{folder}/" if folder else self._prefix
        with as_os_errors():
            pages = self._client.get_paginator("list_objects_v2")
            yield from pages.paginate(Bucket=self._bucket, Prefix=prefix, **options)

    def objects(self, folder: str) -> dict[str, Entry]:
        """Every key below a folder. One that ends in a slash marks a folder, as those that the AWS console makes."""
        found = {}
        for page in self._pages(folder):
            for item in page.get("Contents", ()):
                found[item["Key"].removeprefix(self._prefix)] = Entry(item["Size"], item["LastModified"].timestamp())
        return found

    def entries(self, folder: str) -> dict[str, Entry]:
        return {name: entry for name, entry in self.objects(folder).items() if name and not name.endswith("/")}

    def top_names(self) -> set[str]:
        keys = []
        for page in self._pages("", Delimiter="/"):
            keys += [item["Prefix"] for item in page.get("CommonPrefixes", ())]
            keys += [item["Key"] for item in page.get("Contents", ())]
        return {key.removeprefix(self._prefix).rstrip("/") for key in keys} - {""}

    def is_known_to_hold(self, name: str) -> bool:
        return False

    def prepare(self) -> None:
        """A prefix needs no making."""

    def create(self, name: str, data: bytes, writer: str) -> bool:
        # Of two conditional writes at once, S3 may refuse both, and asks that they be sent again.
        for _ in range(_TRIES):
            with suppress(FileExistsError), as_os_errors():
                self._client.put_object(**self._object(name), Body=data, IfNoneMatch="*")
                return True
            # If a reply is lost, the retry is refused because of the first try. Only the bytes can tell.
            if (stored := self.read(name)) is not None:
                return stored == data
        raise OSError(f"{name} was said to exist, and could not be read")

    def write(self, name: str, data: bytes, writer: str) -> None:
        with as_os_errors():
            self._client.put_object(**self._object(name), Body=data)

    def put(self, files: Mapping[str, Path]) -> None:
        def upload(name: str) -> None:
            with files[name].open("rb") as file:
                if files[name].stat().st_size > _ONE_REQUEST_BYTES:
                    self._client.upload_fileobj(file, **self._object(name))
                else:
                    self._client.put_object(**self._object(name), Body=file)

        self._for_each(files, upload)

    def remove(self, names: Iterable[str]) -> None:
        self._for_each(names, lambda name: self._client.delete_object(**self._object(name)))

    def _for_each(self, names: Iterable[str], request: Callable[[str], object]) -> None:
        with as_os_errors(), ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
            # Connects once, and not in every thread.
            connection()
            list(pool.map(request, names))

    @contextmanager
    def claiming(self, names: Collection[str]) -> Iterator[None]:
        claim = f"{layout.LOCKS}/{uuid.uuid4().hex}{_CLAIM_ENDING}"
        try:
            self.write(claim, orjson.dumps(sorted(names)), writer="")
            yield
        finally:
            self.remove([claim])

    def await_claims(self, names: Collection[str]) -> None:
        deadline = time.monotonic() + _CLAIM_WAIT_SECONDS
        for claim, entry in self.entries(layout.LOCKS).items():
            if not claim.endswith(_CLAIM_ENDING) or _is_old(entry.modified):
                continue
            while not set(orjson.loads(self.read(claim) or b"[]")).isdisjoint(names):
                if time.monotonic() > deadline:
                    raise StoreError(
                        f"{self.describe(claim)} says that another command is deleting files that this one brings;"
                        " wait for it, or delete that object if the command was killed"
                    )
                time.sleep(0.5)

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
