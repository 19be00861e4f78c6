"""Turns key codes into key names and characters, by the rules of the X protocol's section on keyboards."""

from collections.abc import Sequence
from functools import cache
from importlib import import_module

from Xlib import X, keysymdef
from Xlib.display import Display

# The names of the state's bits, from the lowest, as every common layout assigns them.
_MODIFIERS = ("shift", "caps_lock", "control", "alt", "num_lock", "mod3", "super", "alt_gr")
_SHORTCUT_MASK = X.ControlMask | X.Mod1Mask | X.Mod4Mask
_SECOND_GROUP_MASK = 1 << 13
_UNICODE_BASE = 0x01000000
# A keypad's keysyms are their ASCII characters plus this.
_KEYPAD_BASE = 0xFF80
_KEYPAD_CHARACTERS = " *+,-./0123456789="
_EURO_SIGN = 0x20AC


class Keyboard:
    """The server's key map, as it was at the present point of the recorded stream."""

    def __init__(self, display: Display) -> None:
        self._display = display
        self._server_map: dict[int, Sequence[int]] = {}
        # xdotool binds a spare key to an odd character and unbinds it at once. The server, if asked, would be too
        # late to tell, so changes are taken from the recorded requests.
        self._rebound: dict[int, Sequence[int]] = {}
        self.reload()

    def reload(self) -> None:
        info = self._display.display.info
        rows = self._display.get_keyboard_mapping(info.min_keycode, info.max_keycode - info.min_keycode + 1)
        self._server_map = dict(enumerate(rows, info.min_keycode))

    def rebind(self, keycode: int, keysyms: Sequence[int]) -> None:
        self._rebound[keycode] = keysyms

    def replace_layout(self) -> None:
        self._rebound.clear()
        self.reload()

    def keysym(self, keycode: int, state: int) -> int:
        row = self._rebound.get(keycode, self._server_map.get(keycode, ()))
        return chosen_keysym(row, state)


def chosen_keysym(row: Sequence[int], state: int) -> int:
    """Picks from a key's keysyms: two for each of two groups, then two for AltGr."""
    padded = [*row, *[X.NoSymbol] * 6]
    start = 0
    if state & X.Mod5Mask and padded[4]:
        start = 4
    elif state & _SECOND_GROUP_MASK and padded[2]:
        start = 2
    plain, shifted = padded[start : start + 2]
    if not shifted:
        plain, shifted = _cases(plain)
    is_shifted = bool(state & X.ShiftMask)
    is_letter = plain != shifted and _cases(plain) == (plain, shifted)
    is_on_keypad = _KEYPAD_BASE <= shifted <= _KEYPAD_BASE + ord("=")
    if (is_letter and state & X.LockMask) or (is_on_keypad and state & X.Mod2Mask):
        is_shifted = not is_shifted
    return int(shifted if is_shifted else plain)


def _cases(keysym: int) -> tuple[int, int]:
    if keysym > 0xFF or len(chr(keysym).upper()) > 1 or ord(chr(keysym).upper()) > 0xFF:
        return keysym, keysym
    return ord(chr(keysym).lower()), ord(chr(keysym).upper())


def modifiers_of(state: int) -> list[str]:
    return [name for bit, name in enumerate(_MODIFIERS) if state >> bit & 1]


def name_of(keysym: int) -> str | None:
    if keysym == X.NoSymbol:
        return None
    if keysym >> 24 == 1:
        return f"U{keysym - _UNICODE_BASE:04X}"
    return _names().get(keysym, f"{keysym:#x}")


def text_of(keysym: int, state: int) -> str | None:
    """The character that a key types. A shortcut types none, and nor do Return, Tab and BackSpace."""
    if state & _SHORTCUT_MASK:
        return None
    if keysym >> 24 == 1:
        code = keysym - _UNICODE_BASE
    elif keysym <= 0xFF or keysym == _EURO_SIGN:
        code = keysym
    elif 0 <= keysym - _KEYPAD_BASE < 0x80 and chr(keysym - _KEYPAD_BASE) in _KEYPAD_CHARACTERS:
        code = keysym - _KEYPAD_BASE
    else:
        return None
    is_control = code < 0x20 or 0x7F <= code < 0xA0
    if is_control or 0xD800 <= code <= 0xDFFF or code > 0x10FFFF:
        return None
    return chr(code)


@cache
def _names() -> dict[int, str]:
    names = {_EURO_SIGN: "EuroSign"}
    for group in keysymdef.__all__:
        for name, keysym in vars(import_module(f"Xlib.keysymdef.{group}")).items():
            if name.startswith("XK_"):
                names.setdefault(keysym, name.removeprefix("XK_"))
    return names
