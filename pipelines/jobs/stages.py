"""The units of work that a runner deals out. Each stages content-named files, so running one twice is harmless."""

import errno
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import orjson

from afteraction.pipelines.intake import bundles
from afteraction.pipelines.intake.admission import Admission
from afteraction.pipelines.timeline.episode import Episode
from afteraction.pipelines.timeline.normalise import normalise
from afteraction.schemas.errors import BundleRejected, StoreError
from afteraction.schemas.rule import Task
from afteraction.schemas.values import bundle_path
from afteraction.verifiers.functions.registry import Pictures
from afteraction.verifiers.judging.engine import Settings
from afteraction.verifiers.judging.judge import Job, files_by_episode, judge
from afteraction.verifiers.loading.rule_files import RuleFile
from afteraction.verifiers.loading.rulebook import rulebook
from afteraction.warehouse.evidence import Vault
from afteraction.warehouse.log import Segment
from afteraction.warehouse.results import Judgement
from afteraction.warehouse.segments import SegmentTables, SegmentWriter, merged
from afteraction.warehouse.store import Parts

PROGRESS_FILE = "progress"


@dataclass(frozen=True)
class Rules:
    """An overlay, and the hash under which the store keeps it together with the built-in files."""

    overlay: tuple[RuleFile, ...]
    sha256: str


@dataclass(frozen=True)
class Site:
    """Where a unit of work reads and stages. Every worker must see these paths."""

    root: Path
    staging: Path
    measurements: Mapping[str, str] = field(default_factory=dict)
    settings: Settings = field(default_factory=Settings)

    @property
    def vault(self) -> Vault:
        return Vault(self.root, self.staging)

    @property
    def locate(self) -> Parts:
        return Parts(self.root, self.staging)

    def report_done(self, episodes: int) -> None:
        with (self.staging / PROGRESS_FILE).open("ab") as file:
            file.write(b"." * episodes)


@dataclass(frozen=True)
class Arrival:
    """What became of the bundle at one place in the caller's list."""

    place: int
    episode_id: str = ""
    digest: str = ""
    rejection: str | None = None


@dataclass
class Staged:
    arrivals: list[Arrival] = field(default_factory=list)
    segments: list[Segment] = field(default_factory=list)
    # The hashes of each episode's raw files.
    evidence: dict[str, set[str]] = field(default_factory=dict)
    judgements: list[Judgement] = field(default_factory=list)
    measurements: dict[str, str] = field(default_factory=dict)
    # Stored episodes that could not be judged, and why.
    failures: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Work(ABC):
    site: Site

    @abstractmethod
    def run(self) -> Staged: ...

    @abstractmethod
    def halves(self) -> Sequence[Self]:
        """The same work in two parts, or nothing if it cannot be split."""

    @abstractmethod
    def abandoned(self, cause: str) -> Staged:
        """The result of work that cannot be split and that brings its process down."""

    def _judge(self, staged: Staged, segments: Sequence[Segment], jobs: Sequence[Job], rules: Rules) -> None:
        if not jobs:
            return
        tables = SegmentTables(segments, self.site.locate, [job.episode_id for job in jobs])
        pictures = Pictures(self.site.vault.read, self.site.measurements)
        judgements = judge(jobs, tables, rulebook(rules.overlay), pictures, self.site.settings)
        staged.judgements += [Judgement(judgement.row | {"rules": rules.sha256}) for judgement in judgements]
        staged.measurements |= pictures.measured

    def _derive(self, episode: Episode, task: Task, writer: SegmentWriter) -> set[str]:
        """Writes an episode's tables, and gives the hashes of what was extracted from its files."""
        normalise(episode, task, writer.add)
        return {self.site.vault.keep_bytes(data) for data in episode.extracted.values()}


