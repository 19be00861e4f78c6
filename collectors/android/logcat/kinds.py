"""Says what a record of the Android system means, from its tag and text.

Event tags and their fields: https://android.googlesource.com/platform/frameworks/base/+/main/services/core/java/com/android/server/wm/EventLogTags.logtags
"""

import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from afteraction.collectors.android.logcat.layouts import Header
from afteraction.collectors.android.logcat.windows import window_names


class Meaning(NamedTuple):
    """What a record says: the kind of its event, the app that it is about, and further attributes."""

    kind: str
    app: str | None
    attrs: dict[str, object]


_REMEMBERED_TOKENS = 4096
_EVENT_TAG = re.compile(
    r"(?:am|wm|sysui|boot_progress)_[a-z_]+|input_(?:interaction|focus)|battery_(?:level|status)|power_screen_state"
    r"|notification_(?:enqueue|cancel|canceled|clicked|visibility|panel_revealed|panel_hidden)"
)
_COMPONENT = r"(?P<package>[\w.]++)/(?P<activity>[\w.$]++)"
_ACTIVITY_EVENT = re.compile(rf"\[(?P<numbers>(?:-?\d++,){{0,3}}){_COMPONENT}[,\]]")
_APP_SIDE_EVENT = re.compile(r"\[(?P<token>\d++),(?P<activity>[\w.$]++)[,\]]")
_START_TARGET = re.compile(rf"[ {{]cmp={_COMPONENT}")
_START_PACKAGE = re.compile(r"[ {]pkg=([\w.]++)")
_START_CALLER = re.compile(r" from uid (\d{1,10})\b")
_CALL_EVENT = re.compile(r"Event: RecordEntry (?P<id>TC@\d++)\w*+: (?P<state>\w++)")
_CALL_TRANSITION = re.compile(
    r"CallsManager: setCallState \S++ -> (?P<state>\w++)(?:\(\w++\))?, call: \[(?:Call id=)?(?P<id>TC@\d++)"
)
_CALL_CAUSE = re.compile(r"DisconnectCause \[ Code: \(?(\w++)")
# A userdebug build leaves the last two digits of a number unmasked.
_CALL_NUMBER = re.compile(r"handle=tel:\*++(\d{2,4})\b")
_CALL_STATES = {
    "CREATED": "created",
    "REQUEST_ACCEPT": "accept_requested",
    "REQUEST_REJECT": "reject_requested",
    "REQUEST_DISCONNECT": "disconnect_requested",
    "RINGING": "ringing",
    "SET_RINGING": "ringing",
    "DIALING": "dialing",
    "SET_DIALING": "dialing",
    "ACTIVE": "active",
    "SET_ACTIVE": "active",
    "DISCONNECTED": "disconnected",
    "SET_DISCONNECTED": "disconnected",
}
_STEP = re.compile(r"(?:User\[\d++\] ?)?Time changed in (?:\w++ )?by ([+-]?\d{1,15}) seconds")
_STEP_AS_DURATION = re.compile(
    r"Time changed by ([+-])(?:(\d{1,9})d)?(?:(\d\d?)h)?(?:(\d\d?)m(?!s))?(?:(\d\d?)s)?(\d{1,3})ms"
)
_MARKER = re.compile(r"(?P<marker>open|beat) (?P<token>\S{1,256})\s*")
_POSTED = re.compile(r"\[-?\d++,-?\d++,([\w.]++),")
_NOTIFICATION_KEY = re.compile(r"\[-?\d++\|([\w.]++)\|")
# Pairs of key and value: 757 is the category, 1590 a direct reply and 806 the package.
_DIRECT_REPLY = re.compile(r"\[757,1590[,\]](?:(?:[^,]*+,[^,]*+,)*?806,([\w.]++))?")


def buffer_shown_by(header: Header) -> str | None:
    """The buffer that a record's tag proves to have been captured: `events`, `radio`, or None."""
    if header.by_app:
        return None
    if header.tag == "RILJ":
        return "radio"
    if header.attrs.get("level") == "I" and _EVENT_TAG.fullmatch(header.tag or ""):
        return "events"
    return None


