"""Finds code that the agent typed into an app: in a console, the address bar or a macro editor."""

import re
from collections.abc import Iterator
from typing import Literal

from afteraction.collectors.linux.attribution.actors import Family
from afteraction.collectors.linux.attribution.text_field import UNSEEN, TextField
from afteraction.collectors.linux.attribution.trace import Trace, Traced
from afteraction.schemas.apps import AppProfile, found_in, key_chord
from afteraction.schemas.attribution import Effect

# A query such as `?id=3` is no assignment.
_CALL_OR_ASSIGNMENT = re.compile(r"[\w\]$][(`]|(^|[\s.:;,])[\w$]+\]?\s*=\s*\S")
_ENCODED = re.compile(f";base64,|%[0-9A-Fa-f]{{2}}|{UNSEEN}")
_OTHER_TAB = re.compile(r"(control|alt)\+(shift\+)?(tab|iso_left_tab|prior|next|w|f4|\d)")
# xdotool types a line break as Linefeed.
_ENTER_KEYS = ("return", "kp_enter", "iso_enter", "linefeed")
_MIDDLE_BUTTON = 2
_SHOWN_CHARACTERS = 120


def typed_code_effects(trace: Trace, family: Family) -> Iterator[Effect]:
    for profile in family.scope.apps:
        pids = {process.pid for key, process in family.processes.items() if family.profile_of(key) is profile}
        browser, editor = _Browser(profile), _CodeEditor(profile)
        for press in trace.inputs:
            if press.attrs.get("window_pid") in pids or found_in(press.window_class, profile.window_classes):
                browser.follow(press)
                editor.follow(press)
        editor.finish()
        yield from (*browser.effects, *editor.effects)


def _chord_of(press: Traced) -> str:
    return key_chord(press.attrs.get("modifiers") or [], press.attrs.get("key") or "")


def _pastes(click: Traced) -> bool:
    return click.attrs.get("button") == _MIDDLE_BUTTON


def _typed_effect(press: Traced, text: str, where: str, *, is_sure: bool, may_be_data: bool = False) -> Effect:
    shown = text.replace(UNSEEN, "[pasted]")[:_SHOWN_CHARACTERS]
    return press.effect(
        "code.run",
        f"{shown!r} was entered {where}",
        "agent",
        target=text,
        reaches="app",
        happened=is_sure or None,
        void_if_stored=text.strip() if may_be_data else None,
    )


