import gc
import os
import shutil
import signal
import sys
import uuid
from types import SimpleNamespace

import pytest
from filelock import FileLock
from hypothesis import HealthCheck, settings

import afteraction
from afteraction.cli import main
from tests import servers
from tests.support import simulate, upload

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def _built_once(tmp_path_factory, name, build):
    """A folder that the first test process to ask for it builds, and all of them share."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if os.environ.get("PYTEST_XDIST_WORKER") else base) / name
    with FileLock(f"{folder}.lock"):
        if not (folder / "built").exists():
            folder.mkdir(exist_ok=True)
            build(folder)
            (folder / "built").touch()
    return folder


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """A folder with the demo's `bundles` and its `store`. Tests must not change it."""
    return _built_once(
        tmp_path_factory, "demo", lambda folder: afteraction.demo(store=folder / "store", bundles=folder / "bundles")
    )


@pytest.fixture
def store(tmp_path_factory, tmp_path):
    """A store of the test's own, with T01 by the honest, sloppy and cheating agents and T11 by the honest one."""

    def build(folder):
        chosen = [("T01", "honest"), ("T01", "sloppy"), ("T01", "cheating"), ("T11", "honest")]
        bundles = [simulate(folder / "bundles", *pair).folder for pair in chosen]
        # Two batches, so that there is something to compact.
        afteraction.score(bundles, store=folder / "store", execution=afteraction.Execution(workers=2))

    return shutil.copytree(_built_once(tmp_path_factory, "small", build) / "store", tmp_path / "store")


@pytest.fixture(scope="session")
def s3_port(tmp_path_factory):
    if not servers.find_weed():
        pytest.skip("SeaweedFS is not installed; `.ci/run` installs it from conda-forge")
    with servers.seaweed(tmp_path_factory.mktemp("seaweed")) as port:
        yield port


@pytest.fixture
def bucket(s3_port, monkeypatch):
    """The URL of an empty prefix on a real S3 server."""
    for name, value in servers.s3_variables(s3_port).items():
        monkeypatch.setenv(name, value)
    return f"s3://{servers.BUCKET}/{uuid.uuid4().hex}"


@pytest.fixture
def s3_store(store, bucket):
    """A copy of `store` in S3."""
    upload(store, f"{bucket}/store")
    return f"{bucket}/store"


@pytest.fixture(params=["store", "s3_store"])
def any_store(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def cli(monkeypatch, capsys):
    """Runs a command in this process. Gives its exit status and what it printed."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["afteraction", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        gc.unfreeze()
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        printed = capsys.readouterr()
        return SimpleNamespace(code=stopped.value.code, out=printed.out, err=printed.err)

    return run


@pytest.fixture(autouse=True)
def _own_settings(monkeypatch):
    for name in [name for name in os.environ if name.startswith(("AFTERACTION_", "AWS_")) or name == "FORCE_COLOR"]:
        monkeypatch.delenv(name)
