"""A real desktop to record: Xvfb, Openbox, a Prosody server on loopback, and the Dino messenger ready to sign in.

Dino insists on port 5222 and on a certificate that the system trusts, so the rig runs only inside the namespaces that
`isolated` makes. It does not start Dino for the episode: the recorder does, so that Dino is traced.
"""

import os
import shutil
import signal
import socket
import sqlite3
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Self

from afteraction.schemas.errors import CaptureError, UsageError
from afteraction.simulator.desktop.isolation import is_isolated, isolated, mount, why_not_isolable

__all__ = ["AGENT", "FRIEND", "Rig", "is_isolated", "isolated", "missing_packages", "why_not_isolable"]

AGENT, FRIEND = "alex@localhost", "sam@localhost"
_PATH = "/usr/bin:/bin"
_TRUSTED_CERTIFICATES = Path("/etc/ssl/certs/ca-certificates.crt")
_RESOLVER_SETTINGS = Path("/etc/resolv.conf")
# Each Debian package, and a file that it installs.
_PACKAGES = {
    "ca-certificates": str(_TRUSTED_CERTIFICATES),
    "dbus-daemon": "/usr/bin/dbus-run-session",
    "dino-im": "/usr/bin/dino-im",
    "fonts-dejavu-core": "/usr/share/fonts/truetype/dejavu/DejaVuSans.ttf",
    "go-sendxmpp": "/usr/bin/go-sendxmpp",
    "openbox": "/usr/bin/openbox",
    "openssl": "/usr/bin/openssl",
    "prosody": "/usr/bin/prosody",
    "python3": "/usr/bin/python3",
    "strace": "/usr/bin/strace",
    "xdotool": "/usr/bin/xdotool",
    "xvfb": "/usr/bin/Xvfb",
}
_PATIENCE_S = 90.0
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
    return [package for package, file in _PACKAGES.items() if not Path(file).exists()]