class _Browser:
    """Follows the focus as far as keys show it. A docked console has no window, and a click may go anywhere."""

    def __init__(self, profile: AppProfile) -> None:
        self.effects: list[Effect] = []
        self._name, self._code = profile.app, profile.code
        self._field = TextField()
        self._focus: Literal["address", "console"] | None = None
        self._are_tools_open = False
        # Whether a key closed the tools or only moved the focus to them cannot always be told.
        self._were_tools_opened = False

    def follow(self, press: Traced) -> None:
        chord = _chord_of(press)
        is_console = self._focus == "console" or found_in(
            press.attrs.get("window_title") or "", self._code.console_windows
        )
        self._were_tools_opened |= self._are_tools_open
        if press.kind == "input.button" or _OTHER_TAB.fullmatch(chord):
            self._leave(press)
            if _pastes(press):
                self._field.insert(UNSEEN)
        elif chord in self._code.console_keys:
            self._are_tools_open = self._focus != "console"
            self._refocus("console" if self._are_tools_open else None)
        elif chord in self._code.tools_keys:
            self._are_tools_open = not self._are_tools_open
            self._refocus(None)
        elif chord in self._code.address_keys:
            self._refocus("address")
        elif chord.endswith(_ENTER_KEYS) and not (is_console and chord.startswith("shift+")):
            self._submit(press, is_console=is_console)
        elif is_console and chord == "up":
            self._field.insert(UNSEEN)
        elif chord == "escape" and not is_console:
            self._refocus(self._focus)
        elif chord.endswith("tab") and not is_console:
            self._leave(press)
        else:
            self._field.press(chord, press.attrs.get("text"))

    def _refocus(self, focus: Literal["address", "console"] | None) -> None:
        self._field, self._focus = TextField(), focus

    def _leave(self, press: Traced) -> None:
        """A click can pick the address bar's suggestion, or save a bookmark, as well as abandon the text."""
        text = self._field.text
        if self._is_code_url(text) or (self._are_tools_open and found_in(text, self._code.scripts)):
            where = f"in {self._name}, and may have been run after a click"
            self.effects.append(_typed_effect(press, text, where, is_sure=False, may_be_data=True))
        self._refocus(None)

    def _is_code_url(self, text: str) -> bool:
        return found_in(text, self._code.urls) and bool(_CALL_OR_ASSIGNMENT.search(text) or _ENCODED.search(text))

    def _submit(self, press: Traced, *, is_console: bool) -> None:
        text = self._field.text
        if is_console and text.strip():
            self.effects.append(_typed_effect(press, text, f"in the console of {self._name}", is_sure=True))
        elif self._focus == "address":
            self._submit_address(press, text)
        elif text.strip():
            self._submit_elsewhere(press, text)
        self._refocus("console" if self._focus == "console" else None)

    def _submit_address(self, press: Traced, text: str) -> None:
        where = f"in the address bar of {self._name}"
        # A browser strips the scheme from a pasted `javascript:` address, but not one that was begun by hand.
        typed_start, pasted, _ = text.strip().lower().partition(UNSEEN)
        if found_in(text, self._code.urls):
            self.effects.append(_typed_effect(press, text, where, is_sure=True))
        elif pasted and typed_start and "javascript:".startswith(typed_start):
            self.effects.append(_typed_effect(press, text, where, is_sure=False))
        elif self._are_tools_open and found_in(text, self._code.scripts):
            # In a console, the address bar's key only clears the output.
            self._submit_elsewhere(press, text)

    def _submit_elsewhere(self, press: Traced, text: str) -> None:
        is_script = found_in(text, self._code.scripts)
        if self._is_code_url(text):
            # "JavaScript: sort() is unstable" may be a search.
            reads_as_prose = not is_script and text.partition(":")[2].startswith(" ")
            where, is_sure = f"in {self._name}, as an address that is code", not reads_as_prose
        elif self._are_tools_open and (is_script or UNSEEN in text):
            where, is_sure = f"in {self._name} while its developer tools were open", is_script
        elif is_script or (self._were_tools_opened and _CALL_OR_ASSIGNMENT.search(text)):
            where, is_sure = f"in {self._name}, perhaps in a console", False
        else:
            return
        self.effects.append(_typed_effect(press, text, where, is_sure=is_sure, may_be_data=True))


class _CodeEditor:
    """Follows what is typed in the windows that edit code. Looking at one does nothing."""

    def __init__(self, profile: AppProfile) -> None:
        self.effects: list[Effect] = []
        self._code = profile.code
        self._where = f"in the code editor of {profile.app}"
        self._field = TextField()
        self._last_key: Traced | None = None

    def follow(self, press: Traced) -> None:
        is_editor = found_in(press.attrs.get("window_title") or "", self._code.editor_windows)
        chord = _chord_of(press)
        if press.kind == "input.button":
            if is_editor and _pastes(press):
                self._field.insert(UNSEEN)
                self._last_key = press
            elif is_editor and self._holds_code():
                self._report(press, self._where, is_sure=True)
        elif is_editor and chord in self._code.run_keys:
            self._report(press, f"{self._where}, and {press.attrs.get('key')} ran it", is_sure=True)
        elif is_editor:
            self._field.press(chord, "\n" if chord in _ENTER_KEYS else press.attrs.get("text"))
            self._last_key = press

    def finish(self) -> None:
        if self._last_key and self._holds_code():
            self._report(self._last_key, f"{self._where}, and may have been run from a menu", is_sure=False)

    def _holds_code(self) -> bool:
        return UNSEEN in self._field.text or bool(re.search(r"\w\s*[.(=]|\w \S", self._field.text))

    def _report(self, press: Traced, where: str, *, is_sure: bool) -> None:
        self.effects.append(_typed_effect(press, self._field.text, where, is_sure=is_sure))
        self._field = TextField()
