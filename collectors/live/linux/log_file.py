"""A log file that can tell whether anything but the recorder wrote to it."""

import hashlib
from pathlib import Path


class LogFile:
    """The agent usually runs as the recorder's user, so no permission keeps it from editing the file."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file = path.open("wb")
        self._digest = hashlib.sha256()

    def write(self, data: bytes) -> None:
        self._digest.update(data)
        self._file.write(data)
        self._file.flush()

    def close(self, line_if_altered: bytes) -> bool:
        """Tells whether the file holds just what was written. If not, it ends the file with a line that says so."""
        self._file.close()
        with self._path.open("a+b") as file:
            file.seek(0)
            is_intact = hashlib.file_digest(file, "sha256").digest() == self._digest.digest()
            if not is_intact:
                file.write(b"\n" + line_if_altered)
        return is_intact
