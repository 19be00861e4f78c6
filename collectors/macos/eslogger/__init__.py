"""macOS's Endpoint Security events, as eslogger prints them."""

from afteraction.collectors.macos.eslogger.reader import looks_like, read

__all__ = ["looks_like", "read"]
