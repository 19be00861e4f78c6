"""The checkpoint: the store's state at one commit, so that opening it does not read all history.

It is derived from the log, like the index that it names. If either is lost or damaged, the log is read instead.
"""

from functools import lru_cache

from afteraction.schemas.verdict import Amendment
from afteraction.warehouse import layout, log
from afteraction.warehouse.log import Entry, Part, Retired, Segment, State
from afteraction.warehouse.storage.base import Storage


class Checkpoint(Entry):
    run: int
    head: str
    segments: tuple[Segment, ...] = ()
    results: tuple[Part, ...] = ()
    amendments: tuple[Amendment, ...] = ()
    remembered_rules: str | None = None
    rosters: tuple[str, ...] = ()
    retired: tuple[Retired, ...] = ()
    index: tuple[Part, ...] = ()
    erasures: dict[int, int | None] = {}

    @classmethod
    def of(cls, state: State) -> "Checkpoint":
        return cls(
            run=state.run,
            head=state.head or "",
            segments=tuple(Segment(id=segment.id, parts=segment.parts) for segment in state.segments.values()),
            results=tuple(state.results.values()),
            amendments=tuple(amendment for own in state.amendments.values() for amendment in own),
            remembered_rules=state.remembered_rules,
            rosters=tuple(state.rosters),
            retired=tuple(state.retired),
            index=state.index,
            erasures=dict(state.erasures),
        )

    def state(self) -> State:
        amendments: dict[str, list[Amendment]] = {}
        for amendment in self.amendments:
            amendments.setdefault(amendment.episode_id, []).append(amendment)
        return State(
            run=self.run,
            head=self.head,
            segments={segment.id: segment for segment in self.segments},
            results={part.sha256: part for part in self.results},
            amendments=amendments,
            remembered_rules=self.remembered_rules,
            rosters=list(self.rosters),
            retired=list(self.retired),
            checkpoint_run=self.run,
            index=self.index,
            erasures=dict(self.erasures),
        )


@lru_cache(maxsize=4)
def _decoded(data: bytes) -> Checkpoint | None:
    found = log.decode(data, Checkpoint)
    return found[0] if found else None


def read_checkpoint(storage: Storage) -> Checkpoint | None:
    """Gives the checkpoint, unless there is none, it is damaged, or the log does not have its commit."""
    data = storage.read(layout.CHECKPOINT)
    checkpoint = _decoded(data) if data else None
    if checkpoint is None:
        return None
    ending = log.last_line(checkpoint.head)
    return checkpoint if storage.read(layout.commit_name(checkpoint.run), last_bytes=len(ending)) == ending else None
