"""What every operation on a store declares, and what its batches come to."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from afteraction.pipelines.pool import Tick
from afteraction.pipelines.scorer import Judged
from afteraction.schemas.verdict import Amendment, Rejection, Verdict
from afteraction.verifiers.loading.rulebook import Overlay
from afteraction.warehouse.commits import Change, Transaction
from afteraction.warehouse.log import Part, Segment
from afteraction.warehouse.results import Judgement
from afteraction.warehouse.store import Store
from afteraction.warehouse.workspace import Workspace

Item = TypeVar("Item")

# How many verdicts are read back from the store at a time.
_READ_AT_ONCE = 1000


@dataclass(frozen=True)
class Arrival:
    """What became of one bundle."""

    place: int
    where: str
    episode_id: str = ""
    digest: str = ""
    rejection: str | None = None


@dataclass
class Receipt:
    """What one batch comes to. The files that it names are in the store, but no commit names them yet."""

    arrivals: list[Arrival] = field(default_factory=list)
    segments: list[Segment] = field(default_factory=list)
    # The files of its verdicts and measurements.
    results: list[Part] = field(default_factory=list)
    # The verdicts and measurements themselves, until they are written. A job that writes nothing leaves them here.
    judgements: list[Judgement] = field(default_factory=list)
    measurements: dict[str, str] = field(default_factory=dict)
    # For each episode that was judged: the hashes of its raw files and rules, and the commit that the store was at.
    evidence: dict[str, set[str]] = field(default_factory=dict)
    read_at: dict[str, int] = field(default_factory=dict)
    # For each episode whose bundle takes the place of a stored one, the amendment that says so.
    replacements: dict[str, Amendment] = field(default_factory=dict)
    # Stored episodes that could not be judged, and why.
    failures: dict[str, str] = field(default_factory=dict)
    # On Beam: the writer that the batch wrote as, and the operation that it was part of.
    writer: str | None = None
    operation: str | None = None

    def add(self, judged: Judged, run: int) -> None:
        self.judgements += judged.judgements
        self.measurements |= judged.measurements
        self.segments += [judged.segment] if judged.segment else []
        self.read_at |= {judgement.episode_id: run for judgement in judged.judgements}


@dataclass(frozen=True)
class Outcome:
    """How a job ended. `run` is its commit's number, or None if nothing was stored."""

    receipts: list[Receipt]
    run: int | None = None

    def judged(self) -> set[str]:
        return set().union(*(receipt.read_at for receipt in self.receipts))

    def failures(self) -> dict[str, str]:
        failures: dict[str, str] = {}
        for receipt in self.receipts:
            failures |= receipt.failures
        return failures

    def unstored(self) -> Iterator[Judgement]:
        """The verdicts of a job that writes nothing."""
        for receipt in self.receipts:
            yield from receipt.judgements

    def stored(self, store: Store, episodes: Collection[str]) -> dict[str, str]:
        """These episodes' verdicts as they stood when the job ended, as JSON. Parsed, they take far more memory."""
        rows = store.verdicts(episodes, ["verdict"], self.run).to_pylist()
        return {row["episode_id"]: row["verdict"] for row in rows}


def in_pieces(items: Sequence[Item]) -> Iterator[Sequence[Item]]:
    """Few enough at a time that their verdicts take little memory."""
    for start in range(0, len(items), _READ_AT_ONCE):
        yield items[start : start + _READ_AT_ONCE]


@dataclass(frozen=True, kw_only=True)
class Job(ABC, Generic[Item]):
    """An operation's settings. It is sent to workers, which open the store themselves, and it can run many times."""

    # A path or a URL. None judges without a store.
    store: str | None
    # Read the store, and write nothing.
    dry_run: bool = False
    # The rules that the caller gave, if any.
    overlay: Overlay | None = None
    # What the commit records of how the job was run.
    options: dict[str, Any] = field(default_factory=dict)
    # How many batches run at once, and DuckDB's threads for each.
    workers: int = 1
    threads: int | None = None

    @property
    @abstractmethod
    def operation(self) -> str:
        """Its name in the log."""

    @abstractmethod
    def batches(self, items: Sequence[Item]) -> list[list[Item]]:
        """Splits the work. Each batch pays for planning every query once, so there are as few as will do."""

    @abstractmethod
    def judge(self, items: Sequence[Item], store: Store, space: Workspace | None, tick: Tick) -> Receipt:
        """Normalises and judges one batch. Its files are drafted in `space`, if there is one."""

    def judge_without_store(self, items: Sequence[Item], tick: Tick) -> Receipt:
        raise TypeError(f"{self.operation} needs a store")

    @abstractmethod
    def abandon(self, item: Item, reason: str) -> Receipt:
        """The receipt for an item that brings its process down."""

    @abstractmethod
    def items_for(self, outcome: Outcome, episodes: Collection[str]) -> list[Item]:
        """The items to process again, because another writer has judged these episodes meanwhile."""

    @abstractmethod
    def complete(self, change: Change, transaction: Transaction, outcome: Outcome) -> None:
        """Adds what the commit holds besides the batches' files."""

    @abstractmethod
    def results(self, outcome: Outcome) -> Iterator[Verdict | Rejection]:
        """What to tell the caller. Stored verdicts are read back a piece at a time."""
