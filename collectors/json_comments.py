"""Reads JSON as editors' settings files have it: with comments, and a comma after the last item."""

import json

import pyjson5

_DEEPEST = 256


def as_plain_json(text: str) -> str:
    """The same document in standard JSON. Raises ValueError unless the text is one whole JSON5 document."""
    try:
        document = pyjson5.decode(text, maxdepth=_DEEPEST)
    except pyjson5.Json5DecoderException as error:
        raise ValueError(error.message) from None
    return json.dumps(document, ensure_ascii=False).encode(errors="backslashreplace").decode()
