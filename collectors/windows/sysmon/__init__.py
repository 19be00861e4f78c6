"""Sysmon's log and Windows' System channel, in any container."""

from afteraction.collectors.windows.sysmon.reader import looks_like, raw_record, read

__all__ = ["looks_like", "raw_record", "read"]
