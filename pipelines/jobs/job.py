"""What every operation on a store has in common: its work comes in batches, and ends in one commit."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Generic, Self, TypeVar

from afteraction.pipelines.pool import Crashed, Pool, Tick, TimedOut, no_tick
from afteraction.pipelines.scorer import Judged
from afteraction.schemas import limits
from afteraction.schemas.errors import StoreError
from afteraction.schemas.verdict import Amendment
from afteraction.verifiers.loading.rulebook import Overlay
from afteraction.warehouse.commits import Change, Overtaken, Transaction
from afteraction.warehouse.compaction import maintain
from afteraction.warehouse.log import Segment
from afteraction.warehouse.results import Judgement
from afteraction.warehouse.segments import merged

Item = TypeVar("Item")


@dataclass(frozen=True)
class Arrival:
    """What became of one bundle."""

    place: int
    where: str
    episode_id: str = ""
    digest: str = ""
    rejection: str | None = None


@dataclass
class Staged:
    """What one batch comes to. The files that it names are in the store, but no commit names them yet."""

    arrivals: list[Arrival] = field(default_factory=list)
    segments: list[Segment] = field(default_factory=list)
    judgements: list[Judgement] = field(default_factory=list)
    measurements: dict[str, str] = field(default_factory=dict)
    # For each episode that was judged: the hashes of its raw files and rules, and the commit that the store was at.
    evidence: dict[str, set[str]] = field(default_factory=dict)
    read_at: dict[str, int] = field(default_factory=dict)
    # For each episode whose bundle takes the place of a stored one, the amendment that says so.
    replacements: dict[str, Amendment] = field(default_factory=dict)
    # Stored episodes that could not be judged, and why.
    failures: dict[str, str] = field(default_factory=dict)
    # Why the whole run must stop, such as a full disk. Raised in a pipeline, it would be retried and then buried.
    error: str | None = None
    # Its place among the job's batches. A runner may deliver one twice.
    batch: int = 0

    def add(self, judged: Judged, run: int) -> None:
        self.judgements += judged.judgements
        self.measurements |= judged.measurements
        self.segments += [judged.segment] if judged.segment else []
        self.read_at |= {judgement.episode_id: run for judgement in judged.judgements}

    def extend(self, other: Self) -> None:
        self.arrivals += other.arrivals
        self.segments += other.segments
        self.judgements += other.judgements
        self.measurements |= other.measurements
        self.evidence |= other.evidence
        self.read_at |= other.read_at
        self.replacements |= other.replacements
        self.failures |= other.failures
        self.error = self.error or other.error


@dataclass(frozen=True, kw_only=True)
class Job(ABC, Generic[Item]):
    """An operation and its settings. It is sent to workers, which open the store themselves."""

    # A path or a URL. None judges without a store.
    store: str | None
    # The name under which files are put into the store. None writes nothing.
    writer: str | None = None
    # The rules that the caller gave, if any.
    overlay: Overlay | None = None
    # What the commit records of how the job was run.
    options: dict[str, Any] = field(default_factory=dict)
    # How many batches run at once, and DuckDB's threads for each.
    workers: int = 1
    threads: int | None = None

    @abstractmethod
    def batches(self, items: Sequence[Item]) -> list[list[Item]]:
        """Splits the work. Each batch pays for planning every query once, so there are as few as will do."""

    @abstractmethod
    def process(self, items: Sequence[Item], tick: Tick) -> Staged:
        """Normalises and judges one batch. Doing it twice does no harm."""

    @abstractmethod
    def abandon(self, item: Item, reason: str) -> Staged:
        """The result for an item that brings its process down."""

    @abstractmethod
    def items_for(self, staged: Sequence[Staged], episodes: Collection[str]) -> list[Item]:
        """The items to process again, because another writer has judged these episodes meanwhile."""

    @abstractmethod
    def change(self, transaction: Transaction, staged: Sequence[Staged]) -> Change:
        """The commit that the results come to, with the store as it now stands."""

    def deduplicated(self, transaction: Transaction, staged: Sequence[Staged]) -> list[Staged]:
        """The results, with each episode in only one of them."""
        return list(staged)


def raise_any_error(staged: Sequence[Staged]) -> None:
    if error := next((results.error for results in staged if results.error), None):
        raise StoreError(error)


def process_apart(
    job: Job[Item], items: Sequence[Item], pool: Pool, tick: Tick, seconds: float | None = None
) -> Staged:
    """Processes a batch in a child. After a crash it is split, until only the item that crashes is left out."""
    total = Staged()
    for staged in _split_until_done(job, items, pool, tick, seconds, is_retry=False):
        total.extend(staged)
    return total


def _split_until_done(
    job: Job[Item], items: Sequence[Item], pool: Pool, tick: Tick, seconds: float | None, *, is_retry: bool
) -> Iterator[Staged]:
    try:
        yield pool.call(partial(job.process, items), tick, seconds=seconds)
    except Crashed as crash:
        middle = len(items) // 2
        if middle:
            for half in (items[:middle], items[middle:]):
                yield from _split_until_done(job, half, pool, tick, seconds, is_retry=False)
        elif is_retry or type(crash) is not Crashed:
            is_late = isinstance(crash, TimedOut)
            yield job.abandon(items[0], limits.UPLOAD_SECONDS.exceeded("it") if is_late else _crash_reason(crash))
        else:
            # The system may have killed the child for reasons of its own.
            yield from _split_until_done(job, items, pool, tick, seconds, is_retry=True)


def _crash_reason(crash: Crashed) -> str:
    return f"it crashed the worker that read it ({crash}), and was set aside; {limits.REPORT_THIS}"


def commit(job: Job[Item], transaction: Transaction, staged: Sequence[Staged]) -> tuple[list[Staged], int | None]:
    """Commits a job's results. Gives them as they were committed, and the run, or None if nothing changed.

    No lock is held. Where another writer got in first, the commit is refused and those episodes are done again.
    """
    results = list(staged)
    while True:
        results = job.deduplicated(transaction, results)
        try:
            run = transaction.commit(job.change(transaction, results))
        except Overtaken as conflict:
            again = job.items_for(results, conflict.episodes)
            results = [without(transaction, earlier, conflict.episodes) for earlier in results]
            results.append(job.process(again, no_tick))
        else:
            maintain(transaction)
            return results, run


def gathered(operation: str, job: Job[Any], transaction: Transaction, staged: Sequence[Staged]) -> Change:
    """All the results as one change. It retires the older tables of episodes that have been derived again."""
    total = Staged()
    for results in staged:
        total.extend(results)
    change = Change(
        operation,
        {name: value for name, value in job.options.items() if value},
        evidence=set().union(*total.evidence.values()),
        segments=total.segments,
        judgements=total.judgements,
        measurements=total.measurements,
        read_at=total.read_at,
        amendments=[item for id_, item in total.replacements.items() if id_ in total.read_at],
    )
    derived = {episode_id for segment in total.segments for episode_id in segment.episodes}
    for older in transaction.store.segments_of(derived):
        change.retired.append(older.id)
        change.segments += _rewritten(transaction, [older], derived)
    return change


def without(transaction: Transaction, staged: Staged, episodes: Collection[str]) -> Staged:
    """The results less those of some episodes. What became of each bundle stays."""
    if staged.read_at.keys().isdisjoint(episodes):
        return staged
    kept = [segment for segment in staged.segments if segment.episodes.keys().isdisjoint(episodes)]
    affected = [segment for segment in staged.segments if segment not in kept]
    return replace(
        staged,
        segments=kept + _rewritten(transaction, affected, episodes),
        judgements=[judgement for judgement in staged.judgements if judgement.episode_id not in episodes],
        evidence={id_: hashes for id_, hashes in staged.evidence.items() if id_ not in episodes},
        read_at={id_: run for id_, run in staged.read_at.items() if id_ not in episodes},
        replacements={id_: item for id_, item in staged.replacements.items() if id_ not in episodes},
    )


def _rewritten(transaction: Transaction, segments: Sequence[Segment], leaving_out: Collection[str]) -> list[Segment]:
    with transaction.workspace() as space:
        segment = merged(segments, transaction.store.locate, space.folder, without=leaving_out)
        if segment is None:
            return []
        space.publish(segment.parts)
        return [segment]