class Rig:
    """Starts the desktop and the server for a `with` block. Each block has a new profile, with no conversation."""

    server = ("127.0.0.1", 5222)
    # Both accounts have it. They exist only inside the namespace, and only for the block.
    password = "rig-password"
    dino_command = ("dbus-run-session", "--", "/usr/bin/dino-im")
    dino_window_class = "dino-im"
    home: Path
    display: str

    def __enter__(self) -> Self:
        if missing := missing_packages():
            raise UsageError(f"the desktop needs more packages; run `apt-get install {' '.join(missing)}`")
        if not is_isolated():
            raise UsageError("the desktop runs only in namespaces of its own; start this program through `isolated`")
        with ExitStack() as cleanup:
            self._cleanup = cleanup
            self._folder = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="rig-")))
            self._make_home()
            self._hide_name_servers()
            self._start_display()
            self._start_server()
            self._make_profile()
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    @property
    def database(self) -> Path:
        return self.home / ".local/share/dino/dino.db"

    @property
    def environment(self) -> dict[str, str]:
        """All that a program on this desktop needs, and nothing of the caller's own."""
        return {
            "PATH": _PATH,
            "HOME": str(self.home),
            "DISPLAY": self.display,
            "LANG": "C.UTF-8",
            "TZ": "UTC",
            "GSK_RENDERER": "cairo",
            "GDK_DEBUG": "gl-disable",
            "GTK_A11Y": "none",
            "GSETTINGS_BACKEND": "memory",
            "GIO_USE_NETWORK_MONITOR": "base",
        }

    def client_arguments(self, user: str, to: str) -> list[str]:
        """The arguments with which go-sendxmpp sends its standard input as `user`."""
        return ["-u", user, "-p", self.password, "-j", "{}:{}".format(*self.server), to]

    def send_as(self, user: str, to: str, text: str) -> None:
        """Sends a message from outside the desktop, untraced."""
        self._run(["go-sendxmpp", *self.client_arguments(user, to)], text)

    def messages(self) -> list[tuple[bool, str]]:
        """What Dino has stored so far: whether each message was sent, and its text."""
        return [(bool(sent), body) for sent, body in self._query("SELECT direction, body FROM message ORDER BY id")]

    def start_dino(self) -> None:
        """Starts Dino untraced, for when nothing is being recorded."""
        self._start("dino", self.dino_command)

    def is_dino_ready(self) -> bool:
        """Tells whether Dino has signed in, and its window has the focus."""
        return self._is_signed_in() and self._has_focus()

    def wait_for(self, what: str, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + _PATIENCE_S
        while not condition():
            if time.monotonic() > deadline:
                said = "".join(log.read_text(errors="replace")[-500:] for log in sorted(self._folder.glob("*.log")))
                raise CaptureError(f"waited {_PATIENCE_S:g} s in vain for {what}. The rig's programs said:\n{said}")
            time.sleep(0.05)

    def _is_signed_in(self) -> bool:
        return f"Authenticated as {AGENT}" in (self._folder / "prosody.log").read_text(errors="replace")

    def _has_focus(self) -> bool:
        command = ["xdotool", "getactivewindow", "getwindowname"]
        return b"Dino" in subprocess.run(command, env=self.environment, capture_output=True, check=False).stdout

    def _make_home(self) -> None:
        self.home = Path("/home/alex")
        if self.home.exists():
            # It is a real user's, and was kept because the code is in it.
            self.home = Path(tempfile.mkdtemp(prefix="alex-", dir="/home"))
        self.home.mkdir(exist_ok=True)
        self._cleanup.callback(shutil.rmtree, self.home, ignore_errors=True)

    def _hide_name_servers(self) -> None:
        """Dino looks its server up first. No name server can be reached, but a trace would show their addresses."""
        settings = self._folder / "resolv.conf"
        settings.write_text("nameserver 127.0.0.1\n")
        if _RESOLVER_SETTINGS.exists():
            self._lay_over(_RESOLVER_SETTINGS.resolve(), settings)

    def _lay_over(self, system_file: Path, own_file: Path) -> None:
        mount("--bind", own_file, system_file)
        self._cleanup.callback(self._run, ["umount", "--no-mtab", "--lazy", str(system_file)])

    def _start_display(self) -> None:
        self.display = ""
        log = self._folder / "Xvfb.log"
        self._start("Xvfb", ["Xvfb", "-displayfd", "1", "-screen", "0", "1024x768x24", "-nolisten", "tcp", "-noreset"])

        def announced() -> list[str]:
            return [line for line in log.read_text(errors="replace").splitlines() if line.isdecimal()]

        self.wait_for("the X server", announced)
        self.display = f":{announced()[0]}"
        started = self._folder / "openbox-started"
        self._start("openbox", ["openbox", "--startup", f"touch {started}"])
        self.wait_for("the window manager", started.exists)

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
        dino = self._start("dino", self.dino_command)
        self.wait_for("Dino's first start", self._has_focus)
        _stop(dino)
        with closing(sqlite3.connect(self.database, timeout=_PATIENCE_S)) as database, database:
            database.execute(
                "INSERT INTO account (bare_jid, resourcepart, password, enabled) VALUES (?, 'dino', ?, 1)",
                (AGENT, self.password),
            )

    def _query(self, query: str) -> list[tuple[int, str]]:
        with closing(sqlite3.connect(f"{self.database.as_uri()}?mode=ro", uri=True)) as database:
            return database.execute(query).fetchall()

    def _start(self, name: str, command: Sequence[str]) -> subprocess.Popen[bytes]:
        with (self._folder / f"{name}.log").open("ab") as log:
            process = subprocess.Popen(
                command,
                env=self.environment,
                cwd=self.home,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self._cleanup.callback(_stop, process)
        return process

    def _run(self, command: Sequence[str], text: str = "") -> None:
        done = subprocess.run(
            command, input=text, env=self.environment, capture_output=True, text=True, timeout=_PATIENCE_S, check=False
        )
        if done.returncode:
            raise CaptureError(f"{command[0]} failed on the desktop: {(done.stderr or done.stdout).strip()}")


def _stop(process: subprocess.Popen[bytes]) -> None:
    """Ends a process that leads a group of its own, and the rest of that group."""
    if process.returncode is not None:
        return
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGTERM)
    try:
        process.wait(5)
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