@dataclass(frozen=True)
class Ingest(Work):
    """Stores and judges bundles. One whose episode id is taken is only identified, for the driver to sort out."""

    paths: Sequence[tuple[int, Path]]
    rules: Rules
    admission: Admission
    stored: frozenset[str]

    def run(self) -> Staged:
        staged, writer = Staged(), SegmentWriter(self.site.staging)
        episodes: dict[str, str] = {}
        for place, path in self.paths:
            try:
                staged.arrivals.append(Arrival(place, *self._take_in(path, writer, episodes, staged)))
            except BundleRejected as error:
                staged.arrivals.append(Arrival(place, rejection=str(error)))
            except OSError as error:
                if not _is_about(error, path):
                    raise
                name = Path(error.filename).name
                staged.arrivals.append(Arrival(place, rejection=f"{name} cannot be read: {error.strerror}"))
            self.site.report_done(1)
        if staged.evidence:
            segment = writer.finish(episodes)
            if unfinished := episodes.keys() - staged.evidence.keys():
                segment = merged([segment], self.site.locate, self.site.staging, without=unfinished)
            staged.segments.append(segment)
            self._judge(staged, [segment], [Job(id_, self.admission.strict) for id_ in segment.episodes], self.rules)
        return staged

    def _take_in(self, path: Path, writer: SegmentWriter, episodes: dict[str, str], staged: Staged) -> tuple[str, str]:
        with bundles.open_bundle(path) as opened:
            bundle = self.admission.admit(opened)
            episode_id = bundle.manifest.episode_id
            if episode_id in episodes and episode_id not in staged.evidence:
                raise BundleRejected(f"another bundle of episode {episode_id!r} failed just before; score it again")
            if episode_id not in self.stored and episode_id not in episodes:
                task = self.admission.task_of(bundle, rulebook(self.rules.overlay))
                episode = Episode(bundle, task.sources)
                episodes[episode_id] = bundle.digest
                extracted = self._derive(episode, task, writer)
                # Copied after it is parsed, so that a file that changed meanwhile is noticed.
                for name, file in bundle.files.items():
                    if not self.site.vault.keep_file(file.path, file.sha256, file.is_unchanged):
                        raise BundleRejected(f"{name} changed while it was being read; score it once it is complete")
                staged.evidence[episode_id] = extracted | {file.sha256 for file in bundle.files.values()}
            return episode_id, bundle.digest

    def halves(self) -> Sequence[Self]:
        middle = len(self.paths) // 2
        return [replace(self, paths=half) for half in (self.paths[:middle], self.paths[middle:])] if middle else []

    def abandoned(self, cause: str) -> Staged:
        reason = f"it crashed the worker that read it ({cause}), and was set aside; please report this"
        return Staged(arrivals=[Arrival(place, rejection=reason) for place, _ in self.paths])


def _is_about(error: OSError, bundle: Path) -> bool:
    """Whether an error is the bundle's fault, rather than the machine's, such as a full disk."""
    if error.filename is None:
        return False
    return error.errno == errno.ENAMETOOLONG or Path(error.filename).absolute().is_relative_to(bundle.absolute())


@dataclass(frozen=True)
class Rejudge(Work):
    """Judges stored episodes from their tables."""

    segments: Sequence[Segment]
    jobs: Sequence[tuple[Job, Rules]]

    def run(self) -> Staged:
        staged = Staged()
        self._judge_all(staged, self.segments)
        self.site.report_done(len(self.jobs))
        return staged

    def _judge_all(self, staged: Staged, segments: Sequence[Segment]) -> None:
        for rules in {rules.sha256: rules for _, rules in self.jobs}.values():
            self._judge(staged, segments, [job for job, its in self.jobs if its.sha256 == rules.sha256], rules)

    def halves(self) -> Sequence[Self]:
        middle = len(self.jobs) // 2
        return [replace(self, jobs=half) for half in (self.jobs[:middle], self.jobs[middle:])] if middle else []

    def abandoned(self, cause: str) -> Staged:
        return Staged(failures={job.episode_id: f"it crashed the worker ({cause})" for job, _ in self.jobs})


@dataclass(frozen=True)
class Rebuild(Rejudge):
    """Derives the tables of stored episodes again from their raw files, and judges them."""

    def run(self) -> Staged:
        staged, writer = Staged(), SegmentWriter(self.site.staging)
        tables = SegmentTables(self.segments, self.site.locate)
        episodes = {row["episode_id"]: row for row in tables("episodes").to_pylist()}
        files = files_by_episode(tables)
        for job, rules in self.jobs:
            task = rulebook(rules.overlay).tasks[episodes[job.episode_id]["task"]].rule
            with tempfile.TemporaryDirectory(prefix="afteraction-") as scratch:
                try:
                    restore_bundle(self.site.vault, files[job.episode_id], Path(scratch))
                    episode = Episode(
                        _as_admitted(bundles.read_folder(Path(scratch)), episodes[job.episode_id]), task.sources
                    )
                except (BundleRejected, StoreError) as error:
                    staged.failures[job.episode_id] = str(error)
                else:
                    staged.evidence[job.episode_id] = self._derive(episode, task, writer)
            self.site.report_done(1)
        if staged.evidence:
            staged.segments.append(writer.finish({id_: episodes[id_]["bundle_digest"] for id_ in staged.evidence}))
            rebuilt = replace(
                self, jobs=[(job, rules) for job, rules in self.jobs if job.episode_id in staged.evidence]
            )
            rebuilt._judge_all(staged, staged.segments)
        return staged


def _as_admitted(bundle: bundles.Bundle, episode: Mapping[str, Any]) -> bundles.Bundle:
    """With what a roster and the upload once said of it, which its own files do not."""
    listed = {"agent": episode["agent"]} | {name: orjson.loads(episode[name]) for name in ("params", "labels")}
    manifest = bundle.manifest.model_copy(update=listed)
    return replace(bundle, manifest=manifest, sealed_by=episode["sealed_by"], submitter=episode["submitter"])


def restore_bundle(vault: Vault, files: Mapping[str, str | None], folder: Path) -> None:
    """Writes an episode's raw files back, given each one's hash by path."""
    for path, sha256 in files.items():
        if sha256 is None:
            (folder / bundle_path(path)).mkdir(parents=True, exist_ok=True)
        else:
            vault.restore(sha256, folder / bundle_path(path))
