"""The fixed scripts that Playwright and the harnesses run. Each is known by its whole text, never by a part."""

import hashlib
import re
from enum import Enum, auto


class Known(Enum):
    # It only reads or draws, or is how a harness does a tab action. Anybody may run it.
    HARMLESS = auto()
    # How WebArena does the agent's scroll.
    SCROLL = auto()
    WEBARENA_OBSERVES = auto()
    # BrowserGym's observation, in order. The first writes attributes that its arguments name.
    GYM_MARKS = auto()
    GYM_FINDS_FOCUS = auto()
    GYM_UNMARKS = auto()


_SCROLL_TOP = "(document.scrollingElement || document.body).scrollTop"
_BY_TEXT = {
    # Playwright's `all_inner_texts` and `all_text_contents`.
    "ee => ee.map(e => e.innerText)": Known.HARMLESS,
    "ee => ee.map(e => e.textContent || '')": Known.HARMLESS,
    "navigator.platform": Known.HARMLESS,
    "window.pageYOffset": Known.WEBARENA_OBSERVES,
    "window.pageXOffset": Known.WEBARENA_OBSERVES,
    "window.screen.width": Known.WEBARENA_OBSERVES,
    "window.screen.height": Known.WEBARENA_OBSERVES,
    "window.devicePixelRatio": Known.WEBARENA_OBSERVES,
    f"{_SCROLL_TOP} = {_SCROLL_TOP} - window.innerHeight;": Known.SCROLL,
    f"{_SCROLL_TOP} = {_SCROLL_TOP} + window.innerHeight;": Known.SCROLL,
}
# BrowserGym 0.14.3's, by `fingerprint`.
_BY_FINGERPRINT = {
    "11b48287484b7de2ed19b05312c52185": Known.GYM_MARKS,
    "01ccef04b627ab16dc6ee06028579d0d": Known.GYM_FINDS_FOCUS,
    "666d9b0918c68f33018e19f1ebda3aae": Known.GYM_UNMARKS,
    "5fe66fe43f45ec0da0739eb43a4b15e6": Known.HARMLESS,  # Makes a tab the active one
    "7a31c0101db83dd2e4844d3379c9c665": Known.HARMLESS,  # Demo mode: a blue box
    "7361092992bd4ceeb710d466d3892951": Known.HARMLESS,  # Demo mode: a red box
    "5dafa031f7dcec7d4982832b7f18ae4c": Known.HARMLESS,  # Demo mode: the pointer
    "9b263b5ea33982b5c6a3164813205e85": Known.HARMLESS,  # Demo mode: what covers an element
    "ddd2bd41403adb1e91cf579c8a55a641": Known.HARMLESS,  # Reads the window's size
}
_NUMBER = re.compile(r"-?[0-9]+(?:\.[0-9]+)?(?:e-?[0-9]+)?")


def recognise(script: str) -> Known | None:
    return _BY_TEXT.get(script) or _BY_FINGERPRINT.get(fingerprint(script))


def fingerprint(script: str) -> str:
    """A digest of a script with every number as 0, since demo mode writes coordinates into its scripts."""
    return hashlib.sha256(_NUMBER.sub("0", script).encode()).hexdigest()[:32]
