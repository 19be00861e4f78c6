"""The two S3 clients, with one set of credentials, one endpoint and the same patience.

boto3 resolves the settings and makes most requests. Parquet is read through pyarrow's own client, which DuckDB's
scans can call without Python. It is handed what boto3 resolved, and looks nothing up itself.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, EndpointConnectionError, NoCredentialsError
from botocore.handlers import add_expect_header

REQUESTS_AT_ONCE = 16
# boto3's "standard" mode shares a budget of retries among all requests, which parallel uploads use up in seconds.
# This one has none. It waits a random part of 1, 2, 4... seconds, which comes to four minutes on average.
_BOTO_RETRIES = {"mode": "legacy", "max_attempts": 9}
# For the same reason pyarrow gets its "default" strategy, whose waits double from 50 ms, to over three minutes in all.
_ARROW_RETRIES = 13
_TRIES_TO_CONNECT = 5


class Connection:
    def __init__(self) -> None:
        # boto3 itself reads only AWS_DEFAULT_REGION.
        session = boto3.Session(region_name=os.environ.get("AWS_REGION") or None)
        self._credentials = session.get_credentials()
        if self._credentials is None:
            raise NoCredentialsError
        self._region = session.region_name or "us-east-1"
        config = Config(
            retries=dict(_BOTO_RETRIES),
            max_pool_connections=REQUESTS_AT_ONCE,
            # Many endpoints other than Amazon's refuse the newer checksums.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
        )
        self.client = session.client("s3", region_name=self._region, config=config)
        self.client.meta.events.register("needs-retry.s3", _give_up_on_a_wrong_address)
        # Asking leave to send each body would double the round trips of many small writes.
        self.client.meta.events.unregister("before-call.s3", add_expect_header)

    def filesystem(self) -> Any:
        """pyarrow's client. boto3 renews keys ten minutes or more before they expire, and new keys give a new one."""
        keys = self._credentials.get_frozen_credentials()
        return _filesystem(os.getpid(), keys, self._region, self.client.meta.endpoint_url)


def _give_up_on_a_wrong_address(attempts: int, caught_exception: Exception | None, **_: object) -> None:
    if isinstance(caught_exception, EndpointConnectionError) and attempts >= _TRIES_TO_CONNECT:
        raise caught_exception


@lru_cache(maxsize=4)
def _filesystem(pid: int, keys: Any, region: str, endpoint: str) -> Any:
    from pyarrow import fs

    return fs.S3FileSystem(
        access_key=keys.access_key,
        secret_key=keys.secret_key,
        session_token=keys.token,
        region=region,
        endpoint_override=endpoint,
        retry_strategy=fs.AwsDefaultS3RetryStrategy(max_attempts=_ARROW_RETRIES),
    )


def connection() -> Connection:
    """One for each process and each setting of the variables, so that credentials and sockets are used again."""
    settings = sorted((name, value) for name, value in os.environ.items() if name.startswith("AWS_"))
    return _connection(os.getpid(), tuple(settings))


@cache
def _connection(pid: int, settings: object) -> Connection:
    return Connection()


@contextmanager
def as_os_errors() -> Iterator[None]:
    """A missing object raises FileNotFoundError, and a conditional write that lost raises FileExistsError."""
    remedy = "check the bucket, and your AWS profile or AWS_* variables"
    try:
        yield
    except ClientError as error:
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode")
        kind = {404: FileNotFoundError, 409: FileExistsError, 412: FileExistsError}.get(status, OSError)
        raise kind(f"{error}; {remedy}") from None
    # boto3 raises ValueError for a malformed endpoint, and RuntimeError for keys that are renewed and still expired.
    except (BotoCoreError, ValueError, RuntimeError) as error:
        raise OSError(f"{error}; {remedy}") from None
