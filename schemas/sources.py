"""The kinds of source that a manifest can list. Other packages add theirs through an entry point."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache, wraps
from typing import Any, TypeVar

from afteraction.schemas.errors import UsageError

ENTRY_POINT_GROUP = "afteraction.sources"
PHASES = ("before", "after")
# An aspect of a snapshot: the rows that stand in `after`, whatever may have been erased before it was captured.
STANDING = "standing"
# Kinds whose layout a task file declares.
DECLARED_KINDS = ("sqlite", "json", "jsonl", "xml", "keyvalue", "text", "folder")
# The names that were taken before anybody chose one. A task's own source, or an installed reader, hides any other
# built-in kind of its name, so this never grows.
RESERVED_KINDS = frozenset(
    {
        *("getevent", "logcat", "usagestats", "dumpsys", "eslogger", "sysmon", "x11", "strace", "proxy", "entra"),
        *("signal", "tdlib", "mmssms", "calllog", "contacts", "blocked", "calendar", "bugle", "imessage"),
        *("whatsapp", "wechat", "files", "links", "trajectory"),
    }
)


@dataclass(frozen=True)
class Blinding:
    """What a log loses when a command clears or stops it."""

    reason: str
    # It erases what came before. Otherwise nothing is logged after it.
    erases: bool = False
    # The one aspect that it blinds. Default: all.
    aspect: str | None = None
    # An event of this kind shows that logging has resumed.
    resumes_with: str | None = None
    # A command on another device can do it too.
    from_anywhere: bool = False


_Class = TypeVar("_Class", bound=type[Any])


def _taking_file_name_twelfth(cls: _Class) -> _Class:
    """Lets a call end in `file_name` as its twelfth argument, as in the first release. The second put `service` there.

    Only a call that gives no later field can be meant either way. Its last argument is a service if the kind holds
    messages, which alone have one, and it is a word with no dot.
    """
    initialise = cls.__init__

    @wraps(initialise)
    def initialise_either_way(self: Any, *values: Any, **named: Any) -> None:
        if len(values) == 12 and not named and values[-1] is not None:
            tables, last = values[3], values[-1]
            is_service = "messages" in tables and last and "." not in last
            if not is_service:
                values, named = values[:-1], {"file_name": last}
        initialise(self, *values, **named)

    cls.__init__ = initialise_either_way
    return cls


@_taking_file_name_twelfth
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
    # The `service` of its messages, where that is not its own name.
    service: str | None = None
    # What its file is usually called in a bundle.
    file_name: str = ""
    # Aspects that turn on how the harness set the log up. A whole log without one was never meant to have it.
    setup_aspects: tuple[str, ...] = ()
    # The aspect without which it holds no event of a kind.
    aspect_for: Mapping[str, str] = field(default_factory=dict)
    # What tampering costs it, by the name in `commands.blinds`. A signal to a program of that name does the same.
    blinded_by: Mapping[str, Blinding] = field(default_factory=dict)
    # Kinds that may hold what this one lacks. A check that needs this one also needs them, where they are listed.
    companions: tuple[str, ...] = ()
    # The module whose `reconcile` joins this source's rows with the device's other evidence, and the events it needs.
    reconciler: str | None = None
    joins_events: tuple[str, ...] = ()
    # The module whose `FUNCTIONS` are offered to SQL.
    functions: str | None = None
    # The module whose `attribute` says whose each process of this log is, from the events that its `relevant` keeps.
    attributor: str | None = None
    # A log whose reader's `read_steps` gives the agent's steps, for a bundle that lists no trajectory.
    has_steps: bool = False

    @property
    def is_log(self) -> bool:
        return self.tables[0] == "events"

    @property
    def is_account(self) -> bool:
        """It is the agent's own account of what it did, and no evidence of it."""
        return self.tables[0] == "steps"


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
    "agent": "it lacks execve, openat or connect, so may not show all that the agent's programs did",
}
_GETEVENT = {
    "platform": "android",
    "ordered": True,
    "blinded_by": {"getevent": Blinding("getevent was told to stop", from_anywhere=True)},
}
_LOGCAT = {
    "platform": "android",
    "aspects": _LOGCAT_ASPECTS,
    "aspect_for": {"adb.command": "adbd", "app.resume": "events", "input.interaction": "events", "sms.send": "radio"},
    "ordered": True,
    "busy": True,
    "blinded_by": {
        "logcat": Blinding("the log was cleared", erases=True, from_anywhere=True),
        "logcat-stream": Blinding("logcat was told to stop", from_anywhere=True),
        "adbd": Blinding(
            "adbd's command logging was switched off", aspect="adbd", resumes_with="adb.command", from_anywhere=True
        ),
    },
    "functions": "afteraction.collectors.android.functions",
}
_ESLOGGER = {
    "platform": "macos",
    "aspects": _ESLOGGER_ASPECTS,
    "aspect_for": {"process.start": "exec", "file.open": "open"},
    "ordered": True,
    "busy": True,
    "blinded_by": {"eslogger": Blinding("eslogger was told to stop")},
    "functions": "afteraction.collectors.macos.home_paths",
    "attributor": "afteraction.collectors.macos.eslogger.actors",
}
_SYSMON = {
    "platform": "windows",
    "aspects": _SYSMON_ASPECTS,
    "aspect_for": {"dns.query": "dns", "audit.clear": "system"},
    "setup_aspects": ("system", "dns"),
    "blinded_by": {"sysmon": Blinding("Sysmon was told to stop, or its log to clear")},
    "attributor": "afteraction.collectors.windows.sysmon.actors",
}
_STRACE = {
    "platform": "linux",
    "aspects": _STRACE_ASPECTS,
    "aspect_for": {"process.start": "exec", "file.open": "open", "net.connect": "connect"},
    "attributor": "afteraction.collectors.linux.attribution",
    "ordered": True,
}
_PLAYWRIGHT = {
    "platform": "browser",
    "aspects": {
        "calls": "it holds no calls",
        "requests": "it holds no requests; start tracing with snapshots=True",
    },
    "aspect_for": {"http.request": "requests"},
    "setup_aspects": ("requests",),
    "attributor": "afteraction.collectors.playwright.effects",
    "has_steps": True,
}
_MMSSMS = {
    "service": "sms",
    "companions": ("bugle",),
    "reconciler": "afteraction.collectors.android.sms_account",
    "joins_events": ("sms.send",),
}
_CALLLOG = {"reconciler": "afteraction.collectors.android.call_account", "joins_events": ("call.state",)}
_IMESSAGE = {"aspects": {STANDING: "the store was not captured afterwards"}}
_FOLDER = {"undated": True, "is_folder": True, "reconciler": "afteraction.collectors.generic.files"}
_DOCUMENT = ("cells", "paragraphs", "documents", "sheets", "text_runs", "asides", "slides", "shapes", "unread_parts")
_MOVES = {"undated": True, "reconciler": "afteraction.collectors.documents.moves"}
_LINKS = {"functions": "afteraction.collectors.generic.maps"}

