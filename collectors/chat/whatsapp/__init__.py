"""The reader of WhatsApp for Android."""

from afteraction.collectors.chat.whatsapp.reader import looks_like, read

__all__ = ["looks_like", "read"]
