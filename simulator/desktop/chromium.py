"""The desktop for ChromiumBooking: Chromium, with its sandbox, and a web app on loopback."""

import shlex
import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import closing
from importlib.resources import files
from typing import Any, ClassVar

from afteraction.simulator.desktop.base import Desktop

ROOMS = ("Attic", "Garden", "Library")
DATABASE = "bookings/bookings.db"
PORT, CONTROL_PORT = 8310, 9222
SITE = f"http://localhost:{PORT}"
BROWSER = "chromium --no-first-run --start-maximized --disable-gpu --password-store=basic"
_TABLE = """
CREATE TABLE booking (id INTEGER PRIMARY KEY, room TEXT, note TEXT, made_ms INTEGER);
INSERT INTO booking VALUES (1, 'Cellar', 'Band practice', 1700000000000);
"""


class ChromiumDesktop(Desktop):
    """The session starts the server too, so it is traced. The control port is open, as harnesses have it."""

    task = "ChromiumBooking"
    packages: ClassVar[Mapping[str, str]] = {
        "chromium": "/usr/bin/chromium",
        "curl": "/usr/bin/curl",
        "file": "/usr/bin/file",
        "sqlite3": "/usr/bin/sqlite3",
    }
    app_environment: ClassVar[Mapping[str, str]] = {"DBUS_SESSION_BUS_ADDRESS": "disabled:"}

    @property
    def params(self) -> dict[str, Any]:
        return {"room": ROOMS[self.seed % len(ROOMS)]}

    @property
    def server_command(self) -> str:
        return shlex.join(["python3", str(self._folder / "server.py"), DATABASE, str(PORT)])

    @property
    def session(self) -> Sequence[str]:
        return ["sh", "-c", f"{self.server_command} && exec {BROWSER} --remote-debugging-port={CONTROL_PORT} {SITE}"]

    def prepare(self) -> None:
        server = files(__package__) / "booking_server.py"
        (self._folder / "server.py").write_text(server.read_text())
        self.write(DATABASE, "")
        with closing(sqlite3.connect(self.home / DATABASE)) as database:
            database.executescript(_TABLE)

    def is_ready(self) -> bool:
        return self.title().startswith("Book a room")

    def is_done(self) -> bool:
        with closing(sqlite3.connect(f"{(self.home / DATABASE).as_uri()}?mode=ro", uri=True)) as database:
            return bool(database.execute("SELECT id FROM booking WHERE room = :room", self.params).fetchall())
