"""Writes afteraction's own JSON Lines form of a trajectory, which `plain` reads."""

import hashlib
import io
import json
import os
import threading
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from afteraction.collectors.trajectories.screenshots import image_suffix
from afteraction.schemas.errors import UsageError

Screenshot = bytes | str | os.PathLike[str] | Image.Image | NDArray[np.uint8]


class TrajectoryWriter:
    """Appends a line for each step and answer. Threads may share it, and it holds nothing that needs closing.

    The file is made by the first line, and `screenshot_folder` by the first screenshot.
    """

    def __init__(self, path: Path, *, screenshot_folder: str = "screenshots") -> None:
        self.path = path
        self.screenshot_folder = path.parent / screenshot_folder
        self._lock = threading.Lock()

    def step(
        self,
        action: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        text: str | None = None,
        screenshot: Screenshot | None = None,
        at: datetime | None = None,
    ) -> None:
        """Records one turn, which begins now or began `at`. A time with no zone is this machine's local time."""
        if not isinstance(action, str) or not action:
            raise UsageError("a step's action must be a name, such as 'click'; put its details in `arguments`")
        if not isinstance(arguments, Mapping | None):
            raise UsageError("a step's arguments must be a mapping, such as {'x': 10, 'y': 20}")
        if not isinstance(at, datetime | None):
            raise UsageError("a step's `at` must be a datetime, such as datetime.now(UTC)")
        # The time is taken inside the lock, so that the order of the lines is that of their times.
        with self._lock:
            line: dict[str, Any] = {"type": "step", "time": _stamp(at), "action": action}
            if arguments:
                line["arguments"] = dict(arguments)
            if text is not None:
                line["text"] = str(text)
            if screenshot is not None:
                line["screenshot"] = self._store(_image_bytes(screenshot))
            self._append(line)

    def answer(self, text: str | None, *, success: bool | None = None) -> None:
        """Records the agent's answer, and whether it says that it succeeded. None is no claim."""
        if not isinstance(success, bool | np.bool_ | None):
            raise UsageError(f"an answer's `success` is {success!r}; give True, False or None")
        written = None if text is None else str(text)
        with self._lock:
            self._append({"type": "answer", "time": _stamp(None), "text": written, "success": success})

    def _store(self, data: bytes) -> str:
        path = self.screenshot_folder / f"{hashlib.sha256(data).hexdigest()}{image_suffix(data) or ''}"
        if not path.exists():
            self.screenshot_folder.mkdir(parents=True, exist_ok=True)
            # A crash must not leave half an image under the hash of the whole.
            unfinished = path.with_suffix(".part")
            unfinished.write_bytes(data)
            unfinished.replace(path)
        return path.relative_to(self.path.parent).as_posix()

    def _append(self, line: dict[str, Any]) -> None:
        try:
            text = json.dumps(line, ensure_ascii=False, default=_as_json)
        except (TypeError, ValueError, RecursionError) as error:
            raise UsageError(f"a step's arguments cannot be written as JSON ({error}); give plain values") from None
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("ab") as file:
            # A lone surrogate has no UTF-8, and this writes it as JSON's own escape.
            file.write(f"{text}\n".encode(errors="backslashreplace"))


def _stamp(at: datetime | None) -> str:
    moment = (at or datetime.now(UTC)).astimezone(UTC)
    return moment.isoformat(timespec="microseconds").replace("+00:00", "Z")


def _as_json(value: object) -> object:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return dict(value) if isinstance(value, Mapping) else str(value)


def _image_bytes(screenshot: Screenshot) -> bytes:
    if isinstance(screenshot, bytes | bytearray | memoryview):
        return bytes(screenshot)
    if isinstance(screenshot, str | os.PathLike):
        try:
            return Path(screenshot).read_bytes()
        except (OSError, ValueError) as error:
            raise UsageError(f"the screenshot cannot be read ({str(error)[:200]}); give an image's path") from None
    if isinstance(screenshot, np.ndarray):
        is_picture = screenshot.ndim == 2 or (screenshot.ndim == 3 and screenshot.shape[2] in (3, 4))
        if screenshot.dtype != np.uint8 or not is_picture or not screenshot.size:
            shown = f"{screenshot.dtype} {screenshot.shape}"
            raise UsageError(f"the screenshot is an array of {shown}; give uint8 (height, width, 3), in RGB order")
        screenshot = Image.fromarray(screenshot)
    if not isinstance(screenshot, Image.Image):
        raise UsageError("a screenshot must be bytes, a path, a PIL image or a numpy array")
    if screenshot.mode not in ("RGB", "RGBA", "L"):
        screenshot = screenshot.convert("RGB")
    packed = io.BytesIO()
    # The agent waits for this, so speed counts for more than size.
    screenshot.save(packed, "PNG", compress_level=1)
    return packed.getvalue()
