"""Tells what a started program really is, whatever its file is called."""

from collections.abc import Mapping
from typing import Any

_APPLE_PREFIX = "com.apple."


def true_names(file_name: str | None, signing_id: str | None, attrs: Mapping[str, Any]) -> list[str | None]:
    """The names under which to read a started program's command line. None stands for its first word."""
    if original := attrs.get("original_file_name"):
        return [str(original)]
    names: list[str | None] = [file_name]
    # A copy of an Apple tool keeps its signature, which ends in the tool's name.
    if signing_id and signing_id.startswith(_APPLE_PREFIX):
        signed_name = signing_id.removeprefix(_APPLE_PREFIX)
        if "." not in signed_name and signed_name.lower() != (file_name or "").lower():
            names.append(signed_name)
    return names
