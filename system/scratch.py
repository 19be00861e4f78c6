"""Temporary folders that go when their process does, however it ends. They can hold private evidence."""

import atexit
import errno
import os
import shutil
import subprocess
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from afteraction.schemas.errors import ScratchError

# It waits for the end of its input, which comes when the process that holds the pipe is gone, even by SIGKILL.
_REAPER = 'read _; rm -rf -- "$0"*'


@cache
def _prefix(pid: int, parent: str) -> str:
    """Starts this process's reaper, and gives the start of the names that it will remove."""
    prefix = f"afteraction-{uuid.uuid4().hex[:12]}-"
    if os.name == "posix":
        with suppress(OSError):
            reaper = subprocess.Popen(
                ["/bin/sh", "-c", _REAPER, str(Path(parent, prefix))],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
            atexit.register(_dismiss, reaper, pid)
    return prefix


def _dismiss(reaper: subprocess.Popen[bytes], pid: int) -> None:
    # A forked child holds the pipe too, so the reaper may have to go on waiting.
    if pid == os.getpid():
        with suppress(subprocess.TimeoutExpired):
            reaper.communicate(timeout=0.2)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Gives a new private folder, and removes it afterwards. Raises ScratchError if there is no room for one."""
    try:
        folder = Path(tempfile.mkdtemp(prefix=_prefix(os.getpid(), tempfile.gettempdir())))
    except OSError as error:
        raise _scratch_error(error) from None
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def full_scratch_folder_named() -> Iterator[None]:
    """For code that writes nowhere else: says which disk it is that is full."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise _scratch_error(error) from None
        raise


def _scratch_error(error: OSError) -> ScratchError:
    folder = tempfile.tempdir or os.environ.get("TMPDIR", "the temporary folder")
    return ScratchError(f"{folder}: cannot hold temporary files: {error.strerror}. Free some space, or set TMPDIR")