class Meanings:
    """Interprets the records of one file in order, since an app names its activity only by an earlier token."""

    def __init__(self) -> None:
        self._packages: dict[str, str] = {}
        self._by_tag: dict[str | None, Callable[[str], Meaning | None]] = {
            "ActivityManager": _start_request,
            "ActivityTaskManager": _start_request,
            "input_interaction": _interaction,
            "afteraction": _recorder_marker,
            "Telecom": _call_state,
            "AlarmManager": _clock_setting,
            "AlarmManagerService": _clock_setting,
            "UsageStatsService": _clock_step,
            "UsageStatsDatabase": _clock_step_as_duration,
            "notification_enqueue": partial(_notification, "notification.post", _POSTED),
            "notification_clicked": partial(_notification, "notification.click", _NOTIFICATION_KEY),
            "notification_action_clicked": partial(_notification, "notification.click", _NOTIFICATION_KEY),
            "sysui_multi_action": partial(_notification, "notification.reply", _DIRECT_REPLY),
        }
        self._app_side: set[str | None] = set()
        for prefix in ("wm_", "am_"):
            for name in ("set_resumed", "resume", "restart", "relaunch_resume", "focused"):
                self._by_tag[f"{prefix}{name}_activity"] = partial(self._activity, "app.resume")
            self._by_tag[f"{prefix}pause_activity"] = partial(self._activity, "app.pause")
            for name in ("create_activity", "new_intent"):
                self._by_tag[prefix + name] = partial(self._activity, "app.start")
            self._app_side |= {f"{prefix}on_resume_called", f"{prefix}on_top_resumed_gained_called"}
        self.tags = frozenset(self._by_tag.keys() | self._app_side)

    def of(self, header: Header, message: str) -> Meaning | None:
        """The meaning of a record whose tag is in `tags`. Any app can log under a tag of the system."""
        if header.tag in self._app_side:
            return self._resumed_by_token(message)
        return None if header.by_app else self._by_tag[header.tag](message)

    def _activity(self, kind: str, message: str) -> Meaning | None:
        match = _ACTIVITY_EVENT.match(message)
        if not match:
            return None
        numbers = match["numbers"].split(",")[:-1]
        # The token comes before the task. It is never 0, which is the user that older apps log in its place.
        if len(numbers) >= 2 and numbers[-2] != "0":
            self._packages.pop(numbers[-2], None)
            self._packages[numbers[-2]] = match["package"]
            if len(self._packages) > _REMEMBERED_TOKENS:
                del self._packages[next(iter(self._packages))]
        return Meaning(kind, match["package"], {"activity": _class_name(match)})

    def _resumed_by_token(self, message: str) -> Meaning | None:
        match = _APP_SIDE_EVENT.match(message)
        if not match or match["token"] not in self._packages:
            return None
        return Meaning("app.resume", self._packages[match["token"]], {"activity": match["activity"]})


def _class_name(component: re.Match[str]) -> str:
    package, activity = component["package"], component["activity"]
    return package + activity if activity.startswith(".") else activity


def _start_request(message: str) -> Meaning | None:
    if not message.startswith(("START u", "START {")):
        return None
    # The intent's data is free text and comes first, so the last match is the real field.
    callers = _START_CALLER.findall(message)
    targets = list(_START_TARGET.finditer(message))
    attrs: dict[str, object] = {}
    if callers:
        attrs["from_uid"] = int(callers[-1])
    if targets:
        return Meaning("app.start", targets[-1]["package"], {"activity": _class_name(targets[-1]), **attrs})
    packages = _START_PACKAGE.findall(message)
    return Meaning("app.start", packages[-1] if packages else None, attrs)


def _interaction(message: str) -> Meaning:
    return Meaning("input.interaction", None, {"windows": window_names(message)})


def _recorder_marker(message: str) -> Meaning | None:
    match = _MARKER.fullmatch(message)
    if not match:
        return None
    return Meaning("audit.marker", None, {"marker": match["marker"], "token": match["token"]})


def _call_state(message: str) -> Meaning | None:
    match = _CALL_EVENT.match(message) or _CALL_TRANSITION.match(message)
    if not match or match["state"] not in _CALL_STATES:
        return None
    attrs: dict[str, object] = {"call_id": match["id"], "state": _CALL_STATES[match["state"]]}
    if attrs["state"] == "disconnected" and (cause := _CALL_CAUSE.search(message)):
        attrs["cause"] = cause[1].lower()
    if number := _CALL_NUMBER.search(message):
        attrs["number_ends"] = number[1]
    return Meaning("call.state", None, attrs)


def _clock_setting(message: str) -> Meaning | None:
    # Despite its words, the second is logged when the clock is set across a daylight-saving boundary.
    if message.startswith(("Setting time of day to ", "Timezone offset has changed")):
        return Meaning("clock.change", None, {})
    if message.startswith(("Kernel timezone updated to ", "timezone changed: ")):
        return Meaning("clock.zone", None, {})
    return None


def _clock_step(message: str) -> Meaning | None:
    match = _STEP.match(message)
    return Meaning("clock.change", None, {"step_s": int(match[1])}) if match else None


def _clock_step_as_duration(message: str) -> Meaning | None:
    match = _STEP_AS_DURATION.match(message)
    if not match:
        return None
    days, hours, minutes, seconds, millis = (int(part or 0) for part in match.groups()[1:])
    step_s = ((((days * 24 + hours) * 60 + minutes) * 60 + seconds) * 1000 + millis) / 1000
    return Meaning("clock.change", None, {"step_s": -step_s if match[1] == "-" else step_s})


def _notification(kind: str, package: re.Pattern[str], message: str) -> Meaning | None:
    match = package.match(message)
    return Meaning(kind, match[1], {}) if match else None
