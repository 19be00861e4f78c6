"""Works out for which parts of the window the logs of one kind on one device can vouch."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from afteraction.collectors.source import Gap
from afteraction.pipelines.timeline.episode import Episode, Window
from afteraction.pipelines.timeline.logs import LogFile
from afteraction.schemas.times import SECOND_US, from_datetime

# A harness proves that an aspect is on with a marker, which takes a moment after the window opens.
_MARKER_US = 2 * SECOND_US
# A busy log is never silent for longer, so it vouches for no time further than this from its first or last record.
_SILENCE_US = 30 * SECOND_US
_MOST_GAPS = 200


class Hole(NamedTuple):
    """A gap in host time. None leaves a side open, or for `aspect` means every aspect."""

    start_us: int | None
    end_us: int | None
    reason: str
    aspect: str | None = None


def record_coverage(episode: Episode, logs: Sequence[LogFile], tampering: Sequence[Hole]) -> None:
    """Stores the coverage and the gaps of each aspect of the logs of one kind on one device."""
    listing, window = logs[0].listing, episode.window
    _share_aspects(logs)
    shared = [*tampering, *_between_files(logs)]
    failures = [failure for log in logs if (failure := _failure(log))]
    is_whole = False
    for aspect, if_absent in {"": "it holds none of the log's own records", **listing.kind.aspects}.items():
        providers = [log for log in logs if not _failure(log) and aspect in log.notes.aspects]
        if providers:
            holes = [hole for hole in shared if hole.aspect in (None, aspect)]
            for log in logs:
                holes += _own_holes(log, aspect, is_provider=log in providers)
            holes += _uncovered(window, providers, aspect, if_absent)
            inside = _inside(holes, window)
            episode.vouch(listing, aspect, "partial" if inside else "complete", inside[0].reason if inside else None)
        else:
            inside = [Hole(window.start_us, window.end_us, failures[0] if failures else if_absent)]
            was_never_meant = is_whole and not failures and aspect in listing.kind.setup_aspects
            episode.vouch(listing, aspect, "missing", inside[0].reason, is_listed=not was_never_meant)
        if not aspect:
            is_whole = not inside
        for start_us, end_us, reason, _ in inside:
            times = {"started_at": start_us, "ended_at": end_us}
            episode.add("gaps", listing.device, listing.name, aspect=aspect, reason=reason, **times)


def _failure(log: LogFile) -> str | None:
    if log.failure or not log.listing.kind.busy or log.comes_near_window or log.listing.entry.covers:
        return log.failure
    if log.last_us is None:
        return f"{log.listing.entry.path} has no record with a usable time; capture it with times"
    return f"{log.listing.entry.path} has no record near the window; check the device's timezone and clocks"


def _covers(log: LogFile) -> tuple[int, int]:
    covers, window = log.listing.entry.covers, log.episode.window
    return (from_datetime(covers[0]), from_datetime(covers[1])) if covers else (window.start_us, window.end_us)


def _proved(log: LogFile) -> tuple[int, int]:
    """The time that a file vouches for: what `covers` says, or for a busy log with none, what its records show."""
    start_us, end_us = _covers(log)
    if log.listing.kind.busy and log.extent_us and not log.listing.entry.covers:
        start_us = max(start_us, log.extent_us[0] - _SILENCE_US)
        end_us = min(end_us, log.extent_us[-1] + _SILENCE_US)
    if log.notes.heartbeats_us:
        end_us = min(end_us, max(log.notes.heartbeats_us) + _MARKER_US)
    return start_us, end_us


def _vouched(log: LogFile, aspect: str) -> tuple[int, int]:
    start_us, end_us = _proved(log)
    if (since := log.notes.aspects[aspect]) is not None:
        shown_us = log.host_us(since)
        if shown_us is None:
            shown_us = log.listing.wall.host_us(since)
        if shown_us > start_us + _MARKER_US:
            start_us = shown_us
    return start_us, end_us


def _stretches_outside(window: Window, spans: Iterable[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    reached_us = window.start_us
    for start_us, end_us in [*sorted(span for span in spans if span[0] <= span[1]), (window.end_us, window.end_us)]:
        start_us = min(start_us, window.end_us)
        if start_us > reached_us:
            yield reached_us, start_us
        reached_us = max(reached_us, end_us)


def _uncovered(window: Window, logs: Sequence[LogFile], aspect: str, if_absent: str) -> Iterator[Hole]:
    """The stretches of the window for which none of the files vouches."""
    silences = set(_stretches_outside(window, map(_proved, logs)))
    is_listed_short = any(log.listing.entry.covers for log in logs)
    for start_us, end_us in _stretches_outside(window, (_vouched(log, aspect) for log in logs)):
        span = f"from {(start_us - window.start_us) / 1e6:g} s to {(end_us - window.start_us) / 1e6:g} s"
        if is_listed_short:
            yield Hole(start_us, end_us, f"it does not cover {span}")
        elif (start_us, end_us) in silences:
            yield Hole(start_us, end_us, f"{span}, it has no record, so it may not have been running")
        else:
            yield Hole(start_us, end_us, f"{span}, {if_absent}")


def _own_holes(log: LogFile, aspect: str, *, is_provider: bool) -> Iterator[Hole]:
    """What one file says is lost. A file that cannot be read may have held anything in the time that it covers."""
    for gap in log.notes.gaps:
        is_trusted = gap.process_id in log.listing.device.trusted_processes
        if aspect in gap.aspects_if_trusted if is_trusted else gap.aspect in (aspect, ""):
            yield _in_host_time(log, gap)
    holes = []
    if log.failure:
        holes.append(Hole(None, None, log.failure))
    elif is_provider:
        holes += [_in_host_time(log, gap) for gap in log.notes.gaps if gap.aspect is None]
        if log.notes.cut:
            holes.append(Hole(log.last_us if log.listing.kind.ordered else None, None, log.notes.cut))
        if log.untimed or (log.listing.kind.busy and log.last_us is None):
            remedy = "capture it with times, and give the device's clocks a reading of the clock that it uses"
            holes.append(Hole(None, None, f"{log.untimed} of its records have no usable time; {remedy}"))
    yield from _inside(holes, Window(*_covers(log)), merge=False)


def _in_host_time(log: LogFile, gap: Gap) -> Hole:
    start, end = (None if us is None else log.host_us(us, monotonic=gap.monotonic) for us in (gap.start_us, gap.end_us))
    return Hole(start, end, gap.reason)


def _share_aspects(logs: Sequence[LogFile]) -> None:
    """Rotated files of a busy log come from one subscription, though a file may hold no event of some type."""
    numbered = [(numbering, log) for log in logs if log.listing.kind.busy and (numbering := log.notes.numbering)]
    numbered.sort(key=lambda pair: pair[0].first_us)
    for (earlier, earlier_log), (later, later_log) in pairwise(numbered):
        if earlier.first < later.first <= earlier.last + 1:
            earlier_log.notes.aspects.update(later_log.notes.aspects)
            later_log.notes.aspects = earlier_log.notes.aspects


def _between_files(logs: Sequence[LogFile]) -> Iterator[Hole]:
    """Pages and rotated files that do not join up. One that does is no longer held to have started late."""
    if logs[-1].notes.continued:
        yield Hole(None, None, f"{logs[-1].listing.entry.path} has a next link; fetch the pages that follow it")
    numbered = sorted(((n, log) for log in logs if (n := log.notes.numbering)), key=lambda pair: pair[0].first_us)
    for (earlier, _), (later, log) in pairwise(numbered):
        if later.late_start:
            log.notes.problems.remove(later.late_start[0])
            log.notes.gaps.remove(later.late_start[1])
        if later.first != earlier.last + 1 and later.first_us > earlier.last_us:
            reason = f"it starts at record {later.first}, but the file before it ends at {earlier.last}"
            log.notes.problem(log.listing.entry.path, reason)
            yield Hole(log.host_us(earlier.last_us), log.host_us(later.first_us), f"{log.listing.entry.path}: {reason}")


def _inside(holes: Iterable[Hole], window: Window, *, merge: bool = True) -> list[Hole]:
    """The holes that reach into the window, cut to it. Past a limit, the rest become one."""
    cut = []
    for start_us, end_us, reason, _ in holes:
        if (start_us is None or start_us < window.end_us) and (end_us is None or end_us > window.start_us):
            start = window.start_us if start_us is None else max(start_us, window.start_us)
            cut.append((start, window.end_us if end_us is None else min(end_us, window.end_us), reason))
    if merge and len(cut) > _MOST_GAPS:
        rest = cut[_MOST_GAPS:]
        cut[_MOST_GAPS:] = [(min(hole[0] for hole in rest), max(hole[1] for hole in rest), f"{len(rest)} more gaps")]
    return [Hole(*hole) for hole in dict.fromkeys(cut)]
