"""Tells which calls typed into a password field. A selector seldom says so, and the keyboard has none."""

import re

from afteraction.collectors.json_records import decode_at
from afteraction.collectors.playwright.archive import Json

TYPED = ("value", "text", "key")
_SECRET_FIELD = re.compile(r"passw|passcode|secret|token", re.IGNORECASE)
# How Playwright's log describes the element that a locator found.
_FOUND_FIELD = re.compile(r'resolved to (?:\w+ )?<input [^>]{0,500}type="password"')
_CALL_ID = re.compile(rb'"callId":"([\w@]+)"')
# An input's attributes in a copy of the page. A copy leaves out the elements that have not changed.
_INPUT = re.compile(rb'\["INPUT",(\{(?>"(?>[^"\\]|\\.)*+"|[:,])*+\})')


def is_named_by(params: Json) -> bool:
    return bool(_SECRET_FIELD.search(str(params.get("selector"))))


def is_logged_in(record: Json) -> bool:
    """Playwright 1.32 keeps a call's log in its end, and later versions give each message a line."""
    messages = record.get("log", [record.get("message")])
    return isinstance(messages, list) and any(_FOUND_FIELD.search(str(message)) for message in messages)


def call_of(page_copy: bytes) -> str:
    """The id of the call for which the page was copied."""
    found = _CALL_ID.search(page_copy)
    return found[1].decode() if found else ""


def is_shown_in(page_copy: bytes, params: Json) -> bool:
    """Whether a password field holds what a call typed."""
    typed = next((str(params[name]).strip() for name in TYPED if name in params), "")
    if not typed or b'"password"' not in page_copy:
        return False
    for found in _INPUT.finditer(page_copy):
        try:
            attributes, _ = decode_at(found[1].decode(errors="replace"), 0)
        except ValueError:
            continue
        if attributes.get("type") == "password" and typed in attributes.get("__playwright_value_", ""):
            return True
    return False
