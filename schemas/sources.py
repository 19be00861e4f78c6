"""The kinds of source that a manifest can list. Other packages add theirs through an entry point."""

from dataclasses import dataclass
from functools import cache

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
    aspects: tuple[str, ...] = ()
    # A snapshot whose rows have no creation date: only `before` can tell what is new.
    undated: bool = False
    # A log in time order: if it is cut short, only the time after its last record is lost.
    ordered: bool = False
    # A log that is never quiet for long: one with no record near the window is not this episode's.
    busy: bool = False
    # A log whose times are host time already.
    host_time: bool = False
    is_folder: bool = False

    @property
    def is_log(self) -> bool:
        return self.tables[0] == "events"


def _kind(name: str, reader: str, about: str, *tables: str, **traits: object) -> SourceKind:
    return SourceKind(name, about, f"afteraction.collectors.{reader}", tables or ("events",), **traits)  # type: ignore[arg-type]


_CHAT = ("messages", "attachments", "chats")

BUILT_IN = {
    kind.name: kind
    for kind in (
        _kind("getevent", "android.getevent", "Touches and keys", platform="android", ordered=True),
        _kind(
            "logcat",
            "android.logcat",
            "Android's logs",
            platform="android",
            aspects=("events", "adbd"),
            ordered=True,
            busy=True,
        ),
        _kind("usagestats", "android.usagestats", "`dumpsys usagestats`", platform="android"),
        _kind("dumpsys", "android.dumpsys", "`dumpsys activity` or `dumpsys input`"),
        _kind(
            "eslogger",
            "macos.eslogger",
            "Endpoint Security events",
            platform="macos",
            aspects=("exec", "open"),
            ordered=True,
            busy=True,
        ),
        _kind(
            "sysmon", "windows.sysmon", "Sysmon and the System channel", platform="windows", aspects=("system", "dns")
        ),
        _kind("proxy", "proxy.reader", "HAR, mitmproxy flows or a Squid log", host_time=True),
        _kind("entra", "cloud.entra", "Entra sign-ins", host_time=True),
        _kind("signal", "chat.signal", "signal-cli's JSON output", "events", *_CHAT, ordered=True),
        _kind("tdlib", "chat.tdlib", "TDLib's JSON, or a Telegram Desktop export", "events", *_CHAT),
        _kind("mmssms", "android.mmssms", "SMS and MMS: `mmssms.db`", *_CHAT),
        _kind("calllog", "android.calllog", "`calllog.db`", "calls"),
        _kind("contacts", "android.contacts", "`contacts2.db`", "contacts", undated=True),
        _kind("blocked", "android.blocked", "`blockednumbers.db`", "blocked_numbers", undated=True),
        _kind("calendar", "android.calendar", "`calendar.db`", "calendar_events", undated=True),
        _kind("bugle", "android.bugle", "Google Messages: `bugle_db`", *_CHAT),
        _kind("imessage", "macos.imessage", "Messages: `chat.db`", *_CHAT),
        _kind("whatsapp", "chat.whatsapp", "WhatsApp's databases", *_CHAT, "contacts", is_folder=True),
        _kind("wechat", "chat.wechat", "WeChat's databases, decrypted", *_CHAT, "contacts", is_folder=True),
        _kind("files", "generic.files", "A folder of files", "files", undated=True, is_folder=True),
        _kind("links", "generic.links", "Short links and where they led", "links"),
        _kind("sqlite", "generic.declared", "A database that the task declares", "app_rows"),
        _kind("json", "generic.declared", "A JSON document that the task declares", "app_rows"),
        _kind("jsonl", "generic.declared", "A JSON Lines log that the task declares"),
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
