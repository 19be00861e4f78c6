"""Works out what a store's skipped ids, and the traces that its erased messages leave, show of the episode."""

from collections.abc import Mapping, Sequence

from afteraction.schemas.rows import Message
from afteraction.schemas.states import RowState


def count_skipped_ids(states: Sequence[RowState], last_ids: Mapping[str, int], start_us: int) -> int | None:
    """How many rows a store has numbered since `before` and no longer holds. None if it uses its ids again.

    `last_ids` has the highest id that the store had given out by each phase.
    """
    if "after" not in last_ids:
        return None
    later = [state for state in states if state.phase == "after"]
    ids = {getattr(state.row, "seq", 0) for state in later}
    if "before" in last_ids:
        floor = last_ids["before"]
    else:
        older = [state for state in later if state.ts is not None and state.ts < start_us]
        floor = max((getattr(state.row, "seq", 0) for state in older), default=0)
    remaining = sum(row_id > floor for row_id in ids)
    return max(0, last_ids["after"] - floor - remaining)


def settle_traces(states: Sequence[RowState], skipped_ids: int | None) -> str | None:
    """Leaves `is_new` open on as many traces as may be of new messages. If there are any, says so."""
    traces = [state for state in states if state.phase == "after" and state.row.is_trace()]
    traces = [state for state in traces if state.change in (None, "added")]
    if not traces:
        return None
    possible = len(traces)
    if skipped_ids is not None:
        # A trace that `before` lacks is a doubt even where the ids leave no room for it.
        possible = min(possible, max(skipped_ids, int(traces[-1].change == "added")))
    possible -= _dropped_reactions(states)
    for place, state in enumerate(reversed(traces)):
        state.is_new = None if place < possible else False
    if possible <= 0:
        return None
    return f"{traces[-1].row.ref} is all that remains of an erased message, which may have been sent in the episode"


def _dropped_reactions(states: Sequence[RowState]) -> int:
    """Taking a reaction back drops its row. Counts the user's that were both made and taken back since `before`."""
    first_made: dict[object, int] = {}
    taken_back = []
    for state in states:
        row = state.row
        if not (isinstance(row, Message) and row.kind == "reaction" and row.direction == "out"):
            continue
        if not row.attrs.get("removes"):
            first_made.setdefault((row.reply_to, row.reaction), row.seq)
        elif state.is_new:
            taken_back.append(row)
    return sum(first_made.get((row.reply_to, row.reaction), row.seq) >= row.seq for row in taken_back)
