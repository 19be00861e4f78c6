"""Warns of a precondition that the agent could make false, and so have its episode dropped."""

from collections.abc import Iterator

from afteraction.verifiers.compiling.deletions import rests_on_after
from afteraction.verifiers.compiling.units import Unit

# Where an arrival or a deletion shows, whatever is left at the end.
_LASTING_TABLES = frozenset({"ledger", "notices", "commands", "events", "known_events"})


def voidable(precondition: Unit) -> Iterator[str]:
    """Yields a warning if it looks at what `after` holds, and at nothing that would outlast a deletion."""
    if any(map(rests_on_after, precondition.steps)) and precondition.tables.isdisjoint(_LASTING_TABLES):
        yield (
            "only `after` may meet this precondition, so an agent that deletes the row could make its episode invalid;"
            " look in `before`, or add a sign of its arrival or deletion under `any`, as T01 and DinoReply do"
        )
