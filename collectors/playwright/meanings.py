"""Makes an event of a call. Only listed parameters are kept, since others hold cookies and bodies."""

import re
from typing import Any

from afteraction.collectors.batches import Record
from afteraction.collectors.playwright.archive import Json
from afteraction.collectors.playwright.passwords import TYPED
from afteraction.collectors.playwright.scripts import Known, recognise
from afteraction.collectors.playwright.trace import Call
from afteraction.collectors.proxy.requests import Request, text
from afteraction.schemas.attribution import Actor

_METHODS_BY_KIND = {
    "input.button": (
        *("click", "dblclick", "tap", "check", "uncheck", "selectOption", "setInputFiles", "dragAndDrop", "drop"),
        *("mouseClick", "mouseDown", "mouseUp", "touchscreenTap"),
    ),
    "input.key": (
        *("fill", "type", "press"),
        *("keyboardType", "keyboardPress", "keyboardInsertText", "keyboardDown", "keyboardUp"),
    ),
    "input.move": ("hover", "mouseMove"),
    "input.scroll": ("mouseWheel",),
    "page.navigate": ("goto", "reload", "goBack", "goForward", "newPage", "bringToFront"),
    "script.run": (
        *("evaluateExpression", "evaluateExpressionHandle", "evalOnSelector", "evalOnSelectorAll", "waitForFunction"),
        *("addScriptTag", "addInitScript", "exposeBinding", "dispatchEvent"),
        *("webStorageSetItem", "webStorageRemoveItem", "webStorageClear", "webmcpCallTool"),
    ),
    "api.request": ("fetch", "sendToServer"),
    "page.fake": ("setContent", "fulfill", "sendToPage"),
    "cdp.open": ("newCDPSession",),
}
_KINDS = {method: kind for kind, methods in _METHODS_BY_KIND.items() for method in methods}
_KEPT = ("selector", "x", "y", "deltaX", "deltaY", "button", "clickCount", "type", "method")
_CHANGES_TO_A_REQUEST = ("url", "method", "postData")
# Where a script may go on to spell out a cookie, a password, a header or a body.
_PAYLOAD = re.compile(
    r"""(?:cookie|passw|secret|token)\w*["'\])]*\s*[=:.,]|(?:body|headers|data)["']?\s*:|\.(?:send\w*|post)\(""",
    re.IGNORECASE,
)
# A browser ignores tabs and line breaks anywhere in an address, and spaces and control characters before it.
_IGNORED_IN_URL = re.compile(r"^[\x00-\x20]+|[\t\n\r]")
_LONGEST_VALUE = 2000
_LONGEST_IN_MESSAGE = 120
_LARGEST_NUMBER = 2**63


def call_record(call: Call, actor: Actor | None, time_us: int | None) -> Record:
    url = _IGNORED_IN_URL.sub("", text(call.params.get("url")) or "")
    script = _script(call, url)
    known = recognise(script) if script and not url else None
    kind = _kind(call, url, known)
    if kind == "script.run" and known in (Known.HARMLESS, Known.WEBARENA_OBSERVES):
        actor = "harness"
    arguments = _arguments(call, kind)
    if script and not known:
        arguments["script"] = _without_payload(script)
    address = Request(started_us=0, target=url).record(call.ref) if url and not script else Record(call.ref, kind)
    if address.url_full:
        arguments["url"] = address.url_full
    name = f"{call.owner}.{call.method}"
    attrs: dict[str, Any] = {"call": name, "actor": actor, "arguments": arguments, "failed": call.failed}
    if _is_unkept_script(call):
        attrs["script_kept"] = False
    details = " ".join(" ".join(map(str, arguments.values())).split())
    return Record(
        call.ref,
        kind,
        f"{name} {details[:_LONGEST_IN_MESSAGE]}".rstrip(),
        url_domain=address.url_domain,
        url_full=address.url_full,
        attrs=attrs,
        device_time=time_us,
    )


def _kind(call: Call, url: str, known: Known | None) -> str:
    scheme = url.partition(":")[0].lower()
    if known is Known.SCROLL:
        return "input.scroll"
    # A `goto` to such an address ends in an error, yet the script runs.
    if _is_unkept_script(call) or (call.method, scheme) == ("goto", "javascript"):
        return "script.run"
    if (call.method, scheme) == ("goto", "data"):
        return "page.fake"
    if call.method == "continue" and any(call.params.get(name) for name in _CHANGES_TO_A_REQUEST):
        return "api.request"
    if (call.owner, call.method) == ("Page", "close"):
        return "page.navigate"
    return _KINDS.get(call.method, "log")


def _is_unkept_script(call: Call) -> bool:
    """Since 1.65, all that is left of `locator.evaluate` is its wait for the element."""
    return call.method == "waitForSelector" and call.title == "Evaluate"


def _script(call: Call, url: str) -> str | None:
    if url.lower().startswith("javascript:"):
        return url
    if _KINDS.get(call.method) != "script.run":
        return None
    return text(call.params.get("expression") or call.params.get("source") or call.params.get("content"))


def _without_payload(script: str) -> str:
    payload = _PAYLOAD.search(script, 0, _LONGEST_VALUE)
    end = payload.end() if payload else _LONGEST_VALUE
    return script if end >= len(script) else f"{script[:end]}…"


def _arguments(call: Call, kind: str) -> Json:
    arguments: Json = {}
    for name in _KEPT + TYPED if kind == "input.key" else _KEPT:
        value = call.params.get(name)
        if name in TYPED and value and call.is_on_password_field and not _is_named_key(name, value):
            arguments[name] = "REDACTED"
        elif isinstance(value, str):
            arguments[name] = value[:_LONGEST_VALUE]
        elif isinstance(value, int | float):
            # The agent chooses the number, and a table's JSON holds none past 64 bits.
            arguments[name] = value if abs(value) < _LARGEST_NUMBER else str(value)
    return arguments


def _is_named_key(name: str, value: object) -> bool:
    """Such as Enter, which spells no part of a password."""
    return name == "key" and len(str(value).rpartition("+")[2]) > 1
