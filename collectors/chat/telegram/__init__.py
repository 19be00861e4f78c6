"""The reader of Telegram, from TDLib's JSON or an export."""

from afteraction.collectors.chat.telegram.reader import final_state, looks_like, read

__all__ = ["final_state", "looks_like", "read"]
