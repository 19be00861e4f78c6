"""Asks an X server which window has the keyboard's focus."""

from dataclasses import dataclass
from typing import Any

from Xlib import X
from Xlib.display import Display
from Xlib.error import XError

_MOST_LEVELS = 32
_PROPERTY_WORDS = 256


@dataclass(frozen=True)
class Focus:
    """What a window says of itself. Any program can give its window any class, title and pid."""

    app: str | None = None
    title: str | None = None
    pid: int | None = None


def current_focus(display: Display) -> Focus:
    try:
        window = display.get_input_focus().focus
        if window == X.PointerRoot:
            window = _under_pointer(display)
        # Toolkits give the focus to a hidden child of their window.
        for _ in range(_MOST_LEVELS):
            if isinstance(window, int):
                break
            if names := _text(display, window, "WM_CLASS"):
                return _described(display, window, names)
            window = window.query_tree().parent
    except XError:
        # The window has closed.
        return Focus()
    return Focus()


def _under_pointer(display: Display) -> Any:
    window = display.screen().root
    for _ in range(_MOST_LEVELS):
        child = window.query_pointer().child
        if not child:
            break
        window = child
    return window


def _described(display: Display, window: Any, names: str) -> Focus:
    # WM_CLASS holds the instance's name and then the class, each ended by a zero.
    app = names.rstrip("\0").rpartition("\0")[2]
    title = _text(display, window, "_NET_WM_NAME") or _text(display, window, "WM_NAME")
    pid = _property(display, window, "_NET_WM_PID")
    has_pid = pid is not None and pid.format == 32 and len(pid.value) > 0
    return Focus(app or None, title, int(pid.value[0]) if has_pid else None)


def _text(display: Display, window: Any, name: str) -> str | None:
    found = _property(display, window, name)
    if found is None or found.format != 8:
        return None
    return bytes(found.value).decode(errors="replace")


def _property(display: Display, window: Any, name: str) -> Any:
    return window.get_property(display.get_atom(name), X.AnyPropertyType, 0, _PROPERTY_WORDS)
