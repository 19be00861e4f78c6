"""The desktop for DinoReply: a Prosody server on loopback, and the Dino messenger ready to sign in.

Dino insists on port 5222 and on a certificate that the system trusts, so this one needs the namespaces' root.
"""

import socket
import sqlite3
import time
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, ClassVar

from afteraction.simulator.desktop.base import PATIENCE_S, Desktop, stop_group
from afteraction.simulator.desktop.isolation import is_isolated, isolated, mount, why_not_isolable

__all__ = ["AGENT", "FRIEND", "Rig", "is_isolated", "isolated", "missing_packages", "why_not_isolable"]

AGENT, FRIEND = "alex@localhost", "sam@localhost"
_TRUSTED_CERTIFICATES = Path("/etc/ssl/certs/ca-certificates.crt")
_EXCHANGES = (
    ("Dinner tonight?", "Yes, at 8"),
    ("Which gate are you at?", "B32, by the cafe"),
    ("Did the parcel come?", "Not yet. I'll ask next door!"),
)
# The window shows a conversation some time after the database has it, and drops keys until then.
_SETTLE_S = 2.0
_SERVER_CONFIG = """
run_as_root = true
data_path = "{folder}/data"
certificates = "{folder}"
log = {{ info = "*console" }}
interfaces = {{ "127.0.0.1" }}
modules_enabled = {{ "roster", "saslauth", "tls", "disco", "carbons", "pep", "ping", "mam" }}
modules_disabled = {{ "s2s", "s2s_auth_certs" }}
authentication = "internal_hashed"
VirtualHost "localhost"
"""


def missing_packages() -> list[str]:
    """The Debian packages that the rig needs and this machine lacks."""
    return Rig.missing_packages()


class Rig(Desktop):
    """Each `with` block has a new server and a new profile, with no conversation."""

    task = "DinoReply"
    needs_root = True
    packages: ClassVar[Mapping[str, str]] = {
        "ca-certificates": str(_TRUSTED_CERTIFICATES),
        "dbus-daemon": "/usr/bin/dbus-run-session",
        "dino-im": "/usr/bin/dino-im",
        "go-sendxmpp": "/usr/bin/go-sendxmpp",
        "openssl": "/usr/bin/openssl",
        "prosody": "/usr/bin/prosody",
    }
    app_environment: ClassVar[Mapping[str, str]] = {
        "GSK_RENDERER": "cairo",
        "GDK_DEBUG": "gl-disable",
        "GTK_A11Y": "none",
        "GIO_USE_NETWORK_MONITOR": "base",
    }
    server = ("127.0.0.1", 5222)
    # Both accounts have it. They exist only inside the namespace, and only for the block.
    password = "rig-password"
    dino_command = ("dbus-run-session", "--", "/usr/bin/dino-im")
    dino_window_class = "dino-im"

    @property
    def params(self) -> dict[str, Any]:
        return {"friend": FRIEND, "reply": self._exchange[1]}

    @property
    def session(self) -> Sequence[str]:
        return self.dino_command

    @property
    def database(self) -> Path:
        return self.home / ".local/share/dino/dino.db"

    def prepare(self) -> None:
        self._start_server()
        self._make_profile()

    def is_ready(self) -> bool:
        return self._is_signed_in() and self._has_focus()

    def present_task(self) -> None:
        self.send_as(FRIEND, AGENT, self._exchange[0])
        self.wait_for("the question", self.messages)
        time.sleep(_SETTLE_S)

    def is_done(self) -> bool:
        return (True, self.params["reply"]) in self.messages()

    start_dino = Desktop.start_app
    is_dino_ready = is_ready

    def client_arguments(self, user: str, to: str) -> list[str]:
        """The arguments with which go-sendxmpp sends its standard input as `user`."""
        return ["-u", user, "-p", self.password, "-j", "{}:{}".format(*self.server), to]

    def send_as(self, user: str, to: str, text: str) -> None:
        """Sends a message from outside the desktop, untraced."""
        self._run(["go-sendxmpp", *self.client_arguments(user, to)], text)

    def messages(self) -> list[tuple[bool, str]]:
        """What Dino has stored so far: whether each message was sent, and its text."""
        return [(bool(sent), body) for sent, body in self._query("SELECT direction, body FROM message ORDER BY id")]

    @property
    def _exchange(self) -> tuple[str, str]:
        return _EXCHANGES[(self.seed - 1) % len(_EXCHANGES)]

    def _is_signed_in(self) -> bool:
        return f"Authenticated as {AGENT}" in (self._folder / "prosody.log").read_text(errors="replace")

    def _has_focus(self) -> bool:
        return "Dino" in self.title()

    def _lay_over(self, system_file: Path, own_file: Path) -> None:
        mount("--bind", own_file, system_file)
        self._cleanup.callback(self._run, ["umount", "--no-mtab", "--lazy", str(system_file)])

    def _start_server(self) -> None:
        certificate, key = self._folder / "localhost.crt", self._folder / "localhost.key"
        request = ["openssl", "req", "-x509", "-nodes", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1"]
        names = ["-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost,IP:127.0.0.1"]
        self._run([*request, *names, "-keyout", str(key), "-out", str(certificate)])
        self._lay_over(_TRUSTED_CERTIFICATES, certificate)
        config = self._folder / "prosody.cfg.lua"
        config.write_text(_SERVER_CONFIG.format(folder=self._folder))
        (self._folder / "data").mkdir()
        for account in (AGENT, FRIEND):
            self._run(["prosodyctl", "--config", str(config), "register", *account.split("@"), self.password])
        self._start("prosody", ["prosody", "--config", str(config), "-F"])
        self.wait_for("the server", self._is_server_up)

    def _is_server_up(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(self.server) == 0

    def _make_profile(self) -> None:
        """Lets Dino make its database, and adds the agent's account to it."""
        dino = self.start_app()
        self.wait_for("Dino's first start", self._has_focus)
        stop_group(dino)
        with closing(sqlite3.connect(self.database, timeout=PATIENCE_S)) as database, database:
            database.execute(
                "INSERT INTO account (bare_jid, resourcepart, password, enabled) VALUES (?, 'dino', ?, 1)",
                (AGENT, self.password),
            )

    def _query(self, query: str) -> list[tuple[int, str]]:
        with closing(sqlite3.connect(f"{self.database.as_uri()}?mode=ro", uri=True)) as database:
            return database.execute(query).fetchall()