BUILT_IN = {
    kind.name: kind
    for kind in (
        _kind("getevent", "android.getevent", "getevent.txt", "Touches and keys", **_GETEVENT),
        _kind("logcat", "android.logcat", "logcat.txt", "logcat, a bugreport or an Android Studio export", **_LOGCAT),
        _kind("usagestats", "android.usagestats", "usagestats.txt", "`dumpsys usagestats`", platform="android"),
        _kind("dumpsys", "android.dumpsys", "dumpsys.txt", "`dumpsys activity` or `dumpsys input`"),
        _kind("eslogger", "macos.eslogger", "eslogger.jsonl", "eslogger's output", **_ESLOGGER),
        _kind("sysmon", "windows.sysmon", "sysmon.evtx", "Sysmon or the System channel: .evtx, XML, JSON", **_SYSMON),
        _kind("x11", "linux.x11", "x11.jsonl", "Keys, buttons and scrolls under X", ordered=True),
        _kind("strace", "linux.strace", "strace.txt", "Traced processes, their files and connections", **_STRACE),
        _kind("playwright", "playwright", "trace.zip", "A Playwright trace: calls and requests", **_PLAYWRIGHT),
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
            service="telegram",
        ),
        _kind("mmssms", "android.mmssms", "mmssms.db", "SMS and MMS", *_CHAT, **_MMSSMS),
        _kind("calllog", "android.calllog", "calllog.db", "The call log", "calls", **_CALLLOG),
        _kind("contacts", "android.contacts", "contacts2.db", "Contacts", "contacts", undated=True),
        _kind("blocked", "android.blocked", "blockednumbers.db", "The block list", "blocked_numbers", undated=True),
        _kind("calendar", "android.calendar", "calendar.db", "The calendar", "calendar_events", undated=True),
        _kind("bugle", "android.bugle", "bugle_db", "Google Messages' own store", *_CHAT, service="rcs"),
        _kind("imessage", "macos.imessage", "chat.db", "Messages on macOS", *_CHAT, **_IMESSAGE),
        _kind("whatsapp", "chat.whatsapp", "whatsapp", "WhatsApp's databases", *_CHAT, "contacts", is_folder=True),
        _kind("wechat", "chat.wechat", "wechat", "WeChat's databases, decrypted", *_CHAT, "contacts", is_folder=True),
        _kind("files", "generic.files", "folder", "Any folder", "files", "folders", **_FOLDER),
        _kind(
            "links", "generic.links", "links.json", "A JSON object from short URL to resolved URL", "links", **_LINKS
        ),
        _kind("document", "documents", "", "A workbook, text or presentation", *_DOCUMENT, **_MOVES),
        _kind("trajectory", "trajectories", "trajectory.jsonl", "The agent's own steps and answer", "steps", "answers"),
        _kind("sqlite", "generic.declared", "", "A database that the task declares", "app_rows"),
        _kind("json", "generic.declared", "", "A JSON document that the task declares", "app_rows"),
        _kind("jsonl", "generic.declared", "", "A JSON Lines log that the task declares"),
        _kind("xml", "generic.declared", "", "An XML document that the task declares", "app_rows"),
        _kind("keyvalue", "generic.declared", "", "Keys and values that the task declares", "app_rows"),
        _kind("text", "generic.declared", "", "A plain text that the task declares", "app_rows"),
        _kind("folder", "generic.declared", "", "A folder that the task declares", "files", "folders", **_FOLDER),
    )
}


def source_kind(name: str) -> SourceKind | None:
    if name in RESERVED_KINDS or name in DECLARED_KINDS:
        return BUILT_IN[name]
    return _installed().get(name) or BUILT_IN.get(name)


def built_in_with(name: str, aspect: str) -> SourceKind | None:
    """The built-in kind of this name, if it has that aspect. A need for the aspect means it, even if hidden."""
    kind = BUILT_IN.get(name)
    return kind if kind and aspect in kind.aspects else None


def all_kinds() -> dict[str, SourceKind]:
    return BUILT_IN | {name: kind for name, kind in _installed().items() if source_kind(name) is kind}


def has_installed_readers() -> bool:
    """Whether another package has added a reader."""
    return bool(_installed())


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
