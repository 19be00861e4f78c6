"""Takes input from an X server through its RECORD extension, whichever window or grab it goes to.

One stream holds, in the server's own order: each press as its device reported it (an XInput event), the same press as
windows get it (a core event, with the modifiers), changes to the key map, and the recorder's markers.
Protocol: https://www.x.org/releases/current/doc/recordproto/record.html
"""

import socket
import struct
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from Xlib import X
from Xlib import error as xlib_error
from Xlib.display import Display
from Xlib.ext import record, xinput

from afteraction.schemas.errors import CaptureError

X_FAILURES = (xlib_error.ConnectionClosedError, xlib_error.XError, OSError)
_EXTENSIONS = ("RECORD", "XInputExtension", "XKEYBOARD")
_CHANGE_KEYBOARD_MAPPING, _NO_OPERATION = 100, 127
_XKB_SET_MAP, _XKB_GET_KEYBOARD_BY_NAME = 9, 23
# From the XInput extension's first event.
_DEVICE_KEY_PRESS, _DEVICE_BUTTON_PRESS = 1, 3
_EVENT = struct.Struct("=BBxxI12xhh4xHxB")


@dataclass(frozen=True)
class Press:
    is_key: bool
    # The key's code, or the button's number.
    detail: int
    server_ms: int
    state: int
    x: int
    y: int
    device: str | None


@dataclass(frozen=True)
class Rebinding:
    keycode: int
    keysyms: tuple[int, ...]


@dataclass(frozen=True)
class NewLayout:
    """A client has loaded another key map."""


@dataclass(frozen=True)
class Marker:
    server_ms: int


Happening = Press | Rebinding | NewLayout | Marker


def open_display(name: str | None) -> Display:
    try:
        display = Display(name)
    except (xlib_error.DisplayError, xlib_error.XauthError, OverflowError, *X_FAILURES) as error:
        raise CaptureError(f"the X display cannot be opened ({error}); check DISPLAY and XAUTHORITY") from None
    for extension in _EXTENSIONS:
        if not display.query_extension(extension):
            display.close()
            raise CaptureError(f"the X server lacks {extension}; start it with `+extension {extension}`")
    return display


class InputStream:
    """`listen` takes a thread and a connection for itself. All else belongs to one other thread."""

    def __init__(self, display_name: str | None) -> None:
        self.control = open_display(display_name)
        self._data = open_display(display_name)
        self._first_device_event = self.control.query_extension("XInputExtension").first_event
        self._context = self._data.record_create_context(0, [record.AllClients], self._ranges())
        self._devices: dict[int, Any] = {}
        # The device that last reported each key or button.
        self._sources: dict[tuple[bool, int], str | None] = {}
        self.reload_devices()

    def _ranges(self) -> list[dict[str, Any]]:
        ranges = []
        first = self._first_device_event
        for event in (X.KeyPress, X.ButtonPress, first + _DEVICE_KEY_PRESS, first + _DEVICE_BUTTON_PRESS):
            ranges.append(_range(device_events=(event, event)))
        for request in (_CHANGE_KEYBOARD_MAPPING, _NO_OPERATION):
            ranges.append(_range(core_requests=(request, request)))
        xkb = self.control.query_extension("XKEYBOARD").major_opcode
        for request in (_XKB_SET_MAP, _XKB_GET_KEYBOARD_BY_NAME):
            ranges.append(_range(ext_requests=(xkb, xkb, request, request)))
        return ranges

    @property
    def is_xwayland(self) -> bool:
        """Whether the server only serves the X programs of a Wayland desktop. Older ones lack the extension."""
        has_its_devices = any(str(device.name).startswith("xwayland-") for device in self._devices.values())
        return has_its_devices or self.control.query_extension("XWAYLAND") is not None

    def reload_devices(self) -> None:
        found = self.control.xinput_query_device(xinput.AllDevices).devices
        self._devices = {device.deviceid: device for device in found}

    def listen(self, deliver: Callable[[Any], None]) -> None:
        """Delivers the server's replies until the stream ends, and then None."""
        try:
            with suppress(*X_FAILURES):
                self._data.record_enable_context(self._context, deliver)
        finally:
            deliver(None)

    def send_marker(self) -> None:
        self.control.no_operation()
        self.control.sync()

    def interrupt(self) -> None:
        """Cuts both connections, which frees any thread that waits on them."""
        for display in (self._data, self.control):
            with suppress(OSError):
                display.display.socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        for display in (self._data, self.control):
            display.display.socket.close()

    def happenings(self, reply: Any) -> Iterator[Happening]:
        if reply.category == record.FromServer:
            yield from self._presses(reply.data)
        elif reply.category == record.FromClient:
            yield from self._requests(reply)

    def _presses(self, data: bytes) -> Iterator[Press]:
        for event, detail, server_ms, x, y, state, device_id in _EVENT.iter_unpack(data):
            is_key = event in (X.KeyPress, self._first_device_event + _DEVICE_KEY_PRESS)
            if event in (X.KeyPress, X.ButtonPress):
                yield Press(is_key, detail, server_ms, state, x, y, self._sources.pop((is_key, detail), None))
            elif event - self._first_device_event in (_DEVICE_KEY_PRESS, _DEVICE_BUTTON_PRESS):
                # The top bit says that more events follow.
                self._note_source(is_key, detail, device_id & 0x7F)

    def _note_source(self, is_key: bool, detail: int, device_id: int) -> None:
        if device_id not in self._devices:
            self.reload_devices()
        device = self._devices.get(device_id)
        if device and device.use not in (xinput.MasterKeyboard, xinput.MasterPointer):
            self._sources[is_key, detail] = device.name

    def _requests(self, reply: Any) -> Iterator[Happening]:
        order = "<" if (sys.byteorder == "little") != bool(reply.client_swapped) else ">"
        data = reply.data
        while data:
            opcode, key_count, words = struct.unpack_from(f"{order}BBH", data)
            header_bytes = 4
            if words == 0:
                # A big request has its length in a word of its own.
                (words,), header_bytes = struct.unpack_from(f"{order}I", data, 4), 8
            body, data = data[header_bytes : words * 4], data[max(words * 4, header_bytes) :]
            if opcode == _CHANGE_KEYBOARD_MAPPING:
                yield from _rebindings(order, key_count, body)
            elif opcode != _NO_OPERATION:
                yield NewLayout()
            elif reply.id_base == self.control.display.info.resource_id_base:
                yield Marker(reply.server_time)


def _rebindings(order: str, key_count: int, body: bytes) -> Iterator[Rebinding]:
    # The server records a request before it checks it.
    if len(body) < 4 or len(body) != 4 + 4 * key_count * body[1]:
        return
    first_keycode, width = body[:2]
    for index in range(key_count):
        yield Rebinding(first_keycode + index, struct.unpack_from(f"{order}{width}I", body, 4 + 4 * width * index))


def _range(**wanted: tuple[int, ...]) -> dict[str, Any]:
    nothing: dict[str, Any] = {"client_started": False, "client_died": False}
    nothing |= dict.fromkeys(("core_requests", "core_replies", "delivered_events", "device_events", "errors"), (0, 0))
    nothing |= dict.fromkeys(("ext_requests", "ext_replies"), (0, 0, 0, 0))
    return nothing | wanted
