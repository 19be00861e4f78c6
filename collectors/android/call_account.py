"""Joins a phone's call log with Telecom's lines in logcat, which also show the calls whose rows were deleted."""

from collections import defaultdict
from collections.abc import Sequence

from afteraction.schemas.attribution import Effect
from afteraction.schemas.rows import Call
from afteraction.schemas.states import DeviceEvidence, LoggedEvent, RowState
from afteraction.schemas.times import SECOND_US

# A row is dated by when Telecom created the call, but that line may be lost, and choosing a SIM delays the next.
_SAME_CALL_US = 30 * SECOND_US
# Past this many, calls are not paired with rows.
_MOST_PAIRED = 500

# Telecom's lines about one call, in order.
Lines = Sequence[LoggedEvent]


def reconcile(evidence: DeviceEvidence) -> None:
    rows = [state for state in evidence.rows if _is_placed_lately(state)]
    dialled = _dialled_calls(evidence)
    if max(len(rows), len(dialled)) > _MOST_PAIRED:
        return
    is_whole = ("calllog", "after") in evidence.complete
    skipped = (evidence.skipped_ids.get("calllog") or 0) if is_whole else 0
    for lines in _without_rows(dialled, rows):
        # The row is written when the call ends, so one that still runs has none.
        was_deleted = skipped > 0 and any(line.attrs.get("state") == "disconnected" for line in lines)
        skipped -= was_deleted
        evidence.effects.append(_unlisted_call(lines, was_deleted=was_deleted))


def _is_placed_lately(state: RowState) -> bool:
    is_placed = isinstance(state.row, Call) and state.row.type == "outgoing"
    return is_placed and state.phase == "after" and (state.is_new is not False or state.change == "added")


def _dialled_calls(evidence: DeviceEvidence) -> list[Lines]:
    calls: defaultdict[object, list[LoggedEvent]] = defaultdict(list)
    for event in evidence.events:
        if event.kind == "call.state":
            calls[event.attrs.get("call_id")].append(event)
    return [lines for lines in calls.values() if _is_outgoing(lines)]


def _is_outgoing(lines: Lines) -> bool:
    """A call that is hung up at once never reaches the state of dialling, and still gets a row."""
    states = {line.attrs.get("state") for line in lines}
    was_hung_up_at_once = {"created", "disconnect_requested"} <= states and states.isdisjoint(("ringing", "active"))
    return "dialing" in states or was_hung_up_at_once


def _without_rows(calls: Sequence[Lines], rows: Sequence[RowState]) -> list[Lines]:
    """Marks the rows that Telecom confirms, the closest in time first. Gives the calls that are left."""
    pairs = []
    for place, lines in enumerate(calls):
        for state in rows:
            distance_us = abs(lines[0].ts - (state.ts or 0))
            if distance_us <= _SAME_CALL_US:
                pairs.append((distance_us, place, state))
    left = dict(enumerate(calls))
    for _, place, state in sorted(pairs, key=lambda pair: pair[:2]):
        if place in left and not state.confirmed_by:
            state.confirmed_by = ("logcat",)
            del left[place]
    return list(left.values())


def _unlisted_call(lines: Lines, *, was_deleted: bool) -> Effect:
    ending = next((line.attrs["number_ends"] for line in lines if "number_ends" in line.attrs), "")
    party = f"a number that ends in {ending}" if ending else "a masked number"
    fate = "its row was deleted from the call log" if was_deleted else "the call log has no row of it"
    return Effect(
        ref=lines[0].ref,
        kind="call.placed",
        summary=f"placed a call to {party}; {fate}",
        actor="app",
        ts=lines[0].ts,
        target=f"*{ending}",
        happened=True if was_deleted else None,
        sources=("logcat",),
        disputed_by=("calllog",),
        ts_error_ms=lines[0].ts_error_ms,
        ts_resolution_ms=1,
        is_send=was_deleted,
    )
