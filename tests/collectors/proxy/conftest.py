import pytest

from afteraction.collectors.proxy import reader
from tests.support import read_log


@pytest.fixture(scope="module")
def log_path(tmp_path_factory):
    return tmp_path_factory.mktemp("proxy") / "p"


@pytest.fixture(scope="module")
def read(log_path):
    def read(content, **facts):
        log_path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_log(reader.read, log_path, **facts)

    return read
