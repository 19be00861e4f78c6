"""Chooses between an event's two times: UtcTime, when Sysmon saw it, and SystemTime, when it was written."""

import re
from datetime import datetime, tzinfo
from functools import lru_cache

from afteraction.collectors.instants import instant
from afteraction.collectors.windows.sysmon.events import Event
from afteraction.schemas.times import SECOND_US, from_unix, to_datetime

_USUAL_LAG_US = SECOND_US
_SUSPECT_LAG_US = 60 * SECOND_US
_DOTNET_DATE = re.compile(r"/Date\((-?\d{1,15})(?:[+-]\d{4})?\)/")
_GUID_START = re.compile(r"[0-9a-f]{8}-([0-9a-f]{4})-([0-9a-f]{4})-")


def event_time(event: Event, process_id: str | None, attrs: dict[str, object]) -> int | None:
    """When the event happened: its UtcTime if that is credible, else when it was written. The other goes in `attrs`."""
    happened_us = instant(event.payload.utc_time)
    written_us = instant(event.system_time)
    if happened_us is None:
        return written_us
    if written_us is None or written_us == happened_us:
        return happened_us
    lag_us = written_us - happened_us
    # After a machine is suspended, UtcTime can lie months before the process began.
    if lag_us > _USUAL_LAG_US and _started_between(process_id, happened_us, written_us):
        attrs["utc_time"] = event.payload.utc_time
        return written_us
    attrs["system_time"] = event.system_time
    if abs(lag_us) > _SUSPECT_LAG_US:
        attrs["lag_s"] = lag_us / SECOND_US
    return happened_us


def with_offset(written: str | None, zone: tzinfo) -> str | None:
    """A shipper's time in ISO 8601 with an offset. One that has none is in the device's zone."""
    if not written:
        return None
    try:
        if dotnet := _DOTNET_DATE.fullmatch(written):
            return to_datetime(from_unix(int(dotnet[1]), 1000)).isoformat()
        moment = datetime.fromisoformat(written)
    except ValueError:
        return None
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=zone)
    return moment.isoformat()


def _started_between(process_id: str | None, start_us: int, end_us: int) -> bool:
    second = _start_second(process_id)
    return second is not None and start_us < second * SECOND_US <= end_us


@lru_cache(maxsize=4096)
def _start_second(process_id: str | None) -> int | None:
    # A GUID's third and second groups spell it.
    groups = _GUID_START.match(process_id or "")
    return int(groups[2] + groups[1], 16) if groups else None
