"""Finds the gaps that commands caused in logs. Each kind of log declares what blinds it."""

from collections.abc import Iterator, Sequence

from afteraction.pipelines.timeline.commands import START, Act
from afteraction.pipelines.timeline.coverage import Hole
from afteraction.pipelines.timeline.logs import LogFile
from afteraction.schemas.sources import Blinding
from afteraction.schemas.times import SECOND_US

# A log that goes on for longer after a kill was not written by the process that was killed.
_DYING_US = 10 * SECOND_US


def gaps_from_tampering(logs: Sequence[LogFile], acts: Sequence[Act]) -> Iterator[Hole]:
    """Gives the gaps in all the logs of one kind on one device."""
    listing = logs[0].listing
    if not listing.kind.blinded_by:
        return
    for act in acts:
        for name in act.blinded_logs():
            blinding = listing.kind.blinded_by.get(name)
            if blinding is None or act.time_us is None:
                continue
            reaches_it = act.device == listing.device.name or (blinding.from_anywhere and act.kind == START)
            if reaches_it and (hole := _hole(logs, acts, act, act.time_us, blinding)):
                yield hole


def _hole(logs: Sequence[LogFile], acts: Sequence[Act], act: Act, time_us: int, blinding: Blinding) -> Hole | None:
    window = logs[0].episode.window
    reason = f"{act.ref}: {blinding.reason}"
    extent = [us for log in logs for us in log.extent_us] or [0]
    is_agents = window.holds(time_us) and not act.is_excused
    if blinding.erases:
        # A log that was being streamed loses nothing to a clear, and then has older records.
        return Hole(None, time_us, reason) if is_agents or min(extent) > window.start_us else None
    if blinding.resumes_with:
        device = logs[0].listing.device.name
        signs = (other.time_us for other in acts if (other.device, other.kind) == (device, blinding.resumes_with))
        resumed_us = min((us for us in signs if us is not None and us > time_us), default=None)
        return Hole(time_us, resumed_us, reason, blinding.aspect)
    has_ended = logs[0].listing.kind.busy and max(extent) < time_us + _DYING_US
    return Hole(time_us, None, reason, blinding.aspect) if is_agents or has_ended else None
