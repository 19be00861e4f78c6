"""Reads the list of windows that a touch or key went to, from an `input_interaction` record."""

import re

# Up to Android 14 each name ends so, which alone tells a separator from a comma in a title.
_SERVER_END = re.compile(r" \(server\)(?=,| \{|\s*$)")
# Some vendors follow a name with details such as `{touchableRegion=[0,0][9,9], inputConfig=0}`. They can nest, and
# the log cuts off a long record. A title's own braces, as in `Window{1f u0 x}`, follow no blank.
_DETAILS = re.compile(r"(?:^|(?<=[ ,]))\{(?>[^{}]++|\{[^{}]*+\})*+(?:\}|$)")
_HANDLE = re.compile(r"^[0-9a-f]{5,8} ")


def window_names(message: str) -> list[str]:
    """The windows' titles, without the handle before each and the details after it."""
    listed = message.removeprefix("Interaction with:")
    *named, rest = _SERVER_END.split(listed)
    entries = [_DETAILS.sub("", entry) for entry in named]
    entries += _DETAILS.sub("", rest).split(", ")
    names = []
    for entry in entries:
        name = _HANDLE.sub("", entry.strip(", "))
        if name not in ("", "<none>"):
            names.append(name)
    return names
