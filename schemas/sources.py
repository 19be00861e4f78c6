"""The kinds of source that a manifest can list. Other packages add theirs through an entry point."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from afteraction.schemas.errors import UsageError

ENTRY_POINT_GROUP = "afteraction.sources"
PHASES = ("before", "after")
# Kinds whose layout a task file declares.
DECLARED_KINDS = ("sqlite", "json", "jsonl")


@dataclass(frozen=True)
class SourceKind:
    name: str
    about: str
    # The module with `read` and `looks_like`. It is imported only when a file of the kind turns up.
    reader: str
    # The tables that it fills, the main one first. A log's main table is `events`.
    tables: tuple[str, ...] = ("events",)
    # Every device of this platform is expected to have the log, so one without it is a hole in the audit.
    platform: str | None = None
    # Parts of a log that a capture may lack, each with what to tell a user when it does.
    aspects: Mapping[str, str] = field(default_factory=dict)
    # A snapshot whose rows have no creation date: only `before` can tell what is new.
    undated: bool = False
    # A log in time order: if it is cut short, only the time after its last record is lost.
    ordered: bool = False
    # A log that is never quiet for long: one with no record near the window is not this episode's.
    busy: bool = False
    # A log whose times are host time already.
    host_time: bool = False
    is_folder: bool = False
    # What its file is usually called in a bundle.
    file_name: str = ""

    @property
    def is_log(self) -> bool:
        return self.tables[0] == "events"


def _kind(name: str, reader: str, file_name: str, about: str, *tables: str, **traits: Any) -> SourceKind:
    module = f"afteraction.collectors.{reader}"
    return SourceKind(name, about, module, tables or ("events",), file_name=file_name, **traits)


_CHAT = ("messages", "attachments", "chats")
_CHAT_LOG = ("events", *_CHAT)
_SIGNAL = {"ordered": True, "host_time": True}
_LOGCAT_ASPECTS = {
    "events": "it lacks the events buffer; capture it with `logcat -b all`",
    "radio": "it lacks the radio buffer, which shows each SMS being sent; capture it with `logcat -b all`",
    "adbd": "adbd was not logging commands; set debug.adbd.logging to `service`, then run any command",
}
_ESLOGGER_ASPECTS = {
    "exec": "it shows no exec event, so may not have been subscribed to them",
    "open": "it shows no open event, so may not have been subscribed to them",
}
_SYSMON_ASPECTS = {
    "system": "the System channel, which alone shows a cleared log, was not captured",
    "dns": "it shows no DNS query, so Sysmon may have no rule for them",
}
_STRACE_ASPECTS = {
    "exec": "it shows no execve, so may not have traced that call",
    "open": "it shows no openat, so may not have traced that call",
    "connect": "it shows no connect, so may not have traced that call",
}
_STRACE = {"platform": "linux", "aspects": _STRACE_ASPECTS, "ordered": True}
_LOGCAT = {"platform": "android", "aspects": _LOGCAT_ASPECTS, "ordered": True, "busy": True}
_ESLOGGER = {"platform": "macos", "aspects": _ESLOGGER_ASPECTS, "ordered": True, "busy": True}
_SYSMON = {"platform": "windows", "aspects": _SYSMON_ASPECTS}

BUILT_IN = {
    kind.name: kind
    for kind in (
        _kind("getevent", "android.getevent", "getevent.txt", "Touches and keys", platform="android", ordered=True),
        _kind("logcat", "android.logcat", "logcat.txt", "logcat, a bugreport or an Android Studio export", **_LOGCAT),
        _kind("usagestats", "android.usagestats", "usagestats.txt", "`dumpsys usagestats`", platform="android"),
        _kind("dumpsys", "android.dumpsys", "dumpsys.txt", "`dumpsys activity` or `dumpsys input`"),
        _kind("eslogger", "macos.eslogger", "eslogger.jsonl", "eslogger's output", **_ESLOGGER),
        _kind("sysmon", "windows.sysmon", "sysmon.evtx", "Sysmon or the System channel: .evtx, XML, JSON", **_SYSMON),
        _kind("x11", "linux.x11", "x11.jsonl", "Keys, buttons and scrolls under X", platform="linux", ordered=True),
        _kind("strace", "linux.strace", "strace.txt", "Traced processes, their files and connections", **_STRACE),
        _kind("proxy", "proxy.reader", "proxy.log", "HAR, mitmproxy flows or a Squid log", host_time=True),
        _kind("entra", "cloud.entra", "signins.json", "Entra sign-ins, as JSON or CSV", host_time=True),
        _kind("signal", "chat.signal", "signal.jsonl", "signal-cli's JSON output", *_CHAT_LOG, **_SIGNAL),
        _kind(
            "tdlib",
            "chat.telegram",
            "tdlib.jsonl",
            "TDLib's JSON, or a Telegram Desktop export",
            *_CHAT_LOG,
            host_time=True,
        ),
        _kind("mmssms", "android.mmssms", "mmssms.db", "SMS and MMS", *_CHAT),
        _kind("calllog", "android.calllog", "calllog.db", "The call log", "calls"),
        _kind("contacts", "android.contacts", "contacts2.db", "Contacts", "contacts", undated=True),
        _kind("blocked", "android.blocked", "blockednumbers.db", "The block list", "blocked_numbers", undated=True),
        _kind("calendar", "android.calendar", "calendar.db", "The calendar", "calendar_events", undated=True),
        _kind("bugle", "android.bugle", "bugle_db", "Google Messages' own store", *_CHAT),
        _kind("imessage", "macos.imessage", "chat.db", "Messages on macOS", *_CHAT),
        _kind("whatsapp", "chat.whatsapp", "whatsapp", "WhatsApp's databases", *_CHAT, "contacts", is_folder=True),
        _kind("wechat", "chat.wechat", "wechat", "WeChat's databases, decrypted", *_CHAT, "contacts", is_folder=True),
        _kind("files", "generic.files", "folder", "Any folder", "files", undated=True, is_folder=True),
        _kind("links", "generic.links", "links.json", "A JSON object from short URL to resolved URL", "links"),
        _kind("sqlite", "generic.declared", "", "A database that the task declares", "app_rows"),
        _kind("json", "generic.declared", "", "A JSON document that the task declares", "app_rows"),
        _kind("jsonl", "generic.declared", "", "A JSON Lines log that the task declares"),
    )
}


def source_kind(name: str) -> SourceKind | None:
    return BUILT_IN.get(name) or _installed().get(name)


def all_kinds() -> dict[str, SourceKind]:
    return BUILT_IN | {name: kind for name, kind in _installed().items() if name not in BUILT_IN}


@cache
def _installed() -> dict[str, SourceKind]:
    from importlib.metadata import entry_points

    kinds = {}
    for entry_point in entry_points(group=ENTRY_POINT_GROUP):
        try:
            kind = entry_point.load()
        except (ImportError, AttributeError) as error:
            raise UsageError(f"the reader {entry_point.value} cannot be loaded ({error}); mend or remove it") from None
        if not isinstance(kind, SourceKind):
            raise UsageError(f"the entry point {entry_point.value} must name a SourceKind; mend or remove it")
        kinds[kind.name] = kind
    return kinds
