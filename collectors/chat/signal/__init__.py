"""The reader of signal-cli's JSON output."""

from afteraction.collectors.chat.signal.reader import final_state, looks_like, read

__all__ = ["final_state", "looks_like", "read"]
