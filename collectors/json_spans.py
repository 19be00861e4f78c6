"""Finds a value in JSON text by its pointer, and gives the text's own spelling of it, less secrets."""

import re
from collections.abc import Collection

from afteraction.collectors.json_comments import as_plain_json
from afteraction.collectors.json_records import decode_at

LEFT_OUT = '"(left out)"'
_BETWEEN = re.compile(r"[\s,:]*")

Span = tuple[int, int]


class JsonText:
    """Its methods raise ValueError, LookupError or RecursionError for what cannot be parsed or found."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._members: dict[int, list[tuple[str, Span]]] = {}

    def _skip(self, place: int) -> int:
        found = _BETWEEN.match(self._text, place)
        return found.end() if found else place

    def _members_at(self, start: int) -> list[tuple[str, Span]]:
        """The key or index of each member of an object or array, with where its value stands."""
        if start not in self._members:
            text, found = self._text, list[tuple[str, Span]]()
            place = self._skip(start + 1)
            while text[start] in "{[" and text[place] not in "}]":
                key = str(len(found))
                if text[start] == "{":
                    key, place = decode_at(text, place)
                    place = self._skip(place)
                end = decode_at(text, place)[1]
                found.append((key, (place, end)))
                place = self._skip(end)
            self._members[start] = found
        return self._members[start]

    def span(self, start: int, pointer: str | None) -> Span:
        try:
            return self._span(start, pointer)
        except ValueError:
            if start:
                raise
        # A document with comments is shown without them.
        self._text, self._members = as_plain_json(self._text), {}
        return self._span(0, pointer)

    def _span(self, start: int, pointer: str | None) -> Span:
        start = self._skip(start)
        steps = (pointer or "").split("/")[1:]
        found = (start, start if steps else decode_at(self._text, start)[1])
        for step in steps:
            found = dict(self._members_at(found[0]))[step.replace("~1", "/").replace("~0", "~")]
        return found

    def without(self, span: Span, secret_keys: Collection[str]) -> str:
        """The text of a value, with the value of each secret key in it replaced by a mark."""
        start, end = span
        members = self._members_at(start)
        # Beside headers, `content` is an HTTP body.
        has_headers = any(key == "headers" for key, _ in members)
        pieces, place = [], start
        for key, inner in members:
            is_secret = key in secret_keys or (has_headers and key == "content")
            pieces += [self._text[place : inner[0]], LEFT_OUT if is_secret else self.without(inner, secret_keys)]
            place = inner[1]
        return "".join(pieces) + self._text[place:end]
