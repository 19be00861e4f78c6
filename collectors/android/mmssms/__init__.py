"""The reader of mmssms.db, where Android's telephony provider keeps SMS, MMS and some RCS messages."""

from afteraction.collectors.android.mmssms.reader import looks_like, read

__all__ = ["looks_like", "read"]
