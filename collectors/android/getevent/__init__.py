"""Android's raw input events: touches and keys."""

from afteraction.collectors.android.getevent.reader import looks_like, read

__all__ = ["looks_like", "read"]
