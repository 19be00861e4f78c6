"""The reader of WeChat's decrypted databases."""

from afteraction.collectors.chat.wechat.reader import looks_like, read

__all__ = ["looks_like", "read"]
