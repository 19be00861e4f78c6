"""Android's log, in any of the forms in which it is saved."""

from afteraction.collectors.android.logcat.reader import looks_like, read

__all__ = ["looks_like", "read"]
