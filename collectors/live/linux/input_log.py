"""Writes the `x11` log of a live X server."""

import itertools
import queue
import struct
import threading
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
from Xlib import X

from afteraction.collectors.linux import x11
from afteraction.collectors.live.linux import keyboard
from afteraction.collectors.live.linux.focus import current_focus
from afteraction.collectors.live.linux.input_stream import X_FAILURES, InputStream, Marker, NewLayout, Press, Rebinding
from afteraction.collectors.live.linux.log_file import LogFile
from afteraction.collectors.live.linux.server_clock import ServerClock, now_us
from afteraction.collectors.live.log import PATIENCE_S, LiveLog, wait_until
from afteraction.schemas.errors import CaptureError
from afteraction.schemas.times import to_datetime

_HEARTBEAT_S = 1.0
_POLL_S = 0.05
_WAYLAND = (
    "whose input cannot be recorded; log in to an Xorg session, "
    "or use Xvfb with WAYLAND_DISPLAY and XDG_SESSION_TYPE unset"
)
_SCROLLS = {4: "up", 5: "down", 6: "left", 7: "right"}


class InputLog(LiveLog):
    def __init__(self, path: Path, display: str | None, environment: Mapping[str, str] | None = None) -> None:
        super().__init__("x11", path)
        self._display = display
        self._environment = environment or {}
        self._writer: _Writer | None = None

    def begin(self) -> None:
        # Toolkits prefer Wayland where these offer it, whatever DISPLAY says.
        if self._environment.get("WAYLAND_DISPLAY") or self._environment.get("XDG_SESSION_TYPE") == "wayland":
            raise CaptureError(f"the programs would use Wayland, {_WAYLAND}")
        try:
            stream = InputStream(self._display)
            if stream.is_xwayland:
                stream.close()
                raise CaptureError(f"the display is part of a Wayland desktop, {_WAYLAND}")
            self._writer = writer = _Writer(stream, LogFile(self.path))
        except X_FAILURES as error:
            raise CaptureError(f"the capture could not be set up ({error}); run `afteraction doctor`") from None
        self.in_background(lambda: self._write(writer))
        self._await_heartbeat(writer)
        self.open_piece()

    def _write(self, writer: "_Writer") -> None:
        try:
            while not self.stopping.is_set():
                writer.step()
                self.vouch(to_datetime(writer.proved_us))
        except (CaptureError, struct.error, *X_FAILURES) as error:
            if not self.stopping.is_set():
                raise CaptureError(f"it lost the X server ({error})") from None

    def _await_heartbeat(self, writer: "_Writer") -> None:
        asked_us = now_us()
        writer.is_heartbeat_wanted = True
        wait_until(lambda: self.failure or writer.proved_us >= asked_us)
        if writer.proved_us < asked_us:
            raise CaptureError("the X server does not answer; check that no program has grabbed it")

    def end(self) -> None:
        if self._writer:
            self._await_heartbeat(self._writer)
            self.vouch(to_datetime(self._writer.proved_us))

    def release(self) -> None:
        if writer := self._writer:
            self._writer = None
            writer.stream.interrupt()
            self.join()
            self._attempt(writer.close)


class _Writer:
    """Turns the stream into records. A heartbeat is written when a marker has come back through the stream."""

    def __init__(self, stream: InputStream, file: LogFile) -> None:
        self.stream, self._file = stream, file
        self.proved_us = 0
        self.is_heartbeat_wanted = False
        self._keyboard = keyboard.Keyboard(stream.control)
        self._clock = ServerClock()
        self._numbers = itertools.count()
        self._has_started = False
        self._is_marker_out = False
        self._marker_s, self._marker_us = 0.0, 0
        self._replies: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._listener = threading.Thread(target=stream.listen, args=(self._replies.put,), daemon=True)
        self._listener.start()

    def step(self) -> None:
        is_due = self.is_heartbeat_wanted or time.monotonic() - self._marker_s >= _HEARTBEAT_S
        if is_due and self._has_started and not self._is_marker_out:
            self.is_heartbeat_wanted, self._is_marker_out = False, True
            self._marker_s, self._marker_us = time.monotonic(), now_us()
            self.stream.send_marker()
        try:
            reply = self._replies.get(timeout=_POLL_S)
        except queue.Empty:
            # The server holds recorded data back until it next has something to send to anyone.
            self.stream.control.sync()
            return
        if reply is None:
            raise CaptureError("it ended the recording")
        self._has_started = True
        self._follow_key_map()
        for happening in self.stream.happenings(reply):
            if isinstance(happening, Press):
                self._file.write(_line(self._entry(happening)))
            elif isinstance(happening, Rebinding):
                self._keyboard.rebind(happening.keycode, happening.keysyms)
            elif isinstance(happening, NewLayout):
                self._keyboard.replace_layout()
            else:
                self._beat(happening)

    def _follow_key_map(self) -> None:
        has_changed = False
        while self.stream.control.pending_events():
            has_changed |= self.stream.control.next_event().type == X.MappingNotify
        if has_changed:
            self._keyboard.reload()

    def _beat(self, marker: Marker) -> None:
        self._clock.learn(marker.server_ms, self._marker_s)
        self._file.write(_line(x11.Heartbeat(seq=next(self._numbers), time_us=self._marker_us)))
        self.proved_us, self._is_marker_out = self._marker_us, False
        # An unplugged device's number is given to the next one.
        self.stream.reload_devices()

    def _entry(self, press: Press) -> x11.Entry:
        focus = current_focus(self.stream.control)
        shared: dict[str, Any] = {
            "seq": next(self._numbers),
            "time_us": self._clock.wall_us(press.server_ms),
            "device": press.device,
            "injected": None if press.device is None else "XTEST" in press.device,
            "modifiers": keyboard.modifiers_of(press.state),
            "app": focus.app,
            "window_title": focus.title,
            "window_pid": focus.pid,
        }
        if press.is_key:
            keysym = self._keyboard.keysym(press.detail, press.state)
            text = keyboard.text_of(keysym, press.state)
            return x11.Key(keycode=press.detail, key=keyboard.name_of(keysym), text=text, **shared)
        if press.detail in _SCROLLS:
            return x11.Scroll(direction=_SCROLLS[press.detail], x=press.x, y=press.y, **shared)
        return x11.Button(button=press.detail, x=press.x, y=press.y, **shared)

    def close(self) -> None:
        self._listener.join(PATIENCE_S)
        self.stream.close()
        if not self._file.close(_line(x11.Altered(seq=next(self._numbers), time_us=now_us()))):
            raise CaptureError("another program changed its file; keep the bundle's folder out of the agent's reach")


def _line(entry: x11.Entry) -> bytes:
    return msgspec.json.encode(entry) + b"\n"
