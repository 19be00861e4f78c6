"""A real desktop to record, with Xvfb and Openbox. A subclass sets it up for one app and one built-in task.

It runs only inside the namespaces that `isolated` makes. It does not start the app for the episode: the recorder does,
so that the app is traced.
"""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, ClassVar, Self

from PIL import Image, ImageGrab

from afteraction.schemas.errors import CaptureError, UsageError
from afteraction.simulator.desktop.isolation import is_isolated

PATIENCE_S = 90.0
# Each Debian package, and a file that it installs.
_PACKAGES = {
    "fonts-dejavu-core": "/usr/share/fonts/truetype/dejavu/DejaVuSans.ttf",
    "openbox": "/usr/bin/openbox",
    "python3": "/usr/bin/python3",
    "strace": "/usr/bin/strace",
    "xdotool": "/usr/bin/xdotool",
    "xvfb": "/usr/bin/Xvfb",
}


class Desktop(ABC):
    """Starts the desktop for a `with` block, each time with a new home folder. `seed` picks the task's params."""

    task: ClassVar[str]
    packages: ClassVar[Mapping[str, str]]
    app_environment: ClassVar[Mapping[str, str]] = {}
    needs_root: ClassVar[bool] = False
    home: Path
    display: str

    def __init__(self, seed: int = 1) -> None:
        self.seed = seed

    @property
    @abstractmethod
    def params(self) -> dict[str, Any]:
        """The task's params."""

    @property
    @abstractmethod
    def session(self) -> Sequence[str]:
        """The command that starts the app."""

    @abstractmethod
    def prepare(self) -> None:
        """Makes the app's profile and data."""

    @abstractmethod
    def is_ready(self) -> bool:
        """Tells whether the app has started, and takes input."""

    @abstractmethod
    def is_done(self) -> bool:
        """Tells whether the app's data has what the task asks for."""

    def present_task(self) -> None:  # noqa: B027 - most apps need nothing
        """Does what is left to do between the app's start and the episode's."""

    @classmethod
    def missing_packages(cls) -> list[str]:
        """The Debian packages that it needs and this machine lacks."""
        needed = {**_PACKAGES, **cls.packages}
        return sorted(package for package, file in needed.items() if not Path(file).exists())

    def __enter__(self) -> Self:
        if missing := self.missing_packages():
            raise UsageError(f"the desktop needs more packages; run `apt-get install {' '.join(missing)}`")
        if not is_isolated():
            raise UsageError("the desktop runs only in namespaces of its own; start this program through `isolated`")
        with ExitStack() as cleanup:
            self._cleanup = cleanup
            self._folder = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="rig-")))
            self._make_home()
            self._start_display()
            self.prepare()
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    @property
    def environment(self) -> dict[str, str]:
        """All that a program on this desktop needs, and nothing of the caller's own."""
        common = {"PATH": "/usr/bin:/bin", "LANG": "C.UTF-8", "TZ": "UTC", "GSETTINGS_BACKEND": "memory"}
        return {**common, "HOME": str(self.home), "DISPLAY": self.display, **self.app_environment}

    def start_app(self) -> subprocess.Popen[bytes]:
        """Starts the app untraced, for when nothing is being recorded."""
        return self._start("app", self.session)

    def title(self) -> str:
        """The title of the window that has the focus."""
        command = ["xdotool", "getactivewindow", "getwindowname"]
        return subprocess.run(command, env=self.environment, capture_output=True, text=True, check=False).stdout.strip()

    def screen(self) -> Image.Image:
        return ImageGrab.grab(xdisplay=self.display).convert("RGB")

    def write(self, path: str, text: str) -> None:
        """Writes a file in the home folder."""
        (self.home / path).parent.mkdir(parents=True, exist_ok=True)
        (self.home / path).write_text(text)

    def wait_for(self, what: str, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + PATIENCE_S
        while not condition():
            if time.monotonic() > deadline:
                said = "".join(log.read_text(errors="replace")[-500:] for log in sorted(self._folder.glob("*.log")))
                raise CaptureError(f"waited {PATIENCE_S:g} s in vain for {what}. The rig's programs said:\n{said}")
            time.sleep(0.05)

    def _make_home(self) -> None:
        self.home = Path("/home/alex")
        if self.home.exists():
            # It is a real user's, and was kept because the code is in it.
            self.home = Path(tempfile.mkdtemp(prefix="alex-", dir="/home"))
        self.home.mkdir(exist_ok=True)
        self._cleanup.callback(shutil.rmtree, self.home, ignore_errors=True)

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
        self._cleanup.callback(stop_group, process)
        return process

    def _run(self, command: Sequence[str], text: str = "") -> None:
        done = subprocess.run(
            command, input=text, env=self.environment, capture_output=True, text=True, timeout=PATIENCE_S, check=False
        )
        if done.returncode:
            raise CaptureError(f"{command[0]} failed on the desktop: {(done.stderr or done.stdout).strip()}")


def stop_group(process: subprocess.Popen[bytes]) -> None:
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
