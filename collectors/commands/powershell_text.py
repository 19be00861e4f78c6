"""The words of PowerShell: aliases, escapes, and the string operations that can be worked out."""

import base64
import re

from afteraction.collectors.commands.state import Walk
from afteraction.collectors.commands.unknowns import is_known

ITEM_BREAK = "\ufdd3"
"""A noncharacter that stands between the items of an array, so that every value is one string."""

ALIASES = {
    "%": "foreach-object",
    "foreach": "foreach-object",
    "?": "where-object",
    "where": "where-object",
    "cat": "get-content",
    "gc": "get-content",
    "type": "get-content",
    "dir": "get-childitem",
    "gci": "get-childitem",
    "ls": "get-childitem",
    "echo": "write-output",
    "write": "write-output",
    "gcm": "get-command",
    "gps": "get-process",
    "ps": "get-process",
    "gsv": "get-service",
    "gwmi": "get-wmiobject",
    "icm": "invoke-command",
    "iex": "invoke-expression",
    "ii": "invoke-item",
    "ipmo": "import-module",
    "irm": "invoke-restmethod",
    "iwr": "invoke-webrequest",
    "kill": "stop-process",
    "spps": "stop-process",
    "nal": "new-alias",
    "sal": "set-alias",
    "del": "remove-item",
    "ri": "remove-item",
    "rm": "remove-item",
    "saps": "start-process",
    "start": "start-process",
    "select": "select-object",
    "sl": "set-location",
    "sls": "select-string",
    "sp": "set-itemproperty",
    "spsv": "stop-service",
}
ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "0": "\0"}
# PowerShell takes typographic dashes and quotes for plain ones.
PLAIN_PUNCTUATION = str.maketrans("\u2013\u2014\u2015\u2018\u2019\u201c\u201d", "---''\"\"")


def operation_result(walk: Walk, left: str, operator: str, right: str) -> str | None:
    """The value of a binary operation on strings, or None if it cannot be worked out."""
    items = right.split(ITEM_BREAK)
    if operator == "+":
        return left + right
    if operator == "-join":
        walk.afford(left.count(ITEM_BREAK) * len(right))
        return left.replace(ITEM_BREAK, right)
    if operator == "-f":
        by_number = {f"{{{number}}}": item for number, item in enumerate(items)}
        return re.sub(r"\{[0-9]+\}", lambda field: walk.spend(by_number.get(field[0], field[0])), left)
    if operator == "-replace" and items[0].isalnum() and is_known(left):
        return re.sub(items[0], lambda _: walk.spend("".join(items[1:2])), left, flags=re.IGNORECASE)
    return None


def method_result(walk: Walk, receiver: str, method: str, arguments: list[str]) -> str | None:
    """The value of a method of strings, or of a base64 decoding, or None if it cannot be worked out."""
    if method in ("tostring", "trim") and not arguments:
        return receiver.strip()
    if not is_known("".join(arguments)):
        return None
    if method == "frombase64string" and arguments:
        try:
            return base64.b64decode(arguments[0]).decode("latin-1")
        except ValueError:
            return None
    if method == "getstring" and arguments:
        data = arguments[0].encode("latin-1", errors="replace")
        return data.decode("utf-16-le" if b"\0" in data else "utf-8", errors="replace")
    if not is_known(receiver):
        return None
    if method == "replace" and len(arguments) == 2 and arguments[0]:
        walk.afford(receiver.count(arguments[0]) * len(arguments[1]))
        return receiver.replace(arguments[0], arguments[1])
    return {"tolower": receiver.lower(), "toupper": receiver.upper()}.get(method)
