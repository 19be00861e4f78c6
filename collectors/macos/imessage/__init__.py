"""The reader of chat.db, the store of Messages on macOS."""

from afteraction.collectors.macos.imessage.reader import looks_like, read

__all__ = ["looks_like", "read"]
