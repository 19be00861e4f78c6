"""The resident scorer: bundle, to Arrow tables, to verdict. It keeps its compiled rules and its DuckDB connections."""

import errno
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from afteraction.pipelines.gathering import GatheredTables
from afteraction.pipelines.intake.admission import Admission
from afteraction.pipelines.intake.bundles import Bundle, open_bundle
from afteraction.pipelines.intake.locations import BundleLocation
from afteraction.pipelines.timeline.episode import Episode, Rows
from afteraction.pipelines.timeline.normalise import normalise
from afteraction.schemas.errors import BundleRejected
from afteraction.schemas.rule import Task
from afteraction.system.scratch import full_scratch_folder_named, scratch_folder
from afteraction.verifiers.compiling.plans import episode_scope, plan_of
from afteraction.verifiers.functions.registry import Pictures
from afteraction.verifiers.judging.batch import Settings, Tables
from afteraction.verifiers.judging.judge import Request, judge
from afteraction.verifiers.judging.sessions import Sessions
from afteraction.verifiers.loading.rulebook import Overlay, rulebook
from afteraction.warehouse.log import Segment
from afteraction.warehouse.results import Judgement


class Scorer:
    """Judges by one set of rules. Threads may share it, and it works after a fork."""

    def __init__(self, overlay: Overlay) -> None:
        self.book = rulebook(overlay)
        self._sessions = Sessions()

    def judge(
        self, requests: Sequence[Request], tables: Tables, pictures: Pictures, threads: int | None = None
    ) -> list[Judgement]:
        return judge(requests, tables, self.book, pictures, Settings(threads, sessions=self._sessions))

    @contextmanager
    def batch(self, folder: Path | None = None) -> Iterator["EpisodeBatch"]:
        """Starts a batch. Its files are written in `folder`, or in a temporary one if it needs any."""
        with ExitStack() as cleanup:
            yield EpisodeBatch(self, cleanup, cache(lambda: folder or cleanup.enter_context(scratch_folder())))


@lru_cache(maxsize=8)
def scorer_for(overlay: Overlay) -> Scorer:
    return Scorer(overlay)


@dataclass
class Judged:
    judgements: list[Judgement] = field(default_factory=list)
    # The results of comparing pictures, which a store keeps.
    measurements: dict[str, str] = field(default_factory=dict)
    segment: Segment | None = None


class EpisodeBatch:
    """Episodes that are normalised one by one, and then judged together."""

    def __init__(self, scorer: Scorer, cleanup: ExitStack, folder: Callable[[], Path]) -> None:
        self._scorer = scorer
        self._cleanup = cleanup
        self._tables = GatheredTables(folder)
        self._requests: dict[str, Request] = {}
        self._digests: dict[str, str] = {}
        self._begun: set[str] = set()
        # How to read each file that a rule may compare as a picture, by its hash.
        self._pictures: dict[str, Callable[[], bytes]] = {}

    def __contains__(self, episode_id: str) -> bool:
        return episode_id in self._requests

    def has_begun(self, episode_id: str) -> bool:
        """Whether it has rows of that episode, even of one that failed halfway."""
        return episode_id in self._begun

    @contextmanager
    def holding(self, opening: AbstractContextManager[Bundle]) -> Iterator[Bundle]:
        """Opens a bundle for the block, or until the judging if a rule may compare its pictures."""
        with ExitStack() as own:
            bundle = own.enter_context(opening)
            yield bundle
            if any(file.sha256 in self._pictures for file in bundle.files.values()):
                self._cleanup.push(own.pop_all())

    @contextmanager
    def opened(self, location: BundleLocation, admission: Admission) -> Iterator[Bundle]:
        """Opens and admits a bundle. Raises BundleRejected, also if a file of it cannot be read inside the block."""
        with _blaming(location.where), self.holding(open_bundle(location.where)) as bundle:
            yield admission.admit(bundle)

    def normalise(self, bundle: Bundle, task: Task, params: Mapping[str, Any] | None = None) -> Episode:
        """Derives an episode's tables. It is judged only if `ask` follows. Raises BundleRejected.

        `params` are its answer key, where an amendment has replaced the bundle's.
        """
        scope = episode_scope(self._scorer.book, task.task, bundle.manifest.params if params is None else params)
        episode = Episode(bundle, task, scope)
        if episode.id in self._begun:
            raise BundleRejected(f"another bundle of episode {episode.id!r} failed just before; score it again")
        self._begun.add(episode.id)
        self._tables.add(episode.id, _using_scratch(normalise(episode)))
        return episode

    def ask(self, request: Request, episode: Episode) -> None:
        self._requests[episode.id] = request
        self._digests[episode.id] = episode.bundle.digest
        if episode.task and plan_of(self._scorer.book, episode.task.task).compares_pictures:
            self._pictures |= {file.sha256: file.path.read_bytes for file in episode.bundle.files.values()}
            self._pictures |= {sha256: data.__bytes__ for sha256, data in episode.extracted.items()}

    def judge(
        self, *, as_segment: bool = False, threads: int | None = None, known: Callable[[], Mapping[str, str]] = dict
    ) -> Judged:
        """`known` gives stored measurements. With `as_segment` the tables are also written, for a store to take."""
        segment = self._tables.finish(self._digests, as_segment=as_segment)
        if not self._requests:
            return Judged()
        pictures = Pictures(lambda sha256: self._pictures[sha256](), known)
        judgements = self._scorer.judge(list(self._requests.values()), self._tables, pictures, threads)
        return Judged(judgements, pictures.measured, segment if as_segment else None)


def _using_scratch(pieces: Iterator[Rows]) -> Iterator[Rows]:
    """Readers write only in the temporary folder, so a full disk among them is not the store's."""
    with full_scratch_folder_named():
        yield from pieces


@contextmanager
def _blaming(location: str) -> Iterator[None]:
    """Tells an error that is the bundle's fault from one that is the machine's."""
    try:
        yield
    except OSError as error:
        path = Path(error.filename or "").absolute()
        if error.filename and (error.errno == errno.ENAMETOOLONG or path.is_relative_to(Path(location).absolute())):
            raise BundleRejected(f"{path.name} cannot be read: {error.strerror}") from None
        raise
