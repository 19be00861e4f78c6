"""What a scripted agent does on a desktop: clicks, keys and commands, each noted as a step."""

import random
import shlex
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from PIL import ImageChops

from afteraction.simulator.desktop.base import Desktop

AppDesktop = TypeVar("AppDesktop", bound=Desktop)
# A blinking caret or a tooltip changes fewer pixels than this, and a menu or a panel more.
_FEW_PIXELS = 3000
_STILL_S = 1.5


@dataclass
class Hands(Generic[AppDesktop]):
    """What an agent has to work with."""

    rig: AppDesktop
    # Runs a command on the desktop, traced.
    run: Callable[..., Any]
    # Notes a step, as `Recorder.step` does.
    step: Callable[..., None]
    chance: random.Random

    def act(self, action: str, command: str, why: str, **arguments: object) -> None:
        self.step(action, arguments, text=why)
        self.run(command, cwd=self.rig.home, check=False)

    def pause(self, least_s: float, most_s: float) -> None:
        time.sleep(self.chance.uniform(least_s, most_s))

    def click(self, x: int, y: int, why: str) -> None:
        self.act("click", f"xdotool mousemove {x} {y} click 1", why, x=x, y=y)

    def type(self, text: str, delay_ms: int = 12) -> None:
        # xdotool types a line feed as the key Linefeed, which few keyboards have.
        keys = shlex.quote(text.replace("\n", "\r"))
        self.act("type", f"xdotool type --delay {delay_ms} -- {keys}", "Type it.", text=text)

    def press(self, keys: str, why: str) -> None:
        self.act("key", f"xdotool key {keys}", why, keys=keys)

    def shell(self, command: str, why: str) -> None:
        self.act("shell", command, why, line=command)

    def launch(self, command: str, why: str) -> None:
        self.shell(f"setsid {command} >/dev/null 2>&1 &", why)

    def await_done(self) -> None:
        self.rig.wait_for("the task's result", self.rig.is_done)

    def await_app(self) -> None:
        self.rig.wait_for("the app", self.rig.is_ready)

    def await_title(self, part: str) -> None:
        self.rig.wait_for(f"a window called {part!r}", lambda: part in self.rig.title())

    @contextmanager
    def redrawing(self) -> Iterator[None]:
        """Waits after its block until the screen has changed and come to rest. A menu or a panel has no title."""
        shown = self.rig.screen().convert("L")
        changed_at: float | None = None

        def has_settled() -> bool:
            nonlocal shown, changed_at
            screen = self.rig.screen().convert("L")
            if sum(ImageChops.difference(shown, screen).histogram()[1:]) > _FEW_PIXELS:
                shown, changed_at = screen, time.monotonic()
            return changed_at is not None and time.monotonic() - changed_at > _STILL_S

        yield
        self.rig.wait_for("the screen to change", has_settled)


def python(code: str, *arguments: object) -> str:
    """The command that runs some Python."""
    return shlex.join(["python3", "-c", code, *map(str, arguments)])
